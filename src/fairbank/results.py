"""Saved results: all that reports, the bank and the panel know of an audit. Nothing here is about one candidate."""

import json
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from fairbank.core import __version__
from fairbank.core.files import private_folder
from fairbank.settings import Analysis, Report, Settings
from fairbank.stats import methods
from fairbank.stats.curves import Curves
from fairbank_schemas import causes, dif, drift, measurement, sittings, whole_paper
from fairbank_schemas.column import BLANKS, Table, conform

TABLES: dict[str, Table] = {
    "tests": methods.TESTS,
    "sittings": sittings.SITTINGS,
    "contrasts": sittings.CONTRASTS,
    "items": sittings.ITEMS,
    "left_out": sittings.LEFT_OUT,
    "consequences": whole_paper.CONSEQUENCES,
    "scale": whole_paper.SCALE,
    "distractors": dif.DISTRACTORS,
    "bundles": methods.BUNDLES,
    "omnibus": dif.OMNIBUS,
    "purification": dif.PURIFICATION,
    "warnings": sittings.WARNINGS,
    "attributes": causes.ATTRIBUTES,
    "leads": causes.LEADS,
    "calibrations": drift.CALIBRATIONS,
    "drift": drift.DRIFT,
    "measurement": measurement.MEASUREMENT,
}
_CONTENTS = "tables.json"
_IN_EVERY_FOLDER = [name for name in list(TABLES)[: list(TABLES).index("warnings") + 1] if name != "scale"]
"""The first release's tables, whose folders have no list of them. So a new table goes after these."""


@dataclass(frozen=True)
class Results:
    """A frame for each of TABLES, and the curves that go with the rows of `tests`."""

    tests: pd.DataFrame
    sittings: pd.DataFrame
    contrasts: pd.DataFrame
    items: pd.DataFrame
    left_out: pd.DataFrame
    consequences: pd.DataFrame
    scale: pd.DataFrame
    distractors: pd.DataFrame
    bundles: pd.DataFrame
    omnibus: pd.DataFrame
    purification: pd.DataFrame
    warnings: pd.DataFrame
    attributes: pd.DataFrame  # emptied once the leads are found
    leads: pd.DataFrame
    calibrations: pd.DataFrame
    drift: pd.DataFrame
    measurement: pd.DataFrame
    curves: Curves

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        tables = {name: pd.concat([getattr(part, name) for part in parts], ignore_index=True) for name in TABLES}
        return cls(**tables, curves=Curves.concat([part.curves for part in parts]))

    def save(self, folder: Path) -> None:
        private_folder(folder)
        for name, table in self.tables().items():
            table.to_parquet(folder / f"{name}.parquet", index=False)
        (folder / _CONTENTS).write_text(json.dumps(list(TABLES)), encoding="utf-8")
        np.savez(folder / "curves.npz", allow_pickle=False, **self.curves.arrays())

    @classmethod
    def load(cls, folder: Path) -> Self:
        with np.load(folder / "curves.npz") as arrays:
            curves = Curves(**arrays)
        return cls(**load_tables(folder, TABLES), curves=curves)


def load_tables(folder: Path, tables: Mapping[str, Table]) -> dict[str, pd.DataFrame]:
    """Some or all of TABLES. One that was added since the folder was saved is empty. One that was lost is an error."""
    saved = json.loads((folder / _CONTENTS).read_bytes()) if (folder / _CONTENTS).exists() else _IN_EVERY_FOLDER
    return {
        name: load_table(folder / f"{name}.parquet", table) if name in saved else conform({}, table)
        for name, table in tables.items()
    }


def load_table(path: Path, table: Table) -> pd.DataFrame:
    """Columns that were added since it was saved are blank."""
    saved = pd.read_parquet(path)
    return conform({c.name: saved[c.name] if c.name in saved else [BLANKS[c.kind]] * len(saved) for c in table}, table)


class Manifest(BaseModel):
    title: str
    created: datetime
    analysis: Analysis
    report: Report
    settings: dict[str, Any]
    """The rest of audit.toml, without passwords or addresses."""
    inputs: dict[str, dict[str, str]]
    """Sitting -> file name -> SHA-256."""
    missing: dict[str, str] = {}
    """Sitting that could not be analysed -> why, without quoting its data."""
    unmatched: list[str] = []
    """Labels and names in the settings that match nothing in the sittings analysed, while others are missing."""
    versions: dict[str, str]

    @classmethod
    def of(
        cls, settings: Settings, inputs: Mapping[str, Mapping[str, str]], missing: Mapping[str, str] | None = None
    ) -> Self:
        rest = settings.model_dump(mode="json", exclude={"folder", "title", "analysis", "report", "notify"})
        if "://" in (settings.bank or ""):
            rest["bank"] = "(a database server)"
        return cls(
            title=settings.title,
            created=datetime.now().astimezone().replace(microsecond=0),
            analysis=settings.analysis,
            report=settings.report,
            settings=rest,
            inputs={name: dict(sources) for name, sources in inputs.items()},
            missing=dict(missing or {}),
            versions=versions(),
        )


@cache
def versions() -> dict[str, str]:
    """Of everything that bears on the figures."""
    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "pandas", "pyarrow", "pandera")}
    return {"fairbank": __version__, "python": platform.python_version(), **libraries}

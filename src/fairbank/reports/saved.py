"""What may be shown of an audit: all that its reports are made from, and what saved/ holds."""

import base64
import json
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import pandas as pd
from pydantic import BaseModel

from fairbank.analysis.evidence import table_as_decided
from fairbank.bank.view import BankView
from fairbank.core.errors import InputError, Problem
from fairbank.core.pictures import redrawn_file
from fairbank.core.questions import ShownQuestion
from fairbank.core.spelling import name_key
from fairbank.reports.outcomes import OUTCOMES, suppress_outcomes
from fairbank.reports.suppression import suppress
from fairbank.results import TABLES, Manifest, Results, load_table
from fairbank.settings import LOGO_TYPES, Report
from fairbank_schemas.column import validate

SAVED = "saved"


def saved_folder(out: Path) -> Path:
    if not (out / SAVED).is_dir():
        rule = f"This is not a finished audit's folder, which holds {SAVED}/."
        raise InputError(Problem(rule, "Name the folder that `fairbank audit` wrote to.", str(out)))
    return out / SAVED


class Brand(BaseModel):
    name: str
    logo: str
    """A data URI, so that the pages and the saved results need no other file."""

    @classmethod
    def of(cls, settings: Report) -> Self:
        if settings.logo is None:
            return cls(name=settings.organisation, logo="")
        picture = base64.b64encode(settings.logo.read_bytes()).decode()
        return cls(name=settings.organisation, logo=f"data:{LOGO_TYPES[settings.logo.suffix.lower()]};base64,{picture}")


class _Context(BaseModel):
    manifest: Manifest
    brand: Brand
    bank: BankView | None
    pictures: dict[str, str] = {}


@dataclass(frozen=True)
class SavedAudit:
    """Small counts are gone from here, so nothing made from it can show one."""

    results: Results
    outcomes: pd.DataFrame
    manifest: Manifest
    brand: Brand
    bank: BankView | None
    pictures: dict[str, str] = field(default_factory=dict)  # the items' `image` -> a data URI

    @classmethod
    def of(cls, results: Results, manifest: Manifest, bank: BankView | None = None, inputs: Path | None = None) -> Self:
        """`inputs` is the folder of audit.toml, where the paths of the questions' pictures start."""
        min_count = manifest.report.min_count
        consequences, outcomes = suppress_outcomes(results, min_count)
        shown = replace(suppress(results, min_count), consequences=consequences)
        paths = filter(None, results.items["image"].unique())
        pictures = {path: uri for path in paths if inputs and (uri := redrawn_file(inputs / path))}
        return cls(shown, outcomes, manifest, Brand.of(manifest.report), bank, pictures)

    @cached_property
    def reported(self) -> Results:
        """By question, and with the figures that decided. Not for publishing as a table."""
        results = _by_question(self.results, self.bank)
        return replace(results, tests=table_as_decided(results.tests))

    def questions(self, items: pd.DataFrame) -> list[ShownQuestion]:
        """For each of these rows of `results.items`. Rows that are alike share one object."""

        @cache
        def question(stem: str, options: str, key: str, image: str) -> ShownQuestion:
            return ShownQuestion.of(stem, json.loads(options or "{}"), key, image and self.pictures.get(image))

        return [question(*row) for row in items[["stem", "options", "key", "image"]].to_numpy().tolist()]

    def validate(self) -> None:
        for name, table in self.results.tables().items():
            validate(table, TABLES[name], name)
        validate(self.outcomes, OUTCOMES, "outcomes")

    def save(self, folder: Path) -> None:
        self.results.save(folder)
        self.outcomes.to_parquet(folder / "outcomes.parquet", index=False)
        context = _Context(manifest=self.manifest, brand=self.brand, bank=self.bank, pictures=self.pictures)
        (folder / "context.json").write_text(context.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            context = _Context.model_validate_json((folder / "context.json").read_bytes())
            results, outcomes = Results.load(folder), load_table(folder / "outcomes.parquet", OUTCOMES)
        except (OSError, EOFError, ValueError, BadZipFile) as error:
            rule = "The saved results are incomplete or damaged."
            raise InputError(Problem(rule, "Run `fairbank audit` again.", file=str(folder))) from error
        return cls(results, outcomes, context.manifest, context.brand, context.bank, context.pictures)


def _by_question(results: Results, bank: BankView | None) -> Results:
    """With the bank's label in place of any id that stands for several questions, so that each is counted apart."""
    if not (labels := bank.labels if bank else {}):
        return results

    def labelled(table: pd.DataFrame) -> pd.DataFrame:
        uses = list(zip(table["sitting"].tolist(), table["item_id"].tolist(), strict=True))
        names = {(sitting, item): labels.get(sitting, {}).get(name_key(item), item) for sitting, item in set(uses)}
        return table.assign(item_id=[names[use] for use in uses])

    return replace(results, tests=labelled(results.tests), items=labelled(results.items), drift=labelled(results.drift))

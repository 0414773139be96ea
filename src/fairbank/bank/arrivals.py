"""An audit's sittings as the bank needs them."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairbank.analysis import classical
from fairbank.analysis.evidence import table_as_decided
from fairbank.analysis.overlap import Fingerprint, fingerprint
from fairbank.analysis.pooling import ESTIMATES, FIGURES, FLAGS, is_biased
from fairbank.bank.identity import Figures, Identity
from fairbank.bank.store.rows import Row
from fairbank.core import pictures
from fairbank.core.files import digest, sha256
from fairbank.core.sitting import Sitting
from fairbank.core.spelling import label_key, name_key
from fairbank.ingest import SittingFiles, find_sittings
from fairbank.matching.blocks import Block
from fairbank.matching.paper import Paper
from fairbank.results import Manifest, Results
from fairbank.settings import Group, Settings

ITEM_COLUMNS = ["item_id", "key", "stem", "options", "image", "status", "topic", "n_given", "facility"]
RESULT_COLUMNS = [
    "n_reference",
    "n_focal",
    *FIGURES,
    *FLAGS,
    "r2_delta",
    "mh_delta",
    "dif_type",
    "verdict",
    "explained_by",
]


@dataclass(frozen=True)
class Arrival:
    identity: Identity
    title: str
    items: list[Row]  # ITEM_COLUMNS, with `image` a digest (or None), and its path in `image_path`
    tests: pd.DataFrame  # item_id, contrast and RESULT_COLUMNS
    digest: str  # of all that the bank would store, so that an unchanged sitting is left alone


@dataclass(frozen=True)
class Arrivals:
    sittings: list[Arrival]
    contrasts: list[Row]  # name, reference, focal, definition, and the audit's title
    images: dict[str, Path]  # by digest


def identify(
    files: SittingFiles, sitting: Sitting, paper: Paper, blocks: list[Block], doubts: NDArray[np.object_]
) -> Identity:
    """Of a sitting that has been read but not analysed, given `everyones_blocks`."""
    items = classical.describe(paper, classical.Totals.of(paper, paper.scored), blocks)[1]
    facility = np.where(doubts == "", items["facility"], np.nan)
    figures = _figures(zip(sitting.items["item_id"], items["n_given"].tolist(), facility.tolist(), strict=True))
    place = str(files.folder.resolve()), _responses(files, sitting.sources), sitting.sources
    return Identity(sitting.name, *place, sitting.responses.codes.shape[1], figures, fingerprint(sitting.responses))


def _figures(items: Iterable[tuple[str, int, float]]) -> Figures:
    return {name_key(item_id): (n, None if np.isnan(facility) else facility) for item_id, n, facility in items}


def describe(settings: Settings, results: Results, manifest: Manifest) -> Arrivals:
    contrasts = _contrasts(settings, results.contrasts)
    files = {one.name: one for one in find_sittings(settings, allow_none=True)}
    tests = table_as_decided(results.tests)  # so the bank's sibtest_beta is the latent gap wherever that decided
    tests = tests.merge(results.contrasts[["sitting", "contrast", "pervasive"]], on=["sitting", "contrast"])
    tests.loc[is_biased(results), ESTIMATES] = np.nan
    tests_of = dict(list(tests[["item_id", "contrast", *RESULT_COLUMNS]].groupby(tests["sitting"])))
    items = results.items[ITEM_COLUMNS].rename(columns={"image": "image_path"})
    items["facility"] = items["facility"].where(results.items["doubt"] == "")
    image_digest = cache(lambda path: _image_digest(settings.folder / path) if path else None)
    items["image"] = pd.Series(map(image_digest, items["image_path"].tolist()), index=items.index, dtype=object)
    items_of: dict[str, list[Row]] = {}
    for name, *values in zip(results.items["sitting"].tolist(), *(items[c].tolist() for c in items), strict=True):
        items_of.setdefault(name, []).append(dict(zip(items.columns.tolist(), values, strict=True)))

    def arrival(name: str, n_analysed: int, stored: str) -> Arrival:
        inputs, found = manifest.inputs.get(name, {}), files.get(name)
        figures = _figures((item["item_id"], item["n_given"], item["facility"]) for item in items_of[name])
        folder, rows = str(found.folder.resolve()) if found else "", Fingerprint.model_validate_json(stored)
        identity = Identity(name, folder, _responses(found, inputs), inputs, n_analysed, figures, rows)
        evidence = sha256(pd.util.hash_pandas_object(tests_of[name], index=False).to_numpy().tobytes())
        content = digest(name, manifest.title, folder, inputs, contrasts, items_of[name], evidence, stored)
        return Arrival(identity, manifest.title, items_of[name], tests_of[name], content)

    sizes = results.sittings[["sitting", "n_analysed", "fingerprint"]].to_numpy().tolist()
    images = {image_digest(path): settings.folder / path for path in items["image_path"].unique()}
    return Arrivals([arrival(*one) for one in sizes], contrasts, {key: path for key, path in images.items() if key})


def _contrasts(settings: Settings, analysed: pd.DataFrame) -> list[Row]:
    """A definition says who is in each group, however it is spelt. Evidence is pooled only within a definition."""

    def members(group: Group) -> list[list[str]]:
        return sorted([label_key(label) for label in labels] for labels in group)

    def kept(include: Mapping[str, tuple[str, ...]]) -> dict[str, list[str]]:
        return {name_key(column): sorted(map(label_key, labels)) for column, labels in include.items()}

    include, definitions = kept(settings.include), {}
    for contrast in settings.contrast:
        common: Row = {"columns": list(map(name_key, contrast.column)), "reference": members(contrast.reference)}
        further: Row = {"adjust_for": sorted(map(name_key, contrast.adjust_for)), "own_include": kept(contrast.include)}
        common |= {key: value for key, value in further.items() if value}
        for name, _, focal in contrast.comparisons():
            definitions[name] = json.dumps(common | {"focal": members(focal), "include": include}, sort_keys=True)
    labels = analysed.drop_duplicates("contrast")[["contrast", "reference", "focal"]].to_numpy().tolist()
    return [
        {"name": name, "reference": reference, "focal": focal, "definition": definitions[name], "title": settings.title}
        for name, reference, focal in labels
    ]


def _responses(files: SittingFiles | None, inputs: Mapping[str, str]) -> str:
    """A digest of the responses files alone, which a new key, grouping or folder name leaves as it is."""
    if files is None:
        return ""
    others = {source.path for source in files.candidates + files.items} - {source.path for source in files.responses}
    ignored = {path.name for path in (*others, *files.anchor_paths)}
    hashes = sorted(sha for name, sha in inputs.items() if Path(name).name not in ignored)
    return digest(hashes, [source.sheet for source in files.responses]) if hashes else ""


def _image_digest(path: Path) -> str | None:
    """A picture that cannot be had does not stop an audit. A panel that needs it says so."""
    try:
        usable = path.is_file() and path.stat().st_size <= pictures.MAX_BYTES
        return sha256(path) if usable else None
    except OSError:
        return None

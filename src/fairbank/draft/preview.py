"""One sitting as its settings now read it, beside what `init` makes of it. It goes as far as the files allow."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fairbank.core.errors import InputError
from fairbank.core.markup import MISSING, as_shown
from fairbank.core.sitting import OMITTED, Sitting
from fairbank.draft.conclusions import Conclusion
from fairbank.draft.proposal import possible_groupings
from fairbank.draft.survey import survey, survey_as_declared
from fairbank.ingest.folders import SittingFiles, is_output, visible_files
from fairbank.ingest.formats import SUFFIXES
from fairbank.ingest.item_table import ItemSpec
from fairbank.ingest.reading import read_sitting
from fairbank.settings import Settings


@dataclass(frozen=True)
class ItemPreview:
    item_id: str
    key: str
    status: str
    max_score: float | None
    facility: float | None = None  # None until the sitting can be scored


@dataclass
class Preview:
    conclusions: list[Conclusion] = field(default_factory=list)
    items: list[ItemPreview] = field(default_factory=list)
    groups: dict[str, dict[str, int]] = field(default_factory=dict)  # column -> label -> candidates, before filters
    totals: list[str] = field(default_factory=list)  # the files' own columns
    is_scored: bool = False
    unread: list[str] = field(default_factory=list)  # tables in its folder that no setting names
    lacking_pictures: list[str] = field(default_factory=list)  # items


def preview(settings: Settings, files: SittingFiles) -> Preview:
    """Whatever stops it is for `check` to report."""
    shown, ungrouped = Preview(), settings.model_copy(update={"contrast": ()})
    if not is_output(files.folder):
        read = files.paths
        others = (path for path in visible_files(files.folder) if path not in read)
        shown.unread = [path.name for path in others if path.suffix.lower() in SUFFIXES]
    with suppress(InputError):
        guessed = survey(files.folder)
        shown.conclusions, shown.groups = list(guessed.conclusions.values()), possible_groupings(guessed)
    with suppress(InputError):
        declared, contents = survey_as_declared(ungrouped, files)
        shown.groups = possible_groupings(declared) or shown.groups
        shown.totals = [paper.total.name for paper in contents.papers if paper.total]
        shown.items = [ItemPreview(one.item_id, one.key, one.status, one.max_score) for one in contents.items]
        shown.lacking_pictures = [one.item_id for one in contents.items if _lacks_a_picture(one, settings.folder)]
        discounted = [one for one in shown.items if one.status == "discounted"]
        shown.items, shown.is_scored = _scored_items(read_sitting(ungrouped, files), settings) + discounted, True
    return shown


def _lacks_a_picture(item: ItemSpec, folder: Path) -> bool:
    within = any(
        MISSING in as_shown(text) for text in (item.stem, *item.shown_options.values()) if "<img" in text.lower()
    )
    return within or bool(item.image and not os.path.isfile(folder / item.image))  # noqa: PTH113 (a name may be too long)


def _scored_items(sitting: Sitting, settings: Settings) -> list[ItemPreview]:
    found, responses = [], sitting.responses
    facts = sitting.items[["item_id", "key", "status", "max_score"]].to_numpy().tolist()
    for (item_id, key, status, most), codes, marks in zip(facts, responses.codes, responses.marks, strict=True):
        given = np.bincount(codes, minlength=len(marks))[OMITTED:]
        enough = given.sum() >= settings.report.min_count and most
        facility = float(given @ marks[OMITTED:] / given.sum() / most) if enough else None
        found.append(ItemPreview(item_id, key, status, most, facility))
    return found

"""From a joined cohort's cells to scored responses: each item's answers, their version's key, and their marks."""

import numpy as np
import pandas as pd

from fairbank.core import limits
from fairbank.core.errors import InputError, Problem, Problems, listed
from fairbank.core.sitting import Responses
from fairbank.core.spelling import name_key
from fairbank.ingest.answers import States
from fairbank.ingest.cohort import Cohort
from fairbank.ingest.folders import SittingFiles
from fairbank.ingest.item_table import ItemSpec, own_answers
from fairbank.ingest.layouts import OF_MARKS
from fairbank.ingest.marks import two_digit_codes, with_maps
from fairbank.ingest.schemes import markings, with_truth_values, with_value_labels
from fairbank.ingest.scoring import Answered, score
from fairbank.ingest.versions import (
    by_version,
    source_files,
    undeclared_versions,
    unlike_versions,
    version_columns,
    versions_in,
)
from fairbank.settings import Settings


def marked_responses(
    cohort: Cohort, specs: list[ItemSpec], files: SittingFiles, settings: Settings, problems: Problems
) -> tuple[pd.DataFrame, Responses, list[str]]:
    """The items, their responses, and warnings. The cohort's papers give up their items' cells."""
    stacked = source_files(cohort)
    answered = _answered(cohort, specs, settings, files.name)
    notes = [note for paper in cohort.papers for note in paper.notes]
    if all(paper.layout in OF_MARKS for paper in cohort.papers if paper.layout) and not settings.responses_are:
        settings = settings.model_copy(update={"responses_are": "scores"})
    answered, idle = with_maps(answered, settings)
    if files.only:
        problems.extend(idle)
    else:  # another sitting may have the item
        notes += [f"Under [marks], {problem.rule}" for problem in idle]
    problems.extend(two_digit_codes(answered))
    if any(paper.layout == "strings" for paper in cohort.papers):  # which has dealt with its forms
        return *score(answered, markings(answered, settings)), notes
    own = next((paper.versions.name for paper in cohort.papers if paper.versions), None)
    versions, file = None, answered[0].file
    if own or settings.same_questions is not None or any(one.item.keys for one in answered):
        if name := own or settings.form:
            versions = versions_in(name, cohort)
        elif stacked and settings.same_questions is False and not version_columns(cohort):
            versions = stacked
            notes.append(f"No form is named, so each file is a version with its own items: {listed(stacked.texts)}.")
        answered = by_version(answered, versions, settings)
    items, responses = score(answered, markings(answered, settings))
    if versions and settings.same_questions is None:
        problems.extend(unlike_versions(list(items["item_id"]), responses, versions, file))
    elif settings.same_questions is None:
        problems.extend(undeclared_versions(list(items["item_id"]), responses, cohort, stacked, settings))
    return items, responses, notes


def _answered(cohort: Cohort, items: list[ItemSpec], settings: Settings, sitting: str) -> list[Answered]:
    """The kept candidates' cells for each item. They are moved out of the papers, not copied."""
    kept, states = np.flatnonzero(cohort.kept), States(settings)
    if not len(kept):
        rule = f"No candidate is left: {'; '.join(cohort.left_out).lower()}."
        raise InputError(Problem(rule, "Check the files.", sitting))
    if len(kept) * len(items) > limits.RESPONSES:
        rule = f"It has more responses than the limit of {limits.RESPONSES:,}."
        raise InputError(Problem(rule, "Split it.", sitting))
    cells = cohort.take_items({name_key(item.item_id) for item in items})
    answered = []
    for item in items:
        if name_key(item.item_id) in cells:
            file, column = cells[name_key(item.item_id)]
            own = own_answers(item, column)
            one = Answered(item, file, column, states.in_column(column, own), lambda row: cohort.who(int(kept[row])))
            one = with_value_labels(one)
            answered.append(with_truth_values(one) if settings.responses_are == "options" else one)
    if not any(one.item.status == "scored" for one in answered):
        raise InputError(Problem("No item is scored.", "Check the status column of the items table.", sitting))
    return answered

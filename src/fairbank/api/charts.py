"""Charts as SVG: those of a finished audit, and the curves that go with `fairbank.dif`."""

from collections.abc import Hashable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from fairbank.analysis.comparison import one_thread
from fairbank.analysis.notebook import compare_frames
from fairbank.core.frames import rows
from fairbank.reports.charts import Chart as Chart
from fairbank.reports.charts import Kind, ability_axes, curves_chart, draw
from fairbank.reports.saved import SavedAudit, saved_folder
from fairbank.reports.suppression import blur_points
from fairbank.settings import Analysis, Report, validated


def chart(
    folder: str | PathLike[str],
    kind: Kind = "curves",
    *,
    item: str | None = None,
    contrast: str | None = None,
    sitting: str | None = None,
) -> Chart:
    """One chart of a finished audit, as its reports draw it.

    Parameters:
        folder: The audit's output.
        kind: A test's "curves"; the "forest" of a flagged question's sittings in the bank; the histogram of a
            contrast's "gaps"; or, by sitting, the number of "flags" or the gap in "attainment".
        item: The question's id. This and the next two are needed only where they leave a choice.
        contrast: The contrast's name.
        sitting: The sitting's name.

    Returns:
        A chart to show in a notebook, or to `save`.

    Raises:
        InputError: If the audit has no such chart, or several.

    Examples:
        >>> from fairbank import api, simulate
        >>> path = simulate.write_audit("exam", {"May": simulate.exam(n_items=20)})
        >>> api.chart(api.run_audit(path, direct=True).out, "gaps").save("gaps.svg")
    """
    choice = {"item": item, "contrast": contrast, "sitting": sitting}
    audit = SavedAudit.load(saved_folder(Path(folder).expanduser()))
    return draw(audit, kind, {name: str(wanted) for name, wanted in choice.items() if wanted is not None})


@one_thread()
def dif_charts(
    scores: pd.DataFrame,
    group: pd.Series | ArrayLike,
    *,
    reference: Hashable | Iterable[Hashable] = None,
    focal: Hashable | Iterable[Hashable] = None,
    continuous: bool = False,
    adjust_for: pd.DataFrame | pd.Series | ArrayLike | None = None,
    form: pd.Series | ArrayLike | None = None,
    matching_score: pd.Series | ArrayLike | None = None,
    max_score: float | Mapping[Any, float] | pd.Series | None = None,
    analysis: Mapping[str, Any] | None = None,
    min_count: int = 10,
) -> dict[Hashable, Chart]:
    """The curves behind each row of `fairbank.dif`, as an audit's reports draw them.

    Parameters:
        scores: As in `fairbank.dif`.
        group: Likewise.
        reference: Likewise.
        focal: Likewise.
        continuous: Likewise.
        adjust_for: Likewise.
        form: Likewise.
        matching_score: Likewise.
        max_score: Likewise.
        analysis: Its keywords from `policy` on, such as `{"policy": "mrcp"}`.
        min_count: The fewest candidates that a marker may stand for.

    Returns:
        A chart by column of `scores`, for each item to which curves could be fitted.

    Raises:
        InputError: If `fairbank.dif` would.

    Examples:
        >>> from fairbank import api, simulate
        >>> exam = simulate.exam(n_items=20)
        >>> charts = api.dif_charts(exam.scores, exam.group, reference="reference", focal="focal")
        >>> charts[exam.scores.columns[0]].save("curves.svg")
    """
    arguments = {**(analysis or {}), **locals()}
    validated(Report, {"min_count": min_count})
    validated(Analysis, dict.fromkeys(set(analysis or ()) - {*Analysis.model_fields, "allow_weak_scale"}))  # misspelt
    tests, comparison = compare_frames(arguments, min_count, stacklevel=4)
    grouping = comparison.grouping
    curves = blur_points(comparison.curves) if min_count > 1 else comparison.curves
    facts = {"reference": grouping.reference, "focal": grouping.focal, "pervasive": comparison.pervasiveness.pervasive}
    charts = {
        test["item_id"]: curves_chart(f"{test['item_id']}: {test['verdict']}", test | facts | {"row": row}, curves)
        for row, test in enumerate(rows(tests.assign(axis=ability_axes(tests))))
    }
    return {item: chart for item, chart in charts.items() if chart}

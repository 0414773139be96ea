"""The technical annex, and the ratios of pass rates. Over several sittings, a figure is the middle sitting's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairbank.core.formats import known
from fairbank.core.frames import CONTRAST_KEY, GROUPS, Row, grouped, look_up, rows
from fairbank.core.thresholds import DOMINANT_RATIO
from fairbank.reports.outcomes import ENDS
from fairbank.reports.suppression import SIZES
from fairbank.results import Results
from fairbank.stats.precision import ratio_interval

_FIGURES = ["reliability", "sem", "sem_at_pass_mark", "consistency", "accuracy"]
_EIGENVALUES = ["first_eigenvalue", "second_eigenvalue", "chance_eigenvalue"]
_FEW = 1e-9  # puts a hidden share in order among those shown


@dataclass(frozen=True)
class Technical:
    groups: list[Row]  # everyone, then each contrast's sides: the `group`'s label, `n_sittings`, and the figures
    dimensions: dict[str, list[Row]]  # "one", "more" or "unclear" -> those sittings, with their eigenvalues
    eigenvalues: Row  # the middle sitting's
    ratios: dict[str, Row]  # by contrast


def describe_technical(results: Results, outcomes: pd.DataFrame) -> Technical:
    table = results.measurement
    measured = _with_hidden_shares(table.dropna(subset=[*_FIGURES, "stopped_short"], how="all"))
    by_group = measured.groupby(["in_ability", "contrast", "side"], sort=False)
    groups = by_group[_FIGURES].median().assign(n_sittings=by_group.size())
    # One sitting's own figure, since a mean with what stands for a hidden share would be true of none.
    groups["stopped_short"] = by_group["stopped_short"].quantile(0.5, interpolation="higher")
    groups = groups.assign(few=groups["stopped_short"] == _FEW, all_but_few=groups["stopped_short"] == 1 - _FEW)
    labels = {row["contrast"]: row for row in rows(results.contrasts.drop_duplicates("contrast"))}
    places = {name: place for place, name in enumerate(labels)}
    described = sorted(
        rows(groups.reset_index()), key=lambda row: (places.get(row["contrast"], -1), row["side"] == "focal")
    )
    for row in described:
        row["group"] = labels[row["contrast"]][row["side"]] if row["side"] else ""
    checked = table.dropna(subset=_EIGENVALUES)[["sitting", *_EIGENVALUES]]
    first, second, chance = (checked[name] for name in _EIGENVALUES)
    finding = np.select([first >= DOMINANT_RATIO * second, second > chance], ["one", "more"], "unclear")
    return Technical(
        groups=described,
        dimensions=grouped(rows(checked.assign(finding=finding)), "finding"),
        eigenvalues={name: checked[name].median() for name in _EIGENVALUES},
        ratios=pass_rate_ratios(results, outcomes),
    )


def _with_hidden_shares(measured: pd.DataFrame) -> pd.DataFrame:
    """In a sitting that shows who stopped short, a group's share is blank only if few did, or all but a few."""
    shares = measured["stopped_short"].mask(measured["few_stopped"], _FEW)
    shown = shares.notna().groupby(measured["sitting"]).transform("any")
    return measured.assign(stopped_short=shares.mask(shown & shares.isna(), 1 - _FEW))


def pass_rate_ratios(results: Results, outcomes: pd.DataFrame) -> dict[str, Row]:
    """The focal group's rate over the reference group's, from the figures that may be shown and so no more exact.

    Each has both groups' outcomes, the ratio's `least` and `most`, and an interval, `low` to `high`, that covers both.
    """
    rated = outcomes.dropna(subset="pass_rate_low")
    each = rated[rated["sitting"] != ""]
    sizes = look_up(each, results.contrasts, CONTRAST_KEY, SIZES).astype(float)
    counted = sizes["n_focal"].where(each["side"] == "focal", sizes["n_reference"])
    n = counted.groupby([each["contrast"], each["side"]]).sum().to_dict()
    ratios = {}
    for name, sides in grouped(rows(rated[rated["sitting"] == ""]), "contrast").items():
        found = {row["side"]: row for row in sides}
        if len(found) < len(GROUPS) or not found["reference"]["pass_rate_low"] > 0:
            continue
        focal, reference = found["focal"], found["reference"]
        least, most = ((focal[f"pass_rate_{a}"], reference[f"pass_rate_{b}"]) for a, b in (ENDS, ENDS[::-1]))
        row: Row = found | {"least": least[0] / least[1], "most": most[0] / most[1], "low": np.nan, "high": np.nan}
        both = (n.get((name, "focal"), 0), n.get((name, "reference"), 0))
        if all(known(size) and size for size in both):
            # The interval takes a rate of 100% as certain, so each end allows for one failure where that widens it.
            low = ratio_interval((min(least[0], 1 - 1 / both[0]), least[1]), both)[0]
            high = ratio_interval((most[0], min(most[1], 1 - 1 / both[1])), both)[1]
            row |= {"low": min(low, row["least"]), "high": high}
        ratios[name] = row
    return ratios

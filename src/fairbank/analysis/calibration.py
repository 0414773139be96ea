"""`fairbank.calibrate`: item parameters, fit, information and abilities, from a data frame."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from fairbank.analysis.comparison import one_thread
from fairbank.analysis.data_frames import aligned, as_pandas, paper_of
from fairbank.core.errors import InputError, Problem, listed
from fairbank.core.sitting import OMITTED
from fairbank.latent.indicators import Indicators
from fairbank.latent.parameters import KnownItems, Scaled
from fairbank.latent.trait_model import TraitModel
from fairbank.settings import Analysis, CurveModel, PartialCredit, validated

_FEWEST_ITEMS, _FEWEST_IN_GROUP, _MOST_GROUPS = 3, 5, 200
_USUAL_ABILITIES = np.linspace(-4, 4, 33)


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` found, in logits with D = 1. Nothing of it is written anywhere.

    Attributes:
        items: A row per column of the scores: `item_id`, `slope`, `difficulty`, their standard errors (`_se`), any
            `guessing`, thresholds and `displacement`, the fit (`infit`, `outfit`, `rmsd`) and the candidates `n`.
        groups: A row per group, or one for everyone: `group`, `n`, and the `mean` and `sd` of ability.
        log_likelihood: The marginal log-likelihood.
    """

    items: pd.DataFrame
    groups: pd.DataFrame
    log_likelihood: float
    _scaled: Scaled = field(repr=False)
    _index: pd.Index = field(repr=False)

    @cached_property
    def abilities(self) -> pd.DataFrame:
        """Each candidate's `ability` (the posterior mean, given their group) and its `se`, on the scores' index."""
        ability, se = self._scaled.abilities(len(self._index))
        return pd.DataFrame({"ability": ability, "se": se}, index=self._index)

    @property
    def reliability(self) -> float:
        """The share of the variance in ability that the estimates capture."""
        captured = self.abilities["ability"].var(ddof=0)
        return float(captured / (captured + (self.abilities["se"] ** 2).mean()))

    def information(self, ability: ArrayLike = _USUAL_ABILITIES) -> pd.DataFrame:
        """Abilities x items: each item's Fisher information. A test's is the sum over its items."""
        return self._at(ability, 1)

    def expected_marks(self, ability: ArrayLike = _USUAL_ABILITIES) -> pd.DataFrame:
        """Abilities x items: the mean mark, counted from the item's lowest."""
        return self._at(ability, 0)

    def _at(self, ability: ArrayLike, which: int) -> pd.DataFrame:
        points = np.atleast_1d(np.asarray(ability, float))
        names = self.items["item_id"].iloc[self._scaled.fit.model.indicators.items]
        return pd.DataFrame(self._scaled.curves(points)[which].T, pd.Index(points, name="ability"), pd.Index(names))


@one_thread()
def calibrate(
    scores: pd.DataFrame,
    model: CurveModel = "2pl",
    *,
    group: pd.Series | ArrayLike | None = None,
    partial_credit: PartialCredit | Mapping[Any, PartialCredit] | None = None,
    anchors: pd.DataFrame | None = None,
    max_score: float | Mapping[Any, float] | pd.Series | None = None,
) -> Calibration:
    """Fit an item response model by marginal maximum likelihood.

    The candidates' mean ability is 0, and its SD is 1 or, under Rasch, estimated. With `anchors`, both are estimated.

    Parameters:
        scores: The marks alone, candidates x items, from pandas or polars. A missing value means not given the item.
        model: "rasch", "2pl", "3pl", or "flexible", whose logits may bend.
        group: Each candidate's label, to give each group its own mean and SD. Those without one are left out.
        partial_credit: The family of items with several marks, "gpcm" or "graded", for all of them or by item. By
            default gpcm, which under Rasch is the partial credit model; in the flexible model, graded.
        anchors: Known values, such as a bank's or an earlier calibration's `items`, which then set the scale. It has
            `item_id`, `difficulty` or `threshold_1` and on, and as the model needs `slope` and `guessing`.
        max_score: As in `fairbank.dif`. It is needed only where a mark looks like a code for a missing answer.

    Returns:
        The items' parameters and fit, the groups' abilities, and on demand information and each candidate's ability.
        An item on which everyone earned the same mark has none.

    Raises:
        InputError: If the data or the anchors cannot be used, or the fit does not converge.

    Examples:
        >>> from fairbank import calibrate, simulate
        >>> fit = calibrate(simulate.exam(n_items=30, guessing=0).scores, model="2pl")
        >>> fit.items.columns[:5].tolist()
        ['item_id', 'slope', 'difficulty', 'slope_se', 'difficulty_se']
        >>> bool(0.7 < fit.reliability < 0.9), fit.information([-1, 0, 1]).shape
        (True, (3, 30))
    """
    validated(Analysis, {"model": model})
    scores = pd.DataFrame(as_pandas(scores), copy=False)
    paper = paper_of(scores, max_score)
    codes = paper.responses.codes
    cell, labels = _cells(scores, group, took_part=codes.max(0) >= OMITTED)
    rows = np.flatnonzero(cell >= 0)
    indicators = Indicators.of(paper, paper.scored, rows, cell[rows], len(labels))
    if len(indicators.items) < _FEWEST_ITEMS:
        raise InputError(Problem(f"Fewer than {_FEWEST_ITEMS} items have marks that vary.", "Calibrate more items."))
    names = scores.columns[indicators.items]
    start = TraitModel.start(indicators, model, _families(partial_credit, scores, names))
    given = None if anchors is None else known_items(pd.DataFrame(as_pandas(anchors)), names, start)
    scaled = Scaled.of(start if model in ("3pl", "flexible") else start.by_likelihood_alone(), given)
    if not scaled.fit.converged:
        remedy = "Check that the items measure one thing, or choose a simpler model."
        raise InputError(Problem(f"The {model} model did not converge.", remedy))

    found = pd.DataFrame(scaled.item_columns(), indicators.items).reindex(range(len(codes)))
    found.insert(0, "item_id", scores.columns)
    found["n"] = np.count_nonzero(codes if len(rows) == len(cell) else codes[:, rows], axis=1)
    mean, sd = scaled.unit * np.transpose([scaled.fit.moments(each) for each in np.eye(len(labels), dtype=bool)])
    groups = pd.DataFrame({"group": labels, "n": indicators.sizes.astype(int), "mean": scaled.origin + mean, "sd": sd})
    return Calibration(found, groups, scaled.fit.log_likelihood, scaled, scores.index)


def _cells(scores: pd.DataFrame, group: Any, took_part: NDArray[np.bool_]) -> tuple[NDArray[np.intp], list[Any]]:
    """Each candidate's group from 0, or -1; and the groups' labels."""
    if group is None:
        cell, labels = np.where(took_part, 0, -1), ["all"]
    else:
        cell, found = pd.factorize(aligned(group, scores, "group").where(took_part))
        labels = found.tolist()
    if len(labels) > _MOST_GROUPS:
        raise InputError(Problem(f"group has {len(labels):,} labels.", f"Give at most {_MOST_GROUPS}."))
    if np.bincount(cell[cell >= 0], minlength=1).min() < _FEWEST_IN_GROUP:
        rule = f"{'There are' if group is None else 'A group has'} fewer than {_FEWEST_IN_GROUP} candidates with marks."
        raise InputError(Problem(rule, "Calibrate more candidates, or merge small groups."))
    return cell, labels


def _families(given: Any, scores: pd.DataFrame, names: pd.Index) -> Any:
    by_item = isinstance(given, Mapping)
    if not set(given.values() if by_item else [given or "gpcm"]) <= set(get_args(PartialCredit)):
        raise InputError(Problem("partial_credit names an unknown family.", 'Give "gpcm" or "graded".'))
    if by_item and (unknown := [str(name) for name in given if name not in scores.columns]):
        raise InputError(Problem(f"No column of scores is called {listed(unknown)}.", "Correct `partial_credit`."))
    return np.array([given.get(name, "") for name in names]) if by_item else given


def known_items(anchors: pd.DataFrame, names: pd.Index, model: TraitModel) -> KnownItems:
    """Rows for other items than those `names` are ignored, as are rows without values."""

    def refuse(rule: str, remedy: str, wrong: Any = True) -> None:
        if np.any(wrong):
            which = f": {listed(list(map(str, names[wrong])))}" if np.ndim(wrong) else ""
            raise InputError(Problem(f"{rule}{which}.", remedy))

    def column(name: str, default: float = np.nan) -> NDArray[np.float64]:
        cells = table[name] if name in table else pd.Series(np.nan, table.index)
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
        refuse(f"An anchor's {name} is not a number", "Correct it.", cells.notna().to_numpy() & ~np.isfinite(values))
        return np.where(np.isnan(values), default, values)

    refuse("Known values cannot anchor flexible curves", 'Choose "rasch", "2pl" or "3pl".', model.kind == "flexible")
    ids = pd.Index(anchors.get("item_id", anchors.index)).astype(str)
    refuse("The anchors list an item twice", "Give each item one row.", ids.has_duplicates)
    table, n_steps = anchors.set_axis(ids).reindex(names.astype(str)), model.indicators.n_levels - 1
    thresholds = np.column_stack([column(f"threshold_{step + 1}") for step in range(n_steps.max() + 1)])
    n_given, difficulty = np.isfinite(thresholds).cumprod(1).sum(1), column("difficulty")
    thresholds[:, 0] = np.where(n_given, thresholds[:, 0], difficulty)
    known = np.isfinite(thresholds[:, 0])
    refuse("No anchor is among the items", "Give item_id and difficulty for some of them.", not known.any())
    remedy = "Give threshold_1 and on, one for each step between the marks earned, or leave the item to be estimated."
    refuse("An anchor's thresholds do not match its marks", remedy, known & (np.maximum(n_given, 1) != n_steps))
    slope, guessing = column("slope", 1 if model.kind == "rasch" else np.nan), column("guessing", 0)
    refuse("An anchor has no slope above 0", 'Give one, or choose the model "rasch".', known & ~(slope > 0))
    if model.kind == "rasch":
        refuse("An anchor's slope is not 1", 'Choose the model "2pl".', known & ~np.isclose(slope, 1))
    refuse("An anchor's guessing is not from 0 to under 1", "Correct it.", known & ((guessing < 0) | (guessing >= 1)))
    if model.kind != "3pl":
        refuse("An anchor has guessing", 'Choose the model "3pl".', known & (guessing > 0))
    return KnownItems(slope, thresholds, guessing)

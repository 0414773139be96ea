"""The test that is planned for, and its power, sample size and smallest detectable effect."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, chndtrinc, ndtr, ndtri

from fairbank.core.arrays import Floats
from fairbank.core.thresholds import WANTED_POWER
from fairbank.planning.arguments import Figure, common_shape, one_of, plain, probability, refusal, within
from fairbank.planning.effect_sizes import Effect, check_room, convert, curves_differ, gap_floor, shift_for_beta, solve
from fairbank.planning.expected_counts import NoResultError, beta_se_and_statistic
from fairbank.planning.power_formula import beta_and_variance, closed_form
from fairbank.planning.study_design import Design
from fairbank.stats.inference import chi2_power, normal_power

Method = Literal["sibtest", "wald", "closed-form"]
StandardError = Literal["alternative", "null"]
Alternative = Literal["two-sided", "greater", "less"]

MAX_CANDIDATES = 1e9
_TYPICAL_N = np.array(1000.0)


class Signal(NamedTuple):
    """With one candidate in all. For N of them, divide `se` by √N and multiply `statistic` by it."""

    beta: Floats
    se: Floats
    statistic: Floats


class Procedure:
    """The test, as every calculation's keywords describe it."""

    def __init__(
        self,
        method: Method = "sibtest",
        alpha: ArrayLike = 0.05,
        tests: ArrayLike = 1,
        alternative: Alternative = "two-sided",
        se: StandardError | None = None,
    ) -> None:
        one_of("The method", method, get_args(Method))
        one_of("The alternative", alternative, get_args(Alternative))
        one_of("The standard error", se or "null", get_args(StandardError))
        if method == "wald" and alternative != "two-sided":
            raise refusal("The Wald test has 2 df and no direction.", "Use SIBTEST for a one-sided test.")
        if method == "closed-form" and se == "alternative":
            raise refusal("The closed forms take the standard error under the null.", "Leave that choice out.")
        self.method, self.alternative, self._se = method, alternative, se
        self.keywords: dict[str, Any] = {"method": method, "alpha": alpha, "tests": tests, "alternative": alternative}
        self.keywords["se"] = se
        self.level = probability("Alpha", alpha) / within("The number of tests", tests, 1, 1e9)
        self.direction = -1 if alternative == "less" else 1

    def matches_on_scores(self, design: Design) -> bool:
        """Whether the figures come from expected counts, and not from the paper's formula."""
        on_scores = self.method == "wald" or design.anchors is not None
        if on_scores and (self._se == "null" or self.method == "closed-form"):
            raise refusal(
                "The standard error under the null and the closed forms are for SIBTEST matched on true ability.",
                "Leave them out for the Wald test, and when giving anchor items.",
            )
        return on_scores

    def standard_error(self, design: Design) -> StandardError:
        if self.matches_on_scores(design):
            return "alternative"
        return self._se or ("null" if self.method == "closed-form" or design.beta is not None else "alternative")

    def signal(self, design: Design, share: Floats, n: Floats) -> Signal:
        """`n` matters only a little, through the strata that so many candidates would fill."""
        null = self.standard_error(design) == "null"
        if design.beta is not None and not null:
            design = design.with_shift(shift_for_beta(design, design.beta, share))
        if self.matches_on_scores(design):
            return Signal(*beta_se_and_statistic(design, share, n, wald=self.method == "wald"))
        if self.method == "closed-form":
            beta, variance = closed_form(design, share)
        else:
            beta, variance = beta_and_variance(design.with_focal(design.focal), share, null=null)
        if (variance < 1e-14).any():
            raise refusal(
                "The item's mark does not vary among candidates of equal ability, so beta has no standard error.",
                "Bring its difficulty nearer to their abilities, or make it less steep.",
            )
        if design.beta is not None:
            check_room(design, beta := design.beta, share)
        return Signal(beta, np.sqrt(variance), beta / np.sqrt(variance))

    def power(self, statistic: Floats) -> Floats:
        if self.method == "wald":
            return chi2_power(statistic**2, 2, self.level)
        if self.alternative == "two-sided":
            return normal_power(statistic, 1, self.level)
        return np.asarray(ndtr(self.direction * statistic + ndtri(self.level)))

    def statistic_for(self, power: Floats) -> Floats:
        """The size of statistic that has this power."""
        if (power <= self.level).any():
            raise refusal("The power is no more than alpha, which chance alone gives.", "Ask for more power.")
        if self.alternative != "two-sided":
            return np.asarray(ndtri(power) - ndtri(self.level))
        df = 2 if self.method == "wald" else 1
        return np.asarray(np.sqrt(chndtrinc(chdtri(df, self.level), df, 1 - power)))


@dataclass(frozen=True)
class Power:
    """Each figure is a number, or an array for an array of designs."""

    beta: Figure
    """The mean gap in marks at equal ability; above 0 favours the reference group."""
    se: Figure
    """Its standard error."""
    statistic: Figure
    """SIBTEST's expected B, or the root of the Wald statistic's noncentrality."""
    power: Figure
    level: Figure
    """Alpha after the correction for the number of tests."""


@dataclass(frozen=True)
class SampleSize:
    """`n` candidates in all, in two whole groups. `beta` and `level` are as in `Power`."""

    beta: Figure
    n: Figure
    n_reference: Figure
    n_focal: Figure
    power: Figure
    """The power that these whole groups have."""
    level: Figure


def power(
    design: Design,
    *,
    n_reference: ArrayLike,
    n_focal: ArrayLike,
    method: Method = "sibtest",
    alpha: ArrayLike = 0.05,
    tests: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    se: StandardError | None = None,
) -> Power:
    """The chance that the test finds the design's effect: Φ(beta / se - z), plus the other tail if two-sided.

    Parameters:
        design: The item, the effect and the groups.
        n_reference: The reference group's size.
        n_focal: The focal group's size.
        method: "sibtest"; "wald", the regression's test on 2 df; or "closed-form", Li's (2014) approximation to
            SIBTEST.
        alpha: The significance level.
        tests: How many tests share `alpha`, by Bonferroni's rule.
        alternative: "greater" looks only for beta above 0, and "less" only below.
        se: Where SIBTEST's standard error is evaluated: "alternative", or "null", the default if only beta is given.

    Returns:
        The power, with the beta and standard error that give it.

    Raises:
        InputError: If the design has no effect, a number is out of range, or the standard error is infinite.

    Examples:
        >>> from fairbank.planning import Design, Logistic, Normal, power
        >>> design = Design(reference=Logistic(1, 0, 0.2), focal=Logistic(1, 0.3, 0.2), focal_ability=Normal(-1, 1))
        >>> round(power(design, n_reference=500, n_focal=500).power, 2)
        0.43
    """
    procedure = Procedure(method, alpha, tests, alternative, se)
    _check_effect_given(design)
    n, share = _total_and_share(n_reference, n_focal, design, procedure.level)
    signal = procedure.signal(design, share, n)
    statistic = signal.statistic * np.sqrt(n)
    return Power(*plain(signal.beta, signal.se / np.sqrt(n), statistic, procedure.power(statistic), procedure.level))


def sample_size(
    design: Design,
    *,
    power: ArrayLike = WANTED_POWER,
    focal_share: ArrayLike = 0.5,
    method: Method = "sibtest",
    alpha: ArrayLike = 0.05,
    tests: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    se: StandardError | None = None,
) -> SampleSize:
    """The fewest candidates who give this power: (the statistic needed / one candidate's statistic)², rounded up.

    Parameters:
        design: As in `power`.
        method: Likewise.
        alpha: Likewise.
        tests: Likewise.
        alternative: Likewise.
        se: Likewise.
        power: The power wanted.
        focal_share: The focal group's share of the candidates.

    Returns:
        The total, and the two groups.

    Raises:
        InputError: If no number of candidates up to a billion would reveal the effect.

    Examples:
        >>> from fairbank.planning import Design, Logistic, sample_size
        >>> size = sample_size(Design(reference=Logistic(1, 0, 0.2), beta=0.088), focal_share=0.2)
        >>> size.n_reference, size.n_focal
        (944, 236)
    """
    procedure = Procedure(method, alpha, tests, alternative, se)
    _check_effect_given(design)
    wanted, share = probability("The power", power), probability("The focal share", focal_share)
    common_shape(design, wanted, share, procedure.level)
    needed = procedure.statistic_for(wanted)
    signal = procedure.signal(design, share, _TYPICAL_N)
    _check_detectable(design, share, signal, procedure)
    n = _candidates_for(needed, signal.statistic)
    for _ in range(3 * procedure.matches_on_scores(design)):
        n = _candidates_for(needed, procedure.signal(design, share, n).statistic)
    while True:  # whole groups move the shares a little, which can cost another candidate or two
        n_focal = np.where(share <= 0.5, np.ceil(n * share - 1e-9), n - np.ceil(n * (1 - share) - 1e-9))
        n_focal = np.clip(n_focal, 1, n - 1)
        statistic = procedure.signal(design, n_focal / n, n).statistic
        enough = _candidates_for(needed, statistic)
        if (enough <= n).all():
            sizes = (size.astype(int) for size in (n, n - n_focal, n_focal))
            return SampleSize(*plain(signal.beta, *sizes, procedure.power(statistic * np.sqrt(n)), procedure.level))
        n = np.maximum(n, enough)


def detectable_effect(
    design: Design,
    *,
    n_reference: ArrayLike,
    n_focal: ArrayLike,
    power: ArrayLike = WANTED_POWER,
    method: Method = "sibtest",
    alpha: ArrayLike = 0.05,
    tests: ArrayLike = 1,
    alternative: Alternative = "two-sided",
    se: StandardError | None = None,
) -> Effect:
    """The smallest shift in difficulty that the test finds with this power. The design's own effect is unused.

    Parameters:
        design: As in `power`.
        n_reference: Likewise.
        n_focal: Likewise.
        method: Likewise.
        alpha: Likewise.
        tests: Likewise.
        alternative: Likewise.
        se: Likewise.
        power: The power wanted.

    Returns:
        An effect against the focal group, unless the alternative is "less".

    Raises:
        InputError: If no shift is found with this power, or if the test rejects that often with no DIF.

    Examples:
        >>> from fairbank.planning import Design, Logistic, detectable_effect
        >>> round(detectable_effect(Design(reference=Logistic(1, 0, 0.2)), n_reference=900, n_focal=100).beta, 3)
        0.132
    """
    procedure = Procedure(method, alpha, tests, alternative, se)
    wanted, design = probability("The power", power), design.with_focal(None)
    n, share = _total_and_share(n_reference, n_focal, design, procedure.level, wanted)
    needed = procedure.statistic_for(wanted)

    def statistic(size: Floats) -> Floats:
        shifted = design.with_shift(procedure.direction * size)
        return np.abs(procedure.signal(shifted, share, n).statistic) * np.sqrt(n)

    if (statistic(np.zeros(())) >= needed).any():
        raise refusal(
            "The test rejects this often with no DIF at all, because its matching is biased for these groups.",
            "With so many candidates, judge an item by the size of its effect and not by significance.",
        )
    with suppress(NoResultError):
        if (size := solve(statistic, needed, design)) is not None:
            return convert(design, shift=procedure.direction * size, focal_share=share)
    raise refusal(
        "No shift in difficulty, however large, is found with this power.",
        "Give larger groups, or groups whose abilities overlap more around the item's difficulty.",
    )


def _candidates_for(needed: Floats, statistic: Floats) -> Floats:
    if (np.abs(statistic) * np.sqrt(MAX_CANDIDATES) < needed).any():
        raise refusal(
            f"More than {MAX_CANDIDATES:,.0f} candidates would be needed.",
            "The effect is next to nothing, or the groups' abilities hardly overlap.",
        )
    return np.maximum(np.ceil((needed / statistic) ** 2), 2)


def _total_and_share(n_reference: ArrayLike, n_focal: ArrayLike, *others: object) -> tuple[Floats, Floats]:
    reference = within("The size of the reference group", n_reference, 1, MAX_CANDIDATES)
    focal = within("The size of the focal group", n_focal, 1, MAX_CANDIDATES)
    common_shape(reference, focal, *others)
    return reference + focal, focal / (reference + focal)


def _check_effect_given(design: Design) -> None:
    if design.focal is None and design.beta is None:
        raise refusal("The design has no effect.", "Give the focal group's item, or beta.")


def _check_detectable(design: Design, share: Floats, signal: Signal, procedure: Procedure) -> None:
    """Refuses an effect that no number of candidates would reveal."""
    no_beta = np.abs(signal.beta) <= 100 * gap_floor(design)
    if no_beta.any():
        if design.beta is not None or not curves_differ(design, share).all():
            raise refusal(
                "There is no effect to detect: beta is 0, and the item works alike for both groups.",
                "Give the focal group a different item, or a beta other than 0.",
            )
        if procedure.method != "wald":
            raise refusal(
                "There is no effect for SIBTEST to detect: the groups' gaps cancel out, so beta is 0.",
                "Plan for the Wald test, which finds curves that cross.",
            )
    if procedure.alternative != "two-sided" and (procedure.direction * signal.beta < 0).any():
        raise refusal(
            f"The one-sided test looks for beta {'below' if procedure.direction < 0 else 'above'} 0, "
            "and the effect is the other way.",
            "Choose the other side, or a two-sided test.",
        )

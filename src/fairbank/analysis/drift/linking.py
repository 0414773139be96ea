"""The link between one sitting's scale of ability and earlier sittings', through the items that agree on it.

Two curves of an item are compared where both are known, so guessing cannot turn a weaker cohort into drift.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fairbank.analysis.drift.summaries import stored_basis
from fairbank.core.arrays import Bools, Floats, Ints
from fairbank.core.thresholds import FEWEST_TO_LINK
from fairbank.latent.anchors import AGREEMENT, HARMLESS, commonest_gap

_STEP = 0.25
_ABILITIES = np.arange(-7, 7.1, _STEP)  # on the earlier sittings' scale
_DISSENT = 2.0  # standard errors
_CLEAR_MAJORITY = 1.5  # items that back the link, for each that backs its best rival
_PRIOR = np.diag([1 / 3**2, 1 / 0.4**2])  # the precision of the origin and of the unit's logarithm
_LONGEST_STEP = np.array([1, 0.3])
_SEARCHES, _ROUNDS = 3, 5


@dataclass(frozen=True)
class Traces:
    """Items x abilities: each curve's height, and the precision with which it is known there."""

    heights: Floats
    precision: Floats
    sensitivity: Floats  # per item

    @classmethod
    def of(cls, curves: Floats, origin: Floats, unit: Floats) -> Self:
        """`curves` is items x CURVE. Their ability 0 lies at `origin`, which like `unit` is given once or per item."""
        own = (_ABILITIES - origin[:, None]) / unit[:, None]
        centre, spread, error = curves[:, 4:7].T[:, :, None]
        density = np.exp(-np.minimum(((own - centre) / spread) ** 2, 200) / 2)
        precision = density / density.sum(1, keepdims=True) / error**2
        return cls(np.matvec(stored_basis(own), curves[:, :4]), precision, curves[:, 7])

    def pooled(self, starts: Ints) -> Self:
        """Each run of rows becomes one."""
        precision, weight = np.add.reduceat(self.precision, starts), self.precision.sum(1)
        sensitivity = np.add.reduceat(self.sensitivity * weight, starts) / precision.sum(1)
        return type(self)(np.add.reduceat(self.heights * self.precision, starts) / precision, precision, sensitivity)


@dataclass(frozen=True)
class Misfit:
    """Per item, how far its later curve is from its earlier one: in height (harder above 0), and in slope."""

    gaps: Floats  # 2 x items
    variances: Floats
    pulls: Floats  # 2 x items x (origin, log unit): what raising either would take from the gaps

    @classmethod
    def of(cls, earlier: Traces, curves: Floats, place: Floats) -> Self:
        later = Traces.of(curves, place[:1], np.exp(place[1:]))
        sensitivity = (earlier.sensitivity + later.sensitivity)[:, None] / 2
        shared = sensitivity**2 / (1 / earlier.precision + 1 / later.precision)
        centred = _ABILITIES - (shared @ _ABILITIES / shared.sum(1))[:, None]
        precision = np.array([shared.sum(1), np.vecdot(shared, centred**2) + 1e-9])
        weights = np.array([shared, shared * centred]) / precision[:, :, None] / sensitivity
        slopes = np.gradient(earlier.heights + later.heights, _STEP, axis=1) / 2
        pulls = np.stack([np.vecdot(weights, -slopes), np.vecdot(weights, slopes * (place[0] - _ABILITIES))], axis=-1)
        return cls(np.vecdot(weights, earlier.heights - later.heights), 1 / precision, pulls)

    @property
    def scatter(self) -> Floats:
        return np.asarray(np.sqrt(self.variances + HARMLESS**2))

    def commonest(self, among: Bools) -> float:
        """The move of the origin that would suit most of these items."""
        return commonest_gap(self.gaps[0, among], np.sqrt(self.variances[0, among]), self.pulls[0, among, 0])

    def agree(self, move: float = 0) -> Bools:
        return np.asarray(np.abs(self.gaps[0] - move * self.pulls[0, :, 0]) < _DISSENT * self.scatter[0])

    def step(self, weights: Floats, place: Floats) -> tuple[Floats, Floats]:
        """Gauss and Newton's, and its covariance."""
        weighted = self.pulls * (weights / self.scatter**2)[:, :, None]
        covariance = np.linalg.inv(np.einsum("kia,kib->ab", weighted, self.pulls) + _PRIOR)
        step = covariance @ (np.einsum("kia,ki->a", weighted, self.gaps) - _PRIOR @ place)
        return step.clip(-_LONGEST_STEP, _LONGEST_STEP), covariance

    def credence(self) -> Floats:
        """Falls to nothing for an item that stands out (Halpin 2024)."""
        each = np.exp(-np.minimum((self.gaps / (AGREEMENT * self.scatter)) ** 2, 100) / 2)
        return np.array([each[0], each[0] * np.sqrt(each[1])])


@dataclass(frozen=True)
class Link:
    origin: float  # the later cohort's mean ability, on the earlier scale
    unit: float  # and its SD
    shift: Floats  # per item, by the link that the other items give
    se: Floats
    link_variance: float  # of the origin
    n_anchors: int
    trusted: bool


def link(earlier: Traces, curves: Floats) -> Link:
    """Of at least FEWEST_TO_LINK items, with a row each in both."""
    place: Floats = np.zeros(2)
    everyone = np.ones(len(curves), bool)
    for _ in range(_SEARCHES):  # the slopes give the unit, which a leak hardly moves, and the commonest gap the origin
        misfit = Misfit.of(earlier, curves, place)
        step: Floats = misfit.step(np.array([~everyone, everyone], float), np.array([0, place[1]]))[0] * [0, 1]
        step[0] = np.clip(replace(misfit, gaps=misfit.gaps - misfit.pulls @ step).commonest(everyone), -2, 2)
        place = (place + step).clip(-4, 4)
    for _ in range(_ROUNDS):
        misfit = Misfit.of(earlier, curves, place)
        place = place + misfit.step(misfit.credence(), place)[0]

    misfit = Misfit.of(earlier, curves, place)
    anchors = misfit.agree()
    step, covariance = misfit.step(np.array([anchors, anchors & (misfit.credence()[1] > 0.05)], float), place)
    pulls, (origin, log_unit) = misfit.pulls[0], place + step
    borrowed = np.vecdot(pulls @ covariance, pulls)
    others = 1 - anchors * borrowed / misfit.scatter[0] ** 2  # an anchor draws the link towards itself
    return Link(
        origin=float(origin),
        unit=float(np.exp(log_unit)),
        shift=(misfit.gaps[0] - pulls @ step) / others,
        se=np.sqrt(misfit.variances[0] + borrowed / others),
        link_variance=float(covariance[0, 0]),
        n_anchors=int(anchors.sum()),
        trusted=_has_majority(misfit, anchors),
    )


def _has_majority(misfit: Misfit, anchors: Bools) -> bool:
    """Were half the items to move together, nothing would say which half. An item that suits both sides has no vote."""
    if anchors.sum() < FEWEST_TO_LINK - 1 or anchors.mean() <= 0.5:
        return False
    if anchors.all():
        return True
    rivals = misfit.agree(misfit.commonest(~anchors))
    return bool((anchors & ~rivals).sum() >= _CLEAR_MAJORITY * (rivals & ~anchors).sum())

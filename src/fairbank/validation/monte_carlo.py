"""Simulated sittings, analysed many times over by the product itself, and the rates that they give, with errors."""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from fairbank import simulate
from fairbank.analysis.bundles import bundle_columns
from fairbank.analysis.comparison import compare
from fairbank.analysis.data_frames import paper_of
from fairbank.analysis.notebook import dif
from fairbank.core.sitting import Grouping
from fairbank.matching.tallies import Plan
from fairbank.settings import Analysis

Outcome = Literal["met", "too close to call", "missed"]
_DOUBT = 3  # standard errors; a run judges dozens of targets, so two would often report a miss that is only chance


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float = 0.0  # one Monte Carlo standard error


def mean_over(values: pd.Series) -> Estimate:
    """The mean of values indexed by sitting. A sitting's tests share its candidates, so the error is by sitting."""
    values = values.dropna().astype(float)
    sums = (values - values.mean()).groupby(level=0).sum()
    if len(sums) < 2:
        return Estimate(float(values.mean()), math.nan)
    error = math.sqrt((sums**2).sum() * len(sums) / (len(sums) - 1)) / len(values)
    # If every test fell the same way, the error is still not 0.
    return Estimate(float(values.mean()), error or 1 / len(values))


@dataclass(frozen=True)
class Target:
    subject: str
    measure: str
    estimate: Estimate
    low: float = -math.inf
    high: float = math.inf

    @property
    def outcome(self) -> Outcome:
        """Only a figure inside its limits meets its target. One that could not be measured misses it."""
        value, doubt = self.estimate.value, _DOUBT * self.estimate.error
        if self.low <= value <= self.high:
            return "met"
        return "too close to call" if self.low - doubt <= value <= self.high + doubt else "missed"

    @property
    def limits(self) -> str:
        if self.low == self.high:
            return f"{self.low:g}"
        if math.isinf(self.low):
            return f"at most {self.high:g}"
        return f"at least {self.low:g}" if math.isinf(self.high) else f"{self.low:g} to {self.high:g}"


LEVEL = 0.01
PLAIN = {"alpha": LEVEL, "correction": "none", "purify": False}
METHODS = {
    "logistic_p": "Logistic regression",
    "sibtest_p": "SIBTEST",
    "crossing_p": "Crossing SIBTEST",
    "mh_p": "Mantel-Haenszel",
}
_KEPT = [*METHODS, "irt_p", "verdict", "wald_power", "sibtest_power", "logistic_p_adjusted", "sibtest_p_adjusted"]


@dataclass(frozen=True)
class Scenario:
    """Every sitting has new items and new candidates. The name seeds them, and identifies the scenario."""

    name: str
    full_size: int  # sittings
    exam: Mapping[str, Any] = field(default_factory=dict, compare=False)
    analysis: Mapping[str, Any] = field(default_factory=PLAIN.copy, compare=False)
    sound_anchors: bool = False  # match on the sound items only, so that any number can be planted

    batch_size = 10

    def run(self, seed: int, replications: range) -> pd.DataFrame:
        """A row per test, indexed by sitting."""
        return pd.concat({number: self._replicate(seed, number) for number in replications}).droplevel(1)

    def draw(self, seed: int, number: int) -> simulate.Exam:
        return simulate.exam(**self.exam, seed=self._seed(seed, number))

    def _seed(self, seed: int, number: int) -> int:
        return zlib.crc32(self.name.encode()) + (number << 32) + (seed << 64)

    def _replicate(self, seed: int, number: int) -> pd.DataFrame:
        return self._analyse(self.draw(seed, number))

    def _analyse(self, exam: simulate.Exam) -> pd.DataFrame:
        analysis = dict(self.analysis)
        if self.sound_anchors:
            analysis["anchors"] = exam.truth.item_id[~exam.truth.planted].tolist()
        form = exam.booklet if len(exam.presented) > 1 else None
        tests = dif(exam.scores, exam.group, reference="reference", focal="focal", form=form, **analysis)
        return tests[_KEPT].assign(planted=exam.truth.dif_type, true_beta=exam.truth.beta)


class BundleScenario(Scenario):
    """Its tests are of the topics, and not of the items."""

    def _analyse(self, exam: simulate.Exam) -> pd.DataFrame:
        analysis, truth = Analysis(**self.analysis), exam.truth
        plan = Plan.of(replace(paper_of(exam.scores), forms=exam.booklet), truth, analysis)
        tallies = compare(plan, Grouping("", "reference", "focal", exam.is_focal.astype(np.uint8))).tallies
        members = pd.get_dummies(truth.topic).to_numpy().T
        tested, columns = bundle_columns(tallies, members, analysis)
        planted = np.where(members[tested] @ truth.planted.to_numpy(), "some", "none")
        return pd.DataFrame({"sibtest_p": columns["sibtest_p"], "planted": planted})


def false_positives(run: pd.DataFrame, p_column: str, level: float = LEVEL) -> Estimate:
    """Among the sound items that have a p-value, so that a test which gives none is not flattered."""
    return mean_over(run.loc[run.planted == "none", p_column].dropna() < level)


def found(run: pd.DataFrame, p_column: str, kind: str) -> Estimate:
    """Among all the items with this kind of DIF. One with no p-value is not found."""
    return mean_over(run.loc[run.planted == kind, p_column] < LEVEL)


@dataclass(frozen=True)
class PowerCheck:
    reported: float
    simulated: Estimate
    excess: Estimate  # reported less simulated


def check_power(run: pd.DataFrame, alpha: float = LEVEL) -> dict[str, PowerCheck]:
    """Per test, on the items with a uniform gap against the focal group, which is what reported power refers to."""
    planted = run[(run.planted == "uniform") & (run.true_beta > 0)]
    tests = {
        METHODS["logistic_p"]: (planted.wald_power, planted.logistic_p_adjusted <= alpha),
        METHODS["sibtest_p"]: (planted.sibtest_power, planted.sibtest_p_adjusted <= alpha),
    }
    return {
        name: PowerCheck(reported.mean(), mean_over(rejected), mean_over(reported - rejected))
        for name, (reported, rejected) in tests.items()
    }

"""The targets for finding the cause of a gap: stations, circuits, a confounder, a trend, and running out of time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from fairbank import ingest, simulate
from fairbank.analysis.sitting_results import analyse_sitting
from fairbank.settings import load_settings
from fairbank.validation.error_rates import Promise
from fairbank.validation.monte_carlo import Estimate, Scenario, Target, mean_over


@dataclass(frozen=True)
class CaseScenario(Scenario):
    """It is written to files and read as an audit would, since the candidates' other columns and the blanks count."""

    case: Callable[..., simulate.Case] = field(default=simulate.confounded, compare=False)
    contrast: str = ""

    def _replicate(self, seed: int, number: int) -> pd.DataFrame:
        case = self.case(seed=self._seed(seed, number))
        with TemporaryDirectory() as folder:
            settings = load_settings(case.write(Path(folder), self.contrast))
            sitting = ingest.read_sitting(settings, ingest.find_sittings(settings)[0])
        tests = analyse_sitting(sitting, settings).tests
        return tests[["verdict", "explained_by"]].assign(cause=case.cause.to_numpy())


def _share(run: pd.DataFrame, cause: str, verdict: str = "flagged") -> Estimate:
    return mean_over(run.verdict[run.cause == cause] == verdict)


def _stations(subject: str, run: pd.DataFrame) -> Iterator[Target]:
    yield Target(subject, "The station with a one-mark gap flagged", _share(run, "group"), low=0.85)
    yield Target(subject, "The station with a one-mark gap cleared", _share(run, "group", "cleared"), 0, 0)
    yield Target(subject, "Sound stations flagged", _share(run, ""), high=0.015)


def _sound(subject: str, run: pd.DataFrame, most: float = 0.01) -> Iterator[Target]:
    yield Target(subject, "Sound items flagged", _share(run, ""), high=most)


def _adjusted(subject: str, run: pd.DataFrame) -> Iterator[Target]:
    yield from _sound(subject, run)
    yield Target(subject, "Items that differ only by the confounder flagged", _share(run, "qualified_in"), high=0.04)
    yield Target(subject, "Shifts of 0.8 logits flagged", _share(run, "group"), low=0.9)


def _explained(subject: str, run: pd.DataFrame) -> Iterator[Target]:
    flags = run[(run.verdict == "flagged") & (run.cause != "")]
    right = flags.explained_by == flags.cause.replace("group", "")
    yield Target(subject, "Flags on unsound items with the right cause", mean_over(right), low=0.9)


def _examiners(subject: str, run: pd.DataFrame) -> Iterator[Target]:
    named = run.explained_by[run.verdict == "flagged"] == "circuit"
    yield Target(subject, "Flags put down to the circuit", mean_over(named), low=0.9)


def _trend(subject: str, run: pd.DataFrame) -> Iterator[Target]:
    yield from _sound(subject, run)
    yield Target(subject, "Trends of 0.5 logits per SD flagged", _share(run, "age"), low=0.9)


_CIRCUITS = partial(simulate.stations, gap=0, n_circuits=20)
_CONFOUNDED = "A confounder, 1,500 + 1,500 candidates"
CAUSE_PROMISES = (
    Promise(CaseScenario("Twelve stations, 600 + 300 candidates", 200, case=simulate.stations), _stations),
    Promise(
        CaseScenario("Clustered circuits, adjusted", 200, case=_CIRCUITS, contrast='adjust_for = "circuit"'), _sound
    ),
    Promise(CaseScenario("Clustered circuits, unadjusted", 200, case=_CIRCUITS), _examiners),
    Promise(CaseScenario(f"{_CONFOUNDED}, adjusted", 200, contrast='adjust_for = "qualified_in"'), _adjusted),
    Promise(CaseScenario(f"{_CONFOUNDED}, unadjusted", 200), _explained),
    Promise(CaseScenario("A trend in age, 2,500 candidates", 200, case=simulate.trend), _trend),
    Promise(CaseScenario("40% and 5% run out of time", 200, case=simulate.speeded), partial(_sound, most=0.005)),
)

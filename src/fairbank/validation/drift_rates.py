"""How often drift is found, and how often a stable item is said to have drifted, over pairs of simulated sittings."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fairbank import simulate
from fairbank.analysis.data_frames import paper_of
from fairbank.analysis.drift.series import trace_drift
from fairbank.analysis.drift.summaries import summarise
from fairbank.simulate.delivery import Adaptive
from fairbank.simulate.later_sittings import drifted
from fairbank.validation.monte_carlo import Scenario, Target, mean_over

SHIFT = 0.9  # logits
_USUAL = {"n_reference": 500, "n_focal": 500, "n_items": 40, "ability_gap": 0, "slope": 1.1, "guessing": 0}


@dataclass(frozen=True)
class DriftScenario(Scenario):
    """Two sittings of 1,000. The items that drift become easier and harder by turns, or in a leak all easier."""

    n_drifting: int = 4
    n_shared: int | None = None  # by default, every item
    leak: bool = False
    cohort: Mapping[str, float] = field(default_factory=dict, compare=False)  # the later one's mean and sd

    def _replicate(self, seed: int, number: int) -> pd.DataFrame:
        design = {**_USUAL, **self.exam, "item_seed": self._seed(seed, 2 * number)}
        earlier, later = (simulate.exam(**design, seed=self._seed(seed, 2 * number + nth)) for nth in range(2))
        ids = earlier.truth.item_id.tolist()
        signs = np.resize([-1] if self.leak else [-1, 1], self.n_drifting)
        later = drifted(later, dict(zip(ids, SHIFT * signs, strict=False)), **self.cohort)
        shared = [self._summary(exam, nth)[: self.n_shared] for nth, exam in enumerate((earlier, later))]
        found = trace_drift(pd.concat(shared, ignore_index=True))
        return found.assign(true_shift=later.truth["shift"].to_numpy()[: len(found)])

    def _summary(self, exam: simulate.Exam, position: int) -> pd.DataFrame:
        scores = exam.scores
        paper, ids = paper_of(scores, exam.truth.max_score.set_axis(scores.columns)), scores.columns.tolist()
        summary = summarise(paper, ids, scores.count().to_numpy(), doubted=np.zeros(len(ids), bool))
        return summary.assign(sitting=str(position), position=position, key=ids, question=1, version=ids, has_text=True)

    def targets(self, run: pd.DataFrame) -> list[Target]:
        called, moved = run.verdict == "drifted", run.true_shift != 0
        return [
            Target(self.name, f"Shifts of {SHIFT} logits found", mean_over(called[moved]), low=0.95),
            Target(self.name, "Stable items called drifted", mean_over(called[~moved]), high=0.01),
        ]


_GUESSING, _WEAKER = {"guessing": 0.2}, {"mean": -1.0}
DRIFT_SCENARIOS = (
    DriftScenario("Drift in 4 of 40 items, between sittings of 1,000", 200),
    DriftScenario("Drift, with a cohort 1 SD weaker and 1.3 times as spread", 200, cohort=_WEAKER | {"sd": 1.3}),
    DriftScenario("Drift, with guessing of 0.2", 200, _GUESSING),
    DriftScenario("Drift, with guessing of 0.2 and a cohort 1 SD weaker", 200, _GUESSING, cohort=_WEAKER),
    DriftScenario("Drift in 1 of only 6 shared items", 400, n_drifting=1, n_shared=6, cohort={"mean": 0.5}),
    DriftScenario("Drift: 13 of 40 items leak", 200, n_drifting=13, leak=True, cohort={"mean": 0.5}),
    DriftScenario("Drift in items of 1 to 4 marks", 200, {"max_score": (4, 3, 2, 1)}, cohort=_WEAKER),
    DriftScenario("Drift in four booklets, each of half the items", 200, {"n_booklets": 4}, cohort={"mean": 0.5}),
    DriftScenario("Drift in an adaptive test, 30 of 60 items", 200, {"n_items": 60, "delivery": Adaptive(30)}),
)

"""A bank's values beside a sitting's items: which of them can be used, and what shows that they are wrong or unused."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from fairbank.core.arrays import Bools, Floats, Ints, evenly_spaced
from fairbank.core.errors import SETTINGS_FILE, Problem, listed, quoted
from fairbank.core.sitting import FIRST_ANSWER, Sitting
from fairbank.core.spelling import name_key, number
from fairbank.core.thresholds import Z_95
from fairbank.latent.parameters import KnownItems
from fairbank.matching.paper import Paper
from fairbank.settings import CurveModel, Settings
from fairbank.stats.counts import ratio

_BEYOND = 3.0  # logits past the easiest or the hardest item, where no pass mark on the same scale would lie
_FEWEST_TO_TELL, _FEWEST_CANDIDATES, _SAMPLE = 6, 20, 5_000
_SOURCE = "(irt|rasch|bank|item|param|par|nuparam)*"
_USUAL_NAMES = {
    "difficulty": re.compile(
        rf"{_SOURCE}(b|difficulty|diff|measure|location|delta|logits?)(param(eter)?|logits?|irt)?"
    ),
    "slope": re.compile(rf"{_SOURCE}(a|slope)(param(eter)?)?|(irt|bank)discrimination"),
    "guessing": re.compile(rf"{_SOURCE}(c|g|guess(ing)?)(param(eter)?)?"),
}
_THRESHOLD = re.compile(rf"{_SOURCE}(b|threshold|step)\d")


@dataclass(frozen=True)
class BankValues:
    """Per item of the paper. A value x stands for `origin + unit x x` on the bank's scale, so slopes are about 1."""

    known: KnownItems
    origin: float
    unit: float
    paper: Paper  # marked in levels where an item has values, and never below 0
    unusable: Bools  # it has values, but not one for each step between its marks

    @classmethod
    def of(cls, sitting: Sitting, paper: Paper) -> Self | None:
        if sitting.bank_values is None:
            return None
        table = sitting.bank_values.set_index("item_id").reindex(sitting.items["item_id"])
        thresholds = table.filter(like="threshold_").to_numpy(float, copy=True)
        slope, guessing = table["slope"].to_numpy(float), table["guessing"].to_numpy(float)
        origin, unit = sitting.bank_values["threshold_1"].median(), 1 / sitting.bank_values["slope"].median()
        marks, unusable = paper.responses.marks.clip(0), np.zeros(len(table), bool)
        for item in np.flatnonzero(np.isfinite(thresholds[:, 0])).tolist():
            levels = _levels(paper, item, int(np.isfinite(thresholds[item]).sum()))
            if levels is None:
                unusable[item], thresholds[item] = True, np.nan
            else:
                marks[item] = levels
        known = KnownItems(slope * unit, (thresholds - origin) / unit, guessing)
        in_levels = Paper(replace(paper.responses, marks=marks), paper.scored, marks.max(1))
        return cls(known, float(origin), float(unit), in_levels, unusable)

    @property
    def model(self) -> CurveModel:
        """The simplest that holds them."""
        known = self.known.known
        if self.known.guessing[known].any():
            return "3pl"
        return "rasch" if np.allclose(self.known.slope[known], 1) else "2pl"

    def problems(self, sitting: str, settings: Settings) -> Iterator[Problem]:
        """Where nothing in the settings rests on them, a control file's values stop no audit."""
        mark, thresholds = settings.scale.pass_mark_of(sitting), self.known.thresholds
        if mark is None and not (settings.scale.columns or settings.scale.iafile):
            return
        if not self.known.known.any():
            remedy = "An item with several marks needs a threshold for each step between them."
            yield Problem(f"No bank's value fits its item in {quoted(sitting)}.", remedy, SETTINGS_FILE, "scale")
        elif self._are_facilities():
            rule = (
                f"In {quoted(sitting)} the easier items have the higher values, as with shares correct or intercepts."
            )
            yield Problem(rule, "Give difficulties on the scale of ability.", SETTINGS_FILE, "scale")
        elif mark is not None:
            low, high = self.origin + self.unit * np.nanquantile(thresholds, [0, 1])
            if not low - _BEYOND * self.unit <= mark <= high + _BEYOND * self.unit:
                rule = f"{mark:g} is far from the items of {quoted(sitting)}, which lie from {low:g} to {high:g}."
                remedy = "Give it on their scale. A pass mark in marks belongs above the first [section]."
                yield Problem(rule, remedy, SETTINGS_FILE, "scale.pass_mark")

    def _are_facilities(self) -> bool:
        paper, known = self.paper, self.known.known
        rows = paper.everyone[evenly_spaced(paper.n_candidates, _SAMPLE)]
        counts = paper.select(known, rows).tally(paper.n_codes, np.zeros(len(rows), int), 1)[..., 0] * paper.given
        facility = ratio(np.vecdot(counts, paper.responses.marks[known]), counts.sum(1) * paper.max_score[known])
        pairs = np.array([facility, self.known.difficulty[known]])[:, counts.sum(1) >= _FEWEST_CANDIDATES]
        if pairs.shape[1] < _FEWEST_TO_TELL or not np.ptp(pairs, axis=1).all():
            return False
        return bool(np.corrcoef(pairs)[0, 1] > max(0.5, np.tanh(Z_95 / np.sqrt(pairs.shape[1] - 3))))


def _levels(paper: Paper, item: int, n_steps: int) -> Floats | Ints | None:
    """Per code. Weighted marks, and ratings from 1, count by their order."""
    marks, top = paper.responses.marks[item].clip(0), paper.max_score[item]
    if top <= n_steps and not (marks % 1).any():
        return np.asarray(marks)
    answered = {*marks[FIRST_ANSWER : FIRST_ANSWER + len(paper.responses.answers[item])].tolist(), top}
    fitting = (sorted(own) for own in ({0, *answered}, answered) if len(own) == n_steps + 1)
    return np.searchsorted(possible, marks) if (possible := next(fitting, None)) else None


def unused_values(sitting: Sitting, values: BankValues | None) -> Iterator[tuple[str, str]]:
    """Messages and their details."""
    if values is None and (likely := likely_columns(sitting.items)):
        names = listed(name for own in likely.values() for name in own)
        lines = ", ".join(
            f"{key} = {f'[{listed(own, 30)}]' if own[1:] else listed(own)}" for key, own in likely.items()
        )
        detail = f"To use them, add under [scale]: {lines}{', and D' * ('slope' in likely)}."
        yield f"The items table seems to hold a bank's parameters, which are not used: {names}.", detail
    elif values is not None and values.unusable.any():
        names = listed(sitting.items["item_id"][values.unusable])
        detail = "Give a threshold for each step between their marks: under [scale], or with SAFILE= in a control file."
        yield f"The bank's values for {names} are not used, since they do not match the items' marks.", detail


def likely_columns(items: pd.DataFrame) -> dict[str, list[str]]:
    """By their key under [scale]. Shares correct, ratings and words are never both below 0 and fractional."""

    def numbers(name: str) -> Floats:
        found = [number(str(text)) for text in items[name] if text]
        return np.array([] if None in found else found, float)

    def named(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in items.columns if pattern.fullmatch(name_key(name)) and len(numbers(name))]

    def on_a_scale(*names: str) -> bool:
        return any((numbers(name) < 0).any() and (numbers(name) % 1).any() for name in names)

    found = {key: named(pattern) for key, pattern in _USUAL_NAMES.items()}
    found["difficulty"] = list(filter(on_a_scale, found["difficulty"]))
    steps = sorted(named(_THRESHOLD), key=name_key)
    likely = {key: names[:1] for key, names in found.items() if names}
    likely |= {"thresholds": steps} if len(steps) > 1 and on_a_scale(*steps) else {}
    return likely if likely.keys() & {"difficulty", "thresholds"} else {}

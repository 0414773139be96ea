"""What an audit would analyse and leave out of a sitting."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fairbank.core.errors import listed
from fairbank.core.sitting import (
    DOUBLE_MARKED,
    FOCAL,
    NOT_PRESENTED,
    NOT_REACHED,
    OMITTED,
    REFERENCE,
    Grouping,
    Sitting,
)

_STATES = {
    OMITTED: "omitted",
    NOT_REACHED: "not reached",
    NOT_PRESENTED: "not presented",
    DOUBLE_MARKED: "double-marked",
}


@dataclass(frozen=True)
class ContrastAccount:
    name: str
    reference: str
    focal: str
    n_reference: int
    n_focal: int
    left_out: Mapping[str, int]  # reason -> candidates
    untestable: str  # why, or ""
    held_equal: tuple[str, ...] = ()
    is_trend: bool = False  # the groups are then those below and above the mean


@dataclass(frozen=True)
class SittingAccount:
    """Its counts are exact, so it is for those who may see the data."""

    name: str
    files: tuple[str, ...]
    n_candidates: int  # analysed
    n_forms: int | None  # None unless `form` is set
    candidates_left_out: Mapping[str, int]  # reason -> how many
    n_scored: int
    n_pretest: int
    total_marks: float  # the most that any candidate could earn
    discounted: tuple[str, ...]  # item ids
    unanswered: Mapping[str, float]  # "omitted" and so on -> share of all responses, if any
    contrasts: tuple[ContrastAccount, ...]
    warnings: tuple[str, ...]

    def lines(self) -> Iterator[tuple[str, str]]:
        """In words, under headings. A line without one goes on from the last."""
        forms = f", on {self.n_forms:,} forms" if self.n_forms else ""
        pretest = f", and {self.n_pretest:,} pretest" if self.n_pretest else ""
        each = " at most to a candidate" if "not presented" in self.unanswered else ""
        yield "Files", ", ".join(self.files)
        yield "Candidates", f"{self.n_candidates:,} analysed{forms}"
        yield from _left_out(self.candidates_left_out)
        yield "Items", f"{self.n_scored:,} scored, worth {self.total_marks:,g} marks{each}{pretest}"
        if self.discounted:
            yield "", f"{len(self.discounted):,} discounted: {listed(self.discounted)}"
        shares = (
            f"{share:.1%} {state}" if share >= 0.001 else f"under 0.1% {state}"
            for state, share in self.unanswered.items()
        )
        yield "Responses", ", ".join(shares) or "all answered"
        for one in self.contrasts:
            groups = f"{one.reference} ({one.n_reference:,}) against {one.focal} ({one.n_focal:,})"
            yield (
                "Contrast",
                f"{one.name}: {f'a trend ({one.n_reference + one.n_focal:,})' if one.is_trend else groups}",
            )
            if one.held_equal:
                yield "", f"held equal: {', '.join(one.held_equal)}"
            yield from _left_out(one.left_out)
            if one.untestable:
                yield "", f"untestable: {one.untestable}"
        yield from (("Warning", warning) for warning in self.warnings)


def _left_out(reasons: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    for reason, count in reasons.items():
        yield "", f"{count:,} left out: {reason[:1].lower()}{reason[1:]}"


def account_of(sitting: Sitting, total_marks: float, min_group: int, warnings: tuple[str, ...]) -> SittingAccount:
    codes, scored = sitting.responses.codes, sitting.items["status"] == "scored"
    counts = {name: sum(int(np.count_nonzero(row == state)) for row in codes) for state, name in _STATES.items()}
    return SittingAccount(
        name=sitting.name,
        files=tuple(sitting.sources),
        n_candidates=codes.shape[1],
        n_forms=None if sitting.forms is None else int(sitting.forms.max()) + 1,
        candidates_left_out=sitting.candidates_left_out,
        n_scored=int(scored.sum()),
        n_pretest=int((~scored).sum()),
        total_marks=total_marks,
        discounted=tuple(sitting.items_left_out),
        unanswered={name: count / codes.size for name, count in counts.items() if count},
        contrasts=tuple(_contrast(grouping, min_group) for grouping in sitting.groupings),
        warnings=warnings,
    )


def _contrast(one: Grouping, min_group: int) -> ContrastAccount:
    n_reference, n_focal = (int(np.count_nonzero(one.membership == group)) for group in (REFERENCE, FOCAL))
    untestable = f"a group has fewer than {min_group} candidates" if min(n_reference, n_focal) < min_group else ""
    held, is_trend = tuple(covariate.description for covariate in one.adjust_for), one.trend is not None
    sizes = n_reference, n_focal
    return ContrastAccount(one.name, one.reference, one.focal, *sizes, one.left_out, untestable, held, is_trend)

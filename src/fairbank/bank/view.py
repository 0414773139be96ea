"""What pages show of the bank. It holds no key, no count of candidates and, but for a search's excerpts, no text.

Banks store `Grounds` and `Findings` as JSON, so a field added to either, or to their parts, needs a default.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Literal

from pydantic import BaseModel, ConfigDict

from fairbank.core.formats import listing, number, plural, probability
from fairbank.core.thresholds import BETA
from fairbank.settings import Design

Action = Literal["retain", "revise", "withdraw", "monitor", "reinstate"]

UNDECIDED = "active"
_STATUS_AFTER = {
    "retain": "retained",
    "revise": "revise",
    "withdraw": "withdrawn",
    "monitor": "monitored",
    "reinstate": UNDECIDED,
}
STATUSES = (UNDECIDED, "retained", "monitored", "revise", "withdrawn")
TOGETHER = ""  # in place of a sitting's name
_CAUTIONS = {
    "copy": "Sitting {0.sitting} has the same responses as {0.before}, in whole or in part, "
    "so the bank counts only {0.before}.",
    "namesake": "The bank has another sitting named {0.sitting}, with other responses, and counts both. "
    "If this one corrects it, take the old one out with fairbank bank forget.",
    "stale": "The bank's evidence by {0.contrast} is from before the files of {0.sitting} changed, and still counts. "
    "Run the audit that tests it again.",
}


class BankRecord(BaseModel):
    model_config = ConfigDict(frozen=True)


class OfVersion(BankRecord):
    item_id: str
    version: int
    which: str = ""
    """Such as "as in 2023", where the id stands for several questions."""

    @property
    def label(self) -> str:
        """Of the question, in any version."""
        return f"{self.item_id} ({self.which})" if self.which else self.item_id

    @property
    def name(self) -> str:
        details = ", ".join(filter(None, [self.which, f"version {self.version}" if self.version > 1 else ""]))
        return f"{self.item_id} ({details})" if details else self.item_id


class GapEstimate(BankRecord):
    """A gap per mark available, with its 95% interval, and the verdict on it."""

    beta: float | None
    low: float | None
    high: float | None
    verdict: str
    _DIGITS: ClassVar[int] = 3

    @property
    def interval(self) -> str:
        beta, low, high = (number(figure, self._DIGITS, True) for figure in (self.beta, self.low, self.high))
        return beta if self.beta is None else f"{beta} ({low} to {high})"


class SittingGap(GapEstimate):
    """An untestable sitting shows no figures."""

    sitting: str
    pervasive: bool


class Superseded(GapEstimate, OfVersion):
    """Evidence that no longer counts: a sitting's or, with TOGETHER for its name, a flag that was lifted."""

    contrast: str
    sitting: str
    ended: datetime
    _DIGITS: ClassVar[int] = 2  # it is stored rounded

    @property
    def source(self) -> str:
        return self.sitting or "Together (flag lifted)"


class Evidence(GapEstimate, OfVersion):
    """One version of a question in one contrast, on its sittings together."""

    question: int = 1
    """From 1, among the different questions that have had this id."""
    contrast: str
    reference: str
    focal: str
    is_current: bool
    sittings: list[SittingGap]
    n_pooled: int
    n_flagged: int
    pooled_p_adjusted: float | None
    unsigned_gap: float | None
    heterogeneity_p: float | None
    i_squared: float | None
    power: float | None
    p_negligible: float | None
    p_medium: float | None
    p_large: float | None
    reason: str
    explained_by: str = ""
    """The candidates' column that accounts for at least half of its sittings' flags."""
    medium: float = BETA.medium
    """Where a gap per mark becomes medium, which is less on an item worth many marks."""

    @property
    def is_flagged(self) -> bool:
        """In any sitting, or on the sittings together."""
        return self.verdict == "flagged" or self.n_flagged > 0

    @property
    def is_held(self) -> bool:
        """A flag that rests only on matching that cannot be trusted waits for the whole paper to be investigated."""
        flagging = [one for one in self.sittings if one.verdict == "flagged"]
        grounds = flagging or [one for one in self.sittings if one.beta is not None] or self.sittings
        return all(one.pervasive for one in grounds)

    @property
    def chance_of_gap(self) -> str:
        """The probability of a medium or large mean gap."""
        return probability(1 - (self.p_negligible or 0))


class PooledGap(OfVersion):
    """A version's gap per mark available in one contrast, on all its sittings."""

    contrast: str
    verdict: str
    beta: float | None
    se: float | None
    n_pooled: int
    n_flagged: int


class Review(OfVersion):
    """What one panel made of one question."""

    panel: int
    role: Literal["flagged", "decoy"]
    n_answers: int
    n_cause: int
    n_irrelevant: int
    votes: dict[str, int]
    recommendation: str


class Findings(BankRecord):
    """A closed panel's results. A figure is None where the returns cannot give it."""

    reviews: list[Review]
    simulated: bool
    cause_flagged: float | None
    """The share of answers on flagged questions that saw a cause."""
    cause_decoy: float | None
    detection_p: float | None
    n_named: int
    """Answers on flagged questions that named a disadvantaged group."""
    n_named_right: int
    sorted_right: float | None
    """In the thirds design, the share of answers that put a question in its own third."""
    sorting_p: float | None
    cause_kappa: float | None
    recommendation_kappa: float | None
    recommendation_agreement: float | None


class PanelRecord(BankRecord):
    """An open panel's record does not say which questions it has."""

    id: int
    design: Design
    created: datetime
    closed: datetime | None
    n_questions: int
    n_reviewers: int
    n_returned: int
    awaited: list[int] = []
    """The reviewers who have yet to answer an open panel."""
    findings: Findings | None

    @property
    def state(self) -> str:
        return "open" if self.closed is None else "closed" if self.findings else "cancelled"


class Decision(OfVersion):
    """An entry in the ledger."""

    id: int
    question: int = 1
    action: Action
    decided: datetime
    decided_by: str
    reason: str

    @property
    def status(self) -> str:
        return _STATUS_AFTER[self.action]

    @property
    def bars_use(self) -> bool:
        return self.action in ("withdraw", "revise")


class Grounds(BankRecord):
    """What the bank knew of a question at one time. Each decision keeps a copy."""

    evidence: list[Evidence]
    reviews: list[Review]

    def on(self, version: int) -> list[Evidence]:
        return [one for one in self.evidence if one.version == version]


class Drift(BankRecord):
    """A question in one sitting against its earlier ones, in logits. Below 0 is easier."""

    item_id: str
    version: int
    sitting: str
    shift: float | None
    shift_low: float | None
    shift_high: float | None
    verdict: str
    since: str
    reason: str

    @property
    def interval(self) -> str:
        shift, low, high = (number(figure, 2, True) for figure in (self.shift, self.shift_low, self.shift_high))
        return shift if self.shift is None else f"{shift} ({low} to {high})"

    def __str__(self) -> str:
        way = "easier" if (self.shift or 0) < 0 else "harder"
        return f"Drifted in {self.sitting}: {number(abs(self.shift or 0), 2)} logits {way} than before."


class QuestionHistory(Grounds):
    """All that the bank knows of a question."""

    item_id: str
    status: str
    """Of the latest question to have this id."""
    superseded: list[Superseded]
    decisions: list[Decision]
    ledger: list[tuple[Decision, Grounds]]
    """Each decision, with what it rested on."""
    drift: list[Drift] = []
    """For each sitting after the id's first."""
    statuses: dict[int, str] = {}
    """By version."""

    @property
    def current_versions(self) -> dict[int, str]:
        """The latest of each question to have this id, with what tells it from the others."""
        current = {one.version: one.which for one in self.evidence if one.is_current}
        return current or {max(self.statuses): ""}

    @property
    def several(self) -> bool:
        """Whether the id has stood for more than one question."""
        return any(one.which for one in (*self.evidence, *self.decisions))


class Change(BankRecord):
    """What an audit changed in the bank. Fields that do not apply are empty.

    | kind | before, after |
    |---|---|
    | added, replaced, forgotten, namesake | (a sitting) |
    | reused_ids | `after` lists the sitting's ids that stand for new questions |
    | renamed, copy | `before` is the sitting's old name, or that of the one that counts |
    | rekeyed, reworded | the question's versions |
    | item, contrast | `before` is set for one that left the sitting, and `after` for one that joined it |
    | regrouped, stale | (a contrast whose groups changed, or that was not tested on the corrected files) |
    | verdict, pooled | the verdicts, in a sitting or on the sittings together |
    """

    kind: str
    sitting: str = ""
    item_id: str = ""
    contrast: str = ""
    before: str = ""
    after: str = ""


class Reuse(BankRecord):
    """A question that was set again after a decision to withdraw it, or unchanged after one to revise it."""

    decision: Decision
    sittings: list[str]
    changed: bool

    def __str__(self) -> str:
        fate = "withdrawn" if self.decision.action == "withdraw" else "sent for revision"
        how = " in another version" if self.changed else "" if fate == "withdrawn" else " unchanged"
        return (
            f"Question {self.decision.label} was {fate} on {self.decision.decided:%Y-%m-%d}, "
            f"and has been used again{how} in {listing(self.sittings)}."
        )


class BankView(BankRecord):
    audit: int
    n_sittings: int
    n_questions: int
    verdicts: dict[str, dict[str, int]]
    """Contrast -> pooled verdict -> questions."""
    statuses: dict[str, str]
    """Label -> status, for the questions on which a decision stands."""
    evidence: list[Evidence]
    """For the questions of this audit that are flagged, in any sitting or on the sittings together."""
    changes: list[Change]
    reuses: list[Reuse]
    panels: list[PanelRecord]
    decisions: list[Decision]
    labels: dict[str, dict[str, str]] = {}
    """Sitting -> the id's key -> its question's label, for the ids that stand for several questions."""
    to_check: list[str] = []
    """The decisions that were taken on the evidence of what are now several questions, in plain sentences."""

    undecided: list[str] = []
    """The labels of the flags that await a decision. One on an earlier version, or to monitor, may not settle them."""
    beyond_the_audit: list[PooledGap] = []
    """For the questions of this audit that the bank also has from other sittings."""

    @property
    def open_panels(self) -> list[int]:
        return [panel.id for panel in self.panels if panel.closed is None]

    @property
    def pooled_only(self) -> list[Evidence]:
        """Flags that no sitting raised on its own."""
        return [one for one in self.evidence if one.verdict == "flagged" and not one.n_flagged]

    @property
    def flagged_together(self) -> list[str]:
        """Each of those with its comparisons, since a sitting may have flagged the question in another."""
        contrasts: dict[str, list[str]] = {}
        for one in self.pooled_only:
            contrasts.setdefault(one.label, []).append(one.contrast)
        return [f"{label} by {listing(dict.fromkeys(names), 3)}" for label, names in sorted(contrasts.items())]

    @property
    def cautions(self) -> list[str]:
        cautions = [_CAUTIONS[one.kind].format(one) for one in self.changes if one.kind in _CAUTIONS]
        if unlike := [change for change in self.changes if change.kind == "reused_ids"]:
            which = f" ({unlike[0].after})" if len(unlike) == 1 and unlike[0].after else ""
            cautions.append(
                f"Question ids in {listing([one.sitting for one in unlike])}{which} seem to stand for other questions "
                "than in earlier sittings, so the bank keeps their evidence and decisions apart. "
                "Give each question an id of its own."
            )
        return list(dict.fromkeys(cautions + self.to_check))

    @property
    def alerts(self) -> list[str]:
        """Plain sentences for the terminal."""
        alerts = [str(reuse) for reuse in self.reuses]
        if pooled := self.flagged_together:
            alerts.append(f"Flagged on the sittings together, though in none alone: {listing(pooled)}.")
        if gone := sorted({one.contrast for one in self.changes if one.kind == "contrast" and one.before}):
            alerts.append(
                f"The bank no longer counts the replaced files' evidence by {listing(gone)}. "
                "Run the audit that tests it again."
            )
        secrecy = [f"Panel {panel} is open: these reports must not reach its reviewers." for panel in self.open_panels]
        return [*alerts, *self.cautions, *secrecy]


class BankStatus(BankView):
    """The whole bank, as it is now."""

    sittings: list[str]
    awaiting: list[Evidence]
    """The flags, from any audit, that await a decision."""
    lifted: list[Superseded]
    """The flags that later evidence, a correction or `forget` lifted, and that have had no decision."""
    standing: list[Decision]


class BankSummary(BankRecord):
    """The bank in a few figures."""

    n_questions: int
    n_sittings: int
    n_awaiting: int
    """Questions with a flag that awaits a decision."""
    n_reviewed: int
    """Those of them on whose flagged version a closed panel has answered, other than as a decoy."""
    panels: list[PanelRecord]


class QuestionSummary(OfVersion):
    """A question in its current version."""

    excerpt: str
    """The opening of its stem, as plain text."""
    topic: str
    """From the latest of its sittings to give one."""
    n_sittings: int
    """Of this version."""
    verdicts: dict[str, str]
    """Contrast -> pooled verdict."""
    is_flagged: bool
    """This version, in any sitting or on the sittings together."""
    awaiting: bool
    """Whether a flag awaits a decision. It may be on an earlier version, or on a contrast's earlier groups."""
    drifted: bool
    """Whether this version has drifted, and no later sitting has shown it to be stable."""
    status: str


class FoundQuestions(BankRecord):
    """One page of a search, and what the whole bank offers to filter by."""

    total: int
    """On all its pages."""
    questions: list[QuestionSummary]
    contrasts: list[str]
    topics: list[str]
    sittings: list[str]
    """Earliest first."""


@dataclass(frozen=True)
class Concern:
    item_id: str
    blocks: bool  # a decision stands against setting it
    text: str


@dataclass(frozen=True)
class DraftCheck:
    """What the bank has against a draft paper's questions."""

    n_questions: int
    unknown: list[str]
    concerns: list[Concern]

    @property
    def blocked(self) -> set[str]:
        return {concern.item_id for concern in self.concerns if concern.blocks}

    def __str__(self) -> str:
        blocked = plural(len(self.blocked), "question")
        verdict = f"{blocked} must not be set" if self.blocked else "none has a decision against it"
        return f"The draft has {plural(self.n_questions, 'question')}: {verdict}."

"""The sections of audit.toml."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AnyUrl,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    UrlConstraints,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)


def as_list(given: Any) -> Any:
    return given if isinstance(given, list | tuple) else [given]


def _as_text(given: Any) -> Any:
    return str(given) if isinstance(given, int | float) else given


def _one_message(wanted: str) -> Callable[[Any, ValidatorFunctionWrapHandler], Any]:
    """In place of one for each kind of value that it might have been."""

    def validate(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(given)
        except ValueError:
            raise ValueError(f"it should be {wanted}") from None

    return validate


Label = Annotated[str, BeforeValidator(_as_text)]
Labels = Annotated[tuple[Label, ...], BeforeValidator(as_list)]
Name = Annotated[Label, Field(min_length=1)]
Names = Annotated[tuple[Name, ...], BeforeValidator(as_list), Field(min_length=1)]
BySitting = Annotated[
    float | dict[str, float] | None, WrapValidator(_one_message("a number, or a table of them by sitting"))
]
OneOf = Annotated[Name | Names, WrapValidator(_one_message("a name, or a list of names"))]
"""Several names, where sittings call one table differently."""


class Files(Section):
    """Names or globs within a sitting's folder. The extension is optional, and `#` picks a workbook's sheet."""

    responses: Names = ("responses*",)
    candidates: OneOf = "candidates"
    items: OneOf = "items"
    keys: OneOf | None = None
    """A file of keys, where the items table is another."""
    encoding: Name | None = None
    """Of text files. By default it is detected."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError('it should name an encoding, such as "utf-8" or "cp1252"') from None
        return encoding


class Columns(Section):
    """What the files call each column, where that is not one of the usual names."""

    candidate_id: Labels = ()
    item_id: Labels = ()
    response: Labels = ()
    key: Labels = ()
    max_score: Labels = ()
    weight: Labels = ()
    penalty: Labels = ()
    status: Labels = ()
    topic: Labels = ()
    stem: Labels = ()
    options: Labels = ()
    image: Labels = ()
    items: Labels = ()
    """Names or globs of the responses' columns that are items."""
    total: Labels | None = None
    """The column that the items must add up to. By default one plainly named as a total; an empty list for none."""
    not_items: Labels = ()
    """Names or globs of the responses' columns that are not items."""


Probability = Annotated[float, Field(gt=0, lt=1)]
Correction = Literal["bh", "none", "bonferroni", "holm"]
Matching = Literal["auto", "total", "latent"]
CurveModel = Literal["flexible", "rasch", "2pl", "3pl"]
PartialCredit = Literal["gpcm", "graded"]
LatentTest = Literal["likelihood-ratio", "lord", "raju"]

PRESETS: dict[str, dict[str, object]] = {
    "mrcp": {"alpha": 0.01, "correction": "none", "purify": False},
    "ets": {"correction": "none"},
}


class Analysis(Section):
    policy: Literal["standard", "mrcp", "ets"] = "standard"
    alpha: Probability = 0.05
    correction: Correction = "bh"
    family: Literal["sitting", "audit"] = "sitting"
    """The tests that one correction covers: a sitting and contrast, or the whole audit."""
    purify: bool = True
    matching: Matching = "auto"
    """Which evidence decides the verdict. By default the total, unless it cannot serve."""
    model: CurveModel = "flexible"
    """The latent model's item curves."""
    partial_credit: PartialCredit | None = None
    """Its family for items with several marks. By default graded in the flexible model, and otherwise gpcm."""
    latent_tests: Annotated[tuple[LatentTest, ...], BeforeValidator(as_list)] = ()
    """Further latent statistics, which need a refit for each item and decide nothing."""
    sibtest_strata: Literal["pooled", "classic"] = "pooled"
    r2_classes: Literal["jodoin-gierl", "zumbo-thomas"] = "jodoin-gierl"
    min_group: Annotated[int, Field(ge=2)] = 30
    """An item is untestable when fewer candidates than this in either group were given it."""
    power_gap: Annotated[float, Field(gt=0, lt=0.5)] = 0.088
    """The gap, per mark available, that achieved power refers to."""
    anchors: tuple[str, ...] = ()
    """Ids of the items that make up the matching score. By default, every scored item."""
    match_within: str | None = None
    """An items' column: each item is matched on the subtest that shares its value."""
    external_reliability: Annotated[float, Field(gt=0, le=1)] | None = None
    """The reliability of an external matching score. By default it is estimated."""
    bundles: tuple[str, ...] = ("topic",)
    """Items' columns whose values name bundles to test."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, given: Any) -> Any:
        return PRESETS.get(str(given.get("policy")), {}) | given if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _one_kind_of_evidence(self) -> Self:
        if self.matching == "latent" and self.policy != "standard":
            raise ValueError(f'the {self.policy} policy is a rule for the total, so matching cannot be "latent"')
        return self


class BankScale(Section):
    """Where the bank's own item parameters are. A step's logit is D x slope x (ability - threshold)."""

    difficulty: Name | None = None
    """An items' column, as are the next three."""
    thresholds: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = ()
    slope: Name | None = None
    guessing: Name | None = None
    D: Annotated[float, Field(gt=0)] | None = None
    """Needed with slopes, and otherwise 1."""
    partial_credit: PartialCredit | None = None
    """The thresholds' family. Needed with slopes, and otherwise gpcm."""
    iafile: Name | None = None
    """A Winsteps anchor file or IFILE, from a sitting's folder."""
    uscale: Annotated[float, Field(gt=0)] | None = None
    """Its units per logit. By default 1."""
    pass_mark: BySitting = None
    """An ability on this scale: one for every sitting, or one per sitting's name."""

    @property
    def columns(self) -> list[str]:
        return list(filter(None, (self.difficulty, *self.thresholds, self.slope, self.guessing)))

    def pass_mark_of(self, sitting: str) -> float | None:
        return self.pass_mark.get(sitting) if isinstance(self.pass_mark, dict) else self.pass_mark

    @model_validator(mode="after")
    def _complete(self) -> Self:
        located = self.difficulty or self.thresholds
        rules = {
            "give either iafile or the items' columns": self.iafile and self.columns,
            "slope, guessing and D need difficulty or thresholds": (self.columns or self.D) and not located,
            "slopes need D: 1 for the logistic metric, or 1.7 for the normal": self.slope and not self.D,
            "partial_credit needs thresholds": self.partial_credit and not self.thresholds,
            'thresholds with slopes need partial_credit: "gpcm" or "graded"': self.slope
            and self.thresholds
            and not self.partial_credit,
            "uscale needs iafile": self.uscale and not self.iafile,
            "a column is named twice": len(set(self.columns)) < len(self.columns),
        }
        if broken := next((rule for rule, holds in rules.items() if holds), None):
            raise ValueError(f"under [scale], {broken}")
        return self


LOGO_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".svg": "image/svg+xml"}
LOGO_LIMIT_KB = 300


class Report(Section):
    """Paths are resolved and checked when the validation context gives the `folder` of audit.toml."""

    min_count: Annotated[int, Field(ge=1)] = 10
    """Counts of candidates under this are suppressed."""
    organisation: str = ""
    """The name at the head of each page."""
    logo: Path | None = None
    """A PNG, JPEG or SVG picture to put beside it."""
    templates: Path | None = None
    """A folder of templates that replace the built-in ones of the same name."""

    @field_validator("logo")
    @classmethod
    def _find_logo(cls, logo: Path | None, info: ValidationInfo) -> Path | None:
        if logo is None or not info.context:
            return logo
        path = Path(info.context["folder"], logo)
        if not path.is_file():
            raise ValueError(f"there is no file {path}")
        if path.suffix.lower() not in LOGO_TYPES or path.stat().st_size > LOGO_LIMIT_KB * 1000:
            raise ValueError(f"the logo must be a PNG, JPEG or SVG file of at most {LOGO_LIMIT_KB} kB")
        return path

    @field_validator("templates")
    @classmethod
    def _find_templates(cls, templates: Path | None, info: ValidationInfo) -> Path | None:
        if templates is None or not info.context:
            return templates
        path = Path(info.context["folder"], templates)
        if not path.is_dir():
            raise ValueError(f"there is no folder {path}")
        return path


Design = Literal["decoys", "flagged-only", "thirds"]


class PanelSettings(Section):
    design: Design = "decoys"
    """Flagged questions among decoys, or on their own, or in thirds: one contrast, another, and decoys."""
    decoys: Annotated[int, Field(ge=1, le=5)] = 1
    """Decoys per flagged question, in the decoys design."""
    purpose: str = ""
    """What the exam is meant to measure, as the reviewers should read it."""


Address = Annotated[str, Field(pattern=r"^[^@\s,;<>]+@[^@\s,;<>]+$")]
MailServer = Annotated[AnyUrl, UrlConstraints(allowed_schemes=["smtp", "smtps"], host_required=True)]


class Notify(Section):
    webhook: HttpUrl | None = None
    """Receives a JSON POST when a scheduled run publishes a report or fails."""
    email: tuple[Address, ...] = ()
    """Addresses that receive the same by e-mail."""
    smtp: MailServer | None = None
    """The mail server, such as smtp://user@mail.example.org:587. The password comes from FAIRBANK_SMTP_PASSWORD."""
    sender: Address | None = None
    """The From address. By default, the first of `email`."""

    @model_validator(mode="after")
    def _check_mail(self) -> Self:
        if bool(self.email) != bool(self.smtp):
            raise ValueError("E-mail needs both `email` and `smtp`")
        if self.smtp and self.smtp.password:
            raise ValueError("The password belongs in the environment variable FAIRBANK_SMTP_PASSWORD, not in `smtp`")
        return self

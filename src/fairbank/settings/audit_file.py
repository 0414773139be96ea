"""audit.toml as a whole: its keys, reading it, and its faults in TOML's own terms."""

import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from fairbank.core import limits
from fairbank.core.errors import InputError, Problem
from fairbank.core.spelling import label_key
from fairbank.settings.contrasts import Contrast
from fairbank.settings.sections import (
    Analysis,
    BankScale,
    BySitting,
    Columns,
    Files,
    Labels,
    Name,
    Names,
    Notify,
    PanelSettings,
    Report,
    Section,
    as_list,
)

Layout = Literal[
    "wide", "long", "strings", "winsteps", "moodle", "canvas", "blackboard", "gradescope", "zipgrade", "rexams"
]


class Settings(Section):
    folder: Path
    """Where the file lies (absolute). Its paths are relative to this."""
    title: str = "Fairness audit"
    sittings: Names = (".",)
    bank: str | None = None
    layout: Layout | None = None
    """Of the responses. By default it is recognised."""
    same_questions: bool | None = None
    """Whether a position holds the same question on every version of the paper."""
    sitting_is: dict[str, Literal["new", "correction"]] = Field(default_factory=dict)
    """Answers to the bank's questions, by a sitting's name and the code of its files."""
    form: Name | None = None
    """The candidates' column that names their form."""
    external_score: Name | None = None
    """The candidates' column to match on, in place of the total."""
    responses_are: Literal["scores", "options"] | None = None
    """Whether the cells are marks already, or answers to be marked by the keys."""
    keys_from: Literal["items", "responses"] | None = None
    """Whose keys prevail where the items table and a responses file disagree."""
    allow_absences: bool = False
    """Accept a sitting in which most of its own candidates table have no responses."""
    blank: Literal["omitted", "not_presented"] = "omitted"
    allow_blank_blocks: bool = False
    """Score blanks as omitted even where they look like items that were never presented."""
    omitted: Labels = ()
    not_reached: Labels = ()
    not_presented: Labels = ()
    double_marked: Labels = ()
    options: Labels = ()
    """The labels that candidates choose from. By default, the run of letters or numbers in use."""
    open_items: Labels = ()
    """Ids or globs of keyed items whose answers are typed, not chosen."""
    max_score: Annotated[float, Field(gt=0)] | None = None
    """For items that the items table gives none."""
    penalty: Annotated[float, Field(ge=0)] = 0
    """Marks lost for a wrong answer."""
    pass_mark: BySitting = None
    """In marks: one for every sitting, or one per sitting's name."""
    allow_low_pass_mark: bool = False
    """Accept a pass mark that looks like a share or an ability estimate."""
    allow_weak_scale: bool = False
    """Audit items that do not form a scale."""
    other_labels: Labels = ()
    """Candidates' labels that are meant to be in no group, and are no other spelling of a listed one."""
    marks: dict[Name, Annotated[dict[Name, float], Field(min_length=1)]] = Field(default_factory=dict)
    """By item id or glob, the mark that each code earns."""
    files: Files = Files()
    columns: Columns = Columns()
    include: dict[str, Annotated[Labels, Field(min_length=1)]] = Field(default_factory=dict)
    contrast: Annotated[tuple[Contrast, ...], BeforeValidator(as_list), Field(min_length=1)]
    analysis: Analysis = Analysis()
    scale: BankScale = BankScale()
    report: Report = Report()
    panel: PanelSettings = PanelSettings()
    notify: Notify = Notify()

    @field_validator("contrast")
    @classmethod
    def _distinct_contrasts(cls, contrasts: tuple[Contrast, ...]) -> tuple[Contrast, ...]:
        names = Counter(name for contrast in contrasts for name, _, _ in contrast.comparisons())
        if names.total() > limits.CONTRASTS:
            raise ValueError(f"there are {names.total():,} contrasts, and the limit is {limits.CONTRASTS}")
        for name, count in (names | Counter(contrast.name for contrast in contrasts)).items():
            if count > 1:
                raise ValueError(f'two contrasts are named "{name}"')
        return contrasts

    @model_validator(mode="after")
    def _one_meaning_per_code(self) -> Self:
        lists = (self.omitted, self.not_reached, self.not_presented, self.double_marked, self.options)
        codes = Counter(code for labels in lists for code in set(map(label_key, labels)))
        codes.update(
            {label_key(code) for marks in self.marks.values() for code in marks} - {*map(label_key, lists[-1])}
        )
        if any(len(set(map(label_key, marks))) < len(marks) for marks in self.marks.values()):
            raise ValueError("a code is listed twice for the same items under [marks]")
        if "" in codes:
            raise ValueError("a response code cannot be empty: `blank` says what an empty cell means")
        if repeated := [code for code, count in codes.items() if count > 1]:
            raise ValueError(f'the response code "{repeated[0]}" is given two meanings')
        return self

    @model_validator(mode="after")
    def _answers_need_a_bank(self) -> Self:
        if self.sitting_is and not self.bank:
            raise ValueError("[sitting_is] has no effect without a bank")
        return self

    @model_validator(mode="after")
    def _one_kind_of_pass_mark(self) -> Self:
        if self.pass_mark is not None and self.scale.pass_mark is not None:
            raise ValueError("there is a pass_mark in marks and another under [scale], and only one can decide")
        return self

    def pass_mark_of(self, sitting: str) -> float | None:
        return self.pass_mark.get(sitting) if isinstance(self.pass_mark, dict) else self.pass_mark

    def candidate_columns(self) -> list[str]:
        """Every candidates' column that a setting names."""
        grouped = (column for one in self.contrast for column in (*one.column, *one.adjust_for, *one.include))
        return list(dict.fromkeys(filter(None, (*grouped, *self.include, self.form, self.external_score))))


def load_settings(path: Path) -> Settings:
    if path.is_dir():
        path /= "audit.toml"
    return settings_from(parse_toml(read_settings_text(path), str(path)), path)


def settings_from(given: Mapping[str, Any], path: Path) -> Settings:
    """As if the file at `path` held this."""
    if "folder" in given:
        raise InputError(Problem("There is no such setting.", 'Did you mean "sittings"?', str(path), "folder"))
    place = {"folder": path.absolute().parent.resolve()}
    return validated(Settings, {**given, **place}, str(path), context=place)


def read_settings_text(path: Path) -> str:
    try:
        if path.stat().st_size > limits.SETTINGS_BYTES:
            rule, remedy = f"It is over {limits.SETTINGS_BYTES >> 20} MiB.", "Give the path of an audit.toml."
        else:
            return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        rule, remedy = f"It cannot be read: {error.strerror}.", "Check the path, or draft one with `fairbank init`."
    except UnicodeDecodeError:
        rule, remedy = "It is not UTF-8 text, as TOML must be.", "Save it again with the encoding UTF-8."
    raise InputError(Problem(rule, remedy, str(path)))


def parse_toml(text: str, file: str, place: str = "") -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        remedy = 'Put text in straight "quotes", and write paths with /.'
        raise InputError(Problem(f"It is not valid TOML: {error}.", remedy, file, place)) from None


Model = TypeVar("Model", bound=BaseModel)

_IN_TOML_TERMS = {
    "tuple_type": "It should be a list, in square brackets",
    "dict_type": "It should be a table of keys and values",
    "model_type": "It should be a table of keys and values",
    "too_short": "It should not be empty",
    "string_too_short": "It should not be empty",
}


def validated(model: type[Model], data: Mapping[str, Any], file: str = "", context: object = None) -> Model:
    """The model, or an InputError with every problem. Values are not repeated back, since some are secrets."""
    try:
        return model.model_validate(dict(data), context=context)
    except ValidationError as error:
        raise InputError(dict.fromkeys(_problem(model, details, file) for details in error.errors())) from None


def suggestion(given: str, valid: Iterable[str]) -> str:
    """A question that offers the nearest valid name, or "" when none is near."""
    spellings = {name.casefold(): name for name in valid}
    nearest = get_close_matches(given.casefold(), spellings, n=1)
    return f'Did you mean "{spellings[nearest[0]]}"? ' if nearest else ""


def _problem(root: type[BaseModel], error: ErrorDetails, file: str) -> Problem:
    place = ".".join(str(step + 1 if isinstance(step, int) else step) for step in error["loc"])
    if error["type"] == "extra_forbidden":
        return Problem("There is no such setting.", _unknown_key_remedy(root, error["loc"]), file, place)
    if error["type"] == "missing":
        return Problem("This setting is required.", "Add it.", file, place)
    message = _IN_TOML_TERMS.get(error["type"], error["msg"]).removeprefix("Value error, ").replace("Input ", "It ")
    return Problem(f"{message[:1].upper()}{message[1:].rstrip('.')}.", "Correct the setting.", file, place)


def _unknown_key_remedy(root: type[BaseModel], location: tuple[int | str, ...]) -> str:
    *path, key = (step for step in location if isinstance(step, str))
    keys = dict(_keys_by_section(root))
    here = keys.get(".".join(path), [])
    for section, names in keys.items():
        if key in names:
            return f"Move it under [{section}]." if section else "Move it to the top, above the first [section]."
    elsewhere = (name for names in keys.values() for name in names)
    return f"{suggestion(key, here) or suggestion(key, elsewhere)}The settings here are: {', '.join(here)}."


def _keys_by_section(model: type[BaseModel], path: str = "") -> Iterator[tuple[str, list[str]]]:
    yield path, [name for name, field in model.model_fields.items() if (path, name) != ("", "folder")]
    for name, field in model.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _keys_by_section(kind, f"{path}.{name}".lstrip("."))

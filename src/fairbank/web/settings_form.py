"""The form's fields for audit.toml: what each shows of the file, and what is to change once it is sent back."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import tomlkit

from fairbank.core.errors import SETTINGS_FILE, InputError, Problem
from fairbank.core.spelling import label_key, name_key, number
from fairbank.office.confinement import setting_in
from fairbank.office.editing import ContrastChanges
from fairbank.settings import Contrast
from fairbank.settings.audit_file import Layout, parse_toml
from fairbank.settings.sections import as_list

Kind = Literal["text", "number", "list", "table", "tick", "choice"]

_PER_LINE = "One on each line."
_ONE_OF = "If sittings name it differently, a name on each line."
_GLOBS = "Names, one on each line. * stands for any characters."


@dataclass(frozen=True)
class Field:
    setting: str
    label: str
    kind: Kind = "text"
    hint: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)  # by value; "" leaves the setting out

    @property
    def key(self) -> str:
        return self.setting.rpartition(".")[2]

    def shown(self, values: dict[str, Any]) -> str:
        value = setting_in(values, self.setting)
        if value is None or (self.kind == "tick" and not value):
            return ""
        if self.kind == "table" and isinstance(value, dict):
            return "\n".join(f"{tomlkit.key(name).as_string()} = {_as_toml(one)}" for name, one in value.items())
        if self.kind == "list":
            return "\n".join(map(str, as_list(value))) or "[]"
        return value if isinstance(value, str) else _as_toml(value)

    def value(self, text: str) -> Any:
        if not (text := text.strip()):
            return None
        if self.kind == "table":
            return parse_toml(text, SETTINGS_FILE, self.setting)
        if re.match(rf"{self.key} *=", text):  # a remedy's whole line
            return parse_toml(text, SETTINGS_FILE, self.setting)[self.key]
        if self.kind == "list":
            with suppress(InputError):  # pasted from a remedy
                if isinstance(pasted := parse_toml(f"x = {text}", "")["x"], list):
                    return pasted
            return [line.strip() for line in text.splitlines() if line.strip()]
        if self.kind == "number" and text.startswith("{"):
            return parse_toml(f"x = {text}", SETTINGS_FILE, self.setting)["x"]
        if self.kind == "number":
            if (amount := number(text)) is None:
                raise InputError(Problem("It should be a number.", "Correct it.", SETTINGS_FILE, self.setting))
            return int(amount) if amount.is_integer() else amount
        return {"true": True, "false": False}.get(text, text) if self.kind != "text" else text

    def is_named_in(self, remedy: str, place: str = "") -> bool:
        """Most keys are everyday words, which count only where a remedy writes them as settings."""
        section, key = self.setting.rpartition(".")[0], self.key
        if section in ("files", "columns"):
            ways = rf"\[{section}\].*\b(as|as in) {key}\b|\[{section}\] {key}\b|\b{key}(,| = .*) under \[{section}\]"
        else:
            ways = rf"\b{key} = |\[{key}\]|\b([Ss]et|under) {key}\b"
        ways += rf"|\b{key}\b" * ("_" in key)
        return place == self.setting or bool(re.search(ways, remedy))


def _as_toml(value: Any) -> str:
    """On one line."""
    holder = tomlkit.array()
    holder.append(value)
    return holder.as_string()[1:-1]


def _choice(setting: str, label: str, /, usual: str, **choices: str) -> Field:
    return Field(setting, label, "choice", choices={"": usual, **choices})


SECTIONS: dict[str, tuple[Field, ...]] = {
    "The exam": (
        Field("title", "Title", hint="It heads every report."),
        Field("pass_mark", "Pass mark", "number", "In marks. The report then shows what flags do to pass rates."),
        Field("bank", "Question bank", hint="A file such as bank.sqlite. Panels and decisions need one."),
        Field("report.organisation", "Organisation", hint="Shown at the head of the reports."),
        Field("panel.purpose", "What the exam measures", hint="Shown to a panel's reviewers."),
    ),
    "Items and marking": (
        Field("columns.items", "Columns that are items", "list", _GLOBS),
        Field("columns.not_items", "Columns that are not items", "list", _GLOBS),
        Field("columns.total", "The column with the total", "list", "The items must add up to it. Write [] for none."),
        _choice(
            "responses_are",
            "The cells hold",
            usual="Whatever is plain",
            scores="scores: marks",
            options="options: answers, marked by the keys",
        ),
        _choice(
            "keys_from",
            "Where keys disagree",
            usual="Refuse",
            items="items: follow the items table",
            responses="responses: follow their own",
        ),
        Field("max_score", "Marks for an item", "number", "For items that the items table gives none."),
        Field("penalty", "Marks lost for a wrong answer", "number"),
        Field("marks", "The mark for each code", "table", 'A line for an item or "*", as in "*" = { 10 = 1, 70 = 0 }'),
        Field("options", "Option labels", "list", f"{_PER_LINE} Anything else is then a code."),
        Field("open_items", "Items with typed answers", "list", _GLOBS),
    ),
    "Blanks, codes and forms": (
        _choice(
            "blank",
            "An empty cell means",
            usual="Omitted, so it scores 0",
            not_presented="not_presented: the item was not given",
        ),
        Field("omitted", "Codes for omitted", "list", _PER_LINE),
        Field("not_reached", "Codes for not reached", "list", _PER_LINE),
        Field("not_presented", "Codes for not presented", "list", _PER_LINE),
        Field("double_marked", "Codes for double-marked", "list", _PER_LINE),
        Field("form", "The column with each candidate's form or booklet"),
        _choice(
            "same_questions",
            "A position holds the same question on every version",
            usual="Not declared",
            true="true",
            false="false",
        ),
    ),
    "Files and columns": (
        Field("files.responses", "Files of responses", "list", _GLOBS),
        Field("files.candidates", "File of candidates' groups", "list", _ONE_OF),
        Field("files.items", "File of items", "list", _ONE_OF),
        Field("files.keys", "File of keys", "list", _ONE_OF),
        Field("files.encoding", "Encoding of text files", hint="Such as cp1250."),
        _choice("layout", "Layout of the responses", usual="Recognised", **{one: one for one in get_args(Layout)}),
        Field("columns.candidate_id", "The column with candidates' ids", "list"),
        Field("columns.item_id", "The column with items' ids", "list"),
        Field("columns.response", "The column with the response", "list", "In a file with a row per response."),
        Field("columns.key", "The column with the keys", "list"),
        Field("columns.weight", "The column with items' weights", "list"),
        Field("columns.stem", "The column with questions' text", "list"),
    ),
    "Who is analysed": (
        Field("include", "Only these candidates", "table", 'A line for a column, as in attempt = ["1"]'),
        Field("other_labels", "Labels that belong to no group", "list", _PER_LINE),
    ),
    "Analysis and panels": (
        _choice("analysis.policy", "Policy", usual="Standard", mrcp="As in the MRCP study", ets="ETS"),
        _choice(
            "analysis.matching",
            "Match candidates on",
            usual="Whichever suits the data",
            total="The total",
            latent="Latent ability",
        ),
        _choice(
            "panel.design",
            "A panel sees",
            usual="Flagged questions among decoys",
            **{"flagged-only": "Flagged questions only"},
            thirds="Thirds",
        ),
    ),
    "Answers to the checks": (
        Field("sitting_is", "New sittings and corrections", "table", "The line that the bank asks for."),
        Field("allow_absences", "Accept that most listed candidates have no responses", "tick"),
        Field("allow_blank_blocks", "Score blocks of blanks as omitted", "tick"),
        Field("allow_low_pass_mark", "Accept a very low pass mark", "tick"),
        Field("allow_weak_scale", "Audit items that do not form a scale", "tick"),
    ),
}
FIELDS = {one.setting: one for fields in SECTIONS.values() for one in fields}


@dataclass(frozen=True)
class Comparison:
    """A contrast in the file or, without a `number`, a column that could become one."""

    prefix: str  # of its fields' names
    column: str
    name: str
    sides: dict[str, str]  # label -> "reference", "focal" or ""
    counts: dict[str, int]
    number: int | None = None
    each: bool = False
    contrast: Contrast | None = None

    @property
    def is_editable(self) -> bool:
        return bool(self.sides)

    def declared(self, form: Mapping[str, str]) -> dict[str, Any]:
        sides = {label: form.get(f"{self.prefix}.{at}", "") for at, label in enumerate(self.sides)}
        groups = {side: [label for label in sides if sides[label] == side] for side in ("reference", "focal")}
        each = bool(form.get(f"{self.prefix}.each"))
        return {
            "name": form.get(f"{self.prefix}.name", "").strip() or self.name,
            "column": self.column,
            **groups,
            "each": each or None,
        }


def comparisons(contrasts: tuple[Contrast, ...], groups: dict[str, dict[str, int]]) -> Iterator[Comparison]:
    by_column = {name_key(column.removeprefix("cov_")): counts for column, counts in groups.items()}
    for at, one in enumerate(contrasts):
        counts, sides = by_column.get(name_key(one.column[0]), {}), dict[str, str]()
        if len(one.column) == 1 and not one.continuous:
            sides = {label: "reference" for (label,) in one.reference} | {label: "focal" for (label,) in one.focal}
            spelt = {label_key(label): label for label in sides}
            counts = {spelt.get(label_key(label), label): count for label, count in counts.items()}
            if all(label in counts or not re.search(r"^\*$|[<>]|\d\s*(-|to)\s*\d", label) for label in sides):
                sides |= {label: "" for label in counts if label not in sides}  # bands and "*" would take these in
        yield Comparison(f"contrast{at}", " × ".join(one.column), one.name, sides, counts, at, one.each, one)
    used = {name_key(one.column[0]) for one in contrasts if len(one.column) == 1}
    for at, (column, counts) in enumerate(groups.items()):
        if name_key(column := column.removeprefix("cov_")) not in used:
            yield Comparison(f"column{at}", column, column, dict.fromkeys(counts, ""), counts)


def changed_fields(form: Mapping[str, str], values: dict[str, Any]) -> dict[str, Any]:
    """A field that is sent back as it was shown leaves its line alone."""
    sent = [(one, form.get(name, "")) for name, one in FIELDS.items() if name in form or one.kind == "tick"]
    return {one.setting: one.value(text) for one, text in sent if text.strip() != one.shown(values).strip()}


def changed_contrasts(form: Mapping[str, str], shown: list[Comparison]) -> ContrastChanges:
    changes = ContrastChanges()
    for one in shown:
        if not form.get(f"{one.prefix}.used"):
            changes.removed += [] if one.number is None else [one.number]
        elif one.is_editable:
            new = one.declared(form)
            if not (new["reference"] and new["focal"]):
                rule = f"The comparison by {one.column} needs a reference group and a focal group."
                raise InputError(Problem(rule, "Choose at least one label for each."))
            if one.number is None:
                changes.added.append(new)
                continue
            old = one.declared(as_sent(one))
            if edits := {key: value for key, value in new.items() if value != old[key]}:
                changes.edited[one.number] = edits
    return changes


def as_sent(one: Comparison) -> dict[str, str]:
    """Its fields, untouched."""
    sides = {f"{one.prefix}.{at}": side for at, side in enumerate(one.sides.values())}
    ticks = {f"{one.prefix}.each": "on" * one.each, f"{one.prefix}.used": "on" * (one.number is not None)}
    return sides | ticks | {f"{one.prefix}.name": one.name}

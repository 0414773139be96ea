"""A survey's conclusions and groups, as a commented audit.toml. It is passed around, so it quotes no rare label."""

import glob
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from fairbank.core.files import path_from
from fairbank.core.spelling import label_key, name_key, number
from fairbank.draft.conclusions import toml_value
from fairbank.draft.survey import Survey
from fairbank.ingest.families import name_patterns
from fairbank.ingest.groups import is_undeclared
from fairbank.ingest.headers import is_circuit

_ANALYSIS = ("\n[analysis]", 'policy = "standard"  # or "mrcp", "ets"')
_EXAMPLES = {
    "bank": '"bank.sqlite"  # record results, to pool them over sittings and hold panels',
    "pass_mark": "60  # in marks; shows what flagged questions do to pass rates",
    "form": '"booklet"  # the candidates\' column that says who was given which items',
    "blank": '"not_presented"  # by default a blank is omitted, and scores 0',
    "not_reached": '["NR"]  # codes; likewise omitted, not_presented and double_marked',
}
_MOST_GROUPS = 12
_PROTECTED = re.compile(
    r"sex|gender|g[eé]nero|genre|geschlecht|geslacht|ethni|etni|rac[ea]|minority|disab|language|countr|national|religio"
    r"|female|group$"
)
_OUTCOME = re.compile(r"grade/|total|score|marks?$|result|pass|percent|.*points")  # a group must not follow the exam
_CLERICAL = re.compile(
    r"section|class|version|form|booklet|status|state$|date|time|count$|submi|room|seat|scan|scrambl|exam|quiz|presen"
    r"|prova|order|marker|set$"
)
_SYNONYMS = {
    **dict.fromkeys(("man", "men", "males", "boy", "boys"), "male"),
    **dict.fromkeys(("woman", "women", "females", "girl", "girls"), "female"),
}
_CUSTOMARY_REFERENCES = (
    *("reference", "ref", "male", "man", "men", "boy", "masculino", "männlich", "homme", "hombre"),
    *("h", "m", "white", "majority"),  # beside H for hombre, M is mujer
)


def as_toml(found: Survey, beside: Path | None) -> str:
    """For a file in the folder `beside`. For None, its paths are absolute and it can be put anywhere."""
    folder = found.settings.folder
    start = folder if beside is None else path_from(beside.resolve(), folder)
    sittings = [
        (Path(start if pattern == "." else glob.escape(str(start))) / pattern).as_posix()
        for pattern in found.settings.sittings
    ]
    parts = (_top(found, folder.name, sittings), _names(found), _contrasts(found), found.scale, _ANALYSIS)
    return "\n".join(line for part in parts for line in part) + "\n"


def _top(found: Survey, title: str, sittings: list[str]) -> Iterator[str]:
    yield "# Drafted by `fairbank init`. Read it through, then run `fairbank check` on it."
    yield ""
    yield f"title = {toml_value(title)}"
    yield f"sittings = {toml_value(sittings)}  # folders or globs, relative to this file"
    yield from _concluded(found, "")
    yield from (f"# {key} = {example}" for key, example in _EXAMPLES.items() if key not in found.conclusions)


def _names(found: Survey) -> Iterator[str]:
    for section in ("files", "columns"):
        if lines := list(_concluded(found, section)):
            yield from (f"\n[{section}]", *lines)
    yield "\n# [include]  # who is analysed at all"
    yield '# qualified_in = ["UK"]'


def _concluded(found: Survey, section: str) -> Iterator[str]:
    for one in found.conclusions.values():
        if one.section != section:
            continue
        if one.sure and len(one.line + one.evidence) < 116:
            yield f"{one.line}  # {one.evidence}"
        else:
            yield from (
                f"# {line}" for line in textwrap.wrap(one.evidence if one.sure else f"TO SETTLE: {one.evidence}", 118)
            )
            yield one.line if one.sure else f"# {one.line}"


def possible_groupings(found: Survey) -> dict[str, dict[str, int]]:
    """The candidates' columns that have two sizeable groups, each with all its labels, the commonest first."""
    settings, patterns, circuits = found.settings, name_patterns(list(found.labels)), _circuits(found)
    return {
        column: dict(labels.most_common())
        for (column, labels), pattern in zip(found.labels.items(), patterns, strict=True)
        if column != settings.form and column not in (settings.columns.total or ()) and patterns.count(pattern) < 3
        if column not in circuits and not _OUTCOME.match(name_key(column)) and len(labels) <= _MOST_GROUPS * 2
        if len(_pooled(_common(labels, settings.report.min_count))) > 1
    }


def _circuits(found: Survey) -> list[str]:
    return [name for name, labels in found.labels.items() if is_circuit(name) and len(labels) > 1]


def _contrasts(found: Survey) -> Iterator[str]:
    settings = found.settings
    held = [name.removeprefix("cov_") for name in _circuits(found) if name != settings.form]
    groups = {name: _common(found.labels[name], settings.report.min_count) for name in possible_groupings(found)}
    if not groups:
        yield "\n# No column with two sizeable groups was found. Add a candidates table, and describe a contrast:"
        yield '# [[contrast]]\n# name = "sex"\n# column = "sex"\n# reference = ["male"]\n# focal = ["female"]'
    protected = [column for column in groups if _PROTECTED.search(name_key(column))]
    chosen = protected + [column for column in groups if column not in protected and _plausible(found, column)]
    for column in dict.fromkeys((*chosen, *groups)):
        lines = _contrast(column, groups[column], settings.analysis.min_group * found.n_sittings, held)
        active = column in (chosen or list(groups)[:1])
        yield ""
        yield from (line if active or line.startswith("#") else f"# {line}" for line in lines)


def _plausible(found: Survey, column: str) -> bool:
    """Numbers may be a count or a score, unless there are few of them, and few of them beside the items."""
    labels = found.labels[column]
    most = 2 if column in found.beside_items else 5
    return not _CLERICAL.search(name_key(column)) and (len(labels) <= most or None in map(number, labels))


def _common(labels: Counter[str], fewest: int) -> dict[str, int]:
    declared = (label for label in labels if not is_undeclared(label))
    return dict(
        Counter({label: labels[label] for label in declared if labels[label] >= fewest}).most_common(_MOST_GROUPS)
    )


def _contrast(column: str, counts: dict[str, int], testable: int, held: list[str]) -> Iterator[str]:
    """The reference is the customary one or else the largest. Small groups are pooled only if none stands alone."""
    groups = _pooled(counts)
    spellings = {label_key(label): first for first, labels in groups.items() for label in labels}
    sizes = {first: sum(counts[label] for label in labels) for first, labels in groups.items()}
    letters = ("m",) * (spellings.keys() <= set("mfwvkdxou")) + ("h",) * (spellings.keys() <= set("hmf"))
    customary = (
        spellings[one] for one in _CUSTOMARY_REFERENCES if one in spellings and (len(one) > 1 or one in letters)
    )
    reference = next(customary, max(sizes, key=sizes.__getitem__))
    others = [first for first in groups if first != reference]
    large = [first for first in others if sizes[first] >= testable]
    column = column.removeprefix("cov_")
    yield "# " + ", ".join(f"{toml_value(label)} {count:,}" for label, count in counts.items())
    for labels in groups.values():
        if len(labels) > 1:
            yield f"# {' and '.join(map(toml_value, labels))} are taken to be spellings of one group"
    apart = len(large) > 1 and any(len(groups[first]) > 1 for first in large)  # `each` would part the spellings
    for focal in [[first] for first in large] if apart else [large or others]:
        yield "[[contrast]]"
        yield f"name = {toml_value(f'{column}: {focal[0]}' if apart else column)}"
        yield f"column = {toml_value(column)}"
        yield f"reference = {toml_value(groups[reference])}"
        yield f"focal = {toml_value([label for first in focal for label in groups[first]])}"
        if held:
            yield f"adjust_for = {toml_value(held)}  # compare only those who had the same examiners"
    if len(large) > 1 and not apart:
        yield "each = true  # each against the reference, with an omnibus test; false pools them"


def _pooled(labels: Iterable[str]) -> dict[str, list[str]]:
    """Each group's spellings, under the first of them. A letter stands for the only word that it begins."""
    words = {label: _SYNONYMS.get(word := label_key(label).rstrip("."), word) for label in labels}
    groups: dict[str, list[str]] = {}
    for label, word in words.items():
        initial = len(word) == 1 and word.isalpha()
        begun = {own for one, own in words.items() if initial and len(own) > 1 and word in (own[0], label_key(one)[0])}
        groups.setdefault(begun.pop() if len(begun) == 1 else word, []).append(label)
    return {own[0]: own for own in groups.values()}

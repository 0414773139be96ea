"""Fixed-width response strings, as a Winsteps control file describes them."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from fairbank.core import limits
from fairbank.core.errors import InputError, Problem, Problems, quoted
from fairbank.core.spelling import label_key, number
from fairbank.ingest.answers import States
from fairbank.ingest.cells import TextColumn, TextTable, strings
from fairbank.ingest.formats import Source, duplicate_columns, is_text
from fairbank.ingest.formats.source import collect, lines_of
from fairbank.ingest.headers import is_personal, names_for
from fairbank.ingest.item_table import check_item_count
from fairbank.ingest.layouts.anchor_files import read_measures, read_steps
from fairbank.ingest.layouts.matrix import ItemValues, ResponseFile, ResponseMatrix, items_table

_END_OF_LABELS = re.compile(r"\s*END\s*(NAMES|LABELS)", re.IGNORECASE)
_SELECTION = re.compile(r"\$?([SC]?)(\d{1,5})(?:([WE-])(\d{1,5}))?")
_BATCH_CELLS = 5_000_000
_LABEL_WIDTH = 300
_HEAD_BYTES = 1 << 18
_END = re.compile(r"^\s*&END\b", re.IGNORECASE | re.MULTILINE)
_ASSIGNMENT = re.compile(r"""\s*(@?\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^;]*))""")

# Winsteps accepts any unambiguous start of a name.
_ANCHOR_FILES = ("IAFILE", "SAFILE")
_NAMES = (
    *("XWIDE", "CODES", "NEWSCORE", "NAMLENGTH", "NAMELENGTH", "DATA", "KEYSCR", "IDELETE"),
    *(*_ANCHOR_FILES, "USCALE", "UASCALE"),
)
_CHANGE_THE_DATA = (
    *("FORMAT", "MFORMS", "DELIMITER", "SEPARATOR", "EDFILE", "SPFILE", "KEYFROM", "RESCORE", "RESFROM", "IREFER"),
    *("IDFILE", "ISELECT", "IWEIGHT", "ILFILE", "PDELETE", "PDFILE", "PSELECT", "PWEIGHT", "PLFILE", "ALPHANUM"),
)


@dataclass(frozen=True)
class _Control:
    source: Source
    values: dict[str, str]

    def fault(self, rule: str, place: str = "") -> InputError:
        return self.source.refusal(rule, "Correct the control file.", place)

    def whole(self, name: str, default: int | None = None) -> int:
        given = self.values.get(name, "").strip()
        if not given and default is not None:
            return default
        if not re.fullmatch(r"0*[1-9][0-9]{0,4}", given):
            raise self.fault("It must be a whole number from 1 to 99,999.", f"{name}=")
        return int(given)

    def units(self, name: str) -> float:
        """Per logit, or 0 where none is given."""
        if (value := number(self.values.get(name) or "0")) is None or value < 0:
            raise self.fault("It must be a number, and not below 0.", f"{name}=")
        return value

    def listing(self, name: str) -> tuple[Source, list[str]]:
        """The lines of a list in the control file, or of the files that it names."""
        given, *lines = self.values.get(name, "").split("\n")
        source = replace(self.source, name=f"{self.source.name}, {name}=")
        if given.startswith(("$", "@", "?")):
            raise source.refusal("Values in item labels are not read.", "List them in a file, or between two *.")
        for path in _named_files(self.source.path, given):
            if path not in anchor_files(self.source.path):  # no file is read but those that the sitting lists
                raise source.refusal(f"There is no file {quoted(path.name)}.", "Put it beside the control file.")
            lines += lines_of(replace(source, path=path))
        return source, lines

    def codes(self, name: str) -> list[str]:
        text, width = self.values.get(name, ""), self.whole("XWIDE", 1)
        return [text[start : start + width].strip() for start in range(0, len(text), width)]

    def keys(self) -> dict[str, list[str]]:
        return {name: self.codes(name) for name, key in self.values.items() if key and re.fullmatch(r"KEY\d*", name)}

    def label_span(self) -> range:
        start, item1 = self.whole("NAME1", 1) - 1, self.whole("ITEM1") - 1
        usual = item1 - start if item1 > start else _LABEL_WIDTH
        return range(start, start + self.whole("NAMLENGTH", usual))

    def item_spans(self) -> list[range]:
        first, count, width = self.whole("ITEM1") - 1, self.whole("NI"), self.whole("XWIDE", 1)
        check_item_count(count, self.source.name)
        return [range(start, start + width) for start in range(first, first + count * width, width)]

    def field_spans(self) -> dict[str, range]:
        """@SEX = $S9W1 counts from the start of the person's label, and $C9W1 from the start of the record."""
        spans = {}
        for name, value in self.values.items():
            if (name.startswith("@") or name == "DIF") and (
                match := _SELECTION.fullmatch(value.upper().replace(" ", ""))
            ):
                offset = 0 if match[1] == "C" else self.label_span().start
                start, size = max(int(match[2]) - 1, 0), int(match[4] or 1)
                stop = size if match[3] in ("E", "-") else start + size
                spans[name.removeprefix("@").lower()] = range(offset + start, offset + stop)
        return spans


def recognises(file: ResponseFile) -> bool:
    return is_control_file(file.source.path)


def read(file: ResponseFile) -> ResponseMatrix:
    source, settings = file.source, file.settings
    lines = lines_of(source)
    control = _Control(source, _variables(lines))
    if names := _unsupported(control.values):
        remedy = "Remove it, or have Winsteps write the scored responses with RFILE= and read those."
        raise source.refusal("It changes the data in a way that is not followed here.", remedy, "=, ".join(names) + "=")
    spans, fields = control.item_spans(), control.field_spans()
    ids, records = _labels_and_records(control, lines, len(spans))
    everything = [*spans, *fields.values(), control.label_span()]
    source.check_size(0, len(everything))
    *columns, label = collect(source, [*ids, *fields, "label"], _sliced(records, everything)).columns
    if not len(label.index):
        raise source.refusal("It has no rows of data.", "Put them after END NAMES, or name their file with DATA=.")
    table, about = TextTable(source.name, columns[: len(ids)]), TextTable(source.name, columns[len(ids) :])
    file.problems.extend(duplicate_columns(table))
    named = about.find(names_for("candidate_id", settings.columns))
    anchors, faults = {}, Problems()
    with faults.gathered():
        anchors = _anchors(control, ids)
    return ResponseMatrix(
        anchors=anchors,
        anchor_faults=faults,
        ids=named,
        table=TextTable(source.name, _recoded(table.columns, control, file)),
        possible_ids=[named] if named else _possible_ids(label, control),
        ids_are_labels=not named,
        items=_items(control, ids),
        about_candidates=[column for column in about.without(named).columns if not is_personal(column.name)],
    )


def _labels_and_records(control: _Control, lines: Iterator[str], n_items: int) -> tuple[list[str], Iterator[str]]:
    source = control.source
    lines = (line for line in lines if line.strip() and not line.startswith(";"))
    head = list(islice(lines, limits.ITEMS + 1))
    end = next((at for at, line in enumerate(head) if _END_OF_LABELS.match(line)), None)
    files = [replace(source, path=path, name=f"{source.name}, DATA={path.name}") for path in data_files(source.path)]
    if end is None:
        labels, rest = (head, []) if files else ([], head)
    else:
        labels, rest = head[:end], head[end + 1 :]
    if labels and len(labels) != n_items:
        raise control.fault(f"It has {len(labels):,} item labels, and NI= says {n_items:,}.")
    ids = [label.split(";")[0].strip() for label in labels] or [f"Q{n + 1}" for n in range(n_items)]
    elsewhere = (line for file in files for line in lines_of(file) if line.strip() and not line.startswith(";"))
    return ids, chain(elsewhere, rest, lines)


def _sliced(records: Iterator[str], spans: list[range]) -> Iterator[list[pa.Array]]:
    while lines := list(islice(records, _BATCH_CELLS // len(spans))):
        text = strings(lines)
        if all(map(str.isascii, lines)):  # positions are then bytes, which need no counting
            raw = text.view(pa.binary())
            cells = (pc.binary_slice(raw, span.start, span.stop) for span in spans)
        else:
            cells = (pc.utf8_slice_codeunits(text, span.start, span.stop) for span in spans)
        yield [one.view(pa.string()) for one in cells]


def _recoded(columns: list[TextColumn], control: _Control, file: ResponseFile) -> list[TextColumn]:
    """Winsteps passes over whatever CODES= lacks. Here it would score 0, so audit.toml must say what it means."""
    codes = control.codes("CODES") or ([] if control.keys() or file.keyed else ["0", "1"])
    if not codes:
        return columns
    scores = control.codes("NEWSCORE") or codes
    if len(scores) != len(codes):
        raise control.fault("It must be as long as CODES=.", "NEWSCORE=")
    unscored = {code for code, score in zip(codes, scores, strict=True) if score != code and not score.isdigit()}
    exact = {code: "not presented" if code in unscored else score for code, score in zip(codes, scores, strict=True)}
    loose = {label_key(code): score for code, score in exact.items()}
    states = States(file.settings)
    known = {*loose, *states.declared, *states.usual}
    known |= {label_key(code) for marks in file.settings.marks.values() for code in marks}
    strays = {cell: one for one in reversed(columns) for cell in one.texts if label_key(cell) not in known}
    for cell, column in strays.items():
        rule = f"{quoted(cell)} is not among the valid codes, CODES={''.join(codes)}."
        remedy = "Add it there, or list it in audit.toml under omitted, not_reached, not_presented or double_marked."
        place = f"item {quoted(column.name)}, row {column.where(cell.__eq__).argmax() + 1:,} of the data"
        file.problems.append(Problem(rule, remedy, control.source.name, place))

    def meaning(cell: str) -> str:
        key = label_key(cell)
        return cell if key in states.declared else exact.get(cell, loose.get(key, cell if key in known else ""))

    return [column.mapped(meaning) for column in columns]


def _items(control: _Control, ids: list[str]) -> TextTable:
    """A match with KEYn scores n, unless KEYSCR= gives other scores."""
    keys, given, worth = control.keys(), control.codes("KEYSCR"), {}
    for name, key in keys.items():
        nth = int(name[3:] or 1)
        if len(key) > len(ids) or (nth == 1 and len(key) < len(ids)):
            raise control.fault(f"It has {len(key):,} keys, and NI= says {len(ids):,}.", f"{name}=")
        if given and not (nth <= len(given) and given[nth - 1].isdecimal()):
            raise control.fault(f"It gives no score for {name}=.", "KEYSCR=")
        worth[name] = int(given[nth - 1]) if given else nth
    codes = [label_key(code) for code in control.codes("CODES") if code]
    facts: dict[str, list[str]] = {"key": [], "max_score": [], "marks_by_code": []}
    for item in range(len(ids)):
        own = {key[item]: worth[name] for name, key in reversed(keys.items()) if item < len(key)}
        own = {code: n for code, n in own.items() if n and (label_key(code) in codes if codes else code.isalnum())}
        if (graded := len(set(own.values())) > 1) and not codes:
            raise control.fault("Keys with different scores need the valid codes.", "CODES=")
        marks = dict.fromkeys(codes, 0) | {label_key(code): n for code, n in own.items()}
        facts["key"].append("" if graded else "|".join(sorted(own)))
        facts["max_score"].append(str(top) if (top := max(own.values(), default=1)) > 1 else "")
        facts["marks_by_code"].append("; ".join(f"{code}={n}" for code, n in marks.items()) if graded else "")
    options = json.dumps(dict.fromkeys(filter(str.isalnum, codes), ""))
    deleted = _deleted(control)
    return items_table(
        control.source.name,
        item_id=ids,
        options=[options if keys else ""] * len(ids),
        status=["discounted" if any(item + 1 in span for span in deleted) else "" for item in range(len(ids))],
        **facts,
    )


def _anchors(control: _Control, ids: list[str]) -> dict[str, ItemValues]:
    """In the units that Winsteps would report, USCALE= to a logit. The files' own are UASCALE= to a logit."""
    if not control.values.get("IAFILE"):
        return {}
    reported = control.units("USCALE") or 1
    factor = reported / (control.units("UASCALE") or reported)
    measures, steps = read_measures(*control.listing("IAFILE"), ids), _steps(control, len(ids))
    return {
        ids[place]: ItemValues([factor * (measure + step) for step in steps[place] or [0]], 1 / reported)
        for place, measure in measures.items()
    }


def _steps(control: _Control, n_items: int) -> list[list[float]]:
    """Items share a rating scale unless ISGROUPS= parts them. Its code 0 gives an item thresholds of its own."""
    if not control.values.get("SAFILE"):
        return [[]] * n_items
    named = (value for name, value in control.values.items() if name.startswith(("ISG", "GRO")))
    codes = "".join(next(named, "").split()) or "1"
    if codes == "*" or len(codes) not in (1, n_items):
        raise control.fault("With SAFILE= it must be 0, or a character for each item.", "ISGROUPS=")
    groups = [place if code == "0" else code for place, code in enumerate(codes * (n_items // len(codes)))]
    scores = [] if control.keys() else control.codes("NEWSCORE") or control.codes("CODES")
    bottom = min((int(score) for score in scores if score.isdecimal()), default=0)
    by_item = len(set(groups)) > 1 or control.values.get("SAITEM", "").upper().startswith("Y")
    return read_steps(*control.listing("SAFILE"), groups, bottom, by_item=by_item)


def _deleted(control: _Control) -> list[range]:
    spans = []
    for part in control.values.get("IDELETE", "").replace(",", " ").split():
        if not (match := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?", part)):
            rule = f"{quoted(part)} is not an item's number or a range of them."
            raise control.source.refusal(rule, "List the items to delete, as in 3, 7-9.", "IDELETE=")
        spans.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return spans


def _possible_ids(label: TextColumn, control: _Control) -> list[TextColumn]:
    """A person's label often runs on from the id into the fields."""
    start = control.label_span().start
    first_field = min(
        (span.start - start for span in control.field_spans().values() if span.start > start), default=None
    )
    whole = label.values
    before_fields = whole if first_field is None else pc.utf8_slice_codeunits(whole, 0, first_field)
    first_word = pc.list_element(pc.utf8_split_whitespace(pc.utf8_ltrim_whitespace(whole), max_splits=1), 0)
    return [TextColumn("label", values, label.index) for values in (before_fields, first_word, whole)]


def _head(path: Path) -> str:
    """Enough to find the settings in any encoding, without the cost of detecting it."""
    if not is_text(path):
        return ""
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"").replace(b"\r", b"\n").lstrip(b"\xef\xbb\xbf\xff\xfe")
    except OSError:  # reading the sitting will report it
        return ""
    return head.decode(errors="replace") if b"&end" in head.lower() else ""


def is_control_file(path: Path) -> bool:
    return bool(_END.search(_head(path)))


def data_files(path: Path) -> list[Path]:
    """The files that a control file's DATA= names."""
    return _named_files(path, _variables(_head(path).splitlines()).get("DATA", ""))


def anchor_files(path: Path) -> list[Path]:
    """Those that its IAFILE= and SAFILE= name, and that exist."""
    found = _variables(_head(path).splitlines())
    named = (file for name in _ANCHOR_FILES for file in _named_files(path, found.get(name, "").split("\n")[0]))
    return list(filter(os.path.isfile, named))


def _named_files(path: Path, named: str) -> list[Path]:
    """A path from another machine is looked for beside the control file."""
    names = [name.strip(" \"'*").replace("\\", "/") for name in named.split("+") if name.strip(" *")]
    beside = {one.name.casefold(): one for one in path.parent.iterdir()} if names else {}
    return [beside.get(name.rsplit("/", 1)[-1].casefold(), path.parent / name) for name in names]


def _variables(lines: Iterable[str]) -> dict[str, str]:
    """Consumes the lines up to &END. A list of anchors follows its *, line by line."""
    found, name, in_list = dict[str, str](), "", False
    for line in _continued(lines):
        if in_list:
            in_list = line.split(";")[0].strip() != "*"
            found[name] += f"\n{line}" if in_list and name in _ANCHOR_FILES else ""
        elif match := _ASSIGNMENT.match(line):
            value = match[2] or match[3] or (match[4] or "").strip().removesuffix(",").strip()
            name = _full_name(match[1].upper())
            found[name] = value
            in_list = value == "*" and match[4] is not None and name not in ("PSELECT", "ISELECT")
    return found


def _unsupported(found: dict[str, str]) -> list[str]:
    harmless = {"PSELECT": "*", "ISELECT": "*", "KEYFROM": "0", "RESCORE": "2"}
    names = [name for name in _CHANGE_THE_DATA if found.get(name, "").strip() not in ("", harmless.get(name))]
    names += [name for name in found if name.startswith("IVALUE")]
    return names + (["NEWSCORE"] if found.get("NEWSCORE") and (found.get("KEY1") or found.get("KEY")) else [])


def _continued(lines: Iterable[str]) -> Iterator[str]:
    """A line that ends with + goes on at the + that starts the next."""
    pending = ""
    for line in lines:
        if _END.match(line):
            return
        line = pending + line.lstrip().removeprefix("+") if pending else line
        code = line.split(";")[0].rstrip()
        pending = code[:-1] if code.endswith("+") else ""
        if not pending:
            yield line


def _full_name(name: str) -> str:
    matches = [full for full in _NAMES + _CHANGE_THE_DATA if full.startswith(name)]
    return matches[0].replace("NAMELEN", "NAMLEN") if len(matches) == 1 and len(name) > 1 else name

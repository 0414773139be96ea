"""An exam's settings, beside a preview of a sitting and what the check finds."""

import time
from typing import Any

from starlette.responses import Response

from fairbank.core.errors import InputError, Problem
from fairbank.core.files import digest
from fairbank.draft.conclusions import Conclusion
from fairbank.draft.preview import Preview
from fairbank.office.confinement import setting_in
from fairbank.office.editing import SettingsText, save_settings, stale
from fairbank.office.inspection import SittingFiles
from fairbank.office.readings import Reading
from fairbank.settings import Settings
from fairbank.settings.sections import as_list
from fairbank.web.gate import action, page
from fairbank.web.settings_form import (
    FIELDS,
    SECTIONS,
    Comparison,
    as_sent,
    changed_contrasts,
    changed_fields,
    comparisons,
)
from fairbank.web.site import Done, Visit

_PLAIN_IF_READ = ("layout", "responses_are")  # a file that left these in doubt would have been refused
_PATIENCE_SECONDS = 0.05  # after which the page shows progress instead


def _preview(visit: Visit, settings: Settings) -> tuple[list[SittingFiles], str, Reading[Preview] | None]:
    """The sittings, and the name of the one asked for or else the last, with its preview."""
    sittings = {one.name: one for one in visit.site.inspector.sittings(settings)}
    name = visit.asked("sitting") if visit.asked("sitting") in sittings else next(reversed(sittings), "")
    return list(sittings.values()), name, visit.site.inspector.preview(settings, sittings[name]) if name else None


def _comparisons(settings: Settings, reading: Reading[Preview] | None) -> tuple[list[Comparison], str]:
    """And a digest of them, since the form knows a label by its place."""
    shown = list(comparisons(settings.contrast, reading.found.groups if reading and reading.found else {}))
    return shown, digest([(one.prefix, one.column, list(one.sides)) for one in shown])


def _is_followed(conclusion: Conclusion, values: dict[str, Any], is_scored: bool) -> bool:
    declared = setting_in(values, conclusion.setting)
    if declared is None:
        return conclusion.sure and (not conclusion.needed or (is_scored and conclusion.setting in _PLAIN_IF_READ))
    return set(as_list(conclusion.value)) <= set(map(str, as_list(declared)))


@page("/exams/{exam}/settings")
def settings_page(visit: Visit) -> Response:
    text = SettingsText.of(visit.exam)
    try:
        settings = text.settings(visit.exam.path)
        sittings, name, reading = _preview(visit, settings)
        check = visit.site.inspector.check(visit.exam, text, sittings)
    except InputError as error:  # the form could not show such a file
        return visit.page("settings_text", text=text.masked.text, edition=text.edition, faults=error.problems)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    for ended in (one.ended for one in (reading, check) if one):
        ended.wait(deadline - time.monotonic())
    if reading and not reading.ended.is_set() and not visit.problems:
        return visit.page("reading", sitting=name)
    values, (shown, labels) = text.shown_values, _comparisons(settings, reading)
    entered = {setting: one.shown(values) for setting, one in FIELDS.items()}
    entered |= {name: value for one in shown for name, value in as_sent(one).items()}
    if visit.text("edition") == text.edition and visit.text("labels") == labels:
        entered = {name: visit.text(name) for name in entered}
    preview = reading.found if reading and reading.found else Preview()
    findings = (*check.problems, *(check.found.problems if check.found else ()))
    return visit.page(
        "settings",
        edition=text.edition,
        labels=labels,
        entered=entered,
        sections=SECTIONS,
        fields=FIELDS,
        comparisons=shown,
        min_count=settings.report.min_count,
        sittings=[one.name for one in sittings],
        sitting=name,
        preview=preview,
        conclusions=[
            (one, _is_followed(one, values, preview.is_scored), setting_in(values, one.setting) is not None)
            for one in preview.conclusions
        ],
        check=check,
        findings=findings,
        named={
            one.setting
            for one in FIELDS.values()
            if any(one.is_named_in(fault.remedy, fault.place) for fault in (*findings, *visit.problems))
        },
    )


@action("/exams/{exam}/settings", settings_page)
def save_form(visit: Visit) -> Done:
    text = SettingsText.of(visit.exam)
    settings = text.settings(visit.exam.path)
    sittings, name, reading = _preview(visit, settings)
    if reading:
        reading.ended.wait()
    shown, labels = _comparisons(settings, reading)
    if (visit.text("edition"), visit.text("labels")) != (text.edition, labels):
        raise stale()
    form = {name: visit.text(name) for name in visit.form}
    changes = changed_fields(form, text.shown_values)
    for one in reading.found.conclusions if reading and reading.found else ():
        if one.setting in visit.text("follow").split():
            changes[one.setting] = _joined(settings, one, has_others=len(sittings) > 1)
    new = text.changed(changes, changed_contrasts(form, shown))
    return _saved(visit, new, name)


def _joined(settings: Settings, conclusion: Conclusion, *, has_others: bool) -> Any:
    """Other sittings need the files and columns that are named already."""
    section, _, key = conclusion.setting.rpartition(".")
    if not (has_others and section and key not in ("encoding", "total")):
        return conclusion.value if isinstance(conclusion.value, str) else list(conclusion.value)
    return list(dict.fromkeys([*as_list(getattr(getattr(settings, section), key) or ()), *as_list(conclusion.value)]))


@page("/exams/{exam}/settings/text")
def text_page(visit: Visit) -> Response:
    text = SettingsText.of(visit.exam)
    return visit.page("settings_text", text=text.masked.text, edition=text.edition, faults=())


@action("/exams/{exam}/settings/text", text_page)
def save_text(visit: Visit) -> Done:
    text = SettingsText.of(visit.exam)
    if not visit.text("text").strip():
        raise InputError(Problem("The settings cannot be empty.", "Put them back."))
    return _saved(visit, SettingsText(visit.text("text")).unmasked(text), "")


def _saved(visit: Visit, new: SettingsText, sitting: str) -> Done:
    changed = save_settings(visit.site.office, visit.exam, visit.text("edition"), new)
    inspector = visit.site.inspector
    inspector.check(visit.exam, new, inspector.sittings(new.settings(visit.exam.path)), afresh=True)
    return Done(visit.at("settings", sitting=sitting), "The settings are saved." if changed else "Nothing was changed.")

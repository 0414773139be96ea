"""The audit's stages, which every way of running it shares. A sitting's candidates never leave its function."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd
from filelock import BaseFileLock, FileLock

from fairbank import bank, ingest, reports
from fairbank.analysis.drift.summaries import calibrate_sitting
from fairbank.analysis.sitting_results import analyse_sitting, decide_audit, flags_to_act_on, sitting_consequences
from fairbank.audit.execution import Engine, Fault, attempt
from fairbank.audit.finished import Outcome
from fairbank.bank.view import BankView
from fairbank.core.errors import InputError, Problem
from fairbank.core.files import publishing, workshop
from fairbank.ingest import SittingFiles
from fairbank.reports.outputs import empty_stale_drift
from fairbank.results import Manifest, Results
from fairbank.settings import Notify, Settings, load_settings


@dataclass(frozen=True)
class Analysed:
    """All that is kept of a sitting."""

    results: Results
    labels: Mapping[str, tuple[str, ...]]
    sources: Mapping[str, str]


def audit(audit_file: Path, out: Path, engine: Engine) -> Outcome:
    """Audit every sitting, or raise and leave `out` as it was."""
    settings, sittings = find(audit_file, engine)
    _spare_inputs(sittings, out)
    analysed, faults = analyse_each(settings, sittings, engine)
    _raise_faults(settings, sittings, faults)
    results, manifest = decide(settings, sittings, analysed, {}, engine)
    with run_lock(out):
        results, view = record(settings, results, manifest, engine)
        engine.run("Publishing", partial(publish, settings, results, manifest, view, out))
    return Outcome(results, manifest, out, view.alerts if view else ())


def run_lock(out: Path) -> BaseFileLock:
    """Runs take turns, so that a folder shows the audit that the bank recorded last."""
    return FileLock(workshop(out) / "run.lock", mode=0o600)


def find(audit_file: Path, engine: Engine, *, allow_none: bool = False) -> tuple[Settings, list[SittingFiles]]:
    """Find the sittings, and refuse an unusable bank before the work rather than after."""

    def work() -> tuple[Settings, list[SittingFiles]]:
        settings = load_settings(audit_file)
        sittings = [
            replace(files, name=os.fsencode(files.name).decode(errors="replace"))  # a folder's name may be any bytes
            for files in ingest.find_sittings(settings, allow_none=allow_none)
        ]
        if settings.bank is not None:
            bank.check_bank(settings)
        return settings, sittings

    return engine.run("Finding sittings", work)


def _spare_inputs(sittings: Sequence[SittingFiles], out: Path) -> None:
    """The output may share a folder with the input, but not a name: the next audit would read it as responses."""
    for path in (path for files in sittings for path in files.paths):
        if path.stem.casefold() in ("results", "drift") and path.parent.resolve() == out:
            raise InputError(Problem("This input has an output's name.", "Name another folder with `out=`.", str(path)))


def analyse_each(
    settings: Settings, sittings: Sequence[SittingFiles], engine: Engine
) -> tuple[dict[str, Analysed], dict[str, Fault]]:
    shared, banked = _without_secrets(settings), settings.bank is not None
    work = {files.name: partial(_analyse, shared, files, linked=banked or not files.only) for files in sittings}
    return engine.each("Analysing", work)


def _without_secrets(settings: Settings) -> Settings:
    """Work on a sitting may go to another machine, which has no use for the bank's password or the webhook."""
    return settings.model_copy(update={"bank": None, "notify": Notify()})


def _analyse(settings: Settings, files: SittingFiles, *, linked: bool = True) -> Analysed:
    """A sitting that will never be `linked` to another needs no calibration."""
    sitting = ingest.read_sitting(settings, files)
    results = analyse_sitting(sitting, settings)
    if linked:
        results = replace(results, calibrations=calibrate_sitting(sitting, results.items, settings.report.min_count))
    return Analysed(results, sitting.labels, sitting.sources)


def _raise_faults(settings: Settings, sittings: Sequence[SittingFiles], faults: Mapping[str, Fault]) -> None:
    """Raise every problem of every sitting together, or else the first error of another kind."""
    errors = [_original_error(settings, files, faults[files.name]) for files in sittings if files.name in faults]
    if problems := [problem for error in errors if isinstance(error, InputError) for problem in error.problems]:
        raise InputError(dict.fromkeys(problems))
    if errors:
        raise errors[0]


def _original_error(settings: Settings, files: SittingFiles, fault: Fault) -> Exception:
    if fault.kind == "input" and fault.original.error is None:  # problems do not travel from a Dask worker
        again = attempt(partial(_analyse, settings, files))
        fault = again if isinstance(again, Fault) else fault
    error = fault.original.error or fault
    error.add_note(f"In sitting {files.name}.")
    return error


def decide(
    settings: Settings,
    sittings: Sequence[SittingFiles],
    analysed: Mapping[str, Analysed],
    missing: Mapping[str, str],
    engine: Engine,
) -> tuple[Results, Manifest]:
    """Correct for multiplicity across sittings, and redo the consequences of those whose flags that changes."""
    results, manifest = engine.run("Deciding", partial(_decide, settings, analysed, missing))
    if settings.analysis.family == "sitting":
        return results, manifest
    flags = {name: frozenset(ids) for name, ids in flags_to_act_on(results).groupby("sitting")["item_id"]}
    work = {
        files.name: partial(_consequences, _without_secrets(settings), files, part.sources, flagged)
        for files in sittings
        if (part := analysed.get(files.name))
        and (flagged := flags.get(files.name, frozenset())) != set(flags_to_act_on(part.results)["item_id"])
    }
    redone, faults = engine.each("Rescoring", work)
    _raise_faults(settings, sittings, faults)
    tables = [redone.get(name, part.results.consequences) for name, part in analysed.items()]
    return replace(results, consequences=pd.concat(tables, ignore_index=True)), manifest


def _decide(
    settings: Settings, analysed: Mapping[str, Analysed], missing: Mapping[str, str]
) -> tuple[Results, Manifest]:
    manifest = Manifest.of(settings, {name: part.sources for name, part in analysed.items()}, missing)
    try:
        ingest.check_labels(settings, {name: part.labels for name, part in analysed.items()})
    except InputError as error:
        if not missing:  # otherwise a label that matches nobody may belong to a sitting that is missing
            raise
        manifest.unmatched = [problem.rule for problem in error.problems]  # only the remedies quote the data
    return decide_audit(Results.concat([part.results for part in analysed.values()]), settings.analysis), manifest


def _consequences(
    settings: Settings, files: SittingFiles, sources: Mapping[str, str], flagged: frozenset[str]
) -> pd.DataFrame:
    sitting = ingest.read_sitting(settings, files)
    if sitting.sources != sources:
        raise Fault(f"The files of {files.name} changed during the audit. Run it again.")
    return sitting_consequences(sitting, settings, flagged)


def record(settings: Settings, results: Results, manifest: Manifest, engine: Engine) -> tuple[Results, BankView | None]:
    """The bank comes before the reports, which show it. If they then fail, a rerun records the same again.

    The results gain their drift here, since it is against the bank's sittings if there is a bank.
    """
    if settings.bank is not None:
        view, drift = engine.run("Recording", partial(bank.record_audit, settings, results, manifest))
        return replace(results, drift=drift), view
    if len(results.sittings) > 1:
        results = replace(results, drift=engine.run("Linking", partial(bank.drift_within, settings, results, manifest)))
    return results, None


def publish(settings: Settings, results: Results, manifest: Manifest, view: BankView | None, out: Path) -> None:
    with publishing(out) as folder:
        reports.write_outputs(results, manifest, folder, bank=view, inputs=settings.folder)
        empty_stale_drift(folder, out)

"""`fairbank demo`, `init`, `check`, `audit`, `serve`, `schedule`, `report`, `chart` and `validate`."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fairbank import api
from fairbank.cli.terminal import AuditFile, console, progress_bar, say, show_table
from fairbank.core.errors import InputError, Problem, listed
from fairbank.core.formats import plural, printable
from fairbank.core.limits import SETTLE_SECONDS

app, last = typer.Typer(), typer.Typer()  # by their places in the help

_MOST_FINDINGS = 10

Folder = Annotated[Path, typer.Option(metavar="DIR", help="Where to write.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write.", show_default="under ./reports")]
Direct = Annotated[bool, typer.Option("--direct", help="Give the same results without Prefect's start-up.")]
Dask = Annotated[str | None, typer.Option(metavar="local|ADDRESS", help="Analyse the sittings on a Dask cluster.")]
Server = Annotated[str | None, typer.Option(metavar="URL", help="Use this Prefect API instead of a private server.")]


@app.command()
def demo(out: Folder = Path("reports/demo"), direct: Direct = False) -> None:
    """Simulate 14 sittings of a medical examination, with a few unfair questions, and audit them."""
    say("Simulating 14 sittings of two 100-question papers...")
    with progress_bar() as progress:
        done = api.run_demo(out, direct=direct, progress=progress)
    _show_outcome(done.outcome)
    say("", *str(done.detection).splitlines(), f"What was planted: {done.planted}", "")
    say(f"A panel is open, so the reports warn that they would unblind it. Its packs, to try: {done.packs}")
    say(f"The question bank: fairbank bank status {shlex.quote(str(done.audit_file))}")
    say(f"To open this exam in your browser: fairbank serve {shlex.quote(str(out))}")


@app.command()
def serve(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the exams. It may be empty.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8470,
    browser: Annotated[bool, typer.Option(help="Open the sign-in link.")] = True,
    name: Annotated[
        str | None, typer.Option(help="Whose link it is, as the ledger will say.", show_default="your account's")
    ] = None,
    host: Annotated[str, typer.Option(help="Where to listen. Any other address needs TLS.")] = "127.0.0.1",
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE.pem", help="The site's certificate.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE.pem", help="Its key.")] = None,
    proxy: Annotated[bool, typer.Option("--proxy", help="A proxy at --url has the TLS instead.")] = False,
    url: Annotated[str | None, typer.Option(metavar="https://HOST", help="Where people reach the site.")] = None,
) -> None:
    """Open the exam office in a browser: uploads, audits, the bank, panels and planning."""
    from fairbank.web.server import Listening, serve

    def announce(link: str) -> None:
        say("Sign in with this link, and keep it to yourself:", "", f"    {link}", "", "Stop the site with Ctrl-C.")

    serve(folder, Listening(host, port, url, tls_cert, tls_key, proxy), name=name, browser=browser, announce=announce)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="A sitting's folder, or a folder of them.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write; - prints it.", show_default="FOLDER/audit.toml")
    ] = None,
) -> None:
    """Draft an audit.toml from the files in a folder."""
    draft = api.init(folder, out=out)
    if draft.path:
        say(f"Drafted {draft.path}. Read it through, then run: fairbank check {draft.path}")
    else:
        if out is None:
            say(f"{folder} is read-only, so the draft is printed. Save it anywhere, or use --out.", error=True)
        typer.echo(draft.text, nl=False)  # not through `say`, which would alter the labels that it must match
    say(*(f"Still to settle: {problem}" for problem in draft.unsettled), error=True)


@app.command()
def check(path: AuditFile) -> None:
    """Validate the files, and say what would be analysed and left out."""
    with progress_bar() as progress:
        checked = api.check(path, progress=progress)
    for sitting in checked.sittings:
        say(sitting.name, *(f"  {heading:<12}{text}" for heading, text in sitting.lines()), "")
    if checked.problems:
        raise InputError(checked.problems)
    say(f"{plural(len(checked.sittings), 'sitting is', 'sittings are')} ready to audit.")


@app.command()
def audit(path: AuditFile, out: Out = None, direct: Direct = False, dask: Dask = None, server: Server = None) -> None:
    """Test every question of every sitting, and write the reports."""
    with progress_bar() as progress:
        outcome = api.run_audit(path, out, direct=direct, dask=dask, server=server, progress=progress)
    _show_outcome(outcome)


def _show_outcome(outcome: "api.Outcome") -> None:
    from rich.text import Text

    counts, page, show = outcome.counts, outcome.out / "report.html", console().print
    show(printable(outcome.manifest.title), style="bold")
    show(str(counts))
    rows = ([contrast, *(f"{n:,}" for n in verdicts.values())] for contrast, verdicts in counts.verdicts.items())
    show_table("", ["Contrast", *map(str.capitalize, counts.totals)], rows, figures=True)
    timed = outcome.results.contrasts.query("ran_out != ''")["contrast"].unique()
    time = [f"One group ran out of time more than the other, by {listed(timed)}: see the report."] * bool(len(timed))
    for alert in (*time, *outcome.alerts):
        show(f"\n{printable(alert)}", style="yellow")
    findings = outcome.results.warnings[["sitting", "message", "detail"]].to_numpy().tolist()
    for sitting, message, detail in findings[:_MOST_FINDINGS]:
        show(f"\n{printable(f'{sitting}: {message} {detail}'.rstrip())}", style="yellow")
    if len(findings) > _MOST_FINDINGS:
        show(f"\nanalyst.html has all {len(findings):,} warnings.", style="yellow")
    show(Text.assemble("\nReport: ", (printable(page), f"link {page.as_uri()}")), soft_wrap=True)


@app.command()
def schedule(
    path: AuditFile,
    out: Out = None,
    cron: Annotated[str, typer.Option(help="When to run: minute, hour, day, month, weekday.")] = "0 2 * * *",
    timezone: Annotated[str | None, typer.Option(help="As in Europe/London.", show_default="this machine's")] = None,
    settle: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="A folder that changed this recently is still being copied.")
    ] = SETTLE_SECONDS,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="For Prefect's pages.", show_default="4200 if free")
    ] = None,
    server: Server = None,
    dask: Dask = None,
    once: Annotated[bool, typer.Option("--once", help="Make one run and exit, as for cron or a timer.")] = False,
    direct: Annotated[bool, typer.Option("--direct", help="With --once: run without Prefect.")] = False,
) -> None:
    """Audit new and changed sittings on a schedule, and keep dated reports."""
    if direct and not once:
        raise InputError(Problem("A schedule needs Prefect.", "Leave out --direct, or add --once."))
    shared: dict[str, Any] = {"settle": settle, "dask": dask, "server": server}
    if not once:
        return api.serve_schedule(path, out, cron=cron, timezone=timezone, port=port, announce=say, **shared)
    with progress_bar() as progress:
        run = api.run_scheduled_audit(path, out, direct=direct, progress=progress, **shared)
    if sys.stderr.isatty():  # errors may quote candidates' ids, so they never go to a journal or cron's mail
        for error in filter(None, (fault.original.error for fault in run.faults)):
            say(*str(error).splitlines(), error=True)
    say(run, error=bool(run.faults))
    say(f"Reports: {run.out / 'index.html'}")
    raise typer.Exit(run.exit_status)


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished audit's output.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to write.", show_default="in place")] = None,
    settings: Annotated[
        Path | None,
        typer.Option(metavar="AUDIT.toml", help="Take its title and branding, and its bank's present state."),
    ] = None,
    board_only: Annotated[
        bool, typer.Option("--board-only", help="Write only report.html, which holds no question text or key.")
    ] = False,
) -> None:
    """Write a finished audit's reports again, without the candidates' data."""
    written = api.report_again(folder, out, settings=settings, board_only=board_only).resolve()
    say(f"Report: {written / 'report.html'}")
    if out is not None and not board_only:
        say("The other files there are confidential: they hold any keys. --board-only writes the report alone.")


@app.command()
def chart(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A finished audit's output.")],
    kind: Annotated[
        Literal["curves", "forest", "gaps", "flags", "attainment"],
        typer.Argument(help="A test's curves, a question's sittings, a contrast's gaps, or a trend over sittings."),
    ] = "curves",
    item: Annotated[str | None, typer.Option(metavar="ID", help="The question.")] = None,
    contrast: Annotated[str | None, typer.Option(metavar="NAME", help="Needed where there are several.")] = None,
    sitting: Annotated[str | None, typer.Option(metavar="NAME", help="Needed where there are several.")] = None,
    out: Annotated[Path, typer.Option(metavar="FILE.svg", help="Where to write.")] = Path("chart.svg"),
) -> None:
    """Draw one of a finished audit's charts as an SVG file."""
    api.chart(folder, kind, item=item, contrast=contrast, sitting=sitting).save(out)
    say(f"Chart: {out.expanduser().resolve()}")


@last.command()
def validate(
    out: Folder = Path("reports/validation"),
    full: Annotated[bool, typer.Option("--full/--quick", help="Minutes for every replication, or seconds.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other items and candidates.")] = 0,
) -> None:
    """Rerun the evidence for the statistics on simulated exams, and write a report."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # there is a process per core already
    with progress_bar() as progress:
        study = api.run_validation(out, full=full, seed=seed, progress=progress)
    unmet = [target for target in study.targets if target.outcome != "met"]
    say(f"{len(study.targets) - len(unmet)} of {len(study.targets)} targets met.")
    for target in unmet:
        figure = f"{target.estimate.value:.4f} ± {target.estimate.error:.4f}"
        say("", f"{target.outcome.capitalize()}: {target.subject}", f"  {target.measure}: {figure} ({target.limits})")
    if not full:
        say("", "This was the quick setting. Add --full for figures precise enough to quote.")
    say("", f"Report: {out.expanduser().resolve() / 'validation.html'}")

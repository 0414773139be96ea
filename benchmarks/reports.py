"""How long the demo's reports take to write and to open, and how large they are.

With --large, also the same results repeated up to 400,000 tests, to show that the cost is linear.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from measuring import quickest, show
from playwright.sync_api import sync_playwright

from fairbank import run_audit
from fairbank.core.rendering import environment
from fairbank.demo.programme import write_inputs
from fairbank.reports.outputs import write_outputs, write_pages
from fairbank.reports.saved import SavedAudit
from fairbank.results import Results


def seconds(work, repeats):
    """Each run compiles the templates afresh, as a real one does."""
    return quickest(lambda: (environment.cache_clear(), work()), repeats, time.perf_counter)[0]


def use_analysts_edition(browser, path):
    """Opens it, filters the table, opens an item and waits for its curves to be painted."""
    page = browser.new_page()
    page.goto(path.as_uri())
    page.evaluate("""async () => {
        const verdict = document.getElementById("filter-verdict");
        verdict.value = "flagged";
        verdict.dispatchEvent(new Event("input"));
        document.querySelector("#table tbody tr").click();
        document.querySelector("#item .chart polyline").getTotalLength();
        await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
    }""")
    elapsed = page.evaluate("performance.now()") / 1000
    page.close()
    return elapsed


def repeated(results, times):
    def copy(number):
        tables = [(name, table) for name, table in results.tables().items() if "sitting" in table]
        return replace(results, **{name: table.assign(sitting=f"{number}." + table.sitting) for name, table in tables})

    return Results.concat([copy(number) for number in range(times)])


def measure(results, manifest, folder, browser, *, demo):
    print(f"{len(results.tests):,} tests (simulated)")
    repeats, targets = (3, (2, 1, 8, 1)) if demo else (1, (None,) * 4)
    show("All outputs", seconds(lambda: write_outputs(results, manifest, folder), repeats), " s")
    pages = seconds(lambda: write_pages(SavedAudit.of(results, manifest), folder), repeats)
    show("All three pages, suppression included", pages, " s", targets[0])
    show("report.html", (folder / "report.html").stat().st_size / 1e6, " MB", targets[1])
    show("analyst.html", (folder / "analyst.html").stat().st_size / 1e6, " MB", targets[2])
    opening = min(use_analysts_edition(browser, folder / "analyst.html") for _ in range(repeats))
    show("analyst.html opened, filtered and an item shown", opening, " s", targets[3])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true")
    large = parser.parse_args().large
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder = Path(name)
        outcome = run_audit(write_inputs(folder / "inputs", bank=None), folder / "first", direct=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium-headless-shell"))
        for times in (1, 8, 72) if large else (1,):
            measure(repeated(outcome.results, times), outcome.manifest, folder / "out", browser, demo=times == 1)


if __name__ == "__main__":
    main()

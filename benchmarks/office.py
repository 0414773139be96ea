"""The site on a bank of 50,000 questions, while audits run as flows and 30 reviewers each save once a second.

python benchmarks/office.py [URL of an empty PostgreSQL database]
"""

import gc
import itertools
import json
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bank import QUESTIONS, REVIEWERS, fill, pool_again
from fairbank import api, simulate
from fairbank.bank.store import open_bank
from fairbank.settings import load_settings

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from serving import Reviewer, Visitor, command

AUDITS = 3  # one after another, each with a new sitting
ANSWER = {"cause": "yes", "disadvantaged": "(other)", "relevant": "no", "recommendation": "revise"}


def simulated_exam(folder, location):
    def sitting(seed):
        return simulate.exam(
            n_reference=3000, n_focal=2000, dif=[simulate.Dif("uniform", 0.15, 15)], seed=seed, item_seed=1
        )

    settings = f"bank = {json.dumps(location)}"
    path = simulate.write_audit(folder / "exam", {"2026-1": sitting(1)}, options=True, settings=settings)
    path.write_text(path.read_text().replace('["2026-1"]', '["2026-*"]'))
    with open_bank(load_settings(path), "create") as store:
        fill(store, load_settings(path))
    pool_again(load_settings(path))
    api.run_audit(path, folder / "reports" / "exam", direct=True)
    later = [folder / ".later" / f"2026-{number}" for number in range(2, 2 + AUDITS)]
    for seed, place in enumerate(later, 2):
        simulate.write_sitting(place, sitting(seed), options=True)
    return path, later


def pages_of(exam, panel, report):
    searches = ["", "page=800", "text=patient+likely", "verdict=flagged", "awaiting=true", "topic=Topic+7"]
    return {
        "Exams": ["/"],
        "An exam": [exam],
        "Settings": [f"{exam}/settings"],
        "A search of the bank": [f"{exam}/bank?{query}" for query in searches],
        "A question": [f"{exam}/question?id=B{n}" for n in range(1, QUESTIONS, 997)],
        "Panels": [f"{exam}/panels"],
        "An open panel": [f"{exam}/panels/{panel}"],
        "A closed panel": [f"{exam}/panels/1"],
        "The board's report": [report],
        "Planning": ["/planning"],
    }


def main(folder, location):
    path, later = simulated_exam(folder, location)
    gc.disable()  # its pauses in this process would pass for the site's
    times, done = defaultdict(list), threading.Event()

    def timed(name, ask, *arguments, **keywords):
        start = time.perf_counter()
        response = ask(*arguments, **keywords).raise_for_status()
        times[name].append(1000 * (time.perf_counter() - start))
        return response

    def review(place, reviewer):
        done.wait(place / REVIEWERS)
        for turn in itertools.count():
            code = reviewer.codes[turn // 5 % len(reviewer.codes)]
            timed("Saving an answer", reviewer.answer, code, **ANSWER, reason=f"Simulated answer {turn}")
            if turn % REVIEWERS == place:
                timed("A reviewer's pack", reviewer.client.get, reviewer.first.response.url)
            if done.wait(1):
                return

    with command(folder) as site, ThreadPoolExecutor(REVIEWERS) as pool:
        officer = Visitor(site.entrance)
        exam = officer.exam(load_settings(path).title)
        names = "\n".join(f"Reviewer {number}" for number in range(REVIEWERS))
        opened = officer.submit(f"{exam}/panels", "Open the panel", reviewers=names)
        reviewers = [Reviewer(link) for link in opened.handed_links.values()]
        report = officer.get(exam).links["Open the board’s report"]
        pages = pages_of(exam, api.panel_status(path)[-1].id, report)
        reviewing, start = [pool.submit(review, *one) for one in enumerate(reviewers)], time.perf_counter()
        turns = itertools.count()
        try:
            for number, sitting in enumerate(later, 2):
                sitting.rename(path.with_name(sitting.name))
                officer.send(officer.get(exam).form("Run the audit"))
                for turn in turns:
                    shown = {name: timed(name, officer.client.get, own[turn % len(own)]) for name, own in pages.items()}
                    if "started this audit" not in shown["An exam"].text:
                        break
                    time.sleep(0.5)
                assert f"{number} sittings, " in shown["An exam"].text
        finally:
            done.set()
        for one in reviewing:
            one.result()
    seconds = (time.perf_counter() - start) / AUDITS
    print(f"An audit took {seconds:.0f} s. Each pack has {len(reviewers[0].codes)} questions.")
    print(f"{'Milliseconds':<22}{'Requests':>9}{'Median':>8}{'95%':>6}{'Slowest':>9}{'Over 200':>10}")
    for name, own in (times | {"All": [*itertools.chain(*times.values())]}).items():
        median, high, most = np.percentile(own, [50, 95, 100])
        print(f"{name:<22}{len(own):>9}{median:>8.0f}{high:>6.0f}{most:>9.0f}{sum(one > 200 for one in own):>10}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1] if sys.argv[1:] else "bank.sqlite")

"""A bank of 50,000 questions and 500,000 results: python benchmarks/bank.py [URL of an empty PostgreSQL database]."""

import itertools
import json
import multiprocessing
import secrets
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from fairbank import api, simulate
from fairbank.analysis.overlap import Fingerprint
from fairbank.bank import check_arrivals, record_audit
from fairbank.bank.recording import repool
from fairbank.bank.store import open_bank, serving
from fairbank.bank.store.rows import Answer, PanelChoices, PanelQuestion, StoredSitting, Version
from fairbank.bank.view import Findings, Grounds, Review
from fairbank.settings import load_settings

QUESTIONS, USES, CONTRASTS, PER_SITTING = 50_000, 5, 2, 200
TOPICS, DECISIONS, PANELS, PER_PANEL, REVIEWERS = 40, 400, 10, 40, 30
COMMON = ["the", "of", "a", "which", "is", "most", "likely", "with", "patient", "año"]


def simulated_versions(rng):
    """Stems of about 350 characters and five options, in made-up words of which a few are common. A tenth are HTML."""
    syllables = rng.choice([a + b for a in "bcdfghlmnprstv" for b in ("a", "e", "i", "o", "u", "an")], (30_000, 4))
    words = np.array(COMMON + ["".join(row[: 2 + at % 3]) for at, row in enumerate(syllables.tolist())], object)
    chances = 1 / np.arange(1, len(words) + 1)
    drawn = rng.choice(words, (QUESTIONS, 90), p=chances / chances.sum()).tolist()
    for n, (row, length) in enumerate(zip(drawn, rng.integers(20, 80, QUESTIONS).tolist(), strict=True), 1):
        stem = f"Simulated: {' '.join(row[:length])}?"
        options = {label: " ".join(row[80 + 2 * at : 82 + 2 * at]) for at, label in enumerate("ABCDE")}
        yield Version(n, f"B{n}", 1, "A", stem if n % 10 else f"<p>{stem}</p>", json.dumps(options))


def fill(store, settings):
    """Simulated figures go straight into the tables, as analysing 1,250 sittings is not timed. Then `pool_again`."""
    rng = np.random.default_rng(1)
    audit = store.add_audit("Simulated", settings.analysis.model_dump_json(), "")
    ids, versions = range(1, QUESTIONS + 1), list(simulated_versions(rng))
    store.save_versions(versions, {})
    used = np.concatenate([rng.permutation(ids) for _ in range(USES)])
    uses = pd.DataFrame({"version_id": used, "sitting_id": np.arange(len(used)) // PER_SITTING + 1})
    coins = Fingerprint(coins=rng.normal(0, 4, 490).round().tolist()).model_dump_json()
    blank = dict.fromkeys(("title", "folder", "responses", "digest"), "") | {"inputs": "{}", "fingerprint": coins}
    numbers = uses.sitting_id.unique().tolist()
    store.save_sittings([StoredSitting(n, n, audit, audit, f"S{n}", n_analysed=980, **blank) for n in numbers])
    tables, labels = [], {"reference": "A", "focal": "B", "definition": "", "title": ""}
    for name in range(CONTRASTS):
        contrast = store.save_contrast(labels | {"name": f"contrast {name}"})
        gaps = rng.normal(0, 0.1, QUESTIONS + 1) * (rng.random(QUESTIONS + 1) < 0.01)
        beta = gaps[used] + rng.normal(0, 0.032, len(used))
        p = chdtrc(2, (beta / 0.032) ** 2 + rng.chisquare(1, len(used)))
        results = uses.assign(contrast_id=contrast, n_reference=640, n_focal=340, marks_available=1.0, dif_type="none")
        results = results.assign(sibtest_beta=beta, sibtest_se=0.032, sibtest_coverage=1.0, logistic_p=p, lrt_p=p)
        results = results.assign(unsigned_gap=np.abs(beta), crossing_beta=np.abs(beta), crossing_p=p, pervasive=False)
        verdict = np.where(p < 1e-4, "flagged", "inconclusive")
        tables.append(results.assign(verdict=verdict, in_matching_score=True))
    appearances = uses.assign(
        status="scored", topic=[f"Topic {n % TOPICS + 1}" for n in used], n_given=980, facility=0.6
    )
    store.add_results(appearances.to_dict("records"), pd.concat(tables), [])
    shift = rng.normal(0, 0.2, len(used) - QUESTIONS)
    drift = uses[QUESTIONS:].assign(shift=shift, verdict=np.where(np.abs(shift) > 0.5, "drifted", "stable"))
    store.replace_drift(drift.assign(since="S1", reason="Simulated, for equally able candidates"))
    flagged = [versions[n - 1] for n in used[verdict == "flagged"]]
    decide_and_review(store, audit, list({one.id: one for one in flagged + versions[:DECISIONS]}.values()), rng)


def decide_and_review(store, audit, versions, rng):
    """Closed panels, and decisions on some of what they saw."""
    for at in rng.permutation(len(versions))[:DECISIONS].tolist():
        action = ("retain", "monitor", "revise", "withdraw")[at % 4]
        store.add_decision(versions[at], action, "Simulated board", "Simulated", Grounds(evidence=[], reviews=[]))
    votes = {"n_answers": 3, "n_cause": 0, "n_irrelevant": 0, "votes": {"retain": 3}, "recommendation": "retain"}
    figures = dict.fromkeys(Findings.model_fields) | {"simulated": True, "n_named": 0, "n_named_right": 0}
    for start in range(0, PANELS * PER_PANEL, PER_PANEL):
        seen = versions[start : start + PER_PANEL]
        panel = add_panel(store, audit, seen, 3)
        reviews = [Review(item_id=one.item_id, version=1, panel=panel, role="flagged", **votes) for one in seen]
        store.close_panel(panel, Findings(**figures | {"reviews": reviews}))


def add_panel(store, audit, versions, reviewers):
    key = {f"C{at}": PanelQuestion(**vars(one)) for at, one in enumerate(versions)}
    tokens = [secrets.token_hex() for _ in range(reviewers)]
    return store.add_panel(audit, "flagged-only", PanelChoices(groups=[], thirds=[]), key, tokens)


def pool_again(settings):
    with open_bank(settings, "write") as store:
        repool(store, settings.analysis)
        if not store._is_sqlite:  # the server would do this within a minute, and until then plans its queries badly
            store._run("ANALYZE")


def timed(work, *arguments):
    """Opening the bank and committing are included."""
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def just_open(settings):
    with open_bank(settings):
        pass


def time_pages(path, settings):
    with open_bank(settings) as store:
        paper = store.versions([f"B{n}" for n in range(1, QUESTIONS, QUESTIONS // PER_SITTING)])
    rows = [{"item_id": one.item_id, "key": one.key, "stem": one.stem} | one.option_texts for one in paper]
    pd.DataFrame(rows).to_csv(draft := path.with_name("draft.csv"), index=False)
    searches = [{}, {"offset": 40_000}, {"text": "B31416"}, {"text": "the"}, {"text": "patient LIKELY año"}]
    searches += [{"verdict": "flagged"}, {"verdict": "cleared", "contrast": "contrast 1"}, {"status": "withdrawn"}]
    searches += [{"topic": "Topic 7"}, {"sitting": "S700"}, {"awaiting": True}, {"drifted": True}]
    pages = {f"find_questions {one}": partial(api.find_questions, path, **one) for one in searches}
    pages |= {one.__name__: partial(one, path) for one in (api.bank_summary, api.panel_status)}
    pages |= {one.__name__: partial(one, path, "B20") for one in (api.question_history, api.question_texts)}
    pages |= {"check_paper": partial(api.check_paper, path, draft), "open_bank": partial(just_open, settings)}
    for name, page in pages.items():
        print(f"{name}: median {np.median([timed(page) for _ in range(9)]) * 1000:.1f} ms")


def audit_in_the_bank(settings, results, manifest):
    """What an audit does there: a long read, and then the recording, whose time this gives."""
    check_arrivals(settings, [])
    return timed(record_audit, settings, results, manifest)


def save_answers(settings, panel, done):
    answers = {f"C{at}": Answer(cause="no", recommendation="retain") for at in range(PER_PANEL)}
    for turn in itertools.count():
        with open_bank(settings, "write") as store:
            store.replace_answers(panel, turn % REVIEWERS + 1, answers, simulated=True)
        if done.wait(1):
            return


def time_stalls(settings, outcome):
    """A reader opens the bank again and again, while answers are saved and another process records an audit."""
    with open_bank(settings, "write") as store:
        panel = add_panel(store, 1, store.versions([f"B{n + 1}" for n in range(PER_PANEL)]), REVIEWERS)
    saver = threading.Thread(target=save_answers, args=(settings, panel, done := threading.Event()))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as other:
        recording, waits = other.submit(audit_in_the_bank, settings, outcome.results, outcome.manifest), []
        saver.start()
        while not recording.done():
            waits.append(timed(just_open, settings))
            time.sleep(0.005)
    done.set()
    saver.join()
    print(f"Recording a new sitting: {recording.result():.1f} s. A reader's longest wait: {max(waits) * 1000:.0f} ms")


def main(folder, location):
    path = simulate.write_audit(folder, {"new": simulate.exam()})
    outcome = api.run_audit(path, folder / "out", direct=True)
    path.write_text(f"bank = {json.dumps(location)}\n{path.read_text()}")
    settings = load_settings(path)
    with open_bank(settings, "create") as store:
        fill(store, settings)
    pool_again(settings)

    print(f"{QUESTIONS:,} questions, {QUESTIONS * USES * CONTRASTS:,} results")
    print(f"Reading, pooling and storing everything: {timed(pool_again, settings):.1f} s")
    print(f"Reading the export: {timed(api.export_bank, path):.1f} s")
    with serving():
        time_pages(path, settings)
        time_stalls(settings, outcome)
    print(f"Recording it again: {timed(record_audit, settings, outcome.results, outcome.manifest):.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1] if sys.argv[1:] else "bank.sqlite")

"""What the bank's and the panel's tests share: a small office with an exam, a bank and simulated reviewers."""

import json
import pickle
import re
import runpy
import sys
from copy import deepcopy
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from sqlalchemy import NullPool, create_engine, inspect

from fairbank import InputError, api, cli, ingest, simulate
from fairbank.analysis.sitting_results import analyse_sitting
from fairbank.bank import record_audit
from fairbank.bank.store.opening import locate
from fairbank.core.files import sha256
from fairbank.results import Manifest, Results
from fairbank.settings import load_settings

SOUND = {"cause": "no", "recommendation": "retain"}
UNFAIR = {
    "cause": "yes",
    "disadvantaged": "group: focal",
    "relevant": "no",
    "recommendation": "withdraw",
    "reason": "Simulated answer",
}


@cache
def exam(seed=1, item_seed=1, **design):
    """Thirty questions, of which two are grossly unfair to the focal group."""
    usual = {
        "n_reference": 2000,
        "n_focal": 1500,
        "n_items": 30,
        "n_topics": 3,
        "dif": [simulate.Dif("uniform", 0.25, 2)],
    }
    return simulate.exam(seed=seed, item_seed=item_seed, **usual | design)


PLANTED = exam().truth.query("planted").item_id.tolist()


_ANALYSED = {}


def analysed(sitting, settings):
    """Most tests record the same few sittings, so each is analysed once. Where the office lies makes no difference."""
    key = sha256(pickle.dumps(sitting)), repr(settings.model_dump(exclude={"bank", "folder"}))
    if key not in _ANALYSED:
        _ANALYSED[key] = analyse_sitting(sitting, settings)
    return deepcopy(_ANALYSED[key])


def benchmark(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / f"{name}.py"))


class Office:
    def __init__(self, folder, bank="bank.sqlite", title="Simulated exam"):
        self.folder, self.toml = folder, folder / "audit.toml"
        folder.mkdir(exist_ok=True)
        self.toml.write_text(
            f'title = "{title}"\nsittings = ["sittings/*"]\nbank = {json.dumps(str(bank))}\n\n[[contrast]]\n'
            'name = "group"\ncolumn = "group"\nreference = ["reference"]\nfocal = ["focal"]\n'
        )

    @property
    def settings(self):
        return load_settings(self.toml)

    def sitting(self, name):
        return self.folder / "sittings" / name

    def sit(self, name, seed=1, text=True, **design):
        simulate.write_sitting(self.sitting(name), exam(seed, **design), options=text)
        return self

    def set(self, old, new):
        assert old in self.toml.read_text()
        self.toml.write_text(self.toml.read_text().replace(old, new))

    def add(self, toml):
        self.toml.write_text(f"{self.toml.read_text()}\n{toml}\n")

    def items(self, sitting):
        return pd.read_csv(self.sitting(sitting) / "items.csv", dtype=str, index_col="item_id")

    def edit(self, sitting, item_ids, **cells):
        items = self.items(sitting)
        for column, value in cells.items():
            items.loc[item_ids, column] = value
        items.to_csv(self.sitting(sitting) / "items.csv")

    def rekey(self, sitting, item_id):
        self.edit(sitting, item_id, key="B" if self.items(sitting).key[item_id] == "A" else "A")

    def analyse(self):
        settings = self.settings
        sittings = [ingest.read_sitting(settings, files) for files in ingest.find_sittings(settings)]
        results = Results.concat([analysed(sitting, settings) for sitting in sittings])
        return settings, results, Manifest.of(settings, inputs={sitting.name: sitting.sources for sitting in sittings})

    def audit(self):
        return record_audit(*self.analyse())[0]

    def declare(self, answer):
        """Adds the line that the bank's refusal gives."""
        with pytest.raises(InputError, match="unclear whether it is a new sitting") as raised:
            self.audit()
        line = re.search(rf'"[^"]+" = "{answer}"', str(raised.value))[0]
        self.add(line if "[sitting_is]" in self.toml.read_text() else f"[sitting_is]\n{line}")
        return self

    def responses(self, sitting, change):
        """Rewrites the file, as a function of its frame."""
        file = self.sitting(sitting) / "responses.csv"
        change(pd.read_csv(file, dtype=str, keep_default_na=False)).to_csv(file, index=False)
        return self

    def export(self, **options):
        return api.export_bank(self.toml, **options).set_index("item_id")

    def history(self, item_id):
        return api.question_history(self.toml, item_id)

    def run(self, group, command, *arguments):
        """The exit status of `fairbank GROUP COMMAND audit.toml ARGUMENTS`."""
        with patch.object(sys, "argv", ["fairbank", group, command, *map(str, (self.toml, *arguments))]):
            try:
                cli.main()
            except SystemExit as stopped:
                return stopped.code

    def decide(self, item_id, action, *more):
        return self.run("bank", "decide", item_id, action, "--by", "The board", "--reason", "Minute 4", *more)

    def engine(self):
        return engine_of(self.settings)

    def dump(self):
        return dump(self.settings)

    def key(self, panel=1):
        """Code -> item id."""
        tables = self.dump()
        ids = {row["id"]: row["item_id"] for row in tables["versions"]}
        return {row["code"]: ids[row["version_id"]] for row in tables["panel_questions"] if row["panel_id"] == panel}


def engine_of(settings):
    return create_engine(locate(settings.bank, settings.folder), poolclass=NullPool)


def dump(settings):
    """Every row of every table, read without the product's help."""
    with engine_of(settings).connect() as bank:
        return {
            table: sorted(map(dict, bank.exec_driver_sql(f"SELECT * FROM {table}").mappings()), key=repr)
            for table in inspect(bank).get_table_names()
        }


def codes_in(pack):
    return re.findall(r'data-code="(\w+)"', pack.read_text())


def answer(pack, answers, path=None):
    """Writes the file that the pack would save, marked as simulated."""
    token = re.search(r'data-token="(\w+)"', pack.read_text())[1]
    path = path or pack.with_suffix(".json")
    path.write_text(json.dumps({"fairbank_return": 1, "token": token, "simulated": True, "answers": answers}))
    return path

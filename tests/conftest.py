import csv
import doctest
import io
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import psycopg
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=25)
settings.load_profile("seeded")
# It would also draw on the constants of whatever modules are loaded, and so on the order in which the tests have run.
providers._get_local_constants = lambda: providers._local_constants

REAL_EXAMS = Path(__file__).resolve().parents[2] / "shared" / "exams"


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a server, a browser or the clock."""
    return (yield) + 1


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def exams():
    """Real exams with figures from R. They are other people's data, so they lie beside the checkout, not in it."""
    if not REAL_EXAMS.is_dir():
        lacking("the real exams are not beside this checkout")
    return REAL_EXAMS


@pytest.fixture(scope="session")
def cases(exams):
    """Awkward inputs, which lie beside the real exams."""
    return exams.parent / "cases"


@pytest.fixture(scope="session")
def require():
    """Finds a program. Without it the test skips, except in CI, which installs them all."""

    def find(name, folders=()):
        found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
        if found is None:
            lacking(f"{name} is not installed")
        return found

    return find


@pytest.fixture(scope="session")
def run_example():
    """Runs the example in a function's docstring, in the given folder."""

    def run(function, folder):
        (example,) = doctest.DocTestFinder().find(function, globs={})
        with chdir(folder):
            failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
        assert attempted
        assert not failed

    return run


@pytest.fixture(scope="module")
def browser(require):
    """Per module, because Playwright keeps an event loop running, which would disturb Prefect."""
    from playwright.sync_api import sync_playwright

    program = require("chromium-headless-shell")  # the same engine without windows, at a third of the cost
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def firefox(require, tmp_path_factory):
    """`with firefox.opened(path) as tab` gives `tab.click`, `tab.inner_text` and `tab.evaluate`."""
    from firefox import started

    with started(require("firefox-esr"), tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.fixture
def libreoffice(require, tmp_path):
    """Opens a workbook in Calc, and gives each sheet's rows as Calc shows them."""
    program, folder = require("soffice"), tmp_path / "libreoffice"

    def sheets(workbook):
        every_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,true,false,false,-1"
        options = ["--headless", f"-env:UserInstallation={folder.as_uri()}", "--convert-to", every_sheet]
        subprocess.run([program, *options, "--outdir", folder, workbook], check=True, capture_output=True)
        return {
            path.stem.removeprefix(f"{workbook.stem}-"): list(csv.reader(io.StringIO(path.read_text("utf-8"))))
            for path in folder.glob(f"{workbook.stem}-*.csv")
        }

    return sheets


@pytest.fixture(scope="session")
def printed(require):
    """The text of each page that a tab of Chromium prints."""
    program = require("pdftotext")

    def pages(tab):
        pdf = tab.pdf(prefer_css_page_size=True)
        text = subprocess.run([program, "-layout", "-", "-"], input=pdf, check=True, capture_output=True).stdout
        return text.decode().split("\f")[:-1]

    return pages


@pytest.fixture(scope="session")
def new_database(require):
    """Starts PostgreSQL on a private socket, and gives the URL of a fresh database at each call."""
    programs = Path(require("initdb", Path("/usr/lib/postgresql").glob("*/bin"))).resolve().parent
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too long for a socket, and closed to other users
        launch = {"cwd": folder, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            os.chown(folder, 65534, -1)
            launch["user"] = 65534
        Path(folder, "password").write_text("opensesame")
        setup = ["-D", "data", "-U", "office", "--pwfile=password", "-A", "password", "-E", "UTF8", "--no-sync"]
        subprocess.run([programs / "initdb", *setup, "--no-locale"], check=True, **launch)
        start = [programs / "postgres", "-D", "data", "-k", folder, "-h", "", "-p", "5432", "-F"]
        url = f"postgresql://office:opensesame@/{{}}?host={folder}&port=5432"
        numbers = itertools.count()

        def create():
            name = f"bank{next(numbers)}"
            admin.execute(f"CREATE DATABASE {name}")
            return url.format(name)

        with subprocess.Popen(start, **launch) as server:
            try:
                with _connect(url.format("postgres"), server) as admin:
                    yield create
            finally:
                server.send_signal(signal.SIGINT)


def _connect(url, server):
    while True:
        try:
            return psycopg.connect(url, autocommit=True)
        except psycopg.OperationalError:
            assert server.poll() is None, "PostgreSQL did not start"
            time.sleep(0.05)

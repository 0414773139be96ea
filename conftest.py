"""What the tests and the docstrings' examples share."""

import gc
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "src"
# Their examples are costly, so test_demo.py and test_validation.py run them as part of their own work.
RUN_BY_TESTS = {"fairbank.api.simulations.run_demo", "fairbank.validation.study.run_validation"}
# These wait for servers and the clock, which costs nothing while the other workers still have tests.
FIRST = {"test_schedule.py", "test_flow.py"}

gc.set_threshold(100_000)  # as the command line does


def pytest_ignore_collect(collection_path):
    """Only the source has examples. A module without any is not imported, since some run when they are."""
    if collection_path.suffix == ".py" and not collection_path.name.startswith("test_"):
        return not (collection_path.is_relative_to(SOURCE) and b">>>" in collection_path.read_bytes()) or None
    return None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if item.name not in RUN_BY_TESTS]
    items.sort(key=lambda item: item.path.name not in FIRST)
    gc.freeze()  # what is loaded by now stays, so no collection need go through it again


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps the records of flow runs out of the developer's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(autouse=True)
def examples_write_to_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))

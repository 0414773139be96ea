import shutil

import pytest

from banking import Office
from fairbank import api
from serving import Reviewer, served


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    """A folder with one simulated exam, its bank and a report."""
    folder = tmp_path_factory.mktemp("audited")
    office = Office(folder / "exam").sit("May")
    api.run_audit(office.toml, folder / "reports" / "exam", direct=True)
    return folder


@pytest.fixture
def site(audited, tmp_path):
    """A copy of it, served. `exam` is the address of its page, and `toml` its settings."""
    shutil.copytree(audited, tmp_path / "office")
    with served(tmp_path / "office") as running:
        running.exam, running.toml = running.officer.exam("Simulated exam"), tmp_path / "office/exam/audit.toml"
        yield running


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "office").mkdir()
    with served(tmp_path / "office") as running:
        yield running


@pytest.fixture
def panel(site):
    """The site with a panel open, and its two reviewers as `reviewers`."""
    opened = site.officer.submit(f"{site.exam}/panels", "Open the panel", reviewers="First\r\nSecond")
    site.panel, site.handed = f"{site.exam}/panels/1", opened.handed_links
    site.reviewers = [Reviewer(link) for link in site.handed.values()]
    return site

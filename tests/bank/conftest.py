import pytest

from banking import Office


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path / "office")


@pytest.fixture(params=["sqlite", "postgresql"])
def either(request, tmp_path):
    """An office with each kind of bank."""
    bank = tmp_path / "bank.sqlite" if request.param == "sqlite" else request.getfixturevalue("new_database")()
    return Office(tmp_path / "office", bank)

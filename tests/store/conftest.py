"""Each contract runs on both of its implementations. The servers' side is marked `stack`."""

import pytest

from reelseek.settings import load_settings
from reelseek.store.opening import open_catalog


@pytest.fixture
def opened():
    """Opens a catalog from settings, and closes it after the test."""
    catalogs = []

    def opened(**settings):
        catalogs.append(open_catalog(load_settings(**settings)))
        return catalogs[-1]

    yield opened
    for catalog in catalogs:
        catalog.close()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.stack)])
def place(request, tmp_path):
    """The settings of a library that does not exist yet."""
    if request.param == "sqlite":
        return {"library": tmp_path / "library"}
    return {"library": tmp_path / "library", "database_url": request.getfixturevalue("postgres").new_database()}


@pytest.fixture
def catalog(opened, place):
    return opened(**place)

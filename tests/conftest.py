import shutil

import pytest
from hypothesis import settings
from scenes import rendered

import kinetwin
from kinetwin.synthetic import objects

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cabinet_scans(tmp_path_factory):
    """A folder with state0, state1 and truth. Tests only read it."""
    folder = tmp_path_factory.mktemp("cabinet")
    rendered(folder, objects.cabinet, views=20, size=220)
    return folder


@pytest.fixture(scope="session")
def cabinet_twin(cabinet_scans):
    return kinetwin.scan(cabinet_scans / "state0", cabinet_scans / "state1", settings=kinetwin.ScanSettings(fast=True))


@pytest.fixture(scope="session")
def small_scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    rendered(folder, objects.laptop, views=6, size=120)
    return folder


@pytest.fixture
def scans(small_scans, tmp_path):
    """A small pair of states that a test may damage."""
    return shutil.copytree(small_scans, tmp_path / "scans")

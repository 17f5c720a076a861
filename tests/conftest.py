import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import settings
from scenes import ODD_NAME, rendered

import kinetwin
from kinetwin.geometry import rigid
from kinetwin.physics.collision import with_collision_pieces
from kinetwin.synthetic import objects
from kinetwin.twin.appearance import textured
from kinetwin.twin.editing import renamed, with_simulation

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


@pytest.fixture(scope="session")
def cabinet_folder(cabinet_twin, tmp_path_factory):
    """The scanned cabinet, saved with a part of an awkward name. Tests only read it."""
    folder = tmp_path_factory.mktemp("saved") / "twin"
    kinetwin.save_twin(renamed(cabinet_twin, "part_1", ODD_NAME), folder)
    return folder


@pytest.fixture(scope="session")
def lamp():
    """A designed chain, turned so that no axis is plain, with its textures and collision pieces."""
    twin, T = objects.lamp(np.random.default_rng(0)), rigid.turn_about(np.zeros(3), [0.1, 0.2, 0.7])
    joints = [
        j.model_copy(update={key: tuple(rigid.rotate(T, np.array(getattr(j, key)))) for key in ("axis", "origin")})
        for j in twin.joints
    ]
    parts = {name: mesh.moved(T) for name, mesh in twin.parts.items()}
    twin = replace(twin, parts=parts, joints=joints, states=[twin.opened(0), twin.opened(0.5)])
    return with_collision_pieces(with_simulation(textured(twin), pieces=4))

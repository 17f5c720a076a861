"""The twin folder: what others read in it, and how it comes to be on disk."""

import json
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np
import pytest
import yourdfpy

from kinetwin import InputError, load_twin, save_twin
from kinetwin.synthetic import objects
from kinetwin.twin import store


@pytest.fixture
def lamp():
    twin = objects.lamp(np.random.default_rng(0))
    return replace(twin, states=[twin.opened(0), twin.opened(0.5)])


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_moved_folder_reads_back(cabinet_twin, tmp_path):
    save_twin(cabinet_twin, tmp_path / "a")
    twin = load_twin((tmp_path / "a").rename(tmp_path / "b"))
    assert (twin.joints, twin.states, twin.settings) == (
        cabinet_twin.joints,
        cabinet_twin.states,
        cabinet_twin.settings,
    )
    for name, mesh in cabinet_twin.parts.items():
        assert np.array_equal(twin.parts[name].faces, mesh.faces)
        assert np.allclose(twin.parts[name].vertices, mesh.vertices, atol=1e-6)
        assert np.allclose(twin.parts[name].colours, mesh.colours, atol=0.01)


def test_a_twin_stored_in_format_1_opens():
    twin = load_twin(Path(__file__).parent / "data" / "twin-format-1")
    (joint,) = twin.joints
    assert (joint.type, joint.axis, joint.upper, joint.support.matched_share) == ("revolute", (0, -1, 0), 1.5, 0.9)
    assert twin.posed(twin.states[1])["lid"].vertices[:, 2].max() == pytest.approx(0.1 + 0.2 * np.sin(1.5), abs=0.002)


def test_another_reader_poses_the_urdf_alike(lamp, tmp_path):
    save_twin(lamp, tmp_path / "twin")
    urdf = yourdfpy.URDF.load(str(tmp_path / "twin/model.urdf"))
    urdf.update_cfg(lamp.states[1])
    points = np.concatenate([mesh.vertices for mesh in lamp.posed(lamp.states[1]).values()])
    assert np.allclose(urdf.scene.bounds, [points.min(0), points.max(0)], atol=1e-5)


def test_mujoco_shows_the_meshes_and_drives_each_joint_to_its_limit(cabinet_twin, tmp_path):
    save_twin(cabinet_twin, tmp_path / "twin")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "twin/model.urdf"))
    data = mujoco.MjData(model)
    data.qfrc_applied = 2 * model.dof_damping
    mujoco.mj_step(model, data, nstep=2500)
    assert model.nmesh == len(cabinet_twin.parts)
    for joint in cabinet_twin.joints:
        assert data.joint(joint.name).qpos[0] == pytest.approx(joint.upper, abs=0.01)


def test_names_stay_text(lamp, tmp_path):
    name = '../<b>&"1 tür'
    parts = dict(zip(["base", "lower_arm", name], lamp.parts.values(), strict=True))
    save_twin(
        replace(lamp, parts=parts, joints=[lamp.joints[0], lamp.joints[1].model_copy(update={"child": name})]),
        tmp_path / "t",
    )
    assert name in yourdfpy.URDF.load(str(tmp_path / "t/model.urdf")).link_map
    assert name in load_twin(tmp_path / "t").parts
    assert len(list((tmp_path / "t/meshes").iterdir())) == 3


def test_only_a_twin_is_replaced_and_only_when_asked(lamp, tmp_path):
    save_twin(lamp, tmp_path / "twin")
    with pytest.raises(InputError, match="--overwrite"):
        save_twin(lamp, tmp_path / "twin")
    for other in tmp_path, tmp_path / "twin/twin.json":
        with pytest.raises(InputError, match="is not a twin"):
            save_twin(lamp, other, overwrite=True)


def test_overwriting_drops_the_old_meshes_and_keeps_the_users_files(lamp, tmp_path):
    save_twin(objects.cabinet(np.random.default_rng(0)), tmp_path / "twin")
    (tmp_path / "twin/meshes/notes.txt").write_text("mine")
    save_twin(lamp, tmp_path / "twin", overwrite=True)
    save_twin(lamp, tmp_path / "fresh")
    assert contents(tmp_path / "twin") == contents(tmp_path / "fresh") | {Path("meshes/notes.txt"): b"mine"}


@pytest.mark.parametrize("moment", ["writing", "swapping"])
def test_an_interruption_leaves_the_old_twin_and_nothing_else(lamp, tmp_path, monkeypatch, moment):
    save_twin(objects.laptop(np.random.default_rng(0)), tmp_path / "twin")
    before, rename = contents(tmp_path), Path.rename

    def interrupt(*_):
        raise KeyboardInterrupt

    if moment == "writing":
        monkeypatch.setattr(store, "urdf_text", interrupt)
    else:
        monkeypatch.setattr(Path, "rename", lambda path, to: interrupt() if path.name == "new" else rename(path, to))
    with pytest.raises(KeyboardInterrupt):
        save_twin(lamp, tmp_path / "twin", overwrite=True)
    assert contents(tmp_path) == before
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "twin.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="needs a newer Kinetwin"):
        load_twin(tmp_path)

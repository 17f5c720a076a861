"""The twin folder: what others read in it, and how it comes to be on disk."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scenes import contents

import kinetwin
from kinetwin import InputError, load_twin, save_twin
from kinetwin.cli import main
from kinetwin.outputs import staging
from kinetwin.storage import saving


def test_a_moved_folder_reads_back(cabinet_twin, tmp_path):
    save_twin(cabinet_twin, tmp_path / "a")
    twin = load_twin((tmp_path / "a").rename(tmp_path / "b"))
    assert [frame.jpeg for frame in twin.frames] == [frame.jpeg for frame in cabinet_twin.frames]
    assert (twin.joints, twin.states, twin.settings) == (
        cabinet_twin.joints,
        cabinet_twin.states,
        cabinet_twin.settings,
    )
    for name, mesh in cabinet_twin.parts.items():
        assert np.array_equal(twin.parts[name].faces, mesh.faces)
        assert np.allclose(twin.parts[name].vertices, mesh.vertices, atol=1e-6)
        assert np.allclose(twin.parts[name].colours, mesh.colours, atol=0.01)
        assert np.array_equal(twin.parts[name].texture.image, mesh.texture.image)
        assert np.allclose(twin.parts[name].texture.uv, mesh.texture.uv, atol=1e-6)
        volumes = ([hull.volume for hull in one.hulls[name]] for one in (twin, cabinet_twin))
        assert np.allclose(*volumes, atol=1e-6)


def test_a_twin_stored_in_format_1_opens():
    twin = load_twin(Path(__file__).parent / "data" / "twin-format-1")
    (joint,) = twin.joints
    assert (joint.type, joint.axis, joint.upper, joint.support.matched_share) == ("revolute", (0, -1, 0), 1.5, 0.9)
    assert twin.posed(twin.states[1])["lid"].vertices[:, 2].max() == pytest.approx(0.1 + 0.2 * np.sin(1.5), abs=0.002)


def test_a_complete_twin_in_format_1_opens_whole_and_is_exported_with_nothing_lost(tmp_path):
    old = load_twin(
        folder := shutil.copytree(Path(__file__).parent / "data" / "twin-format-1-complete", tmp_path / "a")
    )
    assert [len(old.hulls[name]) for name in old.parts] == [6, 3] and all(mesh.texture for mesh in old.parts.values())
    assert (len(old.frames), len(old.splats.means), round(np.degrees(old.joints[0].upper), 1)) == (6, 4452, 88.2)
    before = contents(folder)
    assert main(["export", str(folder)]) == 0
    new = load_twin(folder)
    assert (new.joints, new.states, len(new.frames)) == (old.joints, old.states, 6)
    assert np.allclose(new.splats.means, old.splats.means) and kinetwin.check(folder).passes
    assert np.array_equal(new.parts["base"].texture.image, old.parts["base"].texture.image)
    # Nothing says whether its files were changed by hand, so all are kept but for those that show the room.
    left = set(contents(folder).values())
    assert {path.parts[0] for path, data in before.items() if data not in left} == {"frames", "report.html"}


@pytest.mark.parametrize("path", ["frames/0.jpg", "meshes"])
def test_a_link_that_leads_out_is_refused(cabinet_folder, tmp_path, path):
    folder = shutil.copytree(cabinet_folder, tmp_path / "twin")
    (folder / path).symlink_to((folder / path).rename(tmp_path / "outside"))
    with pytest.raises(InputError, match="a link leads out"):
        load_twin(folder)


def test_a_twin_stored_without_textures_or_collision_shapes_gains_them(tmp_path):
    save_twin(load_twin(Path(__file__).parent / "data" / "twin-format-1"), tmp_path / "twin")
    assert kinetwin.check(tmp_path / "twin").passes


def test_only_a_twin_is_replaced_and_only_when_asked(lamp, tmp_path):
    save_twin(lamp, tmp_path / "twin")
    with pytest.raises(InputError, match="--overwrite"):
        save_twin(lamp, tmp_path / "twin")
    for other in tmp_path, tmp_path / "twin/twin.json":
        with pytest.raises(InputError, match="is not a twin"):
            save_twin(lamp, other, overwrite=True)


def test_overwriting_drops_the_old_meshes_and_keeps_the_users_files(lamp, cabinet_folder, tmp_path):
    shutil.copytree(cabinet_folder, tmp_path / "twin")
    (tmp_path / "twin/meshes/notes.txt").write_text("mine")
    save_twin(lamp, tmp_path / "twin", overwrite=True)
    save_twin(lamp, tmp_path / "fresh")
    assert contents(tmp_path / "twin") == contents(tmp_path / "fresh") | {Path("meshes/notes.txt"): b"mine"}


@pytest.mark.parametrize("moment", ["writing", "swapping"])
def test_an_interruption_leaves_the_old_twin_and_nothing_else(lamp, cabinet_folder, tmp_path, monkeypatch, moment):
    shutil.copytree(cabinet_folder, tmp_path / "twin")
    before = contents(tmp_path)

    def interrupt(*_):
        raise KeyboardInterrupt

    if moment == "writing":
        monkeypatch.setitem(saving.EXPORTERS, "model.xml", interrupt)
    else:
        monkeypatch.setattr(staging, "merge", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_twin(lamp, tmp_path / "twin", overwrite=True)
    assert contents(tmp_path) == before
    assert [path.name for path in tmp_path.iterdir()] == ["twin"]


@pytest.mark.parametrize("command", [["view"], ["check"], ["export"], ["edit", "--mass", "1"]])
def test_a_newer_format_is_refused(tmp_path, capsys, command):
    (tmp_path / "twin.json").write_text(json.dumps({"format_version": 2}))
    assert main([*command, str(tmp_path)]) == 2
    assert "needs a newer Kinetwin" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"meshes/base_0.obj"', '"../elsewhere.obj"', "leads out of"),
        ('"frames/0.jpg"', '"/etc/hostname"', "leads out of"),
        ('"parent": "base"', '"parent": "nobody"', "does not hang"),
        ('"meshes/base_0.obj"', '"model.xml"', "missing or damaged"),
        ('"meshes/base_0.png"', '"model.xml"', "missing or damaged"),
        ('"frames/0.jpg"', '"model.xml"', "not the JPEG"),
        ('"part_2"', '"a\\u0000"', "not a line of text"),
        ('"lower": 0.0', '"lower": 9.0', "above its upper"),
        ('"name": "joint_1"', '"name": "hinge"', "'joint_1', which is no joint"),
        ('"name": "joint_1"', '"name": "joint_2"', "one name"),
        *(('"seed": 0', f'"seed": {"[" * depth}{"]" * depth}', "not a twin's") for depth in (400, 100_000)),
    ],
    ids=lambda value: value[:24],
)
def test_a_damaged_description_is_refused(cabinet_folder, tmp_path, old, new, cause):
    path = shutil.copytree(cabinet_folder, tmp_path / "twin") / "twin.json"
    path.write_text(path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        load_twin(path.parent)

"""What a user changes in a twin's folder is taken up, or kept."""

import json
import shutil

import mujoco
import numpy as np
import pytest
from scenes import assert_whole, contents

from kinetwin import InputError, load_twin, save_twin
from kinetwin.cli import main
from kinetwin.outputs.ledger import LEDGER


@pytest.fixture(scope="module")
def saved(lamp, tmp_path_factory):
    save_twin(lamp, folder := tmp_path_factory.mktemp("hand") / "twin")
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "twin")


def change_manifest(folder, change):
    document = json.loads((folder / "twin.json").read_bytes())
    change(document)
    (folder / "twin.json").write_text(json.dumps(document), encoding="utf-8-sig")


def exported(folder, *options):
    assert main(["export", str(folder), *options]) == 0
    return mujoco.MjModel.from_xml_path(str(folder / "model.xml"))


def test_an_untouched_twin_needs_no_copies(folder):
    assert main(["edit", str(folder), "--rename", "base", "foot"]) == 0
    assert_whole(folder)


@pytest.mark.parametrize("path", ["model.xml", "model.urdf", "model.glb", "twin.json", "meshes/base_0.mtl"])
def test_each_change_to_a_file_is_kept_and_told(folder, capsys, path):
    for number in 1, 2:
        (folder / path).write_bytes(mine := (folder / path).read_bytes() + b" " * number)
        exported(folder)
        assert contents(folder / f"backup-{number}").popitem()[1] == mine
        assert f"backup-{number} of what may have been made or changed by hand: {path}" in capsys.readouterr().err


def test_a_file_whose_name_a_rename_takes_is_kept(folder):
    (folder / "meshes/foot_0.obj").write_text("mine")
    (folder / "meshes/foot_0.png").mkdir()
    (folder / "meshes/foot_0.png/a").write_text("mine too")
    assert main(["edit", str(folder), "--rename", "base", "foot"]) == 0
    assert sorted(contents(folder / "backup-1").values()) == [b"mine", b"mine too"]
    assert load_twin(folder).base == "foot"


def test_a_ledger_or_a_link_never_leads_a_deletion_outside(lamp, folder, tmp_path):
    outside = (folder / "collision").rename(tmp_path / "outside")
    (folder / "collision").symlink_to(outside)
    ledger, before = json.loads((folder / LEDGER).read_bytes()), contents(outside)
    sha256 = ledger["collision/base_0_piece0.obj"]
    (folder / LEDGER).write_text(
        json.dumps(ledger | {f"{one}/base_0_piece0.obj": sha256 for one in ("../outside", outside)})
    )
    save_twin(lamp, folder, overwrite=True)
    assert contents(outside) == before and (folder / "backup-1/collision").is_symlink()
    assert load_twin(folder).hulls


def test_a_mesh_from_a_modelling_program_is_taken_up_with_new_collision_pieces(folder):
    corners = "".join(f"v {x} {y} {z}\n" for x in (-0.3, 0.3) for y in (-0.2, 0.2) for z in (-0.1, 0))
    quads = [(1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4)]
    faces = "".join(f"f {' '.join(f'{index - 9}//1' for index in quad)}\r\n" for quad in quads)
    (folder / "meshes/base_0.obj").write_text(f"# by hand\no Cube\n{corners}vn 0 0 1\ns off\n{faces}")
    exported(folder)
    twin = load_twin(folder)
    assert twin.parts["base"].volume() == pytest.approx(0.024)
    assert np.ptp(np.vstack([hull.vertices for hull in twin.hulls["base"]]), axis=0) == pytest.approx(
        [0.6, 0.4, 0.1], abs=0.01
    )


def test_a_corrected_hinge_is_taken_up_and_leaves_its_part_in_place(lamp, folder):
    origin = (np.array(lamp.joints[1].origin) + 0.01).tolist()
    change_manifest(folder, lambda d: d["joints"][1].update(origin=origin, axis=[0, 2, 0], upper=0.5))
    joint, twin = exported(folder).joint(lamp.joints[1].name), load_twin(folder)
    assert (*joint.axis, joint.range[1], *twin.joints[1].origin) == pytest.approx((0, 1, 0, 0.5, *origin))
    assert '<axis xyz="0 1 0"' in (folder / "model.urdf").read_text()
    assert np.allclose(twin.parts["upper_arm"].vertices, lamp.parts["upper_arm"].vertices, atol=1e-5)


def test_a_parts_mass_is_taken_up_and_outlasts_edits(folder):
    before = exported(folder, "--mass", "3").body_mass[1:]
    change_manifest(folder, lambda d: d["parts"][2].update(mass_kg=5))
    assert exported(folder).body_mass[1:] == pytest.approx([*before[:2], 5])
    assert main(["edit", str(folder), "--merge", "upper_arm", "lower_arm", "--rename", "lower_arm", "arm"]) == 0
    assert exported(folder).body_mass[1:] == pytest.approx([before[0], before[1] + 5])
    assert exported(folder, "--mass", "1").body_mass.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"axis": [0, 0, 0]}, "no direction"), ({"origin": [1e300, 0, 0]}, "is beyond")]
)
def test_a_joint_that_cannot_be_is_refused(folder, changes, cause):
    change_manifest(folder, lambda d: d["joints"][0].update(changes))
    with pytest.raises(InputError, match=cause):
        load_twin(folder)

"""Correcting a twin."""

import shutil
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import FAST, ODD_NAME, assert_joints, contents, surfels_on

import kinetwin
from kinetwin import InputError, load_twin
from kinetwin.cli import main
from kinetwin.geometry import rigid
from kinetwin.kinematics.tree import Support
from kinetwin.splats.gaussians import Gaussians
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin import editing
from kinetwin.units import amount, parse_amount


@pytest.fixture
def folder(cabinet_folder, tmp_path):
    return shutil.copytree(cabinet_folder, tmp_path / "twin")


def test_every_export_follows_an_edit(folder):
    before, (door,) = contents(folder), [joint for joint in load_twin(folder).joints if joint.name == "joint_3"]
    edits = ["--rename", ODD_NAME, "top left", "--rename", "joint_3", "hinge", "--limits", "joint_3", "-5deg", "100°"]
    assert main(["edit", str(folder), *edits, "--mass", "12", "--drop", "part_2"]) == 0
    twin, after = load_twin(folder), contents(folder)
    assert list(twin.parts) == ["base", "top left", "part_3", "part_4"]
    assert twin.states[1]["hinge"] == door.upper
    assert "mass" not in twin.assumed
    assert all(after[path] != data for path, data in before.items() if path.stem in ("model", "report"))
    assert not any("part_2" in path.name or "tur" in path.name for path in after)
    model = mujoco.MjModel.from_xml_path(str(folder / "model.xml"))
    assert model.body_mass.sum() == pytest.approx(12)
    assert np.degrees(model.joint("hinge").range) == pytest.approx([-5, 100])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "Name something"),
        (["--mass", "5", "--rename", "lid", "top"], "Choose from: base"),
        (["--rename", "part_2", "base"], "is taken"),
        (["--rename", "part_2", "a\nb"], "one line"),
        (["--rename", "joint_1", "1 a"], "part_1_a"),
        (["--limits", "joint_3", "0", "90"], "deg"),
        (["--limits", "joint_1", "0", "90deg"], "mm"),
        (["--limits", "joint_3", "10deg", "90deg"], "holds 0"),
        (["--type", "joint_1", "ball"], "revolute, prismatic"),
        (["--drop", "base"], "no moving part"),
        (["--merge", "part_2", "part_2"], "or is it"),
        (["--size", "nan"], "--size"),
        (["--mass", "0"], "--mass"),
    ],
)
def test_a_failed_edit_names_the_cause_and_changes_nothing(folder, capsys, options, cause):
    before = contents(folder.parent)
    assert main(["edit", str(folder), *options]) == 2
    assert cause in capsys.readouterr().err
    assert contents(folder.parent) == before


def test_export_keeps_its_options_and_can_leave_the_twin_alone(lamp, tmp_path):
    kinetwin.save_twin(lamp, tmp_path / "a")
    assert main(["export", str(tmp_path / "a"), "--free-base", "--mass", "2"]) == 0
    before = contents(tmp_path / "a")
    assert main(["export", str(tmp_path / "a"), "--density", "900", "--pieces", "1", "-o", str(tmp_path / "b")]) == 0
    twin = load_twin(tmp_path / "b")
    assert (twin.simulation.free_base, twin.simulation.mass, len(twin.hulls["upper_arm"])) == (True, None, 1)
    assert contents(tmp_path / "a") == before


@pytest.mark.parametrize("order", [1, -1])
def test_a_hinge_taken_for_a_slide_is_refitted_to_the_capture(small_scans, order):
    truth, settings = load_twin(small_scans / "truth"), kinetwin.ScanSettings(fast=True, joints="prismatic", faces=2000)
    wrong = kinetwin.scan(*sorted(small_scans.glob("state*"))[::order], settings=settings)
    right = editing.with_type(wrong, "joint_1", "revolute")
    assert_joints(right, replace(truth, states=truth.states[::order]), degrees=1, metres=0.005)
    assert wrong.joints[0].support.is_weak and not right.joints[0].support.is_weak
    assert editing.with_type(right, "joint_1", "prismatic").joints == wrong.joints


def test_a_weak_joint_is_still_weak_once_its_type_is_changed_back(cabinet_twin):
    weak = Support(matched_share=0.9, type_margin=1.5, is_weak=True)  # as for a hinge in the air
    joints = [joint.model_copy(update={"support": weak}) for joint in cabinet_twin.joints]
    twin = replace(cabinet_twin, joints=joints, hulls={})
    hinge = next(joint.name for joint in joints if joint.type == "revolute")
    assert editing.with_type(editing.with_type(twin, hinge, "prismatic"), hinge, "revolute").joints == joints


def test_an_edit_returns_collision_pieces_that_fit_it(lamp, small_scans):
    sized = kinetwin.scan(*sorted(small_scans.glob("state*")), settings=replace(FAST, size=2, faces=1000))
    for twin in editing.resized(lamp, 2), editing.merged(lamp, "upper_arm", "base"), sized:
        for name, mesh in twin.parts.items():
            reach = np.ptp(np.vstack([hull.vertices for hull in twin.hulls[name]]), axis=0)
            assert reach == pytest.approx(np.ptp(mesh.vertices, axis=0), abs=0.05 * twin.size_m)


def test_the_size_has_one_limit(lamp):
    assert kinetwin.ScanSettings(size=45).size == pytest.approx(editing.resized(replace(lamp, hulls={}), 45).size_m)
    for too_large in lambda: kinetwin.ScanSettings(size=51), lambda: editing.resized(lamp, 51):
        with pytest.raises(InputError, match="to 50"):
            too_large()


def test_a_merged_part_keeps_its_look_and_its_splats_and_hands_over_its_children(lamp):
    bodies = [surfels_on(mesh, 0.02) for mesh in lamp.parts.values()]
    parts = np.repeat(range(3), [len(body) for body in bodies])
    lamp = replace(lamp, splats=Gaussians.on_surface(bodies[0].joined(bodies), parts, 0.02, "cpu").splats())
    twin = editing.merged(lamp, "lower_arm", "base")
    assert [(joint.parent, joint.child) for joint in twin.joints] == [("base", "upper_arm")]
    assert np.array_equal(twin.splats.parts, parts // 2)
    assert len(editing.dropped(lamp, "lower_arm").splats.means) == len(bodies[0])
    for old, faces in (lamp.parts["base"], slice(None, 10)), (lamp.parts["lower_arm"], slice(-10, None)):
        colours = (mesh.texture.at(mesh.texture.uv[faces].mean(1)) for mesh in (old, twin.parts["base"]))
        assert np.allclose(*colours, atol=0.02)


def test_a_resized_twin_still_lies_on_its_capture(cabinet_twin):
    small = editing.resized(cabinet_twin, 0.2)
    assert small.size_m == pytest.approx(0.2)
    hinges = (one.joints[-1].support.pivot_std_m / one.size_m for one in (small, cabinet_twin))
    assert next(hinges) == pytest.approx(next(hinges))
    scenes = [(one, Mesh.joined(list(one.posed(one.states[1]).values()))) for one in (small, cabinet_twin)]
    assert np.allclose(*(rigid.apply(one.world_from_model, mesh.vertices) for one, mesh in scenes))
    assert np.mean(np.equal(*(draw(mesh, one.frames[-1].camera).colour for one, mesh in scenes))) > 0.999


@given(st.sampled_from(["revolute", "prismatic"]), st.floats(-7, 7), st.text(max_size=12))
def test_amounts_read_back_and_other_text_is_refused(joint_type, value, text):
    assert parse_amount(joint_type, amount(joint_type, value, 6)) == pytest.approx(value, abs=1e-7)
    with pytest.raises(InputError):
        parse_amount(joint_type, f"{value} x{text}")

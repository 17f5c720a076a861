"""Known joints, recovered from rendered captures."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scenes import FAST, assert_joints, joint_errors, rendered, scanned, surfels_on, write_ply
from scipy.spatial import KDTree

import kinetwin
from kinetwin.captures.reading import read_states
from kinetwin.geometry import rigid
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import families, joinery, objects
from kinetwin.synthetic.filming import mottled
from kinetwin.synthetic.recording import choose_states


def in_world(twin, state=0):
    return [mesh.moved(twin.world_from_model) for mesh in twin.posed(twin.states[state]).values()]


def farthest_from(truth, twin):
    """How far the twin's surface strays from the true one."""
    rng = np.random.default_rng(0)
    true = KDTree(Mesh.joined(in_world(truth)).surfels(300_000, rng).points)
    return true.query(Mesh.joined(in_world(twin)).surfels(5000, rng).points)[0].max()


def test_doors_and_drawers_are_found_with_no_count_given(cabinet_twin, cabinet_scans):
    assert_joints(cabinet_twin, kinetwin.load_twin(cabinet_scans / "truth"), degrees=0.1, metres=0.001)
    assert not any(joint.support.is_weak for joint in cabinet_twin.joints)


def test_each_mesh_lies_on_one_true_part(cabinet_twin, cabinet_scans):
    rng = np.random.default_rng(0)
    true = [
        KDTree(mesh.surfels(100_000, rng).points) for mesh in in_world(kinetwin.load_twin(cabinet_scans / "truth"), 1)
    ]
    for mesh in in_world(cabinet_twin, 1):
        points = mesh.surfels(2000, rng).points
        assert max(np.mean(part.query(points)[0] < 0.015) for part in true) > 0.95


def test_the_model_stands_upright_on_its_origin_and_faces_x(cabinet_twin, cabinet_scans):
    truth = kinetwin.load_twin(cabinet_scans / "truth")
    assert np.allclose(cabinet_twin.world_from_model, truth.world_from_model, atol=0.02)


def test_zero_is_shut_whichever_state_comes_first(small_scans):
    twin = kinetwin.scan(small_scans / "state1", small_scans / "state0", settings=FAST)
    (joint,) = twin.joints
    assert twin.states == [{joint.name: joint.upper}, {joint.name: 0}]
    assert joint.lower == 0 < joint.upper


def test_the_same_seed_gives_the_same_twin(small_scans):
    one, two = scanned(small_scans), scanned(small_scans)
    assert one.joints == two.joints
    assert np.array_equal(one.parts["base"].vertices, two.parts["base"].vertices)


def alternating(twin, usual):
    return [{joint.name: usual[(i + flip) % 2][joint.name] for i, joint in enumerate(twin.joints)} for flip in (0, 1)]


CASES = {
    "equal drawers, fully shut": (objects.chest, lambda twin, usual: [twin.opened(0), usual[1]], {}),
    "equal drawers that trade places": (partial(objects.chest, rows=2), alternating, {}),
    "a door opened flat back": (
        objects.cabinet,
        lambda twin, _: [twin.opened(0), twin.opened(0) | {"left_door_joint": 3.1}],
        {},
    ),
    "a door ajar": (objects.cabinet, lambda twin, _: [twin.opened(0), twin.opened(0) | {"left_door_joint": 0.1}], {}),
    "a box that fits itself four ways": (objects.cabinet, None, {"unaligned": True}),
    "a lid that shows more than its base": (objects.laptop, None, {"unaligned": True, "seed": 3}),
}


@pytest.mark.parametrize("case", [pytest.param(one, marks=[pytest.mark.slow] * ("four ways" in one)) for one in CASES])
def test_hard_cases(tmp_path, case):
    make, states, options = CASES[case]
    truth = rendered(tmp_path, make, states, views=20, size=200, **options)
    assert_joints(scanned(tmp_path), truth, degrees=0.5, metres=0.003)


def test_pieces_that_move_as_one_are_one_part_even_apart(tmp_path):
    def states(twin, _):
        return [twin.opened(0), twin.opened(0) | {"drawer_0_0_joint": 0.15, "drawer_2_0_joint": 0.15}]

    rendered(tmp_path, objects.chest, states, views=16, size=180)
    (joint,) = scanned(tmp_path).joints
    assert joint.type == "prismatic"
    assert joint.upper == pytest.approx(0.15, abs=0.001)


@pytest.mark.parametrize(("is_same_surface", "travels_m"), [(True, [0.1, 0.2]), (False, [0.1])])
def test_a_bit_of_a_wall_that_fits_a_bit_of_a_part_is_no_part_unless_its_grain_agrees(
    tmp_path, is_same_surface, travels_m
):
    """Stereo can lose a bit of a wall in one state, and add a bit to a part in the other."""

    def block(x, y, z=(0.1, 0.5)):
        return mottled(joinery.box(x, y, z, (0.7, 0.6, 0.5)), 0.03)

    def blocks(strip, rng):
        chest = objects.chest(rng, rows=2)
        base = Mesh.joined([block((-0.3, 0), (-0.6, 0.3), (0, 0.1)), block((-0.3, 0), (-0.6, -0.3))])
        parts = base, block((-0.2, 0.1), (-0.24, 0.3)), strip
        return replace(chest, parts=dict(zip(chest.parts, parts, strict=True)))

    def states(twin, _):
        return [twin.opened(0), dict(zip(twin.opened(0), [0.1, 0.2], strict=True))]

    strip = block((-0.02, 0), (-0.3, -0.24))
    other = block((0.98, 1), (-0.3, -0.24)).moved(rigid.transform(translation=np.array([-1.0, 0, 0])))
    for folder, own in (tmp_path, strip), (tmp_path / "other", strip if is_same_surface else other):
        rendered(folder, partial(blocks, own), states, views=16, size=240)
    shutil.copytree(tmp_path / "other/state1", tmp_path / "state1", dirs_exist_ok=True)
    assert sorted(joint.upper for joint in scanned(tmp_path).joints) == pytest.approx(travels_m, abs=0.005)


def test_a_blank_wall_that_bulges_in_one_state_is_no_drawer(tmp_path):
    def bulged(height_m, rng):
        chest, wall = (
            objects.chest(rng, rows=2),
            mottled(joinery.box((-0.6, -0.3), (-0.5, 0.5), (0, 1), (1, 1, 1)), 0.03),
        )
        rise = np.interp(rigid.length(wall.vertices - [-0.6, 0, 0.5]), (0.25, 0.45), (height_m, 0))
        wall = Mesh(
            wall.vertices - np.outer(rise * (wall.vertices[:, 0] < -0.59), [1, 0, 0]),
            wall.faces,
            0 * wall.colours + 0.7,
        )
        return replace(chest, parts=chest.parts | {"base": Mesh.joined([chest.parts["base"], wall])})

    truth = rendered(tmp_path, partial(bulged, 0), views=16, size=200, noise_mm=3)
    rendered(tmp_path / "other", partial(bulged, 0.03), views=16, size=200, noise_mm=3)
    shutil.copytree(tmp_path / "other/state1", tmp_path / "state1", dirs_exist_ok=True)
    assert_joints(scanned(tmp_path), truth, degrees=1, metres=0.005)


def test_the_object_is_cut_from_floor_and_clutter(tmp_path):
    truth = rendered(tmp_path, objects.cabinet, views=20, size=220, clutter=True, unaligned=True, noise_mm=1)
    twin = scanned(tmp_path)
    assert_joints(twin, truth, degrees=0.5, metres=0.005)
    found, true = (
        rigid.apply(rigid.invert(truth.world_from_model), Mesh.joined(in_world(t)).vertices) for t in (twin, truth)
    )
    assert np.allclose([found.min(0), found.max(0)], [true.min(0), true.max(0)], atol=0.015)


def test_one_view_a_state_with_an_arm_in_the_second(tmp_path):
    options = {
        "states": lambda twin, _: [twin.opened(0.8), twin.opened(0.6)],
        "views": 1,
        "clutter": True,
        "noise_mm": 1,
    }
    truth = rendered(tmp_path, objects.laptop, **options)

    def held(rng):
        twin = objects.laptop(rng)
        arm = joinery.rod((0.0, 0.1, 0.05), (0.05, 0.17, 0.1), 0.02, (0.9, 0.7, 0.6))
        return replace(twin, parts=twin.parts | {"base": Mesh.joined([twin.parts["base"], arm])})

    rendered(tmp_path / "held", held, **options)
    shutil.copytree(tmp_path / "held/state1", tmp_path / "state1", dirs_exist_ok=True)
    twin = scanned(tmp_path)
    assert_joints(twin, truth, degrees=1, metres=0.01)
    assert farthest_from(truth, twin) < 0.015


@pytest.mark.parametrize(
    "with_extras", [pytest.param(False, marks=pytest.mark.slow), True], ids=["bare", "with colour and normals"]
)
@pytest.mark.slow
def test_clouds_scanned_all_round(tmp_path, with_extras):
    laptop = objects.laptop(np.random.default_rng(0))
    truth = replace(laptop, states=[laptop.opened(0.4), laptop.opened(0.8)])
    for index in range(2):
        cloud = surfels_on(Mesh.joined(in_world(truth, index)), 0.004, seed=index)
        write_ply(tmp_path / f"state{index}.ply", cloud.points, *((cloud.colours, cloud.normals) * with_extras))
    assert_joints(scanned(tmp_path), truth, degrees=1, metres=0.004)


@pytest.mark.slow
def test_clouds_each_in_their_own_cameras_frame(tmp_path):
    def states(twin, _):
        return [twin.opened(0), twin.opened(0) | {"left_door_joint": 0.6}]

    truth = rendered(tmp_path / "views", objects.cabinet, states, views=1, size=160)
    views = [capture.views[0] for capture in read_states([tmp_path / "views/state0", tmp_path / "views/state1"])]
    T_camera_world = rigid.invert(views[0].camera.T_world_camera)
    for index, view in enumerate(views):
        points = rigid.apply(
            rigid.turn_about(np.zeros(3), [0.1 * index, 0.2 * index, 0]) @ T_camera_world, view.points()
        )
        write_ply(tmp_path / f"state{index}.ply", points, view.colour[view.keep] / 255)
    truth = replace(truth, world_from_model=T_camera_world @ truth.world_from_model)
    twin = scanned(tmp_path)
    assert_joints(twin, truth, degrees=2, metres=0.02)
    assert twin.world_from_model[:3, 2] @ truth.world_from_model[:3, 2] > 0.999


def test_a_hint_overrules_the_type_and_the_joint_is_marked_weak(small_scans):
    (joint,) = scanned(small_scans, replace(FAST, joints="prismatic")).joints
    assert joint.type == "prismatic"
    assert joint.support.is_weak and joint.support.type_margin < 0


def swivelling_lamp(rng):
    twin = objects.lamp(rng)
    return replace(twin, joints=[twin.joints[0], twin.joints[1].model_copy(update={"axis": (0, 0, 1)})])


@pytest.mark.parametrize("make", [objects.lamp, swivelling_lamp], ids=["parallel axes", "crossed axes"])
def test_a_chain_becomes_a_tree(tmp_path, make):
    truth = rendered(tmp_path, make, views=20, size=300)
    assert_joints(scanned(tmp_path), truth, degrees=0.5)


@pytest.mark.slow
def test_each_state_may_move_other_parts(tmp_path):
    def states(twin, _):
        door, drawer = "left_door_joint", "right_drawer_joint"
        return [twin.opened(0) | some for some in ({door: 0.5}, {door: 1.2}, {door: 0.5, drawer: 0.2}, {drawer: 0.1})]

    truth = rendered(tmp_path, objects.cabinet, states, views=16, size=180)
    twin = scanned(tmp_path)
    assert_joints(twin, truth)
    assert sorted(joint.upper for joint in twin.joints) == pytest.approx([0.2, 1.2], abs=0.003)


def test_a_hint_caps_the_joints_of_all_states_together(tmp_path):
    def states(twin, _):
        return [twin.opened(0) | some for some in ({}, {"left_door_joint": 1.0}, {"right_drawer_joint": 0.2})]

    rendered(tmp_path, objects.cabinet, states, views=10, size=140)
    assert len(scanned(tmp_path, kinetwin.ScanSettings(fast=True, joints="revolute")).joints) == 1


@pytest.mark.slow
def test_a_chain_whose_joints_move_in_turn(tmp_path):
    def states(twin, _):
        return [twin.opened(0) | some for some in ({}, {"upper_arm_joint": 0.6}, {"lower_arm_joint": 0.5})]

    truth = rendered(tmp_path, objects.lamp, states, views=20, size=300)
    assert_joints(scanned(tmp_path), truth, degrees=0.5)


@pytest.mark.slow
def test_twelve_adjacent_drawers_of_which_some_end_flush(tmp_path):
    def states(twin, _):
        return choose_states(twin, np.random.default_rng(2))

    truth = rendered(tmp_path, partial(objects.chest, rows=4, columns=3), states, seed=2, views=60, size=512)
    assert_joints(scanned(tmp_path), truth)


def test_a_drawer_that_shows_only_its_front_half_gets_the_rest(tmp_path):
    def states(twin, _):
        return [twin.opened(0), twin.opened(0) | {"drawer_0_0_joint": 0.1}]

    truth = rendered(tmp_path, objects.chest, states, views=16, size=200)
    length_m = np.ptp(scanned(tmp_path).parts["part_1"].vertices[:, 0])
    assert length_m == pytest.approx(np.ptp(truth.parts["drawer_0_0"].vertices[:, 0]), rel=0.1)


def test_drawers_side_by_side_are_no_chain_though_one_view_shows_only_each_other(tmp_path):
    def states(_, usual):
        return [state | {"left_door_joint": 0, "right_door_joint": 0} for state in usual]

    truth = rendered(tmp_path, objects.cabinet, states, views=1, size=400, seed=7)
    assert_joints(scanned(tmp_path), truth, degrees=1)


@pytest.mark.slow
def test_a_door_seen_edge_on_is_not_taken_for_the_wall_behind_it(tmp_path):
    truth = rendered(tmp_path, objects.cabinet, views=1, size=400, seed=7)
    twin = scanned(tmp_path)
    right = {error.found for error in joint_errors(twin, truth) if error.axis_deg < 1}
    assert len(right) >= 3
    assert all(joint.name in right or joint.support.is_weak for joint in twin.joints)


def test_a_door_that_shows_its_front_and_then_only_its_back(tmp_path):
    def states(twin, _):
        return [twin.opened(0), twin.opened(0) | {"right_door_joint": 1.3}]

    truth = rendered(tmp_path, objects.cabinet, states, views=1, size=400)
    twin = scanned(tmp_path)
    assert_joints(twin, truth, degrees=1, metres=0.015)
    assert twin.joints[0].support.is_weak
    assert any("its hinge is not where" in reason for reason in twin.refused)


@pytest.mark.parametrize(("make", "seed"), [(families.door, 1), (families.lidded_box, 0)])
def test_a_panel_that_shows_its_other_face_is_not_also_a_part_that_turns_over(tmp_path, make, seed):
    truth = rendered(tmp_path, make, seed=seed, views=16, size=200, clutter=True, noise_mm=1)
    assert_joints(twin := scanned(tmp_path), truth, metres=0.015 * truth.size_m)
    support = twin.joints[0].support
    assert joint_errors(twin, truth)[0].axis_deg < 3 * support.axis_std_deg < 1


@pytest.mark.parametrize(("make", "seed"), [(families.sliding_doors, 1), (families.chain, 1)])
def test_blank_doors_that_pass_each_other_and_a_chain_of_three(tmp_path, make, seed):
    truth = rendered(tmp_path, make, seed=seed, views=20, size=240, noise_mm=1)
    assert_joints(scanned(tmp_path), truth, degrees=1, metres=0.01)

"""Twins from small videos, against their truth."""

import json
import logging
from dataclasses import replace

import apps
import numpy as np
import pytest
from films import FAST, SKIN, arm_holding, eased, filmed, reconstructed, staged
from scenes import assert_joints, edit_cameras, surfels_on

import kinetwin
from kinetwin.captures.capture import Capture, Source
from kinetwin.cli import main
from kinetwin.cutout.automatic import cut_out
from kinetwin.cutout.planes import Plane, is_flat
from kinetwin.cutout.scene import Scene
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import surfels_of
from kinetwin.geometry.trajectories import at_rest
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.registration.overlap import depth_maps
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import joinery, objects
from kinetwin.videos import footage
from kinetwin.videos.fusion.bodies import fused
from kinetwin.videos.fusion.part_maps import PartMaps
from kinetwin.videos.fusion.room import cut_from_room
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.hands import without_hands
from kinetwin.videos.labels.labelling import ARM, NOTHING, STRAY, Labels
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.structure.halves import parting
from kinetwin.videos.structure.parts import TrackedPart

GREY = 0.5, 0.5, 0.5


def two_drawers(rng):
    return objects.chest(rng, rows=2)


def assert_roughly(twin, truth):
    assert_joints(twin, truth, degrees=1.5, metres=0.008)


@pytest.fixture(scope="module")
def laptop():
    truth = staged(objects.laptop, eased(0.9, 0.45, 0.7, frames=24))
    return truth, filmed(truth)


def test_the_command_writes_a_twin_with_a_state_per_frame(laptop, tmp_path, capsys):
    truth, views = laptop
    apps.stray(tmp_path / "take", views)
    options = "--faces=3000", "--also=weights,kinematics"
    assert main(["video", str(tmp_path / "take"), "-o", str(tmp_path / "twin"), *options]) == 0
    assert "revolute" in capsys.readouterr().out
    twin = kinetwin.load_twin(tmp_path / "twin")
    assert_roughly(twin, truth)
    assert set(twin.splats.parts) == {0, 1}
    assert [twin.frames[0].state, twin.frames[-1].state] == [0, len(views) - 1]
    lens = json.loads((tmp_path / "twin/twin.json").read_text())["first_camera"]
    wanted = views[0].camera.resized(320, 320)
    assert lens == pytest.approx({name: getattr(wanted, name) for name in lens})
    assert twin.first_camera.fx == lens["fx"]


def test_parts_move_together_or_in_turn_pause_and_return(tmp_path):
    openings = eased(0, 0.7, 0.7, 0), eased(0, 0.5, 0.8, 0.8), eased(0, 0, 0.4, 0.6), eased(0.5, 0.2, 0, 0)
    truth = staged(objects.cabinet, *openings)
    assert_roughly(reconstructed(tmp_path, filmed(truth, side_px=400)), truth)


@pytest.mark.slow
def test_a_drawer_that_is_only_glimpsed_under_another_keeps_its_sides(tmp_path):
    truth = staged(two_drawers, eased(0, 0.5), eased(0, 0.9))
    twin = reconstructed(tmp_path, filmed(truth, is_wide=True))
    for joint in twin.joints:
        assert np.ptp(twin.parts[joint.child].vertices @ joint.axis) > joint.upper


@pytest.mark.slow
def test_drawers_that_come_out_equally_far_in_turn_each_keep_to_their_own_height(tmp_path):
    truth = staged(objects.chest, eased(0, 0.6, 0.6, 0.6), eased(0, 0, 0.6, 0.6), eased(0, 0, 0, 0.6))
    twin = reconstructed(tmp_path, apps.as_a_phone_has_them(filmed(truth, room=True, is_wide=True)))
    found, wanted = (
        sorted(np.quantile(one.parts[joint.child].vertices[:, 2], [0.01, 0.99]).tolist() for joint in one.joints)
        for one in (twin, truth)
    )
    assert np.diff(found) == pytest.approx(np.diff(wanted), abs=0.03)


def test_two_drawers_that_are_pulled_nearly_as_one_are_told_apart_by_the_gap_between_them():
    slide = JointMotion("prismatic", np.array([1.0, 0, 0]), np.zeros(3), 0)
    fronts = [joinery.box((0, 0.02), y, (-0.1, 0.1), GREY) for y in ((-0.4, -0.06), (0.06, 0.4), (-0.06, 0.06))]
    camera = Camera(120, 120, 120, 120, 60, 60, rigid.look_at(np.array([1.3, 0.2, 0.3]), np.zeros(3)))
    travels, wall, T = (
        np.linspace(0.1, 0.3, 6),
        joinery.box((-1, -0.1), (-2, 2), (-2, 2), GREY),
        rigid.invert(camera.T_world_camera),
    )
    for count in 2, 3:
        views = [
            draw(Mesh.joined([wall, Mesh.joined(fronts[:count]).moved(own)]), camera) for own in slide.at_each(travels)
        ]
        depths = DepthFrames(depth_maps(views), np.tile(T, (6, 1, 1)))
        spots = depths.maps[0].spots(*np.nonzero(depths.maps[0].normals.any(2)))
        patch = Patch({0: spots[rigid.apply(camera.T_world_camera, spots[:, :3])[:, 0] > 0]})
        part = TrackedPart(
            link=Link(0, slide, travels), poses=T @ slide.at_each(travels), basis=None, patch=patch, is_tracked=None
        )
        assert (parting(part, depths) is None) == (count == 3)


@pytest.mark.slow
def test_a_stack_of_drawers_that_is_opened_from_the_top_down_has_them_all(tmp_path):
    openings = (eased(*(0.9 * (np.arange(6) > turn)), frames=50) for turn in (3, 2, 1, 0))
    truth = staged(lambda rng: objects.chest(rng, rows=4), *openings)
    twin = reconstructed(tmp_path, apps.as_a_phone_has_them(filmed(truth, room=True, is_wide=True)))
    found, wanted = (np.abs([[s[j.name] for s in one.states] for j in one.joints]) for one in (twin, truth))
    assert len(found) == 4
    assert np.abs(found[:, None] - wanted).mean(2).min(0).max() < 0.015


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_drawer_that_comes_out_unseen_is_reported_with_its_frames(tmp_path, caplog, is_hidden):
    upper = 0.7 * (np.arange(36) >= 18) if is_hidden else eased(0, 0, 0.7, 0.7)
    truth = staged(two_drawers, eased(0, 0.4, 0.4, 0.4), upper)
    without = "masks,blank-faces" if is_hidden else "masks"  # or depth would find it by its jump
    with caplog.at_level(logging.WARNING):
        twin = reconstructed(tmp_path, filmed(truth, room=True), replace(FAST, without=without))
    assert len(twin.joints) == 2 - is_hidden
    assert ("to 35 show a face that has moved" in caplog.text) == is_hidden
    assert bool(caplog.text) == is_hidden


def test_a_lid_that_shows_each_face_in_turn_is_one_part_on_its_flat_base(tmp_path):
    truth = staged(objects.laptop, eased(0, 0.8, frames=40))
    assert_joints(reconstructed(tmp_path, filmed(truth)), truth, degrees=3, metres=0.008)


def test_a_chain_keeps_its_order(tmp_path):
    truth = staged(objects.lamp, eased(0, 0.5, 0.9), eased(0.8, 0.1, 0.5))
    assert_roughly(reconstructed(tmp_path, filmed(truth, side_px=480)), truth)


def test_a_chain_is_found_when_its_joints_move_one_after_the_other(tmp_path):
    truth = staged(objects.lamp, eased(0, 0.9, 0.9), eased(0.1, 0.1, 0.9))
    assert_roughly(reconstructed(tmp_path, filmed(truth, side_px=480)), truth)


@pytest.mark.parametrize(("make", "openings"), [(objects.laptop, [(0.9, 0.5)]), (two_drawers, [(0, 0.7), (0.6, 0.1)])])
def test_depth_alone_carries_blank_parts(tmp_path, make, openings):
    truth = staged(make, *(eased(*shares, frames=20) for shares in openings), is_marked=False)
    assert_roughly(reconstructed(tmp_path, filmed(truth), replace(FAST, without="masks,tracks")), truth)


def test_a_phone_in_a_room_gives_the_object_without_the_arm_or_the_floor(tmp_path):
    truth = staged(two_drawers, eased(0, 0, 0.8), eased(0, 0.8, 0.8))
    arm = arm_holding(truth, 1, (0.25, 0, 0.25), (0.8, 1.2, 0.5))
    twin = reconstructed(tmp_path, apps.as_a_phone_has_them(filmed(truth, room=True, extras=arm, side_px=400)))
    assert_joints(twin, truth, degrees=3, metres=0.01)
    assert twin.size_m == pytest.approx(truth.size_m, rel=0.15)
    wanted = np.vstack([mesh.vertices for mesh in truth.posed(truth.states[0]).values()])
    found = rigid.apply(
        twin.world_from_model, np.vstack([mesh.vertices for mesh in twin.posed(twin.states[0]).values()])
    )
    assert np.mean(np.any((found < wanted.min(0) - 0.03) | (found > wanted.max(0) + 0.03), axis=1)) < 0.001


def test_an_arm_that_is_missed_in_one_keyframe_is_known_from_those_around_it():
    camera = Camera(120, 120, 120, 120, 60, 60, rigid.look_at(np.array([1.0, 0, 0]), np.zeros(3)))
    arm = joinery.rod(np.zeros(3), np.array([0.3, 0.6, 0]), 0.04, SKIN)
    view = draw(Mesh.joined([joinery.box((-1, 0), (-1, 1), (-1, 1), GREY), arm]), camera)
    is_arm, poses = view.colour[..., 0] > 1.3 * view.colour[..., 1], at_rest(9)
    labels = {frame: Labels(np.where(is_arm & (frame != 4), STRAY, 0).astype(np.int8), 1) for frame in range(9)}
    changes = [Labels(np.where(own.grid == STRAY, ARM, 0).astype(np.int8), 1) for own in labels.values()]
    grid = without_hands(labels, changes, DepthFrames(depth_maps([view] * 9), poses), poses)[4].grid
    assert np.all(grid[is_arm] == STRAY)
    assert np.mean(grid[~is_arm] == 0) > 0.97


def test_a_camera_that_stands_still_needs_no_poses(tmp_path):
    truth = staged(objects.laptop, eased(0.9, 0.5, frames=16))
    views = filmed(truth, room=True, moves_camera=False)
    in_camera = replace(truth, world_from_model=rigid.invert(views[0].camera.T_world_camera))
    assert_roughly(reconstructed(tmp_path, views, write=apps.open3d), in_camera)


@pytest.mark.parametrize("lifts", [True, False], ids=["carried", "pushed along the table"])
@pytest.mark.slow
def test_an_object_that_is_itself_moved_has_only_its_own_joint(tmp_path, lifts):
    def carried(frame):
        share = frame / 30
        turn = rigid.rotation([0.3 * share**2, 0, 0.5 * share] if lifts else [0, 0, 0])
        return rigid.transform(turn, [0, 0.08 * share, 0.05 * lifts * np.sin(3 * share)])

    truth = staged(objects.laptop, eased(0.9, 0.5, frames=30))
    assert_roughly(reconstructed(tmp_path, filmed(truth, room=True, carried=carried)), truth)


def test_nothing_moves_in_a_walk_past_a_still_object(tmp_path, capsys):
    truth = staged(objects.laptop, np.full(12, 0.8))
    apps.nerfstudio(tmp_path / "take", apps.as_a_phone_has_them(filmed(truth, room=True)))
    assert main(["video", str(tmp_path / "take"), "-o", str(tmp_path / "twin"), "--fast"]) == 3
    assert "Nothing moved" in capsys.readouterr().err
    assert not (tmp_path / "twin").exists()


def test_frames_between_keyframes_are_interpolated(laptop, tmp_path, monkeypatch):
    monkeypatch.setattr(footage, "MOST_KEYFRAMES", 16)
    assert_roughly(reconstructed(tmp_path, laptop[1]), laptop[0])


def test_a_recording_that_is_cut_off_gives_a_twin_of_the_frames_that_decode(laptop, tmp_path, caplog):
    truth, views = laptop
    apps.nerfstudio(tmp_path, views)
    for frame in range(11, len(views)):
        (tmp_path / f"depth/{frame}.png").unlink()
    (tmp_path / "images/10.jpg").write_bytes((tmp_path / "images/10.jpg").read_bytes()[:900])
    with caplog.at_level(logging.WARNING):
        assert_roughly(reconstructed(tmp_path), replace(truth, states=truth.states[:10]))
    assert "10 of 11 frames that decode" in caplog.text


def save_tracks(file, truth, views, in_camera=False, **changes):
    meshes, rng = truth.parts, np.random.default_rng(0)
    points = {name: mesh.surfels(400, rng).points for name, mesh in meshes.items()}
    coords = np.array([np.vstack([rigid.apply(T, points[n]) for n, T in truth.poses(s).items()]) for s in truth.states])
    local = np.array(
        [rigid.apply(rigid.invert(v.camera.T_world_camera), one) for v, one in zip(views, coords, strict=True)]
    )
    pixels = [view.camera.project(one).astype(int).T for view, one in zip(views, coords, strict=True)]
    depths_m = np.array([view.depth_m[y, x] for view, (x, y) in zip(views, pixels, strict=True)])
    arrays = {"coords": local if in_camera else coords, "visibs": np.abs(depths_m - local[..., 2]) < 0.003}
    np.savez(file, **{name: changes.get(name, lambda one: one)(one) for name, one in arrays.items()})
    return replace(FAST, tracks=str(file), without="masks,blank-faces")


@pytest.mark.parametrize("in_camera", [False, True])
def test_learned_tracks_stand_in_for_its_own(tmp_path, in_camera):
    truth = staged(objects.laptop, eased(0.9, 0.5, frames=12), is_marked=False)
    views = filmed(truth)
    assert_roughly(reconstructed(tmp_path, views, save_tracks(tmp_path / "t.npz", truth, views, in_camera)), truth)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda coords: coords[1:], r"coords of shape \(4, N, 3\)"),
        (lambda coords: 1000 * coords, "must be in metres"),
        (lambda coords: coords.astype(object), "allow_pickle=False"),
    ],
)
def test_tracks_that_do_not_belong_to_the_recording_are_refused(laptop, tmp_path, change, cause):
    truth, views = replace(laptop[0], states=laptop[0].states[:4]), laptop[1][:4]
    with pytest.raises(kinetwin.InputError, match=cause):
        reconstructed(tmp_path, views, save_tracks(tmp_path / "t.npz", truth, views, coords=change))


def test_two_frames_are_no_video(laptop, tmp_path):
    apps.nerfstudio(tmp_path, laptop[1][:3])
    edit_cameras(tmp_path, lambda document: document["frames"].pop())
    with pytest.raises(kinetwin.InputError, match="kinetwin scan"):
        reconstructed(tmp_path)


def test_a_hint_overrules_the_type(laptop, tmp_path):
    (joint,) = reconstructed(tmp_path, laptop[1][:12], replace(FAST, joints="prismatic")).joints
    assert (joint.type, joint.support.is_weak) == ("prismatic", True)


def test_the_tracks_alone_give_the_joint_with_the_later_stages_off(laptop, tmp_path):
    truth, views = laptop
    without = "masks,alignment,cameras,weights,kinematics,acceleration,depth-stability,last-refinement"
    twin = reconstructed(tmp_path, views, kinetwin.VideoSettings(without=without))
    assert_joints(twin, truth, degrees=3, metres=0.015)
    assert set(twin.splats.parts) == {0, 1}


def test_a_crop_chooses_among_the_things_that_move(tmp_path):
    truth = staged(two_drawers, eased(0, 0.3, frames=20), eased(0, 0.8, frames=20))
    twin = reconstructed(tmp_path, filmed(truth, room=True), replace(FAST, crop="-1,-1,0.17,1,1,1"))
    (joint,) = twin.joints
    assert joint.upper == pytest.approx(0.8 * truth.joints[1].upper, abs=0.01)


def test_a_part_that_hangs_on_unseen_links_and_gets_lost_is_still_cut_from_the_room():
    truth = staged(objects.lamp, eased(0, 0.6, frames=6), np.zeros(6))
    views, parts = filmed(truth, room=True), {}
    for frame, (view, state) in enumerate(zip(views, truth.states, strict=True)):
        points = view.points()
        is_head = rigid.apply(rigid.invert(truth.poses(state)["upper_arm"]), points)[:, 0] > 0.2
        parts[frame] = np.full(view.keep.shape, NOTHING, np.int8)
        parts[frame][view.keep] = np.where(points[:, 2] < 0.09, 0, np.where(is_head & (frame < 5), 1, NOTHING))
    hinge, travels = truth.joints[0], np.r_[[state["lower_arm_joint"] for state in truth.states[:5]], -2.5]
    link = Link(0, JointMotion("revolute", np.array(hinge.axis), np.array(hinge.origin), 0), travels, None)
    mechanism = Mechanism(np.array([rigid.invert(view.camera.T_world_camera) for view in views]), [link])
    capture = Capture("take", views, views, False, np.array([0.0, 0, 1]), 0.1, Source("video"))
    part_maps = PartMaps(mechanism, dict(enumerate(views)), parts)
    base = cut_from_room(part_maps, capture, 0.01, None, None, np.random.default_rng(0))[0].bodies()[0][0]
    assert np.ptp(base.points[:, :2], axis=0) == pytest.approx([0.22, 0.22], abs=0.04)


def test_a_base_that_is_too_thin_to_be_told_from_the_floor_is_what_its_lid_covers():
    hinge, travels = (
        JointMotion("revolute", np.array([0.0, -1, 0]), np.array([-0.15, 0, 0.02]), 0),
        np.linspace(0, 1.5, 5),
    )
    floor, lid = (
        joinery.box((-1, 1), (-1, 1), (-1, 0), GREY),
        joinery.box((-0.15, 0.15), (-0.2, 0.2), (0.02, 0.03), GREY),
    )
    camera = Camera(200, 200, 200, 200, 100, 100, rigid.look_at(np.array([0.6, 0.2, 0.8]), np.zeros(3)))
    views = [draw(Mesh.joined([floor, lid.moved(T)]), camera) for T in hinge.at_each(travels)]
    parts = {frame: np.full(view.keep.shape, NOTHING, np.int8) for frame, view in enumerate(views)}
    for own, view in zip(parts.values(), views, strict=True):
        own[view.keep] = view.points()[:, 2] > 0.01
    mechanism = Mechanism(np.array([rigid.invert(camera.T_world_camera)] * 5), [Link(0, hinge, travels, None)])
    capture = Capture("take", views, views, False, np.array([0.0, 0, 1]), 0.1, Source("video"))
    part_maps = cut_from_room(
        PartMaps(mechanism, dict(enumerate(views)), parts), capture, 0.01, None, None, np.random.default_rng(0)
    )[0]
    base = fused(part_maps, capture, 0.04).bodies[0]
    assert np.ptp(base.points[:, :2], axis=0) == pytest.approx([0.3, 0.4], abs=0.03)
    assert len(base) > 0.8 * len(part_maps.bodies()[0][0])

    lid_alone = {frame: np.where(own == 0, np.int8(NOTHING), own) for frame, own in parts.items()}
    with pytest.raises(kinetwin.NothingMovedError, match="its base is too thin"):
        fused(replace(part_maps, parts=lid_alone), capture, 0.04)


@pytest.mark.parametrize(("height_m", "most_m"), [(0.04, 0.45), (0.004, 0.7)])
def test_a_flat_thing_is_cut_from_the_floor_though_its_top_is_a_plane_too(height_m, most_m):
    floor, slab = (
        joinery.box((-1, 1), (-1, 1), (-1, 0), GREY),
        joinery.box((-0.2, 0.2), (-0.2, 0.2), (-1, height_m), GREY),
    )
    scene = Mesh.joined([floor, slab])
    views = [draw(scene, Camera(200, 200, 200, 200, 100, 100, rigid.look_at(np.array([0.3, 0, 1.5]), np.zeros(3))))]
    surfels = surfels_of(views, 0.012, 0.008, 0.001)
    is_moved = (surfels.points[:, 2] > height_m / 2) & (np.abs(surfels.points[:, 0]) < 0.03)
    capture = Capture("take", views, views, False, np.array([0.0, 0, 1]), 0.1, Source("video"))
    (cut,) = cut_out([capture], Scene(surfels, is_moved, 0.012, 0.01), [], np.random.default_rng(0))
    assert 0.35 < np.ptp(cut.views[0].points(), axis=0).max() < most_m


@pytest.mark.parametrize(("slope_rad", "is_floor"), [(0.05, True), (0.6, False)])
def test_a_slab_that_slants_through_shelves_is_no_floor_however_noisy_a_floor_may_be(slope_rad, is_floor):
    shelves = surfels_on(
        Mesh.joined([joinery.box((-1, 1), (-1, 1), (z, z + 0.02), GREY) for z in (-0.3, 0, 0.3)]), 0.04
    )
    noise = np.random.default_rng(0).normal(0, 0.25, shelves.normals.shape)
    slab = Plane(rigid.rotation([slope_rad, 0, 0])[:, 2], np.zeros(3), 0.07)
    assert is_flat(slab, replace(shelves, normals=rigid.unit(shelves.normals + noise))) == is_floor

"""Videos with no depth, poses or focal length."""

import json
from contextlib import suppress
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import trimesh
from films import FAST, eased, filmed, reconstructed, staged, write_frames, write_movie
from scipy.spatial import KDTree

import kinetwin
from kinetwin.cli import main
from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import Rectangle
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.trajectories import at_rest, paths
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.registration.overlap import depth_maps
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import joinery, objects
from kinetwin.synthetic.cameras import bounding_sphere, cameras_passing
from kinetwin.synthetic.filming import mottled
from kinetwin.tracking.tracks import Keypoints, Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.solution import Solution
from kinetwin.videos.plain.motion.solving import solve
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.pipeline import _estimate
from kinetwin.videos.plain.shape.boxes import assumed_shapes
from kinetwin.videos.plain.shape.outlines import edged


def chest(rng):
    return objects.chest(rng, rows=1)


def assert_axis(twin, truth, views, degrees):
    (joint,), (wanted,) = twin.joints, truth.joints
    axis = rigid.unit(rigid.rotate(views[0].camera.T_world_camera @ twin.world_from_model, np.array(joint.axis)))
    assert joint.type == wanted.type
    assert np.degrees(np.arccos(min(abs(axis @ wanted.axis), 1))) < degrees
    values, true = (
        np.array([state[one.name] for state in own.states]) for own, one in ((twin, joint), (truth, wanted))
    )
    assert abs(np.corrcoef(values, true)[0, 1]) > 0.995


@pytest.fixture(scope="module")
def passing():
    truth = staged(chest, eased(0, 0.8, frames=40))
    return truth, filmed(truth, room=True, is_wide=True)


def assert_shape(twin, truth, views):
    """By the scale that the first camera's distance gives."""
    found = rigid.apply(twin.world_from_model, twin.parts[twin.joints[0].child].vertices)
    front = truth.parts[truth.joints[0].child].vertices
    wanted = rigid.apply(rigid.invert(views[0].camera.T_world_camera), front)
    surface = KDTree(wanted)
    gaps_m = min(np.median(surface.query(scale * found[::20])[0]) for scale in np.linspace(0.3, 1.5, 121))
    assert gaps_m < 0.03 * truth.size_m
    assert not twin.is_shape_assumed


def test_a_walk_past_gives_the_joint_the_lens_and_a_measured_shape(passing, tmp_path):
    truth, views = passing
    twin = reconstructed(write_movie(tmp_path / "a.mp4", [view.detail for view in views]))
    assert_axis(twin, truth, views, 3)
    assert_shape(twin, truth, views)
    assert twin.first_camera.fx == pytest.approx(2 * views[0].camera.fx, rel=0.06)
    assert "scale" in twin.assumed


def test_a_drawer_whose_tracks_begin_half_way_out_is_followed_back_by_depth(passing):
    (truth, views), rng = passing, np.random.default_rng(0)
    (joint,), cameras = truth.joints, np.array([rigid.invert(view.camera.T_world_camera) for view in views])
    slide = JointMotion("prismatic", np.array(joint.axis), np.zeros(3), 0)
    values, drawer = np.array([state[joint.name] for state in truth.states]), truth.parts[joint.child].surfels(600, rng)
    front = drawer.points[(drawer.normals[:, 0] > 0.9) & (drawer.points[:, 0] > np.quantile(drawer.points[:, 0], 0.7))]
    rays = [own / own[:, 2:] for own in paths(cameras @ slide.at_each(values), front)]
    tracks = Tracks.of([Keypoints(np.arange(len(own)), own, np.full((len(own), 2), 1 / 300)) for own in rays])
    tracks, link = tracks.in_frames(np.arange(20, 40), False), Link(0, slide, np.maximum(values - values[20], 0), None)
    solution = Solution(Mechanism(cameras, [link]), [tracks, tracks], [1.0, 1.0])
    depths = DepthFrames(depth_maps([view.at(np.eye(4)) for view in views]), cameras, 0.01)
    assert _estimate(solution, depths).mechanism.links[0].travels == pytest.approx(values, abs=0.02)


@pytest.mark.slow
def test_depth_from_elsewhere_is_used_whatever_its_unit(passing, tmp_path):
    truth, views = passing
    (tmp_path / "depth").mkdir()
    for index, view in enumerate(views):
        np.save(tmp_path / f"depth/{index}.npy", view.depth_m * (7 + index % 3))
    frames = write_frames(tmp_path / "take", [view.detail for view in views])
    assert_shape(reconstructed(frames, settings=replace(FAST, depth=str(tmp_path / "depth"))), truth, views)
    (tmp_path / "depth/0.npy").unlink()
    with pytest.raises(kinetwin.InputError, match="39 depth maps for 40 frames"):
        reconstructed(frames, settings=replace(FAST, depth=str(tmp_path / "depth")))


def test_a_still_camera_gives_the_hinge_and_says_what_is_assumed(tmp_path, capsys):
    truth = staged(objects.laptop, eased(0.9, 0.45, frames=30))
    views = filmed(truth, room=True, moves_camera=False, side_px=400)
    garbage = np.random.default_rng(0).integers(0, 255, views[0].detail.shape, np.uint8)
    movie = write_movie(tmp_path / "a.mp4", [garbage, *(view.detail for view in views[1:])])
    assert (
        main(
            [
                "video",
                str(movie),
                "-o",
                str(tmp_path / "twin"),
                "--fast",
                "--size",
                "0.3",
                "--faces",
                "2000",
                "--without",
                "masks",
            ]
        )
        == 0
    )
    assert "The shape is assumed" in capsys.readouterr().out
    twin = kinetwin.load_twin(tmp_path / "twin")
    assert_axis(twin, truth, views, 5)
    assert twin.size_m == pytest.approx(0.3, rel=0.01)
    assert twin.is_metric and twin.is_shape_assumed
    assert "shape" in json.loads((tmp_path / "twin/twin.json").read_text())["assumed"]


def alone(pictures):
    clip = Clip("", pictures, np.arange(len(pictures)), len(pictures), (320, 320), None)
    return People(clip, np.zeros((len(pictures), 32, 32), bool))


def test_assumed_boxes_fit_a_lid_beyond_its_tracks_and_the_base_that_it_shuts_on():
    truth = staged(objects.laptop, eased(0.8, 0.02, frames=12))
    views, (joint,) = filmed(truth, room=True, moves_camera=False), truth.joints
    T, values = rigid.invert(views[0].camera.T_world_camera), np.array([state[joint.name] for state in truth.states])
    hinge = JointMotion("revolute", np.array(joint.axis), np.array(joint.origin), 0).moved(T)
    mechanism, wanted = Mechanism(at_rest(12), [Link(0, hinge, values - values[0], None)]), truth.posed(truth.states[0])
    points = rigid.apply(T, wanted["lid"].vertices[np.abs(wanted["lid"].vertices[:, 1]) < 0.11])
    camera = views[0].at(np.eye(4)).camera.resized(320, 320)
    for found, true in zip(
        assumed_shapes(mechanism, [points], alone([view.detail for view in views]), camera, {}),
        wanted.values(),
        strict=True,
    ):
        corners = rigid.apply(rigid.invert(T), found.vertices)
        for end in np.min, np.max:
            assert end(corners, axis=0) == pytest.approx(end(true.vertices, axis=0), abs=0.04)


def test_a_thick_lid_with_tracks_on_its_top_alone_is_level_and_stays_on_its_base():
    hinge, colour = JointMotion("revolute", np.array([0.0, -1, 0]), np.array([-0.1, 0, 0.1]), 0), (0.8, 0.2, 0.2)
    true = [mottled(joinery.box((-0.1, 0.1), (-0.15, 0.15), z, colour), 0.02) for z in ((0, 0.1), (0.1, 0.17))]
    floor, travels = joinery.box((-2, 2), (-2, 2), (-0.1, 0), (0.6, 0.7, 0.7)), np.linspace(0, 1.5, 12)
    camera = Camera(320, 320, 320, 320, 160, 160, rigid.look_at(np.array([0.5, 0.45, 0.55]), np.array([0, 0, 0.12])))
    pictures = [draw(Mesh.joined([floor, true[0], true[1].moved(T)]), camera).colour for T in hinge.at_each(travels)]
    T = rigid.invert(camera.T_world_camera)
    mechanism, top = Mechanism(at_rest(12), [Link(0, hinge.moved(T), travels, None)]), true[1].vertices[:, 2] > 0.169
    shapes = assumed_shapes(
        mechanism,
        [rigid.apply(T, true[1].vertices[top])],
        alone(pictures),
        replace(camera, T_world_camera=np.eye(4)),
        {},
    )
    for found, wanted in zip(shapes, true, strict=True):
        for end in np.min, np.max:
            corners = rigid.apply(camera.T_world_camera, found.vertices)
            assert end(corners, axis=0) == pytest.approx(end(wanted.vertices, axis=0), abs=0.02)


def test_the_base_grows_to_the_cabinet_that_a_mask_shows_around_its_drawer():
    camera = Camera(240, 240, 240, 240, 120, 120, rigid.look_at(np.array([1.1, 0.7, 1.1]), np.array([-0.2, 0, 0.3])))
    cabinet, front = (
        joinery.box(x, (-0.3, 0.3), z, (1, 1, 1)) for x, z in (((-0.5, 0), (0, 0.6)), ((-0.01, 0), (0.4, 0.6)))
    )
    logits = np.array([np.where(draw(one, camera).keep, 2.0, -2) for one in (front, cabinet)])
    regions = {0: mock.Mock(seen=mock.Mock(offers=lambda *_: (logits, np.array([0.95, 0.8]))))}
    T, people = rigid.invert(camera.T_world_camera), alone([np.zeros((240, 240, 3), np.uint8)] * 2)
    face = Rectangle(np.array([0, 0, 0.5]), np.eye(3)[[1, 2, 0]], np.array([0.27, 0.07])).moved(T)
    slide = JointMotion("prismatic", np.array([1.0, 0, 0]), np.zeros(3), 0).moved(T)
    mechanism = Mechanism(at_rest(2), [Link(0, slide, np.array([0, 0.2]), face=face)], zoom=1 / 0.85)
    people = replace(people, masks=np.zeros((2, 240, 240), bool))
    base, _ = assumed_shapes(mechanism, [face.grid(12)], people, None, regions)
    corners = rigid.apply(camera.T_world_camera, base.vertices)
    assert np.quantile(corners, [0, 1], axis=0) == pytest.approx(np.array([[-0.5, -0.3, 0], [0, 0.3, 0.6]]), abs=0.03)
    assert not trimesh.Trimesh(corners, base.faces).is_convex


def test_an_edge_does_not_run_on_beyond_the_picture():
    picture = np.zeros((60, 60, 3), np.uint8)
    picture[:, 20:40] = 200
    within, beyond = (edged(picture, np.array([[x, y] for x in (20, 39) for y in (top, 59)]), 1) for top in (0, -59))
    assert (within, beyond) == pytest.approx((0.76, 0.43), abs=0.03)


def test_what_has_tracks_all_round_its_axis_is_round_whatever_else_turns_with_it():
    rng, hinge = np.random.default_rng(0), JointMotion("revolute", np.array([0.0, 1, 0]), np.array([0.0, 0, 1]), 0)
    points = np.vstack([0.2 * rigid.unit(rng.normal(size=(600, 3))), rng.normal([0.26, 0, 0], 0.01, (50, 3))])
    mechanism = Mechanism(at_rest(2), [Link(0, hinge, np.array([0.0, 6]), None)])
    _, globe = assumed_shapes(mechanism, [points + hinge.pivot], [], None, {})
    assert rigid.length(globe.vertices - hinge.pivot) == pytest.approx(0.2, abs=0.015)


LID = JointMotion("revolute", np.array([1.0, 0, 0]), np.array([0, 0.15, 1]), 0)
TURN = LID.at_each(np.linspace(0, 1.4, 40))


def slid(axis, travels):
    return JointMotion("prismatic", np.array(axis, float), np.zeros(3), 0).at_each(np.asarray(travels))


def carried(points, poses, life=40):
    """Return faultless tracks for a still camera, each cut into pieces of so many keyframes."""
    return Tracks.of(
        [
            Keypoints(
                np.arange(len(own)) + len(own) * (frame // life), own / own[:, 2:], np.full((len(own), 2), 1 / 340)
            )
            for frame, own in enumerate(paths(poses, points))
        ]
    )


def before_a_wall(*moving, source_px=400, **options):
    rng, grey = np.random.default_rng(0), np.full((400, 400, 3), 128, np.uint8)
    wall = carried(rng.uniform([-1, -1, 2], [1, 1, 2.1], (1500, 3)), at_rest(40))
    return solve(
        Clip("", [grey] * 40, np.arange(40), 40, (source_px,) * 2, Tracks.joined([wall, *moving])), 8, rng, **options
    )[0]


def test_a_lid_stays_a_hinge_beside_a_hand_whose_many_short_tracks_fit_a_slide():
    rng = np.random.default_rng(0)
    rim = rng.uniform([-0.1, -0.1, 1], [0.1, -0.08, 1], (30, 3))
    middle = paths(TURN, rim.mean(0)[None])[:, 0]
    drop = slid([0, 1, 0], middle[:, 1] / middle[:, 2] + 0.1)
    hand = carried(rng.uniform([0.2, -0.4, 1], [0.4, -0.3, 1], (100, 3)), drop, life=6)
    (link,) = before_a_wall(carried(rim, TURN), carried(np.add(rim, [0, 0.005, 0]), TURN, life=6), hand).mechanism.links
    assert link.joint.type == "revolute"
    assert abs(link.joint.axis @ LID.axis) > 0.99


@pytest.mark.parametrize(("life", "types"), [(40, ["prismatic", "revolute"]), (8, ["revolute"])])
def test_parts_that_move_at_once_are_both_found_but_an_echo_whose_tracks_are_soon_lost_is_refused(life, types):
    rng, pull = np.random.default_rng(0), slid([0.3, 0, -1], np.linspace(0, 0.25, 40))
    lid = carried(rng.uniform([-0.3, -0.1, 1], [0, 0.1, 1], (200, 3)), TURN)
    mechanism = before_a_wall(lid, carried(rng.uniform([0.1, -0.1, 1], [0.3, 0, 1], (90, 3)), pull, life)).mechanism
    assert sorted(link.joint.type for link in mechanism.links) == types


def test_only_the_thing_that_was_picked_gets_its_joint():
    rng, pull = np.random.default_rng(0), slid([0.3, 0, -1], np.linspace(0, 0.25, 40))
    lid = carried(rng.uniform([-0.3, -0.1, 1], [0, 0.1, 1], (200, 3)), TURN)
    drawer = carried(rng.uniform([0.1, -0.1, 1], [0.3, 0, 1], (90, 3)), pull)
    (link,) = before_a_wall(lid, drawer, picked=np.indices((40, 40))[1] > 25).mechanism.links
    assert link.joint.type == "prismatic"


@pytest.mark.parametrize(("source_px", "wanted"), [(500, None), (700, 700)])
def test_a_small_part_is_followed_again_if_the_source_has_more_pixels(source_px, wanted):
    small = carried(np.random.default_rng(0).uniform([-0.06, -0.1, 1], [0.06, 0, 1], (100, 3)), TURN)
    reread = mock.Mock(side_effect=InterruptedError)
    with suppress(InterruptedError):
        before_a_wall(small, source_px=source_px, reread=reread)
    assert reread.call_args == (wanted and mock.call(wanted))


@pytest.mark.slow
def test_the_camera_holds_to_the_room_when_a_person_has_most_of_the_tracks():
    rng, is_left = np.random.default_rng(0), np.indices((240, 240))[1] < 110
    person = carried(rng.uniform([-0.5, -0.5, 1], [-0.1, 0.5, 1], (4000, 3)), slid([0, 1, 0], np.linspace(0, 0.1, 40)))
    lid = carried(rng.uniform([0.1, -0.1, 1], [0.4, 0.1, 1], (200, 3)), TURN)
    masker = mock.Mock(people=lambda *_: is_left[None])
    masker.seen().offers.return_value = np.full((1, 240, 240), -2.0), np.zeros(1)
    mechanism = before_a_wall(person, lid, masker=masker).mechanism
    assert [link.joint.type for link in mechanism.links] == ["revolute"]
    assert rigid.angle_of(mechanism.T_camera_base[-1]) < 0.002


def test_two_sliding_doors_before_a_still_camera_are_equally_far_away():
    rng, ramp = np.random.default_rng(0), np.r_[np.linspace(0, 0.2, 20), np.full(20, 0.2)]
    left = carried(rng.uniform([-0.6, -0.3, 1.5], [-0.3, 0.3, 1.5], (150, 3)), slid([1, 0, 0], ramp))
    right = carried(rng.uniform([0.1, -0.3, 1.5], [0.4, 0.3, 1.5], (150, 3)), slid([1, 0, 0], ramp[::-1] - 0.2))
    solution = before_a_wall(left, right).with_fronts_flush()
    first, second = (np.median(solution.points(part)[:, 2]) for part in (1, 2))
    assert second == pytest.approx(first, rel=0.05)


def solved(truth):
    """From the tracks that a faultless follower would give, of surface while it faces the camera."""
    rng, floor = np.random.default_rng(0), joinery.box((-1, 0.4), (-1, 1), (-0.01, 0), (0.5, 0.5, 0.5))
    bodies = {name: mesh.surfels(250, rng) for name, mesh in truth.parts.items()} | {"": floor.surfels(800, rng)}
    cameras, sightings = cameras_passing(*bounding_sphere(truth), len(truth.states), 400), []
    for frame, (camera, state) in enumerate(zip(cameras, truth.states, strict=True)):
        poses, T = truth.poses(state), rigid.invert(camera.T_world_camera)
        seen = Surfels.joined([body.moved(T @ poses.get(name, np.eye(4))) for name, body in bodies.items()])
        rays = seen.points / seen.points[:, 2:] + rng.normal(0, 0.2 / 340, seen.points.shape) * [1, 1, 0]
        ids = np.flatnonzero((rigid.dot(rigid.unit(rays), seen.normals) < -0.15) & (np.abs(rays[:, :2]).max(1) < 0.58))
        lives = len(seen) * ((frame + ids) // 35)  # each is lost and seeded again, in its turn
        sightings.append(Keypoints(ids + lives, rays[ids], np.tile([1 / 340, np.inf], (len(ids), 1))))
    count, grey = len(cameras), np.full((400, 400, 3), 128, np.uint8)
    return solve(Clip("", [grey] * count, np.arange(count), count, (400, 400), Tracks.of(sightings)), 8, rng)[
        0
    ].mechanism.links


def test_a_lid_that_shows_each_face_in_turn_has_one_even_turn():
    truth = staged(objects.laptop, eased(0, 0.7, frames=50), is_marked=False)
    (link,) = solved(truth)
    assert np.abs(link.travels) == pytest.approx([state["lid_joint"] for state in truth.states], abs=0.1)


@pytest.mark.parametrize("order", [1, -1], ids=["inner first", "outer first"])
def test_a_link_that_turns_while_its_parent_rests_is_on_that(order):
    openings = (eased(*shares, frames=50)[::order] for shares in ((0.7, 0, 0), (0, 0, 0.7)))
    inner, outer = solved(staged(objects.lamp, *openings, is_marked=False))
    assert (inner.parent, outer.parent) == (0, 1)
    assert [np.ptp(inner.travels), np.ptp(outer.travels)] == pytest.approx([0.56, 0.7], abs=0.05)


def test_nothing_moves_in_a_plain_walk_past_a_still_object(tmp_path):
    views = filmed(staged(objects.laptop, np.full(24, 0.8)), room=True)
    with pytest.raises(kinetwin.NothingMovedError):
        kinetwin.video(write_movie(tmp_path / "a.mp4", [view.detail for view in views]), FAST)

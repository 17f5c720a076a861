"""The pieces of the video method, each against known motion."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from scenes import surfels_on
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid, trajectories
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link, from_first_state, link_poses
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.tree import Support
from kinetwin.solver.terms.priors import ExpectedLens
from kinetwin.solver.terms.reprojection import Projection, ray_equations, triangulated
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.joinery import box
from kinetwin.tracking.flow import Follower, Look
from kinetwin.tracking.keyframes import Keyframes
from kinetwin.tracking.tracks import Keypoints, Tracks
from kinetwin.videos.fusion.drawers import _Outline
from kinetwin.videos.fusion.ghosts import without_ghosts
from kinetwin.videos.fusion.part_maps import PartMaps
from kinetwin.videos.plain.motion.cameras import find_cameras
from kinetwin.videos.proposals.bases import Basis, find_bases
from kinetwin.videos.proposals.bouts import split_at_rests
from kinetwin.videos.proposals.joints import fit_both_types, typical_misfit
from kinetwin.videos.proposals.siblings import with_slides_parallel
from kinetwin.videos.structure.parts import linked_stretch

SEEDS = pytest.mark.parametrize("seed", range(4))
TYPES = pytest.mark.parametrize("joint_type", ["revolute", "prismatic"])


def some_poses(rng, count):
    return trajectories.transforms(Rotation.random(count, rng=rng).as_matrix(), rng.normal(size=(count, 3)))


def some_joint(rng, joint_type):
    return JointMotion(joint_type, rigid.unit(rng.normal(size=3)), rng.normal(0, 0.2, 3), 0.0)


def orbit(count):
    eyes = [
        2 * np.array([np.cos(angle), np.sin(angle), 0.4 + 0.1 * np.sin(6 * angle)])
        for angle in np.linspace(0, 0.8, count)
    ]
    return np.array([rigid.invert(rigid.look_at(eye, np.zeros(3))) for eye in eyes])


def tracks_of(seen, error):
    return Tracks.of([Keypoints(np.arange(len(one)), one, np.full((len(one), 2), error)) for one in seen])


@SEEDS
def test_many_transforms_agree_with_one_at_a_time(seed):
    rng = np.random.default_rng(seed)
    poses, points = some_poses(rng, 5), rng.normal(size=(5, 9, 3))
    np.testing.assert_allclose(trajectories.inverses(poses), [rigid.invert(T) for T in poses], atol=1e-12)
    np.testing.assert_allclose(trajectories.adjoints(poses), [rigid.adjoint(T) for T in poses], atol=1e-12)
    moved = np.array([rigid.apply(T, own) for T, own in zip(poses, points, strict=True)])
    moved[:, 0], weights = 9, np.tile(np.arange(9.0), (5, 1))
    np.testing.assert_allclose(trajectories.procrustes(points, moved, weights), poses, atol=1e-9)


@SEEDS
@TYPES
def test_a_joint_at_many_travels_agrees_with_one_at_a_time(seed, joint_type):
    joint, travels = some_joint(np.random.default_rng(seed), joint_type), np.array([-2.0, 0, 1e-9, 0.7])
    each = [JointMotion(joint_type, joint.axis, joint.pivot, travel) for travel in travels]
    np.testing.assert_allclose(joint.at_each(travels), [one.T for one in each], atol=1e-9)
    np.testing.assert_allclose(joint.twists_at_each(travels), [one.twists() for one in each], atol=1e-9)


@SEEDS
def test_a_chain_moves_alike_when_counted_from_its_first_state(seed):
    rng, support = np.random.default_rng(seed), Support(matched_share=1, type_margin=1, is_weak=False)
    links = [
        Link(parent, some_joint(rng, kind), rng.normal(size=2), support)
        for parent, kind in enumerate(["revolute", "prismatic", "revolute"])
    ]
    first, second = (np.array(link_poses(links, [link.travels[state] for link in links])) for state in (0, 1))
    rebased = from_first_state(links)
    np.testing.assert_allclose(
        link_poses(rebased, [link.travels[1] for link in rebased]), second @ trajectories.inverses(first), atol=1e-9
    )


def test_tracks_do_not_drift_while_a_surface_turns_and_stretches():
    wall = cv2.GaussianBlur(np.random.default_rng(0).uniform(0, 255, (400, 400)), (0, 0), 1.5)
    wall, follower = np.dstack([np.clip(128 + 2 * (wall - 128), 0, 255).astype(np.uint8)] * 3), Follower()
    for step in range(40):
        warp = cv2.getRotationMatrix2D((200, 200), 0.5 * step, 1) * [[1 - 0.006 * step], [1]] - [
            [0, 0, 120 - step],
            [0, 0, 120],
        ]
        follower.advance(Look.plain(cv2.warpAffine(wall, warp, (160, 160), flags=cv2.INTER_CUBIC)))
        if not step:
            on_wall = follower.pixels + 120
    lasting = follower.ids < len(on_wall)
    assert lasting.sum() > 0.5 * len(on_wall)
    assert (
        np.median(rigid.length(on_wall[follower.ids[lasting]] @ warp[:, :2].T + warp[:, 2] - follower.pixels[lasting]))
        < 0.25
    )


@pytest.mark.parametrize(("lasts", "counts"), [(False, [20, 20]), (True, [40])], ids=["two drawers", "one that pauses"])
def test_two_bouts_are_one_part_only_if_the_same_tracks_move_in_both(lasts, counts):
    frames, points = np.arange(60), np.random.default_rng(0).uniform(-0.2, 0.2, (40, 3))
    slide, cameras = JointMotion("prismatic", np.array([1.0, 0, 0]), np.zeros(3), 0.0), orbit(60)
    poses = cameras @ slide.at_each(np.interp(frames, [5, 20, 40, 55], [0, 0.3, 0.3, 0.6]))
    seen = np.where(np.arange(40) < 20, frames[:, None] < 35, frames[:, None] > 25) | lasts
    tracks = Tracks.of(
        [
            Keypoints(np.flatnonzero(own), path[own], np.full((own.sum(), 2), 0.002))
            for own, path in zip(seen, trajectories.paths(poses, points), strict=True)
        ]
    )
    pieces = split_at_rests(Basis(tracks, poses), cameras)
    assert [len(piece.tracks) for piece in pieces] == counts
    assert np.isfinite(pieces[0].poses[50]).all() == lasts


@pytest.mark.parametrize("is_fanned", [False, True])
def test_a_slide_takes_the_axis_of_a_better_seen_sibling_unless_its_tracks_say_otherwise(is_fanned):
    rng, axes = np.random.default_rng(0), np.array([[1.0, 0, 0], rigid.unit(np.array([-1, 0.08, 0]))])
    links = [Link(0, JointMotion("prismatic", axis, np.zeros(3), 0), np.linspace(0, 0.3, 10)) for axis in axes]
    mechanism = Mechanism(orbit(10), links)
    truth = (
        mechanism
        if is_fanned
        else Mechanism(orbit(10), [links[0], replace(links[1], joint=replace(links[1].joint, axis=-axes[0]))])
    )
    tracks = [
        tracks_of(
            trajectories.paths(poses, rng.uniform(-0.2, 0.2, (count, 3))) + rng.normal(0, 0.001, (10, count, 3)), 0.001
        )
        for poses, count in zip(truth.poses, (50, 50, 8), strict=True)
    ]
    found = with_slides_parallel(mechanism, tracks, lambda part, poses: typical_misfit(tracks[part], poses))
    np.testing.assert_allclose(found.poses, truth.poses, atol=1e-9)


def test_a_few_spots_of_a_neighbour_do_not_widen_a_drawer():
    rng, turn = np.random.default_rng(0), rigid.rotation([0, 0, 0.5])[:2, :2]
    flat = np.vstack([rng.uniform([-0.3, -0.1], [0.3, 0.1], (500, 2)), rng.uniform(-1, 0, (10, 2))]) @ turn.T
    outline = _Outline.around(np.c_[flat, np.zeros(len(flat))], np.array([0.0, 0, 1]))
    np.testing.assert_allclose(np.sort(np.ptp(outline.ends, axis=0) / 2), [0.095, 0.28], atol=0.015)


def test_the_base_keeps_no_copy_of_a_door_at_rest_but_the_rim_just_behind_it():
    grey = 0.5, 0.5, 0.5
    wall, rim, door = (box((x, x + 0.004), (0, y), (0, 0.4), grey) for x, y in ((-0.3, 0.4), (-0.006, 0.4), (0, 0.4)))
    rim = replace(rim, vertices=rim.vertices * [1, 1, 0.25])
    hinge = JointMotion("revolute", np.array([0.0, 0, -1]), np.zeros(3), 0.0)
    camera = Camera(200, 200, 300, 300, 100, 100, rigid.look_at(np.array([1.5, 0.3, 0.3]), np.array([0, 0.2, 0.2])))
    link = Link(0, hinge, np.array([0, 0, 1.5, 1.5]))
    views = dict(enumerate(draw(Mesh.joined([wall, rim, door.moved(T)]), camera) for T in hinge.at_each(link.travels)))
    mechanism = Mechanism(np.array([rigid.invert(camera.T_world_camera)] * 4), [link])
    part_maps = PartMaps(mechanism, views, {frame: np.where(view.keep, 0, -2) for frame, view in views.items()})
    surfels = [surfels_on(mesh, 0.01) for mesh in (wall, rim, door)]
    base = Surfels.joined([one[one.normals[:, 0] > 0.9] for one in surfels])
    x, _, z = without_ghosts(part_maps, [base, surfels[2]], 0.012).points.T
    assert np.sum((x > 0) & (z > 0.12)) < 0.08 * np.sum(base.points[:, 0] > 0)
    assert np.sum(x < 0) > 0.97 * np.sum(base.points[:, 0] < 0)


def test_keyframes_stay_few_and_spread_and_keep_both_ends():
    keyframes = Keyframes(20)
    for number in range(500):
        keyframes.add(number, None, None)
    numbers = [one.number for one in keyframes.kept]
    assert (len(numbers), numbers[0], numbers[-1]) == (20, 0, 499)
    assert np.diff(numbers).max() < 2 * 500 / 20


@SEEDS
@TYPES
def test_noisy_tracks_give_one_basis_and_its_joint(seed, joint_type):
    rng, cameras, travels = np.random.default_rng(seed), orbit(25), 0.6 * np.sin(np.linspace(0, 2.5, 25))
    joint = some_joint(rng, joint_type)
    still, moving = rng.uniform(-0.5, 0.5, (2, 60, 3))
    seen = np.hstack([trajectories.paths(cameras, still), trajectories.paths(cameras @ joint.at_each(travels), moving)])
    (basis,) = find_bases(tracks_of(seen + rng.normal(0, 0.001, seen.shape), 0.003), cameras, 1.2, rng)
    assert len(basis.tracks) > 55
    best = min(
        fit_both_types(basis.tracks, basis.poses, cameras).values(),
        key=lambda fit: fit.misfit * (1.15 if fit.joint.type == "revolute" else 1),
    )
    assert best.joint.type == joint_type
    np.testing.assert_allclose(best.joint.at_each(best.travels - best.travels[0]), joint.at_each(travels), atol=0.004)


@SEEDS
def test_a_wild_pose_from_the_last_few_tracks_does_not_hide_a_hinge(seed):
    rng, cameras = np.random.default_rng(seed), orbit(30)
    door = JointMotion("revolute", np.array([0.0, 0, 1]), np.array([0.0, -0.4, 0]), 0.0)
    poses = cameras @ door.at_each(np.linspace(0, 0.5, 30))
    seen = trajectories.paths(poses, rng.uniform([0, -0.4, -0.2], [0, 0, 0.2], (60, 3)))
    seen += rng.normal(0, 0.001, seen.shape)
    poses[-2:] = poses[-2:] @ rigid.transform(rigid.rotation([1.0, 0, 0]), np.array([0.0, 0, 0.3]))
    tracks = tracks_of([*seen[:-2], *seen[-2:, :5]], 0.003)
    hinge = fit_both_types(tracks, poses, cameras)["revolute"].joint
    assert abs(hinge.axis[2]) > np.cos(np.radians(1))
    assert hinge.pivot[:2] == pytest.approx(door.pivot[:2], abs=0.005)


@SEEDS
def test_the_slope_of_the_reprojection_cost_is_its_gradient(seed):
    rng, cameras = np.random.default_rng(seed), orbit(6)
    seen = trajectories.paths(cameras, rng.uniform(-0.5, 0.5, (30, 3)))
    tracks = tracks_of(seen / seen[..., 2:] + rng.normal(0, 2e-6, seen.shape) * [1, 1, 0], 1e-4)
    twists, zoom = rng.normal(size=(6, 6)), 0.7

    def cost(step):
        return triangulated(
            tracks, Projection(trajectories.twisted(cameras, step * twists), np.exp(step * zoom), 0.45)
        ).cost

    gradient = ray_equations(tracks, Projection(cameras, 1.0, 0.45))[1]
    assert (cost(1e-8) - cost(-1e-8)) / 4e-8 == pytest.approx(
        np.sum(gradient[:, :6] * twists) + zoom * gradient[:, 6].sum(), rel=0.02
    )


def test_rays_alone_give_the_cameras_and_the_focal_length():
    rng, cameras = np.random.default_rng(0), orbit(30)
    seen = trajectories.paths(cameras, rng.uniform(-0.8, 0.8, (300, 3)))
    rays = seen / seen[..., 2:] * [1.15, 1.15, 1] + rng.normal(0, 4e-4, seen.shape) * [1, 1, 0]
    projection = find_cameras(tracks_of(rays, 0.002), len(cameras), ExpectedLens(0.25))
    assert projection.zoom == pytest.approx(1.15, rel=0.02)
    assert rigid.angle_of(rigid.invert(projection.poses[-1]) @ cameras[-1] @ rigid.invert(cameras[0])) < np.radians(0.5)


@pytest.mark.parametrize(("bridging", "first"), [(2, 12), (5, 0)])
def test_values_are_trusted_across_a_gap_only_if_tracks_span_it(bridging, first):
    seen = [np.r_[:bridging, 10:20]] * 10 + [np.arange(1)] * 2 + [np.r_[:bridging, 20:30]] * 18
    tracks = Tracks.of([Keypoints(ids, np.ones((len(ids), 3)), np.ones((len(ids), 2))) for ids in seen])
    is_tracked = np.array([len(ids) > 4 for ids in seen])
    assert np.array_equal(linked_stretch(tracks, is_tracked), is_tracked & (np.arange(30) >= first))

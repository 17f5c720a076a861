"""Parts that are found by their outlines, and the people and carried things that are none."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from films import FAST, eased, reconstructed, write_movie
from hypothesis import given
from hypothesis import strategies as st

import kinetwin
from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import Rectangle, rectangles_behind
from kinetwin.geometry.trajectories import at_rest, paths
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.viterbi import best_path
from kinetwin.solver.adjustment import adjust, total_cost
from kinetwin.solver.equations import Equations
from kinetwin.solver.parameters import Free, Parameters
from kinetwin.solver.terms.outlines import OutlineTerm, SquareToJoint
from kinetwin.solver.terms.reprojection import Projection
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.filming import mottled
from kinetwin.synthetic.joinery import box, rod
from kinetwin.tracking.edges import Edges
from kinetwin.videos.plain.faces.sides import outline_scores
from kinetwin.videos.plain.motion.groups import Group
from kinetwin.videos.plain.motion.guesses import Guess
from kinetwin.videos.plain.motion.parts import _slightness

SEEDS = st.integers(0, 10**6)
WITH_MASKS = replace(FAST, without="")


@given(SEEDS)
def test_a_rectangle_is_found_from_its_corners_whichever_way_they_run(seed):
    rng = np.random.default_rng(seed)
    true = Rectangle(
        np.r_[rng.uniform(-0.3, 0.3, 2), 1], rigid.rotation(rng.normal(0, 0.4, 3)), rng.uniform(0.05, 0.3, 2)
    )
    for corners in true.corners, true.corners[::-1]:
        assert rectangles_behind((corners / corners[:, 2:])[None])[0].corners == pytest.approx(corners, abs=1e-6)


@given(SEEDS)
def test_the_best_path_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    scores, prices = rng.normal(size=(4, 4)), rng.random((3, 3))

    def total(path):
        steps = np.abs(np.diff(path))
        return scores[range(4), path].sum() - prices[range(3), steps].sum() if steps.max() < 3 else -np.inf

    assert total(best_path(scores, prices)) == pytest.approx(max(map(total, product(range(4), repeat=4))))


def outlined(joint_type, zoom):
    """Return a face on a joint before a still camera, and the term of its faultless edges."""
    face = Rectangle(np.array([0.1, 0, 1]), rigid.rotation([0.5, 0.3, 0]), np.array([0.25, 0.3]))
    axis = face.axes[1 if joint_type == "revolute" else 2]
    link = Link(0, JointMotion(joint_type, axis, face.at(np.array([-1, 0])), 0), np.linspace(0, -0.6, 10), face=face)
    corners = paths(link.joint.at_each(link.travels), face.corners)
    ends = np.stack([corners, np.roll(corners, -1, axis=1)], 2).reshape(-1, 2, 3)
    ends = np.array([[0.9, 0.1], [0.1, 0.9]]) @ ends
    edges = Edges(np.repeat(range(10), 4), ends / ends[..., 2:] * [zoom, zoom, 1], 1 / 500)
    return Mechanism(at_rest(10), [link], zoom=zoom), OutlineTerm(1, edges, np.tile(range(4), 10), np.ones(40))


@pytest.mark.parametrize("joint_type", ["revolute", "prismatic"])
@pytest.mark.parametrize("is_prior", [False, True], ids=["edges", "square"])
def test_the_slopes_are_those_of_the_cost(joint_type, is_prior):
    (true, edges), rng = outlined(joint_type, 1.2), np.random.default_rng(0)
    parameters, terms = Parameters(true, Free(cameras=True, lens=True)), [SquareToJoint(1) if is_prior else edges]
    near = parameters.stepped(true, rng.normal(0, 1e-3, parameters.size))
    costs = [
        [total_cost(parameters.stepped(near, way * step), terms) for way in (1, -1)]
        for step in 1e-6 * np.eye(parameters.size)
    ]
    wanted = np.subtract(*np.transpose(costs)) / 4e-6
    assert Equations(near, parameters, terms).gradient == pytest.approx(wanted, abs=0.02 * np.abs(wanted).max())


def test_a_face_that_is_seen_edge_on_counts_its_edge_once():
    corners = np.array([[[0, -0.2, 1], [0, 0.2, 1], [0, 0.25, 1.25], [0, -0.25, 1.25]]])
    edge = np.eye(4)[None, :3] * [[500], [500], [1]], np.array([[0, 1]]), np.array([[0.0, -100, 0, 100]])
    assert outline_scores(corners, *edge, np.ones(1), 3.0).sum() == pytest.approx(200)


@pytest.mark.parametrize(("turn_rad", "doubts"), [(0.3, (0.7, 1)), (1.0, (0, 0.1))])
def test_a_face_that_only_tilts_a_little_towards_the_camera_hardly_moves(turn_rad, doubts):
    face = Rectangle(np.array([0, 0, 2.0]), np.eye(3), np.array([0.3, 0.2]))
    guess = Guess(JointMotion("revolute", np.eye(3)[0], face.corners[2], 0), np.linspace(0, turn_rad, 5))
    group = Group(None, guess, guess, Projection(at_rest(5), 1.0, 0.5), face)
    assert doubts[0] < _slightness(group) < doubts[1]


def test_a_turning_rectangle_gives_the_focal_length_with_no_track():
    true, edges = outlined("revolute", 1.2)
    fitted = adjust(replace(true, zoom=1.17), [edges, SquareToJoint(1)], 60, Free(lens=True))
    assert fitted.zoom == pytest.approx(1.2, abs=0.005)


CAMERA = Camera(400, 300, 340, 340, 200, 150, rigid.look_at(np.array([1.25, 0.5, 0.95]), np.array([0, 0, 0.3])))
ROOM = Mesh.joined(
    [
        mottled(box((-1, 2), (-2, 2), (-0.1, 0), (0.5, 0.55, 0.6)), 0.05),
        mottled(box((-0.6, -0.5), (-2, 2), (0, 1.5), (0.7, 0.65, 0.55)), 0.05),
    ]
)
CARCASS = [
    box((-0.4, 0), (-0.28, 0.28), (0, 0.62), (0.55, 0.4, 0.25)),
    box((0, 0.002), (-0.24, 0.24), (0.04, 0.58), (0.1, 0.08, 0.06)),
]
DOOR, DRAWER = (box((0.003, 0.012), (-0.25, 0.25), z, (0.9, 0.9, 0.85)) for z in ((0.03, 0.59), (0.35, 0.59)))
HINGE = JointMotion("revolute", np.array([0.0, 0, -1]), np.array([0.012, -0.25, 0]), 0)
SLIDE = JointMotion("prismatic", np.array([1.0, 0, 0]), np.zeros(3), 0)


def movie(folder, scenes):
    return write_movie(folder / "a.mp4", [draw(Mesh.joined([ROOM, *meshes]), CAMERA).colour for meshes in scenes])


def sleeve(hand):
    return mottled(rod(hand, np.array([0.7, 1.4, 0.7]), 0.04, (0.2, 0.35, 0.7)), 0.02)


@pytest.mark.parametrize(
    ("joint", "part", "travel", "settings"),
    [pytest.param(SLIDE, DRAWER, 0.25, FAST, marks=pytest.mark.slow), (HINGE, DOOR, 1.5, WITH_MASKS)],
    ids=["drawer", "door and sleeve"],
)
def test_a_blank_part_is_found_by_its_outline(tmp_path, joint, part, travel, settings):
    poses, grip = joint.at_each(travel * eased(0, 1, frames=30)), np.array([0.03, 0.24, 0.45])
    scenes = [[*CARCASS, part.moved(T), *[sleeve(rigid.apply(T, grip))] * (settings is WITH_MASKS)] for T in poses]
    twin = reconstructed(movie(tmp_path, scenes), settings=settings)
    (found,), T_world_model = twin.joints, CAMERA.T_world_camera @ twin.world_from_model
    assert found.type == joint.type
    assert rigid.rotate(T_world_model, np.array(found.axis)) @ joint.axis > np.cos(np.radians(3))
    shut = twin.posed(twin.states[0])[found.child].vertices
    seen, wanted = (CAMERA.project(points) for points in (rigid.apply(T_world_model, shut), part.vertices))
    if joint is HINGE:
        assert found.upper == pytest.approx(travel, abs=0.08)
        assert np.quantile(seen, [0, 1], axis=0) == pytest.approx(np.quantile(wanted, [0, 1], axis=0), abs=6)


@pytest.mark.slow
def test_a_box_that_is_lifted_straight_up_has_no_joint(tmp_path):
    parcel = mottled(box((0, 0.25), (-0.2, 0.2), (0, 0.3), (0.7, 0.3, 0.2)), 0.02)
    scenes = [[parcel.moved(rigid.transform(translation=[0, 0, z]))] for z in eased(0, 0.27, frames=24)]
    with pytest.raises(kinetwin.NothingMovedError, match="as a whole"):
        kinetwin.video(movie(tmp_path, scenes), WITH_MASKS)


@pytest.mark.slow
def test_a_sleeve_that_swings_before_a_cupboard_has_no_joint(tmp_path):
    scenes = [[*CARCASS, DOOR, sleeve(np.array([0.3, 0, z]))] for z in eased(0.2, 0.6, 0.3, frames=24)]
    with pytest.raises(kinetwin.NothingMovedError):
        kinetwin.video(movie(tmp_path, scenes), WITH_MASKS)


def test_a_flickering_still_scene_has_no_joint(tmp_path):
    picture, rng = draw(Mesh.joined([ROOM, *CARCASS, DOOR]), CAMERA).colour, np.random.default_rng(0)
    pictures = [np.roll((picture * rng.uniform(0.8, 1)).astype(np.uint8), frame, 1) for frame in range(10)]
    with pytest.raises(kinetwin.NothingMovedError, match="Nothing moved"):
        kinetwin.video(write_movie(tmp_path / "a.mp4", pictures), WITH_MASKS)


def test_without_the_default_model_motion_alone_is_used_but_another_must_load(tmp_path, monkeypatch, caplog):
    def refuse(*_, **__):
        raise OSError("offline")

    monkeypatch.setattr("transformers.Sam2Model.from_pretrained", refuse)
    file = movie(tmp_path, [[*CARCASS, DOOR.moved(T)] for T in HINGE.at_each(eased(0, 1.2, frames=20))])
    with caplog.at_level(logging.WARNING):
        assert [joint.type for joint in reconstructed(file, settings=WITH_MASKS).joints] == ["revolute"]
    assert "from motion alone" in caplog.text
    with pytest.raises(kinetwin.InputError, match="--segmenter"):
        kinetwin.video(file, replace(WITH_MASKS, segmenter=str(tmp_path)))

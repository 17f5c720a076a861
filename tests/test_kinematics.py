from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kinetwin.geometry import rigid
from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import surfels_of
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.fitting import SurfacePair, fit, narrowing
from kinetwin.kinematics.motion import FreeMotion, JointMotion, nearest_joint_motion
from kinetwin.kinematics.sweep import Sweep
from kinetwin.surfaces.drawing import draw
from kinetwin.synthetic.joinery import box

X, Y, Z = np.eye(3)
BLOCK = box((0, 0.04), (0, 0.3), (0, 0.4), (0.5, 0.5, 0.5))


@st.composite
def motions(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    travel = draw(st.floats(0.01, 3.1)) * draw(st.sampled_from([-1, 1]))
    joint_type = draw(st.sampled_from(["revolute", "prismatic"]))
    return JointMotion(joint_type, rigid.unit(rng.normal(size=3)), rng.normal(size=3), travel)


def terms_for(mesh, motion, eyes):
    cameras = [Camera(300, 300, 350, 350, 150, 150, rigid.look_at(eye, np.array([0, 0.15, 0.2]))) for eye in eyes]
    views = [[draw(mesh.moved(T), camera) for camera in cameras] for T in (np.eye(4), motion.T)]
    first, second = (Observation(surfels_of(v, 0.008, 0.004, 1e-4), FreeSpace(v), 0.008, 0.001) for v in views)
    return [SurfacePair(first.surfels, second), SurfacePair(second.surfels, first, backward=True)]


@given(motions(), st.booleans())
def test_twists_are_the_derivatives_of_a_step(motion, is_free):
    motion = FreeMotion(motion.T, motion.pivot) if is_free else motion
    for twist, step in zip(motion.twists().T, 1e-6 * np.eye(motion.twists().shape[1]), strict=True):
        change = (motion.stepped(step).T - motion.stepped(-step).T) @ rigid.invert(motion.T) / 2e-6
        assert np.allclose(change[:3], np.column_stack([rigid.skew(twist[:3]), twist[3:]]), atol=1e-6)


@given(motions())
def test_a_motion_is_recovered_from_its_transform(motion):
    assert np.allclose(nearest_joint_motion(motion.type, motion.T, np.array([1.0, 2, 3])).T, motion.T, atol=1e-8)


@given(motions())
def test_a_body_stays_on_its_track(motion):
    points = np.random.default_rng(0).random((50, 3))
    assert Sweep(motion, points, 0.01).cells_away(rigid.apply(motion.T, points)).max() < 1.5


def test_outlines_stop_a_flat_panel_sliding_in_its_plane():
    sheet, true = box((0, 1e-4), (0, 0.3), (0, 0.4), (0.5, 0.5, 0.5)), JointMotion("prismatic", X, 0 * Z, 0.1)
    start = nearest_joint_motion("prismatic", rigid.transform(translation=[0.1, 0.02, -0.015]), 0 * Z)
    fitted = fit(start, terms_for(sheet, true, [np.array([1.2, 0.2, 0.3])]), narrowing(0.01, 0.001, 15))
    assert np.abs(fitted.T - true.T).max() < 0.003


def test_a_lid_that_shows_its_top_and_then_only_its_underside_has_them_parallel():
    lid, true = box((0, 0.01), (0, 0.3), (0, 0.4), (0.5, 0.5, 0.5)), JointMotion("revolute", Z, np.zeros(3), -2.2)
    terms = [replace(one, is_one_sided=True) for one in terms_for(lid, true, [np.array([1.2, 0.1, 0.2])])]
    assert np.abs(terms[1].placed(true.T)[1][:, 0].mean() + 1) < 0.1
    found = fit(replace(true, travel=-2.15, pivot=np.array([0.008, -0.01, 0])), terms, narrowing(0.008, 0.002, 10))
    assert abs(found.travel - true.travel) < 0.005
    assert rigid.distance_to_line(found.pivot, true.pivot, Z) < 0.012

"""The shared solver, on a chain and a drawer whose every parameter is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.kinematics.links import Link, from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.tree import UNJUDGED
from kinetwin.solver.adjustment import adjust, total_cost
from kinetwin.solver.equations import Equations
from kinetwin.solver.parameters import JOINTS_ONLY, Free, Parameters
from kinetwin.solver.terms.point_tracks import PointTrackTerm
from kinetwin.solver.terms.priors import ExpectedLens, GivenPoses, SteadySpeeds
from kinetwin.solver.terms.reprojection import ReprojectionTerm
from kinetwin.solver.uncertainty import patches, with_uncertainty
from kinetwin.tracking.tracks import Keypoints, Tracks
from kinetwin.units import deviations

STATES, EVERYTHING = 12, Free(cameras=True, lens=True)
TIMES = np.linspace(0, 1, STATES)
TRUTH = Mechanism(
    inverses(np.array([rigid.look_at(np.array([2, 2 * time - 1, 1]), np.zeros(3)) for time in TIMES])),
    [
        Link(0, JointMotion("revolute", np.array([0.0, 0, 1]), np.array([0.1, 0.2, 0]), 0), TIMES),
        Link(1, JointMotion("revolute", np.array([0.0, 1, 0]), np.array([0.2, 0, 0.1]), 0), 0.8 * np.sin(3 * TIMES)),
        Link(0, JointMotion("prismatic", np.array([1.0, 0, 0]), np.zeros(3), 0), 0.3 * TIMES**2),
    ],
)
SEEDS = given(st.integers(0, 1000))


def tracks_on(body, rng, noise_m=0.0, as_rays=False, count=48, error=lambda points: 0):
    points = rng.uniform(-0.3, 0.3, (count, 3))
    seen = paths(TRUTH.poses[body], points) + rng.normal(0, noise_m, (STATES, count, 3)) + error(points)
    seen = seen / seen[..., 2:] if as_rays else seen
    return Tracks.of([Keypoints(np.arange(count), own, np.full((count, 2), 0.002)) for own in seen])


def shaken(free, rng, by):
    parameters = Parameters(TRUTH, free)
    return parameters.stepped(TRUTH, rng.normal(0, by, parameters.size))


def from_start(mechanism):
    """A parent's zero is free, and its child's axis turns with it."""
    return replace(mechanism, links=from_first_state(mechanism.links))


def axis_errors_deg(mechanism):
    return [
        np.degrees(np.linalg.norm(np.cross(a.joint.axis, b.joint.axis)))
        for a, b in zip(mechanism.links, TRUTH.links, strict=True)
    ]


@settings(max_examples=10)
@SEEDS
def test_the_jacobian_gives_each_bodys_twist(seed):
    parameters = Parameters(TRUTH, EVERYTHING)
    step = np.random.default_rng(seed).normal(0, 1e-7, parameters.size)
    for body, change in enumerate(parameters.stepped(TRUTH, step).poses @ inverses(TRUTH.poses)):
        twists = np.column_stack([Rotation.from_matrix(change[:, :3, :3]).as_rotvec(), change[:, :3, 3]])
        jacobian = parameters.jacobian(TRUTH, body)
        assert jacobian.of_twists() @ step[jacobian.columns] == pytest.approx(twists.ravel(), abs=1e-11)


@settings(max_examples=5)
@SEEDS
def test_the_equations_are_the_slope_and_the_curvature_of_the_cost(seed):
    rng, parameters = np.random.default_rng(seed), Parameters(TRUTH, EVERYTHING)
    terms = [ReprojectionTerm(body, tracks_on(body, rng, as_rays=True), 0.45) for body in range(4)]
    terms += [ExpectedLens(0.25), GivenPoses(TRUTH.T_camera_base, 1e5, 2), SteadySpeeds([1e3] * 3)]
    start, way = shaken(EVERYTHING, rng, 2e-5), rng.normal(0, 1e-5, parameters.size)
    equations = Equations(start, parameters, terms)
    before, here, after = (total_cost(parameters.stepped(start, share * way), terms) for share in (-1, 0, 1))
    assert (after - before) / 4 == pytest.approx(
        equations.gradient @ way, abs=0.03 * abs(way @ equations.hessian @ way)
    )
    assert (after + before) / 2 - here == pytest.approx(way @ equations.hessian @ way, rel=0.05)


@pytest.mark.parametrize("as_rays", [False, True])
def test_a_rough_start_leads_to_the_true_axes_and_values(as_rays):
    rng = np.random.default_rng(0)
    tracks = [tracks_on(body, rng, as_rays=as_rays) for body in (1, 2, 3)]
    terms = [
        ReprojectionTerm(body, own, 0.45) if as_rays else PointTrackTerm(body, own)
        for body, own in enumerate(tracks, 1)
    ]
    fitted = adjust(start := shaken(JOINTS_ONLY, rng, 0.02), terms, 30)
    fitted = from_start(fitted)
    assert max(axis_errors_deg(start)) > 1 and max(axis_errors_deg(fitted)) < 0.1
    for found, true in zip(fitted.links, TRUTH.links, strict=True):
        assert found.travels == pytest.approx(true.travels, abs=0.003)


@pytest.mark.parametrize("is_smooth", [False, True])
def test_the_stated_deviation_is_that_of_the_errors_even_where_neighbours_err_alike(is_smooth):
    errors_deg, deviations_deg = [], []
    for rng in np.random.default_rng(0).spawn(20):

        def ripple(points, rng=rng):
            return (
                is_smooth
                * 0.001
                * np.sin(points @ rng.normal(0, 6, (STATES, 3, 3)) + rng.uniform(0, 7, (STATES, 1, 3)))
            )

        terms = [PointTrackTerm(body, tracks_on(body, rng, 0.0005, count=200, error=ripple)) for body in (1, 2, 3)]
        fitted = with_uncertainty(from_start(adjust(TRUTH, terms, 3)), terms, JOINTS_ONLY, np.zeros((3, 3)))
        errors_deg += axis_errors_deg(fitted)
        deviations_deg += [link.support.axis_std_deg for link in fitted.links]
    assert np.mean(np.less(errors_deg, 3 * np.array(deviations_deg))) > 0.95
    assert np.median(deviations_deg) < 4 * np.median(errors_deg)
    assert [link.support.pivot_std_m is None for link in fitted.links] == [False, False, True]


def test_a_hinge_that_hardly_turns_is_uncertain_and_so_weak():
    sure = TRUTH.links[0].support.model_copy(update={"is_weak": False})
    supports = []
    for turn_rad in 1, 0.002:
        mechanism = Mechanism(TRUTH.T_camera_base, [replace(TRUTH.links[0], travels=turn_rad * TIMES, support=sure)])
        rng = np.random.default_rng(0)
        seen = paths(mechanism.poses[1], rng.uniform(-0.3, 0.3, (48, 3))) + rng.normal(0, 0.002, (STATES, 48, 3))
        terms = [PointTrackTerm(1, Tracks.of([Keypoints(np.arange(48), own, np.full((48, 2), 0.002)) for own in seen]))]
        supports.append(with_uncertainty(mechanism, terms, JOINTS_ONLY, [np.zeros(3)]).links[0].support)
    assert [one.weak_if_uncertain().is_weak for one in supports] == [False, True] and supports[0].axis_std_deg < 0.5


@given(st.integers(0, 60))
def test_patches_share_out_every_point_once(count):
    found = patches(np.random.default_rng(count).normal(size=(count, 3)))
    assert np.array_equal(np.sum(found, axis=0), np.ones(count)) if count else found == []
    assert all(one.sum() >= min(count, 3) for one in found)


@pytest.mark.parametrize(
    ("axis_std_deg", "pivot_std_m", "text"),
    [(0.0042, 0.000018, "0.01° 0.1 mm"), (0.32, 0.128, "0.3° 100 mm"), (2.4, None, "2°")],
)
def test_deviations_are_shown_to_one_figure_and_never_as_zero(axis_std_deg, pivot_std_m, text):
    assert deviations(UNJUDGED.with_deviations(np.radians(axis_std_deg), pivot_std_m)) == text

"""Tracks that fit a joint, and are on something else."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from kinetwin.geometry.trajectories import at_rest, paths, twisted
from kinetwin.kinematics.motion import JointMotion
from kinetwin.solver.terms.reprojection import Projection
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.attachment import flush_share
from kinetwin.videos.plain.clip import Clip, sighted
from kinetwin.videos.plain.motion.groups import Group, moving_with
from kinetwin.videos.plain.motion.guesses import Guess
from kinetwin.videos.plain.motion.rivals import Patches, free_gain
from kinetwin.videos.plain.people import People

FRAMES, PIXEL = 20, 1 / 170
CAMERAS = Projection(at_rest(FRAMES), 1.0, 1.0)
SLIDE = Guess(JointMotion("prismatic", np.array([1.0, 0, 0]), np.zeros(3), 0), 3 * PIXEL * np.arange(FRAMES))


def tracked(points, poses):
    seen = paths(poses, points)
    return Tracks.of([sighted(np.arange(len(points)), own / own[:, 2:], PIXEL) for own in seen])


@pytest.mark.parametrize(("roll_rad", "gains"), [(0, (0.9, 1.1)), (0.1, (3, np.inf))], ids=["guided", "carried"])
def test_a_free_body_gains_only_where_no_joint_guides_the_thing(roll_rad, gains):
    points, twists = (
        np.random.default_rng(0).uniform([-0.3, -0.3, 0.9], [0.3, 0.3, 1.1], (300, 3)),
        np.zeros((FRAMES, 6)),
    )
    twists[:, 2] = roll_rad * np.sin(np.linspace(0, 6, FRAMES))
    pool = tracked(points, SLIDE.projection(CAMERAS).poses @ twisted(at_rest(FRAMES), twists))
    group = Group(pool[moving_with(pool, SLIDE.projection(CAMERAS), CAMERAS)], SLIDE, SLIDE, CAMERAS)
    assert gains[0] < free_gain(group, pool, np.ones(len(pool))) < gains[1]


def patches(painted, left_px=(40, 90)):
    """`painted(wall, shift_px)` gives each picture. The tracks slide 3 px a keyframe."""
    rng = np.random.default_rng(0)
    wall = cv2.GaussianBlur(rng.uniform(60, 255, (200, 200, 3)), (0, 0), 1.5)
    clip = Clip(
        "",
        [painted(wall, 3 * frame).astype(np.uint8) for frame in range(FRAMES)],
        np.arange(FRAMES),
        FRAMES,
        (200, 200),
        None,
    )
    points = clip.rays(rng.uniform([left_px[0], 30], [left_px[1], 170], (60, 2)))
    group = Group(tracked(points, SLIDE.projection(CAMERAS).poses), SLIDE, SLIDE, CAMERAS)
    return Patches(group, People(clip, np.zeros((FRAMES, 20, 20), bool)))


def test_tracks_that_creep_over_a_still_surface_are_told_from_a_surface_that_moves():
    moved, crept = patches(lambda wall, shift: np.roll(wall, shift, 1)), patches(lambda wall, _: wall)
    assert moved.staying_share() < 0.05 and moved.shaded_share() < 0.05
    assert crept.staying_share() > 0.9


def test_tracks_on_the_rim_of_a_shadow_are_known():
    def shaded(wall, shift):
        return wall * np.where(np.abs(np.arange(200) - 50 - shift) < 10, 0.6, 1)[:, None]

    assert patches(shaded, (59, 61)).shaded_share() > 0.8


@pytest.mark.parametrize(("across", "shares"), [(0, (0.9, 1)), (1, (0, 0.4))], ids=["its carcass", "a table"])
def test_a_drawer_shuts_flush_with_surface_all_round_it_and_a_pushed_box_does_not(across, shares):
    rng = np.random.default_rng(0)
    front, still = rng.uniform([0, -0.1, 0.9], [0, 0.1, 1.1], (60, 3)), rng.uniform(-0.3, 0.3, (600, 3)) + np.eye(3)[2]
    still[:, across] = 0.12 * across
    stirring = SimpleNamespace(landmarks=SimpleNamespace(points=still, misfits=np.zeros(600), doubts=np.zeros(600)))
    assert shares[0] <= flush_share(SimpleNamespace(points=front, guess=SLIDE), stirring) <= shares[1]

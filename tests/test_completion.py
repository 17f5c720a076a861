"""What is assumed where no camera looked, and what settles a fit that the shape leaves open."""

from dataclasses import replace

import apps
import numpy as np
import pytest
from scenes import surfels_on

from kinetwin.completion.carcass import closing_panels
from kinetwin.completion.trays import Tray
from kinetwin.geometry import rigid
from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import Camera, View
from kinetwin.kinematics.fitting import SurfacePair, slid_by_pattern
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion, nearest_joint_motion
from kinetwin.synthetic.joinery import box

UP, GREY = np.array([0.0, 0, 1]), (0.6, 0.6, 0.6)
BLIND = [View(Camera(4, 4, 4, 4, 2, 2, np.eye(4)), np.zeros((4, 4), np.float32), np.zeros((4, 4, 3)), np.zeros((4, 4)))]


def link(joint_type, axis):
    return Link(0, JointMotion(joint_type, np.array(axis, float), np.zeros(3), 0), np.array([0, 0.2]), None)


@pytest.mark.parametrize("is_seen_through", [False, True])
def test_a_carcass_is_closed_below_and_behind_unless_a_camera_saw_through(is_seen_through):
    whole = surfels_on(box((-0.2, 0.2), (-0.3, 0.3), (0, 0.6), GREY), 0.01)
    seen, door = (
        whole[(np.abs(whole.normals[:, 1]) > 0.5) | (whole.normals[:, 2] > 0.5)],
        whole[whole.normals[:, 0] > 0.5],
    )
    panels = list(
        closing_panels([seen, door], [link("revolute", UP)], UP, 0.01, lambda some: np.full(len(some), is_seen_through))
    )
    middles = sorted(np.round(panel.points.mean(0), 1).tolist() for panel in panels)
    assert middles == ([] if is_seen_through else [[-0.2, 0, 0.3], [0, 0, 0]])


def test_a_chest_is_closed_above_its_top_drawer_but_not_before_it():
    whole = surfels_on(box((-0.2, 0.2), (-0.3, 0.3), (0, 0.6), GREY), 0.01)
    seen, drawer = (
        whole[np.abs(whole.normals[:, 1]) > 0.5],
        surfels_on(box((0.1, 0.2), (-0.25, 0.25), (0.45, 0.55), GREY), 0.01),
    )
    panels = closing_panels(
        [seen, drawer], [link("prismatic", (1, 0, 0))], UP, 0.01, lambda some: np.zeros(len(some), bool)
    )
    middles = sorted(np.round(panel.points.mean(0), 1).tolist() for panel in panels)
    assert middles == [[-0.2, 0, 0.3], [0, 0, 0], [0, 0, 0.6]]


def test_a_side_that_is_partly_seen_is_finished_in_its_own_plane_and_not_under_the_edge_of_the_top():
    whole = surfels_on(box((-0.2, 0.2), (-0.3, 0.3), (0, 0.6), GREY), 0.01)
    top = surfels_on(box((-0.2, 0.2), (-0.35, 0.35), (0.6, 0.61), GREY), 0.01)
    seen = Surfels.joined([whole[(whole.normals[:, 1] < 0.5) | (whole.points[:, 0] > 0.05)], top])
    (side,) = closing_panels([seen], [], UP, 0.01, lambda some: np.zeros(len(some), bool))
    assert side.points[:, 1] == pytest.approx(0.3, abs=0.005)


def tray_of(walls):
    front = np.array([[0, -0.32, 0], [0, 0.32, 0]]).repeat(5, 0)
    return Tray.around(walls, front, np.array([-1.0, 0, 0]), UP, (0, 0.4), 0.01)


def test_a_drawer_of_which_one_side_is_seen_is_as_wide_as_its_front_allows():
    whole = surfels_on(box((-0.4, 0), (-0.3, 0.3), (0, 0.1), GREY), 0.01)
    tray = tray_of(whole[whole.normals[:, 1] > 0.5])
    assert [tray.low[1], tray.high[1]] == pytest.approx([-0.3, 0.3], abs=0.005)


def test_a_shallow_drawer_stays_level_though_a_sensor_blurs_its_sides():
    whole = surfels_on(box((-0.4, 0), (-0.3, 0.3), (0, 0.05), GREY), 0.01)
    sides, floor = whole[np.abs(whole.normals[:, 1]) > 0.5], whole[whole.normals[:, 2] < -0.5]
    blurred = replace(sides, normals=sides.normals @ rigid.rotation([np.radians(8), 0, 0]))
    assert abs(tray_of(Surfels.joined([blurred, floor])).axes[2] @ UP) > np.cos(np.radians(1.5))


def test_no_part_can_be_under_the_floor():
    space = FreeSpace(BLIND, np.array([0, 0, 1.0, 0])).moved(rigid.transform(translation=[0, 0, 1]))
    assert space.contains(np.array([[0, 0, 0.9], [0, 0, 1.1]]), np.array([UP, UP]), 0.01).tolist() == [True, False]


@pytest.mark.parametrize("is_marked", [True, False])
def test_markings_put_a_door_back_in_its_own_plane_and_a_blank_one_stays(is_marked):
    door = box((0, 0.02), (0, 0.4), (0, 0.6), GREY)
    shut = surfels_on(apps.mottled(door) if is_marked else door, 0.01)
    shut = shut[shut.normals[:, 0] > 0.9]
    true = JointMotion("revolute", UP, np.array([0, 0, 0.3]), -1.2)
    first, second = (Observation(one, FreeSpace(BLIND), 0.01, 0.003) for one in (shut, shut.moved(true.T)))
    off = nearest_joint_motion("revolute", true.T @ rigid.transform(translation=[0, 0.06, 0]), true.pivot)
    found = slid_by_pattern(off, [SurfacePair(first.surfels, second), SurfacePair(second.surfels, first, True)])
    assert np.allclose(found.T, (true if is_marked else off).T, atol=0.006)
    assert (
        slid_by_pattern(off, [SurfacePair(shut[np.arange(0)], second), SurfacePair(second.surfels, first, True)]) is off
    )

"""Recordings as a phone makes them: noisy, drifting, long, and with a room around the object."""

from dataclasses import replace

import apps
import cv2
import numpy as np
import pytest
from scenes import assert_joints, scanned

import kinetwin
from kinetwin.captures import loading
from kinetwin.captures.reading import read_all, recognise
from kinetwin.geometry import rigid
from kinetwin.registration.pipeline import reconciled
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import joinery, objects

GREY = (0.6, 0.6, 0.6)
BLOCK = joinery.box((-0.2, 0.2), (-0.3, 0.3), (0, 0.6), (0.7, 0.4, 0.2))
OTHER_WORLD = rigid.turn_about(np.array([0.4, 1, 0]), [0, 0, 2.2])


def test_drift_noise_flying_pixels_and_exposure_are_taken_out():
    true = apps.walk(Mesh.joined([BLOCK, *apps.ROOM]), 24, 100)
    given = [replace(v, colour=cv2.resize(v.detail, v.keep.shape[::-1])) for v in apps.as_a_phone_has_them(true)]
    found, agreement = reconciled(given)

    def faults(views):
        """Of the poses between frames, of the depth, how many pixels are far off, and the spread of exposure."""
        steps = [
            rigid.invert(some[0].camera.T_world_camera) @ np.array([v.camera.T_world_camera for v in some])
            for some in (views, true)
        ]
        gaps = np.concatenate(
            [np.abs(v.depth_m[v.keep] / t.depth_m[v.keep] - 1) for v, t in zip(views, true, strict=True)]
        )
        exposures = [v.detail.mean() / t.detail.mean() for v, t in zip(views, true, strict=True)]
        return np.array([np.abs(steps[0] - steps[1]).mean(), np.median(gaps), np.mean(gaps > 0.02), np.std(exposures)])

    assert np.all(faults(found) < [0.5, 0.6, 0.2, 0.1] * faults(given)), faults(found) / faults(given)
    assert agreement.refined_m < 0.6 * agreement.given_m


def test_exact_frames_are_left_alone():
    views = apps.walk(Mesh.joined([BLOCK, *apps.ROOM]), 8)
    assert all(one is two for one, two in zip(reconciled(views)[0], views, strict=True))


def test_keyframes_are_the_sharp_ones_and_spread_though_the_camera_lingered(tmp_path, monkeypatch):
    places = apps.walk(Mesh.joined([apps.mottled(BLOCK), *apps.ROOM]), 6, 100, side_px=80)
    blurred = [replace(view, detail=cv2.blur(view.detail, (9, 1))) for view in places]
    apps.nerfstudio(
        tmp_path, [places[0]] * 30 + [one for pair in zip(blurred[1:], places[1:], strict=True) for one in pair]
    )
    monkeypatch.setattr(loading, "MOST_KEYFRAMES", 6)
    (capture,) = read_all(recognise(tmp_path), kinetwin.ReadSettings())
    for found, sharp, dull in zip(capture.views, places, blurred, strict=True):
        assert (
            np.abs(found.detail - sharp.detail.astype(int)).mean()
            < np.abs(found.detail - dull.detail.astype(int)).mean()
        )


def recorded(folder, truth, surroundings, count=20, turn_deg=150, writers=(apps.nerfstudio,) * 2):
    """Each state in a world of its own."""
    parts = {name: apps.mottled(mesh) for name, mesh in truth.parts.items()}
    for index, (state, write) in enumerate(zip(truth.states, writers, strict=True)):
        scene = Mesh.joined([*replace(truth, parts=parts).posed(state).values(), *surroundings])
        views = apps.as_a_phone_has_them(apps.walk(scene, count, turn_deg, side_px=200), index)
        T = truth.world_from_model @ (OTHER_WORLD if index else np.eye(4))
        write(folder / f"state{index}", [view.moved(T) for view in views])
    return folder


def opened_cabinet(**values):
    truth = objects.cabinet(np.random.default_rng(0))
    return replace(truth, states=[truth.opened(0), truth.opened(0) | values])


def bounds_of(twin, truth):
    """Of the base, in the truth's frame."""
    points = rigid.apply(rigid.invert(truth.world_from_model) @ twin.world_from_model, twin.parts["base"].vertices)
    return np.array([points.min(0), points.max(0)])


def test_two_apps_recordings_in_a_room_give_the_cabinet_upright(tmp_path):
    truth = replace(opened_cabinet(left_door_joint=1.2, right_drawer_joint=0.2), world_from_model=apps.Y_UP_FROM_Z_UP)
    twin = scanned(recorded(tmp_path, truth, apps.ROOM, writers=(apps.r3d, apps.stray)))
    assert_joints(twin, truth, degrees=2, metres=0.02)
    assert twin.world_from_model[1, 2] > np.cos(np.radians(1))
    true = truth.parts["base"].vertices
    assert np.allclose(bounds_of(twin, truth), [true.min(0), true.max(0)], atol=0.05)


def test_a_built_in_cabinet_keeps_its_frame_and_not_the_wall(tmp_path):
    truth = opened_cabinet(left_door_joint=1.2, right_drawer_joint=0.2)
    x, y, z = truth.parts["base"].vertices.max(0)
    spans = ((-2.5, -y), (0, 2)), ((y, 2.5), (0, 2)), ((-y, y), (z, 2))
    wall = [joinery.box((x - 0.02, x + 0.012), *span, GREY) for span in spans]
    twin = scanned(recorded(tmp_path, truth, [apps.ROOM[0], *wall], turn_deg=120))
    assert_joints(twin, truth, degrees=2, metres=0.02)
    low, high = bounds_of(twin, truth)
    assert -y - 0.3 < low[1] < -y and y < high[1] < y + 0.3 and z < high[2] < z + 0.3


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A bin leans on the cabinet, so contact cannot tell them apart."""
    truth = opened_cabinet(left_door_joint=1.2)
    y = truth.parts["base"].vertices[:, 1].max()
    neighbour = joinery.rod((0, y + 0.16, 0), (0, y + 0.16, 0.45), 0.16, (0.1, 0.2, 0.9))
    return truth, y, recorded(tmp_path_factory.mktemp("crowded"), truth, [*apps.ROOM, neighbour], count=14)


@pytest.mark.parametrize("hint", [pytest.param("point", marks=pytest.mark.slow), "crop"])
def test_a_hint_parts_the_object_from_what_touches_it(crowded, hint):
    truth, y, folder = crowded
    hints = {"point": "200,150", "crop": f"-0.4,-1,-0.1,1,{y + 0.02},1.2"}
    twin = scanned(folder, kinetwin.ScanSettings(fast=True, **{hint: hints[hint]}))
    assert_joints(twin, truth, degrees=2, metres=0.02)
    assert bounds_of(twin, truth)[:, 1] == pytest.approx([-y, y], abs=0.08)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"point": "900,10"}, "400x300"),
        ({"point": "1"}, "X,Y"),
        ({"point": "9,9", "segmenter": "/no/such/folder"}, "--segmenter"),
    ],
)
def test_a_bad_hint_is_refused(crowded, options, cause):
    with pytest.raises(kinetwin.InputError, match=cause):
        scanned(crowded[2], kinetwin.ScanSettings(fast=True, **options))


def test_a_flap_that_drops_out_of_sight_is_not_taken_for_two_doors_that_fold_in(tmp_path):
    """Its outside faces the floor when open, and the inner walls that it reveals are its size."""
    chest = objects.chest(np.random.default_rng(0), rows=1)
    carcass = replace(chest.parts["base"], vertices=chest.parts["base"].vertices * [1, 1.4, 2.5] + [0, 0, 0.01])
    x, y, z = carcass.vertices.max(0)
    flap = [
        joinery.box((x, x + 0.05), (-y, y), (0.06, z), carcass.colours[0]),
        joinery.box((x + 0.05, x + 0.1), (-0.2, 0.2), (z - 0.08, z - 0.03), GREY),
    ]
    hinge = kinetwin.Joint(
        name="hinge",
        type="revolute",
        parent="base",
        child="flap",
        axis=(0, 1, 0),
        origin=(x, 0, 0.06),
        lower=0,
        upper=1.15,
    )
    truth = kinetwin.Twin({"base": carcass, "flap": Mesh.joined(flap)}, [hinge], [{"hinge": 0}, {"hinge": 1.15}])
    assert_joints(scanned(recorded(tmp_path, truth, apps.ROOM, turn_deg=200)), truth, degrees=2, metres=0.02)

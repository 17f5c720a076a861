"""Scans whose states have no depth."""

import shutil
from dataclasses import replace

import apps
import numpy as np
import pytest
from films import staged, write_frames, write_movie
from scenes import FAST, assert_joints, edit_cameras, rendered, scanned

import kinetwin
from kinetwin.captures.formats import walk
from kinetwin.captures.reading import read_all, recognise
from kinetwin.geometry import rigid
from kinetwin.stereo import depths
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import joinery, objects
from kinetwin.synthetic.cameras import bounding_sphere, cameras_passing
from kinetwin.synthetic.filming import mottled


def chest(rng):
    return objects.chest(rng, rows=1)


def walked_past(truth, state, count=12, side_px=320):
    centre, radius_m = bounding_sphere(truth)
    floor = mottled(joinery.box((-1.2, 0.8), (-1.2, 1.2), (-0.1, 0), (0.5, 0.55, 0.6)), 0.04)
    scene = Mesh.joined([*truth.posed(truth.states[state]).values(), floor])
    views = [draw(scene, camera) for camera in cameras_passing(centre, radius_m, count, side_px)]
    return [replace(view, depth_m=np.where(view.keep, view.depth_m, 0), detail=view.colour) for view in views]


def read(path):
    return read_all(recognise(path), FAST.reading)[0]


@pytest.fixture(scope="module")
def drawer():
    return staged(chest, (0.05, 0.7))


def test_masks_and_poses_give_the_hinge_of_a_blank_lid(tmp_path):
    def states(twin, _):
        return [twin.opened(0.35), twin.opened(0.8)]

    truth = rendered(tmp_path, objects.laptop, states, views=30, size=200)
    for state in tmp_path.glob("state*"):
        shutil.rmtree(state / "depth")
    edit_cameras(tmp_path / "state0", lambda file: [frame.pop("depth_file_path") for frame in file["frames"]])
    twin = scanned(tmp_path)
    assert_joints(twin, truth, degrees=2, metres=0.01)
    assert "scale" in twin.assumed


def test_a_colmap_model_without_depth_gets_the_scenes_up_to_a_scale(drawer, tmp_path):
    views = walked_past(drawer, 1, side_px=200)
    apps.colmap_text(tmp_path, views)
    shutil.rmtree(tmp_path / "depth")
    found = sorted(read(tmp_path).views, key=lambda view: view.camera.T_world_camera[1, 3])
    ratios = np.concatenate(
        [true.depth_m[own.keep] / own.depth_m[own.keep] for own, true in zip(found, views, strict=True)]
    )
    assert len(ratios) > 0.3 * sum(view.keep.sum() for view in views)
    assert np.mean(np.abs(ratios / np.median(ratios) - 1) < 0.01) > 0.9


@pytest.mark.slow
def test_a_movie_and_a_folder_of_photos_are_two_states(drawer, tmp_path, monkeypatch):
    monkeypatch.setattr(depths, "_MOST_SIDE_PX", 160)
    shut, open_ = (walked_past(drawer, state) for state in (0, 1))
    write_movie(tmp_path / "state0.mp4", [view.colour for view in shut])
    write_frames(tmp_path / "state1", [view.colour for view in open_])
    twin = scanned(tmp_path, replace(FAST, size=drawer.size_m))
    (joint,) = twin.joints
    axis = rigid.unit(rigid.rotate(shut[0].camera.T_world_camera @ twin.world_from_model, np.array(joint.axis)))
    assert (joint.type, twin.is_metric) == ("prismatic", True)
    assert axis[0] > np.cos(np.radians(3))
    assert joint.upper == pytest.approx(0.65 * drawer.joints[0].upper, rel=0.15)


def test_a_long_walk_keeps_its_first_frame_and_the_sharpest_of_each_stretch(tmp_path, monkeypatch):
    monkeypatch.setattr(walk, "MOST_VIEWS", 4)
    stripes = np.indices((64, 64, 3))[0] % 2
    pictures = [(10 * index + (40 if index % 4 == 2 else 2) * stripes).astype(np.uint8) for index in range(15)]
    kept, count = walk._sharpest(walk.footage_in(write_frames(tmp_path / "take", pictures), prefers_movie=False))
    assert ([pixels[0, 0, 0] for pixels, _ in kept], count) == ([0, 60, 100, 140], 15)


@pytest.mark.parametrize(("count", "cause"), [(3, "needs 8 pictures, and this has 3"), (8, "only 0 of 8 pictures")])
def test_pictures_that_give_no_cameras_are_refused(tmp_path, count, cause):
    noise = np.random.default_rng(0).integers(0, 255, (count, 64, 64, 3), np.uint8)
    with pytest.raises(kinetwin.InputError, match=cause):
        read(write_frames(tmp_path / "take", noise))


def test_cameras_that_look_at_no_one_thing_are_refused(scans):
    shutil.rmtree(scans / "state0/depth")
    with pytest.raises(kinetwin.InputError, match="8 pictures from around the object"):
        scanned(scans)

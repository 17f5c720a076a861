"""Twins from a few photos."""

import json
import logging
import zipfile
from dataclasses import replace
from unittest import mock

import cv2
import numpy as np
import pillow_heif
import pytest
import torch
from films import staged
from PIL import Image
from scenes import assert_joints, surfels_on
from tiny_trellis import write_models

import kinetwin
from kinetwin.cli import main
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.photosets.album import read_album
from kinetwin.photosets.alignment import aligned
from kinetwin.photosets.boxes.changes import Changes
from kinetwin.photosets.freeart import method
from kinetwin.photosets.freeart.disk import framed
from kinetwin.photosets.freeart.viewpoints import viewpoint
from kinetwin.photosets.trellis.condition import cropped
from kinetwin.physics.collision import with_collision_pieces
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import objects
from kinetwin.synthetic.cameras import bounding_sphere
from kinetwin.twin import finishing
from kinetwin.twin.editing import resized, with_simulation

SETTINGS = kinetwin.PhotoSettings()


def photographed(truth, side_px=400, towards=(0.75, -0.5, 0.45)):
    """RGBA cut-outs from a corner, and their camera."""
    (centre, radius_m), focal = bounding_sphere(truth), 1.1 * side_px
    pose = rigid.look_at(centre + 2.5 * radius_m * rigid.unit(np.array(towards)), centre)
    camera = Camera(2 * side_px, 2 * side_px, 2 * focal, 2 * focal, side_px, side_px, pose)
    views = [draw(Mesh.joined(list(truth.posed(state).values())), camera) for state in truth.states]
    return [np.asarray(Image.fromarray(np.dstack([v.colour, v.keep * np.uint8(255)])).reduce(2)) for v in views], camera


def saved(folder, photos):
    folder.mkdir(exist_ok=True)
    for index, photo in enumerate(photos):
        Image.fromarray(photo).save(folder / f"{index}.png")
    return folder


def reconstructed(folder, photos, settings=SETTINGS):
    with mock.patch.multiple(finishing, textured=lambda twin, *_: twin, with_collision_pieces=lambda twin: twin):
        return kinetwin.photos(saved(folder, photos), settings=settings)


def assert_roughly(twin, truth, camera):
    """In the truth's world, at the scale that the base's distance gives."""
    T = rigid.invert(camera.T_world_camera)
    own, true = (rigid.apply(to, one.parts["base"].vertices) for to, one in ((twin.world_from_model, twin), (T, truth)))
    scale = rigid.length(true.min(0) + true.max(0)) / rigid.length(own.min(0) + own.max(0))
    placed = replace(
        resized(twin, scale * twin.size_m),
        world_from_model=camera.T_world_camera @ rigid.scaled(twin.world_from_model, scale),
    )
    assert_joints(placed, truth, degrees=5, metres=0.06 * truth.size_m)
    assert placed.size_m == pytest.approx(truth.size_m, rel=0.1)


@pytest.fixture(scope="module")
def laptop():
    truth = staged(objects.laptop, [0.5, 0, 0.8, 0.25], is_marked=False)
    return truth, *photographed(truth)


def test_the_command_makes_a_twin_of_photos_in_any_order(laptop, tmp_path, capsys):
    truth, photos, camera = laptop
    files = sorted(map(str, saved(tmp_path, photos).iterdir()))
    assert main(["photos", *files, "-o", str(tmp_path / "twin"), "--faces", "2000"]) == 0
    assert "The scale is assumed" in capsys.readouterr().out
    twin = kinetwin.load_twin(tmp_path / "twin")
    assert_roughly(twin, truth, camera)
    assert twin.states[1]["joint_1"] == 0 and not twin.joints[0].support.is_weak
    assert twin.first_camera.fx == pytest.approx(camera.fx / 2, rel=0.1)
    assert (tmp_path / "twin/report.html").read_text().count("<figcaption>Photo") == 4


@pytest.mark.slow
def test_cut_outs_that_are_cropped_to_their_object_give_the_same_hinge(laptop, tmp_path):
    truth, photos, camera = laptop
    twin = reconstructed(tmp_path, [np.asarray(one.crop(one.getbbox())) for one in map(Image.fromarray, photos)])
    assert np.degrees(np.abs(twin.joints[0].upper - 0.8 * truth.joints[0].upper)) < 8
    axis = rigid.rotate(camera.T_world_camera @ twin.world_from_model, np.array(twin.joints[0].axis))
    assert rigid.unit(axis) @ truth.joints[0].axis > np.cos(np.radians(8))
    left, top, right, bottom = Image.fromarray(photos[0]).getbbox()
    pixels = twin.first_camera.project(
        rigid.apply(twin.world_from_model, Mesh.joined(list(twin.posed(twin.states[0]).values())).vertices)
    )
    assert [*pixels.min(0), *pixels.max(0)] == pytest.approx([0, 0, right - left, bottom - top], abs=10)


@pytest.mark.slow
def test_a_drawer_in_many_photos_gets_a_value_in_each_and_a_hollow_behind_it(tmp_path):
    truth = staged(lambda rng: objects.chest(rng, rows=2), np.zeros(8), np.linspace(0, 0.9, 8), is_marked=False)
    photos, camera = photographed(truth)
    twin = reconstructed(tmp_path, photos)
    assert_roughly(twin, truth, camera)
    middle = twin.parts["part_1"].vertices.mean(0)
    assert np.ptp(twin.parts["part_1"].vertices[:, 0]) > twin.joints[0].upper
    assert rigid.length(twin.parts["base"].vertices - middle).min() < 0.3 * twin.size_m


@pytest.mark.slow
def test_a_second_part_that_moves_is_said_and_makes_the_joint_weak(tmp_path, caplog):
    openings = np.zeros(6), [0, 0.85, 0.6, 0, 0, 0], np.zeros(6), [0, 0, 0, 0.3, 0.55, 0.8]
    with caplog.at_level(logging.WARNING):
        twin = reconstructed(tmp_path, photographed(staged(objects.cabinet, *openings, is_marked=False))[0])
    assert twin.joints[0].support.is_weak and "Something else seems to move" in caplog.text


def test_no_cost_is_negative_whatever_the_size_of_the_cut_out():
    for side_px in range(181, 260, 7):
        photos = [np.full((side_px, side_px + 30, 4), 255, np.uint8) for _ in range(2)]
        photos[1][20:90, 30:70, :3] = 0
        changes = Changes.of(photos, Camera(side_px + 30, side_px, 300, 300, 100, 100, np.eye(4)), False)
        assert changes.table([0, 1]).min() == 0 and changes.differences.max() == 1


def test_hand_held_photos_are_laid_on_the_first():
    photos, _ = photographed(staged(objects.cabinet, *[[0, 0.6]] * 4))
    shake = np.vstack([cv2.getRotationMatrix2D((170, 220), 3, 1.04), [0, 0, 1]])
    found = aligned([photos[0], cv2.warpPerspective(photos[1], shake, (400, 400))])[1] @ shake
    middle = np.array([[[150.0, 120], [250, 200]]])
    np.testing.assert_allclose(cv2.perspectiveTransform(middle, found), middle, atol=1.5)


def test_photos_as_phones_and_archives_save_them_are_upright(laptop, tmp_path):
    photos, turned = [photo[40:] for photo in laptop[1][:3]], Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(np.rot90(photos[0])).save(tmp_path / "IMG_9.PNG", exif=turned)
    pillow_heif.from_pillow(Image.fromarray(photos[1])).save(tmp_path / "IMG_10.HEIC", quality=-1)
    Image.fromarray(photos[2]).save(tmp_path / "IMG_11.png")
    (tmp_path / "._IMG_9.PNG").write_bytes(b"junk")
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:
        for file in tmp_path.glob("*IMG*"):
            archive.write(file, f"set/{file.name}")
    for path in tmp_path, tmp_path / "set.zip":
        np.testing.assert_allclose(
            np.array(read_album([path], SETTINGS).photos)[..., 3], np.array(photos)[..., 3], atol=3
        )


@pytest.mark.parametrize(
    ("change", "options", "status", "cause"),
    [
        (lambda photos: photos[:1] * 22, [], 2, "2 to 21 photos"),
        (lambda photos: photos[:1] * 2, [], 3, "all the same"),
        (lambda photos: [photos[0], 0 * photos[1]], [], 2, "1.png: is 400x400, and shows too little"),
        (lambda photos: [photos[0], np.rot90(photos[1])], [], 2, "photo 2 does not line up"),
        (list, ["--point", "500,10"], 2, "outside the first photo"),
        (list, ["--joints", "revolute,revolute"], 2, "one moving part"),
        (list, ["--without", "disk"], 2, "is for --prior trellis"),
        (list, ["--prior", "trellis"], 2, "--device cpu"),
        (list, ["--prior", "trellis", "--device", "cpu", "--trellis", "."], 2, "not a TRELLIS model"),
    ],
)
def test_what_cannot_be_used_is_refused(laptop, tmp_path, capsys, monkeypatch, change, options, status, cause):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert (
        main(["photos", str(saved(tmp_path / "in", change(laptop[1]))), "-o", str(tmp_path / "twin"), *options])
        == status
    )
    assert cause in capsys.readouterr().err


def test_a_poor_fit_is_said_and_marked(laptop, tmp_path, caplog):
    photos = [cv2.circle(photo.copy(), (70, 70), 65, (200, 60, 60, 255), -1) for photo in laptop[1][:3]]
    with caplog.at_level(logging.WARNING):
        assert reconstructed(tmp_path, photos).joints[0].support.is_weak
    assert "The fit is poor" in caplog.text


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_trellis_on_tiny_weights_gives_a_valid_twin(laptop, tmp_path, monkeypatch, device):
    """In two steps. Random weights make one shape of every photo, so more would rightly find that nothing moved."""
    monkeypatch.setattr(method, "_SURFELS", 3000)
    monkeypatch.setattr(
        finishing, "with_collision_pieces", lambda twin: with_collision_pieces(with_simulation(twin, pieces=1))
    )
    options = ["--prior", "trellis", "--device", device, "--steps", "2", "--faces", "1000", *write_models(tmp_path)]
    assert main(["photos", str(saved(tmp_path / "in", laptop[1][:3])), "-o", str(tmp_path / "twin"), *options]) == 0
    twin = kinetwin.load_twin(tmp_path / "twin")
    assert len(twin.states) == len(twin.frames) == 3
    assert set(twin.splats.parts) == set(range(len(twin.joints) + 1)) and twin.joints
    assert all(joint.support.is_weak for joint in twin.joints), "random weights make nothing like the photos"
    assert json.loads((tmp_path / "twin/twin.json").read_text())["settings"]["prior"] == "trellis"


def test_the_disk_is_the_same_under_every_state_and_cuts_none_off(laptop, tmp_path):
    album = read_album([saved(tmp_path, laptop[1])], SETTINGS)
    with_disk, without = (np.array(framed(album, has_disk))[..., 3] > 128 for has_disk in (True, False))
    assert without.sum((1, 2)).tolist() == [np.sum(photo[..., 3] > 128) for photo in laptop[1]]
    assert len({tuple(np.flatnonzero(one.any(0))[[0, -1]]) for one in with_disk}) == 1
    assert with_disk[0].any(0).sum() > 1.5 * without.any((0, 1)).sum()


def test_trellis_sees_every_state_in_one_frame_that_they_fill_to_83_per_cent(laptop, tmp_path):
    boxes = [one.getbbox() for one in cropped(*framed(read_album([saved(tmp_path, laptop[1])], SETTINGS), True))]
    (lone,) = cropped(Image.fromarray(laptop[1][2]))
    assert len({(left, right, bottom) for left, _, right, bottom in boxes}) == 1
    assert np.ptp(np.reshape(lone.getbbox(), (2, 2)), axis=0).max() / lone.width == pytest.approx(0.83, abs=0.02)


def test_a_checkpoint_is_of_its_masks_and_its_image_model_too(laptop, tmp_path):
    album, settings = (
        read_album([saved(tmp_path, laptop[1])], SETTINGS),
        replace(SETTINGS, checkpoint=str(tmp_path / "a")),
    )
    other_masks = replace(album, photos=[np.dstack([one[..., :3], one[::-1, :, 3]]) for one in album.photos])
    runs = (album, settings), (other_masks, settings), (album, replace(settings, image_model="other"))
    assert len({method._checkpoint(*run).run for run in runs}) == 3


def test_a_photos_viewpoint_is_found_from_the_object(laptop):
    truth, photos, camera = laptop
    found = viewpoint(surfels_on(Mesh.joined(list(truth.posed(truth.states[2]).values())), 0.005), photos[2])
    assert rigid.angle_of(rigid.invert(found.T_world_camera) @ camera.T_world_camera) < 0.15
    assert rigid.length((found.T_world_camera - camera.T_world_camera)[:3, 3]) < 0.35 * truth.size_m


def test_a_photo_that_hides_most_edges_of_the_first_is_lined_up_through_another():
    shut = np.zeros((200, 200, 4), np.uint8)
    shut[100:180, 20:180] = 200, 200, 200, 255
    ajar, wide = shut.copy(), np.zeros_like(shut)
    wide[10:50:4, 20:180] = ajar[10:50:4, 20:180] = 90, 90, 90, 255
    assert all(np.array_equal(T, np.eye(3)) for T in aligned([wide, shut, ajar]))

"""Each way of saving the same frames reads as the same surface."""

import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import edit_cameras, surfels_on, write_ply

from kinetwin.captures.reading import read_states
from kinetwin.captures.settings import ReadSettings
from kinetwin.synthetic.joinery import box


def points_of(*paths, **options):
    return np.concatenate([view.points() for view in read_states(paths, ReadSettings(**options))[0].views])


def each_image(state, kind, change):
    for path in sorted((state / kind).iterdir()):
        change(path, np.array(Image.open(path)))


def with_mask_files(state):
    def split(path, rgba):
        Image.fromarray(rgba[..., :3]).save(path)
        Image.fromarray((rgba[..., 3] > 0).astype(np.uint8)).save(state / f"mask{path.name}")

    each_image(state, "images", split)
    each_image(state, "depth", lambda path, mm: Image.fromarray(np.where(mm, mm, 3000).astype(np.uint16)).save(path))
    edit_cameras(state, lambda d: [f.update(mask_path=f"mask{f['file_path'][-8:]}") for f in d["frames"]])


def with_no_mask(state):
    each_image(state, "images", lambda path, rgba: Image.fromarray(rgba[..., :3]).save(path))


def with_larger_colour(state):
    each_image(state, "images", lambda path, rgba: Image.fromarray(rgba.repeat(3, 0).repeat(3, 1)).save(path))
    edit_cameras(state, lambda d: d.update({key: 3 * d[key] for key in ("w", "h", "fl_x", "fl_y", "cx", "cy")}))


def with_npy_depth(state):
    each_image(state, "depth", lambda path, mm: np.save(f"{path}.npy", np.where(mm, mm, np.nan)[..., None]))
    edit_cameras(state, lambda d: [f.update(depth_file_path=f["depth_file_path"] + ".npy") for f in d["frames"]])


def with_intrinsics_per_frame(state):
    edit_cameras(state, lambda d: [[f.update(fl_x=d["fl_x"]) for f in d["frames"]], d.update(fl_x=1)])


def with_rotation_tags(state):
    tags = Image.Exif()
    tags[0x0112] = 6
    each_image(state, "images", lambda path, rgba: Image.fromarray(rgba).save(path, exif=tags))


def as_saved_on_windows(state):
    path = state / "transforms.json"
    path.write_bytes(path.read_text().replace("/", "\\\\").replace("\n", "\r\n").encode("utf-8-sig"))
    for file in sorted(state.rglob("*"), reverse=True):
        file.rename(file.with_name(file.name.upper()))
    (state / "Thumbs.db").touch()


@pytest.mark.parametrize(
    "resave",
    [
        with_mask_files,
        with_no_mask,
        with_larger_colour,
        with_npy_depth,
        with_intrinsics_per_frame,
        with_rotation_tags,
        as_saved_on_windows,
    ],
)
def test_nerfstudio_variants(scans, resave):
    clean = points_of(scans / "state0", scans / "state1")
    resave(scans / "state0")
    assert np.allclose(points_of(scans / "state0", scans / "state1"), clean, atol=1e-6)


def test_zips_with_a_top_folder_and_stray_files(scans, tmp_path):
    clean = points_of(scans / "state0", scans / "state1")
    shutil.copytree(scans / "state0", tmp_path / "one" / "Tür zu")
    (tmp_path / "one" / "__MACOSX").mkdir()
    (tmp_path / "one" / ".DS_Store").touch()
    shutil.make_archive(tmp_path / "shut", "zip", tmp_path / "one")
    shutil.make_archive(tmp_path / "both", "zip", tmp_path, "scans")
    assert np.array_equal(points_of(tmp_path / "shut.zip", scans / "state1"), clean)
    assert np.array_equal(points_of(tmp_path / "both.zip/state0", tmp_path / "both.zip/state1"), clean)


def test_the_artgs_layout_as_one_folder_or_as_two_states(scans, tmp_path):
    for state, name in ("state0", "start"), ("state1", "end"):
        shutil.copytree(scans / state / "images", tmp_path / "art" / name / "train/rgba")
        shutil.copytree(scans / state / "depth", tmp_path / "art" / name / "train/depth")
        source = json.loads((scans / state / "transforms.json").read_text())
        angle = 2 * np.arctan(source["w"] / 2 / source["fl_x"])
        frames = [
            {"file_path": f"./{name}/train/rgba/{index:04d}", "transform_matrix": frame["transform_matrix"]}
            for index, frame in enumerate(source["frames"])
        ]
        document = {"camera_angle_x": angle, "camera_angle_y": angle, "frames": frames}
        (tmp_path / "art" / f"transforms_train_{name}.json").write_text(json.dumps(document))
    assert np.allclose(points_of(tmp_path / "art"), points_of(scans / "state0", scans / "state1"))
    backwards = points_of(tmp_path / "art/end", tmp_path / "art/start")
    assert np.allclose(backwards, points_of(scans / "state1", scans / "state0"))


def test_depth_in_metres_with_its_unit(scans):
    clean = points_of(scans / "state0", scans / "state1")
    for state in scans / "state0", scans / "state1":
        with_npy_depth(state)
        for path in state.glob("depth/*.npy"):
            np.save(path, np.load(path) / 1000)
    assert np.allclose(points_of(scans / "state0", scans / "state1", depth_unit_m=1), clean, atol=1e-6)


def test_lens_distortion_is_removed(scans):
    clean = read_states([scans / "state0", scans / "state1"])[0].views[0]
    lens, k1 = clean.camera, 1.5
    K = np.array([[lens.fx, 0, lens.cx - 0.5], [0, lens.fy, lens.cy - 0.5], [0, 0, 1]])
    pixels = np.indices(clean.keep.shape)[::-1].reshape(2, -1).T.astype(np.float32)
    ideal = cv2.undistortPoints(pixels[:, None], K, np.array([k1, 0, 0, 0]), P=K).reshape(*clean.keep.shape, 2)
    for kind in "images", "depth":
        each_image(scans / "state0", kind, lambda p, a: Image.fromarray(cv2.remap(a, ideal, None, 0)).save(p))
    edit_cameras(scans / "state0", lambda document: document.update(k1=k1))
    view = read_states([scans / "state0", scans / "state1"])[0].views[0]
    assert np.sum(view.keep != clean.keep) < 0.01 * clean.keep.sum()


@pytest.mark.parametrize("as_text", [False, True])
def test_a_cloud_keeps_its_shape_and_colour_and_loses_its_missing_returns(tmp_path, as_text):
    cloud = surfels_on(box((1, 1.2), (0, 0.2), (0, 0.2), (0.8, 0.4, 0.2)), 0.008)
    cloud.points[:20], cloud.points[20:40] = np.nan, 0
    path = write_ply(tmp_path / "cloud.PLY", cloud.points, cloud.colours, as_text=as_text)
    views = read_states([path, path])[0].views
    offsets = np.abs(np.concatenate([view.points() for view in views]) - [1.1, 0.1, 0.1]).max(1)
    assert np.quantile(np.abs(offsets - 0.1), 0.95) < 0.002
    assert np.all(views[0].colour[views[0].keep] == [204, 102, 51])

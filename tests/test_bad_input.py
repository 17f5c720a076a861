"""Bad input ends with status 2 and one message that names the file and the cause."""

import contextlib
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import edit_cameras, rendered, surfels_on, write_ply

from kinetwin import InputError
from kinetwin.captures.reading import read_states
from kinetwin.cli import main
from kinetwin.synthetic import joinery, objects


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def pose(change):
    def edit(document):
        frame = document["frames"][2]
        frame["transform_matrix"] = change(np.array(frame["transform_matrix"])).tolist()

    return lambda state: edit_cameras(state, edit)


def every_depth(pixels):
    return lambda state: [Image.fromarray(pixels).save(path) for path in (state / "depth").iterdir()]


def pickled_depth(state):
    np.save(state / "depth.npy", np.array([{}]), allow_pickle=True)
    edit_cameras(state, lambda document: document["frames"][0].update(depth_file_path="depth.npy"))


FAULTS = {
    "no folder": (shutil.rmtree, "state1: no such file"),
    "no cameras": (lambda s: (s / "transforms.json").unlink(), "state1: not a capture"),
    "most images missing": (
        lambda s: [path.unlink() for path in s.glob("images/000[1-4].png")],
        "images/0001.png is missing",
    ),
    "cut image": (lambda s: cut(s / "images/0001.png"), "0001.png: the file is damaged or cut off"),
    "cut depth": (lambda s: cut(s / "depth/0001.png"), "depth/0001.png: the file is damaged or cut off"),
    "broken json": (lambda s: cut(s / "transforms.json"), "transforms.json: broken JSON"),
    "no frames": (lambda s: (s / "transforms.json").write_text("[]"), 'transforms.json: expected "frames"'),
    "no depth": (lambda s: edit_cameras(s, lambda d: d["frames"][1].pop("depth_file_path")), "frame 1 has no depth"),
    "no focal length": (
        lambda s: edit_cameras(s, lambda d: [d.pop(key) for key in ("fl_x", "fl_y")]),
        "frame 0 has no focal length",
    ),
    "scaled pose": (pose(lambda T: T @ np.diag([2, 2, 2, 1])), "frame 2: transform_matrix: the pose is not rigid"),
    "mirrored pose": (pose(lambda T: T @ np.diag([-1, 1, 1, 1])), "it mirrors"),
    "transposed pose": (pose(np.transpose), "Is it transposed?"),
    "pose with NaN": (pose(lambda T: T * np.nan), "frame 2: transform_matrix.0.0: Input should be a finite number"),
    "empty depth": (every_depth(np.zeros((120, 120), np.uint16)), "transforms.json: no frame has any depth"),
    "8-bit depth": (every_depth(np.ones((120, 120), np.uint8)), "0000.png: 8-bit depth"),
    "depth in metres": (every_depth(np.ones((120, 120), np.uint16)), "--depth-unit-m"),
    "depth of another shape": (
        every_depth(np.full((60, 120), 500, np.uint16)),
        "120x60 is not the shape of its camera",
    ),
    "pickled depth": (pickled_depth, "depth.npy: not a whole array of numbers"),
}


def refusal(capsys, output, *arguments):
    status = main(["scan", *map(str, arguments), "-o", str(output), "--fast"])
    message = capsys.readouterr().err.splitlines()[-1]
    assert message.startswith("kinetwin: ")
    assert not output.exists()
    return status, message


@pytest.mark.parametrize("fault", FAULTS)
def test_faults_of_a_folder(scans, tmp_path, capsys, fault):
    damage, expected = FAULTS[fault]
    damage(scans / "state1")
    status, message = refusal(capsys, tmp_path / "twin", scans / "state0", scans / "state1")
    assert status == 2
    assert expected in message


@pytest.mark.parametrize(
    ("scale", "as_text", "is_cut", "expected"),
    [(1, False, True, "cut off"), (1, True, True, "cut off"), (1000, False, False, "must be in metres")],
)
def test_faults_of_a_cloud(tmp_path, capsys, scale, as_text, is_cut, expected):
    path = write_ply(tmp_path / "a.ply", scale * np.random.default_rng(0).random((900, 3)), as_text=as_text)
    if is_cut:
        cut(path)
    status, message = refusal(capsys, tmp_path / "twin", path, path)
    assert status == 2
    assert "a.ply" in message and expected in message


@pytest.mark.parametrize("options", [[], ["x", "--joints", "hinge"], ["x", "--seed", "-1"], ["x", "--bogus"]])
def test_bad_usage(scans, tmp_path, capsys, options):
    assert refusal(capsys, tmp_path / "twin", scans / "state0", *options)[0] == 2


def test_states_of_different_objects_do_not_overlap(cabinet_scans, tmp_path, capsys):
    rendered(tmp_path, objects.lamp, views=12, size=200)
    status, message = refusal(capsys, tmp_path / "twin", cabinet_scans / "state0", tmp_path / "state0")
    assert status == 2
    assert "do not overlap" in message


@pytest.mark.parametrize("options", [{}, {"unaligned": True, "noise_mm": 2}, {"clutter": True}], ids=str)
def test_if_nothing_moved_no_joint_is_invented(tmp_path, capsys, options):
    rendered(tmp_path, objects.cabinet, lambda _, usual: [usual[1]] * 2, views=14, size=160, **options)
    status, message = refusal(capsys, tmp_path / "twin", tmp_path / "state0", tmp_path / "state1")
    assert status == 3
    assert "Nothing moved" in message


@pytest.mark.parametrize("name", ["state0/transforms.json", "state0/depth/0000.png", "cloud.ply", "state0.zip"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(place=st.floats(0, 1), junk=st.binary(max_size=4), lost=st.integers(0, 30))
def test_a_damaged_file_is_read_or_refused(scans, name, place, junk, lost):
    if not (scans / "cloud.ply").exists():
        write_ply(scans / "cloud.ply", surfels_on(joinery.box((0, 1), (0, 1), (0, 1), (0, 0, 0)), 0.12).points)
        shutil.make_archive(scans / "state0", "zip", scans / "state0")
    path = scans / name
    whole = path.read_bytes()
    start = int(place**3 * len(whole))  # headers are where readers break
    path.write_bytes(whole[:start] + junk + whole[start + lost :])
    try:
        with contextlib.suppress(InputError):
            views = read_states([scans / name.split("/")[0], scans / "state1"])[0].views
            assert all(np.isfinite(view.points()).all() for view in views)
    finally:
        path.write_bytes(whole)

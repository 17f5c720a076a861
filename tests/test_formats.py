"""Each app's export of one walk reads as the same surface, however it was saved or damaged."""

import contextlib
import json
import shutil
import struct
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import apps
import numpy as np
import pytest
import trimesh
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from scenes import assert_joints
from scipy.spatial import KDTree

import kinetwin
from kinetwin import InputError, ReadSettings
from kinetwin.captures.reading import read_all, read_states, recognise
from kinetwin.cli import main
from kinetwin.geometry import rigid
from kinetwin.surfaces.baking import baked
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic import joinery, objects

REAL = Path(__file__).parents[2] / "shared" / "real" / "formats"
SCENE = Mesh.joined([apps.mottled(joinery.box((-0.2, 0.2), (-0.3, 0.3), (0, 0.6), (0.7, 0.4, 0.2))), *apps.ROOM])
FORMATS = {
    apps.nerfstudio: "nerfstudio",
    apps.r3d: "record3d",
    apps.record3d_exr: "record3d",
    apps.stray: "stray",
    apps.polycam: "polycam",
    apps.scanner_app: "3d-scanner-app",
    apps.open3d: "open3d",
    apps.tum: "tum",
    apps.colmap_text: "colmap",
    apps.colmap_stereo: "colmap",
}
ARKIT = apps.r3d, apps.record3d_exr, apps.stray, apps.polycam, apps.scanner_app
WALKS = {zoom: apps.walk(SCENE, 6, side_px=96, zoom=zoom) for zoom in (0, 0.05)}
EVERY_FORMAT = pytest.mark.parametrize("write", FORMATS, ids=lambda write: write.__name__)


def views_for(write):
    """With a focal length per frame where the format has one, and in the format's own world."""
    views = WALKS[0 if write in (apps.open3d, apps.tum) else 0.05]
    T = rigid.invert(views[0].camera.T_world_camera) if write is apps.open3d else np.eye(4)
    return [view.moved(apps.Y_UP_FROM_Z_UP if write in ARKIT else T) for view in views]


def read(path, **options):
    return read_all(recognise(path), ReadSettings(intrinsics=apps.tum_intrinsics(WALKS[0]), **options))[0]


def assert_same_surface(capture, views, within_m=0.002):
    for found, true in zip(capture.views, views, strict=True):
        both = found.keep & true.keep
        assert both.sum() > 0.85 * true.keep.sum() and found.keep.sum() <= true.keep.sum()
        gaps_m = rigid.length(replace(found, keep=both).points() - replace(true, keep=both).points())
        assert np.median(gaps_m) < within_m
        assert np.abs(found.detail - true.detail.astype(int)).mean() < 3


@EVERY_FORMAT
def test_the_surface_the_colour_and_the_way_up(tmp_path, write):
    write(tmp_path, views := views_for(write))
    capture = read(tmp_path, depth_unit_m=1 / 3.7 if write is apps.colmap_stereo else None)
    assert (capture.source.format, capture.source.frames, capture.source.image_size) == (FORMATS[write], 6, (192, 144))
    assert_same_surface(capture, views, 0.02 if write is apps.open3d else 0.004 if write is apps.colmap_text else 0.001)
    assert capture.up @ ([0, 1, 0] if write in ARKIT else [0, -1, 0] if write is apps.open3d else [0, 0, 1]) > 0.85


@EVERY_FORMAT
def test_as_people_save_it_and_with_a_frame_missing(tmp_path, write):
    folder = tmp_path / "zipped" / "Tür zu 1"
    write(folder, views_for(write))
    depths = sorted(path for path in folder.rglob("*") if path.is_file() and "depth" in str(path.relative_to(folder)))
    [path for path in depths if path.name != "depth.txt"][8 if write is apps.scanner_app else 4].unlink()
    clean = read(folder)
    for path in sorted(folder.rglob("*"), reverse=True):
        if path.suffix in (".json", ".csv", ".txt") or path.name == "metadata":
            text = path.read_text().replace("/", "\\\\" if path.suffix == ".json" else "\\")
            path.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
        (path.parent / f"._{path.name}").write_bytes(b"\0\5")
        (path.parent / ".DS_Store").touch()
        path.rename(path.with_name(path.name.upper()))
    (folder.parent / "__MACOSX" / "x").mkdir(parents=True)
    archive = Path(shutil.make_archive(tmp_path / "scan", "zip", folder.parent))
    capture = read(archive.rename(archive.with_suffix(".R3D" if write is apps.r3d else ".ZIP")))
    assert capture.source.frames == clean.source.frames == 5
    assert all(np.array_equal(one.points(), two.points()) for one, two in zip(capture.views, clean.views, strict=True))


@EVERY_FORMAT
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=20)
@given(
    which=st.integers(0, 99),
    place=st.floats(0, 1),
    junk=st.binary(max_size=4) | st.sampled_from([b"9" * 30, b"-", b"e99"]),
    lost=st.sampled_from([0, 1, 4, 10**9]),
)
def test_a_damaged_export_is_read_or_refused(tmp_path, write, which, place, junk, lost):
    if not any(tmp_path.iterdir()):
        write(tmp_path, views_for(write)[:3])
    files = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    kinds = {(path.parent, path.suffix, path.stem.strip("0123456789")): path for path in files}
    path = list(kinds.values())[which % len(kinds)]
    whole, start = path.read_bytes(), int(place**2 * path.stat().st_size)
    path.write_bytes(whole[:start] + junk + whole[start + lost :])
    try:
        with contextlib.suppress(InputError):
            assert all(np.isfinite(view.points()).all() for view in read(tmp_path).views)
    finally:
        path.write_bytes(whole)


def test_poses_that_are_all_the_identity_are_estimated(tmp_path):
    views = [view.moved(apps.TO_OPENGL @ rigid.invert(WALKS[0][0].camera.T_world_camera)) for view in WALKS[0]]
    apps.r3d(tmp_path, [view.at(apps.TO_OPENGL) for view in views])
    assert_same_surface(read(tmp_path), views, 0.02)


def test_a_video_that_lost_its_first_frame_is_paired_with_the_right_depth(tmp_path):
    apps.stray(tmp_path, views := views_for(apps.stray), lost=1)
    assert_same_surface(read(tmp_path), views[1:])


@pytest.mark.parametrize("corrected", [2, 5])
def test_polycams_raw_and_corrected_poses_are_never_mixed(tmp_path, corrected):
    raw = views_for(apps.polycam)
    better = [view.moved(rigid.transform(translation=[0.3, 0, 0])) for view in raw[:corrected]]
    apps.polycam(tmp_path, raw)
    apps.polycam(tmp_path, better, "corrected_")
    assert_same_surface(read(tmp_path), better if corrected == 5 else raw)


def test_depth_in_another_unit_is_found_out_by_the_poses(tmp_path):
    apps.nerfstudio(tmp_path, [replace(view, depth_m=5 * view.depth_m) for view in WALKS[0]])
    with pytest.raises(InputError, match=r"--depth-unit-m 0\.0002"):
        read(tmp_path)
    assert_same_surface(read(tmp_path, depth_unit_m=0.0002), WALKS[0])


def test_models_of_their_own_scales_are_brought_to_one(tmp_path):
    for name, distance_m, scale in ("a", 1.2, 3.7), ("b", 1.5, 0.2):
        apps.colmap_stereo(tmp_path / name, apps.walk(SCENE, 4, distance_m=distance_m, side_px=200), scale)
    first, second = read_states([tmp_path / "a", tmp_path / "b"])
    assert not first.is_metric
    assert 0.2 * second.source.world_unit_m == pytest.approx(3.7 * first.source.world_unit_m, rel=0.01)


def test_tum_asks_for_its_intrinsics(tmp_path, capsys):
    apps.tum(tmp_path, WALKS[0])
    assert main(["inspect", str(tmp_path)]) == 2
    assert "--intrinsics" in capsys.readouterr().err


def test_inspect_reports_and_advises(tmp_path, capsys):
    apps.polycam(tmp_path, apps.as_a_phone_has_them(views_for(apps.polycam)))
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["format"], result["frames"], result["around_deg"]) == ("polycam", 6, 40)
    assert 1 < result["refined_agreement_mm"] < result["agreement_mm"] < 10
    assert main(["inspect", str(tmp_path)]) == 0
    assert "Walk further round" in capsys.readouterr().out


def test_a_zip_entry_that_leads_out_is_never_written(tmp_path):
    apps.nerfstudio(tmp_path / "in", WALKS[0])
    archive = Path(shutil.make_archive(tmp_path / "in" / ".." / "scan", "zip", tmp_path / "in"))
    with zipfile.ZipFile(archive, "a") as file:
        file.writestr("../escaped.txt", "x")
    before = set(tmp_path.parent.rglob("escaped.txt"))
    assert read(archive).source.frames == 6
    assert set(tmp_path.parent.rglob("escaped.txt")) == before == set()


def test_input_past_a_limit_is_refused_from_its_header(tmp_path):
    apps.nerfstudio(tmp_path / "a", WALKS[0])
    data = bytearray((tmp_path / "a/depth/0.png").read_bytes())
    data[16:24] = struct.pack(">II", 9000, 9000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a/depth/0.png").write_bytes(data)
    (tmp_path / "b.json").write_text(json.dumps({"frames": [{}] * 100_001}))
    (tmp_path / "c.ply").write_text("ply\nformat ascii 1.0\nelement vertex 30000001\nend_header\n")
    with zipfile.ZipFile(tmp_path / "d.zip", "w") as archive:
        archive.writestr("transforms.json", "{}")
        archive.infolist()[0].file_size = 2**37
    for name in "a", "b.json", "c.ply", "d.zip":
        with pytest.raises(InputError, match="more than the limit"):
            read(tmp_path / name)


@pytest.mark.parametrize("suffix", ["glb", "obj", "ply"])
def test_a_mesh_keeps_its_shape_and_its_colours(tmp_path, suffix):
    mesh = Mesh.joined([joinery.box((0, 0.2), (0, 0.3), (z, z + 0.2), (0.8 - 3 * z, 0.4, 0.2)) for z in (0, 0.2)])
    if suffix == "ply":
        shape = trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=mesh.colours, process=False)
    else:
        corners, faces = (painted := baked(mesh, 0.005)).split_corners()
        visual = trimesh.visual.TextureVisuals(
            corners[:, 6:] * [1, -1] + [0, 1], image=Image.fromarray(painted.texture.image)
        )
        shape = trimesh.Trimesh(corners[:, :3], faces, visual=visual, process=False)
    (tmp_path / "in").mkdir()
    shape.export(tmp_path / f"in/scan.{suffix}")
    views = read(Path(shutil.make_archive(tmp_path / "scan", "zip", tmp_path / "in"))).views[::8]
    points, colours = (
        np.vstack([view.points() for view in views]),
        np.vstack([view.colour[view.keep] for view in views]),
    )
    assert KDTree(mesh.surfels(100_000, np.random.default_rng(0)).points).query(points[::50])[0].max() < 0.006
    assert np.mean(np.abs(colours[:, 0] / 255 - np.where(points[:, 2] < 0.2, 0.8, 0.2)) < 0.02) > 0.99


@pytest.mark.slow
def test_two_meshes_make_an_upright_twin(tmp_path):
    truth = objects.laptop(np.random.default_rng(0))
    truth = replace(truth, states=[truth.opened(0.3), truth.opened(0.8)], world_from_model=apps.Y_UP_FROM_Z_UP)
    for index, state in enumerate(truth.states):
        mesh = Mesh.joined(list(truth.posed(state).values())).moved(truth.world_from_model)
        trimesh.Trimesh(mesh.vertices, mesh.faces, vertex_colors=mesh.colours).export(tmp_path / f"{index}.glb")
    twin = kinetwin.scan(tmp_path / "0.glb", tmp_path / "1.glb", settings=kinetwin.ScanSettings(fast=True, faces=4000))
    assert_joints(twin, truth)
    assert twin.world_from_model[1, 2] > 0.9999


@pytest.mark.skipif(not REAL.exists(), reason="needs the real samples, which are not in the repository")
@pytest.mark.parametrize("name", ["record3d_exr", "3d_scanner_app", "open3d_recorder", "tum"])
def test_real_exports_agree_with_themselves(name):
    assert kinetwin.inspect(REAL / name, ReadSettings(intrinsics="517.3,516.5,318.6,255.3")).agreement_mm < 20

"""Other versions of each format, and files that leave out what can be derived, read as the clean ones do."""

import json
import shutil
import struct

import apps
import numpy as np
import pytest
from PIL import Image
from scenes import edit_cameras
from scipy.spatial.transform import Rotation
from test_formats import WALKS, assert_same_surface, read, views_for

from kinetwin import InputError
from kinetwin.captures.formats.mesh_files import read_pieces
from kinetwin.captures.formats.transforms_json import read_entries


def without(file, *keys):
    file.write_text(json.dumps({key: value for key, value in json.loads(file.read_text()).items() if key not in keys}))


def as_instant_ngp(folder):
    def change(document):
        for frame in document["frames"]:
            frame.update(depth_path=frame.pop("depth_file_path"), file_path=f"./{frame['file_path'][:-4]}")
            frame["fy"] = frame.pop("fl_x")
        document["integer_depth_scale"] = 0.0005

    edit_cameras(folder, change)
    (folder / "transforms.json").rename(folder / "transforms_train.json")
    for file in folder.glob("depth/*"):
        Image.fromarray(2 * np.asarray(Image.open(file))).save(file)


def moved_and_converted(folder):
    edit_cameras(folder, lambda d: [f.update(file_path=f"C:\\old\\{f['file_path'][:-3]}png") for f in d["frames"]])


def with_a_scrap_first(folder):
    whole = shutil.copytree(folder / "sparse/0", folder / "sparse/1")
    (folder / "sparse/0/images.txt").write_text("\n".join((whole / "images.txt").read_text().split("\n")[:5]))


@pytest.mark.parametrize(
    ("write", "change"),
    [
        (apps.nerfstudio, as_instant_ngp),
        (apps.nerfstudio, moved_and_converted),
        (apps.polycam, lambda folder: [without(file, "width", "height") for file in folder.glob("*/cameras/*")]),
        (apps.r3d, lambda folder: without(folder / "metadata", "dw", "dh")),
        (apps.r3d, lambda folder: without(folder / "metadata", "dw", "dh", "w", "h")),
        (apps.open3d, lambda folder: without(folder / "camera_intrinsic.json", "width", "height")),
        (apps.stray, lambda folder: (folder / "camera_matrix.csv").unlink()),
        (apps.stray, lambda folder: (folder / "rgb.mp4").rename(folder / "rgb.mov")),
        (apps.colmap_text, with_a_scrap_first),
    ],
)
def test_a_dialect_gives_the_same_surface(tmp_path, write, change):
    write(tmp_path, views := views_for(write))
    change(tmp_path)
    assert_same_surface(read(tmp_path), views, 0.02 if write is apps.open3d else 0.004)


def test_nerfstudios_list_of_distortions_is_read_and_a_size_past_the_limit_is_not(tmp_path):
    apps.nerfstudio(tmp_path, WALKS[0])
    edit_cameras(tmp_path, lambda d: d.update(distortion_params=[1, 2, 3, 0, 5, 6]))
    assert read_entries(tmp_path / "transforms.json")[0][0].lens.distortion == (1, 2, 5, 6, 3)
    edit_cameras(tmp_path, lambda d: d.update(w=100_000, h=75_000))
    with pytest.raises(InputError, match="limit of 64 megapixels"):
        read(tmp_path)


def test_a_mask_that_leaves_out_a_passer_by_is_not_the_objects_outline(tmp_path):
    apps.nerfstudio(tmp_path, WALKS[0])
    mask = np.ones(WALKS[0][0].keep.shape, bool)
    mask[20:, :15] = False
    Image.fromarray(mask).save(tmp_path / "mask.png")
    edit_cameras(tmp_path, lambda d: d.update(mask_path="mask.png"))
    capture = read(tmp_path)
    assert not capture.is_cut_out and not any(view.depth_m[~mask].any() for view in capture.views)


def test_alpha_that_marks_holes_in_the_depth_is_not_the_objects_outline(tmp_path):
    apps.nerfstudio(tmp_path, WALKS[0])
    for index, view in enumerate(WALKS[0]):
        depth = np.asarray(Image.open(file := tmp_path / f"depth/{index}.png"))
        depth = depth * (np.random.default_rng(index).random(depth.shape) > 0.01)
        Image.fromarray(depth).save(file)
        Image.fromarray(np.dstack([view.colour, (depth > 0) * np.uint8(255)])).save(
            tmp_path / f"images/{index}.jpg", "png"
        )
    edit_cameras(tmp_path, lambda d: d.update(w=192, h=144))
    assert not read(tmp_path).is_cut_out


def test_gaussians_give_their_colour_and_their_extent_and_haze_gives_nothing(tmp_path):
    rng, turn = np.random.default_rng(0), Rotation.from_euler("x", 90, degrees=True).as_quat(scalar_first=True)
    small = np.column_stack([np.indices((30, 30)).reshape(2, -1).T / 100, np.zeros(900)])
    rows = [[*mean, 1, 0, -1, 4, *np.log([0.004, 0.004, 1e-4]), 1, 0, 0, 0] for mean in small]
    rows += [[0.15, 0.4, 0.15, -1, 0, 1, 4, *np.log([0.1, 0.1, 1e-4]), *turn]]  # one wide and upright
    rows += [[*mean, 0, 0, 0, -5, *np.log([0.004] * 3), 1, 0, 0, 0] for mean in rng.uniform(-0.3, 0, (2000, 3))]
    names = ["x", "y", "z", *(f"f_dc_{i}" for i in range(3)), "opacity", *(f"scale_{i}" for i in range(3))]
    properties = "".join(f"property float {name}\n" for name in (*names, *(f"rot_{i}" for i in range(4))))
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(rows)}\n{properties}end_header\n"
    (tmp_path / "a.ply").write_bytes(header.encode() + np.array(rows, "<f4").tobytes())
    views = read(tmp_path / "a.ply").views
    points, colours = np.vstack([one.points() for one in views]), np.vstack([one.colour[one.keep] for one in views])
    is_wide = points[:, 1] > 0.35
    assert points.min() > -0.03 and np.ptp(points[is_wide], axis=0) == pytest.approx([0.3, 0, 0.3], abs=0.04)
    assert np.median(colours[is_wide], axis=0) == pytest.approx([56, 128, 199], abs=1)
    assert np.median(colours[~is_wide], axis=0) == pytest.approx([199, 128, 56], abs=1)


def colours_of(file):
    """At the middle of each face, from left to right."""
    faces = [
        (mesh.vertices[face].mean(0)[0], tuple(np.rint(255 * mesh.texture.at(uv.mean(0)[None])[0])))
        for mesh in read_pieces(file)
        for face, uv in zip(mesh.faces, mesh.texture.uv, strict=True)
    ]
    return [colour for _, colour in sorted(faces)]


RED, BLUE = (255, 0, 0), (0, 0, 255)
CORNERS = [(x + dx, dy, 0) for x in (0, 2) for dx, dy in ((0, 0), (1, 0), (0, 1))]


@pytest.fixture
def textures(tmp_path):
    (tmp_path / "textures").mkdir()
    for name, colour in ("red.png", RED), ("textures/blue.png", BLUE):
        Image.new("RGB", (4, 4), colour).save(tmp_path / name)
    return tmp_path


def write_obj(file, *libraries):
    lines = [*(f"mtllib {one}" for one in libraries), *(f"v {x} {y} {z}" for x, y, z in CORNERS), "vt 0.5 0.5"]
    file.write_text("\n".join([*lines, "usemtl a", "f 1/1 2/1 3/1", "usemtl b", "f 4/1 5/1 6/1", ""]))
    return file


def test_every_library_and_texture_of_an_obj_is_found(textures):
    (textures / "a.mtl").write_text("newmtl a\nmap_Kd -s 1 1 1 -clamp on D:\\export\\red.png\n")
    (textures / "textures/b.mtl").write_text("newmtl b\nmap_Kd blue.png\n")
    assert colours_of(write_obj(textures / "scan.obj", "a.mtl", "textures/b.mtl")) == [RED, BLUE]


def test_a_missing_texture_is_named_and_the_one_beside_it_is_used(textures, caplog):
    (textures / "red.mtl").write_text("newmtl a\nmap_Kd not_found\nnewmtl b\nmap_Kd not_found\n")
    assert colours_of(write_obj(textures / "red.obj", "red.mtl")) == [RED, RED]
    assert "not_found is missing, so red.png is used" in caplog.text


def test_each_face_of_a_ply_gets_its_own_texture(textures):
    lines = ["ply", "format ascii 1.0", "comment TextureFile red.png", "comment TextureFile textures/blue.png"]
    lines += ["element vertex 6", *(f"property float {name}" for name in "xyz"), "element face 2"]
    lines += ["property list uchar int vertex_indices", "property list uchar float texcoord", "property int texnumber"]
    lines += ["end_header", *(" ".join(map(str, corner)) for corner in CORNERS)]
    (textures / "a.ply").write_text("\n".join([*lines, "3 0 1 2 6 0 0 1 0 0 1 1", "3 3 4 5 6 0 0 1 0 0 1 0", ""]))
    assert colours_of(textures / "a.ply") == [BLUE, RED]


def write_glb(file, *required):
    """Quantised as gltfpack does it: shorts for positions and texture coordinates, and transforms to scale them."""
    Image.fromarray(np.array([[RED] * 4 + [BLUE] * 4], np.uint8)).save(file, "png")
    shorts = np.array(
        [[*(np.array(corner) * 21845), 0, 2000 * corner[0] ** 0.5, 0] for corner in CORNERS], "<u2"
    ).tobytes()
    binary = shorts + file.read_bytes() + bytes(-file.stat().st_size % 4)
    accessor = {"bufferView": 0, "componentType": 5123, "count": 6, "normalized": True}
    texture = {"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": {"scale": [16, 1]}}}
    document = {
        "asset": {"version": "2.0"},
        "extensionsRequired": ["KHR_mesh_quantization", *required],
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, "scale": [3, 3, 3]}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "TEXCOORD_1": 1}, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": texture}}],
        "textures": [{"source": 0}],
        "images": [{"bufferView": 1, "mimeType": "image/png"}],
        "accessors": [accessor | {"type": "VEC3"}, accessor | {"type": "VEC2", "byteOffset": 8}],
        "bufferViews": [
            {"buffer": 0, "byteLength": 72, "byteStride": 12},
            {"buffer": 0, "byteOffset": 72, "byteLength": file.stat().st_size},
        ],
        "buffers": [{"byteLength": len(binary)}],
    }
    text = json.dumps(document).encode().ljust(2000)
    chunks = struct.pack("<I4s", 2000, b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN") + binary
    file.write_bytes(struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks)
    return file


def test_a_quantised_glb_has_its_size_and_its_texture(tmp_path):
    assert np.allclose(read_pieces(file := write_glb(tmp_path / "a.glb"))[0].vertices, CORNERS)
    assert colours_of(file) == [RED, BLUE]


def test_what_is_compressed_is_refused_as_that(tmp_path):
    write_glb(tmp_path / "a.glb", "KHR_draco_mesh_compression")
    write_glb(tmp_path / "b.glb", "EXT_meshopt_compression")
    (tmp_path / "c.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 1\nproperty uint packed_position\nend_header\n1"
    )
    (tmp_path / "d.spz").touch()
    for file in tmp_path.iterdir():
        with pytest.raises(InputError, match="compressed"):
            read(file)

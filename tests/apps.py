"""A walk round a scene, and writers that save it as each scanning app would."""

import json
import struct
from dataclasses import replace

import av
import cv2
import lzfse
import numpy as np
import OpenEXR
from PIL import Image
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.surfaces.drawing import draw
from kinetwin.synthetic import filming
from kinetwin.synthetic.joinery import box

TO_OPENGL = np.diag([1.0, -1, -1, 1])
Y_UP_FROM_Z_UP = rigid.transform(np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]))
ROOM = [
    box((-2, 2.5), (-2.5, 2.5), (-0.1, 0), (0.6, 0.55, 0.5)),
    box((-0.7, -0.6), (-2.5, 2.5), (0, 2), (0.7, 0.7, 0.6)),
]


def mottled(mesh):
    return filming.mottled(mesh, 0.06)


def walk(scene, count, turn_deg=40, side_px=160, distance_m=1.5, target=(0, 0, 0.35), zoom=0.0):
    """Views with depth at half the size of their `detail`. `zoom` is how much the focal length wanders."""
    views = []
    for share in np.linspace(-1, 1, count):
        heading, pitch = np.radians([share * turn_deg / 2, 28 + 12 * np.sin(4 * share)])
        eye = target + distance_m * np.array(
            [np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), np.sin(pitch)]
        )
        focal, height_px = 0.85 * side_px * (1 + zoom * share), 3 * side_px // 4
        camera = Camera(
            side_px, height_px, focal, focal, side_px / 2 + 2, height_px / 2 - 1, rigid.look_at(eye, np.array(target))
        )
        view = draw(scene, camera)
        detail = draw(scene, camera.resized(2 * side_px, 2 * height_px)).colour
        views.append(replace(view, depth_m=np.where(view.keep, view.depth_m, 0), detail=detail))
    return views


def as_a_phone_has_them(views, seed=0):
    """Smeared and noisy depth, drifting poses, and an exposure that hunts."""
    rng, drift, spoilt = np.random.default_rng(seed), np.zeros(6), []
    for view in views:
        ripple = cv2.resize(rng.normal(0, 0.002, (8, 10)), view.keep.shape[::-1])
        depth_m = cv2.GaussianBlur(view.depth_m, (3, 3), 0.5) * (1 + ripple + rng.normal(0, 0.001, ripple.shape))
        drift = 0.9 * drift + rng.normal(0, 0.002, 6)
        view = view.at(view.camera.T_world_camera @ rigid.transform(rigid.rotation(drift[:3]), drift[3:]))
        detail = np.clip(view.detail * rng.uniform(0.85, 1.1), 0, 255).astype(np.uint8)
        spoilt.append(replace(view, depth_m=depth_m * view.keep, detail=detail))
    return spoilt


def _lens(view):
    return view.camera.resized(*view.detail.shape[1::-1])


def _matrix(view):
    lens = _lens(view)
    return np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]])


def _quaternion(T):
    return Rotation.from_matrix(T[:3, :3]).as_quat().tolist()


def _units(view, per_metre=1000):
    return np.rint(view.depth_m * per_metre).astype(np.uint16)


def _save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path, quality=95)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def _confidence(view, high=2):
    return view.keep.astype(np.uint8) * high


def _guessed(view):
    """An app fills in a depth where it has no confidence."""
    return replace(view, depth_m=np.where(view.keep, view.depth_m, 0.77))


def nerfstudio(folder, views):
    frames = []
    for i, view in enumerate(views):
        lens = _lens(view)
        frames.append(
            {
                "file_path": f"images/{i}.jpg",
                "depth_file_path": f"depth/{i}.png",
                "fl_x": lens.fx,
                "cx": lens.cx,
                "cy": lens.cy,
            }
        )
        frames[-1]["transform_matrix"] = (lens.T_world_camera @ TO_OPENGL).tolist()
        _save(folder / f"images/{i}.jpg", view.detail)
        _save(folder / f"depth/{i}.png", _units(view))
    _save(folder / "transforms.json", {"frames": frames})


def _record3d_metadata(views):
    poses = [view.camera.T_world_camera @ TO_OPENGL for view in views]
    (h, w), (dh, dw) = views[0].detail.shape[:2], views[0].keep.shape
    return {
        **{"w": w, "h": h, "dw": dw, "dh": dh, "K": _matrix(views[0]).T.ravel().tolist()},
        "poses": [[*_quaternion(T), *T[:3, 3]] for T in poses],
        "perFrameIntrinsicCoeffs": [_lens(view).intrinsics.tolist() for view in views],
    }


def r3d(folder, views):
    _save(folder / "metadata", _record3d_metadata(views))
    for i, view in enumerate(views):
        _save(folder / f"rgbd/{i}.jpg", view.detail)
        _save(folder / f"rgbd/{i}.depth", lzfse.compress(_guessed(view).depth_m.astype("<f4").tobytes()))
        _save(folder / f"rgbd/{i}.conf", lzfse.compress(_confidence(view).tobytes()))


def record3d_exr(folder, views):
    _save(folder / "metadata.json", _record3d_metadata(views))
    _save(folder / "rgb/1(3).jpg", views[0].detail)
    (folder / "depth").mkdir()
    for i, view in enumerate(views):
        _save(folder / f"rgb/{i}.jpg", view.detail)
        channels = {"R": np.where(view.keep, view.depth_m, np.nan).astype(np.float32)}
        OpenEXR.File({}, channels).write(str(folder / f"depth/{i}.exr"))


def stray(folder, views, lost=0):
    rows = ["timestamp, frame, x, y, z, qx, qy, qz, qw, fx, fy, cx, cy"]
    for i, view in enumerate(views):
        T = view.camera.T_world_camera
        rows.append(", ".join(map(str, [i / 60, f"{i:06d}", *T[:3, 3], *_quaternion(T), *_lens(view).intrinsics])))
        _save(folder / f"depth/{i:06d}.png", _units(_guessed(view)))
        _save(folder / f"confidence/{i:06d}.png", _confidence(view))
    _save(folder / "odometry.csv", "\n".join(rows))
    _save(folder / "camera_matrix.csv", "\n".join(", ".join(map(str, row)) for row in _matrix(views[0])))
    with av.open(folder / "rgb.mp4", "w") as movie:
        stream = movie.add_stream(
            "libx264", 60, {"crf": "14"}, width=_lens(views[0]).width, height=_lens(views[0]).height
        )
        for view in views[lost:]:
            movie.mux(stream.encode(av.VideoFrame.from_ndarray(view.detail)))
        movie.mux(stream.encode())


def polycam(folder, views, kind=""):
    for i, view in enumerate(views):
        lens, time, keyframes = _lens(view), 99990 + 5 * i, folder / "keyframes"
        pose = {f"t_{r}{c}": (lens.T_world_camera @ TO_OPENGL)[r, c] for r, c in np.ndindex(3, 4)}
        intrinsics = {key: getattr(lens, key) for key in ("fx", "fy", "cx", "cy", "width", "height")}
        _save(keyframes / f"{kind}cameras/{time}.json", pose | intrinsics)
        _save(keyframes / f"{kind}images/{time}.jpg", view.detail)
        _save(keyframes / f"depth/{time}.png", _units(_guessed(view)))
        _save(keyframes / f"confidence/{time}.png", _confidence(view, 127 + 128 * (i % 2)))


def scanner_app(folder, views):
    for i, view in enumerate(views):
        pose = (view.camera.T_world_camera @ TO_OPENGL).ravel().tolist()
        for number in 2 * i, 2 * i + 1:
            _save(
                folder / f"frame_{number:05d}.json",
                {"cameraPoseARFrame": pose, "intrinsics": _matrix(view).ravel().tolist()},
            )
            _save(folder / f"depth_{number:05d}.png", _units(_guessed(view)))
            _save(folder / f"conf_{number:05d}.png", _confidence(view))
        _save(folder / f"frame_{2 * i:05d}.jpg", view.detail)


def open3d(folder, views):
    lens, K = _lens(views[0]), _matrix(views[0]) - np.outer([0.5, 0.5, 0], [0, 0, 1])
    _save(
        folder / "camera_intrinsic.json",
        {"width": lens.width, "height": lens.height, "intrinsic_matrix": K.T.ravel().tolist()},
    )
    for i, view in enumerate(views):
        _save(folder / f"color/{i:06d}.jpg", view.detail)
        _save(folder / f"depth/{i:06d}.png", _units(view))


def tum_intrinsics(views):
    return ",".join(map(str, _lens(views[0]).intrinsics - [0, 0, 0.5, 0.5]))


def tum(folder, views):
    lists = {name: ["# a comment"] for name in ("rgb", "depth", "groundtruth")}
    for i, view in enumerate(views):
        T, time = view.camera.T_world_camera, 1305031229 + i / 10
        for kind, lag, pixels in ("rgb", 0.004, view.detail), ("depth", 0, _units(view, 5000)):
            lists[kind].append(f"{time + lag:.6f} {kind}/{i}.png")
            _save(folder / f"{kind}/{i}.png", pixels)
        for lag in -0.01, 0.01:  # the pose lies between two
            lists["groundtruth"].append(" ".join(map(str, [time + lag, *(T[:3, 3] + lag), *_quaternion(T)])))
    for name, lines in lists.items():
        _save(folder / f"{name}.txt", "\n".join(lines))


def _colmap_poses(views, scale):
    for view in views:
        T = rigid.invert(view.camera.T_world_camera)
        yield [*np.roll(_quaternion(T), 1), *(scale * T[:3, 3])]


def colmap_text(folder, views, scale=3.7):
    """With a sensor's depth."""
    cameras, images = ["# cameras"], ["# images"]
    for i, (view, pose) in enumerate(zip(views, _colmap_poses(views, scale), strict=True)):
        lens = _lens(view)
        cameras.append(" ".join(map(str, [i + 1, "PINHOLE", lens.width, lens.height, *lens.intrinsics])))
        images += [" ".join(map(str, [i + 1, *pose, i + 1, f"my {i}.jpg"])), "1.5 2.5 -1" * (i % 2)]
        _save(folder / f"images/my {i}.jpg", view.detail)
        _save(folder / f"depth/my {i}.png", _units(view))
    _save(folder / "sparse/0/cameras.txt", "\n".join(cameras))
    _save(folder / "sparse/0/images.txt", "\n".join(images))


def colmap_stereo(folder, views, scale=3.7):
    cameras = images = struct.pack("<Q", len(views))
    for i, (view, pose) in enumerate(zip(views, _colmap_poses(views, scale), strict=True)):
        lens, (height, width) = _lens(view), view.keep.shape
        cameras += struct.pack("<IiQQ4d", i, 2, lens.width, lens.height, lens.fx, lens.cx, lens.cy, 0)
        images += struct.pack("<I7dI", i, *pose, i) + f"{i}.jpg\0".encode() + struct.pack("<Q2dq", 1, 1.5, 2.5, -1)
        _save(folder / f"images/{i}.jpg", view.detail)
        depth = f"{width}&{height}&1&".encode() + (scale * view.depth_m).astype("<f4").tobytes()
        _save(folder / f"stereo/depth_maps/{i}.jpg.geometric.bin", depth)
    _save(folder / "sparse/cameras.bin", cameras)
    _save(folder / "sparse/images.bin", images)

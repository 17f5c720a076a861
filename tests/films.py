"""Small videos with a known truth."""

import struct
from dataclasses import replace
from unittest import mock

import apps
import av
import numpy as np
from PIL import Image

import kinetwin
from kinetwin.geometry import rigid
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.cameras import bounding_sphere, cameras_passing
from kinetwin.synthetic.filming import all_mottled, mottled
from kinetwin.synthetic.joinery import box, rod
from kinetwin.twin import finishing

FAST = kinetwin.VideoSettings(fast=True, without="masks")
SKIN = 0.9, 0.55, 0.4


def eased(*shares, frames=36):
    """A joint's openings, passing smoothly through some shares of its range."""
    places = np.linspace(0, len(shares) - 1, frames)
    return np.interp(np.floor(places) + (1 - np.cos(np.pi * (places % 1))) / 2, range(len(shares)), shares)


def staged(make, *openings, is_marked=True):
    """The truth, with a row of openings for each joint."""
    twin = make(np.random.default_rng(0))
    states = [
        {joint.name: float(share * joint.upper) for joint, share in zip(twin.joints, row, strict=True)}
        for row in np.transpose(openings)
    ]
    return replace(all_mottled(twin) if is_marked else twin, states=states)


def filmed(
    truth,
    room=False,
    moves_camera=True,
    extras=lambda frame: [],
    carried=lambda frame: np.eye(4),
    side_px=320,
    is_wide=False,
):
    """Views with depth at half the size of their colour, as a phone has them."""
    (centre, radius_m), count = bounding_sphere(truth), len(truth.states)
    cameras = cameras_passing(centre, radius_m, 2 * count, side_px)[count // 3 :][:count]
    cameras = cameras_passing(centre, radius_m, count, side_px) if is_wide else cameras
    floor = [mottled(box((-4, 2), (-4, 4), (-0.1, 0), (0.5, 0.55, 0.6)), 0.1 if is_wide else 0.2)] * room
    floor = [replace(mesh, vertices=mesh.vertices * radius_m) for mesh in floor]
    views = []
    for frame, state in enumerate(truth.states):
        scene = Mesh.joined(
            [*(mesh.moved(carried(frame)) for mesh in truth.posed(state).values()), *floor, *extras(frame)]
        )
        camera = cameras[frame if moves_camera else 0]
        view = draw(scene, camera.resized(side_px // 2, side_px // 2))
        views.append(replace(view, depth_m=np.where(view.keep, view.depth_m, 0), detail=draw(scene, camera).colour))
    return views


def arm_holding(truth, joint, grip, shoulder):
    """`extras` for an arm that holds a point of a part, from the fourth frame on."""

    def extras(frame):
        hand = rigid.apply(truth.poses(truth.states[frame])[truth.joints[joint].child], np.array(grip))
        return [rod(hand, shoulder, 0.025, SKIN)] * (frame > 3)

    return extras


def reconstructed(folder, views=None, settings=FAST, write=apps.nerfstudio):
    """Without textures and collision pieces, which take a while and which saving adds."""
    if views:
        write(folder, views)
    with mock.patch.multiple(finishing, textured=lambda twin, *_: twin, with_collision_pieces=lambda twin: twin):
        return kinetwin.video(folder, settings)


def write_movie(
    file,
    pictures,
    codec="libx264",
    pixels="yuv420p",
    rotation=0,
    flip=None,
    times=None,
    key_every=250,
    container=None,
    **options,
):
    """Without loss where the codec can, since x264 otherwise differs from run to run."""
    with av.open(str(file), "w", container, options=options) as movie:
        settings = {"crf": "0", "g": str(key_every), "x265-params": "log-level=none"}
        stream = movie.add_stream(codec, 30, settings, pix_fmt=pixels)
        stream.height, stream.width = pictures[0].shape[:2]
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))
            frame.pts = times[index] if times else index
            movie.mux(stream.encode(frame))
        movie.mux(stream.encode())
    if rotation or flip:  # the track's matrix turns anticlockwise, and then flips
        cos, sin = np.cos(np.radians(rotation)), np.sin(np.radians(rotation))
        turn = np.array([[cos, -sin], [sin, cos]]) * {None: [1, 1], np.fliplr: [-1, 1], np.flipud: [1, -1]}[flip]
        data = bytearray(file.read_bytes())
        struct.pack_into(">2i4x2i", data, data.rindex(b"tkhd") + 44, *np.rint(65536 * turn).astype(int).ravel())
        file.write_bytes(data)
    return file


def write_frames(folder, pictures):
    folder.mkdir()
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"Frame{index}.PNG", "png")
    return folder

"""Record3D: an `.r3d` file with `rgbd/`, or an EXR + JPG export with `rgb/` and `depth/`."""

from typing import Annotated

import numpy as np
from pydantic import Field

from kinetwin.captures.files import Location, find, folder_of, numbered
from kinetwin.captures.pixels import IMAGE_PATTERN, open_image
from kinetwin.captures.recording import Y_UP, Frame, Recording, require_few, whole_frames
from kinetwin.captures.records import (
    T_OPENGL_OPENCV,
    Matrix3,
    Record,
    Side,
    pinhole,
    pose_of_quaternion,
    read_json,
    validated,
)
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "record3d", "Record3D (.r3d, or metadata.json with rgb/ and depth/)"


class _Metadata(Record):
    w: Side | None = None
    h: Side | None = None
    dw: Side | None = None
    dh: Side | None = None
    K: Matrix3  # by columns
    poses: list[Annotated[list[float], Field(min_length=7, max_length=7)]] = Field([])
    perFrameIntrinsicCoeffs: list[Annotated[list[float], Field(min_length=4, max_length=4)]] = Field([])


def recognise(location: Location) -> list[Location]:
    layouts = ("metadata", "rgbd"), ("metadata.json", "rgbd"), ("metadata.json", "rgb")
    return [file for name, images in layouts if (file := find(location, name)) and find(location, images)][:1]


def read(file: Location, settings: ReadSettings) -> Recording:
    metadata, folder = validated(_Metadata, read_json(file), file), folder_of(file)
    require_few(len(metadata.poses), file)
    packed = find(folder, "rgbd")
    colours = numbered(packed or find(folder, "rgb"), rf"(\d+)\.{IMAGE_PATTERN}")
    depths = numbered(packed or find(folder, "depth"), r"(\d+)\.(?:depth|exr|png)")
    confidences, per_frame = numbered(packed, r"(\d+)\.conf"), metadata.perFrameIntrinsicCoeffs

    def frame(number: int) -> Frame | str:
        if number not in colours or number not in depths:
            return f"the {'depth' if number in colours else 'colour'} of frame {number}"
        if metadata.poses and number >= len(metadata.poses):
            return f"the pose of frame {number}"
        where, pose = f"{file}: frame {number}", metadata.poses[number] if metadata.poses else None
        intrinsics = per_frame[number] if number < len(per_frame) else np.take(metadata.K, [0, 4, 6, 7])
        T = None if pose is None else pose_of_quaternion(pose[:4], pose[4:], where) @ T_OPENGL_OPENCV
        lens = pinhole(intrinsics, where, metadata.w, metadata.h)
        return Frame(colours[number], depths[number], lens, T, confidence=confidences.get(number))

    frames = whole_frames([frame(number) for number in sorted(colours | depths)], file)
    width, height = metadata.dw or metadata.w, metadata.dh or metadata.h
    shape = (height, width) if width and height else open_image(colours[min(colours)]).size[::-1]
    return Recording(str(file), frames, 1.0, Y_UP, depth_shape=shape)

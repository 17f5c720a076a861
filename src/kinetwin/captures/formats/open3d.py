"""The layout of Open3D's recorders: `color/`, `depth/` and `camera_intrinsic.json`, with no poses."""

import numpy as np
from pydantic import Field

from kinetwin.captures.files import Location, find, find_any, folder_of, numbered
from kinetwin.captures.pixels import IMAGE_PATTERN
from kinetwin.captures.recording import Frame, Recording, whole_frames
from kinetwin.captures.records import Matrix3, Record, Side, pinhole, read_json, validated
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "open3d", "Open3D's recorder (camera_intrinsic.json)"


class _Camera(Record):
    width: Side | None = None
    height: Side | None = None
    intrinsic_matrix: Matrix3  # by columns, with pixel centres on whole numbers
    depth_scale: float = Field(1000, gt=0)  # units in a metre


def recognise(location: Location) -> list[Location]:
    file = find_any(location, "camera_intrinsic.json", "intrinsic.json", "intrinsics.json")
    return [file] if file else []


def read(file: Location, settings: ReadSettings) -> Recording:
    camera, folder = validated(_Camera, read_json(file), file), folder_of(file)
    lens = pinhole(
        np.take(camera.intrinsic_matrix, [0, 4, 6, 7]) + np.repeat([0, 0.5], 2), file, camera.width, camera.height
    )
    colours = numbered(find_any(folder, "color", "image", "rgb", "images"), rf"(\d+)\.{IMAGE_PATTERN}")
    depths = numbered(find(folder, "depth"), r"(\d+)\.png")
    frames = [
        Frame(colours[number], depths[number], lens, None)
        if number in colours and number in depths
        else f"the {'depth' if number in colours else 'colour'} of frame {number}"
        for number in sorted(colours | depths)
    ]
    return Recording(str(file), whole_frames(frames, file), 1 / camera.depth_scale)

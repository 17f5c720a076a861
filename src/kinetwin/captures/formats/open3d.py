"""The layout of Open3D's recorders: `color/`, `depth/` and `camera_intrinsic.json`, with no poses."""

import numpy as np
from pydantic import Field

from kinetwin.captures.files import Location, find, folder_of, numbered
from kinetwin.captures.recording import Frame, Recording, whole_frames
from kinetwin.captures.records import Matrix3, Record, Side, pinhole, read_json, validated
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "open3d", "Open3D's recorder (camera_intrinsic.json)"


class _Camera(Record):
    width: Side
    height: Side
    intrinsic_matrix: Matrix3  # by columns, with pixel centres on whole numbers
    depth_scale: float = Field(1000, gt=0)  # units in a metre


def recognise(location: Location) -> list[Location]:
    file = find(location, "camera_intrinsic.json") or find(location, "intrinsic.json")
    return [file] if file else []


def read(file: Location, settings: ReadSettings) -> Recording:
    camera, folder = validated(_Camera, read_json(file), file), folder_of(file)
    lens = pinhole(
        np.take(camera.intrinsic_matrix, [0, 4, 6, 7]) + np.repeat([0, 0.5], 2), file, camera.width, camera.height
    )
    colours = numbered(find(folder, "color") or find(folder, "image"), r"(\d+)\.(?:jpe?g|png)")
    depths = numbered(find(folder, "depth"), r"(\d+)\.png")
    frames = [
        Frame(colours[number], depths[number], lens, None)
        if number in colours and number in depths
        else f"the {'depth' if number in colours else 'colour'} of frame {number}"
        for number in sorted(colours | depths)
    ]
    return Recording(str(file), whole_frames(frames, file), 1 / camera.depth_scale)

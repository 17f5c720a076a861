"""3d Scanner App: `frame_N.json`, `frame_N.jpg`, `depth_N.png` and `conf_N.png`. Only some frames have colour."""

from typing import Annotated

import numpy as np
from pydantic import Field

from kinetwin.captures.files import Location, numbered
from kinetwin.captures.pixels import IMAGE_PATTERN
from kinetwin.captures.recording import Y_UP, Frame, Recording, require_few, whole_frames
from kinetwin.captures.records import T_OPENGL_OPENCV, Matrix3, Record, pinhole, pose_of_matrix, read_json, validated
from kinetwin.captures.settings import ReadSettings

NAME, DESCRIPTION = "3d-scanner-app", "3d Scanner App (frame_00000.json)"

_CAMERA_FILE = r"frame_(\d+)\.json"


class _Camera(Record):
    cameraPoseARFrame: Annotated[list[float], Field(min_length=16, max_length=16)]
    intrinsics: Matrix3


def recognise(location: Location) -> list[Location]:
    return [location] if numbered(location, _CAMERA_FILE) else []


def read(folder: Location, settings: ReadSettings) -> Recording:
    patterns = _CAMERA_FILE, rf"frame_(\d+)\.{IMAGE_PATTERN}", r"depth_(\d+)\.png", r"conf_(\d+)\.png"
    cameras, colours, depths, confidences = (numbered(folder, pattern) for pattern in patterns)
    require_few(len(colours), folder)

    def frame(number: int) -> Frame | str:
        if number not in cameras or number not in depths:
            return f"depth_{number:05d}.png" if number in cameras else f"frame_{number:05d}.json"
        file = cameras[number]
        camera = validated(_Camera, read_json(file), file)
        T = pose_of_matrix(np.reshape(camera.cameraPoseARFrame, (4, 4)), file) @ T_OPENGL_OPENCV
        lens = pinhole(np.take(camera.intrinsics, [0, 4, 2, 5]), file)
        return Frame(colours[number], depths[number], lens, T, confidence=confidences.get(number))

    return Recording(str(folder), whole_frames([frame(number) for number in sorted(colours)], folder), up=Y_UP)

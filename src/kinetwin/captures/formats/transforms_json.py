"""The camera file that nerfstudio and the NeRF-style data sets share."""

from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from kinetwin.captures.files import Location
from kinetwin.captures.recording import Lens, require_few
from kinetwin.captures.records import T_OPENGL_OPENCV, Record, Side, pose_of_matrix, read_json, validated
from kinetwin.errors import InputError

_Focal = Annotated[float, Field(gt=1, lt=1e6)]
_Small = Annotated[float, Field(gt=-1e5, lt=1e5)]
_Angle = Annotated[float, Field(gt=0.001, lt=3.1)]
_PINHOLES = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL"


class Entry(Record):
    """One frame, with the file's top-level values filled in."""

    file_path: str
    depth_file_path: str | None = None
    mask_path: str | None = None
    transform_matrix: list[list[float]] | None = None
    camera_model: str = "OPENCV"
    w: Side | None = None
    h: Side | None = None
    fl_x: _Focal | None = None
    fl_y: _Focal | None = None
    cx: _Small | None = None
    cy: _Small | None = None
    camera_angle_x: _Angle | None = None
    camera_angle_y: _Angle | None = None
    k1: _Small = 0
    k2: _Small = 0
    k3: _Small = 0
    k4: _Small = 0
    p1: _Small = 0
    p2: _Small = 0

    @field_validator("camera_model")
    @classmethod
    def _is_supported(cls, model: str) -> str:
        if model.upper() not in (*_PINHOLES, "OPENCV_FISHEYE"):
            raise ValueError(f"{model!r} is not one of {', '.join(_PINHOLES)}, OPENCV_FISHEYE")
        return model.upper()

    @property
    def lens(self) -> Lens:
        is_fisheye = self.camera_model == "OPENCV_FISHEYE"
        distortion = (self.k1, self.k2, *((self.k3, self.k4) if is_fisheye else (self.p1, self.p2, self.k3)))
        angles = self.camera_angle_x, self.camera_angle_y
        return Lens(self.w, self.h, self.fl_x, self.fl_y, self.cx, self.cy, *angles, distortion, is_fisheye)


def read_entries(file: Location) -> list[tuple[Entry, np.ndarray | None]]:
    """Each with its T_world_camera, if it has one."""
    document = read_json(file)
    frames = document.get("frames") if isinstance(document, dict) else None
    if not isinstance(frames, list) or not frames or not all(isinstance(frame, dict) for frame in frames):
        raise InputError(f'{file}: expected "frames", a list with an object for each image')
    require_few(len(frames), file)
    entries = []
    for index, frame in enumerate(frames):
        where = f"{file}: frame {index}"
        entry = validated(Entry, {key: value for key, value in (document | frame).items() if value is not None}, where)
        if not (entry.fl_x or entry.camera_angle_x):
            raise InputError(f"{where} has no focal length: give fl_x or camera_angle_x")
        rows = entry.transform_matrix
        entries.append(
            (entry, None if rows is None else pose_of_matrix(rows, f"{where}: transform_matrix") @ T_OPENGL_OPENCV)
        )
    return entries

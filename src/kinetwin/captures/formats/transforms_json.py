"""The camera file that nerfstudio and the NeRF-style data sets share."""

from typing import Annotated, Any

import numpy as np
from pydantic import AliasChoices, Field, field_validator

from kinetwin.captures.files import Location
from kinetwin.captures.pixels import require_small
from kinetwin.captures.recording import Lens, require_few
from kinetwin.captures.records import T_OPENGL_OPENCV, Record, Side, pose_of_matrix, read_json, validated
from kinetwin.errors import InputError

_Focal = Annotated[float, Field(gt=1, lt=1e6)]
_Small = Annotated[float, Field(gt=-1e5, lt=1e5)]
_Angle = Annotated[float, Field(gt=0.001, lt=3.1)]
_PINHOLES = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL"


def _also(*keys: str) -> Any:
    """Return an optional field that instant-ngp and others may spell another way."""
    return Field(None, validation_alias=AliasChoices(*keys))


class Entry(Record):
    """One frame, with the file's top-level values filled in."""

    file_path: str
    depth_file_path: str | None = _also("depth_file_path", "depth_path")
    mask_path: str | None = _also("mask_path", "mask_file_path")
    integer_depth_scale: float = Field(0.001, gt=0, le=1000)  # metres a unit
    transform_matrix: list[list[float]] | None = None
    camera_model: str = "OPENCV"
    is_fisheye: bool = False
    w: Side | None = _also("w", "width")
    h: Side | None = _also("h", "height")
    fl_x: _Focal | None = _also("fl_x", "fx")
    fl_y: _Focal | None = _also("fl_y", "fy")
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
    distortion_params: tuple[_Small, _Small, _Small, _Small, _Small, _Small] | None = None  # the same six

    @field_validator("camera_model")
    @classmethod
    def _is_supported(cls, model: str) -> str:
        if model.upper() not in (*_PINHOLES, "OPENCV_FISHEYE"):
            raise ValueError(f"{model!r} is not one of {', '.join(_PINHOLES)}, OPENCV_FISHEYE")
        return model.upper()

    @property
    def lens(self) -> Lens:
        is_fisheye = self.is_fisheye or self.camera_model == "OPENCV_FISHEYE"
        k1, k2, k3, k4, p1, p2 = self.distortion_params or (self.k1, self.k2, self.k3, self.k4, self.p1, self.p2)
        distortion = (k1, k2, k3, k4) if is_fisheye else (k1, k2, p1, p2, k3)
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
        require_small((entry.w or 1, entry.h or 1), where)
        if not (entry.fl_x or entry.fl_y or entry.camera_angle_x or entry.camera_angle_y):
            raise InputError(f"{where} has no focal length: give fl_x or camera_angle_x")
        rows = entry.transform_matrix
        entries.append(
            (entry, None if rows is None else pose_of_matrix(rows, f"{where}: transform_matrix") @ T_OPENGL_OPENCV)
        )
    return entries

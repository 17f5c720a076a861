"""The camera file that nerfstudio and the NeRF-style data sets share."""

import json
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, field_validator

from kinetwin.captures.files import Location, read_bytes
from kinetwin.captures.frames import Lens
from kinetwin.errors import InputError

T_OPENGL_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])
MOST_FRAMES = 100_000

_Angle = Annotated[float, Field(gt=0, lt=np.pi)]
_Side = Annotated[int, Field(gt=0, le=100_000)]
_PINHOLES = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL"


class Entry(BaseModel):
    """One frame, with the file's top-level values filled in."""

    model_config = ConfigDict(allow_inf_nan=False)

    file_path: str
    depth_file_path: str | None = None
    mask_path: str | None = None
    transform_matrix: list[list[float]]
    camera_model: str = "OPENCV"
    w: _Side | None = None
    h: _Side | None = None
    fl_x: PositiveFloat | None = None
    fl_y: PositiveFloat | None = None
    cx: float | None = None
    cy: float | None = None
    camera_angle_x: _Angle | None = None
    camera_angle_y: _Angle | None = None
    k1: float = 0
    k2: float = 0
    k3: float = 0
    k4: float = 0
    p1: float = 0
    p2: float = 0

    @field_validator("transform_matrix")
    @classmethod
    def _is_rigid(cls, rows: list[list[float]]) -> list[list[float]]:
        if len(rows) not in (3, 4) or any(len(row) != 4 for row in rows):
            raise ValueError("expected a 4x4 matrix")
        R = np.array(rows)[:3, :3]
        if len(rows) == 4 and not np.allclose(rows[3], [0, 0, 0, 1], atol=1e-4):
            raise ValueError("the pose is not rigid: its last row is not 0 0 0 1. Is it transposed?")
        if np.abs(R).max() > 1.01 or not np.allclose(R @ R.T, np.eye(3), atol=5e-3):
            raise ValueError("the pose is not rigid: it scales or shears")
        if np.linalg.det(R) < 0:
            raise ValueError("the pose is not rigid: it mirrors")
        if np.abs(rows).max() > 1e8:
            raise ValueError("the camera is more than 100,000 km from the origin")
        return rows

    @field_validator("camera_model")
    @classmethod
    def _is_supported(cls, model: str) -> str:
        if model.upper() not in (*_PINHOLES, "OPENCV_FISHEYE"):
            raise ValueError(f"{model!r} is not one of {', '.join(_PINHOLES)}, OPENCV_FISHEYE")
        return model.upper()

    @property
    def T_world_camera(self) -> np.ndarray:
        T = np.array([*self.transform_matrix[:3], [0, 0, 0, 1]])
        left, _, right = np.linalg.svd(T[:3, :3])
        T[:3, :3] = left @ right  # files round their numbers
        return T @ T_OPENGL_OPENCV

    @property
    def lens(self) -> Lens:
        is_fisheye = self.camera_model == "OPENCV_FISHEYE"
        distortion = (self.k1, self.k2, *((self.k3, self.k4) if is_fisheye else (self.p1, self.p2, self.k3)))
        angles = self.camera_angle_x, self.camera_angle_y
        return Lens(self.w, self.h, self.fl_x, self.fl_y, self.cx, self.cy, *angles, distortion, is_fisheye)


def read_entries(file: Location) -> list[Entry]:
    try:
        document: Any = json.loads(read_bytes(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: broken JSON ({error})") from None
    frames = document.get("frames") if isinstance(document, dict) else None
    if not isinstance(frames, list) or not frames or not all(isinstance(frame, dict) for frame in frames):
        raise InputError(f'{file}: expected "frames", a list with an object for each image')
    if len(frames) > MOST_FRAMES:
        raise InputError(f"{file}: {len(frames):,} frames are more than the limit of {MOST_FRAMES:,}")
    entries = []
    for index, frame in enumerate(frames):
        try:
            entries.append(Entry.model_validate({k: v for k, v in (document | frame).items() if v is not None}))
        except ValidationError as error:
            fault = error.errors()[0]
            cause = fault["msg"].removeprefix("Value error, ")
            raise InputError(f"{file}: frame {index}, {fault['loc'][0]}: {cause}") from None
        if not (entries[-1].fl_x or entries[-1].camera_angle_x):
            raise InputError(f"{file}: frame {index} has no focal length: give fl_x or camera_angle_x")
    return entries

"""Reading the numbers in a capture's text files, with errors that name the file and the field."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from scipy.spatial.transform import Rotation

from kinetwin.captures.files import Location, read_bytes
from kinetwin.captures.pixels import require_small
from kinetwin.captures.recording import Lens
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import transform

T_OPENGL_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])

Side = Annotated[int, Field(gt=0, le=100_000)]
Matrix3 = Annotated[list[float], Field(min_length=9, max_length=9)]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


AnyRecord = TypeVar("AnyRecord", bound=Record)


def read_text(file: Location) -> str:
    return read_bytes(file).decode("utf-8-sig", errors="replace")


def read_json(file: Location) -> Any:
    try:
        return json.loads(read_bytes(file))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: broken JSON ({error})") from None


def validated(kind: type[AnyRecord], data: Any, where: object) -> AnyRecord:
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"])) or "the whole"
        raise InputError(f"{where}: {field}: {fault['msg'].removeprefix('Value error, ')}") from None


def numbers(words: Sequence[str], count: int, where: object) -> np.ndarray:
    try:
        values = np.array(words, float)
    except ValueError:
        values = np.empty(0)
    if len(values) != count or not np.isfinite(values).all():
        raise InputError(f"{where}: expected {count} numbers, found {' '.join(words)[:80]!r}")
    return values


def pinhole(
    intrinsics: Sequence[float] | np.ndarray, where: object, width: int | None = None, height: int | None = None
) -> Lens:
    """From fx, fy, cx, cy with pixel centres at +0.5."""
    fx, fy, cx, cy = map(float, intrinsics)
    if not (1 < min(fx, fy) <= max(fx, fy) < 1e6 and 0 < min(cx, cy) <= max(cx, cy) < 1e5):
        raise InputError(f"{where}: fx {fx:g}, fy {fy:g}, cx {cx:g}, cy {cy:g} are not a camera's, in pixels")
    require_small((width or 1, height or 1), where)
    return Lens(width, height, fx, fy, cx, cy)


def pose_of_matrix(rows: Any, where: object) -> np.ndarray:
    """From 3x4 or 4x4, made exactly rigid, since files round their numbers."""
    if len(rows) not in (3, 4) or any(len(row) != 4 for row in rows):
        raise InputError(f"{where}: expected a 4x4 matrix")
    matrix = np.array(rows, float)
    R = matrix[:3, :3]
    if len(rows) == 4 and not np.allclose(matrix[3], [0, 0, 0, 1], atol=1e-4):
        raise InputError(f"{where}: the pose is not rigid: its last row is not 0 0 0 1. Is it transposed?")
    if np.abs(R).max() > 1.01 or not np.allclose(R @ R.T, np.eye(3), atol=5e-3):
        raise InputError(f"{where}: the pose is not rigid: it scales or shears")
    if np.linalg.det(R) < 0:
        raise InputError(f"{where}: the pose is not rigid: it mirrors")
    if np.abs(matrix).max() > 1e8:
        raise InputError(f"{where}: the camera is more than 100,000 km from the origin")
    left, _, right = np.linalg.svd(R)
    return transform(left @ right, matrix[:3, 3])


def pose_of_quaternion(
    xyzw: Sequence[float] | np.ndarray, position: Sequence[float] | np.ndarray, where: object
) -> np.ndarray:
    if not (np.abs(xyzw).max() < 1.01 and abs(np.linalg.norm(xyzw) - 1) < 0.01):
        raise InputError(f"{where}: the rotation is not a unit quaternion")
    return pose_of_matrix(np.column_stack([Rotation.from_quat(xyzw).as_matrix(), position]), where)

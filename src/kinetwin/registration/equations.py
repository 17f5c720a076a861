"""Gauss-Newton equations that lay spots of one frame on another's depth and markings."""

import numpy as np

from kinetwin.compute import kernel, lean_kernel
from kinetwin.geometry.observation import AGREEING_COSINE
from kinetwin.registration.overlap import DepthMap, gap_at

CONTRAST_WORTH = 0.15  # the gap, as a share of the depth, that is as bad as a unit of log brightness


def alignment_equations(
    spots: np.ndarray, other: DepthMap, T_other_own: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """JᵀWJ and JᵀWr for a twist of the spots. A sensor's error grows with depth, so gaps are shares of it."""
    (system,) = grouped_equations(spots, np.zeros(len(spots), int), other, T_other_own[None], scale, CONTRAST_WORTH)
    return system[:6, :6], system[:6, 6]


def grouped_equations(
    spots: np.ndarray, groups: np.ndarray, other: DepthMap, transforms: np.ndarray, scale: float, contrast_worth: float
) -> np.ndarray:
    """(K, 7, 7) of [J r]ᵀ W [J r], for spots that each move by one of K transforms."""
    surface = other.view.camera.intrinsics, other.view.depth_m, other.normals, other.contrast
    return _systems(spots, groups, np.ascontiguousarray(transforms), *surface, scale, contrast_worth)


@lean_kernel
def placed(T: np.ndarray, spot: np.ndarray) -> tuple[float, float, float, float, float, float]:
    """Its point and normal."""
    x, y, z, u, v, w = spot[0], spot[1], spot[2], spot[3], spot[4], spot[5]
    return (
        T[0, 0] * x + T[0, 1] * y + T[0, 2] * z + T[0, 3],
        T[1, 0] * x + T[1, 1] * y + T[1, 2] * z + T[1, 3],
        T[2, 0] * x + T[2, 1] * y + T[2, 2] * z + T[2, 3],
        T[0, 0] * u + T[0, 1] * v + T[0, 2] * w,
        T[1, 0] * u + T[1, 1] * v + T[1, 2] * w,
        T[2, 0] * u + T[2, 1] * v + T[2, 2] * w,
    )


@lean_kernel
def contrast_at(x: float, y: float, z: float, row: int, column: int, lens: np.ndarray, contrast: np.ndarray) -> float:
    """Between pixels, for a point that falls in this one."""
    right, down = lens[0] * x / z + lens[2] - column - 0.5, lens[1] * y / z + lens[3] - row - 0.5
    return float(contrast[row, column, 0] + contrast[row, column, 1] * right + contrast[row, column, 2] * down)


@kernel
def _systems(
    spots: np.ndarray,
    groups: np.ndarray,
    transforms: np.ndarray,
    lens: np.ndarray,
    depth: np.ndarray,
    normals: np.ndarray,
    contrast: np.ndarray,
    scale: float,
    worth: float,
) -> np.ndarray:
    systems = np.zeros((len(transforms), 7, 7))
    for i in range(len(spots)):
        x, y, z, nx, ny, nz = placed(transforms[groups[i]], spots[i])
        row, column, gap = gap_at(x, y, z, lens, depth, normals)
        u, v, w = 1.0 * normals[row, column, 0], 1.0 * normals[row, column, 1], 1.0 * normals[row, column, 2]
        if row < 0 or not nx * u + ny * v + nz * w > AGREEING_COSINE:
            continue
        weight = 1 / (1 + (gap / (scale * z)) ** 2) ** 2
        _add(systems[groups[i]], x, y, z, u, v, w, gap, weight / (z * z))
        # Markings hold what the shape leaves free, as along a flat front.
        gap = worth * (contrast_at(x, y, z, row, column, lens, contrast) - spots[i, 6])
        u, v = worth * contrast[row, column, 1] * lens[0] / z, worth * contrast[row, column, 2] * lens[1] / z
        _add(systems[groups[i]], x, y, z, u, v, -(u * x + v * y) / z, gap, weight / (1 + (gap / scale) ** 2) ** 2)
    return systems


@lean_kernel
def _add(
    system: np.ndarray, x: float, y: float, z: float, u: float, v: float, w: float, gap: float, weight: float
) -> None:
    row = (y * w - z * v, z * u - x * w, x * v - y * u, u, v, w, gap)
    for j in range(7):
        for k in range(7):
            system[j, k] += weight * row[j] * row[k]

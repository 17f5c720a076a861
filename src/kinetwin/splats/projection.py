"""From 3D Gaussians to their footprints in an image on a CPU, and the gradient of that.

With J the Jacobian of the projection, W the camera's rotation and R S the Gaussian's rotation and scale,
M = J W R S is 2x3, and the footprint's covariance is M Mᵀ plus the blur.
"""

from typing import Any

import numba
import numpy as np

from kinetwin.compute import THREADS, kernel, parallel_map
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.views import Camera
from kinetwin.splats.blending import FOOTPRINT
from kinetwin.splats.conventions import BLUR_PX2, FRUSTUM_MARGIN, NEAR_M

Triple = tuple[float, float, float]


def project(
    means: np.ndarray, quaternions: np.ndarray, scales: np.ndarray, opacities: np.ndarray, camera: Camera
) -> tuple[np.ndarray, np.ndarray]:
    """Footprints (N, 6) and depths (N,). Behind the camera, opacity is 0."""
    outputs = np.empty((len(means), FOOTPRINT), np.float32), np.empty(len(means), np.float32)
    _in_lots(_project, camera, means, quaternions, scales, opacities, *outputs)
    return outputs


def project_backward(
    means: np.ndarray, quaternions: np.ndarray, scales: np.ndarray, camera: Camera, gradients: np.ndarray
) -> list[np.ndarray]:
    """Of the means, quaternions and scales. A row of `gradients` starts with the footprint's and ends with depth's."""
    outputs = [np.zeros_like(array) for array in (means, quaternions, scales)]
    _in_lots(_project_backward, camera, means, quaternions, scales, gradients, *outputs)
    return outputs


def _in_lots(function: Any, camera: Camera, *arrays: np.ndarray) -> None:
    T, size = invert(camera.T_world_camera), np.array([camera.width, camera.height])
    slopes = (np.outer([-FRUSTUM_MARGIN, 1 + FRUSTUM_MARGIN], size) - camera.intrinsics[2:]) / camera.intrinsics[:2]
    view = tuple(map(tuple, T[:3, :3])), tuple(T[:3, 3]), tuple(camera.intrinsics), tuple(slopes.ravel())
    ends = np.linspace(0, len(arrays[0]), THREADS + 1).astype(int)
    parallel_map(lambda lot: function(view, *(array[ends[lot] : ends[lot + 1]] for array in arrays)), range(THREADS))


@numba.njit(inline="always")
def _dot(u: Triple, v: Triple) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


@numba.njit(inline="always")
def _mix(p: float, u: Triple, q: float, v: Triple) -> Triple:
    return p * u[0] + q * v[0], p * u[1] + q * v[1], p * u[2] + q * v[2]


@numba.njit(inline="always")
def _times(u: Triple, v: Triple) -> Triple:
    return u[0] * v[0], u[1] * v[1], u[2] * v[2]


@numba.njit(inline="always")
def _apply(rows: Any, v: Triple) -> Triple:
    return _dot(rows[0], v), _dot(rows[1], v), _dot(rows[2], v)


@numba.njit(inline="always")
def _apply_transposed(rows: Any, v: Triple) -> Triple:
    return _mix(1.0, _mix(v[0], rows[0], v[1], rows[1]), v[2], rows[2])


@numba.njit(inline="always")
def _geometry(view: Any, means: np.ndarray, quaternions: np.ndarray, scales: np.ndarray, i: int) -> Any:
    """The centre in the camera, its clamped slopes, R, S, the two rows of J W R, and the inverse covariance."""
    W, t, (fx, fy, _, _), (left, top, right, bottom) = view
    x, y, z = _mix(1.0, _apply(W, (means[i, 0], means[i, 1], means[i, 2])), 1.0, t)
    u, v = min(max(x / z, left), right), min(max(y / z, top), bottom)
    w, p, q, r = quaternions[i, 0], quaternions[i, 1], quaternions[i, 2], quaternions[i, 3]
    n = 2.0 / (w * w + p * p + q * q + r * r)
    R = (
        (1 - n * (q * q + r * r), n * (p * q - w * r), n * (p * r + w * q)),
        (n * (p * q + w * r), 1 - n * (p * p + r * r), n * (q * r - w * p)),
        (n * (p * r - w * q), n * (q * r + w * p), 1 - n * (p * p + q * q)),
    )
    S = scales[i, 0], scales[i, 1], scales[i, 2]
    A0 = _apply_transposed(R, _mix(fx / z, W[0], -fx * u / z, W[2]))
    A1 = _apply_transposed(R, _mix(fy / z, W[1], -fy * v / z, W[2]))
    M0, M1 = _times(A0, S), _times(A1, S)
    xx, xy, yy = _dot(M0, M0) + BLUR_PX2, _dot(M0, M1), _dot(M1, M1) + BLUR_PX2
    inverse = 1 / (xx * yy - xy * xy)
    return (x, y, z), (u, v), R, S, A0, A1, (yy * inverse, -xy * inverse, xx * inverse)


@kernel
def _project(
    view: Any,
    means: np.ndarray,
    quaternions: np.ndarray,
    scales: np.ndarray,
    opacities: np.ndarray,
    footprints: np.ndarray,
    depths: np.ndarray,
) -> None:
    fx, fy, cx, cy = view[2]
    for i in range(len(means)):
        (x, y, z), _, _, _, _, _, (a, b, c) = _geometry(view, means, quaternions, scales, i)
        footprints[i, 0], footprints[i, 1] = fx * x / z + cx, fy * y / z + cy
        footprints[i, 2], footprints[i, 3], footprints[i, 4] = a, b, c
        footprints[i, 5], depths[i] = (opacities[i], z) if z > NEAR_M else (np.float32(0), NEAR_M)


@kernel
def _project_backward(
    view: Any,
    means: np.ndarray,
    quaternions: np.ndarray,
    scales: np.ndarray,
    gradients: np.ndarray,
    d_means: np.ndarray,
    d_quaternions: np.ndarray,
    d_scales: np.ndarray,
) -> None:
    W, (fx, fy, _, _) = view[0], view[2]
    for i in range(len(means)):
        g = gradients[i]
        if g[5] == 0 and g[-1] == 0:  # it was not seen
            continue
        (x, y, z), (u, v), R, S, A0, A1, (a, b, c) = _geometry(view, means, quaternions, scales, i)
        d_xx = -(a * a * g[2] + a * b * g[3] + b * b * g[4])
        d_xy = -(2 * a * b * g[2] + (a * c + b * b) * g[3] + 2 * b * c * g[4])
        d_yy = -(b * b * g[2] + b * c * g[3] + c * c * g[4])
        M0, M1 = _times(A0, S), _times(A1, S)
        d_M0, d_M1 = _mix(2 * d_xx, M0, d_xy, M1), _mix(d_xy, M0, 2 * d_yy, M1)
        d_scales[i, 0], d_scales[i, 1], d_scales[i, 2] = _mix(1.0, _times(d_M0, A0), 1.0, _times(d_M1, A1))

        # Turning the Gaussian by a small e in its own frame adds A × e to each row A, and q (0, e / 2) to q.
        d_A0, d_A1 = _times(d_M0, S), _times(d_M1, S)
        ex = d_A0[1] * A0[2] - d_A0[2] * A0[1] + d_A1[1] * A1[2] - d_A1[2] * A1[1]
        ey = d_A0[2] * A0[0] - d_A0[0] * A0[2] + d_A1[2] * A1[0] - d_A1[0] * A1[2]
        ez = d_A0[0] * A0[1] - d_A0[1] * A0[0] + d_A1[0] * A1[1] - d_A1[1] * A1[0]
        w, p, q, r = quaternions[i, 0], quaternions[i, 1], quaternions[i, 2], quaternions[i, 3]
        n = 2.0 / (w * w + p * p + q * q + r * r)
        d_quaternions[i, 0], d_quaternions[i, 1] = n * (-p * ex - q * ey - r * ez), n * (w * ex + q * ez - r * ey)
        d_quaternions[i, 2], d_quaternions[i, 3] = n * (w * ey + r * ex - p * ez), n * (w * ez + p * ey - q * ex)

        # J's rows are (1, 0, -u) fx / z and (0, 1, -v) fy / z.
        d_J0, d_J1 = _apply(W, _apply(R, d_A0)), _apply(W, _apply(R, d_A1))
        d_u = fx * g[0] - (fx / z * d_J0[2] if u == x / z else 0.0)
        d_v = fy * g[1] - (fy / z * d_J1[2] if v == y / z else 0.0)
        d_z = g[-1] - (fx * (d_J0[0] - u * d_J0[2]) + fy * (d_J1[1] - v * d_J1[2]) + d_u * x + d_v * y) / (z * z)
        d_means[i, 0], d_means[i, 1], d_means[i, 2] = _apply_transposed(W, (d_u / z, d_v / z, d_z))

"""How well 2D tracks stay fixed on a moving body: `point_tracks.py` for rays instead of points.

A track's place is a ray of the keyframe in the middle of its life, and its inverse depth there. That
stays well behaved with no parallax at all, where a weak prior decides it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.compute import kernel, lean_kernel
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.uncertainty import patches
from kinetwin.tracking.tracks import Tracks

_OUTLIER_PX = 1.5
_INVERSE_DEPTH_SLACK = 0.7  # as a share of the usual inverse depth
_SPREAD = 4.0  # times the usual inverse depth, and its inverse squared: the limits


@dataclass(frozen=True)
class Projection:
    """How a body is seen."""

    poses: np.ndarray  # (T, 4, 4) T_camera_body, NaN where unknown
    zoom: float  # the focal length over the expected one
    inverse_depth: float  # what to assume where the tracks do not say

    def rays(self, seen: np.ndarray) -> np.ndarray:
        """Return rays such as tracks have, for (..., 3) points in a camera's frame."""
        return seen / seen[..., 2:].clip(1e-6) * [self.zoom, self.zoom, 1]

    def directions(self, rays: np.ndarray) -> np.ndarray:
        """Return the points at depth 1 in a camera's frame that are seen along such rays."""
        return rays / [self.zoom, self.zoom, 1]


@dataclass(frozen=True)
class Landmarks:
    """Per track."""

    points: np.ndarray  # (N, 3) on the body
    misfits: np.ndarray  # the root mean square of its errors in pixels; infinite if it is seen less than twice
    counts: np.ndarray  # its sightings in keyframes with a pose
    doubts: np.ndarray  # the relative error of its depth, for a pixel's error in each sighting
    cost: float  # robust, of them all


@dataclass(frozen=True)
class ReprojectionTerm:
    body: int
    tracks: Tracks
    inverse_depth: float  # what to assume where the tracks do not say

    def add_to(self, equations: Equations) -> None:
        equations.add_body(self.body, *ray_equations(self.tracks, self._projection(equations.mechanism)))

    def cost(self, mechanism: Mechanism) -> float:
        return triangulated(self.tracks, self._projection(mechanism)).cost

    def blocks(self, mechanism: Mechanism) -> Sequence[Term]:
        points = triangulated(self.tracks, self._projection(mechanism)).points
        return [replace(self, tracks=self.tracks[np.flatnonzero(patch)]) for patch in patches(points)]

    def _projection(self, mechanism: Mechanism) -> Projection:
        return Projection(mechanism.poses[self.body], mechanism.zoom, self.inverse_depth)


def triangulated(tracks: Tracks, projection: Projection) -> Landmarks:
    return _landmarks(_solved(*_arguments(tracks, projection), np.zeros((0, 8, 8)), np.zeros((0, 3, 0, 7))))


def ray_equations(tracks: Tracks, projection: Projection) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return what `track_equations` does, with the zoom's logarithm as a seventh parameter of each keyframe."""
    systems, couplings = np.zeros((len(projection.poses), 8, 8)), np.zeros((len(tracks), 3, len(projection.poses), 7))
    _solved(*_arguments(tracks, projection), systems, couplings)
    return (
        systems[:, :7, :7],
        systems[:, :7, 7],
        couplings.reshape(-1, len(projection.poses), 7),
    )


def _arguments(
    tracks: Tracks, projection: Projection
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float, float]:
    return (
        tracks.starts,
        tracks.frames,
        tracks.points,
        tracks.errors_m,
        np.ascontiguousarray(projection.poses),
        float(projection.zoom),
        float(projection.inverse_depth),
    )


def _landmarks(found: np.ndarray) -> Landmarks:
    return Landmarks(found[:, :3], found[:, 3], found[:, 4].astype(int), found[:, 5], float(found[:, 6].sum()))


@lean_kernel
def _relate(T: np.ndarray, anchor: np.ndarray, out: np.ndarray) -> None:
    """The top of T times the inverse of the anchor."""
    for i in range(3):
        for j in range(3):
            out[i, j] = T[i, 0] * anchor[j, 0] + T[i, 1] * anchor[j, 1] + T[i, 2] * anchor[j, 2]
        out[i, 3] = T[i, 3] - out[i, 0] * anchor[0, 3] - out[i, 1] * anchor[1, 3] - out[i, 2] * anchor[2, 3]


@lean_kernel
def _project(
    M: np.ndarray,
    u: float,
    v: float,
    inverse_depth: float,
    seen: np.ndarray,
    pixel: float,
    zoom: float,
    rows: np.ndarray,
) -> float:
    """Fill two rows of the error's slopes by twist, zoom and place, and the error itself. Returns its square."""
    x = M[0, 0] * u + M[0, 1] * v + M[0, 2] + M[0, 3] * inverse_depth
    y = M[1, 0] * u + M[1, 1] * v + M[1, 2] + M[1, 3] * inverse_depth
    z = max(M[2, 0] * u + M[2, 1] * v + M[2, 2] + M[2, 3] * inverse_depth, 0.05)
    scale = zoom / z / pixel
    for d in range(2):
        own = x if d == 0 else y
        gx, gy, gz = scale * (d == 0), scale * (d == 1), -scale * own / z
        rows[d, 0], rows[d, 1], rows[d, 2] = y * gz - z * gy, z * gx - x * gz, x * gy - y * gx
        rows[d, 3], rows[d, 4], rows[d, 5] = inverse_depth * gx, inverse_depth * gy, inverse_depth * gz
        rows[d, 6], rows[d, 7] = scale * own, scale * own - seen[d] / pixel
        rows[d, 8] = gx * M[0, 0] + gy * M[1, 0] + gz * M[2, 0]
        rows[d, 9] = gx * M[0, 1] + gy * M[1, 1] + gz * M[2, 1]
        rows[d, 10] = gx * M[0, 3] + gy * M[1, 3] + gz * M[2, 3]
    return float(rows[0, 7] ** 2 + rows[1, 7] ** 2)


@lean_kernel
def _whiten(H: np.ndarray, values: np.ndarray) -> None:
    """Apply the inverse of H's lower Cholesky factor, which H already holds, to three rows."""
    for k in range(values.shape[1]):
        values[0, k] /= H[0, 0]
        values[1, k] = (values[1, k] - H[1, 0] * values[0, k]) / H[1, 1]
        values[2, k] = (values[2, k] - H[2, 0] * values[0, k] - H[2, 1] * values[1, k]) / H[2, 2]


@lean_kernel
def _factor(H: np.ndarray) -> None:
    for i in range(3):
        for j in range(i + 1):
            for k in range(j):
                H[i, j] -= H[i, k] * H[j, k]
            H[i, j] = np.sqrt(max(H[i, i], 1e-12)) if i == j else H[i, j] / H[j, j]


@kernel
def _solved(
    starts: np.ndarray,
    frames: np.ndarray,
    seen: np.ndarray,
    errors: np.ndarray,
    poses: np.ndarray,
    zoom: float,
    usual: float,
    systems: np.ndarray,
    couplings: np.ndarray,
) -> np.ndarray:
    """Rows of point, misfit, count, doubt and cost. The equations are filled in too, if there is room for them."""
    found, used = np.zeros((len(starts) - 1, 7)), np.empty(len(poses), np.int64)
    related, rows, H, slope = np.empty((len(poses), 3, 4)), np.empty((2, 11)), np.empty((3, 3)), np.empty((3, 1))
    stiffness = (_INVERSE_DEPTH_SLACK * usual) ** -2
    for track in range(len(found)):
        count = 0
        for k in range(starts[track], starts[track + 1]):
            if np.isfinite(poses[frames[k], 0, 0]):
                used[count] = k
                count += 1
        found[track, 3], found[track, 4], found[track, 5] = np.inf, count, np.inf
        if count < 2:
            continue
        middle = used[count // 2]
        anchor, u, v, inverse_depth = poses[frames[middle]], seen[middle, 0] / zoom, seen[middle, 1] / zoom, usual
        for i in range(count):
            _relate(poses[frames[used[i]]], anchor, related[i])
        total = cost = 0.0
        for step in range(4):
            H[:], slope[:], total, cost = 0, 0, 0.0, stiffness * (inverse_depth - usual) ** 2
            H[2, 2], slope[2, 0] = stiffness, stiffness * (inverse_depth - usual)
            for i in range(count):
                error2 = _project(related[i], u, v, inverse_depth, seen[used[i]], errors[used[i], 0], zoom, rows)
                weight = 1 / (1 + (step > 1) * error2 / _OUTLIER_PX**2)
                total, cost = total + error2, cost + error2 * weight
                for a in range(3):
                    slope[a, 0] += weight * (rows[0, 8 + a] * rows[0, 7] + rows[1, 8 + a] * rows[1, 7])
                    for b in range(a + 1):
                        H[a, b] += weight * (rows[0, 8 + a] * rows[0, 8 + b] + rows[1, 8 + a] * rows[1, 8 + b])
            _factor(H)
            _whiten(H, slope)
            if step < 3:
                change = inverse_depth - min(
                    max(inverse_depth - slope[2, 0] / H[2, 2], usual / _SPREAD**2), usual * _SPREAD
                )
                down = (slope[1, 0] - H[2, 1] * change) / H[1, 1]
                u, v, inverse_depth = (
                    u - (slope[0, 0] - H[1, 0] * down - H[2, 0] * change) / H[0, 0],
                    v - down,
                    inverse_depth - change,
                )
        for d in range(3):
            found[track, d] = (
                anchor[0, d] * (u / inverse_depth - anchor[0, 3])
                + anchor[1, d] * (v / inverse_depth - anchor[1, 3])
                + anchor[2, d] * (1 / inverse_depth - anchor[2, 3])
            )
        misfit = np.sqrt(total / (count - 1))
        found[track, 3], found[track, 5], found[track, 6] = misfit, 1 / (H[2, 2] * inverse_depth), cost
        if not len(systems):
            continue

        trust = 1 / (1 + (misfit / _OUTLIER_PX) ** 2)
        for i in range(count):
            frame = frames[used[i]]
            weight = 1 / (
                1
                + _project(related[i], u, v, inverse_depth, seen[used[i]], errors[used[i], 0], zoom, rows)
                / _OUTLIER_PX**2
            )
            own = couplings[track, :, frame]
            for a in range(7):
                for b in range(8):
                    systems[frame, a, b] += trust * weight * (rows[0, a] * rows[0, b] + rows[1, a] * rows[1, b])
                for b in range(3):
                    own[b, a] = np.sqrt(trust) * weight * (rows[0, a] * rows[0, 8 + b] + rows[1, a] * rows[1, 8 + b])
            _whiten(H, own)
            for a in range(7):
                for b in range(3):
                    systems[frame, a, 7] -= np.sqrt(trust) * own[b, a] * slope[b, 0]
    return found

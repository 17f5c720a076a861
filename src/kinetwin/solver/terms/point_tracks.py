"""How well tracks stay fixed on a moving body, and how its poses should change so that they do.

A body's poses are T_camera_body per keyframe, NaN where unknown. Each track's place on the body is solved for and
eliminated, so the equations are in the poses alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.compute import kernel, lean_kernel
from kinetwin.geometry.trajectories import twisted
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.uncertainty import patches
from kinetwin.tracking.tracks import Tracks

_OUTLIER = 2.0  # expected errors, at which a sighting counts half
_WORST_DEPTH = 6.0  # likewise: one wrong depth must not condemn a track


@dataclass(frozen=True)
class Landmarks:
    """Per track."""

    points: np.ndarray  # (N, 3) its best place on the body
    misfits: np.ndarray  # the root mean square of its sightings' errors, over the expected; infinite if there are none
    counts: np.ndarray  # its sightings in keyframes with a pose


@dataclass(frozen=True)
class PointTrackTerm:
    body: int
    tracks: Tracks
    weight: float = 1.0

    def add_to(self, equations: Equations) -> None:
        poses = equations.mechanism.poses[self.body]
        equations.add_body(self.body, *track_equations(self.tracks, poses), weight=self.weight)

    def cost(self, mechanism: Mechanism) -> float:
        return np.nan

    def blocks(self, mechanism: Mechanism) -> Sequence[Term]:
        points = landmarks(self.tracks, mechanism.poses[self.body]).points
        return [replace(self, tracks=self.tracks[np.flatnonzero(patch)]) for patch in patches(points)]


def is_known(poses: np.ndarray) -> np.ndarray:
    return np.isfinite(poses[:, 0, 0])


def only_in(frames: np.ndarray, poses: np.ndarray) -> np.ndarray:
    return np.where(frames[:, None, None], poses, np.nan)


def landmarks(tracks: Tracks, poses: np.ndarray) -> Landmarks:
    found = _fixed(tracks.starts, tracks.frames, tracks.points, tracks.errors_m, poses)
    return Landmarks(found[:, :3], found[:, 3], found[:, 4].astype(int))


def track_equations(tracks: Tracks, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For twists on the left of the poses: (T, 6, 6) blocks of JᵀWJ, (T, 6) JᵀWr, and (3N, T, 6) couplings B.

    With the tracks' places free to follow, the Hessian is the blocks less BᵀB.
    """
    found = landmarks(tracks, poses)
    typical = max(np.median(found.misfits[found.counts > 1]), 0.3) if (found.counts > 1).any() else 1
    weights = 1 / (1 + (found.misfits / (2 * typical)) ** 2) ** 2
    arrays = tracks.starts, tracks.frames, tracks.points, tracks.errors_m
    blocks, gradient, places, couplings = _equations(*arrays, poses, np.ascontiguousarray(found.points), weights)
    floors = (1e-9 * np.einsum("nii->n", places[..., :3]) + 1e-30)[:, None, None] * np.eye(3)
    whitening = np.linalg.inv(np.linalg.cholesky(places[..., :3] + floors))
    couplings = (whitening @ couplings.reshape(len(tracks), 3, 6 * len(poses))).reshape(-1, 6 * len(poses))
    gradient -= ((whitening @ places[..., 3:]).ravel() @ couplings).reshape(-1, 6)
    return blocks, gradient, couplings.reshape(-1, len(poses), 6)


def each_refitted(tracks: Tracks, poses: np.ndarray) -> np.ndarray:
    """One step on each pose, with the tracks' places held."""
    blocks, gradient, _ = track_equations(tracks, poses)
    damping = 1e-5 * np.einsum("tii->ti", blocks)[:, None] + 1e-9
    return twisted(poses, -np.linalg.solve(blocks + damping * np.eye(6), gradient[..., None])[..., 0])


@lean_kernel
def _sighted(
    T: np.ndarray, place: np.ndarray, seen: np.ndarray, errors: np.ndarray, is_robust: bool, out: np.ndarray
) -> float:
    """Fill rows of `out`: the place in the camera's frame, its weighted error, and the 3x3 weight. Returns its χ²."""
    distance = np.sqrt(seen[0] ** 2 + seen[1] ** 2 + seen[2] ** 2)
    along = total = 0.0
    for d in range(3):
        out[0, d] = T[d, 0] * place[0] + T[d, 1] * place[1] + T[d, 2] * place[2] + T[d, 3]
        along += (out[0, d] - seen[d]) * seen[d] / distance
        total += (out[0, d] - seen[d]) ** 2
    across2, along2 = max(total - along * along, 0.0) / errors[0] ** 2, (along / errors[1]) ** 2
    across_weight = 1 / errors[0] ** 2 / (1 + is_robust * across2 / _OUTLIER**2)
    extra = 1 / errors[1] ** 2 / (1 + is_robust * along2 / _OUTLIER**2) - across_weight
    for d in range(3):
        out[1, d] = across_weight * (out[0, d] - seen[d]) + extra * along * seen[d] / distance
        for e in range(3):
            out[2 + d, e] = extra * seen[d] * seen[e] / distance**2 + (d == e) * across_weight
    return across2 + min(along2, _WORST_DEPTH**2)


@lean_kernel
def _add_to_place(T: np.ndarray, out: np.ndarray, weight: float, system: np.ndarray) -> None:
    """Add a sighting to the 3x3 Hessian of a track's place, and to the gradient in its fourth column."""
    for i in range(3):
        for e in range(3):
            turned = weight * (T[0, i] * out[2, e] + T[1, i] * out[3, e] + T[2, i] * out[4, e])
            for j in range(3):
                system[i, j] += turned * T[e, j]
            system[i, 3] += weight * T[e, i] * out[1, e]


@kernel
def _fixed(
    starts: np.ndarray, frames: np.ndarray, seen: np.ndarray, errors: np.ndarray, poses: np.ndarray
) -> np.ndarray:
    found, out, system = np.zeros((len(starts) - 1, 5)), np.empty((5, 3)), np.empty((3, 4))
    for track in range(len(found)):
        place, total, count = found[track, :3], 0.0, 0
        for step in range(3):  # plain, robust, and then only measured
            system[:] = 0
            total, count = 0.0, 0
            for k in range(starts[track], starts[track + 1]):
                T = poses[frames[k]]
                if np.isfinite(T[0, 0]):
                    total += _sighted(T, place, seen[k], errors[k], step > 0, out)
                    count += 1
                    if step < 2:
                        _add_to_place(T, out, 1.0, system)
            if step == 2 or not count:
                break
            for i in range(3):  # Gauss-Jordan
                for j in range(3):
                    if j != i:
                        factor = system[j, i] / system[i, i]
                        for e in range(4):
                            system[j, e] -= factor * system[i, e]
            for i in range(3):
                place[i] -= system[i, 3] / system[i, i]
        found[track, 3], found[track, 4] = np.sqrt(total / (count - 1)) if count > 1 else np.inf, count
    return found


@kernel
def _equations(
    starts: np.ndarray,
    frames: np.ndarray,
    seen: np.ndarray,
    errors: np.ndarray,
    poses: np.ndarray,
    places: np.ndarray,
    weights: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    blocks, gradient = np.zeros((len(poses), 6, 6)), np.zeros((len(poses), 6))
    own, couplings = np.zeros((len(places), 3, 4)), np.zeros((len(places), 3, len(poses), 6))
    out, rows = np.empty((5, 3)), np.zeros((6, 3))
    rows[3, 0] = rows[4, 1] = rows[5, 2] = 1
    for track in range(len(places)):
        weight = weights[track]
        for k in range(starts[track], starts[track + 1]):
            frame, T = frames[k], poses[frames[k]]
            if not (weight > 0 and np.isfinite(T[0, 0])):
                continue
            _sighted(T, places[track], seen[k], errors[k], True, out)
            _add_to_place(T, out, weight, own[track])
            x, y, z = out[0, 0], out[0, 1], out[0, 2]
            rows[0, 1], rows[0, 2], rows[1, 0], rows[1, 2], rows[2, 0], rows[2, 1] = -z, y, z, -x, -y, x
            for i in range(6):
                for e in range(3):
                    weighted = weight * (rows[i, 0] * out[2, e] + rows[i, 1] * out[3, e] + rows[i, 2] * out[4, e])
                    gradient[frame, i] += weight * rows[i, e] * out[1, e]
                    for j in range(6):
                        blocks[frame, i, j] += weighted * rows[j, e]
                    for j in range(3):
                        couplings[track, j, frame, i] += weighted * T[e, j]
    return blocks, gradient, own, couplings

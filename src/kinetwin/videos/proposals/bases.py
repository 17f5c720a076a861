"""Motion bases: groups of tracks that move as one rigid body, each with a free pose per keyframe.

A basis grows from a few neighbouring tracks until no more fit it. The number of bases is however many grow.
"""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry.rigid import length
from kinetwin.geometry.trajectories import inverses, procrustes
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.point_tracks import (
    PointTrackTerm,
    each_refitted,
    is_known,
    landmarks,
    only_in,
)
from kinetwin.solver.terms.priors import GivenPoses
from kinetwin.tracking.tracks import FEWEST_SIGHTINGS, Tracks

FEWEST_TRACKS = 8
_FEWEST_PER_FRAME = 4
_MOST_SEEDS, _NEIGHBOURS, _MOST_ROUNDS = 200, 24, 14
_FITTED_TRACKS = 250
_PLAINLY_MOVING = 2.5  # times the misfit that a track of the body may have
_POSE_TRUST = 0.3  # in a recorded pose, in tracks


@dataclass(frozen=True)
class Basis:
    tracks: Tracks
    poses: np.ndarray  # (T, 4, 4) T_camera_body, NaN where too few of its tracks are seen


def steadied(tracks: Tracks, T_camera_world: np.ndarray) -> tuple[np.ndarray, float]:
    """The cameras without their drift, by the tracks that stand still, and the misfit that such a track may have."""
    poses, allowed = T_camera_world, 1.2
    if not len(tracks):
        return poses, allowed
    depth_m, error_m = np.median(tracks.points[:, 2]), np.median(tracks.errors_m[:, 1])
    given_poses = GivenPoses(poses, _POSE_TRUST * (depth_m / error_m) ** 2, depth_m)
    for limit in 5.0, 3.0, 2.0:
        still = np.flatnonzero(landmarks(tracks, poses).misfits < limit)
        if len(still) < 4 * FEWEST_TRACKS:
            return poses, allowed
        some = tracks[still].thinned(500)
        terms: list[Term] = [PointTrackTerm(0, some), given_poses]
        poses = adjust(Mechanism(poses, []), terms, 2, Free(cameras=True), damping=0).T_camera_base
    given, refined = (float(np.quantile(landmarks(some, one).misfits, 0.3)) for one in (T_camera_world, poses))
    # Poses that were already good would only be bent towards the parts that move slowly.
    return poses if refined < 0.7 * given else T_camera_world, float(np.clip(4 * refined, allowed, 4))


def find_bases(tracks: Tracks, T_camera_world: np.ndarray, allowed: float, rng: np.random.Generator) -> list[Basis]:
    """Those that move against the world, the best seen first."""
    free = np.flatnonzero(landmarks(tracks, T_camera_world).misfits > _PLAINLY_MOVING * allowed)
    is_tried, bases, pool = np.zeros(len(tracks), bool), [], tracks[free]
    for _ in range(_MOST_SEEDS):
        if not len(untried := np.flatnonzero(~is_tried[free])):
            break
        seed = untried[np.argmax(pool.counts[untried] * rng.uniform(0.5, 1, len(untried)))]
        near, fellows, frame = _fellows(pool, seed, len(T_camera_world))
        is_tried[free[[seed, *near[: _NEIGHBOURS // 4]]]] = True
        members, poses = _grown(pool, fellows, frame, T_camera_world, allowed)
        if len(members) < FEWEST_TRACKS:
            continue
        bases.append(Basis(pool[members], poses))
        found = landmarks(pool, poses)  # tracks that slip a little would grow into a second copy of it
        is_taken = (found.misfits < 1.6 * allowed) & (found.counts > 0.7 * pool.counts)
        is_taken[members] = True
        free = free[~is_taken]
        pool = tracks[free]
    bases = [_exclusive(one, [other for other in bases if other is not one], allowed) for one in bases]
    bases = [one for one in bases if len(one.tracks) >= FEWEST_TRACKS]
    return sorted(bases, key=lambda one: -len(one.tracks.frames))


def _exclusive(basis: Basis, others: list[Basis], allowed: float) -> Basis:
    """Without the tracks that another basis fits as well. In a chain, two parts move as one while their joint rests."""
    some = basis.tracks
    own, is_shared = landmarks(some, basis.poses), np.zeros(len(some), bool)
    for other in (one for one in others if len(one.tracks) > 0.1 * len(some)):
        rival = landmarks(some, other.poses)
        is_shared |= (rival.counts >= own.counts) & (rival.misfits < np.minimum(1.5 * own.misfits + 0.1, allowed))
    return Basis(some[np.flatnonzero(~is_shared)], basis.poses)


def moving_with(tracks: Tracks, poses: np.ndarray, others: list[np.ndarray], allowed: float) -> np.ndarray:
    """The tracks that fit a body where its poses are known, and there plainly fit none of the others."""
    found = landmarks(tracks, poses)
    members = np.flatnonzero((found.misfits < allowed) & (found.counts >= FEWEST_SIGHTINGS))
    for other in others:
        rival = landmarks(tracks[members], only_in(is_known(poses), other)).misfits
        members = members[rival > np.maximum(1.3 * allowed, _PLAINLY_MOVING * found.misfits[members])]
    return members


def _fellows(tracks: Tracks, seed: int, keyframes: int) -> tuple[np.ndarray, np.ndarray, int]:
    """A track's neighbours in the middle of its life, those of them that keep their distance, and that keyframe."""
    middle = (tracks.starts[seed] + tracks.starts[seed + 1]) // 2
    rows = np.flatnonzero(tracks.frames == tracks.frames[middle])
    near = tracks.owners[rows[np.argsort(length(tracks.points[rows] - tracks.points[middle]))[:_NEIGHBOURS]]]
    points, errors_m = tracks[near].table(keyframes)
    weights = 1 / (errors_m**2 + errors_m[:, :1] ** 2)
    distances_m = length(points - points[:, :1])
    means_m = (weights * distances_m).sum(0) / weights.sum(0)
    shared = np.count_nonzero(weights, axis=0)
    stretches = (weights * (distances_m - means_m) ** 2).sum(0) / shared
    return near, near[(stretches < 1) & (shared >= FEWEST_SIGHTINGS)], int(tracks.frames[middle])


def _grown(
    tracks: Tracks, members: np.ndarray, frame: int, T_camera_world: np.ndarray, allowed: float
) -> tuple[np.ndarray, np.ndarray]:
    """Its members and poses."""
    best, sightings = (members[:0], T_camera_world), 0
    for _ in range(_MOST_ROUNDS):
        if len(members) <= _FEWEST_PER_FRAME:
            break
        some = tracks[members].thinned(_FITTED_TRACKS)
        if (poses := _chained(some, frame, T_camera_world)) is None:
            break
        poses = each_refitted(some, each_refitted(some, poses))
        members = moving_with(tracks, poses, [T_camera_world], allowed)
        before, sightings = sightings, int(is_known(poses)[tracks[members].frames].sum())
        if sightings > before:
            best = members, poses
        if sightings < 1.03 * before:
            break
    return best


def _chained(tracks: Tracks, frame: int, T_camera_world: np.ndarray) -> np.ndarray | None:
    """Weighted Procrustes from each keyframe to the next, as far each way from `frame` as there are tracks."""
    points, errors_m = tracks.table(len(T_camera_world))
    errors_m = np.hypot(errors_m[:-1], errors_m[1:])
    weights = errors_m**-2
    for _ in range(3):
        steps = procrustes(points[:-1], points[1:], weights)
        gaps_m = length(points[:-1] @ steps[:, :3, :3].swapaxes(1, 2) + steps[:, None, :3, 3] - points[1:])
        weights = 1 / (errors_m**2 + 4 * gaps_m**2)
    is_linked = np.count_nonzero(weights, axis=1) >= _FEWEST_PER_FRAME
    poses, back = np.full_like(T_camera_world, np.nan), inverses(steps)
    poses[frame], first, last = T_camera_world[frame], frame, frame
    while last < len(steps) and is_linked[last]:
        poses[last + 1], last = steps[last] @ poses[last], last + 1
    while first and is_linked[first - 1]:
        poses[first - 1], first = back[first - 1] @ poses[first], first - 1
    return poses if last - first + 1 >= FEWEST_SIGHTINGS else None

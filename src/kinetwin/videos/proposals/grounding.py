"""Which body is the base. Usually it stands still, but the object may be carried or pushed about."""

import numpy as np

from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.rigid import invert, length
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.kinematics.motion import JointMotion
from kinetwin.solver.terms.point_tracks import is_known, landmarks
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.proposals.bases import Basis

_LONG_SHARE, _FEWEST_TRACKS = 0.5, 40


def may_be_bases(bases: list[Basis], T_camera_world: np.ndarray) -> list[Basis]:
    """Of the best seen, the one that moves least comes first."""

    def wandering_m(basis: Basis) -> float:
        points = landmarks(basis.tracks.thinned(_FEWEST_TRACKS), basis.poses).points
        return float(length(np.nanstd(paths(inverses(T_camera_world) @ basis.poses, points), axis=0)).mean())

    long = [one for one in bases if is_known(one.poses).mean() > _LONG_SHARE and len(one.tracks) >= _FEWEST_TRACKS]
    return sorted(long[:3], key=wandering_m)


def throughout(basis: Basis, T_camera_world: np.ndarray) -> np.ndarray:
    """Its poses, at rest before and after it is tracked, for a frame that is the world's in the first keyframe."""
    known = np.flatnonzero(is_known(basis.poses))
    T_world_body = (inverses(T_camera_world) @ basis.poses)[np.arange(len(T_camera_world)).clip(known[0], known[-1])]
    return T_camera_world @ T_world_body @ invert(T_world_body[0])


def widest(tracks: Tracks, bases: list[Basis], T_camera_world: np.ndarray, allowed: float) -> Basis | None:
    """The basis that reaches further than what seems still. Poses that are estimated may follow a large door."""

    def reach_m(some: Tracks, poses: np.ndarray) -> float:
        found = landmarks(some, poses)
        points = found.points[(found.misfits < allowed) & (found.counts > 0.3 * len(poses))]
        return float(np.linalg.norm(points.std(0))) if len(points) >= _FEWEST_TRACKS / 2 else 0.0

    reaches_m = [(reach_m(one.tracks, one.poses), one) for one in may_be_bases(bases, T_camera_world)]
    best_m, best = max(reaches_m, key=lambda entry: entry[0], default=(0.0, None))
    return best if best_m > reach_m(tracks, T_camera_world) else None


def stands_free(joint: JointMotion, part: np.ndarray, ground: np.ndarray, up: np.ndarray, tolerance_m: float) -> bool:
    """Whether a joint only moves its part along a bare, level plane. That is an object being pushed about."""
    low, high = part[:, :3].min(0), part[:, :3].max(0)
    near = ground[np.all(np.abs(ground[:, :3] - (low + high) / 2) < 0.8 * (high - low).max(), 1)]
    if len(near) < _FEWEST_TRACKS:
        return True
    normal = commonest_direction(near[:, 3:6])[0]
    if abs(abs(joint.axis @ normal) - (joint.type == "revolute")) > 0.1:
        return False
    heights_m = near[:, :3] @ normal
    return bool(abs(normal @ up) > 0.6 and np.mean(np.abs(heights_m - np.median(heights_m)) < 2 * tolerance_m) > 0.95)

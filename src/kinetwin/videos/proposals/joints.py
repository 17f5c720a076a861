"""From a body's free motion against another to a joint: axis, pivot, and a value per keyframe."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.stats import trim_mean

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import OTHER_TYPE, JointMotion, JointType, nearest_joint_motion
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.terms.point_tracks import PointTrackTerm, is_known, landmarks
from kinetwin.solver.terms.priors import HeldValues
from kinetwin.tracking.tracks import Tracks

_TRIMMED = 0.1  # from each end
_SURE = 0.25  # of the tracks that a keyframe usually has
_STEPS, _FEWEST_PER_VALUE = 7, 4  # the second is of tracks


@dataclass(frozen=True)
class JointFit:
    joint: JointMotion  # in the parent's frame
    travels: np.ndarray  # (T,) NaN where the body is not seen
    misfit: float  # of its typical track

    def poses(self, T_camera_parent: np.ndarray) -> np.ndarray:
        return T_camera_parent @ self.joint.at_each(self.travels)


def fit_both_types(
    tracks: Tracks, T_camera_body: np.ndarray, T_camera_parent: np.ndarray, starts_from_path: bool = True
) -> dict[JointType, JointFit]:
    """Each type is refitted from its best start."""
    known = np.flatnonzero(is_known(T_camera_body))
    found, relative = landmarks(tracks, T_camera_body), inverses(T_camera_parent[known]) @ T_camera_body[known]
    moved = paths(relative, found.points[found.counts > 0])
    centres = trim_mean(moved, _TRIMMED, axis=1)
    if starts_from_path:
        # The last few tracks of a face that turns edge-on can give any pose. But all motion may be seen that poorly.
        counts = np.bincount(tracks.frames, minlength=len(T_camera_body))[known]
        is_sure = counts >= _SURE * np.median(counts)
        joints = _starts(centres, relative) + _starts(centres[is_sure], relative[is_sure])
    else:
        joints = [JointMotion(joint_type, np.array([0.0, 0, 1]), centres.mean(0), 0.0) for joint_type in OTHER_TYPE]

    def started(joint: JointMotion) -> JointFit:
        travels = np.full(len(T_camera_body), np.nan)
        travels[known] = _travels(joint, moved)
        return _scored(tracks, joint, travels, T_camera_parent)

    def best(joint_type: JointType) -> JointFit:
        return min((started(one) for one in joints if one.type == joint_type), key=lambda fit: fit.misfit)

    return {joint_type: refitted(tracks, best(joint_type), T_camera_parent) for joint_type in OTHER_TYPE}


def _starts(centres: np.ndarray, T_parent_body: np.ndarray) -> list[JointMotion]:
    """A slide along the main direction of the centre's path, and a hinge across its plane."""
    middle, (along, _, across) = len(centres) // 2, np.linalg.svd(centres - centres.mean(0))[2]
    # A part that turns about its own centre has no path to speak of, so its widest turn is a start too.
    turns = T_parent_body @ rigid.invert(T_parent_body[middle])
    widest = turns[np.argmax(Rotation.from_matrix(turns[:, :3, :3]).magnitude())]
    return [
        JointMotion("prismatic", along, centres.mean(0), 0.0),
        JointMotion("revolute", across, _circle_centre(centres, across), 0.0),
        replace(nearest_joint_motion("revolute", widest, centres[middle]), travel=0.0),
    ]


def refitted(tracks: Tracks, fit: JointFit, T_camera_parent: np.ndarray) -> JointFit:
    """Return the fit with its axis, values and landmarks adjusted together, unless that makes it worse."""
    is_hardly_seen = np.bincount(tracks.frames, minlength=len(fit.travels)) < _FEWEST_PER_VALUE
    start = Mechanism(T_camera_parent, [Link(0, fit.joint, fit.travels)])
    (link,) = adjust(start, [PointTrackTerm(1, tracks), HeldValues([is_hardly_seen])], _STEPS).links
    return min(fit, _scored(tracks, link.joint, link.travels, T_camera_parent), key=lambda one: one.misfit)


def typical_misfit(tracks: Tracks, poses: np.ndarray) -> float:
    """Long tracks count most. They are the ones that tell a hinge from a slide."""
    found = landmarks(tracks, poses)
    seen = found.counts > 1
    if not seen.any():
        return np.inf
    return float(np.quantile(found.misfits[seen], 0.6, weights=found.counts[seen], method="inverted_cdf"))


def _scored(tracks: Tracks, joint: JointMotion, travels: np.ndarray, T_camera_parent: np.ndarray) -> JointFit:
    return JointFit(joint, travels, typical_misfit(tracks, T_camera_parent @ joint.at_each(travels)))


def _circle_centre(points: np.ndarray, axis: np.ndarray) -> np.ndarray:
    plane, middle = rigid.frame_around(axis)[:2], points.mean(0)
    flat = (points - middle) @ plane.T
    return (
        middle + np.linalg.lstsq(np.column_stack([2 * flat, np.ones(len(flat))]), rigid.dot(flat, flat))[0][:2] @ plane
    )


def _travels(joint: JointMotion, moved: np.ndarray) -> np.ndarray:
    """From (T, N, 3) points. They are 0 in the middle keyframe."""
    local = (moved - joint.pivot) @ rigid.frame_around(joint.axis).T
    if joint.type == "prismatic":
        values = local[..., 2].mean(1)
    else:
        around = local[..., 0] + 1j * local[..., 1]
        values = np.unwrap(np.angle(around @ around[len(moved) // 2].conj()))
    return values - values[len(moved) // 2]

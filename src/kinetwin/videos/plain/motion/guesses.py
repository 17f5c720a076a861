"""A joint for some 2D tracks. Rays do not give a body's motion as points do, so many starts are tried."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import paths
from kinetwin.geometry.vanishing import HELD_PITCH_RAD
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.solver.adjustment import adjust, total_cost
from kinetwin.solver.terms.reprojection import Projection, ReprojectionTerm, triangulated
from kinetwin.tracking.tracks import Tracks

_FRAMES, _TRACKS = 16, 40  # that starts are tried on
_KEPT = 4
_HINGE_REACH = 0.15  # of the depth
_FEWEST_PER_FRAME = 3
_ROUGH_DAMPING = 1e-3


@dataclass(frozen=True)
class Guess:
    joint: JointMotion  # in the parent's frame
    travels: np.ndarray  # (T,) NaN where its tracks are not seen
    cost: float = np.inf

    def projection(self, parent_projection: Projection) -> Projection:
        return replace(parent_projection, poses=parent_projection.poses @ self.joint.at_each(self.travels))


def best_of_each_type(
    tracks: Tracks, parent_projection: Projection, frame: int, known: Guess | None = None
) -> dict[JointType, Guess]:
    """For tracks that are seen in `frame`, at about the parent's usual inverse depth. `known` is one more start."""
    alive = tracks[np.unique(tracks.owners[tracks.frames == frame])].thinned(_TRACKS)
    seen = np.flatnonzero(np.bincount(alive.frames) >= min(max(_FEWEST_PER_FRAME, 0.3 * len(alive)), len(alive)))
    frames = np.unique(np.r_[frame, seen[np.linspace(0, len(seen) - 1, _FRAMES).round().astype(int)]])
    some, parent, T_parent_camera = (
        alive.in_frames(frames),
        replace(parent_projection, poses=parent_projection.poses[frames]),
        rigid.invert(parent_projection.poses[frame]),
    )
    points = rigid.apply(
        T_parent_camera,
        alive.points[alive.frames == frame]
        / [parent_projection.zoom, parent_projection.zoom, 1]
        / parent_projection.inverse_depth,
    )

    guesses = [
        Guess(joint, searched(some, points, joint, parent, 0.0)[0])
        for joint in _starts(points.mean(0), T_parent_camera, 1 / parent_projection.inverse_depth)
    ]
    if known and np.isfinite(known.travels[frames]).all():
        guesses.append(replace(known, travels=known.travels[frames]))
    best: dict[JointType, Guess] = {}
    for joint_type in "revolute", "prismatic":
        tried = sorted(
            (refitted(some, one, parent, 4) for one in guesses if one.joint.type == joint_type),
            key=lambda one: one.cost,
        )
        guess = min((refitted(some, one, parent, 14) for one in tried[:_KEPT]), key=lambda one: one.cost)
        best[joint_type] = replace(
            guess, travels=np.interp(np.arange(len(parent_projection.poses)), frames, guess.travels, np.nan, np.nan)
        )
    return best


def _starts(centre: np.ndarray, T_parent_camera: np.ndarray, depth: float) -> list[JointMotion]:
    """Axes are mostly upright or level, and cameras are mostly held looking a little down."""
    right, forward, up = (T_parent_camera[:3, :3] @ rigid.rotation([HELD_PITCH_RAD, 0, 0]))[:, [0, 2, 1]].T * [
        [1],
        [1],
        [-1],
    ]
    level = [np.cos(angle) * right + np.sin(angle) * forward for angle in np.arange(4) * np.pi / 4]
    starts = [JointMotion("prismatic", axis, centre, 0.0) for axis in (up, *level)]
    for axis in up, *level:
        across = rigid.unit(np.cross(axis, forward if axis is up else up))
        offsets = across, -across, np.cross(axis, across), -np.cross(axis, across)
        starts += [JointMotion("revolute", axis, centre + _HINGE_REACH * depth * offset, 0.0) for offset in offsets]
    return starts


def searched(
    tracks: Tracks, points: np.ndarray, joint: JointMotion, parent_projection: Projection, around: float
) -> tuple[np.ndarray, np.ndarray]:
    """Per keyframe, the travel that takes the tracks' points nearest to their rays, and how many it takes onto them."""
    reach = 1.5 if joint.type == "revolute" else 0.5 / parent_projection.inverse_depth
    values = around + reach * np.sinh(3 * np.linspace(-1, 1, 61)) / np.sinh(3)
    poses = parent_projection.poses[tracks.frames]
    placed = paths(joint.at_each(values), points).swapaxes(0, 1)[tracks.owners]
    moved = (placed @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]).swapaxes(0, 1)
    gaps_px = (
        rigid.length(parent_projection.zoom * moved[..., :2] / np.maximum(moved[..., 2:], 1e-6) - tracks.points[:, :2])
        / tracks.errors_m[:, 0]
    )
    by_frame = np.eye(len(parent_projection.poses))[tracks.frames]
    best = (np.sqrt(gaps_px + 1) @ by_frame).argmin(0)
    return values[best], ((gaps_px < 6) @ by_frame)[best, np.arange(len(best))]


def extended(tracks: Tracks, guess: Guess, parent_projection: Projection) -> Guess:
    """To the keyframes before and after, as far as enough of its tracks go on fitting."""
    known, travels = np.flatnonzero(np.isfinite(guess.travels)), guess.travels.copy()
    found = triangulated(tracks, guess.projection(parent_projection))
    placed = np.flatnonzero(found.counts > 2)
    for end, frames in (known[0], np.arange(known[0])[::-1]), (known[-1], np.arange(known[-1] + 1, len(travels))):
        some = tracks[placed].in_frames(np.sort(frames), renumbers=False)
        if len(some.frames):
            values, counts = searched(some, found.points[placed], guess.joint, parent_projection, travels[end])
            reached = frames[np.logical_and.accumulate(counts[frames] >= _FEWEST_PER_FRAME)]
            travels[reached] = values[reached]
    return replace(guess, travels=travels)


def refitted(tracks: Tracks, guess: Guess, parent_projection: Projection, steps: int) -> Guess:
    """Return the guess with its axis, values and landmarks adjusted together."""
    known, travels = np.flatnonzero(np.isfinite(guess.travels)), guess.travels.copy()
    some = tracks.in_frames(known) if len(known) < len(travels) else tracks
    start = Mechanism(
        parent_projection.poses[known], [Link(0, guess.joint, travels[known])], zoom=parent_projection.zoom
    )
    terms = [ReprojectionTerm(1, some, parent_projection.inverse_depth)]
    fitted = adjust(start, terms, steps, damping=_ROUGH_DAMPING)
    travels[known] = fitted.links[0].travels
    return Guess(fitted.links[0].joint, travels, total_cost(fitted, terms))

"""One motion basis as a part on a given parent: its joint, its value in every keyframe, and its surface."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion, nearest_joint_motion
from kinetwin.solver.terms.point_tracks import is_known, landmarks
from kinetwin.structure.candidates import Candidate
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.proposals.bases import Basis
from kinetwin.videos.proposals.bouts import FEWEST_LINKS, RESTING

_PLAIN_TURN_RAD = 0.2
_END_FRAMES = 7
_SAME_AXIS_COSINE = 0.985
_SAME_HINGE, _SAME_TRACK = 0.15, 0.05  # as shares of the part's size
_IN_STEP = 0.5  # tolerances


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackedPart(Candidate):
    basis: Basis
    patch: Patch
    is_tracked: np.ndarray  # (T,) the other values are by depth alone
    side: np.ndarray | None = None  # (4,) a plane along its slide, if it is only what lies above that

    @classmethod
    def of(cls, basis: Basis, patch: Patch, T_camera_base: np.ndarray) -> Self:
        """Return it with the basis's free poses, and the joint that is nearest to its whole motion."""
        is_tracked = is_known(basis.poses)
        first, last = (inverses(T_camera_base) @ basis.poses)[np.flatnonzero(is_tracked)[[0, -1]]]
        T, centre = last @ rigid.invert(first), rigid.apply(first, landmarks(basis.tracks, basis.poses).points.mean(0))
        joint = nearest_joint_motion("revolute" if rigid.angle_of(T) > _PLAIN_TURN_RAD else "prismatic", T, centre)
        link = Link(0, joint, np.linspace(0, joint.travel, len(is_tracked)))
        return cls(link=link, poses=basis.poses, basis=basis, patch=patch, is_tracked=is_tracked)

    @property
    def spots(self) -> np.ndarray:
        """Its patch, in its own frame."""
        return self.patch.on(self.poses)

    @property
    def is_seen_moving(self) -> np.ndarray:
        speeds = np.abs(np.gradient(self.link.travels)) * self.is_tracked
        return self.is_tracked & (speeds >= RESTING * np.quantile(speeds[self.is_tracked], 0.95))

    def rested_travels(self) -> np.ndarray:
        """Return its travels, held before and after it is tracked wherever its tracks end at rest."""
        first, last = np.flatnonzero(self.is_tracked)[[0, -1]]
        speeds = np.abs(np.diff(self.link.travels[first : last + 1]))
        ends = speeds[:_END_FRAMES], speeds[-_END_FRAMES:]
        is_resting = [len(end) > 0 and np.median(end) < RESTING * speeds.max() for end in ends]
        return self.link.travels[
            np.arange(len(self.poses)).clip(*np.where(is_resting, [first, last], [0, len(self.poses)]))
        ]

    def jointed(self, joint: JointMotion, travels: np.ndarray, T_camera_parent: np.ndarray) -> Self:
        return replace(self, link=Link(0, joint, travels), poses=T_camera_parent @ joint.at_each(travels))


def spliced(old: TrackedPart, new: TrackedPart, depths: DepthFrames) -> TrackedPart | None:
    """Return one part, if the two sweep through the same space on the same joint. A door may show each face in turn.

    Its poses are still those of the old one.
    """
    joint, other = old.link.joint, new.link.joint
    if old.parent is not new.parent or joint.type != other.type or abs(joint.axis @ other.axis) < _SAME_AXIS_COSINE:
        return None
    own, theirs = (joint.track_coordinates(one.spots[:, :3]) for one in (old, new))
    size_m = np.ptp(own[:, :2], axis=0).max()
    distances_m, nearest = KDTree(own[:, :2]).query(theirs[:, :2])
    beside = other.beside(joint.pivot + joint.axis * np.median(theirs[:, 1])).pivot
    apart_m = rigid.distance_to_line(beside, joint.pivot, joint.axis) if joint.type == "revolute" else 0
    back_m = KDTree(theirs[:, :2]).query(own[:, :2])[0]
    if apart_m > _SAME_HINGE * size_m or max(np.median(distances_m), np.median(back_m)) > _SAME_TRACK * size_m:
        return None
    travels = np.sign(joint.axis @ other.axis) * new.link.travels
    if (both := old.is_tracked & new.is_tracked).any():
        offsets = (old.link.travels - travels)[both]
        lever_m = np.median(own[:, 0]) if joint.type == "revolute" else 1
        if np.std(offsets) * lever_m > _IN_STEP * depths.tolerance_m:  # two leaves on one hinge
            return None
    else:
        offsets = theirs[:, 2] - own[nearest, 2]
    offset = np.median(offsets)
    if joint.type == "revolute":  # by whole turns, as near to the old values as can be
        offset = np.angle(np.exp(1j * offsets).sum())
        offset += 2 * np.pi * np.round(np.median(old.link.travels - travels - offset) / (2 * np.pi))
    is_new = new.is_tracked & ~old.is_tracked
    link = replace(old.link, travels=np.where(is_new, travels + offset, old.link.travels))
    spots = {
        f: s for one, kept in ((old, old.is_tracked), (new, is_new)) for f, s in one.patch.spots.items() if kept[f]
    }
    return replace(old, link=link, is_tracked=old.is_tracked | is_new, patch=Patch(spots or old.patch.spots))


def reach_m(link: Link, points: np.ndarray) -> float:
    """Return how far the joint takes the furthest of the part's points."""
    values = np.array([np.nanmin(link.travels), np.nanmean(link.travels), np.nanmax(link.travels)])
    return float(rigid.length(np.diff(paths(link.joint.at_each(values), points), axis=0)).sum(0).max(initial=0))


def linked_stretch(tracks: Tracks, is_tracked: np.ndarray) -> np.ndarray:
    """The best seen of the stretches that no tracks join.

    A lid that turns edge-on has other tracks afterwards, and nothing in them says how far it went in between.
    """
    frames = np.flatnonzero(is_tracked)
    firsts, lasts = tracks.frames[tracks.starts[:-1]], tracks.frames[tracks.starts[1:] - 1]
    links = ((firsts[:, None] <= frames[:-1]) & (lasts[:, None] >= frames[1:])).sum(0)
    stretches = np.r_[0, np.cumsum((links < FEWEST_LINKS) & (np.diff(frames) > 1))]
    best = np.bincount(stretches, np.bincount(tracks.frames)[frames]).argmax()
    return np.isin(np.arange(len(is_tracked)), frames[stretches == best])

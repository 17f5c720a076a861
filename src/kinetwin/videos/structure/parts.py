"""One motion basis as a part on a given parent: its joint, its value in every keyframe, and whether to believe it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import OTHER_TYPE
from kinetwin.kinematics.plausibility import is_mounted
from kinetwin.kinematics.tree import WEAK_MARGIN, Support
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.following import followed
from kinetwin.videos.labels.labelling import Labels
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.proposals.bases import Basis, moving_with
from kinetwin.videos.proposals.bouts import FEWEST_LINKS, RESTING
from kinetwin.videos.proposals.joints import JointFit, fit_both_types, refitted, typical_misfit

LEAST_MOTION = 5  # tolerances
_FITTED_TRACKS = 120
_HINGE_HANDICAP = 1.15  # a hinge far enough away imitates any slide
_WEAK_SHARE = 0.5


@dataclass(frozen=True)
class TrackedPart:
    parent: int
    T_camera_parent: np.ndarray  # (T, 4, 4) the parent's poses
    fit: JointFit
    is_tracked: np.ndarray  # (T,) the other values are by depth alone
    patch: Patch
    rival: JointFit
    margin: float

    @property
    def poses(self) -> np.ndarray:
        return self.fit.poses(self.T_camera_parent)

    @property
    def is_seen_moving(self) -> np.ndarray:
        speeds = np.abs(np.gradient(self.fit.travels)) * self.is_tracked
        return self.is_tracked & (speeds >= RESTING * np.quantile(speeds[self.is_tracked], 0.95))

    def link(self, share: float) -> Link:
        """With its travel 0 in the first keyframe."""
        support = Support(
            matched_share=round(share, 3),
            type_margin=round(self.margin, 3),
            is_weak=bool(self.margin < WEAK_MARGIN or share < _WEAK_SHARE),
        )
        link = Link(self.parent, self.fit.joint, self.fit.travels - self.fit.travels[0], support)
        return link.with_rival(self.rival.joint, self.rival.travels)


@dataclass(frozen=True)
class PartMaker:
    tracks: Tracks
    depths: DepthFrames
    changes: list[Labels]  # per keyframe. What does not stay on the base is a stray
    allowed: float  # the misfit of a track that fits
    starts_from_path: bool

    def jointed(
        self, basis: Basis, patch: Patch, parent: int, T_camera_parent: np.ndarray, mount: np.ndarray
    ) -> TrackedPart | None:
        """None unless a joint fits the basis about as well as its free motion does. `mount` is the parent's surface."""
        some = basis.tracks.thinned(_FITTED_TRACKS)
        fits = fit_both_types(some, basis.poses, T_camera_parent, self.starts_from_path)
        misfits, hinge = {key: max(fit.misfit, 0.1) for key, fit in fits.items()}, fits["revolute"]
        misfits["revolute"] *= _HINGE_HANDICAP
        if not is_mounted(hinge.joint, hinge.travels, patch.on(hinge.poses(T_camera_parent))[:, :3], mount, slack=4):
            misfits["revolute"] = max(2 * misfits["revolute"], 3 * self.allowed)
        best = min(misfits, key=lambda key: misfits[key])
        fit, free = fits[best], typical_misfit(some, basis.poses)
        if misfits[best] > 2 * max(self.allowed, free):
            return None
        is_tracked = some.well_seen(fit.travels)
        is_tracked = linked_stretch(some, is_tracked) if best == "revolute" else is_tracked
        patch = Patch({frame: spots for frame, spots in patch.spots.items() if is_tracked[frame]} or patch.spots)
        # Until its own joint moves, a part that this one carries is tracked as a piece of it.
        patch = patch.without_refuted(self.depths, fit.poses(T_camera_parent))
        if reach_m(fit, patch.on(fit.poses(T_camera_parent))[:, :3]) < LEAST_MOTION * self.depths.tolerance_m:
            return None
        margin = 2 * (1 - misfits[best] / misfits[OTHER_TYPE[best]])
        return self._followed(
            TrackedPart(parent, T_camera_parent, fit, is_tracked, patch, fits[OTHER_TYPE[best]], margin)
        )

    def completed(self, part: TrackedPart, basis: Basis, surface: Patch) -> TrackedPart:
        """By all its tracks and surface. A basis may have had one face of it, or one stretch of its motion."""
        members = moving_with(self.tracks, part.poses, [part.T_camera_parent], self.allowed)
        if len(basis.tracks) < min(len(members) / 2, _FITTED_TRACKS):
            some = self.tracks[members].thinned(2 * _FITTED_TRACKS)
            fit = refitted(some, replace(part.fit, misfit=typical_misfit(some, part.poses)), part.T_camera_parent)
            part = replace(part, fit=fit, is_tracked=part.is_tracked | some.well_seen(fit.travels))
        return self._followed(replace(part, patch=surface))

    def spliced(self, old: TrackedPart, new: TrackedPart) -> TrackedPart | None:
        """One part, if the two sweep through the same space on the same joint. A door may show each face in turn."""
        joint, other = old.fit.joint, new.fit.joint
        if old.parent != new.parent or joint.type != other.type or abs(cosine := joint.axis @ other.axis) < 0.985:
            return None
        own, theirs = (joint.track_coordinates(one.patch.on(one.poses)[:, :3]) for one in (old, new))
        size_m = np.ptp(own[:, :2], axis=0).max()
        distances_m, nearest = KDTree(own[:, :2]).query(theirs[:, :2])
        beside = other.beside(joint.pivot + joint.axis * np.median(theirs[:, 1])).pivot
        is_coaxial = (
            joint.type == "prismatic" or rigid.distance_to_line(beside, joint.pivot, joint.axis) < 0.15 * size_m
        )
        back_m = KDTree(theirs[:, :2]).query(own[:, :2])[0]
        if not is_coaxial or max(np.median(distances_m), np.median(back_m)) > 0.05 * size_m:
            return None
        travels = np.sign(cosine) * new.fit.travels
        if (both := old.is_tracked & new.is_tracked).any():
            offsets = (old.fit.travels - travels)[both]
            lever_m = np.median(own[:, 0]) if joint.type == "revolute" else 1
            if np.std(offsets) * lever_m > 0.5 * self.depths.tolerance_m:  # two leaves on one hinge
                return None
        else:
            offsets = theirs[:, 2] - own[nearest, 2]
        offset = np.median(offsets)
        if joint.type == "revolute":  # by whole turns, as near to the old values as can be
            offset = np.angle(np.exp(1j * offsets).sum())
            offset += 2 * np.pi * np.round(np.median(old.fit.travels - travels - offset) / (2 * np.pi))
        is_new = new.is_tracked & ~old.is_tracked
        fit = replace(old.fit, travels=np.where(is_new, travels + offset, old.fit.travels))
        spots = {
            f: s for one, kept in ((old, old.is_tracked), (new, is_new)) for f, s in one.patch.spots.items() if kept[f]
        }
        return self._followed(
            replace(old, fit=fit, is_tracked=old.is_tracked | is_new, patch=Patch(spots or old.patch.spots))
        )

    def _followed(self, part: TrackedPart) -> TrackedPart:
        spots, fit = part.patch.on(part.poses), part.fit
        tracked = np.where(part.is_tracked, fit.travels, np.nan)
        travels = followed(self.depths, self.changes, spots, fit.joint, tracked, part.T_camera_parent)
        return replace(part, fit=replace(fit, travels=travels))


def reach_m(fit: JointFit | Link, points: np.ndarray) -> float:
    """How far the joint takes the furthest of the part's points."""
    ends = paths(
        fit.joint.at_each(np.array([np.nanmin(fit.travels), np.nanmean(fit.travels), np.nanmax(fit.travels)])), points
    )
    return float(rigid.length(np.diff(ends, axis=0)).sum(0).max(initial=0))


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

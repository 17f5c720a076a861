"""Two drawers that are pulled together move nearly as one. But the camera sees through between their fronts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.solver.terms.point_tracks import landmarks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.proposals.bases import FEWEST_TRACKS
from kinetwin.videos.structure.parts import TrackedPart

_LEAST_HALF = 0.2  # of a front's spots
_FEWEST_REFUTATIONS, _OPEN = 3, 0.7  # keyframes that see through a spot of the gap, and the share of such spots


def parting(part: TrackedPart, depths: DepthFrames) -> np.ndarray | None:
    """Return the (4,) plane of a gap that runs right across a slide's front, in the part's frame."""
    joint, spots = part.link.joint, part.spots
    front = spots[joint.is_leading(spots[:, :3], spots[:, 3:6])]
    if joint.type != "prismatic" or len(front) < FEWEST_SURFELS:
        return None
    surfels = Surfels(front[:, :3], front[:, 3:6], np.zeros((len(front), 3)), np.ones(len(front)))
    for axis in box_axes(surfels, joint.axis)[1:]:
        inner = np.sort(front[:, :3] @ axis)[int(_LEAST_HALF * len(front)) : -int(_LEAST_HALF * len(front))]
        widest = np.diff(inner).argmax()
        plane, gap = np.r_[axis, -inner[widest : widest + 2].mean()], front.copy()
        gap[:, :3] -= np.outer(heights_m(front, plane), axis)
        if np.mean(depths.refutations(gap, part.poses).sum(0) >= _FEWEST_REFUTATIONS) > _OPEN:
            return plane
    return None


def halves(part: TrackedPart, plane: np.ndarray) -> Iterator[TrackedPart]:
    """Yield what is on each side of a plane, as proposals of their own."""
    points = landmarks(part.basis.tracks, part.poses).points
    for side in plane, -plane:
        if len(own := np.flatnonzero(heights_m(points, side) > 0)) >= FEWEST_TRACKS:
            basis = replace(part.basis, tracks=part.basis.tracks[own], poses=part.poses)
            patch = part.patch.only(heights_m(part.spots, side) > 0)
            yield replace(
                part, basis=basis, patch=patch, side=side, doubts={}, is_fitted=False, rival=None, origin=object()
            )


def heights_m(spots: np.ndarray, plane: np.ndarray) -> np.ndarray:
    return np.asarray(spots[:, :3] @ plane[:3] + plane[3])

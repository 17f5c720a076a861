"""Two drawers that are pulled together move nearly as one. But the camera sees through between their fronts."""

import numpy as np

from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.structure.parts import TrackedPart

_LEAST_HALF = 0.2  # of a front's spots
_FEWEST_REFUTATIONS, _OPEN = 3, 0.7  # keyframes that see through a spot of the gap, and the share of such spots


def is_in_two(part: TrackedPart, depths: DepthFrames) -> bool:
    """Return whether a gap runs right across a slide's front."""
    joint, spots = part.link.joint, part.spots
    front = spots[joint.is_leading(spots[:, :3], spots[:, 3:6])]
    if joint.type != "prismatic" or len(front) < FEWEST_SURFELS:
        return False
    surfels = Surfels(front[:, :3], front[:, 3:6], np.zeros((len(front), 3)), np.ones(len(front)))
    for axis in box_axes(surfels, joint.axis)[1:]:
        inner = np.sort(front[:, :3] @ axis)[int(_LEAST_HALF * len(front)) : -int(_LEAST_HALF * len(front))]
        widest = np.diff(inner).argmax()
        gap = front.copy()
        gap[:, :3] += np.outer(inner[widest : widest + 2].mean() - front[:, :3] @ axis, axis)
        if np.mean(depths.refutations(gap, part.poses).sum(0) >= _FEWEST_REFUTATIONS) > _OPEN:
            return True
    return False

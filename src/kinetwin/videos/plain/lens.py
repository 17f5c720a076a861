"""What is known of a plain video's lens and of up, before anything in it is seen to move."""

from collections.abc import Sequence

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.vanishing import Focal, find_axes
from kinetwin.geometry.views import spread_over
from kinetwin.tracking.edges import segments_px

USUAL_FOCAL = Focal(0.85, 0.25)  # of a phone's main camera
_TAGGED_STD = 0.08  # steadying crops the picture, and the tag does not say by how much
_KEYFRAMES = 5


def lens_and_ups(pictures: Sequence[np.ndarray], tagged: float | None) -> tuple[Focal, dict[int, np.ndarray]]:
    """Return the focal length by the file's tag and the straight edges, and up in the cameras of a few keyframes.

    The keyframes show one scene, so they err alike. Where they disagree, that adds to each one's doubt.
    """
    prior, frames = Focal(tagged, _TAGGED_STD) if tagged else USUAL_FOCAL, spread_over(len(pictures), _KEYFRAMES)
    found = parallel_map(lambda one: find_axes(segments_px(pictures[one]), pictures[one].shape[1::-1], prior), frames)
    zooms = np.log([focal.sides / prior.sides for focal, _ in found])
    std = min(float(np.hypot(np.median([focal.std for focal, _ in found]), np.std(zooms))), prior.std)
    sides = prior.sides * float(np.exp(np.median(zooms) * (1 - (std / prior.std) ** 2)))
    return Focal(sides, std), {frame: axes[2] for frame, (_, axes) in zip(frames, found, strict=True)}

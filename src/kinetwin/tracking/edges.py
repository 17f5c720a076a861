"""Straight edges in a video's keyframes. A blank door has no tracks, but it has these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.compute import kernel, lean_kernel, parallel_map
from kinetwin.geometry.rigid import length

_SHORTEST_PX = 12
_GAMMA = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)  # it brings out the edges of dark things
_SAMPLES = 12  # along an edge
_ASIDE_PX = 1.5  # to each side of an edge, where its colours are taken


@dataclass(frozen=True)
class Edges:
    """Line segments, in the order of their keyframes."""

    frames: np.ndarray  # (S,)
    rays: np.ndarray  # (S, 2, 3) through both ends, at depth 1 and the expected focal length, as tracks have them
    pixel: float  # a pixel's width at that depth

    @staticmethod
    def of(pictures: Sequence[np.ndarray], rays_at: Callable[[np.ndarray], np.ndarray], pixel: float) -> "Edges":
        found = parallel_map(segments_px, pictures)
        frames = np.repeat(np.arange(len(found)), [len(some) for some in found])
        return Edges(frames, rays_at(np.concatenate(found)), pixel)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Edges":
        return Edges(self.frames[chosen], self.rays[chosen], self.pixel)

    @property
    def lengths_px(self) -> np.ndarray:
        return length(self.rays[:, 1] - self.rays[:, 0]) / self.pixel

    def rows(self, frame: int) -> slice:
        return slice(*np.searchsorted(self.frames, [frame, frame + 1]))

    def found_again(self, own: np.ndarray, other: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """Return from -1 to 1, for how far the edges of one picture are found in another, along (S, K, 2, 3) rays.

        The best of the K places counts. It is NaN for an edge that none of them has in the picture.
        """
        centre = np.array(own.shape[1::-1]) / 2 - 0.5
        here, there = (one[..., :2] / one[..., 2:].clip(1e-6) / self.pixel + centre for one in (self.rays, rays))
        return _likeness(own, other, here, there)


def segments_px(picture: np.ndarray) -> np.ndarray:
    """Return (S, 2, 2) ends, x then y, from the picture's corner."""
    grey = cv2.LUT(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), _GAMMA)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, quant=1.0).detect(grey)[0]
    ends = np.reshape(() if found is None else found, (-1, 2, 2)).astype(float) + 0.5
    return ends[length(ends[:, 1] - ends[:, 0]) > _SHORTEST_PX]


@lean_kernel
def _steps(picture: np.ndarray, ends: np.ndarray, shift_px: float, steps: np.ndarray) -> bool:
    """Fill in the changes of colour across a segment that is shifted sideways. Return whether it is in the picture."""
    dx, dy = ends[1, 0] - ends[0, 0], ends[1, 1] - ends[0, 1]
    size, inside = np.hypot(dx, dy) + 1e-9, 0
    steps[:] = 0
    for sample in range(_SAMPLES):
        along = (sample + 0.5) / _SAMPLES
        for side in (-1, 1):
            aside = (shift_px + side * _ASIDE_PX) / size
            x, y = ends[0, 0] + along * dx - aside * dy + 0.5, ends[0, 1] + along * dy + aside * dx + 0.5
            inside += 0 <= x < picture.shape[1] and 0 <= y < picture.shape[0]
            row, column = int(min(picture.shape[0] - 1, max(0, y))), int(min(picture.shape[1] - 1, max(0, x)))
            for channel in range(3):
                steps[sample, channel] += side * float(picture[row, column, channel])
    return inside > _SAMPLES


@kernel
def _likeness(own: np.ndarray, other: np.ndarray, here: np.ndarray, there: np.ndarray) -> np.ndarray:
    best, steps = np.full(len(here), np.nan), np.empty((_SAMPLES, 3))
    for edge in range(len(here)):
        _steps(own, here[edge], 0.0, steps)
        red, green, blue = steps.sum(0) / _SAMPLES
        contrast = red * red + green * green + blue * blue + 1e-9
        for place in range(there.shape[1]):
            for shift_px in (0.0, -1.0, 1.0):
                if not best[edge] > 0.9 and _steps(other, there[edge, place], shift_px, steps):
                    total = 0.0
                    for r, g, b in steps:
                        total += min(max((r * red + g * green + b * blue) / contrast, -1.0), 1.0)
                    best[edge] = np.fmax(best[edge], total / _SAMPLES)
    return best

"""What it costs to say that a part covers a pixel in some of the photos and not in the others.

Where nothing covers it, a pixel must look the same in every photo. That needs no texture, and no matches.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.compute import kernel
from kinetwin.geometry.views import Camera
from kinetwin.photosets.alignment import differences

_SIDE_PX, _MARGIN = 176, 0.1
_COVER_PRICE, _UNCHANGED_PRICE = 0.12, 0.2  # the second for covering what looks as it does when bare
_OUTSIDE_PRICE = 1.0


@dataclass(frozen=True)
class Changes:
    """On a coarse grid around the object."""

    camera: Camera
    masks: np.ndarray  # (K, H, W) from 0 to 1
    differences: np.ndarray  # (K, K, H, W) likewise

    @staticmethod
    def of(photos: list[np.ndarray], camera: Camera, has_backgrounds: bool) -> "Changes":
        is_object = np.any([photo[..., 3] >= 128 for photo in photos], axis=0)
        left, top, width, height = cv2.boundingRect(is_object.view(np.uint8))
        margin = round(_MARGIN * max(width, height))
        low = np.maximum([left - margin, top - margin], 0)
        high = np.minimum([left + width + margin, top + height + margin], [camera.width, camera.height])
        window, size = np.s_[low[1] : high[1], low[0] : high[0]], (high - low) * _SIDE_PX // (high - low).max()

        def small(image: np.ndarray) -> np.ndarray:
            shares = cv2.resize(image.astype(np.float32), np.maximum(size, 1).tolist(), interpolation=cv2.INTER_AREA)
            return shares.clip(0, 1)  # rounding would leave costs a hair under 0

        photos = [np.ascontiguousarray(photo[window]) for photo in photos]
        masks = np.array([small(photo[..., 3] / 255) for photo in photos])
        changed = np.array([[small(one) for one in row] for row in differences(photos, has_backgrounds)])
        return Changes(camera.cropped(*low, *high).resized(*masks.shape[:0:-1]), masks, changed * masks.max(0))

    def table(self, photos: list[int], covered: np.ndarray | None = None) -> np.ndarray:
        """(H, W, 2^K) for some photos, by the bits of those in which a part covers it. Another may cover (K, H, W)."""
        covered = np.zeros(self.masks.shape, bool) if covered is None else covered
        taken = np.tensordot(1 << np.arange(len(photos)), covered[photos], 1)
        return _table(self.masks[photos], self.differences[np.ix_(photos, photos)], taken)

    def most_unlike(self, count: int) -> list[int]:
        apart = self.differences.sum((2, 3))
        chosen = [int(apart.sum(1).argmax())]
        while len(chosen) < min(count, len(apart)):
            chosen.append(int(np.where(np.isin(range(len(apart)), chosen), -1, apart[chosen].min(0)).argmax()))
        return sorted(chosen)


@kernel
def _table(masks: np.ndarray, differences: np.ndarray, taken: np.ndarray) -> np.ndarray:
    count, height, width = masks.shape
    costs = np.zeros((height, width, 1 << count), np.float32)
    for row, column in np.ndindex(height, width):
        own, apart = masks[:, row, column].copy(), differences[:, :, row, column].copy()
        for pattern in range(1 << count):
            hidden, least = pattern | taken[row, column], np.inf
            for bare in range(count):  # the photo that shows how the pixel looks when bare
                if not hidden >> bare & 1:
                    cost = 0.0
                    for k in range(count):
                        if pattern >> k & 1:
                            cost += _UNCHANGED_PRICE * (1 - apart[k, bare])
                        elif not hidden >> k & 1:
                            cost += apart[k, bare]
                    least = min(least, cost)
            cost = least if least < np.inf else _UNCHANGED_PRICE * count * (1 - apart.max())
            for k in range(count):
                cost += (pattern >> k & 1) * (_COVER_PRICE + _OUTSIDE_PRICE * (1 - own[k]))
            costs[row, column, pattern] = cost
    return costs

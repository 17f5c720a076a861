"""Laying cut-outs that were each cropped to their object back on one canvas."""

import cv2
import numpy as np

from kinetwin.geometry.images import reduced_size

_LEAST_LIKENESS = 0.25  # the correlation of two cut-outs' edges, of which only the still ones agree
_MARGIN = 0.2  # of the object's size, on each side

Box = tuple[int, int, int, int]  # left, top, right, bottom


def on_one_canvas(photos: list[np.ndarray], sizes: list[tuple[int, int]]) -> tuple[list[np.ndarray], Box] | None:
    """Return RGBA photos of one size and the first one's place in them, or None unless a shift lines them all up.

    `sizes` are those of the files, which the photos may have been reduced from by differing amounts.
    """
    scale = min(max(photo.shape) / max(size) for photo, size in zip(photos, sizes, strict=True))
    photos = [
        cv2.resize(photo, reduced_size(size, round(scale * max(size))), interpolation=cv2.INTER_AREA)
        for photo, size in zip(photos, sizes, strict=True)
    ]
    reach = max(max(photo.shape) for photo in photos)
    first, corners = np.pad(_edges(photos[0]), ((reach, reach), (reach, reach), (0, 0))), []
    for edges in map(_edges, photos):
        _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(first, edges, cv2.TM_CCORR))
        if best < _LEAST_LIKENESS * np.linalg.norm(first) * np.linalg.norm(edges):
            return None
        corners.append(corner)
    lows = np.array(corners) + 1  # the edges have a rim of one pixel
    highs = lows + [photo.shape[1::-1] for photo in photos]
    margin = int(_MARGIN * (highs.max(0) - lows.min(0)).max())
    before, after = lows - lows.min(0) + margin, highs.max(0) - highs + margin
    laid = [
        np.pad(photo, ((a[1], b[1]), (a[0], b[0]), (0, 0))) for photo, a, b in zip(photos, before, after, strict=True)
    ]
    left, top = before[0].tolist()
    return laid, (left, top, left + photos[0].shape[1], top + photos[0].shape[0])


def _edges(photo: np.ndarray) -> np.ndarray:
    """Return (H + 2, W + 2, 4): the slopes of brightness and of alpha, with faint ones counting nearly as strong."""
    on_black = np.pad(cv2.cvtColor(photo, cv2.COLOR_RGBA2mRGBA), ((1, 1), (1, 1), (0, 0)))
    channels = cv2.cvtColor(on_black, cv2.COLOR_RGBA2GRAY), on_black[..., 3].copy()
    return np.tanh(np.dstack([slope for one in channels for slope in cv2.spatialGradient(one)]) / np.float32(100))

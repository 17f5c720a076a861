"""The straight edges of an object in a photo."""

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.images import rows_and_columns
from kinetwin.geometry.vanishing import Focal, find_axes
from kinetwin.geometry.views import Camera

USUAL_FOCAL = Focal(1.1, 0.4)  # cut-outs are often cropped
_SHORTEST = 0.025  # of the object's size


def lens_and_axes(segments: np.ndarray, width: int, height: int) -> tuple[Camera, np.ndarray]:
    """Return the lens, and in its frame the rows of a rotation, of which the last is up."""
    focal, axes = find_axes(segments, (width, height), USUAL_FOCAL)
    focal_px = focal.sides * max(width, height)
    return Camera(width, height, focal_px, focal_px, width / 2, height / 2, np.eye(4)), axes


def line_segments(photo: np.ndarray) -> np.ndarray:
    """(N, 2, 2) ends, on the object in an RGBA photo and along its outline."""
    mask = (photo[..., 3] >= 128).view(np.uint8)
    grey = np.sqrt(255.0 * cv2.cvtColor(photo, cv2.COLOR_RGBA2GRAY)).astype(np.uint8)  # dark things have edges too
    is_near = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    found = [cv2.createLineSegmentDetector().detect(image)[0] for image in (grey, photo[..., 3].copy())]
    segments = np.concatenate([np.empty((0, 2, 2)), *(one.reshape(-1, 2, 2) for one in found if one is not None)]) + 0.5
    rows, columns = rows_and_columns(segments, mask.shape)
    is_long = rigid.length(segments[:, 1] - segments[:, 0]) > _SHORTEST * max(cv2.boundingRect(mask)[2:])
    return segments[is_near[rows, columns].all(0) & is_long]

"""What a recording's masks and alpha mean: the object's outline, or only that some pixels are not to be used."""

from collections.abc import Sequence

import cv2
import numpy as np

_MOST_BORDER, _MOST_AREA = 0.2, 0.6  # the shares of a picture's border and area that an object usually fills, at most
_MOST_SPECK_PX, _MOST_SPECKS = 8, 30


def outlines_object(masks: Sequence[np.ndarray]) -> bool:
    """Return whether mask files hold the object. nerfstudio's only leave out a passer-by or a lens's rim."""
    return not (_run_off(masks) or np.median([mask.mean() for mask in masks]) > _MOST_AREA)


def marks_missing_depth(alphas: Sequence[np.ndarray], depths: Sequence[np.ndarray]) -> bool:
    """Return whether alpha only says where a sensor had no depth, as a Kinect's does.

    A rendered cut-out has no depth where it is transparent either. But it stands free, and has no specks in it.
    """
    is_clear, is_hole = (np.concatenate([one.ravel() == 0 for one in some]) for some in (alphas, depths))
    is_alike = np.sum(is_clear & is_hole) > max(0.95 * is_hole.sum(), 0.5 * is_clear.sum())
    return bool(is_alike and (_run_off(alphas) or min(map(_specks, alphas)) > _MOST_SPECKS))


def _run_off(masks: Sequence[np.ndarray]) -> bool:
    return bool(np.median([np.r_[one[0], one[-1], one[:, 0], one[:, -1]].mean() for one in masks]) > _MOST_BORDER)


def _specks(mask: np.ndarray) -> int:
    areas_px = cv2.connectedComponentsWithStats((~mask).view(np.uint8))[2][1:, cv2.CC_STAT_AREA]
    return int(np.sum(areas_px <= _MOST_SPECK_PX))

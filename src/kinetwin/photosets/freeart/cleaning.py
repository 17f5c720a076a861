"""From the optimised fields to voxels that each belong to one part."""

import numpy as np
from scipy.ndimage import distance_transform_edt, label, uniform_filter

from kinetwin.photosets.freeart.disk import without_disk

EMPTY = -1
_PASSES, _OWN_VOTES = 20, 6  # without those, the body would eat into a thin door
_LEAST_PIECE = 80 / 64**2  # as a share of a layer's voxels


def labelled(occupied: np.ndarray, parts: np.ndarray, has_disk: bool) -> np.ndarray:
    """(X, Y, Z): for denoised voxels, which of the (parts, X, Y, Z) fields is the greatest at or near each."""
    occupied, is_sure = without_disk(occupied) if has_disk else occupied, parts.max(0) > min(0.5, parts.max() / 2)
    labels = parts.argmax(0)[tuple(distance_transform_edt(~is_sure, return_distances=False, return_indices=True))]
    own = _OWN_VOTES / 27 * np.array([labels == part for part in range(len(parts))])
    for _ in range(_PASSES):
        votes = [uniform_filter(((labels == part) & occupied).astype(np.float32), 3) for part in range(len(parts))]
        labels, before = np.argmax(own + votes, axis=0), labels
        if np.array_equal(labels[occupied], before[occupied]):
            break
    labels[~occupied] = EMPTY
    for part in range(len(parts)):
        pieces = label(labels == part, np.ones((3, 3, 3)))[0]
        labels[(pieces > 0) & (np.bincount(pieces.ravel())[pieces] < _LEAST_PIECE * len(labels) ** 2)] = EMPTY
    return labels

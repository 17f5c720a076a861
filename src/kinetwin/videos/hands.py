"""The hand that holds a part moves with it, so its motion does not give it away. Its arm and its colour do."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from kinetwin.registration.overlap import DepthMap
from kinetwin.videos.labelling import STRAY, Labels
from kinetwin.videos.plausibility import limbs

_HAND_M = 0.12
_BINS, _CHROMA_RANGE = (24, 24, 8), 0.8
_LIKELIER = 0.7  # than the object's, for a colour to count as the hand's


def without_hands(labels: Mapping[int, Labels], maps: Sequence[DepthMap]) -> dict[int, Labels]:
    """What lies within a hand's reach of an arm, and is coloured more like that than like its body, becomes a stray."""
    near, bins = (
        {},
        {frame: _colour_bins(maps[frame].view.colour[:: own.stride, :: own.stride]) for frame, own in labels.items()},
    )
    bodies = 1 + max(int(own.grid.max()) for own in labels.values())
    counts = np.zeros((1 + bodies, np.prod(_BINS)))  # the arms', then each body's
    for frame, own in labels.items():
        arms = limbs(own, maps[frame])
        near[frame] = _within_reach(arms, own, maps[frame])
        is_known = arms | ((own.grid >= 0) & ~near[frame])
        np.add.at(counts, (own.grid[is_known] + 1, bins[frame][is_known]), 1)
    shares = gaussian_filter(counts.reshape(-1, *_BINS), (0, 0.6, 0.6, 0.5)).reshape(len(counts), -1)
    shares /= np.maximum(shares.sum(1, keepdims=True), 1)
    is_skin = shares[0] > _LIKELIER * shares[1:]

    def cleared(frame: int) -> Labels:
        own, around = labels[frame], np.ones((3, 3), np.uint8)
        hand = (near[frame] & is_skin[own.grid.clip(0), bins[frame]]) | (own.grid == STRAY)
        hand = near[frame] & (cv2.dilate(cv2.medianBlur(hand.view(np.uint8), 3), around) > 0)
        grid = np.where(hand, np.int8(STRAY), own.grid)
        for body in np.unique(grid[near[frame] & (grid >= 0)]):  # shadowed skin is left as islands
            _, pieces, stats, _ = cv2.connectedComponentsWithStats((grid == body).view(np.uint8), connectivity=4)
            areas = stats[:, cv2.CC_STAT_AREA]
            is_island = (np.bincount(pieces.ravel(), near[frame].ravel()) > 0.5 * areas) & (areas < areas[1:].max())
            grid[is_island[pieces] & (pieces > 0)] = STRAY
        return Labels(grid, own.stride)

    return {frame: cleared(frame) for frame in labels}


def _within_reach(arms: np.ndarray, labels: Labels, surface: DepthMap) -> np.ndarray:
    near = labels.grid >= 0
    own, theirs = (surface.spots(*labels.pixels(region))[:, :3] for region in (near, arms))
    theirs = theirs[:: 1 + len(theirs) // 500]
    near[near] = np.isfinite(KDTree(theirs).query(own, distance_upper_bound=_HAND_M)[0]) if len(theirs) else False
    return near


def _colour_bins(colour: np.ndarray) -> np.ndarray:
    red, green, blue = np.log(colour.transpose(2, 0, 1) + 8.0)
    chromas = [(difference / _CHROMA_RANGE + 1) / 2 for difference in (red - green, green - blue)]
    places = [(share * count).astype(int) for share, count in zip([*chromas, colour.mean(2) / 256], _BINS, strict=True)]
    return np.asarray(np.ravel_multi_index(places, _BINS, mode="clip"))

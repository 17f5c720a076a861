"""Clearing the labels of hands. One moves with what it holds, and an arm that rests passes for part of the room."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy.ndimage import binary_propagation
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.videos.labels.arms import COLOURS, WIDEST_ARM, colour_bins, smoothed_shares
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import ARM, STRAY, Labels

_HAND_M = 0.12
_LIKELIER, _PLAINLY = 0.7, 4.0  # than the object's, for a colour to count as the hand's: near an arm, and anywhere
_LATELY = 0.15  # of the video
_AROUND = np.ones((3, 3), np.uint8)

Grids = Mapping[int, np.ndarray]  # by keyframe


def without_hands(
    labels: Mapping[int, Labels], changes: Sequence[Labels], depths: DepthFrames, T_camera_base: np.ndarray
) -> dict[int, Labels]:
    """The arms become strays, and so does what is within a hand's reach of one and is coloured like it."""
    if not any(np.any(changes[frame].grid == ARM) for frame in labels):
        return dict(labels)
    maps = depths.maps
    bins = {frame: colour_bins(maps[frame].view.colour[:: own.stride, :: own.stride]) for frame, own in labels.items()}
    arms = {frame: changes[frame].finer(own) == ARM for frame, own in labels.items()}
    shares = _colour_shares(labels, bins, arms, arms)
    is_plain = shares[0] > _PLAINLY * shares[1:].max(0)
    arms = {frame: _grown(own, is_plain[bins[frame]]) for frame, own in arms.items()}
    places = {
        frame: rigid.apply(rigid.invert(T_camera_base[frame]), _on_arms(arms[frame], own, depths, frame))
        for frame, own in labels.items()
    }
    near = {
        frame: _within_reach(rigid.apply(T_camera_base[frame], _around(places, frame, len(maps))), own, depths, frame)
        for frame, own in labels.items()
    }
    shares = _colour_shares(labels, bins, arms, near)
    is_skin = shares[0] > _LIKELIER * shares[1:]

    def cleared(frame: int, own: Labels) -> Labels:
        hand = arms[frame] | (near[frame] & is_skin[own.grid.clip(0), bins[frame]])
        hand = (near[frame] | arms[frame]) & (cv2.dilate(cv2.medianBlur(hand.view(np.uint8), 3), _AROUND) > 0)
        grid = np.where(hand, np.int8(STRAY), own.grid)
        for body in np.unique(grid[near[frame] & (grid >= 0)]):  # shadowed skin is left as islands
            _, pieces, stats, _ = cv2.connectedComponentsWithStats((grid == body).view(np.uint8), connectivity=4)
            areas = stats[:, cv2.CC_STAT_AREA]
            is_island = (np.bincount(pieces.ravel(), near[frame].ravel()) > 0.5 * areas) & (areas < areas[1:].max())
            grid[is_island[pieces] & (pieces > 0)] = STRAY
        return Labels(grid, own.stride)

    return {frame: cleared(frame, own) for frame, own in labels.items()}


def _colour_shares(labels: Mapping[int, Labels], bins: Grids, arms: Grids, doubted: Grids) -> np.ndarray:
    """A histogram of the arms, and then of each body where it is not doubted."""
    counts = np.zeros((2 + max(max(int(own.grid.max()), 0) for own in labels.values()), COLOURS))
    for frame, own in labels.items():
        is_known = np.where(arms[frame], own.grid == STRAY, (own.grid >= 0) & ~doubted[frame])
        np.add.at(counts, (own.grid[is_known] + 1, bins[frame][is_known]), 1)
    return smoothed_shares(counts)


def _grown(arms: np.ndarray, is_alike: np.ndarray) -> np.ndarray:
    return np.asarray(binary_propagation(arms, mask=cv2.medianBlur(is_alike.view(np.uint8), 3) > 0))


def _on_arms(arms: np.ndarray, labels: Labels, depths: DepthFrames, frame: int) -> np.ndarray:
    points = depths.maps[frame].spots(*labels.pixels(arms & (labels.grid >= STRAY)))[:, :3]
    return points[:: 1 + len(points) // 500]


def _around(places: Mapping[int, np.ndarray], frame: int, keyframes: int) -> np.ndarray:
    """Where arms are in a keyframe, and in the nearest before and after it that show any."""
    shown = [other for other, points in places.items() if len(points) and abs(other - frame) <= _LATELY * keyframes]
    before, after = [one for one in shown if one < frame][-1:], [one for one in shown if one > frame][:1]
    return np.vstack([places[one] for one in (*before, frame, *after)])


def _within_reach(arms: np.ndarray, labels: Labels, depths: DepthFrames, frame: int) -> np.ndarray:
    near, reach_m = labels.grid >= 0, max(_HAND_M, WIDEST_ARM * depths.depth_m)
    own = depths.maps[frame].spots(*labels.pixels(near))[:, :3]
    near[near] = np.isfinite(KDTree(arms).query(own, distance_upper_bound=reach_m)[0])
    return near

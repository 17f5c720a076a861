"""Arms. A forearm can pass for a link on a hinge, and a hand moves with what it holds, so motion cannot tell.

An arm is moved surface of about one hue that reaches in from the border of the picture, and is narrow or round.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.rigid import dot, length
from kinetwin.registration.overlap import DepthMap
from kinetwin.videos.labels.labelling import ARM, STRAY, Labels

_MARGIN = 0.05  # of the picture
_FLAT_SHARE, _NARROW_RAD = 0.35, 0.12  # of a region that faces one way, and its width as the camera sees it
_LEAST_SHARE = 0.002  # of the picture
_SAME_HUE = 0.2, 0.1  # in log ratios of the channels. The widest that gives an arm is taken
WIDEST_ARM = 0.08  # as a share of the distance to the scene
_AROUND = np.ones((3, 3), np.uint8)


def with_arms(changes: Sequence[Labels], maps: Sequence[DepthMap], depth_m: float) -> list[Labels]:
    """Labels in which all that moved is a stray, with the arms among that marked."""
    stride = changes[0].stride
    has_depth = np.any([one.view.depth_m[::stride, ::stride] > 0 for one in maps], axis=0)  # many sensors see less
    field = np.pad(cv2.morphologyEx(has_depth.view(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)), 1)
    is_rim = cv2.distanceTransform(field, cv2.DIST_L2, 3)[1:-1, 1:-1] < _MARGIN * max(field.shape)
    return parallel_map(lambda frame: _marked(changes[frame], maps[frame], is_rim, depth_m), range(len(maps)))


def _marked(changes: Labels, surface: DepthMap, is_rim: np.ndarray, depth_m: float) -> Labels:
    grid, hues = changes.grid.copy(), hues_of(surface.view.colour[:: changes.stride, :: changes.stride])
    is_loose = (grid == STRAY) & ~_flat_faces(changes.stride, surface, WIDEST_ARM * depth_m)
    for entry in _pieces(is_loose & is_rim):
        apart = length(hues - np.median(hues[entry], axis=0))
        for limit in _SAME_HUE:
            is_alike = cv2.medianBlur((is_loose & (apart < limit)).view(np.uint8), 3) > 0
            region = max(_pieces(is_alike), key=lambda piece: np.sum(piece & entry), default=None)
            if region is not None and (region & entry).any() and _is_slender(region, changes, surface):
                grid[(cv2.dilate(region.view(np.uint8), _AROUND) > 0) & (grid < 0)] = ARM
                break
    return Labels(grid, changes.stride)


def _flat_faces(stride: int, surface: DepthMap, width_m: float) -> np.ndarray:
    """The grid's pixels on flat surface that is at least so wide. Wood may well have the hue of skin."""
    normals, depths_m = surface.normals[::stride, ::stride], surface.view.depth_m[::stride, ::stride]
    reach = (
        np.minimum(width_m / 2 * surface.view.camera.fx / stride / np.maximum(depths_m, 1e-3), len(normals)).astype(int)
        + 1
    )
    rows, columns = np.indices(reach.shape)
    around = [
        ((rows + down * reach).clip(0, len(reach) - 1), (columns + right * reach).clip(0, reach.shape[1] - 1))
        for down, right in ((1, 0), (-1, 0), (0, 1), (0, -1))
    ]
    is_alike = [(dot(normals, normals[there]) > 0.95) & (depths_m[there] < 1.3 * depths_m) for there in around]
    is_middle = np.all(is_alike, axis=0)
    is_flat = is_middle | np.any(
        [alike & is_middle[there] for alike, there in zip(is_alike, around, strict=True)], axis=0
    )
    return cv2.morphologyEx(is_flat.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)) > 0


def _pieces(mask: np.ndarray) -> Iterator[np.ndarray]:
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return (
        pieces == piece for piece in range(1, count) if stats[piece, cv2.CC_STAT_AREA] > _LEAST_SHARE * mask.size / 4
    )


def _is_slender(region: np.ndarray, labels: Labels, surface: DepthMap) -> bool:
    filled = cv2.morphologyEx(np.pad(region, 4).view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    width = 2 * cv2.distanceTransform(filled, cv2.DIST_L2, 3).max()
    normals = surface.normals[labels.pixels(region & (labels.grid == STRAY))]
    if len(normals) < _LEAST_SHARE * region.size:
        return False
    is_narrow = width * labels.stride < _NARROW_RAD * surface.view.camera.fx
    return bool(
        is_narrow or (commonest_direction(normals)[1] < _FLAT_SHARE * len(normals) and region.sum() > 1.5 * width**2)
    )


def hues_of(colour: np.ndarray) -> np.ndarray:
    return np.diff(np.log(colour + 8.0), axis=2)

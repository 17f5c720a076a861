"""People and robots in a video with depth. A forearm can pass for a link on a hinge, so motion cannot tell.

Masks find them in a few keyframes. In the others, they are what has their colours and reaches in from the border.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.ndimage import binary_propagation, gaussian_filter

from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.rigid import dot
from kinetwin.registration.overlap import DepthMap
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import ARM, NOTHING, STRAY, Labels
from kinetwin.videos.masks import Masker, in_keyframes, sure

WIDEST_ARM = 0.08  # as a share of the distance to the scene
_BINS, _HUE_RANGE = (24, 24, 8), 0.8  # of two log ratios of the channels, and of the brightness
COLOURS = int(np.prod(_BINS))
_KEYFRAMES, _PROMPTS = 6, 8
_MARGIN = 0.05  # of the picture
_MOVED, _ROUND, _FLAT_COSINE = 0.5, 0.5, 0.975  # the first two are shares of a mask
_THINNEST = 2  # pixels of the grid, from the middle of a limb to its outline
_THICKER = 1.3  # than at the border. What is thicker still is the thing in the hand
_AROUND = np.ones((3, 3), np.uint8)


class Arms:
    def __init__(self, depths: DepthFrames, masker: Masker | None) -> None:
        self._depths, self._masker = depths, masker
        self._known: dict[int, np.ndarray] | None = None  # masks by keyframe

    def marked(self, changes: Sequence[Labels]) -> list[Labels]:
        """Return labels in which all that moved is a stray, with the arms among that marked."""
        maps, stride = self._depths.maps, changes[0].stride
        has_depth = np.any([one.view.depth_m[::stride, ::stride] > 0 for one in maps], axis=0)  # many sensors see less
        field = np.pad(cv2.morphologyEx(has_depth.view(np.uint8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8)), 1)
        is_rim = _inside_px(field)[1:-1, 1:-1] < _MARGIN * max(field.shape)
        flat = parallel_map(lambda one: _flat_faces(stride, one, WIDEST_ARM * self._depths.depth_m), maps)
        loose = [(own.grid == STRAY) & ~is_flat for own, is_flat in zip(changes, flat, strict=True)]
        if self._known is None:
            self._known = self._found(changes, loose, is_rim)
        bins, known = [colour_bins(one.view.colour[::stride, ::stride]) for one in maps], self._known
        counts = np.zeros((3, COLOURS))
        for frame, mask in known.items():
            rest = ~_widened(mask)
            for own, where in zip(counts, (mask, rest, rest & (changes[frame].grid == STRAY)), strict=True):
                np.add.at(own, bins[frame][where], 1)
        theirs, *others = smoothed_shares(counts)
        is_theirs = theirs > np.max(others, axis=0)

        def in_frame(frame: int) -> Labels:
            grid, mask = changes[frame].grid.copy(), known.get(frame, np.zeros_like(is_rim))
            is_alike = _without_specks(is_theirs[bins[frame]] & ~flat[frame])  # a shoulder may not move
            reached = binary_propagation((is_alike & (grid != NOTHING) & is_rim) | mask, mask=_widened(is_alike) | mask)
            grid[reached & (grid < 0)] = ARM
            return Labels(grid, stride)

        return parallel_map(in_frame, range(len(maps)))

    def _found(self, changes: Sequence[Labels], loose: list[np.ndarray], is_rim: np.ndarray) -> dict[int, np.ndarray]:
        """Return masks for the keyframes in which most reaches in from the border, one in each stretch of the video."""
        thick = [_widened(_inside_px(own) >= _THINNEST) for own in loose]
        reaching = [binary_propagation(own & is_rim, mask=own) for own in thick]
        areas = np.sum(reaching, (1, 2))
        stretches = np.array_split(np.arange(len(areas)), min(_KEYFRAMES, len(areas)))
        frames = [int(own[areas[own].argmax()]) for own in stretches if areas[own].any()]

        def mask(frame: int) -> np.ndarray:
            return self._mask(frame, changes[frame], thick[frame], reaching[frame], is_rim)

        return in_keyframes(mask, frames) if self._masker else {frame: mask(frame) for frame in frames}

    def _mask(
        self, frame: int, changes: Labels, thick: np.ndarray, reaching: np.ndarray, is_rim: np.ndarray
    ) -> np.ndarray:
        """Return the people that the detector finds, and the moving limbs that hang together with the border."""
        surface, size = self._depths.maps[frame], is_rim.shape[::-1]
        normals = surface.normals[:: changes.stride, :: changes.stride]
        masks, people = reaching[None], np.empty((0, *reaching.shape), bool)
        if self._masker:
            seen = self._masker.seen(picture := surface.view.finest_colour)
            prompts_px = (_deepest(thick, reaching) + 0.5) * picture.shape[1] / size[0]
            masks, people = sure(*seen.offers(prompts_px[:, None], size))[0], self._masker.people(picture, seen, size)
        moved = masks[masks[:, changes.grid == STRAY].sum(1) > _MOVED * masks.sum((1, 2))]
        limbs, people = (some[[_is_round(one, normals) for one in some]] for some in (moved, people))
        widths_px = np.array([_inside_px(one).max() for one in limbs])
        limb = limbs[widths_px <= _THICKER * widths_px[limbs[:, is_rim].any(1)].max(initial=0)].any(0)
        return np.asarray(people.any(0) | (binary_propagation(limb & is_rim, mask=_widened(limb)) & limb))


def colour_bins(colour: np.ndarray) -> np.ndarray:
    shares = np.dstack([(np.diff(np.log(colour + 8.0), axis=2) / _HUE_RANGE + 1) / 2, colour.mean(2) / 256])
    return np.asarray(np.ravel_multi_index(tuple((shares * _BINS).astype(int).transpose(2, 0, 1)), _BINS, mode="clip"))


def smoothed_shares(counts: np.ndarray) -> np.ndarray:
    """Return rows of counts by colour as shares."""
    shares = gaussian_filter(counts.reshape(-1, *_BINS), (0, 0.6, 0.6, 0.5)).reshape(len(counts), -1)
    return np.asarray(shares / np.maximum(shares.sum(1, keepdims=True), 1))


def _is_round(mask: np.ndarray, normals: np.ndarray) -> bool:
    """Return whether a mask is thicker than a handle, and little of it faces the two ways that a box would."""
    rest = own = normals[mask & normals.any(2)]
    for _ in range(2):
        if len(rest):
            rest = rest[np.abs(rest @ commonest_direction(rest)[0]) < _FLAT_COSINE]
    return bool(len(rest) > _ROUND * len(own) and _inside_px(mask).max() >= _THINNEST)


def _deepest(mask: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """Return (N, 2) places far from a mask's outline and from each other, x then y."""
    depths_px, places = _inside_px(mask) * (1 + is_first).astype(np.float32), list[tuple[int, int]]()
    while len(places) < _PROMPTS and depths_px.any():
        row, column = divmod(int(depths_px.argmax()), mask.shape[1])
        places.append((column, row))
        cv2.circle(depths_px, (column, row), int(2 * _MARGIN * max(mask.shape)), 0, -1)
    return np.array(places)


def _inside_px(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)


def _widened(mask: np.ndarray) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), _AROUND) > 0


def _without_specks(mask: np.ndarray) -> np.ndarray:
    return cv2.medianBlur(mask.view(np.uint8), 3) > 0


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

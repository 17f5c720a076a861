"""Where people and robots are: where the detector finds them, or else in moving regions that the border cuts off."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.images import rows_and_columns
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.stirring import Stirring
from kinetwin.videos.plain.regions import Regions
from kinetwin.videos.plain.shape.outlines import belonging

_MOVING_SHARE, _CHANGED_SHARE = 0.4, 0.25  # of the tracks and edges of a region, and of its pixels
_SAME_COLOUR = 40  # the greatest change of a channel, along the flow
_ON_A_FACE, _STAYED = 0.65, 0.6  # shares of a region
_CUT_OFF = 0.3  # of a region's size, along the border. A part may graze that
_THEIR_COLOUR, _ALL_ALONG = 0.6, 0.8  # as `belonging` gives it, and a share of the keyframes
_LEAST_AREA = 0.005  # of the picture
_BORDER_PX = _MARGIN_PX = 2  # of a thumbnail: along its border, and around a person
_DETECTED = 0.25  # of the keyframes


@dataclass(frozen=True)
class People:
    clip: Clip
    masks: np.ndarray  # (T, H, W) bool, at the size of the regions

    @staticmethod
    def detected(regions: Mapping[int, Regions], stirring: Stirring) -> "People | None":
        """Return None if the detector seldom finds anyone. It is then a robot or the like, which its motion shows."""
        known = {frame: np.asarray(own.people.any(0)) for frame, own in regions.items() if len(own.people)}
        return People._carried(known, stirring) if len(known) > _DETECTED * len(regions) else None

    @staticmethod
    def reaching_in(regions: Mapping[int, Regions], stirring: Stirring, faces: Callable[[int], np.ndarray]) -> "People":
        """Return what moves and is cut off by the border. `faces` gives the mask of those in a keyframe's thumbnail."""
        known = {frame: _moving(own, faces(frame)) for frame, own in regions.items()}
        for order in sorted(regions), sorted(regions)[::-1]:
            for before, frame in pairwise(order):
                were, width_px = known[before] & ~known[frame], stirring.clip.pictures[0].shape[1]
                known[frame] |= _pausing(regions[frame], were, faces(frame), width_px)
        return People._carried(known, stirring)

    @staticmethod
    def _carried(known: Mapping[int, np.ndarray], stirring: Stirring) -> "People":
        masks = np.zeros(stirring.thumbnails.shape[:3], bool)
        for frame, mask in known.items():
            masks[frame] = mask
        if masks.any():
            _carry(masks, np.array(sorted(known)), stirring.thumbnails)
        around = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _MARGIN_PX + 1,) * 2)
        return People(stirring.clip, np.array([cv2.dilate(mask.view(np.uint8), around) > 0 for mask in masks]))

    def at(self, frames: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """Return whether each of (N, 3) rays, in its keyframe, is on a person."""
        scale = self.masks.shape[2] / self.clip.pictures[0].shape[1]
        return self.masks[frames, *rows_and_columns(scale * self.clip.pixels(rays), self.masks.shape[1:])]

    def shares(self, tracks: Tracks) -> np.ndarray:
        """Return the share of each track's sightings that are on a person."""
        return np.bincount(tracks.owners, self.at(tracks.frames, tracks.points), len(tracks)) / tracks.counts

    def at_size(self, frames: Iterable[int], size: tuple[int, ...]) -> np.ndarray:
        """Return (T, H, W) masks of some keyframes."""
        return np.array([cv2.resize(self.masks[frame].view(np.uint8), size) > 0 for frame in frames])

    def with_hands(self, frames: Sequence[int], pictures: np.ndarray) -> np.ndarray:
        """Return masks for some reduced keyframes, with all else that comes and goes in the people's own colours."""
        masks = self.at_size(frames, pictures.shape[2:0:-1])
        is_alike = belonging(pictures, masks) > _THEIR_COLOUR
        hands = (is_alike & (is_alike.mean(0) < _ALL_ALONG)).view(np.uint8)
        return masks | np.array([cv2.dilate(cv2.medianBlur(one, 5), np.ones((5, 5))) > 0 for one in hands])


def _reaching(masks: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return those that the border cuts off, and that are on no face."""
    rim, areas = np.ones(faces.shape, bool), masks.sum((1, 2))
    rim[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX] = False
    is_cut_off = masks[:, rim].sum(1) > _CUT_OFF * _BORDER_PX * np.sqrt(areas)
    return masks[is_cut_off & (masks[:, faces].sum(1) < _ON_A_FACE * areas)]


def _moving(regions: Regions, faces: np.ndarray) -> np.ndarray:
    masks = _reaching(regions.masks, faces)
    changed, moving = masks[:, regions.changed].sum(1) / masks.sum((1, 2)), regions.moving_shares(masks)
    # To a camera that travels, an arm that keeps pace can pass for still. Its colours do not.
    return np.any(
        masks[(changed > _CHANGED_SHARE) & (moving > _MOVING_SHARE * np.minimum(2 * (1 - changed), 1))], axis=0
    )


def _pausing(regions: Regions, were: np.ndarray, faces: np.ndarray, width_px: int) -> np.ndarray:
    """Return the regions that lie where people `were` a little earlier or later, unless they plainly stand still."""
    count, pieces, stats, _ = cv2.connectedComponentsWithStats(cv2.erode(were.view(np.uint8), np.ones((5, 5))))
    if count < 2 or stats[1:, cv2.CC_STAT_AREA].max() < _LEAST_AREA * were.size:
        return np.zeros_like(were)
    pixels = np.argwhere(pieces == 1 + stats[1:, cv2.CC_STAT_AREA].argmax())[:, ::-1] * width_px / were.shape[1]
    masks = _reaching(np.vstack([regions.masks, regions.around(pixels)]), faces)
    masks = masks[masks[:, were].sum(1) > _STAYED * masks.sum((1, 2))]
    return np.any(masks[regions.moving_shares(masks) > _MOVING_SHARE / 2], axis=0)


def _carry(masks: np.ndarray, known: np.ndarray, pictures: np.ndarray) -> None:
    """Fill in the other keyframes by optical flow from the nearest that is known, wherever the colours agree."""
    frames, greys = np.arange(len(masks)), [cv2.cvtColor(one, cv2.COLOR_RGB2GRAY) for one in pictures]
    nearest, places = known[np.abs(frames[:, None] - known).argmin(1)], np.indices(masks.shape[:0:-1], np.float32).T

    def spread(source: int) -> None:
        flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        flow.setFinestScale(1)
        for way in -1, 1:
            carried = np.dstack([pictures[source], masks[source]]).astype(np.float32)
            for frame in frames[(nearest == source) & (way * (frames - source) > 0)][::way]:
                origins = places + flow.calc(greys[frame], greys[frame - way], None)  # type: ignore[call-overload]
                carried = np.asarray(
                    cv2.remap(carried, origins, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                )
                is_on = (carried[..., 3] > 0.5) & (np.abs(carried[..., :3] - pictures[frame]).max(2) < _SAME_COLOUR)
                masks[frame] = cv2.morphologyEx(is_on.view(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5)))

    parallel_map(spread, known.tolist())

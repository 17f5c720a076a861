"""Masks of what moves in a few keyframes, from SAM 2.1 with prompts where tracks and edges move."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.images import rows_and_columns
from kinetwin.geometry.rigid import length, unit
from kinetwin.videos.masks import Masker, in_keyframes, sure
from kinetwin.videos.plain.motion.stirring import Stirring

if TYPE_CHECKING:
    from kinetwin.segmentation import Seen

_KEYFRAMES, _PROMPTS, _BORDER_PROMPTS = 12, 12, 2
_BORDER_PX, _DEEP_PX = 15, 3  # of a thumbnail
_PROMPTS_APART_PX = 10, 80  # the least, and the distance beyond which another is as good as new
_ASIDE, _ASIDE_PX = 0.12, (6, 20)  # of an edge's length, for the prompts on each side of it
_CROWD_PX, _CROWDS = 15, (3, 7)  # moving tracks within that radius: by chance, and plainly not
_ALONG = 0.2, 0.5, 0.8
_TRACK_PX = 7  # the length of edge that says as much as a track


@dataclass(frozen=True)
class Regions:
    """Those of one keyframe."""

    seen: "Seen"
    masks: np.ndarray  # (N, H, W) bool, at the size of a thumbnail
    changed: np.ndarray  # (H, W) bool
    votes: np.ndarray  # (2, H, W) pixels of edge that stand still, and that move
    people: np.ndarray  # (P, H, W) bool: those whom the detector finds

    def around(self, pixels: np.ndarray) -> np.ndarray:
        """Return the masks of a thing that (N, 2) pixels of the picture are on, prompted along its middle."""
        offsets = pixels - pixels.mean(0)
        along, across = np.linalg.svd(offsets, full_matrices=False)[2] @ offsets.T
        prompt_px = pixels[np.hypot(along - np.quantile(along, _ALONG)[:, None], across).argmin(1)]
        return sure(*self.seen.offers(prompt_px[None], self.changed.shape[::-1]))[0]

    def moving_shares(self, masks: np.ndarray) -> np.ndarray:
        """Return for each mask how much of the edges and tracks in it and on its rim move. One with none does not."""
        rimmed = np.array([cv2.dilate(mask.view(np.uint8), np.ones((3, 3))) for mask in masks], np.float32)
        still, moving = self.votes.reshape(2, -1) @ rimmed.reshape(-1, self.changed.size).T
        return moving / (still + moving + _TRACK_PX)


def find_regions(stirring: Stirring, masker: Masker) -> dict[int, Regions]:
    """Return them by keyframe. The first is prompted wherever anything moves later, since parts mostly rest in it."""
    size = stirring.thumbnails.shape[2:0:-1]
    prompts = {frame: _prompts_px(stirring, frame) for frame in stirring.busiest(_KEYFRAMES, stirring.edges_moving)}
    anywhere_px = np.vstack([stirring.carried_px(own, frame, 0) for frame, own in prompts.items()])
    prompts[0] = _spread(anywhere_px, _crowds(anywhere_px, _PROMPTS_APART_PX[1] / 2) ** 0.5, stirring, 2 * _PROMPTS)

    def in_frame(frame: int) -> Regions:
        seen, changed = masker.seen(picture := stirring.clip.pictures[frame]), stirring.changed(frame)
        masks = sure(*seen.offers(np.vstack([prompts[frame], _at_border_px(changed, stirring)])[:, None], size))[0]
        return Regions(seen, masks, changed, _votes(stirring, frame, size), masker.people(picture, seen, size))

    return in_keyframes(in_frame, sorted(frame for frame, own in prompts.items() if len(own)))


def _prompts_px(stirring: Stirring, frame: int) -> np.ndarray:
    """Return (P, 2) places, spread over both sides of the moving edges and the crowds of moving tracks."""
    (ends_px, moving), tracks_px = stirring.edges_in(frame), stirring.tracks_in(frame)[1]
    ends_px = ends_px[moving > 0.5]
    spans_px = ends_px[:, 1] - ends_px[:, 0]
    aside_px = unit(spans_px)[:, ::-1] * [1, -1] * np.clip(_ASIDE * length(spans_px), *_ASIDE_PX)[:, None]
    crowds = _crowds(tracks_px, _CROWD_PX)
    places_px = np.vstack([ends_px.mean(1) + aside_px, ends_px.mean(1) - aside_px, tracks_px])
    worths = np.r_[np.tile(np.sqrt(length(spans_px)), 2), np.minimum(crowds, _CROWDS[1]) * (crowds > _CROWDS[0])]
    return _spread(places_px, worths, stirring, _PROMPTS)


def _at_border_px(changed: np.ndarray, stirring: Stirring) -> np.ndarray:
    """Return a place or two near the border that lie deep in what has changed. An arm comes in there."""
    depths_px = cv2.distanceTransform(cv2.medianBlur(changed.view(np.uint8), 5), cv2.DIST_L2, 3)
    depths_px[_BORDER_PX:-_BORDER_PX, _BORDER_PX:-_BORDER_PX] = 0
    rows, columns = np.nonzero(depths_px > _DEEP_PX)
    places_px = (np.column_stack([columns, rows]) + 0.5) * stirring.clip.pictures[0].shape[1] / changed.shape[1]
    return _spread(places_px, depths_px[rows, columns], stirring, _BORDER_PROMPTS)


def _crowds(places_px: np.ndarray, radius_px: float) -> np.ndarray:
    return np.asarray(KDTree(places_px).query_ball_point(places_px, radius_px, return_length=True))


def _spread(places_px: np.ndarray, worths: np.ndarray, stirring: Stirring, count: int) -> np.ndarray:
    worths = worths * np.all((places_px > 0) & (places_px < stirring.clip.pictures[0].shape[1::-1]), 1)
    chosen, apart_px = list[int](), np.full(len(worths), float(_PROMPTS_APART_PX[1]))
    while len(chosen) < count and (gains := worths * apart_px * (apart_px > _PROMPTS_APART_PX[0])).any():
        chosen.append(int(gains.argmax()))
        apart_px = np.minimum(apart_px, length(places_px - places_px[chosen[-1]]))
    return places_px[chosen]


def _votes(stirring: Stirring, frame: int, size: tuple[int, ...]) -> np.ndarray:
    (ends_px, moving), votes = stirring.edges_in(frame), np.zeros((2, *size[::-1]), np.float32)
    along_px = np.linspace(ends_px[:, 0], ends_px[:, 1], 8)
    scale, worths = size[0] / stirring.clip.pictures[0].shape[1], length(ends_px[:, 1] - ends_px[:, 0]) / len(along_px)
    for own, share, tracks_px in zip(votes, (1 - moving, moving), stirring.tracks_in(frame), strict=True):
        np.add.at(
            own, rows_and_columns(scale * along_px.reshape(-1, 2), own.shape), np.tile(share * worths, len(along_px))
        )
        np.add.at(own, rows_and_columns(scale * tracks_px, own.shape), _TRACK_PX)
    return votes

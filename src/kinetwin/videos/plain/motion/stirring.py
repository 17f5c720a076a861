"""Which tracks and edges of a plain video move against the room.

An edge stays on a body if it is found again, a little earlier or later, where that body takes it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial import KDTree

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.images import reduced_size
from kinetwin.geometry.trajectories import paths
from kinetwin.solver.terms.reprojection import Landmarks, Projection, triangulated
from kinetwin.tracking.edges import Edges
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip

FITTING_PX, MOVING_PX = 1.3, 2.5  # misfits of a track
THUMBNAIL_PX = 240
_APART = 0.07  # of the keyframes, between two that are compared
_NEIGHBOURS, _DEPTHS = 7, 7  # still tracks around an edge, and how many depths in their range are tried
_SURROUNDINGS, _NEARER = 60, 0.25  # still tracks around a part, and the share of them that may be nearer than it
_PARTNERS, _AGREEING = np.outer([-1, 1], [1, 2, 4, 8]).ravel(), 0.4  # in those steps, and a share of them
_SAME_COLOUR, _DARK = 0.12, 30.0  # a difference of logarithms, and what is first added to each colour
_RUN_PX = 8  # of a thumbnail's row, that share a depth
_LIKENESS = 0.25, 0.55  # plainly another edge, and plainly the same


@dataclass(frozen=True)
class Stirring:
    clip: Clip
    cameras: Projection

    @cached_property
    def landmarks(self) -> Landmarks:
        """Of all tracks, as if they stood still."""
        return triangulated(self.clip.tracks, self.cameras)

    @cached_property
    def still(self) -> Tracks:
        return self.clip.tracks[np.flatnonzero(self.landmarks.misfits < FITTING_PX)]

    @cached_property
    def moving(self) -> Tracks:
        return self.clip.tracks[np.flatnonzero((self.landmarks.misfits > MOVING_PX) & (self.landmarks.counts > 4))]

    @cached_property
    def edges(self) -> Edges:
        return Edges.of(self.clip.pictures, self.clip.rays, self.clip.pixel)

    @cached_property
    def edges_moving(self) -> np.ndarray:
        """From 0 to 1. An edge may be at the depth of any of the still tracks around it."""

        def inverse_depths(some: Edges, frame: int) -> np.ndarray:
            along = np.linspace(some.rays[:, 0], some.rays[:, 1], 3, axis=1).reshape(-1, 3)
            around = 1 / self._depths_around(along, frame, _NEIGHBOURS).reshape(len(some), -1)
            return np.linspace(around.min(1), around.max(1), _DEPTHS, axis=1)[..., None]

        return 1 - staying_on(self.cameras, self.edges, self.clip, inverse_depths)

    @cached_property
    def thumbnails(self) -> np.ndarray:
        """(T, H, W, 3): the pictures, reduced."""
        size = reduced_size(self.clip.pictures[0].shape[1::-1], THUMBNAIL_PX)
        return np.array(
            parallel_map(lambda one: cv2.resize(one, size, interpolation=cv2.INTER_AREA), self.clip.pictures)
        )

    def colours_at(self, frames: np.ndarray, pixels: np.ndarray) -> np.ndarray:
        """Return (T, N, 3) from the thumbnails, for (T, N, 2) places in the pictures. They are NaN outside."""
        shares, size = pixels / self.clip.pictures[0].shape[1::-1], np.array(self.thumbnails.shape[2:0:-1])
        columns, rows = np.moveaxis((shares * size).clip(0, size - 1).astype(int), -1, 0)
        is_within = np.all((shares >= 0) & (shares < 1), -1, keepdims=True)
        return np.where(is_within, self.thumbnails[frames[:, None], rows, columns], np.nan)

    def changed(self, frame: int) -> np.ndarray:
        """Return a mask of the thumbnail, where few other keyframes show the same colour at that place in the room."""
        height, width = self.thumbnails.shape[1:3]
        rays = self.clip.rays(
            (np.indices((width, height)).T.reshape(-1, 2) + 0.5) * self.clip.pictures[0].shape[1] / width
        )
        own = self.thumbnails[frame].reshape(-1, 3) + _DARK
        depths = np.repeat(self._depths_around(rays[::_RUN_PX], frame, 1)[:, 0], _RUN_PX)[: len(rays), None]
        others = np.setdiff1d((frame + keyframes_apart(len(self.clip)) * _PARTNERS).clip(0, len(self.clip) - 1), frame)
        seen = paths(
            self.cameras.poses[others] @ rigid.invert(self.cameras.poses[frame]), self.cameras.directions(rays) * depths
        )
        ratios = np.log((self.colours_at(others, self.clip.pixels(self.cameras.rays(seen))) + _DARK) / own)
        is_seen = np.isfinite(ratios[..., 0])
        exposures = np.median(np.nan_to_num(ratios[:, ::_RUN_PX]), axis=1, keepdims=True)
        is_alike = np.abs(ratios - exposures).max(2) < _SAME_COLOUR
        return (is_alike.sum(0) < _AGREEING * is_seen.sum(0)).reshape(height, width)

    def busiest(self, count: int, moving: np.ndarray) -> list[int]:
        """Return the keyframe with the longest `moving` edges in each of so many stretches of the video."""
        activity = np.bincount(self.edges.frames, moving * self.edges.lengths_px**2, len(self.clip))
        stretches = np.array_split(np.arange(len(activity)), min(count, len(activity)))
        return [int(own[activity[own].argmax()]) for own in stretches]

    def edges_in(self, frame: int) -> tuple[np.ndarray, np.ndarray]:
        """Return their ends in pixels, and how surely each moves."""
        rows = self.edges.rows(frame)
        return self.clip.pixels(self.edges.rays[rows]), self.edges_moving[rows]

    def tracks_in(self, frame: int) -> list[np.ndarray]:
        """Return the pixels of those that stand still, and of those that move."""
        return [self.clip.pixels(own.points[own.frames == frame]) for own in (self.still, self.moving)]

    def carried_px(self, pixels: np.ndarray, frame: int, other: int) -> np.ndarray:
        """Return where another keyframe shows the places in the room that (N, 2) pixels of one are near."""
        rays = self.clip.rays(pixels)
        T = self.cameras.poses[other] @ rigid.invert(self.cameras.poses[frame])
        seen = rigid.apply(T, self.cameras.directions(rays) * self.depths_near(rays, frame)[:, None])
        return self.clip.pixels(self.cameras.rays(seen))

    def depths_near(self, rays: np.ndarray, frame: int) -> np.ndarray:
        """Return first guesses for parts along (N, 3) rays, which are about as near as anything around them."""
        return np.quantile(self._depths_around(rays, frame, _SURROUNDINGS), _NEARER, axis=1)

    def _depths_around(self, rays: np.ndarray, frame: int, count: int) -> np.ndarray:
        rows = np.flatnonzero(self.still.frames == frame)
        if len(rows) < count:
            return np.full((len(rays), 1), 1 / self.cameras.inverse_depth)
        points = rigid.apply(self.cameras.poses[frame], self._still_points[self.still.owners[rows]])
        return points[KDTree(self.still.points[rows]).query(rays, range(1, count + 1))[1], 2]

    @cached_property
    def _still_points(self) -> np.ndarray:
        return self.landmarks.points[self.landmarks.misfits < FITTING_PX]


def keyframes_apart(count: int) -> int:
    """Return how far apart two of so many keyframes are when they are compared."""
    return 1 + int(_APART * count)


def staying_on(
    body: Projection, edges: Edges, clip: Clip, inverse_depths: Callable[[Edges, int], np.ndarray]
) -> np.ndarray:
    """Return from 0 to 1 for each edge. `inverse_depths` gives (S, K, 2): K trials for the ends of a keyframe's edges.

    One partner suffices, since an edge may be hidden in the other.
    """
    lens, apart = np.array([body.zoom, body.zoom, 1]), keyframes_apart(len(clip))

    def in_frame(frame: int) -> np.ndarray:
        some = edges[edges.rows(frame)]
        trials, likeness = inverse_depths(some, frame)[..., None], np.full(len(some), np.nan)
        for other in frame - apart, frame + apart:
            if 0 <= other < len(clip):
                T = body.poses[other] @ rigid.invert(body.poses[frame])
                rays = (rigid.rotate(T, some.rays / lens)[:, None] + trials * T[:3, 3]) * lens
                likeness = np.fmax(likeness, some.found_again(clip.pictures[frame], clip.pictures[other], rays))
        return np.nan_to_num(np.interp(likeness, _LIKENESS, (0, 1)), nan=1)

    return np.concatenate([np.empty(0), *parallel_map(in_frame, np.unique(edges.frames).tolist())])

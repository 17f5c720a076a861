"""Points followed through the keyframes, in 3D, each sighting with how far it can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetwin.geometry.views import View

FEWEST_SIGHTINGS = 3
_DEPTH_ERROR_PX = 1.5  # at the least: a sensor's smooth errors do not show as noise


@dataclass(frozen=True)
class Keypoints:
    """The tracks in one keyframe."""

    ids: np.ndarray  # (N,)
    points: np.ndarray  # (N, 3) in the camera's frame
    errors_m: np.ndarray  # (N, 2) to be expected across the ray, and along it

    @staticmethod
    def lifted(ids: np.ndarray, pixels: np.ndarray, view: View, noise_m: float) -> "Keypoints":
        """From pixels of the view's finest colour, with their centres at whole numbers."""
        zoom = view.finest_colour.shape[1] / view.camera.width
        x, y = ((pixels + 0.5) * view.keep.shape[::-1] / view.finest_colour.shape[1::-1] - 0.5).T
        row, column = (
            np.rint(y).astype(int).clip(0, view.camera.height - 1),
            np.rint(x).astype(int).clip(0, view.camera.width - 1),
        )
        depth_m = np.pad(np.where(view.keep, view.depth_m, np.nan), 1, constant_values=np.nan)
        here, left, right, above, below = (
            depth_m[row + 1 + down, column + 1 + across] for down, across in ((0, 0), (0, -1), (0, 1), (-1, 0), (1, 0))
        )
        slopes_m = np.array([right - left, below - above]) / 2
        bends_m = np.abs(left + right - 2 * here) + np.abs(above + below - 2 * here)
        z = here + np.nan_to_num(slopes_m[0] * (x - column) + slopes_m[1] * (y - row)).clip(-0.02 * here, 0.02 * here)
        pixel_m = z / view.camera.fx / zoom
        along_m = np.sqrt((_DEPTH_ERROR_PX * pixel_m) ** 2 + noise_m**2 + (slopes_m**2).sum(0) / zoom**2)
        along_m += np.maximum(bends_m - 5 * noise_m, 0)  # an edge, where the depth may be that of either side
        known = np.isfinite(z)
        points = view.at(np.eye(4)).camera.unproject(y[known], x[known], z[known])
        errors_m = np.column_stack([pixel_m, np.where(np.isnan(along_m), 0.1 * z, along_m)])
        return Keypoints(ids[known], points, errors_m[known])


@dataclass(frozen=True)
class Tracks:
    """Track i has the sightings from `starts[i]` up to `starts[i + 1]`, in the order of time."""

    starts: np.ndarray
    frames: np.ndarray  # per sighting, its keyframe
    points: np.ndarray
    errors_m: np.ndarray

    @staticmethod
    def of(keyframes: Sequence[Keypoints]) -> "Tracks":
        ids, points, errors_m = (np.concatenate([vars(one)[name] for one in keyframes]) for name in vars(keyframes[0]))
        frames = np.repeat(np.arange(len(keyframes)), [len(one.ids) for one in keyframes])
        order, counts = np.argsort(ids, kind="stable"), np.unique(ids, return_counts=True)[1]
        tracks = Tracks(np.r_[0, np.cumsum(counts)], frames[order], points[order], errors_m[order])
        return tracks[np.flatnonzero(counts >= FEWEST_SIGHTINGS)]

    @staticmethod
    def joined(sets: "Sequence[Tracks]") -> "Tracks":
        starts = np.r_[0, np.cumsum(np.concatenate([one.counts for one in sets]))]
        return Tracks(
            starts, *(np.concatenate([getattr(one, name) for one in sets]) for name in ("frames", "points", "errors_m"))
        )

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, chosen: np.ndarray) -> "Tracks":
        counts = self.counts[chosen]
        starts = np.r_[0, np.cumsum(counts)]
        rows = np.arange(starts[-1]) + np.repeat(self.starts[:-1][chosen] - starts[:-1], counts)
        return Tracks(starts, self.frames[rows], self.points[rows], self.errors_m[rows])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> np.ndarray:
        """Per sighting, its track."""
        return np.repeat(np.arange(len(self)), self.counts)

    def in_frames(self, chosen: np.ndarray, renumbers: bool = True) -> "Tracks":
        """The same tracks, with only their sightings in some ascending keyframes."""
        is_kept = np.isin(self.frames, chosen)
        starts, frames = np.r_[0, np.cumsum(is_kept)][self.starts], self.frames[is_kept]
        return Tracks(
            starts,
            np.searchsorted(chosen, frames) if renumbers else frames,
            self.points[is_kept],
            self.errors_m[is_kept],
        )

    def well_seen(self, travels: np.ndarray, fewest: int = 4) -> np.ndarray:
        """A mask of the keyframes that have a travel, and enough tracks to vouch for it."""
        counts = np.bincount(self.frames, minlength=len(travels)) * np.isfinite(travels)
        return counts >= min(fewest, counts.max())

    def table(self, keyframes: int) -> tuple[np.ndarray, np.ndarray]:
        """(T, N, 3) points, and (T, N) their expected errors, infinite where a track is not seen."""
        points, errors_m = np.zeros((keyframes, len(self), 3)), np.full((keyframes, len(self)), np.inf)
        points[self.frames, self.owners], errors_m[self.frames, self.owners] = self.points, self.errors_m[:, 1]
        return points, errors_m

    def thinned(self, most: int) -> "Tracks":
        """Long ones first, and those that see keyframes which few others do."""
        if len(self) <= most:
            return self
        rarity = 1 / np.bincount(self.frames)[self.frames]
        worth = np.add.reduceat(rarity, self.starts[:-1]) + 5 * np.maximum.reduceat(rarity, self.starts[:-1])
        draws = np.random.default_rng(0).exponential(size=len(self))
        return self[np.sort(np.argpartition(draws / worth, most)[:most])]

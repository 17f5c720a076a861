"""Which body each pixel of a keyframe is on. What fits none, such as an arm, is a stray."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.images import rows_and_columns
from kinetwin.geometry.potts import smoothest_labels
from kinetwin.geometry.rigid import dot, length
from kinetwin.registration.overlap import DepthMap
from kinetwin.videos.labels.depth_frames import STRAY_COST, DepthFrames

STRAY, NOTHING, ARM = -1, -2, -3
_SMOOTHNESS = 0.5
_UNCHANGED_COST = -0.2  # an arm that passes close to the camera is seldom seen through, but seldom found again
_MOVING_PRICE = 0.06  # unless it is seen through, surface more likely stands still


@dataclass(frozen=True)
class Labels:
    grid: np.ndarray  # int8, for every `stride`th pixel of a keyframe's depth map
    stride: int

    @staticmethod
    def blank(surface: DepthMap) -> "Labels":
        return Labels(np.full(surface.view.keep.shape, NOTHING, np.int8), 1)

    def pixels(self, is_wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and columns in the depth map."""
        rows, columns = np.nonzero(is_wanted)
        return rows * self.stride, columns * self.stride

    def at(self, pixels: np.ndarray) -> np.ndarray:
        """The labels at (N, 2) places in the depth map, x then y."""
        return self.grid[rows_and_columns(pixels / self.stride, self.grid.shape)]

    def finer(self, other: "Labels") -> np.ndarray:
        """The grid at the size of another."""
        return self.grid[np.ix_(*(np.arange(side) * other.stride // self.stride for side in other.grid.shape))]

    def without_arms(self, changes: "Labels") -> "Labels":
        return Labels(np.where(changes.finer(self) == ARM, np.int8(NOTHING), self.grid), self.stride)

    def joined_to(self, pixels: np.ndarray, label: int) -> "Labels":
        """Without those pieces of a body that hold none of the (N, 2) places in the depth map."""
        pieces = cv2.connectedComponents((self.grid == label).view(np.uint8))[1]
        is_kept = (pieces == 0) | np.isin(pieces, Labels(pieces, self.stride).at(pixels))
        return Labels(np.where(is_kept, self.grid, np.int8(NOTHING)), self.stride)

    def spots(self, surface: DepthMap, label: int, most: int, rng: np.random.Generator) -> np.ndarray:
        """Some of a body's, with more of those that face a rare way: edges and handles pin a motion."""
        rows, columns = self.pixels(self.grid == label)
        if len(rows) > most:
            directions = (np.rint(1.4 * surface.normals[rows, columns]).astype(int) + 1) @ [1, 3, 9]
            chosen = np.argpartition(rng.exponential(size=len(rows)) * np.bincount(directions)[directions] ** 0.5, most)
            rows, columns = rows[chosen[:most]], columns[chosen[:most]]
        return surface.spots(rows, columns)


def label_frames(
    depths: DepthFrames,
    frames: Iterable[int],
    poses: np.ndarray,
    stride: int,
    still: int,
    stray_cost: float = STRAY_COST,
    prices: Callable[[int, np.ndarray], np.ndarray] | None = None,
) -> list[Labels]:
    """By the (bodies, T, 4, 4) poses. `still` is the body that stands still in the room."""

    def labelled(frame: int) -> Labels:
        surface = depths.maps[frame]
        is_surface = np.asarray(surface.normals[::stride, ::stride].any(2))
        labels = Labels(np.full(is_surface.shape, NOTHING, np.int8), stride)
        spots = surface.spots(*labels.pixels(is_surface))
        costs = depths.costs(frame, spots, poses)
        costs += _MOVING_PRICE * np.outer(costs[:, still] < 0.2, np.arange(len(poses)) != still)
        costs += prices(frame, spots) if prices else 0
        costs = np.column_stack([np.full(len(spots), stray_cost), costs])
        labels.grid[is_surface] = smoothest_labels(costs, *_edges(is_surface, spots, depths.tolerance), 3) - 1
        return labels

    return parallel_map(labelled, frames)


def label_changes(depths: DepthFrames, poses: np.ndarray, still: int) -> list[Labels]:
    """For every keyframe, with all that does not stay on those bodies as a stray."""
    return label_frames(depths, range(len(depths)), poses, 2, still, _UNCHANGED_COST)


def _edges(is_surface: np.ndarray, spots: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Neighbouring pixels, and the price of a border between them: nothing across a step, little across a crease."""
    index = np.where(is_surface, np.cumsum(is_surface).reshape(is_surface.shape) - 1, -1)
    first, second = np.r_[index[:, :-1].ravel(), index[:-1].ravel()], np.r_[index[:, 1:].ravel(), index[1:].ravel()]
    first, second = (ends[(first >= 0) & (second >= 0)] for ends in (first, second))
    own, theirs = spots[first], spots[second]
    between = own[:, 3:6] + theirs[:, 3:6]
    steps = dot(own[:, :3] - theirs[:, :3], between) / (length(between) + 1e-9) / (tolerance * own[:, 2])
    return first, second, _SMOOTHNESS * np.exp(-(steps**2)) * np.maximum(dot(own[:, 3:6], theirs[:, 3:6]) ** 3, 0.15)

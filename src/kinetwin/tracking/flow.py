"""Following spots of texture from frame to frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.geometry.images import rows_and_columns
from kinetwin.geometry.rigid import length
from kinetwin.geometry.views import View
from kinetwin.tracking.anchors import ANCHOR, anchors_at, pull_to_anchors

_WINDOW_PX = 11
_FINE_PX, _COARSE_PX = 5, 15  # between seeds: around edges in depth, and on wide flat surface
_PLAIN_PX = 7
_MOST_FINE_SEEDS = 2500
_FAINT = 0.08  # a difference in log brightness that counts as full contrast
_LEAST_CORNER = 0.002
_ROUND_TRIP_PX, _MOST_CHANGE = 0.4, 0.75  # the second is a share of the spot's own contrast
_DEPTH_JUMP = 0.05  # as a share of the depth


@dataclass(frozen=True)
class Look:
    """A frame made ready for following, which can be done side by side."""

    grey: np.ndarray
    texture: np.ndarray  # uint8 about 128. It has no shading and no outlines, which do not stay on the surface
    depth_m: np.ndarray  # at the same size, 0 where not kept
    seeds_px: np.ndarray  # (N, 2) spots that could be followed, x then y
    cells_px: np.ndarray  # (N,) how much room each needs

    @staticmethod
    def of(view: View) -> "Look":
        grey, texture = _textured(view.finest_colour)
        size = grey.shape[::-1]
        depth_m = cv2.resize(np.where(view.keep, view.depth_m, 0), size, interpolation=cv2.INTER_NEAREST_EXACT)
        return Look(grey, texture, depth_m, *_seeds(texture, depth_m))

    @staticmethod
    def plain(picture: np.ndarray) -> "Look":
        """With no depth to say what stands out, seeds are close everywhere."""
        grey, texture = _textured(picture)
        seeds = _best_per_cell(cv2.cornerMinEigenVal(texture, 7), _PLAIN_PX).astype(np.float32)
        return Look(grey, texture, np.ones(grey.shape, np.float32), seeds, np.full(len(seeds), _PLAIN_PX))


class Follower:
    """Tracks are checked forwards and backwards at every step, and seeded again wherever there is room."""

    def __init__(self) -> None:
        self.ids = np.empty(0, int)
        self.pixels = np.empty((0, 2), np.float32)  # x then y, with pixel centres at whole numbers
        self.change_px = 0.0  # how far the faster tracks went in the last step
        self._velocities = np.empty((0, 2), np.float32)
        self._anchors = np.empty(0, ANCHOR)
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._last: Look | None = None
        self._seeded = 0

    def advance(self, look: Look) -> None:
        if self._last and len(self.ids):
            self._follow(self._last, look)
        self._seed(look)
        self._last = look

    def _follow(self, before: Look, after: Look) -> None:
        # Dense flow finds sudden, long steps, and a spot's own speed is right where that bleeds over an edge.
        flow = self._flow.calc(before.grey, after.grey, None)  # type: ignore[call-overload]
        guesses = _at(flow, self.pixels)
        found, changes = _matched(before, after, self.pixels, guesses)
        unsure = np.flatnonzero(length(guesses - self._velocities) > 1)
        other, other_changes = _matched(before, after, self.pixels[unsure], self._velocities[unsure])
        is_better = other_changes < changes[unsure]
        better = unsure[is_better]
        found[better], changes[better], guesses[better] = (
            other[is_better],
            other_changes[is_better],
            self._velocities[better],
        )

        returned = _matched(after, before, found, -guesses)[0]
        contrast = _at(
            cv2.blur(cv2.absdiff(before.texture, np.full_like(before.texture, 128)), (_WINDOW_PX,) * 2), self.pixels
        )
        was_m, is_m = _at(before.depth_m, self.pixels), _at(after.depth_m, found)
        kept = (
            (length(returned - self.pixels) < _ROUND_TRIP_PX)
            & (changes < _MOST_CHANGE * contrast)
            & np.all((found > 2) & (found < np.array(after.grey.shape[::-1]) - 3), 1)
            & (np.where(was_m * is_m > 0, np.abs(is_m - was_m) < _DEPTH_JUMP * was_m, was_m + is_m > 0))
        )
        self.ids, self._velocities, self.pixels = self.ids[kept], (found - self.pixels)[kept], found[kept]
        self._anchors = self._anchors[kept]
        pull_to_anchors(after.texture, self.pixels, self._anchors)
        self.change_px = float(np.quantile(length(self._velocities), 0.98)) if kept.any() else _WINDOW_PX

    def _seed(self, look: Look) -> None:
        room = np.ones(look.grey.shape, np.uint8)
        room[_places(room, self.pixels)] = 0
        room_px = cv2.distanceTransform(room, cv2.DIST_L2, 3)
        new = look.seeds_px[_at(room_px, look.seeds_px) > 0.8 * look.cells_px]
        self.ids = np.r_[self.ids, self._seeded + np.arange(len(new))]
        self.pixels, self._velocities = np.vstack([self.pixels, new]), np.vstack([self._velocities, 0 * new])
        self._anchors = np.concatenate([self._anchors, anchors_at(look.texture, new)])
        self._seeded += len(new)


def _textured(colour: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    grey = cv2.cvtColor(colour, cv2.COLOR_RGB2GRAY)
    own, around = (cv2.log(one.astype(np.float32) + 12) for one in (grey, cv2.medianBlur(grey, 9)))
    return grey, (128 + 127 * cv2.GaussianBlur(np.tanh((own - around) / _FAINT), (0, 0), 0.8)).astype(np.uint8)


def _matched(before: Look, after: Look, pixels: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each spot is, and its mean change of texture. That is infinite for a lost one."""
    if not len(pixels):
        return pixels, np.empty(0)
    found, is_found, changes = cv2.calcOpticalFlowPyrLK(
        before.texture,
        after.texture,
        pixels,
        pixels + guesses,
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=0,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.01),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return found.reshape(-1, 2), np.where(is_found.ravel() > 0, changes.ravel(), np.inf)


def _seeds(texture: np.ndarray, depth_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best corner of each cell. Cells are small where something stands out, since thin parts do."""
    around = np.ones((5, 5), np.uint8)
    is_solid = cv2.dilate(depth_m, around) < (1 + _DEPTH_JUMP) * cv2.erode(depth_m, around)
    corners = cv2.cornerMinEigenVal(texture, 7) * is_solid
    inverse_depth = np.divide(1, depth_m, out=np.zeros_like(depth_m), where=depth_m > 0)
    stands_out = is_solid & (inverse_depth > 1.015 * cv2.blur(inverse_depth, (41, 41)))
    stands_out[:20] = stands_out[-20:] = stands_out[:, :20] = stands_out[:, -20:] = False
    fine_px = max(_FINE_PX, int(np.sqrt(stands_out.sum() / _MOST_FINE_SEEDS)))
    coarse_px = int(np.clip(np.sqrt(is_solid.sum() / _MOST_FINE_SEEDS * 2), fine_px, _COARSE_PX))
    seeds = [_best_per_cell(corners * stands_out, fine_px), _best_per_cell(corners * ~stands_out, coarse_px)]
    return np.vstack(seeds).astype(np.float32), np.repeat([fine_px, coarse_px], [len(some) for some in seeds])


def _best_per_cell(scores: np.ndarray, cell_px: int) -> np.ndarray:
    rows, columns = np.array(scores.shape) // cell_px
    blocks = scores[: rows * cell_px, : columns * cell_px].reshape(rows, cell_px, columns, cell_px)
    cells = blocks.swapaxes(1, 2).reshape(rows, columns, cell_px**2)
    row, column = np.nonzero(cells.max(2) > _LEAST_CORNER)
    down, right = np.divmod(cells[row, column].argmax(1), cell_px)
    return np.column_stack([column * cell_px + right, row * cell_px + down])


def _places(image: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rows_and_columns(np.rint(pixels), image.shape)


def _at(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return image[_places(image, pixels)]

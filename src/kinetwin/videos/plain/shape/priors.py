"""Depth from elsewhere, a network or a folder, brought to the scale of the solved points."""

from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from kinetwin.captures.files import contents, open_location
from kinetwin.captures.pictures import as_people_count
from kinetwin.captures.pixels import DEPTHS, read_depth
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.solver.terms.reprojection import triangulated
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.solution import Solution

_MOST_DOUBT, _FEWEST_POINTS = 0.05, 10
_FARTHEST = 5  # times the depth of the points


class DepthPrior(Protocol):
    def require_fit(self, clip: Clip) -> None: ...

    def inverse_depth(self, clip: Clip, keyframe: int) -> np.ndarray:
        """One over the depth, up to a scale and perhaps a shift. NaN where unknown."""


class DepthFolder:
    def __init__(self, folder: Path) -> None:
        self._folder, location = folder, open_location(folder)
        files = contents(location) if location.is_dir() else []
        self._files = sorted((one for one in files if one.name.lower().endswith(DEPTHS)), key=as_people_count)
        if not self._files:
            raise InputError(f"--depth {folder}: expected a folder with a .png, .npy or .exr file for each frame")

    def require_fit(self, clip: Clip) -> None:
        if len(self._files) != clip.frames:
            raise InputError(f"--depth {self._folder}: holds {len(self._files)} depth maps for {clip.frames} frames")

    def inverse_depth(self, clip: Clip, keyframe: int) -> np.ndarray:
        depth = read_depth(file := self._files[clip.numbers[keyframe]], None)
        if abs(depth.shape[1] / depth.shape[0] * clip.size[1] / clip.size[0] - 1) > 0.02:
            raise InputError(f"{file}: {depth.shape[1]}x{depth.shape[0]} is not the shape of the upright frames")
        return 1 / np.where(depth > 0, depth, np.nan)


def depth_prior(folder: str, model: str) -> DepthPrior | None:
    if model:
        from kinetwin.videos.plain.shape.depth_network import DepthNetwork  # slow to load

        return DepthNetwork(model)
    return DepthFolder(Path(folder)) if folder else None


def aligned_depths(prior: DepthPrior, clip: Clip, solution: Solution, camera: Camera) -> list[np.ndarray]:
    """At the camera's size, and 0 where unknown."""
    seen = []
    for part, tracks in enumerate(solution.tracks):
        found = triangulated(tracks, solution.projection(part))
        sure = np.flatnonzero(found.doubts <= max(_MOST_DOUBT, np.median(found.doubts) * (part > 0)))
        seen.append((tracks[sure], found.points[sure]))
    depths_m, line = [], None
    for frame in range(len(clip)):
        values = cv2.resize(
            prior.inverse_depth(clip, frame), (camera.width, camera.height), interpolation=cv2.INTER_NEAREST_EXACT
        )
        points = np.vstack(
            [
                rigid.apply(T, own[tracks.owners[tracks.frames == frame]])
                for T, (tracks, own) in zip(solution.mechanism.poses[:, frame], seen, strict=True)
            ]
        )
        rows, columns = camera.looked_up(points)
        if (is_known := np.isfinite(values[rows, columns])).sum() >= _FEWEST_POINTS:
            line = _line(values[rows, columns][is_known], 1 / points[is_known, 2])
        depths_m.append((values, line))
    if not (first := next((own for _, own in depths_m if own), None)):
        raise InputError(f"{clip.name}: the given depth is unknown wherever points could be placed")
    return [_as_depth(values, own or first) for values, own in depths_m]


def _line(values: np.ndarray, inverse_depths: np.ndarray) -> tuple[float, float, float]:
    """A robust scale and shift, and the usual inverse depth. The shift stays small where the points are equally far."""
    usual, unit = float(np.median(inverse_depths)), float(np.median(np.abs(values))) + 1e-12
    rows, weights = np.column_stack([values / unit, np.ones(len(values))]), np.ones(len(values))
    for _ in range(6):
        weighted = rows.T * weights
        scale, shift = np.linalg.solve(
            weighted @ rows + np.diag([1e-9, 2e-4]) * weights.sum(), weighted @ inverse_depths
        )
        gaps = np.abs(rows @ [scale, shift] - inverse_depths)
        weights = 1 / (1 + (gaps / (np.median(gaps) + 0.002 * usual)) ** 2) ** 2
    return scale / unit, shift, usual


def _as_depth(values: np.ndarray, line: tuple[float, float, float]) -> np.ndarray:
    inverse_depth = np.nan_to_num(line[0] * values + line[1])
    return np.divide(
        1, inverse_depth, out=np.zeros(values.shape, np.float32), where=inverse_depth > line[2] / _FARTHEST
    )

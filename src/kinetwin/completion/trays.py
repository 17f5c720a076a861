"""A drawer as a box with a floor, two sides and a back, of which a capture may show only strips."""

from dataclasses import dataclass

import numpy as np

from kinetwin.completion.sheets import MOST_SEEN_EMPTY, EmptinessTest, not_covered, sheet
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels

_INWARD, _SIDEWAYS, _UP = range(3)
_WALL = 4  # the thickest wall, in surfel spacings
_ONE_SIDED = 0.97


@dataclass(frozen=True)
class Tray:
    walls: Surfels  # as far as they were seen
    axes: np.ndarray  # rows: inward, sideways, up
    low: np.ndarray
    high: np.ndarray
    spacing_m: float

    @staticmethod
    def around(
        walls: Surfels,
        front: np.ndarray,
        inward: np.ndarray,
        up: np.ndarray,
        span_m: tuple[float, float],
        spacing_m: float,
    ) -> "Tray | None":
        """None unless the walls lie along the sides of a level box that is roomy enough to hold something."""
        if abs(inward @ up) > 0.3:
            return None
        sideways = rigid.unit(np.cross(up, inward))
        is_side = np.abs(walls.normals @ sideways) > 0.95
        if is_side.mean() < 0.1:
            return None
        middle_m = np.quantile(front @ sideways, [0.01, 0.99]).mean()
        is_one_sided = abs(np.sign(walls.points[is_side] @ sideways - middle_m).mean()) > _ONE_SIDED
        if not is_one_sided:  # one narrow wall gives the level less well than `up` does
            sideways = _across(walls.normals, inward, sideways)
        axes = np.array([inward, sideways, np.cross(inward, sideways)])
        local = walls.points @ axes.T
        low, high = np.quantile(local, [0.01, 0.99], axis=0)
        low[_INWARD], high[_INWARD] = span_m
        if is_one_sided:  # the other side mirrors it
            half_m = max(middle_m - low[_SIDEWAYS], high[_SIDEWAYS] - middle_m)
            low[_SIDEWAYS], high[_SIDEWAYS] = middle_m - half_m, middle_m + half_m
        to_shell_m = np.minimum(local - low, high - local)[:, _SIDEWAYS:].min(1)
        if (
            min((high - low) / spacing_m - [2 * _WALL, 3 * _WALL, 2]) < 0
            or np.mean(to_shell_m < _WALL * spacing_m) < 0.7
        ):
            return None
        return Tray(walls, axes, low, high, spacing_m)

    def missing_panels(self, body: Surfels, is_seen_empty: EmptinessTest) -> list[Surfels] | None:
        """None if the cameras saw through where the floor or a side would be."""
        panels = []
        for axis, way in (_UP, -1), (_SIDEWAYS, -1), (_SIDEWAYS, 1), (_INWARD, 1):
            whole = self._panel(axis, way)
            missing = whole[not_covered(whole, body, 0.6 * self.spacing_m, self.spacing_m)]
            is_open = is_seen_empty(missing)
            if is_open.sum() <= MOST_SEEN_EMPTY * len(whole):
                panels.append(missing[~is_open])
            elif axis != _INWARD:
                return None
        return panels

    def holds(self, points: np.ndarray, from_m: float, to_m: float) -> np.ndarray:
        """Which points lie within it, as its front goes `from_m` further in and its back `to_m`."""
        local, margin_m = points @ self.axes.T, 0.3 * self.spacing_m
        low, high = (
            self.low + np.array([from_m + _WALL * self.spacing_m, -margin_m, -margin_m]),
            self.high + np.array([to_m, margin_m, margin_m]),
        )
        return ((local > low) & (local < high)).all(1)

    def _panel(self, axis: int, way: int) -> Surfels:
        """In the plane of that wall's better seen face, if one was seen."""
        corners, normal = np.array([self.low, self.high]), way * self.axes[axis]
        corners[:, axis] = corners[int(way > 0), axis]
        heights_m = self.walls.points @ self.axes[axis]
        is_near = np.abs(heights_m - corners[0, axis]) < min(
            2 * _WALL * self.spacing_m, 0.45 * (self.high - self.low)[axis]
        )
        outer, inner = (is_near & (side * self.walls.normals @ normal > 0.95) for side in (1, -1))
        face, side = (outer, 1) if outer.sum() > inner.sum() else (inner, -1)
        if face.sum() < 20:
            return sheet(self.axes, corners[0], corners[1], normal, self.walls, self.spacing_m)
        corners[:, axis] = np.quantile(heights_m[face], 0.5, method="nearest")
        return sheet(self.axes, corners[0], corners[1], side * normal, self.walls[face], self.spacing_m)


def _across(normals: np.ndarray, inward: np.ndarray, roughly: np.ndarray) -> np.ndarray:
    """From side to side of a drawer. The floor has a say too, since shallow sides are blurred into it."""
    normals = np.vstack([normals, np.cross(normals, inward)])
    cosines = normals @ roughly
    across = np.median((np.sign(cosines)[:, None] * normals)[np.abs(cosines) > 0.95], axis=0)
    return rigid.unit(across - inward * (across @ inward))

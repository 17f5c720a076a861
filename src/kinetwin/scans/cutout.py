"""Cutting an unmasked object from its floor, table or wall, and from the clutter around it."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from kinetwin.captures.capture import UP_MEASURED_RAD, UP_UNKNOWN_RAD, Capture
from kinetwin.compute import parallel_map
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.rigid import frame_around
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import View
from kinetwin.scans.change import FEWEST_SURFELS, Side

_MOST_PLANES = 8


@dataclass(frozen=True)
class Plane:
    normal: np.ndarray
    origin: np.ndarray
    thickness_m: float  # how far its own points stray

    def heights_m(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.normal

    def holds(self, surfels: Surfels) -> np.ndarray:
        return (np.abs(self.heights_m(surfels.points)) < self.thickness_m) & (surfels.normals @ self.normal > 0.8)


def cut_out(captures: list[Capture], sides: list[Side], rng: np.random.Generator) -> list[Capture] | None:
    """Captures that keep only what moved and what is attached to it. None if the object is all there is."""
    scene = Surfels.joined([side.own.surfels for side in sides])
    moved = np.concatenate([side.moved for side in sides])
    spacing_m, capture = sides[0].own.spacing_m, captures[0]
    planes = _large_planes(scene[~moved], 1.2 * sides[0].own.tolerance_m, rng)
    planes = [plane for plane in planes if _may_be_backdrop(plane, scene.points, moved, capture)]
    while planes:
        body = _attached(scene.points, moved, planes, spacing_m)
        backdrop = [
            plane
            for plane in planes
            if len(body) > 10 * FEWEST_SURFELS and _surrounds(plane, scene, body, spacing_m / 2**0.5)
        ]
        if len(backdrop) == len(planes):
            break
        planes = backdrop
    if not planes:
        return None

    floors = [plane.normal for plane in planes if _is_floor(plane, capture)]
    tree = KDTree(body)

    def cut(view: View) -> View:
        points, keep = view.points(), view.keep.copy()
        near = _clear_of(planes, points) & np.all(
            (points > tree.mins - spacing_m) & (points < tree.maxes + spacing_m), 1
        )
        near[near] = np.isfinite(tree.query(points[near], distance_upper_bound=1.5 * spacing_m)[0])
        keep[view.keep] = near
        return replace(view, keep=keep)

    cuts = []
    for one in captures:
        views = parallel_map(cut, one.views)
        cuts.append(
            replace(
                one, views=views, witnesses=views if one.witnesses is one.views else parallel_map(cut, one.witnesses)
            )
        )
    if floors:
        cuts = [replace(one, up=floors[0], up_slack_rad=UP_MEASURED_RAD) for one in cuts]
    return cuts if all(any(view.keep.any() for view in one.views) for one in cuts) else None


def clutter(base: Surfels, parts: list[Surfels], spacing_m: float) -> np.ndarray:
    """A mask of the base's surfels that only a stray, such as an arm, had joined to the object."""
    points = Surfels.joined([base, *parts]).points
    group = _touching(points, 3 * spacing_m)
    joined = points[np.isin(group, group[len(base) :])]
    # Shelves seen through a gap touch nothing that was seen, but lie within the object.
    axes = box_axes(base)
    low, high = (extreme(joined @ axes.T, axis=0) for extreme in (np.min, np.max))
    local = base.points @ axes.T
    within = np.all((local >= low - 1e-9) & (local <= high + 1e-9), axis=1)
    outside = (np.bincount(group[: len(base)], ~within) > 0)[group[: len(base)]]
    return outside & (np.sum(~outside) >= FEWEST_SURFELS)


def _touching(points: np.ndarray, reach_m: float) -> np.ndarray:
    """A group number per point, shared by points that a chain of short steps joins."""
    pairs = KDTree(points).query_pairs(reach_m, output_type="ndarray")
    return connected_components(coo_array((np.ones(len(pairs), bool), pairs.T), (len(points),) * 2), directed=False)[1]


def _large_planes(surfels: Surfels, thickness_m: float, rng: np.random.Generator) -> list[Plane]:
    rest = surfels[rng.permutation(len(surfels))[:8000]]
    planes: list[Plane] = []
    least = max(0.03 * len(rest), 10)
    while len(planes) < _MOST_PLANES and len(rest) > least:
        trials = [Plane(rest.normals[i], rest.points[i], 2 * thickness_m) for i in rng.integers(len(rest), size=100)]
        plane = max(trials, key=lambda trial: trial.holds(rest).sum())
        for _ in range(8):
            points = rest.points[plane.holds(rest)]
            if len(points) < least:
                return planes
            heights_m = plane.heights_m(points)
            heights_m = np.abs(heights_m - np.median(heights_m))  # medians, since a thin object may lie on the plane
            points = points[heights_m <= np.quantile(heights_m, 0.8)]
            normal = np.linalg.eigh(np.cov(points.T))[1][:, 0]
            plane = Plane(
                normal * np.sign(normal @ plane.normal), points.mean(0), max(6 * np.median(heights_m), thickness_m)
            )
        planes.append(plane)
        rest = rest[~plane.holds(rest)]
    return planes


def _may_be_backdrop(plane: Plane, points: np.ndarray, moved: np.ndarray, capture: Capture) -> bool:
    """What moved is in front of it. A table top may have things below it; a wall has nothing behind."""
    heights_m = plane.heights_m(points) / plane.thickness_m
    is_level = capture.up_slack_rad < UP_UNKNOWN_RAD and _is_floor(plane, capture)
    return bool(np.mean(heights_m[moved] > -1) > 0.9 and (is_level or np.mean(heights_m < -3) < 0.1))


def _is_floor(plane: Plane, capture: Capture) -> bool:
    return bool(plane.normal @ capture.up > np.cos(min(3 * capture.up_slack_rad, 2.0)))


def _clear_of(planes: list[Plane], points: np.ndarray) -> np.ndarray:
    return np.all([plane.heights_m(points) > plane.thickness_m for plane in planes], axis=0)


def _attached(points: np.ndarray, moved: np.ndarray, planes: list[Plane], spacing_m: float) -> np.ndarray:
    """The points of the connected thing, in front of the planes, that holds the most moved surface."""
    clear = _clear_of(planes, points)
    if not (clear & moved).any():
        return points[:0]
    group = _touching(points[clear], 2.2 * spacing_m)
    return points[clear][group == np.argmax(np.bincount(group, moved[clear]))]


def _surrounds(plane: Plane, scene: Surfels, body: np.ndarray, spacing_m: float) -> bool:
    """Whether the plane reaches well past the body on opposite sides, as none of the object's own faces does."""
    angles = np.arange(8) * np.pi / 4
    directions = np.column_stack([np.cos(angles), np.sin(angles)]) @ frame_around(plane.normal)[:2]
    low, high = np.quantile(body @ directions.T, [0.02, 0.98], axis=0)
    width_m = np.median(high - low)
    beyond = scene.points[plane.holds(scene)] @ directions.T > high + 0.05 * width_m
    areas_m2 = beyond.sum(0) * spacing_m**2
    is_wide = areas_m2 > 0.02 * width_m**2
    return bool((is_wide[:4] & is_wide[4:]).any() and beyond.any(1).sum() * spacing_m**2 > 0.3 * width_m**2)

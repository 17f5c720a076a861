"""Finding the object from what moved, and what that is attached to."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.captures.capture import UP_MEASURED_RAD, Capture
from kinetwin.compute import parallel_map
from kinetwin.cutout.hints import Region
from kinetwin.cutout.planes import Plane, is_flat, is_floor, large_planes, may_be_backdrop, surrounds
from kinetwin.cutout.scene import Scene, touching
from kinetwin.errors import NothingMovedError
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.rigid import unit
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.geometry.views import View

_FRAME = 0.15  # of the size of a built-in object's moving parts: how much of the wall around them is kept


def cut_out(
    captures: list[Capture], room: Scene, regions: list[Region], rng: np.random.Generator
) -> list[Capture] | None:
    """Captures that keep only what moved and what is attached to it, within the regions. None if that is all."""
    scene, moved, spacing_m, capture = room.surfels, room.moved, room.spacing_m, captures[0]
    allowed = within(regions, scene.points)
    planes = large_planes(scene[~moved], 1.2 * room.tolerance_m, rng)
    if not (moved := moved & allowed).any():
        raise NothingMovedError(
            "Nothing moved in what --point or --crop chose. `kinetwin inspect` gives the scene's box"
        )
    planes = [
        plane for plane in planes if is_flat(plane, scene) and may_be_backdrop(plane, scene.points, moved, capture)
    ]
    beds = [plane for plane in planes if is_floor(plane, capture) and _lies_flat_on(plane, scene.points[moved])]
    while True:
        body = _attached(room, moved, allowed & _clear_of(planes, scene.points))
        if len(body) > 10 * FEWEST_SURFELS:
            backdrop = [one for one in planes if surrounds(one, scene, scene.points[body], spacing_m / 2**0.5)]
        else:  # the top of a flat object passes for one too
            backdrop = sorted(planes, key=lambda one: -one.width_m)[:-1]
        if len(backdrop) == len(planes):
            break
        planes = backdrop
    if beds and not planes:  # too thin to be told from the floor, so a little of that stays under it
        regions = [*regions, _around(scene.points[moved])]
    if not (planes or regions):
        return None

    floors = [plane for plane in planes if is_floor(plane, capture)]
    if facade := _facade(
        [one for one in planes if not is_floor(one, capture)], scene.points[body], moved[body], spacing_m
    ):
        planes = [plane for plane in planes if plane.normal @ facade.normal < 0.9]
        regions = [*regions, _frame_in(facade, scene.points[moved], capture.up, spacing_m)]
        body = np.flatnonzero(within(regions, scene.points) & _clear_of(planes, scene.points))
    tree = KDTree(scene.points[body])

    def cut(view: View) -> View:
        points, keep = view.points(), view.keep.copy()
        near = _clear_of(planes, points) & np.all(
            (points > tree.mins - spacing_m) & (points < tree.maxes + spacing_m), 1
        )
        near[near] = np.isfinite(tree.query(points[near], distance_upper_bound=1.5 * spacing_m)[0])
        near[near] = within(regions, points[near])
        keep[view.keep] = near
        return replace(view, keep=keep)

    cuts = []
    for one in captures:
        views = parallel_map(cut, one.views)
        cuts.append(
            replace(
                one,
                views=views,
                sensor_views=views if one.sensor_views is one.views else parallel_map(cut, one.sensor_views),
            )
        )
    if floors:
        up, floor = (
            floors[0].normal,
            np.append(floors[0].normal, floors[0].thickness_m - floors[0].normal @ floors[0].origin),
        )
        cuts = [replace(one, up=up, up_slack_rad=UP_MEASURED_RAD, floor=floor) for one in cuts]
    return cuts if all(any(view.keep.any() for view in one.views) for one in cuts) else None


def clutter(base: Surfels, parts: list[Surfels], spacing_m: float, hole_m: float = 0.0) -> np.ndarray:
    """A mask of the base's surfels that only a stray, such as an arm, had joined to the object."""
    points = Surfels.joined([base, *parts]).points
    group = touching(points, 3 * spacing_m, hole_m)
    joined = points[np.isin(group, group[len(base) :])]
    # Shelves seen through a gap touch nothing that was seen, but lie within the object.
    axes = box_axes(base)
    low, high = (extreme(joined @ axes.T, axis=0) for extreme in (np.min, np.max))
    local = base.points @ axes.T
    is_inside = np.all((local >= low - 1e-9) & (local <= high + 1e-9), axis=1)
    outside = (np.bincount(group[: len(base)], ~is_inside) > 0)[group[: len(base)]]
    return outside & (np.sum(~outside) >= FEWEST_SURFELS)


def _lies_flat_on(plane: Plane, moved: np.ndarray) -> bool:
    is_low = np.mean(plane.heights_m(moved) < 3 * plane.thickness_m) > 0.8
    return bool(is_low and plane.width_m > 2 * _size_m(moved))


def _around(moved: np.ndarray) -> Region:
    tree, reach_m = KDTree(moved), _FRAME * _size_m(moved)
    return lambda points: np.isfinite(tree.query(points, distance_upper_bound=reach_m)[0])


def _size_m(points: np.ndarray) -> float:
    return float(np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).max())


def _clear_of(planes: list[Plane], points: np.ndarray) -> np.ndarray:
    return within([plane.is_clear for plane in planes], points)


def within(regions: list[Region], points: np.ndarray) -> np.ndarray:
    return np.all([np.ones(len(points), bool), *(region(points) for region in regions)], axis=0)


def _attached(room: Scene, moved: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The indices of the connected thing, among the allowed points, that holds the most moved surface."""
    if not (allowed & moved).any():
        return np.empty(0, int)
    group = touching(room.surfels.points[allowed], 2.2 * room.spacing_m, room.hole_m)
    return np.flatnonzero(allowed)[group == np.argmax(np.bincount(group, moved[allowed]))]


def _facade(walls: list[Plane], body: np.ndarray, moved: np.ndarray, spacing_m: float) -> Plane | None:
    """The wall that an object is built into: nothing but moving parts stands clear of it, and they reach it."""
    contacts = [np.sum(wall.heights_m(body) < wall.thickness_m + 2 * spacing_m) for wall in walls]
    return walls[np.argmax(contacts)] if any(contacts) and moved.mean() > 0.8 else None


def _frame_in(facade: Plane, moved: np.ndarray, up: np.ndarray, spacing_m: float) -> Region:
    """A box through the wall, a little wider than the moving parts and as deep as they are large."""
    group = touching(moved, 2.2 * spacing_m)
    at_wall = np.bincount(group, np.abs(facade.heights_m(moved)) < facade.thickness_m + 2 * spacing_m)
    moved = moved[at_wall[group] >= min(FEWEST_SURFELS / 2, at_wall.max())]
    sideways = unit(np.cross(up, facade.normal))
    axes = np.array([facade.normal, sideways, np.cross(facade.normal, sideways)])
    low, high = np.quantile(moved @ axes.T, [0.002, 0.998], axis=0)
    size_m = (high - low).max()
    margin_m = max(_FRAME * size_m, 2 * spacing_m)
    low[0] = facade.origin @ facade.normal - size_m
    return lambda points: np.all((points @ axes.T > low - margin_m) & (points @ axes.T < high + margin_m), 1)

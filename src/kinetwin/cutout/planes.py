"""The large planes of a scene, and which of them are its floor and walls."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.captures.capture import UP_UNKNOWN_RAD, Capture
from kinetwin.geometry.rigid import frame_around, unit
from kinetwin.geometry.surfels import Surfels

_MOST_PLANES, _FLAT_COSINE = 8, np.cos(np.radians(10))
_WIDEST_FURNITURE_M = 3.0


@dataclass(frozen=True)
class Plane:
    normal: np.ndarray
    origin: np.ndarray
    thickness_m: float  # how far its own points stray
    width_m: float = 0.0

    def heights_m(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) @ self.normal

    def is_clear(self, points: np.ndarray) -> np.ndarray:
        return self.heights_m(points) > self.thickness_m

    def holds(self, surfels: Surfels) -> np.ndarray:
        return (np.abs(self.heights_m(surfels.points)) < self.thickness_m) & (surfels.normals @ self.normal > 0.8)


def large_planes(surfels: Surfels, thickness_m: float, rng: np.random.Generator) -> list[Plane]:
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
        spread = np.linalg.eigvalsh(np.cov(points.T))[2]
        planes.append(replace(plane, width_m=float(np.sqrt(12 * spread))))
        rest = rest[~plane.holds(rest)]
    return planes


def is_flat(plane: Plane, surfels: Surfels) -> bool:
    """A thick, slanting slab can hold strips of a floor and of shelves, but those face another way than it does."""
    return bool(unit(surfels.normals[plane.holds(surfels)].sum(0)) @ plane.normal > _FLAT_COSINE)


def may_be_backdrop(plane: Plane, points: np.ndarray, moved: np.ndarray, capture: Capture) -> bool:
    """What moved is in front of it. A table top may have things below it, and a row of kitchen units behind it."""
    heights_m = plane.heights_m(points) / plane.thickness_m
    is_level = capture.up_slack_rad < UP_UNKNOWN_RAD and is_floor(plane, capture)
    is_bare = np.mean(heights_m < -3) < 0.1
    return bool(np.mean(heights_m[moved] > -2) > 0.9 and (is_level or is_bare or plane.width_m > _WIDEST_FURNITURE_M))


def is_floor(plane: Plane, capture: Capture) -> bool:
    return bool(plane.normal @ capture.up > np.cos(min(3 * capture.up_slack_rad, 2.0)))


def surrounds(plane: Plane, scene: Surfels, body: np.ndarray, spacing_m: float) -> bool:
    """Whether the plane reaches well past the body on opposite sides, as none of the object's own faces does."""
    angles = np.arange(8) * np.pi / 4
    directions = np.column_stack([np.cos(angles), np.sin(angles)]) @ frame_around(plane.normal)[:2]
    low, high = np.quantile(body @ directions.T, [0.02, 0.98], axis=0)
    width_m = np.median(high - low)
    beyond = scene.points[plane.holds(scene)] @ directions.T > high + 0.05 * width_m
    areas_m2 = beyond.sum(0) * spacing_m**2
    is_wide = areas_m2 > 0.02 * width_m**2
    return bool((is_wide[:4] & is_wide[4:]).any() and beyond.any(1).sum() * spacing_m**2 > 0.3 * width_m**2)

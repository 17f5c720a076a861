"""One state of a scene as evidence: where it has surface, and where it has none."""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.graph import SurfaceGraph
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.rigid import dot, unit
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels

AGREEING_COSINE = 0.75
THICKEST_PANEL = 8  # surfel spacings
_NORMAL_ERROR_RAD, _UNTURNED_COSINE = 0.1, 0.99
_FAINT = 0.05  # a summed difference in brightness


@dataclass(frozen=True)
class Probe:
    """What a state says of surface placed in it. What is neither matched nor contradicted is hidden."""

    target: np.ndarray  # (N,) the state's surfel at the same place, or -1
    gaps_m: np.ndarray  # (N,) from that surfel's plane
    contradicted: np.ndarray  # (N,) bool: a camera looked through it

    @property
    def matched(self) -> np.ndarray:
        return self.target >= 0


class Observation:
    def __init__(self, surfels: Surfels, free_space: FreeSpace, spacing_m: float, tolerance_m: float) -> None:
        self.surfels = surfels
        self.free_space = free_space
        self.spacing_m = spacing_m  # between surfels
        self.tolerance_m = tolerance_m  # how far apart two measurements of one surface may lie
        self.warp_m = 0.0  # how far a whole piece of surface may be bent; measured once states are aligned
        self.index = OrientedIndex(surfels.points, surfels.normals)

    @cached_property
    def graph(self) -> SurfaceGraph:
        return SurfaceGraph.of(self.surfels, self.spacing_m)

    @cached_property
    def grain(self) -> np.ndarray:
        """(N,) -1 to 1: whether each surfel is brighter than the face around it. No change of light alters that."""
        graph, brightness = self.graph, self.surfels.colours.mean(1)
        first, second = graph.first[graph.cosine > 0.9], graph.second[graph.cosine > 0.9]
        steps = brightness[first] - brightness[second]
        return np.tanh((np.bincount(first, steps, graph.size) - np.bincount(second, steps, graph.size)) / _FAINT)

    @cached_property
    def faces(self) -> np.ndarray:
        """(N,) the number of the smooth face that each surfel is on, or 0."""
        graph, surfels, faces = self.graph, self.surfels, np.zeros(len(self.surfels), int)
        steps_m = dot(surfels.points[graph.first] - surfels.points[graph.second], surfels.normals[graph.first])
        is_smooth = graph.smooth_edges() & (np.abs(steps_m) < self.tolerance_m)
        for number, face in enumerate(graph.groups(faces == 0, is_smooth, FEWEST_SURFELS), 1):
            faces[face] = number
        return faces

    @property
    def finest_m(self) -> float:
        """The tightest scale worth fitting at."""
        return max(0.4 * self.tolerance_m, 0.3 * self.warp_m)

    def moved(self, T_new_old: np.ndarray) -> "Observation":
        other = copy.copy(self)  # shares the graph, which no motion changes
        other.surfels, other.free_space = self.surfels.moved(T_new_old), self.free_space.moved(T_new_old)
        other.index = OrientedIndex(other.surfels.points, other.surfels.normals)
        return other

    def coarser(self, spacing_m: float) -> "Observation":
        tolerance_m = max(self.tolerance_m, 0.4 * spacing_m)
        return Observation(self.surfels.merged(spacing_m), self.free_space, spacing_m, tolerance_m)

    def gaps_m(self, points: np.ndarray, normals: np.ndarray, reach_m: float) -> tuple[np.ndarray, np.ndarray]:
        """The nearest surfel that faces the same way, and the distance to its plane; -1 and inf if none is in reach."""
        target = self.index.nearest(points, normals, reach_m, AGREEING_COSINE)
        found, gaps = np.flatnonzero(target >= 0), np.full(len(target), np.inf)
        between = unit(normals[found] + self.surfels.normals[target[found]])  # exact on a curved surface too
        gaps[found] = np.abs(dot(points[found] - self.surfels.points[target[found]], between))
        return target, gaps

    def other_faces(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Return the surfel that is back to back with each placed one, as a panel's two faces are, or -1."""
        target = self.index.nearest(points, -normals, THICKEST_PANEL * self.spacing_m, AGREEING_COSINE)
        offsets = points - self.surfels.points[target]
        thickness_m = dot(offsets, normals)
        is_behind = (thickness_m > -self.tolerance_m) & (
            dot(offsets, offsets) - thickness_m**2 < (2 * self.spacing_m) ** 2
        )
        return np.where(is_behind, target, -1)

    def slides_along(self, surfels: Surfels, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Return which surfels stay in their own plane when they are placed so."""
        offsets = points - surfels.points
        allowed_m = self.tolerance_m + _NORMAL_ERROR_RAD * np.sqrt(dot(offsets, offsets))
        return (np.abs(dot(offsets, normals)) < allowed_m) & (dot(normals, surfels.normals) > _UNTURNED_COSINE)

    def is_empty_at(self, points: np.ndarray, normals: np.ndarray, slack_m: float = 0.0) -> np.ndarray:
        return self.free_space.contains(points, normals, 1.5 * self.tolerance_m + slack_m)

    def probe(self, points: np.ndarray, normals: np.ndarray, slack_m: float = 0.0) -> Probe:
        """`slack_m` forgives a placement that is only rough."""
        target, gaps = self.gaps_m(points, normals, 1.2 * self.spacing_m + self.tolerance_m + slack_m)
        unmatched = gaps > self.tolerance_m + slack_m
        target[unmatched] = -1
        contradicted = np.zeros(len(points), bool)
        contradicted[unmatched] = self.is_empty_at(points[unmatched], normals[unmatched], slack_m)
        return Probe(target, gaps, contradicted)

"""What is believed of a mechanism before any evidence. Priors also hold what the evidence leaves free."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.geometry.rigid import frame_around
from kinetwin.geometry.trajectories import inverses
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.equations import Equations, Term

_LENS_TIGHTENING = 8  # against errors of a pixel, since sightings are far from independent
_EDGE_STD_RAD, _OFF_EDGE_RAD = {"revolute": np.radians(2), "prismatic": np.radians(1)}, np.radians(12)


class Prior:
    def cost(self, mechanism: Mechanism) -> float:
        return 0.0

    def blocks(self, mechanism: Mechanism) -> Sequence[Term]:
        return ()


@dataclass(frozen=True)
class ExpectedLens(Prior):
    """The focal length is near the one that was expected."""

    std: float  # of its logarithm

    def add_to(self, equations: Equations) -> None:
        stiffness = (_LENS_TIGHTENING / self.std) ** 2
        equations.add(equations.parameters.lens, np.array([stiffness]), stiffness * np.log(equations.mechanism.zoom))

    def cost(self, mechanism: Mechanism) -> float:
        return float(_LENS_TIGHTENING * np.log(mechanism.zoom) / self.std) ** 2


@dataclass(frozen=True)
class GivenPoses(Prior):
    """The cameras are near where they were recorded."""

    T_camera_base: np.ndarray  # (T, 4, 4)
    stiffness: float  # against a turn of one radian
    depth_m: float  # a shift of so much is as bad as that turn

    def add_to(self, equations: Equations) -> None:
        if (columns := equations.parameters.cameras.ravel()).size:
            stiffness, offsets = self._weighed(equations.mechanism)
            equations.add(columns, stiffness, stiffness * offsets)

    def cost(self, mechanism: Mechanism) -> float:
        stiffness, offsets = self._weighed(mechanism)
        return float(stiffness @ offsets**2)

    def _weighed(self, mechanism: Mechanism) -> tuple[np.ndarray, np.ndarray]:
        changes = mechanism.T_camera_base @ inverses(self.T_camera_base)
        offsets = np.column_stack([Rotation.from_matrix(changes[:, :3, :3]).as_rotvec(), changes[:, :3, 3]])
        return np.tile(self.stiffness * np.repeat([1, self.depth_m**-2], 3), len(changes)), offsets.ravel()


@dataclass(frozen=True)
class SteadySpeeds(Prior):
    """A joint keeps its speed from one state to the next."""

    stiffnesses: Sequence[float]  # per link, against a unit of acceleration
    is_on: bool = True  # if not, it only damps

    def add_to(self, equations: Equations) -> None:
        bends = np.diff(np.eye(len(equations.mechanism.T_camera_base)), 2, axis=0)
        links, columns = equations.mechanism.links, equations.parameters.values
        for link, own, stiffness in zip(links, columns, self.stiffnesses, strict=True):
            hessian = self.is_on * stiffness * bends.T @ bends
            # The second addend only damps, or a hidden part would be drawn into a spline.
            equations.add(own, hessian + stiffness * np.eye(len(own)), hessian @ link.travels)

    def cost(self, mechanism: Mechanism) -> float:
        bends = [np.sum(np.diff(link.travels, 2) ** 2) for link in mechanism.links]
        return self.is_on * float(np.dot(self.stiffnesses, bends))


@dataclass(frozen=True)
class AlongEdges(Prior):
    """An axis leans towards the nearest of its parent's edges, unless it plainly follows none."""

    edges: Sequence[np.ndarray | None]  # per link, rows of unit vectors
    weights: Sequence[float]  # per link: what one independent residual of the noise's size costs

    def add_to(self, equations: Equations) -> None:
        links, columns = equations.mechanism.links, equations.parameters.axes
        for link, own, edges, weight in zip(links, columns, self.edges, self.weights, strict=True):
            if edges is not None:
                axis = link.joint.axis
                tilt = frame_around(axis)[:2] @ np.cross(max((*edges, *-edges), key=axis.dot), axis)
                stiffness = weight / _EDGE_STD_RAD[link.joint.type] ** 2 / (1 + (tilt @ tilt / _OFF_EDGE_RAD**2) ** 2)
                equations.add(own[:2], np.full(2, stiffness), stiffness * tilt)


@dataclass(frozen=True)
class HeldValues(Prior):
    """In some states a joint's value hardly changes. It follows the evidence, whose stiffest value it matches."""

    is_held: Sequence[np.ndarray]  # per link, (T,) bool

    def add_to(self, equations: Equations) -> None:
        for columns, is_held in zip(equations.parameters.values, self.is_held, strict=True):
            equations.add(columns, is_held * equations.stiffness[columns].max(), 0)


@dataclass(frozen=True)
class Inertia(Prior):
    """Every parameter resists change. One camera leaves the world and its scale free, and a still one much more."""

    stiffness: float

    def add_to(self, equations: Equations) -> None:
        size = equations.parameters.size
        equations.add(np.arange(size), np.full(size, self.stiffness), 0)

"""A mechanism as a vector of parameters, and how each of them moves a body in each state."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kinetwin.geometry.rectangles import RECTANGLE_FREEDOMS
from kinetwin.geometry.trajectories import adjoints, twisted
from kinetwin.kinematics.mechanism import Mechanism

_AXIS_FREEDOMS = {"revolute": 4, "prismatic": 2}  # two tilts and, for a hinge, two shifts


@dataclass(frozen=True)
class Free:
    """What may change besides the joints' axes, pivots and values, and the parts' faces."""

    cameras: bool = False
    lens: bool = False


JOINTS_ONLY = Free()


@dataclass(frozen=True)
class Jacobian:
    """The slopes of a body's twist in each state's camera, and then of the zoom's logarithm.

    A state depends on a few parameters of its own, and on a few that all states share.
    """

    slopes: np.ndarray  # (T, 7, K + G)
    own_columns: np.ndarray  # (T, K)
    shared_columns: np.ndarray  # (G,)

    @property
    def columns(self) -> np.ndarray:
        """The parameters that move the body, in the order that `gathered` gives."""
        return np.concatenate([self.own_columns.ravel(), self.shared_columns])

    def gathered(self, values: np.ndarray) -> np.ndarray:
        """Return (..., T K + G), from (..., T, K + G) values for each state's slopes."""
        own, shape = self.own_columns.shape[1], (*values.shape[:-2], self.own_columns.size)
        return np.concatenate([values[..., :own].reshape(shape), values[..., own:].sum(-2)], -1)

    def of_twists(self) -> sparse.csr_array:
        """Return the slopes of the twists alone, as a matrix of (6 T, T K + G)."""
        own, twists = self.own_columns.shape[1], self.slopes[:, :6]
        shared = sparse.csr_array(twists[..., own:].reshape(6 * len(twists), -1))
        return sparse.hstack([block_diagonal(twists[..., :own]), shared], format="csr") if own else shared


class Parameters:
    """Where each free quantity of a mechanism is in the vector."""

    def __init__(self, mechanism: Mechanism, free: Free) -> None:
        states, self.size = len(mechanism.T_camera_base), 0
        self.cameras = self._next(states * 6 * free.cameras).reshape(states, -1)
        self.values = [self._next(states) for _ in mechanism.links]
        self.axes = [self._next(_AXIS_FREEDOMS[link.joint.type]) for link in mechanism.links]
        self.faces = [self._next(RECTANGLE_FREEDOMS * bool(link.face)) for link in mechanism.links]
        self.lens = self._next(int(free.lens))

    def stepped(self, mechanism: Mechanism, step: np.ndarray) -> Mechanism:
        links = [
            replace(
                link,
                joint=link.joint.stepped(np.append(0, step[axis])),
                travels=link.travels + step[values],
                face=link.face and link.face.stepped(step[face]),
            )
            for link, values, axis, face in zip(mechanism.links, self.values, self.axes, self.faces, strict=True)
        ]
        cameras = twisted(mechanism.T_camera_base, step[self.cameras]) if self.cameras.size else mechanism.T_camera_base
        zoom = float(mechanism.zoom * np.exp(step[self.lens].sum()))
        return replace(mechanism, T_camera_base=cameras, links=links, zoom=zoom)

    def jacobian(self, mechanism: Mechanism, body: int) -> Jacobian:
        joints = mechanism.joints_under(body)
        own = np.column_stack([self.cameras, *(self.values[joint] for joint in joints)])
        shared = np.concatenate([*(self.axes[joint] for joint in joints), self.lens])
        slopes, value, axis = np.zeros((len(own), 7, own.shape[1] + len(shared))), self.cameras.shape[1], own.shape[1]
        slopes[:, :value, :value] = np.eye(value)
        for link in (mechanism.links[joint] for joint in joints):
            twists = adjoints(mechanism.poses[link.parent]) @ link.joint.twists_at_each(link.travels)
            slopes[:, :6, value], slopes[:, :6, axis : axis + twists.shape[2] - 1] = twists[..., 0], twists[..., 1:]
            value, axis = value + 1, axis + twists.shape[2] - 1
        slopes[:, 6, axis:], slopes[np.isnan(slopes)] = 1, 0  # no evidence is in a state that has no pose
        return Jacobian(slopes, own, shared)

    def _next(self, count: int) -> np.ndarray:
        self.size += count
        return np.arange(self.size - count, self.size)


def block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    return sparse.bsr_array((np.ascontiguousarray(blocks), np.arange(len(blocks)), np.arange(len(blocks) + 1))).tocsr()

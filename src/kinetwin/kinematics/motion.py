"""The ways in which a rigid body can have moved: about a hinge, along a slide, or freely."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol, Self

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import adjoints

JointType = Literal["revolute", "prismatic"]
OTHER_TYPE: dict[JointType, JointType] = {"revolute": "prismatic", "prismatic": "revolute"}
_TWISTS = {"revolute": (2, 0, 1, 3, 4), "prismatic": (5, 0, 1)}  # in a frame on the axis: the travel's, then the axis's
_PARALLEL_COSINE = np.cos(np.radians(10))


class Motion(Protocol):
    """A rigid transform with a few parameters, as Gauss-Newton needs it."""

    @property
    def T(self) -> np.ndarray: ...

    def twists(self) -> np.ndarray:
        """(6, K): the twist that each parameter applies on the left of `T`."""

    def stepped(self, step: np.ndarray) -> Self: ...


@dataclass(frozen=True)
class FreeMotion:
    T: np.ndarray
    centre: np.ndarray  # steps turn about this point, near the body, to keep them well conditioned

    def twists(self) -> np.ndarray:
        return rigid.adjoint(rigid.transform(translation=self.centre))

    def stepped(self, step: np.ndarray) -> "FreeMotion":
        return replace(self, T=rigid.transform(translation=step[3:]) @ rigid.turn_about(self.centre, step[:3]) @ self.T)


@dataclass(frozen=True)
class JointMotion:
    type: JointType
    axis: np.ndarray  # (3,) unit
    pivot: np.ndarray  # (3,) a point on the axis, near the body
    travel: float  # radians or metres

    @cached_property
    def T(self) -> np.ndarray:
        return joint_transform(self.type, self.axis, self.pivot, self.travel)

    def at_each(self, travels: np.ndarray) -> np.ndarray:
        """(T, 4, 4): the transform at each travel. NaN gives NaN."""
        values, twist = travels[:, None, None], np.zeros((4, 4))
        if self.type == "prismatic":
            twist[:3, 3] = self.axis
            return np.asarray(np.eye(4) + values * twist)
        twist[:3, :3] = rigid.skew(self.axis)
        twist[:3, 3] = -twist[:3, :3] @ self.pivot
        return np.asarray(np.eye(4) + np.sin(values) * twist + 2 * np.sin(values / 2) ** 2 * (twist @ twist))

    def twists_at_each(self, travels: np.ndarray) -> np.ndarray:
        """(T, 6, K): `twists` at each travel."""
        at_pivot, (own, *of_axis) = self._at_pivot(), _TWISTS[self.type]
        moved = (np.eye(6) - adjoints(self.at_each(travels))) @ at_pivot[:, of_axis]
        return np.concatenate([np.broadcast_to(at_pivot[:, own, None], (len(travels), 6, 1)), moved], 2)

    def scaled(self, share: float) -> "JointMotion":
        return replace(self, travel=share * self.travel)

    def moved(self, T_new_old: np.ndarray) -> "JointMotion":
        """The same motion, described in another frame."""
        return replace(self, axis=rigid.rotate(T_new_old, self.axis), pivot=rigid.apply(T_new_old, self.pivot))

    def beside(self, point: np.ndarray) -> "JointMotion":
        """The same motion with its pivot as near to `point` as can be."""
        offset = point - self.pivot
        return replace(self, pivot=self.pivot + self.axis * (offset @ self.axis) if self.type == "revolute" else point)

    def is_leading(self, points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Which bits of surface move across their own plane. The others slide along it, and fit any travel."""
        heading = self.axis if self.type == "prismatic" else rigid.unit((points - self.pivot) @ rigid.skew(self.axis))
        return np.abs(rigid.dot(heading, normals)) > 0.5

    def track_coordinates(self, points: np.ndarray) -> np.ndarray:
        """(N, 3): two lengths that the motion leaves unchanged, then the one coordinate that it adds its travel to."""
        local = (points - self.pivot) @ rigid.frame_around(self.axis).T
        if self.type == "prismatic":
            return local
        x, y, z = local.T
        return np.column_stack([np.hypot(x, y), z, np.arctan2(y, x)])

    def twists(self) -> np.ndarray:
        """Parameters: travel, two tilts of the axis and, for a hinge, two shifts of it."""
        at_pivot, (own, *of_axis) = self._at_pivot(), _TWISTS[self.type]
        # Moving the axis by a twist x makes the transform exp(x) T exp(-x).
        return np.column_stack([at_pivot[:, own], (np.eye(6) - rigid.adjoint(self.T)) @ at_pivot[:, of_axis]])

    def _at_pivot(self) -> np.ndarray:
        return rigid.adjoint(rigid.transform(rigid.frame_around(self.axis).T, self.pivot))

    def stepped(self, step: np.ndarray) -> "JointMotion":
        across = rigid.frame_around(self.axis)[:2]
        axis = rigid.unit(rigid.rotation(step[1:3] @ across) @ self.axis)
        if self.type == "prismatic":
            return JointMotion(self.type, axis, self.pivot, float(self.travel + step[0]))
        angle = (self.travel + step[0] + np.pi) % (2 * np.pi) - np.pi
        return JointMotion(self.type, axis, self.pivot + step[3:] @ across, float(angle))


def slide_alike(own: JointMotion, other: JointMotion) -> bool:
    """Return whether both are slides, along nearly one direction."""
    return own.type == other.type == "prismatic" and bool(abs(own.axis @ other.axis) > _PARALLEL_COSINE)


def joint_transform(joint_type: JointType, axis: np.ndarray, pivot: np.ndarray, value: float) -> np.ndarray:
    if joint_type == "revolute":
        return rigid.turn_about(pivot, axis * value)
    return rigid.transform(translation=axis * value)


def nearest_joint_motion(joint_type: JointType, T: np.ndarray, centre: np.ndarray) -> JointMotion:
    """The motion of a given type that moves a body around `centre` most nearly as `T` does."""
    shift = rigid.apply(T, centre) - centre
    direction = rigid.unit(shift) if shift.any() else np.array([0.0, 0, 1])
    if joint_type == "prismatic":
        return JointMotion(joint_type, direction, centre, float(np.linalg.norm(shift)))
    turn = Rotation.from_matrix(T[:3, :3]).as_rotvec()
    if np.linalg.norm(turn) < 1e-3:  # a slide is a slight turn about a distant hinge
        turn = 1e-3 * rigid.frame_around(direction)[0]
    axis, angle = rigid.unit(turn), float(np.linalg.norm(turn))
    chord = shift - axis * (shift @ axis)
    return JointMotion(joint_type, axis, centre + (chord + np.cross(axis, chord) / np.tan(angle / 2)) / 2, angle)

"""Parts joined into a tree. Everything is described in the model's frame with all joints at zero."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from kinetwin.geometry.rigid import apply, rotate, unit
from kinetwin.kinematics.motion import JointType, joint_transform

Vector = tuple[float, float, float]
Key = TypeVar("Key")

_WEAK_AXIS_STD_DEG = 3


class Support(BaseModel):
    """How well the data determine a joint."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    matched_share: float  # how closely the evidence for it fits, 0 to 1
    type_margin: float  # how much worse the other type of joint scores, up to 2
    is_weak: bool
    axis_std_deg: float | None = None  # of its direction
    pivot_std_m: float | None = None  # of a hinge's place beside its part
    worth: float | None = None  # what it alone explains, as a multiple of its price
    doubts: tuple[str, ...] = ()  # what speaks against it

    def with_deviations(self, axis_std_rad: float, pivot_std_m: float | None) -> "Support":
        axis_std_deg = float(f"{min(np.degrees(axis_std_rad), 90):.3g}")
        pivot_std_m = None if pivot_std_m is None else float(f"{pivot_std_m:.3g}")
        return self.model_copy(update={"axis_std_deg": axis_std_deg, "pivot_std_m": pivot_std_m})

    def weak_if_uncertain(self) -> "Support":
        return self.weakened("its axis is uncertain") if (self.axis_std_deg or 0) > _WEAK_AXIS_STD_DEG else self

    def weakened(self, reason: str) -> "Support":
        return self.model_copy(update={"is_weak": True, "doubts": (*self.doubts, reason)})

    def scaled(self, scale: float) -> "Support":
        return self.model_copy(update={"pivot_std_m": self.pivot_std_m and scale * self.pivot_std_m})

    def of_other_type(self) -> "Support":
        other = Support(matched_share=self.matched_share, type_margin=-self.type_margin, is_weak=False)
        return other.weakened("the other type of joint scores better") if self.type_margin >= 0 else other


UNJUDGED = Support(matched_share=0, type_margin=0, is_weak=True)


class OtherFit(BaseModel):
    """The best joint of the other type for the same data."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    axis: Vector
    origin: Vector
    values: list[float]  # per state
    support: Support | None = None


class Joint(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    type: JointType
    parent: str
    child: str
    axis: Vector  # unit
    origin: Vector  # a point on the axis, metres
    lower: float  # radians or metres
    upper: float
    support: Support | None = None  # None for a joint that was designed, not measured
    other_fit: OtherFit | None = None

    def moved(self, T: np.ndarray) -> "Joint":
        """Its axis and origin, in another frame."""
        axis, origin = unit(rotate(T, np.array(self.axis))), apply(T, np.array(self.origin))
        return self.model_copy(update={"axis": tuple(axis.tolist()), "origin": tuple(origin.tolist())})


def subtree(top: Key, children_and_parents: Iterable[tuple[Key, Key]]) -> list[Key]:
    """A part and all that it carries. Parents come before children."""
    parts = [top]
    for child, parent in children_and_parents:
        if parent in parts:
            parts.append(child)
    return parts


def pose_parts(root: str, joints: Sequence[Joint], values: Mapping[str, float]) -> dict[str, np.ndarray]:
    """Per part, the transform from where it is at zero to where `values` put it. Parents come before children."""
    poses = {root: np.eye(4)}
    for joint in joints:
        own = joint_transform(joint.type, np.array(joint.axis), np.array(joint.origin), values.get(joint.name, 0.0))
        poses[joint.child] = poses[joint.parent] @ own
    return poses

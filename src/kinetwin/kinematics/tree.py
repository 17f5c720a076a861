"""Parts joined into a tree. Everything is described in the model's frame with all joints at zero."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from kinetwin.kinematics.motion import JointType, joint_transform

Vector = tuple[float, float, float]
Key = TypeVar("Key")


class Support(BaseModel):
    """How well the data determine a joint."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    matched_share: float  # of the part's surface, in the state that shows less of it, found again in the other
    type_margin: float  # how much worse the other joint type fits, 0 to 2
    is_weak: bool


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

"""A twin's joints against the truth."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.kinematics.motion import JointType
from kinetwin.kinematics.tree import Joint
from kinetwin.twin.model import Twin

_SAMPLES = 3000


@dataclass(frozen=True)
class JointError:
    found: str  # the twin's name for the joint
    type: JointType
    axis_deg: float
    pivot_m: float | None  # from the true hinge, beside its part, to the found axis
    travel: float  # radians or metres, from the first state, averaged over the others


def compare_joints(twin: Twin, truth: Twin) -> dict[str, JointError | None]:
    """Per true joint, its errors; None if the twin has no such part, or gives it another type or parent."""
    found, wanted = _surfaces(twin), _surfaces(truth)
    nearest = KDTree(np.concatenate(found))
    votes = np.array([np.bincount(nearest.query(points)[1] // _SAMPLES, minlength=len(found)) for points in wanted])
    rows, columns = linear_sum_assignment(votes[1:, 1:], maximize=True)
    pairs = {
        truth.joints[row].child: twin.joints[column]
        for row, column in zip(rows, columns, strict=True)
        if votes[row + 1, column + 1] > 0.25 * _SAMPLES
    }
    names = {truth.base: twin.base} | {child: joint.child for child, joint in pairs.items()}

    errors: dict[str, JointError | None] = {}
    for true, surface in zip(truth.joints, wanted[1:], strict=True):
        joint = pairs.get(true.child)
        if joint is None or joint.type != true.type or joint.parent != names.get(true.parent):
            errors[true.name] = None
            continue
        (axis, origin, travel), (true_axis, true_origin, true_travel) = _in_world(twin, joint), _in_world(truth, true)
        hinge = true_origin + true_axis * ((surface.mean(0) - true_origin) @ true_axis)
        errors[true.name] = JointError(
            joint.name,
            joint.type,
            float(np.degrees(np.arcsin(rigid.length(np.cross(axis, true_axis)).clip(max=1)))),
            float(rigid.distance_to_line(hinge, origin, axis)) if joint.type == "revolute" else None,
            float(np.abs(np.sign(axis @ true_axis) * travel - true_travel).mean()),
        )
    return errors


def _surfaces(twin: Twin) -> list[np.ndarray]:
    """Points on the base and on each joint's part, in the world at the first state."""
    meshes, rng = twin.posed(twin.states[0]), np.random.default_rng(0)
    names = [twin.base, *(joint.child for joint in twin.joints)]
    return [rigid.apply(twin.world_from_model, meshes[name].surfels(_SAMPLES, rng).points) for name in names]


def _in_world(twin: Twin, joint: Joint) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Axis and origin at the first state, and the travel from there."""
    T = twin.world_from_model @ twin.poses(twin.states[0])[joint.parent]
    values = np.array([state[joint.name] for state in twin.states])
    return rigid.rotate(T, np.array(joint.axis)), rigid.apply(T, np.array(joint.origin)), values[1:] - values[0]

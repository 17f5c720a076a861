"""A twin's joints against the true ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.evaluation.pairing import Pairing, points_on
from kinetwin.geometry import rigid
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.kinematics.tree import Joint
from kinetwin.model.twin import Twin

Fault = Literal["missing", "extra", "wrong type", "wrong parent"]


@dataclass(frozen=True)
class JointError:
    """A joint with a fault gets a right angle, the object's size, and the whole of its travel."""

    true: str | None  # None for an extra joint
    found: str | None  # None for a missing one
    type: JointType
    fault: Fault | None
    axis_deg: float
    pivot_m: float | None  # from the true hinge, beside its part, to the found axis. None for a slide
    line_gap_m: float | None  # the papers' measure, between the two whole lines. It is 0 wherever they cross
    travel: float  # radians or metres, in how far it went from the first state, averaged over the others
    motion: float  # the papers' measure: likewise, but between the two rigid motions, so the axis's error is in it


def compare_joints(pairing: Pairing) -> list[JointError]:
    """One for each true joint, and then one for each that only the twin has."""
    twin, truth, errors = pairing.twin, pairing.truth, []
    by_child = {joint.child: joint for joint in twin.joints}
    for true in truth.joints:
        joint, wanted = by_child.pop(pairing.parts.get(true.child, ""), None), _travels(truth, true)
        if joint is None:
            errors.append(_faulty("missing", true.name, None, true.type, wanted, truth.size_m))
        elif joint.type != true.type:
            errors.append(_faulty("wrong type", true.name, joint.name, true.type, wanted, truth.size_m))
        elif joint.parent != pairing.parts.get(true.parent):
            errors.append(_faulty("wrong parent", true.name, joint.name, true.type, wanted, truth.size_m))
        else:
            errors.append(_measured(pairing, joint, true))
    return errors + [
        _faulty("extra", None, joint.name, joint.type, _travels(twin, joint, pairing.scale), truth.size_m)
        for joint in by_child.values()
    ]


def line_gap(origin: np.ndarray, axis: np.ndarray, other_origin: np.ndarray, other_axis: np.ndarray) -> float:
    across = np.cross(axis, other_axis)
    if rigid.length(across) < 1e-6:
        return float(rigid.distance_to_line(other_origin, origin, axis))
    return float(abs(rigid.unit(across) @ (other_origin - origin)))


def _measured(pairing: Pairing, joint: Joint, true: Joint) -> JointError:
    twin, truth = pairing.twin, pairing.truth
    true_poses = truth.poses(truth.states[0])
    own = _placed(joint, pairing.T_truth_twin @ twin.poses(twin.states[0])[joint.parent])
    wanted = _placed(true, true_poses[true.parent])
    travels, true_travels = _travels(twin, joint, pairing.scale), _travels(truth, true)
    gaps = wanted.at_each(-true_travels) @ own.at_each(travels)

    axis_deg = float(np.degrees(np.arcsin(rigid.length(np.cross(own.axis, wanted.axis)).clip(max=1))))
    travel = float(np.abs(np.sign(own.axis @ wanted.axis) * travels - true_travels).mean())
    if true.type == "prismatic":
        pivot_m, gap_m, motions = None, None, rigid.length(gaps[:, :3, 3])
    else:
        middle = rigid.apply(true_poses[true.child], points_on(truth.parts[true.child], 3000).mean(0))
        pivot_m = float(rigid.distance_to_line(wanted.beside(middle).pivot, own.pivot, own.axis))
        gap_m = line_gap(own.pivot, own.axis, wanted.pivot, wanted.axis)
        motions = Rotation.from_matrix(gaps[:, :3, :3]).magnitude()
    return JointError(true.name, joint.name, true.type, None, axis_deg, pivot_m, gap_m, travel, float(motions.mean()))


def _faulty(
    fault: Fault, true: str | None, found: str | None, kind: JointType, travels: np.ndarray, size_m: float
) -> JointError:
    gap_m, travel = size_m if kind == "revolute" else None, float(np.abs(travels).mean())
    return JointError(true, found, kind, fault, 90.0, gap_m, gap_m, travel, travel)


def _placed(joint: Joint, T: np.ndarray) -> JointMotion:
    placed = joint.moved(T)
    return JointMotion(joint.type, np.array(placed.axis), np.array(placed.origin), 0.0)


def _travels(twin: Twin, joint: Joint, scale: float = 1.0) -> np.ndarray:
    values = np.array([state.get(joint.name, 0.0) for state in twin.states])
    return (values[1:] - values[0]) * (scale if joint.type == "prismatic" else 1)

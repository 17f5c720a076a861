"""Whether a joint sits where one could."""

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.rigid import distance_to_line
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.motion import JointMotion

NEARLY_PARALLEL = np.cos(np.radians(10))  # for a slide that few tracks see


def is_mounted(joint: JointMotion, travels: np.ndarray, part: np.ndarray, parent: np.ndarray, slack: float = 1) -> bool:
    """Whether a hinge passes the parent beside the part, or a slide brings them together. A shoulder does not."""
    if not (len(part) and len(parent)):
        return False
    size_m, nearest = slack * np.ptp(part, axis=0).max(), KDTree(parent, balanced_tree=False)
    if joint.type == "prismatic":
        ends = paths(joint.at_each(np.array([np.nanmin(travels), np.nanmax(travels)])), part[::10])
        return bool(nearest.query(ends)[0].min() < 0.7 * size_m)
    radii_m, heights_m = distance_to_line(part, joint.pivot, joint.axis), (part - joint.pivot) @ joint.axis
    line = joint.pivot + np.outer(np.linspace(heights_m.min(), heights_m.max(), 20), joint.axis)
    return bool(radii_m.min() < size_m and nearest.query(line)[0].min() < 0.4 * size_m)


def touches(part: np.ndarray, parent: np.ndarray) -> bool:
    """Roughly, since both are sparse samples."""
    return bool(len(part) and len(parent) and KDTree(parent).query(part)[0].min() < 0.5 * np.ptp(parent, axis=0).max())


def slide_alike(own: JointMotion, other: JointMotion, cosine: float = 0.9) -> bool:
    """Any drawer slides against its neighbour as well as against the base."""
    return own.type == other.type == "prismatic" and abs(own.axis @ other.axis) > cosine

"""Telling a part from the arm that moves it."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.rigid import distance_to_line
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.motion import JointMotion
from kinetwin.registration.overlap import DepthMap
from kinetwin.videos.labelling import STRAY, Labels

_MARGIN = 0.07  # of the picture. Many sensors have no depth that near its border
_FLAT_SHARE, _NARROW_RAD = 0.3, 0.1  # of a region that faces one way, and its width as the camera sees it
_LEAST_LIMB_SHARE = 0.003  # of the picture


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


def is_limb(region: np.ndarray, labels: Labels, surface: DepthMap) -> bool:
    """Whether some of a keyframe's grid reaches in from the border of the picture, and is narrow or round."""
    if np.abs((np.argwhere(region) + 0.5) / region.shape - 0.5).max() < 0.5 - _MARGIN:
        return False
    width_px = 2 * labels.stride * cv2.distanceTransform(np.pad(region, 1).view(np.uint8), cv2.DIST_L2, 3).max()
    normals = surface.normals[labels.pixels(region)]
    return bool(
        width_px < _NARROW_RAD * surface.view.camera.fx or commonest_direction(normals)[1] < _FLAT_SHARE * len(normals)
    )


def is_mostly_limb(labels: Mapping[int, Labels], label: int, maps: Sequence[DepthMap]) -> bool:
    regions = {frame: own.grid == label for frame, own in labels.items() if (own.grid == label).any()}
    weights = np.sqrt([region.sum() for region in regions.values()])
    return bool(
        weights @ [is_limb(region, labels[frame], maps[frame]) for frame, region in regions.items()]
        > 0.6 * weights.sum()
    )


def limbs(labels: Labels, surface: DepthMap) -> np.ndarray:
    """A mask of the grid: the strays that are arms."""
    _, pieces, stats, _ = cv2.connectedComponentsWithStats((labels.grid == STRAY).view(np.uint8), connectivity=4)
    large = np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > _LEAST_LIMB_SHARE * pieces.size) + 1
    return np.isin(pieces, [piece for piece in large if is_limb(pieces == piece, labels, surface)])

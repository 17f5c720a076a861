"""Carrying a part by depth alone, through the keyframes in which no track follows it.

With its joint known a part has one freedom, so every value is tried in every keyframe, and the best path is taken.
"""

import numpy as np
from scipy.ndimage import distance_transform_edt

from kinetwin.compute import lean_kernel, parallel_map
from kinetwin.geometry.observation import AGREEING_COSINE
from kinetwin.geometry.rigid import distance_to_line
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.viterbi import best_path
from kinetwin.registration.equations import contrast_at, placed
from kinetwin.registration.overlap import gap_at
from kinetwin.videos.labels.depth_frames import DepthFrames, is_seen_through, likeness
from kinetwin.videos.labels.labelling import ARM, STRAY, Labels

_MOST_VALUES, _MOST_SPOTS = 400, 400
_THICKEST = 8  # tolerances: of a panel that turns its back
_EDGE_ON_COSINE = 0.25
# A spot scores by lying on surface that has moved, on its like, just behind moved surface, or edge-on in it.
_MOVED_WORTH, _ALIKE_WORTH, _BACK_WORTH, _EDGE_ON_WORTH, _REFUTED = 0.7, 0.4, 0.6, 0.5, 2.0
_TRACKED_WORTH = 1.0
_BY_CHANCE = 0.05  # what a hidden part scores on its neighbours' rims. Over many keyframes, that would draw it along
_PER_STEP, _PER_SQUARED_STEP = 0.01, 0.002
_IDLE_PRICE = 4
_USUAL_SPEED = 2  # steps a keyframe. A part that is tracked going faster pays less for going on so


def followed(
    depths: DepthFrames,
    changes: list[Labels],
    spots: np.ndarray,
    joint: JointMotion,
    travels: np.ndarray,
    T_camera_parent: np.ndarray,
) -> np.ndarray:
    """The travels without their NaN. `spots` are the part's at travel 0, and `changes` have what moved as strays."""
    spots = spots[:: 1 + len(spots) // _MOST_SPOTS]
    lever_m = (
        np.quantile(distance_to_line(spots[:, :3], joint.pivot, joint.axis), 0.9) if joint.type == "revolute" else 1
    )
    reach = 2.2 if joint.type == "revolute" else 0.5 * depths.depth_m
    low, high = np.nanmin(travels) - reach, np.nanmax(travels) + reach
    step = max(min(depths.tolerance_m / lever_m, reach / 20), (high - low) / _MOST_VALUES)
    values = np.arange(low, high, step)
    transforms = joint.at_each(values)

    def scored(frame: int) -> np.ndarray:
        surface, change = depths.maps[frame].arrays, changes[frame]
        poses = T_camera_parent[frame] @ transforms
        totals = np.zeros(len(poses))
        _add_scores(totals, spots, poses, *surface, change.grid, change.stride, depths.tolerance)
        return totals / len(spots) - np.clip(totals / len(spots), 0, _BY_CHANCE)

    steps_off = np.nan_to_num((values - travels[:, None]) / step, nan=np.inf)
    scores = np.array(parallel_map(scored, range(len(travels)))) + _TRACKED_WORTH / (1 + (steps_off / 2) ** 2)
    speeds = np.nan_to_num(np.abs(np.diff(travels))) / step
    # A part that moved while hidden most likely did so just before or after it was seen moving.
    idle = distance_transform_edt(speeds <= 0.3 * speeds.max()) / len(speeds)
    strides = np.arange(len(values)) / max(np.quantile(speeds, 0.95) / _USUAL_SPEED, 1)
    prices = _PER_SQUARED_STEP * strides**2 + _PER_STEP * np.outer(1 + _IDLE_PRICE * idle, strides)
    path = values[best_path(scores, prices)]
    return np.where(np.abs(path - travels) < 3 * step, travels, path)


@lean_kernel
def _add_scores(
    scores: np.ndarray,
    spots: np.ndarray,
    poses: np.ndarray,
    lens: np.ndarray,
    depth: np.ndarray,
    normals: np.ndarray,
    contrast: np.ndarray,
    clear: np.ndarray,
    changes: np.ndarray,
    stride: int,
    tolerance: float,
) -> None:
    for k in range(len(poses)):
        for i in range(len(spots)):
            x, y, z, nx, ny, nz = placed(poses[k], spots[i])
            row, column, gap = gap_at(x, y, z, lens, depth, normals)
            if row < 0:
                continue
            cosine = nx * normals[row, column, 0] + ny * normals[row, column, 1] + nz * normals[row, column, 2]
            gap, label = gap / (tolerance * z), changes[row // stride, column // stride]
            if cosine > AGREEING_COSINE and abs(gap) < 2:
                alike = likeness(spots[i, 6], contrast_at(x, y, z, row, column, lens, contrast))
                scores[k] += (1 - gap * gap / 4) * (_MOVED_WORTH * (label == STRAY) + _ALIKE_WORTH * alike)
            elif ARM < label < 0 and cosine < -AGREEING_COSINE and -_THICKEST < gap < 1:
                scores[k] += _BACK_WORTH * (1 - abs(gap + 1) / _THICKEST)
            elif (x * nx + y * ny + z * nz) ** 2 < _EDGE_ON_COSINE**2 * (x * x + y * y + z * z):
                is_there = ARM < label < 0 and abs(depth[row, column] - z) < _THICKEST * tolerance * z
                scores[k] += _EDGE_ON_WORTH * is_there
            elif is_seen_through(x, y, z, nx, ny, nz, clear[row, column], tolerance):
                scores[k] -= _REFUTED

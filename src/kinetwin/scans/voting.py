"""An exhaustive search for turns about a known direction.

A turn keeps a point's height along the axis and the tilt of its normal. So each source point is paired
only with targets that share both, and each pair votes for an angle and for where the piece lands.
"""

import numpy as np

from kinetwin.compute import kernel
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.motion import JointMotion, nearest_joint_motion

_ANGLE_BINS = 90
_NORMAL_SLACK = 0.12
_MOST_CELLS = 120


def propose_turns(source: Surfels, targets: Surfels, axis: np.ndarray, cell_m: float, count: int) -> list[JointMotion]:
    """The turns that lay most of `source` within about a cell of `targets`, best first."""
    centre = source.points.mean(0)
    R = rigid.frame_around(axis)
    T_axis_world = rigid.transform(R, -R @ centre)
    source, targets = source.moved(T_axis_world), targets.moved(T_axis_world)
    targets = targets[np.argsort(targets.points[:, 2])]
    reach_m = np.abs(targets.points[:, :2]).max() + np.abs(source.points[:, :2]).max()
    cell_m = max(cell_m, 2 * reach_m / _MOST_CELLS)
    half = int(reach_m / cell_m) + 2
    slabs = np.searchsorted(targets.points[:, 2], source.points[:, 2:] + [-0.5 * cell_m, 0.5 * cell_m])
    votes = _vote(_polar(source, cell_m), _polar(targets, cell_m), slabs, half)

    turns: list[JointMotion] = []
    peaks: list[tuple[int, int, int]] = []
    flat = np.flatnonzero(votes.ravel() >= max(0.3 * votes.max(), 3))
    for cell in flat[np.argsort(-votes.ravel()[flat], kind="stable")][: 40 * count].tolist():
        step, (x, y) = cell // (2 * half) ** 2, divmod(cell % (2 * half) ** 2, 2 * half)
        if step and not any(abs(step - s) <= 2 and abs(x - u) <= 2 and abs(y - v) <= 2 for s, u, v in peaks):
            peaks.append((step, x, y))
            landing = np.array([x - half + 0.5, y - half + 0.5]) * cell_m @ R[:2]
            T = rigid.transform(translation=landing) @ rigid.turn_about(centre, axis * 2 * np.pi * step / _ANGLE_BINS)
            turns.append(nearest_joint_motion("revolute", T, centre))
            if len(turns) == count:
                break
    return turns


def _polar(surfels: Surfels, cell_m: float) -> np.ndarray:
    """Rows of x and y in cells, then the normal's height, radius and heading in angle bins."""
    nx, ny, nz = surfels.normals.T
    heading = np.arctan2(ny, nx) / (2 * np.pi) * _ANGLE_BINS
    return np.column_stack([surfels.points[:, :2] / cell_m, nz, np.hypot(nx, ny), heading])


@kernel
def _vote(source: np.ndarray, targets: np.ndarray, slabs: np.ndarray, half: int) -> np.ndarray:
    """Per angle and landing cell, how many source points find a target."""
    votes = np.zeros((_ANGLE_BINS, 2 * half, 2 * half), np.int16)
    last_voter = np.full(votes.shape, -1, np.int16)
    turned = np.empty((_ANGLE_BINS, 2))
    for i in range(len(source)):
        x, y = source[i, 0], source[i, 1]
        for step in range(_ANGLE_BINS):
            cosine, sine = np.cos(2 * np.pi * step / _ANGLE_BINS), np.sin(2 * np.pi * step / _ANGLE_BINS)
            turned[step, 0], turned[step, 1] = cosine * x - sine * y, sine * x + cosine * y
        # A normal along the axis says nothing of the angle.
        spread = (
            int(_NORMAL_SLACK / source[i, 3] * _ANGLE_BINS / (2 * np.pi)) if source[i, 3] > 0.3 else _ANGLE_BINS // 2
        )
        for j in range(slabs[i, 0], slabs[i, 1]):
            if abs(targets[j, 2] - source[i, 2]) + abs(targets[j, 3] - source[i, 3]) > 2 * _NORMAL_SLACK:
                continue
            middle = int(targets[j, 4] - source[i, 4] + 2 * _ANGLE_BINS + 0.5)
            for unwrapped in range(middle - spread, middle + spread + 1):
                step = unwrapped % _ANGLE_BINS
                u, v = int(targets[j, 0] - turned[step, 0] + half), int(targets[j, 1] - turned[step, 1] + half)
                if 0 <= u < 2 * half and 0 <= v < 2 * half and last_voter[step, u, v] != i:
                    last_voter[step, u, v] = i
                    votes[step, u, v] += 1
    return votes

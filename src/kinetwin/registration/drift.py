"""Taking the drift out of a recording's poses: steps on depth and markings over all its overlapping frames at once."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.registration.overlap import DepthMap, Landing, landings

_SCALES = 0.02, 0.012, 0.008, 0.005, 0.004, 0.004  # gaps that still count, as shares of the depth
_CONTRAST_WORTH = 0.15  # the gap, as a share of the depth, that is as bad as a unit of log brightness
_TRUST = 0.3  # in the given pose, in points. It holds what the surface leaves free, as along a bare wall


def refined_poses(maps: list[DepthMap], given: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
    """(N, 4, 4). The steps are twists in each camera's own frame, so the world's origin does not matter."""
    poses, offsets = given.copy(), np.zeros((len(given), 6))
    depth_m = np.median(np.concatenate([one.samples.points[:, 2] for one in maps]))
    stiffness = np.tile(_TRUST * np.repeat([1, depth_m**-2], 3), len(poses))
    for scale in _SCALES:
        hessian, gradient = np.zeros((len(poses), 6, len(poses), 6)), np.zeros((len(poses), 6))
        for (own, other), landed in zip(pairs, landings(maps, poses, pairs), strict=True):
            block, slope = alignment_equations(landed, scale)
            effects = {own: rigid.adjoint(rigid.invert(poses[other]) @ poses[own]), other: -np.eye(6)}
            for row, left in effects.items():
                gradient[row] += slope @ left
                for column, right in effects.items():
                    hessian[row, :, column] += left.T @ block @ right
        system = hessian.reshape(len(stiffness), -1) + np.diag(stiffness)
        steps = np.linalg.solve(system, -gradient.ravel() - stiffness * offsets.ravel()).reshape(-1, 6)
        poses, offsets = poses @ np.array([twist_transform(step) for step in steps]), offsets + steps
    return poses


def alignment_equations(landed: Landing, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """JᵀWJ and JᵀWr for a twist of the points. A sensor's error grows with depth, so gaps are shares of it."""
    depths_m = landed.points[:, 2]
    weights = 1 / (depths_m * (1 + (landed.gaps_m / (scale * depths_m)) ** 2)) ** 2
    # Markings hold what the shape leaves free, as along a flat front.
    gaps = _CONTRAST_WORTH * landed.contrast_gaps
    weights = np.r_[weights, weights * depths_m**2 / (1 + (gaps / scale) ** 2) ** 2]
    directions = np.vstack([landed.normals, _CONTRAST_WORTH * landed.contrast_slopes])
    rows = np.hstack([np.cross(np.tile(landed.points, (2, 1)), directions), directions])
    return (rows.T * weights) @ rows, (weights * np.r_[landed.gaps_m, gaps]) @ rows


def twist_transform(twist: np.ndarray) -> np.ndarray:
    return rigid.transform(rigid.rotation(twist[:3]), twist[3:])

"""Taking the drift out of a recording's poses: steps on depth and markings over all its overlapping frames at once."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.registration.equations import alignment_equations
from kinetwin.registration.overlap import DepthMap

_SCALES = 0.02, 0.012, 0.008, 0.005, 0.004, 0.004  # gaps that still count, as shares of the depth
_TRUST = 0.3  # in the given pose, in points. It holds what the surface leaves free, as along a bare wall


def refined_poses(maps: list[DepthMap], given: np.ndarray, pairs: list[tuple[int, int]]) -> np.ndarray:
    """(N, 4, 4). The steps are twists in each camera's own frame, so the world's origin does not matter."""
    poses, offsets = given.copy(), np.zeros((len(given), 6))
    depth_m = np.median(np.concatenate([one.samples.points[:, 2] for one in maps]))
    stiffness = np.tile(_TRUST * np.repeat([1, depth_m**-2], 3), len(poses))
    for scale in _SCALES:
        hessian, gradient = np.zeros((len(poses), 6, len(poses), 6)), np.zeros((len(poses), 6))
        for own, other in pairs:
            T_other_own = rigid.invert(poses[other]) @ poses[own]
            block, slope = alignment_equations(maps[own].sample_spots, maps[other], T_other_own, scale)
            effects = {own: rigid.adjoint(T_other_own), other: -np.eye(6)}
            for row, left in effects.items():
                gradient[row] += slope @ left
                for column, right in effects.items():
                    hessian[row, :, column] += left.T @ block @ right
        system = hessian.reshape(len(stiffness), -1) + np.diag(stiffness)
        steps = np.linalg.solve(system, -gradient.ravel() - stiffness * offsets.ravel()).reshape(-1, 6)
        poses, offsets = poses @ np.array([rigid.from_twist(step) for step in steps]), offsets + steps
    return poses

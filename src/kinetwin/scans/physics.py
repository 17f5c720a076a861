"""How believable a motion is as a mechanism. It breaks ties between motions that fit alike, and vetoes none."""

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.mount import Mount
from kinetwin.scans.change import Sides

LIKELY = 0.55  # a plausibility below this has a hinge in the air, or a collision

_OBSTACLES = 10_000  # sampled per state
_CELL = 2.5  # surfel spacings


def benefit_of_doubt(plausibility: float) -> float:
    """How far a motion may claim surface that another could have hidden: only a likely mechanism may."""
    return float(np.interp(plausibility, (0.8, 0.93), (0, 1)))


class Physics:
    def __init__(self, sides: Sides, with_collisions: bool) -> None:
        self._with_collisions = with_collisions
        self._sides, self._spacing_m = sides, sides[0].own.spacing_m
        self.mount = Mount(sides[0].own.surfels[sides[0].still], self._spacing_m)

    def plausibility(self, motion: JointMotion, body: Surfels, own_axes: np.ndarray) -> float:
        """0 to 1, for all the surfels of a body in the first state."""
        return self.mount.placement(motion, body, own_axes) * (1 - 0.7 * min(8 * self.collision(motion, body), 1))

    def collision(self, motion: JointMotion, body: Surfels) -> float:
        """How much other surface the body sweeps through, for its leading faces, in the clearer state."""
        body = body[motion.is_leading(body.points, body.normals)]
        if not (len(body) and self._with_collisions):
            return 0.0
        cell_m, own = _CELL * self._spacing_m, motion.track_coordinates(body.points)
        corner = own[:, :2].min(0) - cell_m
        middle = np.arctan2(np.sin(own[:, 2]).sum(), np.cos(own[:, 2]).sum()) + motion.travel / 2

        def placed(track: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            along = track[:, 2] if motion.type == "prismatic" else (track[:, 2] - middle + np.pi) % (2 * np.pi) - np.pi
            return np.floor((track[:, :2] - corner) / cell_m).astype(int), along

        cells, along = placed(own)
        start, end = np.full(cells.max(0) + 2, np.inf), np.full(cells.max(0) + 2, -np.inf)
        np.minimum.at(start, tuple(cells.T), along + min(motion.travel, 0))
        np.maximum.at(end, tuple(cells.T), along + max(motion.travel, 0))
        start, end = maximum_filter(start, 3), minimum_filter(end, 3)  # brushing past the body's rim is free

        counts = []
        for side in self._sides:
            stride = 1 + len(side.own.surfels) // _OBSTACLES
            track = motion.track_coordinates(side.own.surfels.points[::stride])
            cells, along = placed(track)
            x, y = np.clip(cells, 0, np.array(start.shape) - 1).T
            margin = self._spacing_m / (1 if motion.type == "prismatic" else track[:, 0] + self._spacing_m)
            swept = stride * np.flatnonzero((along > start[x, y] + margin) & (along < end[x, y] - margin))
            # What the motion could carry along unseen may be the body's own, unless it blocks the way and stood still.
            obstacles = side.own.surfels[swept]
            blocking = side.still[swept] & motion.is_leading(obstacles.points, obstacles.normals)
            counts.append(stride * np.sum(blocking | side.probe(motion.T, swept).contradicted))
        return float(min(counts) / len(body))

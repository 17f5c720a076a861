"""What lies in the way of a motion."""

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.motion import JointMotion
from kinetwin.scans.change import Sides

_OBSTACLES = 10_000  # sampled per state
_CELL = 2.5  # surfel spacings


def swept_share(sides: Sides, motion: JointMotion, body: Surfels) -> float:
    """Return how much other surface the body sweeps through, for its leading faces, in the clearer state."""
    body, spacing_m = body[motion.is_leading(body.points, body.normals)], sides[0].own.spacing_m
    if not len(body):
        return 0.0
    cell_m, own = _CELL * spacing_m, motion.track_coordinates(body.points)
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
    for side in sides:
        stride = 1 + len(side.own.surfels) // _OBSTACLES
        track = motion.track_coordinates(side.own.surfels.points[::stride])
        cells, along = placed(track)
        x, y = np.clip(cells, 0, np.array(start.shape) - 1).T
        margin = spacing_m / (1 if motion.type == "prismatic" else track[:, 0] + spacing_m)
        swept = stride * np.flatnonzero((along > start[x, y] + margin) & (along < end[x, y] - margin))
        # What the motion could carry along unseen may be the body's own, unless it blocks the way and stood still.
        obstacles = side.own.surfels[swept]
        blocking = side.still[swept] & motion.is_leading(obstacles.points, obstacles.normals)
        counts.append(stride * np.sum(blocking | side.probe(motion.T, swept).contradicted))
    return float(min(counts) / len(body))

"""Roughly where each moving part is, going by its tracks."""

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.videos.plain.motion.solution import Solution


def extents(solution: Solution) -> list[np.ndarray]:
    """Points in each one's own frame."""
    points = [_main_cluster(solution.points(part)) for part in range(1, len(solution.tracks))]
    for link, carried in zip(solution.mechanism.links, points.copy(), strict=True):
        if link.parent:  # most of its parent's tracks are then on this, and moved with it while this joint rested
            own, frames = points[link.parent - 1], solution.tracks[link.parent].frames
            carried = rigid.apply(link.at(link.travels[int(np.median(frames))]).T, carried)
            end = link.joint.beside(carried.mean(0)).pivot
            spine = np.linspace(solution.mechanism.links[link.parent - 1].joint.beside(end).pivot, end, 30)
            points[link.parent - 1] = np.vstack(
                [spine, own[KDTree(spine).query(own)[0] < KDTree(carried).query(own)[0]]]
            )
    for part, link in enumerate(solution.mechanism.links):
        if link.parent:  # a thin link has few tracks, but reaches its hinge
            middle = points[part].mean(0)
            points[part] = np.vstack([points[part], np.linspace(middle, link.joint.beside(middle).pivot, 30)])
    return points


def _main_cluster(points: np.ndarray) -> np.ndarray:
    """A track that fits a joint by chance is mostly far from the part."""
    distances_m = rigid.length(points - np.median(points, axis=0))
    return points[distances_m <= 2.2 * np.quantile(distances_m, 0.8)]

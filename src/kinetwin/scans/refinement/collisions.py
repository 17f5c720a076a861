"""ArtPro's two uses of collision: to correct a motion, and as a loss."""

from dataclasses import replace
from itertools import permutations

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.splats.record import Splats

_GROWTH = 1e-4  # of the overlap of two boxes, in cubes of the object's size
_SLIGHT_TURN_RAD = np.radians(5)
_NEIGHBOURS = 32
_GRID = (np.indices((10, 10, 10)).reshape(3, -1).T + 0.5) / 10


def _overlap_m3(own: Box, other: Box, T_other_own: np.ndarray) -> float:
    local = rigid.apply(T_other_own, (own.ends[0] + _GRID * own.sides) @ own.axes) @ other.axes.T
    return float(np.all((local > other.ends[0]) & (local < other.ends[1]), axis=1).mean() * np.prod(own.sides))


def without_collisions(links: list[Link], boxes: list[Box], size_m: float) -> list[Link]:
    """Corrected motions for the parts whose boxes move into a neighbour's. `boxes` are those of the links."""
    corrected = list(links)
    for state in range(1, len(links[0].travels)):
        poses = poses_in(links, state)[1:]
        for own, other in permutations(range(len(links)), 2):
            relative = rigid.invert(poses[other]) @ poses[own]
            now_m3, before_m3 = (_overlap_m3(boxes[own], boxes[other], T) for T in (relative, np.eye(4)))
            if now_m3 - before_m3 > _GROWTH * size_m**3:
                corrected[own] = _corrected(links[own], boxes[own], boxes[other])
    return corrected


def _corrected(link: Link, box: Box, obstacle: Box) -> Link:
    """A slide loses its component towards the obstacle. A hinge that hardly turns starts again on an edge."""
    axis = link.joint.axis
    if link.joint.type == "prismatic":
        between = obstacle.ends.mean(0) @ obstacle.axes - box.ends.mean(0) @ box.axes
        towards = box.axes[np.argmax(np.abs(box.axes @ between) / (box.sides + 1e-9))]
        rest = axis - towards * (axis @ towards)
        if rigid.length(rest) < 0.1:
            return link
        return replace(
            link, joint=replace(link.joint, axis=rigid.unit(rest)), travels=link.travels * rigid.length(rest)
        )
    if np.abs(link.travels).max() > _SLIGHT_TURN_RAD:
        return link
    return replace(
        link, joint=replace(link.joint, axis=max((*box.axes, *-box.axes), key=axis.dot)), travels=link.travels / 2
    )


def collision_weights(splats: Splats, links: list[Link], reach_m: float) -> np.ndarray:
    """Weights whose dot product with the opacities is the collision loss, averaged over the states.

    That is the mean opacity of the other set's nearest Gaussians, from moving to static and back. Those
    out of reach count as clear, or every surface that faces a part would fade.
    """
    weights, count = np.zeros(len(splats.parts)), len(links[0].travels)
    sets = np.flatnonzero(splats.parts == 0), np.flatnonzero(splats.parts > 0)
    for state in range(count):
        means = splats.moved(np.array(poses_in(links, state))).means
        trees = [KDTree(means[members]) for members in sets]
        for own, other, tree in zip(sets, sets[::-1], trees[::-1], strict=True):
            close = own[np.isfinite(tree.query(means[own], distance_upper_bound=reach_m)[0])]
            near = tree.query(means[close], _NEIGHBOURS, distance_upper_bound=reach_m)[1]
            weights[other] += np.bincount(near.ravel(), minlength=len(other) + 1)[:-1] / (
                _NEIGHBOURS * len(own) * count
            )
    return weights

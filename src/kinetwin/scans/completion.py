"""The rest of a drawer. No scan shows the end that stays inside, so its walls are assumed to run on."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import Surfels, voxel_keys
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.track import Track

_CLEARANCE = 0.12  # of the room between a shut drawer's front and the outside of the back


def completed(bodies: list[Surfels], links: list[Link], states: list[Observation]) -> list[Surfels]:
    """Each sliding part whose walls pass out of sight is continued nearly to its parent's back, short of free space."""
    bodies, spacing_m = list(bodies), states[0].spacing_m
    for part, link in enumerate(links, 1):
        if link.joint.type == "prismatic" and (
            walls := _hidden_walls(bodies[part], bodies[link.parent], link, spacing_m)
        ):
            added, lines, depths_m = walls
            placed = [added.moved(poses_in(links, state)[part]) for state in range(len(states))]
            seen = np.any([one.is_empty_at(p.points, p.normals) for one, p in zip(states, placed, strict=True)], axis=0)
            ends_m = np.full(lines.max() + 1, np.inf)
            np.minimum.at(ends_m, lines[seen], depths_m[seen])
            if np.isfinite(ends_m[lines]).mean() > 0.5:  # most of it is seen to end, so the rest ends there too
                ends_m = np.minimum(ends_m, np.median(ends_m[lines]))
            bodies[part] = Surfels.joined([bodies[part], added[depths_m < ends_m[lines]]])
    return bodies


def _hidden_walls(
    body: Surfels, parent: Surfels, link: Link, spacing_m: float
) -> tuple[Surfels, np.ndarray, np.ndarray] | None:
    """New surfels, each with the number of its line along the axis and how far in it lies."""
    behind = parent.points[Track(link.joint, body.points, spacing_m).cells_away(parent.points) < 3]
    facing = np.abs(body.normals @ link.joint.axis)
    if not len(behind) or not (facing > 0.8).any():
        return None
    way = np.sign((parent.points.mean(0) - body.points.mean(0)) @ link.joint.axis)
    inward = way * link.joint.axis
    depths_m = body.points @ inward
    front_m, across_m = np.median(depths_m[facing > 0.8]), depths_m[facing > 0.8]
    has_back = np.mean(np.abs(across_m - front_m) > 10 * spacing_m) > 0.1
    back_m = np.quantile(behind @ inward, 0.99) - (way * link.travels).max()
    end_m = back_m - _CLEARANCE * (back_m - front_m)
    walls = np.flatnonzero((facing < 0.2) & (depths_m > front_m + 4 * spacing_m))
    if has_back or len(walls) < 0.2 * len(across_m):
        return None

    # The innermost surfel of each line along the axis is drawn on.
    walls = walls[np.argsort(-depths_m[walls])]
    flat = body.points[walls] - depths_m[walls, None] * inward
    lines = voxel_keys(flat + 1e3 * spacing_m * np.rint(body.normals[walls]), spacing_m)
    _, firsts, lengths = np.unique(lines, return_index=True, return_counts=True)
    tips = walls[firsts[lengths >= 3]]
    counts = np.maximum((end_m - depths_m[tips]) / spacing_m, 0).astype(int)
    if not counts.any():
        return None
    steps_m = spacing_m * (1 + np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))
    copies = body[np.repeat(tips, counts)]
    normals = rigid.unit(copies.normals - np.outer(copies.normals @ inward, inward))
    added = Surfels(
        copies.points + np.outer(steps_m, inward),
        normals,
        copies.colours,
        np.full(len(copies), np.median(body.weights)),
    )
    return added, np.repeat(np.arange(len(tips)), counts), added.points @ inward

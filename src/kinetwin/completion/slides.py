"""The rest of a sliding part. No capture shows the end that stays inside, so it is assumed to run on."""

from dataclasses import replace

import numpy as np

from kinetwin.completion.sheets import EmptinessTest
from kinetwin.completion.trays import Tray
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels, voxel_keys
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.sweep import Sweep

_CLEARANCE = 0.12  # of the room between a shut drawer's front and the outside of the back


def continued(
    body: Surfels, parent: Surfels, link: Link, up: np.ndarray, spacing_m: float, is_seen_empty: EmptinessTest
) -> tuple[Surfels, Surfels]:
    """The part, drawn on nearly to its parent's back, and the parent without what lies in a drawer's way."""
    behind = parent.points[Sweep(link.joint, body.points, spacing_m).cells_away(parent.points) < 3]
    facing = np.abs(body.normals @ link.joint.axis)
    if not len(behind) or not (facing > 0.8).any():
        return body, parent
    way = np.sign((parent.points.mean(0) - body.points.mean(0)) @ link.joint.axis)
    inward, shutting_m = way * link.joint.axis, (way * link.travels).max()
    depths_m = body.points @ inward
    across_m = depths_m[facing > 0.8]
    front_m, back_m = (
        np.median(across_m[across_m < np.quantile(across_m, 0.05) + 10 * spacing_m]),
        np.quantile(behind @ inward, 0.99) - shutting_m,
    )
    walls = body[(facing < 0.2) & (depths_m > front_m + 4 * spacing_m)]
    if len(walls) < 0.2 * len(across_m):
        return body, parent

    deep_m = across_m[across_m > front_m + 10 * spacing_m]
    if has_back := len(deep_m) > 0.1 * len(across_m):
        end_m = float(np.quantile(deep_m, 0.8))
    else:
        added, end_m = _drawn_on(walls, inward, back_m - _CLEARANCE * (back_m - front_m), spacing_m, is_seen_empty)
    front = body.points[(facing > 0.8) & (depths_m < front_m + 10 * spacing_m)]
    tray = Tray.around(walls, front, inward, up, (front_m, end_m), spacing_m)
    if tray and (panels := tray.missing_panels(body, is_seen_empty)) is not None:
        # Glimpses of a drawer's inside are seen in one state only, so nothing tells them from the base.
        reach_m = shutting_m + (2 * spacing_m if has_back else 0.7 * _CLEARANCE * (back_m - front_m))
        return Surfels.joined([body, *panels]), parent[~tray.holds(parent.points, shutting_m, reach_m)]
    return body if has_back else Surfels.joined([body, added]), parent


def _drawn_on(
    walls: Surfels, inward: np.ndarray, end_m: float, spacing_m: float, is_seen_empty: EmptinessTest
) -> tuple[Surfels, float]:
    """The innermost surfel of each line along the axis, repeated up to `end_m` or free space. Also how far most got."""
    walls = walls[np.argsort(-walls.points @ inward)]
    depths_m = walls.points @ inward
    keys = voxel_keys(walls.points - depths_m[:, None] * inward + 1e3 * spacing_m * np.rint(walls.normals), spacing_m)
    _, firsts, lengths = np.unique(keys, return_index=True, return_counts=True)
    tips = firsts[lengths >= 3]
    counts = np.maximum((end_m - depths_m[tips]) / spacing_m, 0).astype(int)
    lines = np.repeat(np.arange(len(tips)), counts)
    steps_m, copies = spacing_m * (1 + np.arange(len(lines)) - (np.cumsum(counts) - counts)[lines]), walls[tips[lines]]
    if not len(lines):
        return copies, float(np.quantile(depths_m, 0.99))
    added = replace(
        copies,
        points=copies.points + np.outer(steps_m, inward),
        normals=rigid.unit(copies.normals - np.outer(copies.normals @ inward, inward)),
        weights=np.full(len(copies), np.median(walls.weights)),
    )
    depths_m, is_free, ends_m = added.points @ inward, is_seen_empty(added), np.full(len(tips), np.inf)
    np.minimum.at(ends_m, lines[is_free], depths_m[is_free])
    if np.isfinite(ends_m[lines]).mean() > 0.5:  # most of it is seen to end, so the rest ends there too
        end_m = min(float(np.median(ends_m[lines])) - spacing_m, end_m)
    return added[depths_m < np.minimum(ends_m[lines], end_m + spacing_m)], end_m

"""Which part carries which. A link that turns while its parent rests seems hinged on the base.

But its tracks move with the parent too, before or after, as no neighbour's do.
"""

from dataclasses import replace
from itertools import combinations

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.solver.terms.point_tracks import only_in
from kinetwin.solver.terms.reprojection import triangulated
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group, moving_with

_IDLE_SHARE = 0.04  # of a part's motion, at each end
_MOST_DOUBT = 0.1


def chained(parts: list[Group], tracks: Tracks, still: Tracks) -> list[tuple[Group, int | None]]:
    """Parents first, each part with its parent's place. `tracks` have no skin."""
    spans = [_span(part) for part in parts]
    members = [
        moving_with(
            tracks,
            replace(part.projection, poses=only_in(_between(part, *span), part.projection.poses)),
            part.parent_projection,
        )
        for part, span in zip(parts, spans, strict=True)
    ]
    found = triangulated(still, parts[0].parent_projection)
    is_placed = found.doubts[still.owners] < _MOST_DOUBT
    resting = [found.points[still.owners[is_placed & (still.frames == sum(span) // 2)]] for span in spans]
    heights = [max(_distance(part, points) for points in resting) for part in parts]  # of its joint, from the base
    parts, parents = list(parts), dict[int, int]()
    for inner, outer in combinations(np.argsort(heights).tolist(), 2):
        first, last = sorted((inner, outer), key=lambda index: spans[index])
        is_in_turn = spans[first][1] <= spans[last][0]
        if is_in_turn and len(np.intersect1d(members[inner], members[outer])) >= FEWEST_TRACKS:
            parents[outer], pause = inner, (spans[first][1] + spans[last][0]) // 2
            parts[first] = parts[first].only(_between(parts[first], 0, pause))
            parts[last] = parts[last].only(_between(parts[last], pause, np.inf))
    order = sorted(range(len(parts)), key=lambda index: heights[index] if index in parents else -1)
    return [(parts[index], order.index(parents[index]) if index in parents else None) for index in order]


def _span(part: Group) -> tuple[int, int]:
    """The keyframes between which most of its tracks move. A few go on imitating whatever moves next."""
    counts = np.bincount(part.tracks.frames, minlength=len(part.guess.travels))
    done = np.cumsum(np.nan_to_num(np.abs(np.diff(part.guess.travels))) * counts[1:])
    first, last = np.searchsorted(done, np.array([_IDLE_SHARE, 1 - _IDLE_SHARE]) * done[-1])
    return int(first), int(last) + 1


def _between(part: Group, first: float, last: float) -> np.ndarray:
    frames = np.arange(len(part.guess.travels))
    return (frames >= first) & (frames <= last)


def _distance(part: Group, points: np.ndarray) -> float:
    pivot = part.guess.joint.beside(np.median(part.points, axis=0)).pivot
    return float(np.sort(rigid.length(points - pivot))[:FEWEST_TRACKS].mean()) if len(points) else 0.0

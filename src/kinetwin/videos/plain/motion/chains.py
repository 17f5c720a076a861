"""Which part carries which. A link that turns while its parent rests seems hinged on the base.

But its tracks move with the parent too, before or after, as no neighbour's do.
"""

from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.solver.terms.point_tracks import only_in
from kinetwin.solver.terms.reprojection import triangulated
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group, moving_with

_IDLE_SHARE = 0.04  # of a part's motion, at each end
_MOST_DOUBT = 0.1


def in_turn(one: Group, other: Group, tracks: Tracks, still: Tracks) -> tuple[list[Group], bool] | None:
    """Return two groups that move in turn and share tracks, each cut to its turn, and whether the second comes first.

    The first is the one whose joint is nearer to what stands still. `tracks` have no skin.
    """
    parts, spans = [one, other], [_span(one), _span(other)]
    first, last = sorted((0, 1), key=lambda index: spans[index])
    members = [
        moving_with(
            tracks,
            replace(part.projection, poses=only_in(_between(part, *span), part.projection.poses)),
            part.parent_projection,
        )
        for part, span in zip(parts, spans, strict=True)
    ]
    if len(np.intersect1d(members[0], members[1])) < FEWEST_TRACKS:
        return None
    found = triangulated(still, one.parent_projection)
    is_placed = found.doubts[still.owners] < _MOST_DOUBT
    resting = [found.points[still.owners[is_placed & (still.frames == sum(span) // 2)]] for span in spans]
    heights = [max(_distance(part, points) for points in resting) for part in parts]
    pause = _pause(parts[first], parts[last])
    parts[first] = parts[first].only(_between(parts[first], 0, pause))
    parts[last] = parts[last].only(_between(parts[last], pause, np.inf))
    if min(len(part.tracks) for part in parts) < FEWEST_TRACKS:
        return None
    return (parts[::-1], True) if heights[1] < heights[0] else (parts, False)


def _span(part: Group) -> tuple[int, int]:
    """The keyframes between which most of its tracks move. A few go on imitating whatever moves next."""
    first, last = np.searchsorted(np.cumsum(_activity(part)), [_IDLE_SHARE, 1 - _IDLE_SHARE])
    return int(first), int(last) + 1


def _pause(first: Group, last: Group) -> int:
    """Return the keyframe in which two parts move least, between the middles of their motions."""
    activities = np.array([_activity(first), _activity(last)])
    start, end = (int(np.searchsorted(done, 0.5)) for done in activities.cumsum(1))
    return start + int(np.argmin(activities.sum(0)[start : max(start, end) + 1]))


def _activity(part: Group) -> np.ndarray:
    """Return the share of its tracks' motion that falls after each keyframe but the last."""
    counts = np.bincount(part.tracks.frames, minlength=len(part.guess.travels))
    moved: np.ndarray = np.nan_to_num(np.abs(np.diff(part.guess.travels))) * counts[1:]
    return moved / max(moved.sum(), np.finfo(float).tiny)


def _between(part: Group, first: float, last: float) -> np.ndarray:
    frames = np.arange(len(part.guess.travels))
    return (frames >= first) & (frames <= last)


def _distance(part: Group, points: np.ndarray) -> float:
    pivot = part.guess.joint.beside(np.median(part.points, axis=0)).pivot
    return float(np.sort(rigid.length(points - pivot))[:FEWEST_TRACKS].mean()) if len(points) else 0.0

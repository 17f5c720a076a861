"""Shaving collision pieces until the joints can move as they were seen to.

Real parts pass within a millimetre, so hulls around their scans always overlap a little, and a simulator would jam.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations, pairwise

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.model.twin import Twin
from kinetwin.surfaces.hull import Hull

_STEP_RAD, _STEP_SHARE = np.radians(4), 0.04  # of a sweep; the second is a share of the object's size
_GAP_M = 0.0024  # PyBullet pads every hull by 1 mm
_WIDEST_GAP_SHARE, _THINNEST_SHARE = 0.006, 0.0008  # of the object's size
_MOST_LOSS = 0.1  # of a part's volume. If a sweep costs more, the obstacle is real, as a door is before a drawer

Values = Mapping[str, float]


def cleared(hulls: dict[str, list[Hull]], twin: Twin) -> dict[str, list[Hull]]:
    """No parts touch when shut, in a state that was seen, or as one joint moves with the others shut or open."""
    hulls, size_m = dict(hulls), twin.size_m
    states = twin.states[:: 1 + len(twin.states) // 24]
    low, high = ({joint.name: twin.seen_range(joint)[end] for joint in twin.joints} for end in (0, 1))

    def clear(first: str, second: str, path: list[dict[str, np.ndarray]], is_known_free: bool) -> None:
        relative = np.array([rigid.invert(poses[first]) @ poses[second] for poses in path])
        if len(path) > 1 and np.allclose(relative, relative[0]):
            return
        before = hulls[first], hulls[second]
        after = _parted(*before, relative, min(_GAP_M, _WIDEST_GAP_SHARE * size_m), _THINNEST_SHARE * size_m)
        kept = min(_volume(new) / max(_volume(old), 1e-30) for new, old in zip(after, before, strict=True))
        if is_known_free or kept > 1 - _MOST_LOSS:
            hulls[first], hulls[second] = after

    for joint in twin.joints:
        path = [twin.poses(values) for values in _steps(twin, low, {**low, joint.name: high[joint.name]})]
        clear(joint.parent, joint.child, path, True)
    for values in low, *states:
        for first, second in combinations(hulls, 2):
            clear(first, second, [twin.poses(values)], True)
    sweeps = [({**others, name: low[name]}, {**others, name: high[name]}) for others in (low, high) for name in low]
    for start, end in [*sweeps, (low, high)] if len(twin.joints) > 1 else []:
        path = [twin.poses(values) for values in _steps(twin, start, end)]
        for first, second in combinations(hulls, 2):
            clear(first, second, path, False)
    return hulls


def _steps(twin: Twin, start: Values, end: Values) -> Iterator[dict[str, float]]:
    step = {"revolute": _STEP_RAD, "prismatic": _STEP_SHARE * twin.size_m}
    count = max(abs(end[joint.name] - start[joint.name]) / step[joint.type] for joint in twin.joints)
    for share in np.linspace(0, 1, int(count) + 2):
        yield {name: (1 - share) * start[name] + share * end[name] for name in start}


def _volume(hulls: list[Hull]) -> float:
    return sum(hull.volume for hull in hulls)


def _parted(
    fixed: list[Hull], moving: list[Hull], path: np.ndarray, gap_m: float, thinnest_m: float
) -> tuple[list[Hull], list[Hull]]:
    """Both sets, shaved so that they stay apart while the second follows a path of (T, 4, 4) poses."""
    if not (fixed and moving):
        return fixed, moving
    stages = np.array(list(pairwise(path))) if len(path) > 1 else path[:, None]
    fixed_low, fixed_high = np.array([(hull.vertices.min(0), hull.vertices.max(0)) for hull in fixed]).swapaxes(0, 1)
    firsts, seconds = dict(enumerate(fixed)), dict(enumerate(moving))
    for j, hull in enumerate(moving):
        swept = _placed(hull, stages).reshape(len(stages), -1, 3)
        is_near = (swept.min(1)[:, None] < fixed_high + gap_m) & (swept.max(1)[:, None] > fixed_low - gap_m)
        for stage, i in np.argwhere(is_near.all(2)):
            if i in firsts and j in seconds:
                shaved = _shaved(firsts[i], seconds[j], stages[stage], gap_m, thinnest_m)
                for pieces, index, piece in zip((firsts, seconds), (i, j), shaved, strict=True):
                    if piece is None:
                        del pieces[index]
                    else:
                        pieces[index] = piece
    return list(firsts.values()), list(seconds.values())


def _placed(hull: Hull, poses: np.ndarray) -> np.ndarray:
    return hull.vertices @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3]


def _shaved(
    fixed: Hull, moving: Hull, poses: np.ndarray, gap_m: float, thinnest_m: float
) -> tuple[Hull | None, Hull | None]:
    """Cut both by the separating plane that costs least. They share the overlap as two springs would."""
    directions = np.vstack([fixed.planes[:, :3], -rigid.rotate(poses[0], moving.planes[:, :3])])
    own, theirs = fixed.vertices @ directions.T, _placed(moving, poses).reshape(-1, 3) @ directions.T
    overlaps_m = own.max(0) - theirs.min(0) + gap_m
    if overlaps_m.min() < 0.1 * gap_m:
        return fixed, moving
    widths_m = np.ptp(own, axis=0), np.ptp(theirs[: len(moving.vertices)], axis=0)
    own_give, their_give = widths_m[0] ** 2 / fixed.volume, widths_m[1] ** 2 / moving.volume
    best = np.argmin(overlaps_m**2 / (own_give + their_give))
    own_share, normal = own_give[best] / (own_give + their_give)[best], directions[best]
    height_m = own[:, best].max() - own_share * overlaps_m[best]

    first, second = fixed.clipped(normal, height_m, thinnest_m), moving
    if first is None:
        return None, moving
    for T in poses:
        rest = second.clipped(-normal @ T[:3, :3], normal @ T[:3, 3] - height_m - gap_m, thinnest_m)
        if rest is None:
            return fixed, None
        second = rest
    return first, second

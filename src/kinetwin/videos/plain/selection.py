"""Which groups of tracks are parts. Others are arms, reflections, shadows, or more of a part that is already taken."""

from dataclasses import replace

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.groups import FEWEST_TRACKS, FITTING_PX, Group
from kinetwin.videos.plain.guesses import Guess, refitted
from kinetwin.videos.plain.reprojection import places
from kinetwin.videos.plain.skin import on_skin
from kinetwin.videos.tracks import Tracks

_LEAST_REACH, _LEAST_SIGHTINGS = 0.03, 150  # the first is a share of the depth
_REACH_SHARE, _SIGHTINGS_SHARE = 0.28, 0.1  # of the best part's
_LEAST_TURN_RAD = 0.15
_SHORTEST = 0.15  # of the video: a part is tracked for longer, since it stays when the hand goes
_PLAINLY_RIGID_PX = 0.55
_ECHO_SHARE, _PLAIN_MARGIN, _SHORT_GAP = 0.5, 1.0, 5  # the last in keyframes
_COVERED, _LEAST_MARGIN, _LINK_SHARE = 0.5, 0.15, 0.3


def chosen(groups: list[Group], clip: Clip) -> list[Group]:
    parts: list[Group] = []
    for group in sorted(filter(None, (_without_skin(one, clip) for one in groups)), key=lambda one: -one.sightings):
        for index, part in enumerate(parts):
            if whole := _spliced(part, group):
                parts[index] = whole
                break
        else:
            if _stands_alone(group, parts[0] if parts else group) and not any(
                _covers(one, group) or _echoes(one, group) for one in parts
            ):
                parts.append(group)
    return parts


def _without_skin(group: Group, clip: Clip) -> Group | None:
    """None for an arm. An object may have the colour of skin, but is far more rigid."""
    is_skin = on_skin(group.tracks, clip.pictures, clip.camera(1, np.eye(4)))
    if is_skin.mean() > 0.5:
        return (
            group
            if group.misfit_px < _PLAINLY_RIGID_PX
            and group.margin > _PLAIN_MARGIN / 2
            and group.sightings > 20 * len(group.tracks)
            else None
        )
    return replace(group, tracks=group.tracks[np.flatnonzero(~is_skin)])


def _stands_alone(group: Group, best: Group) -> bool:
    return bool(
        group.reach > max(_LEAST_REACH, _REACH_SHARE * best.reach)
        and (group.guess.joint.type == "prismatic" or np.ptp(group.held().guess.travels) > _LEAST_TURN_RAD)
        and group.sightings > max(_LEAST_SIGHTINGS, _SIGHTINGS_SHARE * best.sightings)
        and np.isfinite(group.guess.travels).mean() > _SHORTEST
        and (group is best or (group.margin > _LEAST_MARGIN and len(group.tracks) >= 2 * FEWEST_TRACKS))
        and group.misfit_px < 2 * best.misfit_px + 0.1
    )


def _echoes(part: Group, group: Group) -> bool:
    """Whether a far lesser group keeps time with the part, as its shadow, its reflection and its hand do."""
    both = np.isfinite(part.guess.travels + group.guess.travels)
    own, theirs = (
        one.guess.travels[both] - np.sum(one.guess.travels[both]) / max(both.sum(), 1) for one in (part, group)
    )
    moves = both.any() and np.ptp(own) > 0.3 * np.ptp(part.held().guess.travels)
    return bool(moves and group.sightings < _ECHO_SHARE * part.sightings and abs(rigid.correlation(own, theirs)) > 0.9)


def _covers(part: Group, group: Group) -> bool:
    """Whether the group's tracks lie within the part's outline, wherever in the video both are."""
    if group.margin > _PLAIN_MARGIN and group.sightings > _LINK_SHARE * part.sightings:
        return False  # a link that the part carries, and had the tracks of while it rested
    poses, points = part.held().sight.poses, part.points
    inside = []
    for frame in np.unique(group.tracks.frames[np.isfinite(group.guess.travels[group.tracks.frames])])[::3]:
        local = rigid.apply(poses[frame], points)
        outline = cv2.convexHull((1000 * part.above.zoom * local[:, :2] / local[:, 2:]).astype(np.float32))
        rays = 1000 * group.tracks.points[group.tracks.frames == frame, :2]
        inside += [cv2.pointPolygonTest(outline, ray, True) > -5 for ray in rays[:: 1 + len(rays) // 30].tolist()]
    return bool(np.mean(inside) > _COVERED)


def _spliced(part: Group, group: Group) -> Group | None:
    """One part, if the group is on the same hinge and sweeps the same space. A door may show each face in turn."""
    joint, other = part.guess.joint, group.guess.joint
    if not joint.type == other.type == "revolute" or abs(cosine := joint.axis @ other.axis) < 0.97:
        return None
    own, theirs = part.guess.travels, np.sign(cosine) * group.guess.travels
    tracks, is_new = Tracks.joined([part.tracks.thinned(100), group.tracks.thinned(60)]), np.isnan(own)
    if (both := np.isfinite(own + theirs)).any():
        guess = refitted(
            tracks, Guess(joint, np.where(is_new, theirs + np.median((own - theirs)[both]), own)), part.above, 8
        )
    else:
        guess = refitted(tracks, Guess(joint, np.where(is_new, theirs + _offset(own, theirs), own)), part.above, 8)
        own, theirs = (np.where(chosen, guess.travels, np.nan) for chosen in (~is_new, is_new))
        # No track links the two, so either the motion runs on evenly, or both faces lie at one angle about the axis.
        here, there = (guess.joint.track_coordinates(replace(one, guess=guess).points)[:, 2] for one in (part, group))
        is_gap_short = (
            np.abs(np.subtract.outer(*(np.flatnonzero(np.isfinite(one)) for one in (own, theirs)))).min() <= _SHORT_GAP
        )
        offset = (
            _offset(own, theirs) if is_gap_short else np.angle(np.exp(1j * there).mean() / np.exp(1j * here).mean())
        )
        guess = replace(guess, travels=np.where(is_new, theirs + offset, own))
    found = places(group.tracks, guess.sight(part.above))
    heights = guess.joint.track_coordinates(found.points)[:, 1]
    low, high = np.quantile(
        guess.joint.track_coordinates(places(part.tracks, guess.sight(part.above)).points)[:, 1], [0.02, 0.98]
    )
    is_beside = np.mean((heights > low - 0.2 * (high - low)) & (heights < high + 0.2 * (high - low))) > 0.5
    if not is_beside or np.median(found.misfits) > 1.3 * FITTING_PX:
        return None
    return replace(part, tracks=Tracks.joined([part.tracks, group.tracks]), guess=guess)


def _offset(own: np.ndarray, theirs: np.ndarray) -> float:
    """What to add to the second of two stretches of travel for it to run on from the first at about its speed."""
    frames = [np.flatnonzero(np.isfinite(one)) for one in (own, theirs)]
    middle = np.mean([some[np.abs(some - other.mean()).argmin()] for some, other in (frames, frames[::-1])])
    nearest = [some[np.argsort(np.abs(some - middle))[:6]] for some in frames]
    first, second = (
        np.polyfit(some - middle, one[some], 1)[1] for some, one in zip(nearest, (own, theirs), strict=True)
    )
    return float(first - second)

"""Joining groups of tracks that are one part. A door shows each of its faces in turn, and no track links them."""

from dataclasses import replace

import numpy as np

from kinetwin.geometry.trajectories import paths
from kinetwin.solver.terms.reprojection import triangulated
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.motion.groups import FITTING_PX, Group
from kinetwin.videos.plain.motion.guesses import Guess, refitted

_SAME_AXIS_COSINE = 0.97
_SHORT_GAP = 8  # keyframes


def spliced(part: Group, group: Group) -> Group | None:
    """One part, if the group fits the part's hinge and sweeps the same space."""
    joint, other, own = part.guess.joint, group.guess.joint, part.guess.travels
    if joint.type != "revolute":
        return None
    is_new, is_seen = np.isnan(own), np.isfinite(group.guess.travels)
    gap = np.abs(np.subtract.outer(np.flatnonzero(~is_new), np.flatnonzero(is_seen))).min()
    if other.type == "revolute" and abs(cosine := joint.axis @ other.axis) > _SAME_AXIS_COSINE:
        theirs, most_px = np.sign(cosine) * group.guess.travels, min(2 * group.misfit_px, 1.3 * FITTING_PX)
    elif gap <= _SHORT_GAP and np.mean(is_new[is_seen]) > 0.8:  # a short, slight turn passes for any other joint
        theirs, most_px = _turns_about(part, group), group.misfit_px
    else:
        return None

    is_linked = bool((is_seen & ~is_new).any())
    offset = np.nanmedian(own - theirs) if is_linked else _offset(own, theirs)
    tracks = Tracks.joined([part.tracks.thinned(100), group.tracks.thinned(60)])
    guess = refitted(tracks, Guess(joint, np.where(is_new, theirs + offset, own)), part.parent_projection, 8)
    if not is_linked:  # either the motion runs on evenly, or both faces lie at one angle about the axis
        own, theirs = (np.where(chosen, guess.travels, np.nan) for chosen in (~is_new, is_new))
        here, there = (guess.joint.track_coordinates(replace(one, guess=guess).points)[:, 2] for one in (part, group))
        offset = (
            _offset(own, theirs) if gap <= _SHORT_GAP else np.angle(np.exp(1j * there).sum() / np.exp(1j * here).sum())
        )
        guess = replace(guess, travels=np.where(is_new, theirs + offset, own))

    found, known = (triangulated(one.tracks, guess.projection(part.parent_projection)) for one in (group, part))
    heights, known_heights = (guess.joint.track_coordinates(one.points)[:, 1] for one in (found, known))
    low, high = np.quantile(known_heights, [0.02, 0.98])
    is_beside = np.mean(np.abs(heights - (low + high) / 2) < 0.7 * (high - low)) > 0.5
    if not is_beside or np.median(found.misfits) > most_px or np.median(known.misfits) > 2 * part.misfit_px:
        return None
    return replace(part, tracks=Tracks.joined([part.tracks, group.tracks]), guess=guess)


def _turns_about(part: Group, group: Group) -> np.ndarray:
    """Per keyframe, the angle of the group's middle about the part's hinge."""
    turns, is_seen = group.guess.travels.copy(), np.isfinite(group.guess.travels)
    path = paths(group.guess.joint.at_each(turns[is_seen]), np.median(group.points, axis=0)[None])[:, 0]
    turns[is_seen] = np.unwrap(part.guess.joint.track_coordinates(path)[:, 2])
    return turns


def _offset(own: np.ndarray, theirs: np.ndarray) -> float:
    """What to add to the second of two stretches of travel for it to run on from the first at about its speed."""
    frames = [np.flatnonzero(np.isfinite(one)) for one in (own, theirs)]
    middle = np.mean([some[np.abs(some - other.mean()).argmin()] for some, other in (frames, frames[::-1])])
    nearest = [some[np.argsort(np.abs(some - middle))[:6]] for some in frames]
    first, second = (
        np.polyfit(some - middle, one[some], 1)[1] for some, one in zip(nearest, (own, theirs), strict=True)
    )
    return float(first - second)

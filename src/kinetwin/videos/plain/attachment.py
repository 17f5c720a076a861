"""Whether a thing that moves is joined to anything that stays. A carried box is not, however straight its path."""

from collections.abc import Mapping

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.links import Link
from kinetwin.solver.terms.reprojection import triangulated
from kinetwin.structure.priors import ramp
from kinetwin.videos.plain.faces.following import is_drawer
from kinetwin.videos.plain.faces.judging import Judge
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group
from kinetwin.videos.plain.motion.stirring import FITTING_PX, Stirring
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.regions import Regions
from kinetwin.videos.plain.shape.outlines import covered

# Where each sign is absent, and where it is plain.
_JOINED, _FRAMED, _SHEATHED = (0.15, 0.3), (0.25, 0.45), (0.08, 0.2)
_WIDE_TURN_RAD, _LOOSE = (0.3, 0.6), (1.5, 2.5)
_FLUSH, _SECTORS = (0.35, 0.6), 8
_LEVEL, _AROUND, _PLACED = 0.2, 2.0, 0.1  # in half sides of a front, twice, and a relative error of depth
_KEYFRAMES, _FEWEST_POINTS = 3, 3
_HELD, _MOST_AREA = 0.7, 0.6  # of its points, for a mask to be of it, and of the picture, for one to be the room
_NEAR_END = 0.2  # of the travel
_STRAYS, _FRONT = 0.1, 0.3  # shares of the tracks: misplaced, and at least on the front for each one behind it
_AROUND_PX, _UNLIKE = 3 * (np.indices((3, 3)).reshape(2, -1).T - 1), 15  # the second is a difference in a channel
_MARGIN_PX = 5  # of a thumbnail, around the thing itself


def detachment(
    group: Group, free_gain: float, parallel: float, judge: Judge, people: People, regions: Mapping[int, Regions]
) -> float:
    """Return from 0 to 1, for how little shows that it is joined. One plain sign will do, or two faint ones.

    No hand holds an axis exactly through a wide turn, but a robot holds a line. So a slide must go into something,
    shut flush with it, leave an opening, or run `parallel` to another. Of tracks with no face, SAM is asked too,
    and no sign counts if a free body gains much.
    """
    joint, travels, face, exact = group.guess.joint, group.guess.travels, group.face, 1 - ramp(free_gain, *_LOOSE)
    is_tracked = len(group.tracks) >= FEWEST_TRACKS
    if joint.type == "revolute":
        signs = [ramp(np.nanmax(travels) - np.nanmin(travels), *_WIDE_TURN_RAD)]
    else:
        signs = [parallel * exact * is_tracked]
        if is_tracked and (not face or is_drawer(face, joint)):
            signs.append(ramp(sheathed_share(group, judge.stirring), *_SHEATHED))
            signs.append(exact * ramp(flush_share(group, judge.stirring), *_FLUSH))
    if face:
        signs.append(ramp(judge.framing(Link(0, joint, travels, face=face)), *_FRAMED))
    elif exact and max(signs) < 1:
        share = still_share(group, regions, people)
        signs.append(0.5 if np.isnan(share) else ramp(share, *_JOINED))
    return 1 - float((1 if face else exact) * (1 - np.prod(1 - np.array(signs)))) ** 2


def still_share(group: Group, regions: Mapping[int, Regions], people: People) -> float:
    """Return how much of the whole thing that SAM takes it to be part of stays, or NaN if no keyframe tells.

    It is asked where the part is furthest from its usual place, since there all of it shows as changed.
    """
    travels, projection, clip = group.guess.travels, group.projection, people.clip
    away = np.abs(travels - np.nanmedian(travels))
    frames, shares = sorted((one for one in regions if np.isfinite(away[one])), key=lambda one: -away[one]), []
    full = clip.camera(projection.zoom, np.eye(4))
    small = full.resized(*people.masks.shape[:0:-1])
    for frame in frames[:_KEYFRAMES]:
        own, points = regions[frame], rigid.apply(projection.poses[frame], group.points)
        pixels = full.project(points)
        is_shown = np.all((pixels > 0) & (pixels < [full.width, full.height]), 1)
        is_shown &= ~people.masks[frame][small.looked_up(points)]
        if is_shown.sum() < _FEWEST_POINTS:
            continue
        masks = np.vstack([own.masks, own.around(pixels[is_shown])]) & ~people.masks[frame]
        masks = masks[
            (masks[:, *small.looked_up(points[is_shown])].mean(1) > _HELD) & (masks.mean((1, 2)) < _MOST_AREA)
        ]
        rests = masks & (cv2.dilate(covered(small, points).view(np.uint8), np.ones((_MARGIN_PX,) * 2)) == 0)
        staying = (rests & ~own.changed).sum((1, 2)) * (1 - own.moving_shares(rests)) ** 2
        shares.append(np.max(staying / masks.sum((1, 2)), initial=0))
    return float(np.median(shares)) if shares else np.nan


def flush_share(group: Group, stirring: Stirring) -> float:
    """Return how far round a slide's front, at one end of its travel, there is still surface in that front's plane.

    A thing that is lifted or pushed has the table only under it. Without parallax no surface is placed, and this is 0.
    """
    axis, found, middle = group.guess.joint.axis, stirring.landmarks, np.median(group.points, axis=0)
    plane, offsets = rigid.frame_around(axis)[:2], group.points - middle
    plane = np.linalg.eigh(np.cov(plane @ offsets.T))[1].T @ plane
    radii = np.quantile(np.abs(offsets @ plane.T), 1 - _STRAYS, axis=0) + 1e-9
    still, radius = found.points[(found.misfits < FITTING_PX) & (found.doubts < _PLACED)] - middle, radii.min()
    (x, y), along = (still @ plane.T / radii).T, still @ axis / radius
    sectors, shares = (_SECTORS * np.arctan2(y, x) / (2 * np.pi) % _SECTORS).astype(int), []
    for end in np.nanquantile(group.guess.travels, [0, 1]) / radius:
        is_flush = (np.abs(along - end) < _LEVEL) & (np.hypot(x, y) < _AROUND)
        shares.append(np.sum(np.bincount(sectors[is_flush]) >= _FEWEST_POINTS) / _SECTORS)
    return float(max(shares))


def sheathed_share(group: Group, stirring: Stirring) -> float:
    """Return how many of a slide's tracks go out of sight behind one plane while its front stays in view.

    Those in a drawer do. A carried thing may lose its tracks too, but its colours are seen at both ends of its path.
    """
    tracks, body, shares = group.tracks, group.projection, []
    points, middles = triangulated(tracks, body).points, (tracks.starts[:-1] + tracks.starts[1:]) // 2
    colours = stirring.colours_at(tracks.frames[middles], stirring.clip.pixels(tracks.points[middles])[:, None])
    for way in 1, -1:
        travels, along = (
            way * group.guess.travels - np.nanmin(way * group.guess.travels),
            way * points @ group.guess.joint.axis,
        )
        least, margin = np.fmin.reduceat(travels[tracks.frames], tracks.starts[:-1]), _NEAR_END * np.nanmax(travels)
        is_behind, shut = along < np.nanquantile(along + least, _STRAYS) - margin, np.nanargmin(travels)
        pixels = stirring.clip.camera(body.zoom, rigid.invert(body.poses[shut])).project(points)
        there = stirring.colours_at(np.full(len(points), shut), np.nan_to_num(pixels)[:, None] + _AROUND_PX)
        is_hidden = np.abs(there - colours).max(2).min(1) > _UNLIKE
        behind, before = (is_hidden[own].sum() / (own.sum() + 1) for own in (is_behind, ~is_behind))
        shares.append(min(is_behind.mean(), behind - before, np.mean(least < margin) / _FRONT))
    return float(max(shares))

"""Which groups of tracks are parts. Others are arms, reflections, shadows, or more of a part that is already taken."""

from dataclasses import replace

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.plausibility import NEARLY_PARALLEL, slide_alike
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group
from kinetwin.videos.plain.motion.splicing import spliced
from kinetwin.videos.plain.skin import on_skin

_LEAST_REACH, _LEAST_SIGHTINGS = 0.03, 150  # the first is a share of the depth
_REACH_SHARE, _SIGHTINGS_SHARE = 0.28, 0.1  # of the best part's
_LEAST_TURN_RAD = 0.15
_BORDER, _BORDER_SHARE = 0.05, 0.35  # of the picture, and of the sightings
_SHORTEST = 0.15  # of the video: a part is tracked for longer, since it stays when the hand goes
PLAINLY_RIGID_PX, _LONG_LIFE = 0.55, 20  # the second is in keyframes
_ECHO_SHARE, _PLAIN_MARGIN = 0.5, 1.0
_COVERED, _LEAST_MARGIN, _LINK_SHARE = 0.5, 0.15, 0.3


def chosen(groups: list[Group], clip: Clip) -> list[Group]:
    parts: list[Group] = []
    for group in sorted(filter(None, (_without_skin(one, clip) for one in groups)), key=lambda one: -one.sightings):
        for index, part in enumerate(parts):
            if whole := spliced(part, group):
                parts[index] = whole
                break
        else:
            is_apart = not any(_covers(one, group) or _echoes(one, group) for one in parts)
            if is_apart and _stands_alone(group, parts) and not _is_at_border(group, clip):
                parts.append(group)
    return parts


def _is_at_border(group: Group, clip: Clip) -> bool:
    """As a sleeve or a head is."""
    camera = clip.camera(1, np.eye(4))
    pixels, size = camera.project(group.tracks.points), np.array([camera.width, camera.height])
    return bool(np.mean(np.minimum(pixels, size - pixels).min(1) < _BORDER * size.max()) > _BORDER_SHARE)


def _without_skin(group: Group, clip: Clip) -> Group | None:
    """None for an arm. An object may have the colour of skin, but is far more rigid."""
    is_skin = on_skin(group.tracks, clip.pictures, clip.camera(1, np.eye(4)))
    if is_skin.mean() > 0.5:
        return group if _is_plainly_rigid(group) else None
    return replace(group, tracks=group.tracks[np.flatnonzero(~is_skin)]) if np.sum(~is_skin) >= FEWEST_TRACKS else None


def _is_plainly_rigid(group: Group) -> bool:
    return (
        group.misfit_px < PLAINLY_RIGID_PX
        and group.margin > _PLAIN_MARGIN / 2
        and group.sightings > _LONG_LIFE * len(group.tracks)
    )


def _stands_alone(group: Group, parts: list[Group]) -> bool:
    best = parts[0] if parts else group
    # A drawer under another is only glimpsed, but chance does not give it their axis.
    is_sibling = group.margin > _PLAIN_MARGIN / 2 and any(
        slide_alike(one.guess.joint, group.guess.joint, NEARLY_PARALLEL) for one in parts
    )
    demand = 0.4 if is_sibling else 1
    return bool(
        group.reach > max(_LEAST_REACH, demand * _REACH_SHARE * best.reach)
        and (group.guess.joint.type == "prismatic" or np.ptp(group.held().guess.travels) > _LEAST_TURN_RAD)
        and group.sightings > max(_LEAST_SIGHTINGS, demand * _SIGHTINGS_SHARE * best.sightings)
        and np.isfinite(group.guess.travels).mean() > _SHORTEST
        and (group is best or (group.margin > _LEAST_MARGIN and len(group.tracks) >= 2 * FEWEST_TRACKS))
        and group.misfit_px < 2 * best.misfit_px + 0.1
    )


def _echoes(part: Group, group: Group) -> bool:
    """Whether a far lesser group keeps time with the part, as its shadow, its reflection and its hand do."""
    if _is_plainly_rigid(group) and len(group.tracks) >= 3 * FEWEST_TRACKS:
        return False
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
    poses, points = part.held().projection.poses, part.points
    inside = []
    for frame in np.unique(group.tracks.frames[np.isfinite(group.guess.travels[group.tracks.frames])])[::3]:
        local = rigid.apply(poses[frame], points)
        outline = cv2.convexHull((1000 * part.parent_projection.zoom * local[:, :2] / local[:, 2:]).astype(np.float32))
        rays = 1000 * group.tracks.points[group.tracks.frames == frame, :2]
        inside += [cv2.pointPolygonTest(outline, ray, True) > -5 for ray in rays[:: 1 + len(rays) // 30].tolist()]
    return bool(np.mean(inside) > _COVERED)

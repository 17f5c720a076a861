"""How well a group's tracks determine its joint."""

import numpy as np

from kinetwin.kinematics.tree import Support
from kinetwin.solver.terms.reprojection import triangulated
from kinetwin.videos.plain.motion.groups import FITTING_PX, Group
from kinetwin.videos.plain.motion.guesses import refitted
from kinetwin.videos.plain.motion.selection import PLAINLY_RIGID_PX

_WEAK_MARGIN, _WEAK_TRACKS = 0.5, 30
_WEAK_MISFIT_PX = 0.65 * FITTING_PX  # tracks that fit by chance are spread evenly up to the limit
_WEAK_DISCORD_RAD = np.radians(10)


def support(group: Group) -> Support:
    least_margin = _WEAK_MARGIN + 2 * max(group.misfit_px - PLAINLY_RIGID_PX, 0)  # a hand fits some joint roughly
    is_weak = bool(
        group.margin < least_margin
        or len(group.tracks) < _WEAK_TRACKS
        or group.misfit_px > _WEAK_MISFIT_PX
        or _discord_rad(group) > _WEAK_DISCORD_RAD
    )
    share = (
        np.mean(triangulated(group.tracks, group.projection).misfits < FITTING_PX)
        * np.isfinite(group.guess.travels).mean()
    )
    return Support(matched_share=round(float(share), 3), type_margin=round(group.margin, 3), is_weak=is_weak)


def _discord_rad(group: Group) -> float:
    """Between the axes that the halves of the part give. Neighbours err alike, so a covariance would flatter it."""
    tracks, offsets = group.tracks.thinned(200), group.points - group.points.mean(0)
    points, cosines = triangulated(tracks, group.projection).points, []
    for direction in np.linalg.svd(offsets, full_matrices=False)[2][:2]:
        halves = np.array_split(np.argsort(points @ direction), 2)
        first, second = (refitted(tracks[half], group.guess, group.parent_projection, 12).joint.axis for half in halves)
        cosines.append(abs(first @ second))
    return float(np.arccos(min(*cosines, 1)))

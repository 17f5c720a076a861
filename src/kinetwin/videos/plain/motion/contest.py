"""A second chance for joints that were found late, among the tracks that earlier ones had left."""

from dataclasses import replace

from kinetwin.solver.terms.reprojection import Projection, triangulated
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.motion.groups import FITTING_PX, Group, excursions_px, moving_tracks, moving_with, recruited

_CHALLENGERS = 6
_TAKEN, _BETTER = 0.5, 1.25  # shares of the evidence for the group that is beaten


def contested(groups: list[Group], tracks: Tracks, parent_projection: Projection) -> list[Group]:
    """A lesser group replaces a greater one if its joint explains most of what that does, and much besides."""
    pool, groups = tracks[moving_tracks(triangulated(tracks, parent_projection))], groups.copy()
    for group in sorted(groups, key=lambda one: -_evidence(one.tracks, one.projection, parent_projection))[
        :_CHALLENGERS
    ]:
        greater = [one for one in groups if one.sightings > group.sightings]
        if not greater or len(members := moving_with(pool, group.projection, group.parent_projection)) <= len(
            group.tracks
        ):
            continue
        members, guess = recruited(pool, members, group.guess, group.parent_projection, len(pool))
        grown = replace(group, tracks=pool[members], guess=guess)
        if beaten := next((one for one in greater if _beats(grown, one, parent_projection)), None):
            if beaten.guess.joint.type == guess.joint.type:  # the type was then judged on more tracks
                grown = replace(grown, rival=beaten.rival, margin=beaten.margin)
            groups = [grown if one is beaten else one for one in groups if one is not group]
    return groups


def _beats(challenger: Group, holder: Group, parent_projection: Projection) -> bool:
    held = _evidence(holder.tracks, holder.projection, parent_projection)
    return (
        _evidence(holder.tracks, challenger.projection, parent_projection) > _TAKEN * held
        and _evidence(challenger.tracks, challenger.projection, parent_projection) > _BETTER * held
    )


def _evidence(tracks: Tracks, projection: Projection, parent_projection: Projection) -> float:
    """How badly the tracks that fit a body, for most of their life, would fit its parent."""
    found = triangulated(tracks, projection)
    fits = (found.misfits < FITTING_PX) & (found.counts > 0.6 * tracks.counts)
    return float(excursions_px(tracks, parent_projection)[fits] @ found.counts[fits])

"""A plain video as evidence: the tracks that do not stand still, each weighed by how long and how far it goes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.links import Link
from kinetwin.solver.terms.point_tracks import only_in
from kinetwin.solver.terms.reprojection import Projection, triangulated
from kinetwin.structure.candidates import Candidate, Evidence
from kinetwin.structure.mount import Mount
from kinetwin.structure.priors import Doubt, Doubts, degree
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.motion.chains import in_turn
from kinetwin.videos.plain.motion.groups import (
    FEWEST_TRACKS,
    FITTING_PX,
    Group,
    excursions_px,
    filled,
    moving_tracks,
    moving_with,
    recruited,
)
from kinetwin.videos.plain.motion.people import People
from kinetwin.videos.plain.motion.splicing import spliced

_HALF_FIT_PX = 0.8
_FREE_SIGHTINGS = 4  # a track's own place takes up so many
_SIGHTINGS_PER_BLOCK, _MOST_BLOCKS = 80, 100  # the weight of a block, and of the largest group
_SKIN_WEIGHT = 0.3
_FEWEST_PER_FRAME = 5  # tracks. A last few slip onto whatever hides the part, and would take its value along
_HINGE_SLACK = 3  # times the size of a part's tracks, which may all be on its handle
_SLIGHT_REACH, _SLIGHT_TURN_RAD = 0.03, 0.15  # the first is a share of the depth
_FEW_TRACKS = 17
_FLEETING = 0.13  # of the video. A part stays when the hand goes
_IN_STEP, _BOTH_MOVE = 0.9, 0.3  # a correlation, and a share of the greater part's travel
_COVERED, _RIM = 0.5, 0.005  # a share of a part's sightings, and the margin of an outline in focal lengths
_MOST_LINKS, _RIGID_LINK_PX = 2, 0.6  # refused groups that are tried in a chain, and their greatest misfit
_OUTLINE_RAYS = 30  # per keyframe


@dataclass(frozen=True, eq=False, kw_only=True)
class PlainPart(Candidate):
    group: Group  # on the base, while its parent rests


class PlainEvidence(Evidence[PlainPart]):
    def __init__(self, tracks: Tracks, cameras: Projection, groups: list[Group], people: People) -> None:
        found, self._cameras, self._people = triangulated(tracks, cameras), cameras, people
        self.still = tracks[np.flatnonzero(found.misfits < FITTING_PX)]
        self._moving = tracks[moving_tracks(found)]
        self._is_skin = people.on_skin(self._moving)
        self._groups = sorted(groups, key=lambda one: -one.sightings)
        self.weights = (
            (self._moving.counts - _FREE_SIGHTINGS)
            * np.sqrt(excursions_px(self._moving, cameras))
            * np.where(self._is_skin, _SKIN_WEIGHT, 1)
        )
        self.base_fits, self.proposals = np.zeros(len(self._moving)), [self._part(one) for one in self._groups]
        largest = max(
            (self.weights @ self.fits(one) for one in self.proposals if not one.doubts[Doubt.ON_A_PERSON]), default=0
        )
        self.weights = self.weights / max(_SIGHTINGS_PER_BLOCK, largest / _MOST_BLOCKS)

    def fits(self, candidate: PlainPart) -> np.ndarray:
        """Where a part is not tracked it may rest, or go on unseen."""
        is_seen, projection = np.isfinite(candidate.group.guess.travels), candidate.group.projection

        def on(poses: np.ndarray) -> np.ndarray:
            found = triangulated(self._moving, replace(projection, poses=poses))
            return np.exp2(-((found.misfits / _HALF_FIT_PX) ** 2)) * found.counts / self._moving.counts

        if is_seen.all():
            return on(candidate.poses)
        # A track that stands still while the part is seen says nothing for it.
        return np.maximum(
            on(candidate.poses), on(only_in(is_seen, candidate.poses)) - on(only_in(is_seen, self._cameras.poses))
        )

    def fitted(self, candidate: PlainPart, others: Sequence[PlainPart], is_open: np.ndarray) -> list[PlainPart]:
        """Each type gathers what it can of the open tracks, some of which other groups may have taken first."""
        group, pool = candidate.group, self._moving[np.flatnonzero(is_open)]
        members = moving_with(pool, group.projection, group.parent_projection)
        both = [group, group.of_other_type()]
        if len(members) > len(group.tracks):
            grown = [recruited(pool, members, one.guess, one.parent_projection, len(pool)) for one in both]
            both = [
                replace(one, tracks=pool[own], guess=guess) if len(own) >= FEWEST_TRACKS else one
                for one, (own, guess) in zip(both, grown, strict=True)
            ]
        return [replace(self._part(one), origin=candidate.origin) for one in both]

    def hung(self, candidate: PlainPart) -> None:
        """Rays give no motion to take against a moving parent. Only parts that move in turn are chained."""

    def variants(self, part: PlainPart, others: Sequence[PlainPart]) -> Iterator[PlainPart]:
        whole = part.group
        for other in self.proposals if not part.parent else ():
            if other.origin is not part.origin and not other.doubts[Doubt.ON_A_PERSON]:
                whole = spliced(whole, other.group) or whole
        if whole is not part.group:
            yield self._like(part, whole, None)
        # A link may so far be refused as an echo of the one that it carries.
        taken = {one.origin for one in (part, *others)}
        refused = [one for one in self.proposals if one.origin not in taken and not one.doubts[Doubt.ON_A_PERSON]]
        for other in [*others, *(one for one in refused[:_MOST_LINKS] if one.group.misfit_px < _RIGID_LINK_PX)]:
            if other not in part.ancestors and part not in other.ancestors:
                yield from self._chained(part, other)

    def doubts_beside(self, part: PlainPart, other: PlainPart) -> Doubts:
        if part in other.ancestors or other in part.ancestors:
            return {}
        own, theirs = (one.group.guess.travels for one in (part, other))
        both = np.isfinite(own + theirs)
        moves = both.any() and np.ptp(theirs[both]) > _BOTH_MOVE * np.ptp(other.link.travels)
        in_step = (
            abs(rigid.correlation(own[both] - own[both].mean(), theirs[both] - theirs[both].mean())) if moves else 0
        )
        return {
            Doubt.ECHO: float(np.interp(in_step, (2 * _IN_STEP - 1, _IN_STEP), (0, 1))),
            Doubt.IN_OUTLINE: degree(_share_within(part.group, other), _COVERED),
        }

    def _chained(self, part: PlainPart, other: PlainPart) -> Iterator[PlainPart]:
        if found := in_turn(part.group, other.group, self._moving[np.flatnonzero(~self._is_skin)], self.still):
            (inner, outer), is_swapped = found
            first, second = (other, part) if is_swapped else (part, other)
            yield self._like(second, outer, self._like(first, inner, first.parent))

    def _like(self, part: PlainPart, group: Group, parent: PlainPart | None) -> PlainPart:
        """Return a fitted part with other tracks and values, and another parent."""
        other = part.rival.group if part.rival else part.group.of_other_type()
        rival = replace(self._part(other, parent), origin=part.origin)
        return replace(self._part(group, parent), origin=part.origin, is_fitted=True, rival=rival)

    def _part(self, group: Group, parent: PlainPart | None = None) -> PlainPart:
        is_person, group = self._people.judged(group)
        seen = group.only(group.tracks.well_seen(group.guess.travels, _FEWEST_PER_FRAME))
        group = seen if len(seen.tracks) >= FEWEST_TRACKS else group
        joint, travels, points = group.guess.joint, filled(group.guess.travels), group.points
        size = np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).max()
        turn = np.ptp(travels) / _SLIGHT_TURN_RAD if joint.type == "revolute" else np.inf
        doubts = Mount(points, _HINGE_SLACK * size).doubts(joint, points) | {
            Doubt.ON_A_PERSON: float(is_person),
            Doubt.SLIGHT: 1 - degree(min(group.reach / _SLIGHT_REACH, turn), 1),
            Doubt.FEW_TRACKS: 1 - degree(len(group.tracks), _FEW_TRACKS),
            Doubt.FLEETING: 1 - degree(np.isfinite(group.guess.travels).mean(), _FLEETING),
        }
        link, T_camera_parent = Link(0, joint, travels), parent.poses if parent else self._cameras.poses
        if parent:  # as it stood while this moved
            busiest = np.abs(np.diff(travels)).argmax()
            link = link.moved(rigid.invert(parent.poses[busiest]) @ self._cameras.poses[busiest])
        poses = T_camera_parent @ link.joint.at_each(travels)
        return PlainPart(link=link, poses=poses, parent=parent, doubts=doubts, group=group)


def _share_within(group: Group, part: PlainPart) -> float:
    """Return the share of a group's sightings that lie within a part's outline, wherever in the video both are."""
    inside, held = [], part.group.held().projection
    for frame in np.unique(group.tracks.frames)[::3]:
        local = rigid.apply(held.poses[frame], part.group.points)
        outline = cv2.convexHull((held.zoom * local[:, :2] / local[:, 2:] / _RIM).astype(np.float32))
        rays = group.tracks.points[group.tracks.frames == frame, :2] / _RIM
        inside += [
            cv2.pointPolygonTest(outline, ray, True) > -1 for ray in rays[:: 1 + len(rays) // _OUTLINE_RAYS].tolist()
        ]
    return float(np.mean(inside))

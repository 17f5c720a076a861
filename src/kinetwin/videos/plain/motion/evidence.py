"""A plain video as evidence: the tracks and the edges that do not stand still."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.kinematics.motion import slide_alike
from kinetwin.solver.terms.point_tracks import only_in
from kinetwin.structure.candidates import Evidence
from kinetwin.structure.priors import LIKELY_PARENT, PRICES, Doubt, Doubts, degree, plausibility, ramp
from kinetwin.videos.plain.attachment import detachment
from kinetwin.videos.plain.faces.proposals import Trial, of_other_type
from kinetwin.videos.plain.motion.carried import carried_by_tracks
from kinetwin.videos.plain.motion.chains import in_turn
from kinetwin.videos.plain.motion.groups import (
    FEWEST_TRACKS,
    PERSON_DISCOUNT,
    Group,
    excursions_px,
    moving_with,
    recruited,
    track_fits,
)
from kinetwin.videos.plain.motion.parts import PartMaker, PlainPart
from kinetwin.videos.plain.motion.rivals import Patches, free_gain
from kinetwin.videos.plain.motion.splicing import spliced
from kinetwin.videos.plain.regions import Regions

_FREE_SIGHTINGS = 4  # a track's own place takes up so many
_SIGHTINGS_PER_BLOCK, _EDGE_PER_BLOCK_PX = 240, 100
_MOST_BLOCKS = 100  # that the largest part is worth
_STAYING, _SHADED = (0.12, 0.4), (0.2, 0.35)  # shares of its patches: by chance, and plainly not
_IN_STEP, _BOTH_MOVE = 0.9, 0.3  # a correlation, and a share of the greater part's travel
_COVERED, _RIM = 0.5, 0.005  # a share of a part's sightings, and the margin of an outline in focal lengths
_MOST_LINKS = 2  # refused groups that are tried in a chain
_WIDER = 1.3  # times a face's worth, for another around it to be the part's own
_OUTLINE_POINTS, _OUTLINE_FRAMES = 30, 30


class PlainEvidence(Evidence[PlainPart]):
    """A track weighs more the longer it lives and the further it goes, and an edge the longer it is."""

    shared_errors = 0.22  # more than with depth, since a wrong joint can be bent to the same rays

    def __init__(
        self, maker: PartMaker, regions: Mapping[int, Regions], groups: Sequence[Group], faces: Sequence[Trial]
    ) -> None:
        stirring, outlines = maker.judge.stirring, maker.judge.outlines
        self.maker, self._cameras, self._moving, self._still = maker, stirring.cameras, stirring.moving, stirring.still
        self._on_people, self._rows = maker.on_people, np.flatnonzero(outlines.moving)
        self._edges, self._known = outlines.edges[self._rows], dict[object, np.ndarray]()
        of_tracks = (self._moving.counts - _FREE_SIGHTINGS) * np.sqrt(excursions_px(self._moving, self._cameras))
        self.weights = np.r_[
            of_tracks * (1 - PERSON_DISCOUNT * self._on_people) / _SIGHTINGS_PER_BLOCK,
            self._edges.lengths_px * outlines.moving[self._rows] / _EDGE_PER_BLOCK_PX,
        ]
        self.base_fits = np.zeros(len(self.weights))
        parts = [
            *map(maker.of_group, sorted(groups, key=lambda one: -one.sightings)),
            *parallel_map(maker.of_face, faces),
        ]
        self.regions, believed = regions, parallel_map(self.believed, parts)
        self._likely = [one for one, own in zip(parts, believed, strict=True) if own > min(PRICES.values())]
        self.proposals = [self._doubted(one) if one in self._likely else one for one in parts]
        self.weights /= max([1, *(self.believed(one) / _MOST_BLOCKS for one in self.proposals)])

    def fits(self, candidate: PlainPart) -> np.ndarray:
        if (key := candidate.poses.tobytes() + candidate.group.points.tobytes()) not in self._known:
            self._known[key] = np.r_[self._track_fits(candidate), self._edge_fits(candidate)]
        return self._known[key]

    def fitted(self, candidate: PlainPart, others: Sequence[PlainPart], is_open: np.ndarray) -> list[PlainPart]:
        """Each type gathers what it can of the open tracks, some of which other groups may have taken first."""
        if candidate.trial:
            other = self.maker.of_face(of_other_type(candidate.trial, self.maker.judge))
            return [candidate, replace(self._doubted(other), origin=candidate.origin)]
        group, pool = candidate.group, self._moving[np.flatnonzero(is_open[: len(self._moving)])]
        members = moving_with(pool, group.projection, group.parent_projection)
        both = [group, group.of_other_type()]
        if len(members) > len(group.tracks):
            grown = [recruited(pool, members, one.guess, one.parent_projection, len(pool)) for one in both]
            both = [
                replace(one, tracks=pool[own], guess=guess) if len(own) >= FEWEST_TRACKS else one
                for one, (own, guess) in zip(both, grown, strict=True)
            ]
        return [replace(self._doubted(self.maker.of_group(one)), origin=candidate.origin) for one in both]

    def hung(self, candidate: PlainPart) -> None:
        """Rays give no motion to take against a moving parent. Only parts that move in turn are chained."""

    def variants(self, part: PlainPart, others: Sequence[PlainPart]) -> Iterator[PlainPart]:
        whole = part.group
        for other in self.proposals if not (part.parent or part.trial) else ():
            if other.origin is not part.origin and _is_of_tracks(other):
                whole = spliced(whole, other.group) or whole
        if whole is not part.group:
            yield self._regrouped(part, whole, None)
        # A link may so far be refused as an echo of the one that it carries.
        taken = {one.origin for one in (part, *others)}
        refused = [one for one in self._likely if one.origin not in taken and _is_of_tracks(one)]
        for other in [*others, *(one for one in refused[:_MOST_LINKS] if plausibility(one.doubts) > LIKELY_PARENT[1])]:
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

    def _track_fits(self, candidate: PlainPart) -> np.ndarray:
        """Where a part is not tracked it may rest, or go on unseen."""
        is_seen, projection = np.isfinite(candidate.group.guess.travels), candidate.group.projection

        def on(poses: np.ndarray) -> np.ndarray:
            return track_fits(self._moving, replace(projection, poses=poses))

        if is_seen.all():
            return on(candidate.poses)
        # A track that stands still while the part is seen says nothing for it.
        return np.maximum(
            on(candidate.poses), on(only_in(is_seen, candidate.poses)) - on(only_in(is_seen, self._cameras.poses))
        )

    def _edge_fits(self, candidate: PlainPart) -> np.ndarray:
        if candidate.carried is not None:
            return candidate.carried[self._rows]
        body = replace(candidate.group.projection, poses=candidate.poses)
        return carried_by_tracks(self._edges, self.maker.people.clip, candidate.group.tracks, body)

    def believed(self, part: PlainPart) -> float:
        """Return the blocks that it explains alone, as far as it is plausible."""
        return plausibility(part.doubts) * float(self.weights @ self.fits(part))

    def _doubted(self, part: PlainPart) -> PlainPart:
        """Return it with the doubts that are slow to measure, if it might pay without them."""
        if plausibility(part.doubts) < self.shared_errors:
            return part
        group, people, doubts = part.group, self.maker.people, dict(part.doubts)
        if not part.trial:
            patches = Patches(group, people)
            doubts[Doubt.STAYS] = ramp(patches.staying_share(), *_STAYING)
            doubts[Doubt.SHADOW] = ramp(patches.shaded_share(), *_SHADED)
        if self.regions and not part.parent and not (part.trial and part.link.joint.type == "revolute"):
            clear = np.flatnonzero(self._on_people < 0.5)
            gain = free_gain(group, self._moving[clear], self.weights[clear])
            doubts[Doubt.CARRIED] = detachment(
                group, gain, self._parallel(part), self.maker.judge, people, self.regions
            )
        for other in self._likely:
            if part.trial and other.trial and other.trial.worth_px > _WIDER * part.trial.worth_px:
                inner = min(self.doubts_beside(part, other).values())
                doubts[Doubt.INNER_FACE] = max(inner, doubts.get(Doubt.INNER_FACE, 0))
        return replace(part, doubts=doubts)

    def _parallel(self, part: PlainPart) -> float:
        """Return from 0 to 1, for how surely something else slides the same way, at its own times."""
        beside = [one for one in self._likely if one is not part and slide_alike(one.link.joint, part.link.joint)]
        return max((plausibility(one.doubts) * _at_other_times(part.group, one.group) for one in beside), default=0)

    def _chained(self, part: PlainPart, other: PlainPart) -> Iterator[PlainPart]:
        groups = [replace(one.group, face=None) for one in (part, other)]
        if min(len(group.tracks) for group in groups) < FEWEST_TRACKS:
            return
        if found := in_turn(groups[0], groups[1], self._moving[np.flatnonzero(self._on_people < 0.5)], self._still):
            (inner, outer), is_swapped = found
            first, second = (other, part) if is_swapped else (part, other)
            yield self._regrouped(second, outer, self._regrouped(first, inner, first.parent))

    def _regrouped(self, part: PlainPart, group: Group, parent: PlainPart | None) -> PlainPart:
        """Return a fitted part with other tracks and values, and another parent."""
        other = part.rival.group if part.rival and not part.trial else part.group.of_other_type()
        whole, rival = (
            replace(self._doubted(self.maker.of_group(one, parent)), origin=part.origin)
            for one in (group, replace(other, face=None))
        )
        return replace(whole, is_fitted=True, rival=rival)


def _at_other_times(own: Group, theirs: Group) -> float:
    """Return from 0 to 1, for how much of each one's motion falls where the other rests."""
    steps = [np.abs(np.diff(one.held().guess.travels)) for one in (own, theirs)]
    return float(1 - np.minimum(*(one / (one.sum() + 1e-9) for one in steps)).sum())


def _is_of_tracks(part: PlainPart) -> bool:
    return not part.trial and part.doubts[Doubt.ON_A_PERSON] < 0.5


def _share_within(group: Group, part: PlainPart) -> float:
    """Return the share of a group that lies within a part's outline, wherever in the video both are."""
    inside, outer = [], part.group.held()
    frames = np.flatnonzero(np.isfinite(group.guess.travels))
    for frame in frames[:: 1 + len(frames) // _OUTLINE_FRAMES]:
        own, theirs = (rigid.apply(one.projection.poses[frame], one.points) for one in (group, outer))
        outline = cv2.convexHull((theirs[:, :2] / theirs[:, 2:] / _RIM).astype(np.float32))
        rays = (own[:, :2] / own[:, 2:] / _RIM)[:: 1 + len(own) // _OUTLINE_POINTS]
        inside += [cv2.pointPolygonTest(outline, ray, True) > -1 for ray in rays.tolist()]
    return float(np.mean(inside))

"""How far each doubt holds of a scanned part. What each costs is in `structure/priors.py`."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.neighbours import OrientedIndex
from kinetwin.geometry.observation import AGREEING_COSINE
from kinetwin.geometry.rigid import apply, invert, length, rotate
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.geometry.trajectories import paths
from kinetwin.scans.change import Sides, compare
from kinetwin.scans.collisions import swept_share
from kinetwin.scans.landing import Grain
from kinetwin.scans.parts import JUDGED_SURFELS, ScanPart
from kinetwin.structure.mount import Mount
from kinetwin.structure.priors import Doubt, Doubts, degree

_MOUNT_SLACK = 4  # surfel spacings
_KEPT_VIEWS = 16  # pairs of states as a parent sees them, each as large as a scan
_SIDEWAYS = 0.5, 0.7  # the mean normal across its slide: of a drawer at the most, and of a sliding door
_STRAY_SHARE = 0.05  # of a part's surface may be another's
_PLAIN_TEAR = 0.04  # of a face
_EVEN_SHIFTS = 0.3, 0.7  # a part's least over its greatest: as a door's may be, and as a slide's are
_SEEN_TWICE = 0.15  # of a part's leading surface
_PLAIN_OVERLAP = 0.65  # of a part's surface
_PLAIN_COLLISION = 0.12  # as a share of the part's leading surface


class Doubter:
    """`pairs` hold the first state against each of the others, by number."""

    def __init__(self, pairs: dict[int, Sides], with_collisions: bool) -> None:
        self._pairs, self._with_collisions, self._first = pairs, with_collisions, pairs[1][0].own
        self.mount, self.seen_from = cache(self._mount), lru_cache(_KEPT_VIEWS)(self._seen_from)
        self._core, self._index = cache(self._core_of), cache(self._index_of)
        self._still_grain = Grain.under(pairs[1][0], np.eye(4), np.flatnonzero(pairs[1][0].still))

    def doubted(self, part: ScanPart) -> ScanPart:
        motion, state, mount = part.motion, part.furthest_state, self.mount(part.parent)
        leading = part.body[np.flatnonzero(motion.is_leading(part.body.points, part.body.normals))[::2]]
        sure = (leading if len(leading) else part.body).points
        doubts = mount.doubts(motion, sure, box_axes(part.body))
        if self._with_collisions:
            swept = swept_share(self.seen_from(part.parent, state), motion, part.body)
            doubts[Doubt.COLLIDES] = min(swept / _PLAIN_COLLISION, 1)
        if part.parent or motion.type == "revolute":  # a drawer's runners are seldom seen
            doubts[Doubt.DETACHED] = degree(max(mount.gap_m(sure[::2], _STRAY_SHARE) - mount.slack_m, 0), mount.slack_m)
        across = np.linalg.norm(np.cross(part.body.normals.mean(0), motion.axis)) * (motion.type == "prismatic")
        sideways = float(np.interp(across, _SIDEWAYS, (0, 1)))  # it then leads only with its edges, inside its frame
        doubts |= {doubt: (1 - sideways) * value for doubt, value in self._of_its_ends(part, leading).items()}
        doubts[Doubt.TORN] = sideways and sideways * degree(self._torn_share(part), _PLAIN_TEAR)
        doubts[Doubt.SLIGHT] = self._likeness_of_motion(part, part.parent)
        own = self._first.index.nearest(part.body.points, part.body.normals, self._first.spacing_m, AGREEING_COSINE)
        grain = Grain.under(self._pairs[state][0], part.poses[state], own[own >= 0])
        doubts[Doubt.OTHER_MARKINGS] = grain.discord(self._still_grain)
        return replace(part, doubts=doubts)

    def _of_its_ends(self, part: ScanPart, leading: Surfels) -> Doubts:
        """Return the doubts that come of what the two states show, where its leading faces lie in each."""
        state, burials, seams, shares = part.furthest_state, [], [], []
        for side, end in zip(self._pairs[state], (leading, leading.moved(part.poses[state])), strict=True):
            found = side.own.probe(end.points, end.normals, side.slack_m)
            burials.append(self.mount(None).burial(end.points[found.matched], end.normals[found.matched]))
            seams.append(side.is_on_still_face[found.target[found.matched]].sum() / max(found.matched.sum(), 1))
            shares.append(found.matched)
        shifts_m = length(apply(part.motion.T, leading.points) - leading.points)
        # A door that is ajar runs on into its frame too, but only at its hinge.
        evenness = np.interp(shifts_m.min() / shifts_m.max() if shifts_m.any() else 0, _EVEN_SHIFTS, (0, 1))
        seen_twice = np.sum(shares[0] & shares[1]) / max(len(leading), 1)
        return {
            Doubt.BURIED: max(burials),
            Doubt.SEAMLESS: min(2 * min(seams), 1) * evenness,
            Doubt.ONE_SIDED: 1 - degree(seen_twice, _SEEN_TWICE),
        }

    def _torn_share(self, part: ScanPart) -> float:
        """Return the share of its largest face that cannot go with it, in the state where that is greater."""
        T, shares = part.poses[part.furthest_state], [0.0]
        for side, end in zip(self._pairs[part.furthest_state], (part.body, part.body.moved(T)), strict=True):
            targets = side.own.probe(end.points, end.normals).target
            if (faces := side.own.faces[targets[targets >= 0]]).any():
                face = np.flatnonzero(side.own.faces == np.bincount(faces[faces > 0]).argmax())
                some = face[:: 1 + len(face) // JUDGED_SURFELS]  # what stayed may be another body's, flush with it
                shares.append(np.mean(side.probe(T, some).contradicted & ~side.still[some]))
        return max(shares)

    def beside(self, part: ScanPart, other: ScanPart) -> Doubts:
        if not (part.link.travels * other.link.travels).any():  # they may yet be one joint, or a chain
            return {}
        # Neighbours may lie back to back or share sides, so their cores are compared. A one-sided part has none.
        is_whole = part in other.ancestors or other in part.ancestors or other.is_one_sided
        some, theirs = (part.sample, other.body) if is_whole else (self._core(part), self._core(other))
        shares = [0.0]
        for state in (0, part.furthest_state) if len(some) and len(theirs) else ():
            placed = some.moved(invert(other.poses[state]) @ part.poses[state])
            nearest = self._index(other, is_whole).nearest(
                placed.points, placed.normals, part.spacing_m, AGREEING_COSINE
            )
            shares.append(float(np.mean(nearest >= 0)))
        return {
            Doubt.SLIGHT: self._likeness_of_motion(part, other),
            Doubt.OVERLAPS: degree(float(max(shares)), _PLAIN_OVERLAP),
        }

    def _index_of(self, part: ScanPart, is_whole: bool) -> OrientedIndex:
        surface = part.body if is_whole else self._core(part)
        return OrientedIndex(surface.points, surface.normals)

    def _core_of(self, part: ScanPart) -> Surfels:
        """Return its leading surface that is seen twice. The rest may as well be a neighbour's."""
        core = part.body[part.motion.is_leading(part.body.points, part.body.normals)]
        for side, T in zip(self._pairs[part.furthest_state], part.poses[[0, part.furthest_state]], strict=True):
            core = core[side.own.probe(apply(T, core.points), rotate(T, core.normals)).matched]
        return core

    def _likeness_of_motion(self, part: ScanPart, other: ScanPart | None) -> float:
        """Return from 0 to 1, for how nearly the sensor's errors could account for the difference."""
        apart = paths(part.poses - (other.poses if other else np.eye(4)), part.sample.points)
        return 1 - degree(length(apart).max(0).mean(), self._first.tolerance_m + self._first.warp_m / 2)

    def _mount(self, parent: ScanPart | None) -> Mount:
        still = np.all([sides[0].still for sides in self._pairs.values()], axis=0)
        surface = parent.body if parent else self._first.surfels[still | (still.sum() < FEWEST_SURFELS)]
        return Mount(surface.points, _MOUNT_SLACK * self._first.spacing_m, box_axes(surface), surface.normals)

    def _seen_from(self, parent: ScanPart | None, state: int) -> Sides:
        """Return the first state against another, with the parent at rest."""
        first, second = self._pairs[state]
        if not parent or parent.rests(state):
            return first, second
        return compare(first.own, second.own.moved(invert(parent.poses[state])))

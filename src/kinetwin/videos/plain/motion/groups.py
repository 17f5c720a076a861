"""Splitting the tracks that move into rigid groups, each on a joint. A group grows from a few neighbours."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetwin.geometry.rectangles import Rectangle
from kinetwin.geometry.rigid import apply, distance_to_line, length
from kinetwin.geometry.trajectories import paths
from kinetwin.solver.terms.point_tracks import is_known, only_in
from kinetwin.solver.terms.reprojection import Landmarks, Projection, triangulated
from kinetwin.tracking.tracks import FEWEST_SIGHTINGS, Tracks
from kinetwin.videos.plain.motion.guesses import Guess, best_of_each_type, extended, refitted
from kinetwin.videos.plain.motion.stirring import FITTING_PX, Stirring

FEWEST_TRACKS = 10
_MOST_GROUPS, _MOST_FAILURES, _SCRAP = 24, 14, 0.05  # a group with that share of the best one's sightings is a failure
_NEIGHBOURS, _FEWEST_FELLOWS, _MOST_ROUNDS, _FITTED_TRACKS = 24, 5, 10, 100
PERSON_DISCOUNT = 0.7
_HALF_FIT_PX = 0.8
_FARTHEST_PX = 60.0  # an excursion beyond which all are alike
_HANDICAPS = {"revolute": 1.15, "prismatic": 1.0}  # a hinge far enough away imitates any slide


@dataclass(frozen=True)
class Group:
    tracks: Tracks
    guess: Guess
    rival: Guess  # of the other type
    parent_projection: Projection  # the parent, with the inverse depth around this group
    face: Rectangle | None = None

    @property
    def projection(self) -> Projection:
        return self.guess.projection(self.parent_projection)

    @cached_property
    def _landmarks(self) -> Landmarks:
        return triangulated(self.tracks, self.projection)

    @property
    def sightings(self) -> int:
        return int(self._landmarks.counts.sum())

    @property
    def misfit_px(self) -> float:
        return float(np.median(self._landmarks.misfits))

    @cached_property
    def points(self) -> np.ndarray:
        """Over its face, or else the better placed half of its landmarks."""
        if self.face:
            return self.face.grid(7)
        return self._landmarks.points[self._landmarks.doubts <= np.median(self._landmarks.doubts)]

    @property
    def reach(self) -> float:
        """How far its outer points go, as a share of their depth."""
        joint, span = self.guess.joint, np.nanmax(self.guess.travels) - np.nanmin(self.guess.travels)
        lever = (
            np.quantile(distance_to_line(self.points, joint.pivot, joint.axis), 0.8) if joint.type == "revolute" else 1
        )
        poses = self.projection.poses[is_known(self.projection.poses)]
        return float(span * lever / np.median(paths(poses, self.points[:50])[..., 2]))

    def only(self, is_wanted: np.ndarray) -> "Group":
        """In some keyframes."""
        travels = np.where(is_wanted, self.guess.travels, np.nan)
        tracks = self.tracks.in_frames(np.flatnonzero(np.isfinite(travels)), renumbers=False)
        kept = np.flatnonzero(tracks.counts >= FEWEST_SIGHTINGS)
        return replace(self, tracks=tracks[kept], guess=replace(self.guess, travels=travels))

    def of_other_type(self) -> "Group":
        return replace(self, guess=self.rival, rival=self.guess)

    def held(self) -> "Group":
        return replace(self, guess=replace(self.guess, travels=filled(self.guess.travels)))


def filled(travels: np.ndarray) -> np.ndarray:
    """Without NaN: even between the values that are known, and at rest before and after."""
    known = np.flatnonzero(np.isfinite(travels))
    return np.interp(np.arange(len(travels)), known, travels[known])


def find_groups(stirring: Stirring, on_people: np.ndarray, rng: np.random.Generator) -> list[Group]:
    """Of the tracks that move. Those that are more on a person are tried later as seeds."""
    tracks, parent_projection, found = stirring.moving, stirring.cameras, stirring.landmarks
    still = stirring.clip.tracks[np.flatnonzero((found.misfits < FITTING_PX) & (found.doubts < 0.1))]
    free, excursions = np.arange(len(tracks)), np.minimum(excursions_px(tracks, parent_projection), 15)
    worth = np.sqrt(tracks.counts) * excursions * (1 - PERSON_DISCOUNT * on_people) * rng.uniform(0.6, 1, len(tracks))
    is_tried, groups, failures, pool = np.zeros(len(tracks), bool), list[Group](), 0, tracks
    for seed in free[np.argsort(-worth[free])]:
        if is_tried[seed]:
            continue
        fellows, frame = _fellows(pool, int(np.searchsorted(free, seed)))
        is_tried[free[fellows]] = True
        if len(fellows) <= _FEWEST_FELLOWS:
            continue
        group = _grown(
            pool,
            fellows,
            frame,
            replace(
                parent_projection, inverse_depth=_inverse_depth_around(pool[fellows], still, frame, parent_projection)
            ),
        )
        if group:
            groups.append(group)
            fits = triangulated(pool, group.projection)  # tracks that slip a little would grow into a second copy of it
            is_taken = (fits.misfits < 2 * FITTING_PX) & (fits.counts > 0.6 * pool.counts)
            is_tried[free[is_taken]], free = True, free[~is_taken]
            pool = tracks[free]
        failures += group is None or group.sightings < _SCRAP * max(one.sightings for one in groups)
        if failures > _MOST_FAILURES or len(groups) >= _MOST_GROUPS:
            break
    return groups


def track_fits(tracks: Tracks, body: Projection) -> np.ndarray:
    """Return from 0 to 1 for each track, less for the keyframes in which the body has no pose."""
    found = triangulated(tracks, body)
    return np.exp2(-((found.misfits / _HALF_FIT_PX) ** 2)) * found.counts / tracks.counts


def moving_with(
    tracks: Tracks, projection: Projection, parent_projection: Projection, most_px: float = FITTING_PX
) -> np.ndarray:
    """The tracks that fit a body where its poses are known, and there plainly do not fit its parent."""
    found = triangulated(tracks, projection)
    members = np.flatnonzero((found.misfits < most_px) & (found.counts >= 4))
    rival = triangulated(
        tracks[members], replace(parent_projection, poses=only_in(is_known(projection.poses), parent_projection.poses))
    )
    return members[rival.misfits > np.maximum(FITTING_PX, 2.5 * found.misfits[members])]


def _fellows(tracks: Tracks, seed: int) -> tuple[np.ndarray, int]:
    """A track's neighbours in the middle of its life that stay beside it, and that keyframe."""
    own = slice(tracks.starts[seed], tracks.starts[seed + 1])
    frame = int(tracks.frames[own][tracks.counts[seed] // 2])
    rows = np.flatnonzero(tracks.frames == frame)
    apart = length(tracks.points[rows] - tracks.points[own][tracks.counts[seed] // 2])
    near = tracks.owners[rows[np.argsort(apart)[:_NEIGHBOURS]]]
    some, path = tracks[near], np.full((tracks.frames.max() + 1, 3), np.nan)
    path[tracks.frames[own]] = tracks.points[own]
    offsets = some.points - path[some.frames]
    changes = length(offsets - offsets[some.frames == frame][some.owners])
    shared = np.bincount(some.owners, np.isfinite(changes))
    limits = 0.3 * np.sort(apart)[:_NEIGHBOURS] + 2 * tracks.errors_m[0, 0]
    return near[
        (np.bincount(some.owners, np.nan_to_num(changes)) < limits * shared) & (shared > 0.25 * tracks.counts[seed])
    ], frame


def _inverse_depth_around(tracks: Tracks, still: Tracks, frame: int, parent_projection: Projection) -> float:
    rows = np.flatnonzero(still.frames == frame)
    if len(rows) < _NEIGHBOURS:
        return parent_projection.inverse_depth
    nearest = rows[
        np.argsort(length(still.points[rows] - tracks.points[tracks.frames == frame].mean(0)))[: 4 * _NEIGHBOURS]
    ]
    return float(
        1
        / np.quantile(
            apply(parent_projection.poses[frame], triangulated(still[still.owners[nearest]], parent_projection).points)[
                :, 2
            ],
            0.2,
        )
    )


def _grown(pool: Tracks, members: np.ndarray, frame: int, parent_projection: Projection) -> Group | None:
    """More tracks may overturn the type or the start, so the search is repeated as the group grows."""
    guess, searched_at = None, 0
    while len(members) > 1.5 * searched_at:
        guesses, searched_at = best_of_each_type(pool[members], parent_projection, frame, guess), len(members)
        guess = min(guesses.values(), key=lambda one: (one.cost + 1) * _HANDICAPS[one.joint.type])
        members, guess = recruited(pool, members, guess, parent_projection, 3 * searched_at)
        if len(members) <= _FEWEST_FELLOWS:
            return None
        frame = _busiest(pool[members], guess)
    if len(members) < FEWEST_TRACKS:
        return None

    # Each type gathers what it can. The one that gathers more takes its tracks from the pool.
    guesses = best_of_each_type(pool[members], parent_projection, frame, guess)
    grown = [recruited(pool, members, one, parent_projection, len(pool)) for one in guesses.values()]
    weights = excursions_px(pool, parent_projection) * pool.counts
    grown.sort(key=lambda one: -weights[one[0]].sum() / _HANDICAPS[one[1].joint.type])
    (members, guess), (_, rival) = grown
    return Group(pool[members], guess, rival, parent_projection) if len(members) >= FEWEST_TRACKS else None


def recruited(
    pool: Tracks, members: np.ndarray, guess: Guess, parent_projection: Projection, enough: int
) -> tuple[np.ndarray, Guess]:
    sightings = 0
    for _ in range(_MOST_ROUNDS):
        some = pool[members].thinned(_FITTED_TRACKS)
        guess = refitted(
            some, extended(some, refitted(some, guess, parent_projection, 2), parent_projection), parent_projection, 4
        )
        members = moving_with(pool, guess.projection(parent_projection), parent_projection)
        before, sightings = sightings, int(np.isfinite(guess.travels[pool[members].frames]).sum())
        if sightings < 1.03 * before or not _FEWEST_FELLOWS < len(members) < enough:
            break
    return members, guess


def excursions_px(tracks: Tracks, parent_projection: Projection) -> np.ndarray:
    """Return how far each track goes on the parent, which is its weight as evidence.

    A short track fits almost any joint, and a hand has hundreds.
    """
    return np.minimum(triangulated(tracks, parent_projection).misfits, _FARTHEST_PX)


def _busiest(tracks: Tracks, guess: Guess) -> int:
    """A keyframe with many tracks, in the thick of the motion."""
    travels = guess.travels
    middling = 1 - np.abs(travels - (np.nanmin(travels) + np.nanmax(travels)) / 2) / (
        np.nanmax(travels) - np.nanmin(travels) + 1e-9
    )
    return int(np.argmax(np.bincount(tracks.frames, minlength=len(travels)) * np.nan_to_num(middling, nan=1e-3)))

"""Candidates of a plain video, from groups of tracks and from faces, each with the doubts that it has alone."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import Rectangle
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.links import Link
from kinetwin.solver.terms.reprojection import ReprojectionTerm, triangulated
from kinetwin.structure.candidates import Candidate
from kinetwin.structure.mount import Mount
from kinetwin.structure.priors import Doubt, degree, ramp
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.faces.judging import Judge
from kinetwin.videos.plain.faces.proposals import AS_GOOD, Trial, judged
from kinetwin.videos.plain.motion.carried import carried_by_face, still_within
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group, filled, moving_with
from kinetwin.videos.plain.motion.guesses import Guess
from kinetwin.videos.plain.motion.stirring import FITTING_PX
from kinetwin.videos.plain.people import People

_FEWEST_PER_FRAME = 5  # tracks. A last few slip onto whatever hides the part, and would take its value along
_HINGE_SLACK = 3  # times the size of a part's tracks, which may all be on its handle
_SLIGHT_REACH, _SLIGHT_SWING, _SLIGHT_TURN_RAD = 0.05, 0.1, 0.15  # the first two are shares of the depth and of a face
_FEW_TRACKS, _FITTED_TRACKS = 17, 80
_FLEETING = 0.13  # of the video. A part stays when the hand goes
_ON_A_PERSON = 0.2, 0.6  # shares of a part's sightings: as when a hand holds it, and plainly more
_BORDER, _AT_BORDER = 0.05, (0.25, 0.45)  # of the picture, and shares of the sightings likewise
_ENTERING = 0.3, 0.6  # shares of a part, likewise
_UNCOVERED = 0.15, 0.4  # shares of a face's place: as under a hand, and plainly more
_SEEN_THROUGH = 0.18, 0.55  # still edges within a face, against those that move with it


@dataclass(frozen=True, eq=False, kw_only=True)
class PlainPart(Candidate):
    group: Group  # on the base, while its parent rests. A face may have no tracks
    trial: Trial | None = None  # if it was followed by its outline
    carried: np.ndarray | None = None  # then, how well each edge of the video goes with it


@dataclass(frozen=True)
class PartMaker:
    judge: Judge
    people: People
    on_people: np.ndarray  # per moving track, the share of its sightings

    def of_group(self, group: Group, parent: PlainPart | None = None) -> PlainPart:
        shares = self.people.shares(group.tracks)
        on_person = ramp(np.average(shares, weights=group.tracks.counts), *_ON_A_PERSON)
        if len(clear := np.flatnonzero(shares < 0.5)) >= FEWEST_TRACKS:  # without the hand that moves it
            group = replace(group, tracks=group.tracks[clear])
        seen = group.only(group.tracks.well_seen(group.guess.travels, _FEWEST_PER_FRAME))
        group = seen if len(seen.tracks) >= FEWEST_TRACKS else group
        joint, travels, points = group.guess.joint, filled(group.guess.travels), group.points
        size = np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).max()
        doubts = Mount(points, _HINGE_SLACK * size).doubts(joint, points) | {
            Doubt.ON_A_PERSON: max(on_person, self._at_border(group.tracks), self._entering(group)),
            Doubt.SLIGHT: _slightness(group),
            Doubt.FEW_TRACKS: 1 - degree(len(group.tracks), _FEW_TRACKS),
            Doubt.FLEETING: 1 - degree(np.isfinite(group.guess.travels).mean(), _FLEETING),
        }
        cameras = self.judge.stirring.cameras.poses
        link, T_camera_parent = Link(0, joint, travels), parent.poses if parent else cameras
        if parent:  # as it stood while this moved
            busiest = np.abs(np.diff(travels)).argmax()
            link = link.moved(rigid.invert(parent.poses[busiest]) @ cameras[busiest])
        poses = T_camera_parent @ link.joint.at_each(travels)
        return PlainPart(link=link, poses=poses, parent=parent, doubts=doubts, group=group)

    def of_face(self, trial: Trial) -> PlainPart:
        """Return it fitted to the tracks on it too, unless they pull it off its edges."""
        link = trial.link
        for most_px in 2 * FITTING_PX, FITTING_PX:
            if len((group := self._group(link, trial.frame, most_px)).tracks) >= FEWEST_TRACKS:
                term = ReprojectionTerm(1, group.tracks.thinned(_FITTED_TRACKS), group.parent_projection.inverse_depth)
                link = self.judge.outlines.refitted(link, others=[term])
        refit = judged(link, trial.frame, self.judge)
        trial = refit if refit.worth_px > AS_GOOD * trial.worth_px else trial
        group = self._group(trial.link, trial.frame, FITTING_PX)
        outlines = self.judge.outlines
        carried = carried_by_face(outlines, self.people.clip, trial.link)
        through = still_within(self.judge.stirring, trial.link) / (
            carried @ (outlines.moving * outlines.edges.lengths_px) + 1
        )
        seen = paths(group.projection.poses, group.points)
        rays = group.projection.rays(seen.reshape(-1, 3))
        on_people = self.people.at(np.repeat(np.arange(len(seen)), seen.shape[1]), rays).mean()
        doubts = {
            **trial.doubts,
            Doubt.NOTHING_UNCOVERED: 1 - ramp(self.judge.uncovered(trial.link), *_UNCOVERED) ** 2,
            Doubt.ON_A_PERSON: max(ramp(on_people, *_ON_A_PERSON), self._at_border(group.tracks)),
            Doubt.SEEN_THROUGH: 1 - (1 - ramp(through, *_SEEN_THROUGH)) ** 2,
            Doubt.SLIGHT: _slightness(group),
        }
        return PlainPart(
            link=trial.link, poses=group.projection.poses, doubts=doubts, group=group, trial=trial, carried=carried
        )

    def _group(self, link: Link, frame: int, most_px: float) -> Group:
        """Return a face with the tracks that move with it, and are near it."""
        face, guess, cameras = link.outline, Guess(link.joint, link.travels), self.judge.stirring.cameras
        depth = rigid.apply(cameras.poses[frame] @ link.at(link.travels[frame]).T, face.centre)[2]
        parent = replace(cameras, inverse_depth=1 / max(float(depth), 0.1 / cameras.inverse_depth))
        tracks = self._clear[moving_with(self._clear, guess.projection(parent), parent, most_px)]
        apart = rigid.length(triangulated(tracks, guess.projection(parent)).points - face.centre)
        reach = 1.5 * rigid.length(face.half_sides) + np.ptp(link.travels) * (link.joint.type == "prismatic")
        return Group(tracks[np.flatnonzero(apart < reach)], guess, guess, parent, face)

    def _at_border(self, tracks: Tracks) -> float:
        """Return from 0 to 1. A sleeve is, though no mask has it, and there a lens makes still things move."""
        if len(tracks) < FEWEST_TRACKS:
            return 0.0
        clip = self.people.clip
        pixels, size = clip.pixels(tracks.points), np.array(clip.pictures[0].shape[1::-1])
        share = np.mean(np.minimum(pixels, size - pixels).min(1) < _BORDER * size.max())
        return ramp(share, *_AT_BORDER)

    def _entering(self, group: Group) -> float:
        """Return from 0 to 1, for how much of it starts beyond the view that shows it best. A part is there at once."""
        clip, cameras = self.people.clip, group.parent_projection
        T = (
            cameras.poses[np.bincount(group.tracks.frames).argmax()]
            @ group.guess.joint.at_each(filled(group.guess.travels)[:1])[0]
        )
        pixels = clip.pixels(cameras.rays(rigid.apply(T, group.points)))
        return ramp(np.any((pixels < 0) | (pixels > clip.pictures[0].shape[1::-1]), 1).mean(), *_ENTERING)

    @cached_property
    def _clear(self) -> Tracks:
        return self.judge.stirring.moving[np.flatnonzero(self.on_people < 0.5)]


def _slightness(group: Group) -> float:
    span = np.nanmax(group.guess.travels) - np.nanmin(group.guess.travels)
    turn = span / _SLIGHT_TURN_RAD if group.guess.joint.type == "revolute" else np.inf
    if group.face and group.guess.joint.type == "revolute":
        turn = min(turn, _seen_swing(group, group.face) / _SLIGHT_SWING)
    return 1 - degree(min(group.reach / _SLIGHT_REACH, turn), 1)


def _seen_swing(group: Group, face: Rectangle) -> float:
    """Return how far a corner goes in the picture, against the face's size there. A tilt towards us hardly shows."""
    cameras, travels = group.parent_projection, group.guess.travels
    poses = cameras.poses[np.nanargmax(travels)] @ group.guess.joint.at_each(np.nanquantile(travels, [0, 0.5, 1]))
    rays = cameras.rays(paths(poses, face.corners))
    return float(rigid.length(np.ptp(rays, axis=0)).max() / rigid.length(np.ptp(rays, axis=1)).max())

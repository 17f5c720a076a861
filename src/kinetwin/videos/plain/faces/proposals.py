"""Faces on joints. Each quadrilateral is tried on its four sides as hinges and its three axes as slides.

Most fail within a few keyframes. The best are fitted, followed further, and fitted again.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import OUTWARD, Rectangle, rectangles_behind
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion
from kinetwin.structure.priors import Doubts, plausibility
from kinetwin.videos.plain.faces.following import ROUGH_SLACK_PX, Outlines
from kinetwin.videos.plain.faces.judging import Judge
from kinetwin.videos.plain.faces.quads import enclosed, outlining
from kinetwin.videos.plain.motion.stirring import Stirring, keyframes_apart
from kinetwin.videos.plain.regions import Regions

_KEYFRAMES = 24  # in which edges are searched for quadrilaterals
_JUDGED, _FITTED, _FINISHED = 300, 24, 6  # how many trials go on to each stage
_BATCH = 2  # trials at a time. It is fixed, so that the result is the same on any number of cores
AS_GOOD = 0.7  # of a face's worth, for a change that is wanted on other grounds
_SAME_EDGES = 0.8  # a share of a trial's moving edges. With more on a better one of its type, it is a copy


@dataclass(frozen=True)
class Trial:
    link: Link  # on the base, with its face
    frame: int  # the keyframe that the face was found in
    length_px: float  # of moving outline
    doubts: Doubts = field(default_factory=dict)

    @property
    def worth_px(self) -> float:
        return self.length_px * plausibility(self.doubts)


def faces_in_masks(stirring: Stirring, regions: Mapping[int, Regions]) -> list[tuple[int, Rectangle]]:
    """Return them on the base, each with its keyframe."""
    faces = []
    for frame, own in regions.items():
        quads = [quad for mask in own.masks if (quad := outlining(mask)) is not None]
        scale = stirring.clip.pictures[0].shape[1] / own.masks.shape[2]
        faces += _placed(stirring, frame, scale * np.reshape(quads, (-1, 4, 2)))
    return faces


def faces_in_edges(stirring: Stirring, moving: np.ndarray) -> list[tuple[int, Rectangle]]:
    """Return them likewise, for those edges that are `moving`."""
    size = np.array(stirring.clip.pictures[0].shape[1::-1])

    def in_frame(frame: int) -> list[tuple[int, Rectangle]]:
        quads = enclosed(stirring.edges_in(frame)[0], moving[stirring.edges.rows(frame)], size)
        return _placed(stirring, frame, quads)

    return [face for some in parallel_map(in_frame, stirring.busiest(_KEYFRAMES, moving)) for face in some]


def jointed(faces: Sequence[tuple[int, Rectangle]], judge: Judge) -> list[Trial]:
    """Return the faces whose outlines a joint carries furthest along moving edges, followed through every keyframe."""
    outlines, count = judge.outlines, len(judge.stirring.clip)
    sparse, reach = outlines.only(outlines.moving > 0.5), keyframes_apart(count) + 1

    def tried(found: tuple[int, Rectangle]) -> list[Trial]:
        frame, face = found
        starts = [Link(0, joint, np.zeros(count), face=face) for joint in _joints(face)]
        if frame == 0:  # it may rest for a long while
            return [_at_busiest(sparse.followed(link, frame, ROUGH_SLACK_PX), reach, outlines) for link in starts]
        links = [sparse.followed(link, frame, ROUGH_SLACK_PX, reach) for link in starts]
        return [Trial(link, frame, outlines.contacts(link, ROUGH_SLACK_PX).worth_px) for link in links]

    def fitted(trial: Trial) -> Trial:
        link = outlines.followed(outlines.refitted(trial.link, ROUGH_SLACK_PX), trial.frame, ROUGH_SLACK_PX, 2 * reach)
        return judged(outlines.refitted(link, ROUGH_SLACK_PX), trial.frame, judge)

    trials = sorted((one for some in parallel_map(tried, faces) for one in some), key=lambda one: -one.length_px)
    trials = parallel_map(lambda one: judged(one.link, one.frame, judge), trials[:_JUDGED])
    trials = _advanced(trials, _FITTED, fitted, sparse)
    return _advanced(trials, _FINISHED, lambda trial: _finished(trial, judge), sparse)


def of_other_type(trial: Trial, judge: Judge) -> Trial:
    """Return the best that the same face does on the other type of joint."""
    link, frame, reach = trial.link, trial.frame, keyframes_apart(len(trial.link.travels)) + 1
    face = link.outline.moved(link.at(link.travels[frame]).T)
    starts = [Link(0, joint, 0 * link.travels, face=face) for joint in _joints(face) if joint.type != link.joint.type]
    trials = [judged(judge.outlines.followed(one, frame, ROUGH_SLACK_PX, reach), frame, judge) for one in starts]
    best = max(trials, key=lambda one: one.worth_px)
    return _finished(replace(best, link=judge.outlines.refitted(best.link, ROUGH_SLACK_PX)), judge)


def judged(link: Link, frame: int, judge: Judge) -> Trial:
    met = judge.outlines.contacts(link, ROUGH_SLACK_PX)
    return Trial(link, frame, met.worth_px, judge.doubts(link, met))


def _placed(stirring: Stirring, frame: int, quads_px: np.ndarray) -> list[tuple[int, Rectangle]]:
    rays, T_base_camera = stirring.clip.rays(quads_px), rigid.invert(stirring.cameras.poses[frame])
    faces = rectangles_behind(stirring.cameras.directions(rays))
    depths = stirring.depths_near(rays.mean(1), frame)
    return [(frame, face.scaled(depth).moved(T_base_camera)) for face, depth in zip(faces, depths, strict=True)]


def _joints(face: Rectangle) -> Iterator[JointMotion]:
    for side, outward in enumerate(OUTWARD):
        yield JointMotion("revolute", face.axes[side % 2], face.at(outward), 0.0)
    for axis in face.axes:
        yield JointMotion("prismatic", axis, face.centre, 0.0)


def _at_busiest(link: Link, reach: int, outlines: Outlines) -> Trial:
    """Return the stretch of its course in which most moving edges are on it."""
    met, frames = outlines.contacts(link, ROUGH_SLACK_PX), np.arange(len(link.travels))
    frame = int(np.bincount(met.places, met.lengths_px * met.moving, len(frames)).argmax())
    link = replace(link, travels=np.where(np.abs(frames - frame) <= reach, link.travels, np.nan))
    return Trial(link, frame, outlines.contacts(link, ROUGH_SLACK_PX).worth_px)


def _finished(trial: Trial, judge: Judge) -> Trial:
    outlines, frame = judge.outlines, trial.frame
    link = outlines.refitted(outlines.followed(trial.link, frame, ROUGH_SLACK_PX), ROUGH_SLACK_PX)
    link = outlines.refitted(outlines.followed(link, frame), ROUGH_SLACK_PX)
    own, wider = (judged(one, frame, judge) for one in (link, outlines.refitted(outlines.resized(link))))
    link = wider.link if wider.worth_px > AS_GOOD * own.worth_px else link
    return judged(outlines.refitted(outlines.followed(link, frame)), frame, judge)


def _advanced(trials: list[Trial], count: int, stage: Callable[[Trial], Trial], outlines: Outlines) -> list[Trial]:
    """Return the best few after a stage, leaving out those whose edges a better one of their type has taken."""

    def edges_px(trial: Trial) -> np.ndarray:
        met = outlines.contacts(trial.link)
        return np.bincount(met.rows, met.lengths_px * met.moving, len(outlines.edges))

    def is_new(trial: Trial) -> bool:
        own = edges_px(trial)
        shared = [np.minimum(own, theirs).sum() for theirs in taken[trial.link.joint.type]]
        return bool(max(shared, default=0) < _SAME_EDGES * own.sum())

    done, taken = list[Trial](), defaultdict[str, list[np.ndarray]](list)
    waiting = filter(is_new, sorted(trials, key=lambda one: -one.worth_px))
    while len(done) < count and (batch := list(islice(waiting, _BATCH))):
        for trial in parallel_map(stage, batch):
            taken[trial.link.joint.type].append(edges_px(trial))
            done.append(trial)
    return done

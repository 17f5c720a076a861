"""The faces of a plain video, and its people. Each is found among what the other leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.structure.priors import plausibility
from kinetwin.videos.plain.faces.following import Outlines
from kinetwin.videos.plain.faces.judging import Judge
from kinetwin.videos.plain.faces.proposals import Trial, faces_in_edges, faces_in_masks, jointed, judged
from kinetwin.videos.plain.motion.carried import carried_by_face
from kinetwin.videos.plain.motion.stirring import Stirring
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.regions import Regions
from kinetwin.videos.plain.shape.outlines import covered

_PLAUSIBLE = 0.4
_MARGIN_PX = 2  # of a thumbnail, around a person


def find_faces(stirring: Stirring, regions: Mapping[int, Regions]) -> tuple[list[Trial], Judge, People]:
    """Return them with the people, and a judge that takes none of their edges to move."""
    judge = Judge(stirring, Outlines(stirring.edges, stirring.edges_moving, stirring.cameras))
    trials = jointed([*faces_in_masks(stirring, regions), *faces_in_edges(stirring, stirring.edges_moving)], judge)
    plain = [trial for trial in trials if plausibility(trial.doubts) > _PLAUSIBLE]

    people = People.among(regions, stirring, lambda frame: _covered(plain, frame, stirring)).widened(_MARGIN_PX)
    edges = stirring.edges
    taken = (
        np.max(
            [np.zeros(len(edges)), *(carried_by_face(judge.outlines, stirring.clip, trial.link) for trial in plain)],
            axis=0,
        )
        > 0.5
    )
    moving = stirring.edges_moving * ~people.at(edges.frames, edges.rays.mean(1))
    others = Judge(stirring, replace(judge.outlines, moving=moving * ~taken), people)
    trials += jointed(faces_in_edges(stirring, others.outlines.moving), others)
    judge = Judge(stirring, replace(judge.outlines, moving=moving), people)
    return [judged(trial.link, trial.frame, judge) for trial in trials], judge, people


def _covered(trials: Sequence[Trial], frame: int, stirring: Stirring) -> np.ndarray:
    cameras, size = stirring.cameras, stirring.thumbnails.shape[2:0:-1]
    camera, mask = stirring.clip.camera(cameras.zoom, np.eye(4)).resized(*size), np.zeros(size[::-1], bool)
    for link in (trial.link for trial in trials):
        mask |= covered(
            camera, rigid.apply(cameras.poses[frame] @ link.at(link.travels[frame]).T, link.outline.corners)
        )
    return mask

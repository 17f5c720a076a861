"""The faces of a plain video, and its people. Each is found among what the other leaves."""

from collections.abc import Mapping, Sequence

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


def find_faces(
    stirring: Stirring, regions: Mapping[int, Regions], people: People | None
) -> tuple[list[Trial], Judge, People]:
    """Return them with the people, if those are not yet known, and a judge that takes none of their edges to move."""

    def judge_with(people: People | None, is_open: np.ndarray | bool = True) -> Judge:
        edges = stirring.edges
        is_open &= ~people.at(edges.frames, edges.rays.mean(1)) if people else True
        return Judge(stirring, Outlines(edges, stirring.edges_moving * is_open, stirring.cameras), people)

    first = judge_with(people)
    trials = jointed([*faces_in_masks(stirring, regions), *faces_in_edges(stirring, first.outlines.moving)], first)
    plain = [trial for trial in trials if plausibility(trial.doubts) > _PLAUSIBLE]
    people = people or People.reaching_in(regions, stirring, lambda frame: _covered(plain, frame, stirring))

    carried = [carried_by_face(first.outlines, stirring.clip, trial.link) for trial in plain]
    others, judge = judge_with(people, np.max([0 * first.outlines.moving, *carried], axis=0) <= 0.5), judge_with(people)
    trials += jointed(faces_in_edges(stirring, others.outlines.moving), others)
    return [judged(trial.link, trial.frame, judge) for trial in trials], judge, people


def _covered(trials: Sequence[Trial], frame: int, stirring: Stirring) -> np.ndarray:
    cameras, size = stirring.cameras, stirring.thumbnails.shape[2:0:-1]
    camera, mask = stirring.clip.camera(cameras.zoom, np.eye(4)).resized(*size), np.zeros(size[::-1], bool)
    for link in (trial.link for trial in trials):
        mask |= covered(
            camera, rigid.apply(cameras.poses[frame] @ link.at(link.travels[frame]).T, link.outline.corners)
        )
    return mask

"""From a plain video to its mechanism: the stages in order."""

import logging

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.structure.priors import Doubt, plausibility
from kinetwin.structure.search import Search
from kinetwin.videos.masks import Masker
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.faces.search import find_faces
from kinetwin.videos.plain.motion.cameras import find_cameras
from kinetwin.videos.plain.motion.evidence import PlainEvidence
from kinetwin.videos.plain.motion.groups import find_groups
from kinetwin.videos.plain.motion.parts import PartMaker, PlainPart
from kinetwin.videos.plain.motion.solution import Solution, solution_of
from kinetwin.videos.plain.motion.stirring import Stirring
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.regions import find_regions

log = logging.getLogger(__name__)

_LIKELY = 0.5  # a plausibility


def solve(clip: Clip, most: int, rng: np.random.Generator, masker: Masker | None = None) -> tuple[Solution, People]:
    """Return the mechanism, and where people are. Without a `masker` none are found."""
    log.info("Finding the camera's path")
    stirring = Stirring(clip, find_cameras(clip.tracks, len(clip)))
    log.info("Finding what moves")
    regions = find_regions(stirring, masker) if masker else {}
    log.info("Following outlines")
    faces, judge, people = find_faces(stirring, regions)
    log.info("Fitting joints")
    groups = find_groups(stirring, people.shares(stirring.moving), rng)
    evidence = PlainEvidence(PartMaker(judge, people), regions, groups, faces)
    search = Search(evidence, most)
    if not search.offer(evidence.proposals):
        raise NothingMovedError(_why_nothing(search))
    return solution_of(search, stirring, judge.outlines), people


def _why_nothing(search: Search[PlainPart]) -> str:
    def pays_unattached(part: PlainPart) -> bool:
        doubts = {**part.doubts, Doubt.CARRIED: 0.0}
        gain = search.score.gain(search.score.fits[part], search.evidence.base_fits)
        return plausibility(doubts) > _LIKELY and _LIKELY * gain > search.score.price(part, ())

    if any(map(pays_unattached, search.candidates)):
        return (
            "Nothing is jointed: the thing that moves does so as a whole. If it has a joint, film it again standing"
            " still while one part moves"
        )
    return (
        "Nothing moved on a joint. If a part did, film it again opening slowly and fully, with its face and outline"
        " in view and the hand at its edge"
    )

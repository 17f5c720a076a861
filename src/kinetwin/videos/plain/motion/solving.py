"""From a plain video to its mechanism: the stages in order."""

import logging
from collections.abc import Callable, Mapping

import numpy as np
from scipy.ndimage import distance_transform_edt

from kinetwin.errors import NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.images import rows_and_columns
from kinetwin.solver.terms.priors import ExpectedLens
from kinetwin.structure.priors import PRICES, Doubt, plausibility
from kinetwin.structure.search import Search
from kinetwin.tracking.tracks import Tracks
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
from kinetwin.videos.plain.regions import Regions, find_regions

log = logging.getLogger(__name__)

_LIKELY = 0.5  # a plausibility
_BESIDE = 0.03  # of the picture
_ENOUGH_PX, _FINEST_PX, _FINER = 120, 1440, 1.5  # across a part, across the picture, and the least gain worth its time
_LEADING = 0.3  # of the sightings that seem to stand still


def solve(
    clip: Clip,
    most: int,
    rng: np.random.Generator,
    masker: Masker | None = None,
    picked: np.ndarray | None = None,
    reread: Callable[[int], Clip] | None = None,
) -> tuple[Solution, People, Mapping[int, Regions]]:
    """Return the mechanism, where people are, and the regions. Without a `masker` there are none of either.

    `picked` is a mask of the object in the first keyframe. `reread` gives the clip at another longer side.
    """
    evidence = _evidence(clip, rng, masker)
    proposals = _on_object(evidence, picked)
    if reread and (side_px := _finer_side_px(evidence, proposals)):
        log.info("Following the video again at %d px, since what moves is small", side_px)
        del evidence, proposals  # they hold much memory
        return solve(reread(side_px), most, rng, masker, picked)
    search, judge = Search(evidence, most), evidence.maker.judge
    if not search.offer(proposals):
        raise NothingMovedError(_why_nothing(search))
    return solution_of(search, judge.stirring, judge.outlines), evidence.maker.people, evidence.regions


def _evidence(clip: Clip, rng: np.random.Generator, masker: Masker | None) -> PlainEvidence:
    stirring, regions, people = _observed(clip, clip.tracks, masker)
    # Someone who fills the picture may have most of its tracks, and the camera is then taken to move against them.
    if people and people.at(stirring.still.frames, stirring.still.points).mean() > _LEADING:
        of_room = clip.tracks[np.flatnonzero(people.shares(clip.tracks) < 0.5)]
        stirring, regions, people = _observed(clip, of_room, masker)
    log.info("Following outlines")
    faces, judge, people = find_faces(stirring, regions, people)
    log.info("Fitting joints")
    on_people = people.shares(stirring.moving)
    return PlainEvidence(PartMaker(judge, people, on_people), regions, find_groups(stirring, on_people, rng), faces)


def _on_object(evidence: PlainEvidence, picked: np.ndarray | None) -> list[PlainPart]:
    """Return the proposals that are on the picked object, or beside it. SAM may have picked just one of its doors."""
    if picked is None:
        return evidence.proposals
    clip, apart = evidence.maker.people.clip, distance_transform_edt(~picked) / max(picked.shape)
    scale = picked.shape[1] / clip.pictures[0].shape[1]
    gaps = [apart[rows_and_columns(scale * _at_first_px(one, clip), apart.shape)] for one in evidence.proposals]
    return [one for one, own in zip(evidence.proposals, gaps, strict=True) if np.quantile(own, 0.1) < _BESIDE]


def _finer_side_px(evidence: PlainEvidence, proposals: list[PlainPart]) -> int | None:
    """Return a longer side for the pictures, if the likeliest part is small and the source has much more to give."""
    clip, best = evidence.maker.people.clip, max(proposals, key=evidence.believed, default=None)
    if not best or evidence.believed(best) < min(PRICES.values()):
        return None
    side_px, size_px = max(clip.pictures[0].shape), np.ptp(_at_first_px(best, clip), axis=0).max()
    finer_px = int(min(side_px * _ENOUGH_PX / (size_px + 1), max(clip.size), _FINEST_PX))
    return finer_px if finer_px > _FINER * side_px else None


def _at_first_px(part: PlainPart, clip: Clip) -> np.ndarray:
    return np.nan_to_num(clip.pixels(part.group.projection.rays(rigid.apply(part.poses[0], part.group.points))))


def _observed(clip: Clip, of_room: Tracks, masker: Masker | None) -> tuple[Stirring, dict[int, Regions], People | None]:
    log.info("Finding the camera's path")
    stirring = Stirring(clip, find_cameras(of_room, len(clip), ExpectedLens(clip.focal.std)))
    log.info("Finding what moves")
    regions = find_regions(stirring, masker) if masker else {}
    return stirring, regions, People.detected(regions, stirring)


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

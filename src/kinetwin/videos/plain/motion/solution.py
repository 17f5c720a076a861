"""From tracks to a mechanism: cameras, groups on joints, and one bundle adjustment over all of it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import transforms
from kinetwin.kinematics.links import from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.priors import HeldValues, Inertia, UsualLens
from kinetwin.solver.terms.reprojection import Projection, ReprojectionTerm, triangulated
from kinetwin.solver.uncertainty import with_uncertainty
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links, refusals
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.cameras import find_cameras
from kinetwin.videos.plain.motion.evidence import PlainEvidence
from kinetwin.videos.plain.motion.groups import FITTING_PX, filled, find_groups
from kinetwin.videos.plain.motion.people import People
from kinetwin.videos.proposals.siblings import with_slides_parallel

log = logging.getLogger(__name__)

_RESTING = 0.2  # of the top speed
_CLOSE_PX = 0.6 * FITTING_PX  # a closer fit only shows that the values were bent to the axis
_STEPS, _BASE_TRACKS, _PART_TRACKS = 5, 500, 200
_DAMPING, _INERTIA = 1e-5, 100.0  # the second is in squared pixels, against a step of one radian or one depth


@dataclass(frozen=True)
class Solution:
    mechanism: Mechanism  # the world is the first camera's
    tracks: list[Tracks]  # per part, the base first
    inverse_depths: list[float]  # likewise

    @property
    def zoom(self) -> float:
        return self.mechanism.zoom

    def projection(self, part: int) -> Projection:
        return Projection(self.mechanism.poses[part], self.zoom, self.inverse_depths[part])

    def tracked(self, part: int) -> np.ndarray:
        """Its travels, with NaN in the keyframes that have none of its tracks."""
        travels = self.mechanism.links[part - 1].travels
        return np.where(np.isin(np.arange(len(travels)), self.tracks[part].frames), travels, np.nan)

    def is_lost_moving(self, part: int) -> bool:
        """Whether its tracks begin or end in the thick of its motion."""
        frames, speeds = self.tracks[part].frames, np.abs(np.diff(self.mechanism.links[part - 1].travels))
        edges = (
            speeds[: frames.min() + 3] * (frames.min() > 0),
            speeds[frames.max() - 3 :] * (frames.max() < len(speeds)),
        )
        return bool(max(edge.max(initial=0) for edge in edges) > _RESTING * speeds.max())

    def scaled(self, scale: float) -> "Solution":
        poses = transforms(self.mechanism.T_camera_base[:, :3, :3], scale * self.mechanism.T_camera_base[:, :3, 3])
        mechanism = replace(
            self.mechanism, T_camera_base=poses, links=[link.scaled(scale) for link in self.mechanism.links]
        )
        return replace(
            self, mechanism=mechanism, inverse_depths=[inverse_depth / scale for inverse_depth in self.inverse_depths]
        )

    def with_fronts_flush(self) -> "Solution":
        """To a camera that stands still, each slide could be at any distance. Shut fronts are mostly flush."""
        links, inverse_depths, fronts_m = list(self.mechanism.links), list(self.inverse_depths), []
        for part, link in enumerate(links, 1):
            if link.joint.type == "prismatic":
                inward = _face_normal(points := self.points(part), link.joint.axis)
                fronts_m.append(np.quantile(points @ inward, 0.25) + (inward @ link.joint.axis * link.travels).max())
                links[part - 1] = link.scaled(fronts_m[0] / fronts_m[-1])
                inverse_depths[part] *= fronts_m[-1] / fronts_m[0]
        return replace(self, mechanism=replace(self.mechanism, links=links), inverse_depths=inverse_depths)

    def points(self, part: int) -> np.ndarray:
        """In its own frame, without those that are poorly placed."""
        found = triangulated(self.tracks[part], self.projection(part))
        return found.points[
            (found.misfits <= max(1.5 * FITTING_PX, np.median(found.misfits)))
            & (found.doubts <= max(np.quantile(found.doubts, 0.6), 0.03))
        ]


def _face_normal(points: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return it pointing away from the camera. A drawer's front faces along its slide, and a sliding door across it."""
    plane = rigid.frame_around(axis)[:2]
    across = np.linalg.eigh(np.cov(plane @ points.T))[1][:, 0] @ plane
    normal = min(axis, across, key=lambda one: np.ptp(np.quantile(points @ one, [0.25, 0.75])))
    return normal * np.sign(normal @ np.median(points, axis=0))


def solve(clip: Clip, most: int, rng: np.random.Generator) -> Solution:
    log.info("Finding the camera's path")
    cameras = find_cameras(clip.tracks, len(clip))
    log.info("Fitting joints")
    people = People(clip)
    evidence = PlainEvidence(
        clip.tracks, cameras, find_groups(clip.tracks, cameras, people.on_skin(clip.tracks), rng), people
    )
    search = Search(evidence, most)
    if not search.offer(evidence.proposals):
        raise NothingMovedError(
            "Nothing could be followed moving on a joint. Film the part opening slowly and fully, with its face"
            " towards the camera and the hand at its edge. On a blank face, put a few stickers"
        )
    mechanism = Mechanism(
        cameras.poses, from_first_state(judged_links(search)), None, cameras.zoom, tuple(refusals(search))
    )
    groups = [part.group for part in search.parts]
    tracks = [evidence.still, *(group.tracks for group in groups)]
    inverse_depths = [cameras.inverse_depth, *(group.parent_projection.inverse_depth for group in groups)]
    solution = _adjusted(Solution(mechanism, tracks, inverse_depths))

    def misfit_px(part: int, poses: np.ndarray) -> float:
        found = triangulated(solution.tracks[part], replace(solution.projection(part), poses=poses))
        return max(float(np.median(found.misfits)), _CLOSE_PX)

    return replace(solution, mechanism=with_slides_parallel(solution.mechanism, solution.tracks, misfit_px))


def _adjusted(solution: Solution) -> Solution:
    """Return it with its cameras, lens, axes, values and landmarks adjusted at once, and with its uncertainty."""
    free, parts = Free(cameras=True, lens=True), range(1, len(solution.tracks))
    terms: list[Term] = [
        ReprojectionTerm(part, tracks.thinned(_PART_TRACKS if part else _BASE_TRACKS), solution.inverse_depths[part])
        for part, tracks in enumerate(solution.tracks)
    ]
    # Where a parent has no tracks, it would take a share of its child's turn.
    terms += [HeldValues([np.isnan(solution.tracked(part)) for part in parts]), UsualLens(), Inertia(_INERTIA)]
    solution = replace(solution, mechanism=adjust(solution.mechanism, terms, _STEPS, free, _DAMPING))
    mechanism = with_uncertainty(solution.mechanism, terms, free, [solution.points(part).mean(0) for part in parts])

    T = mechanism.T_camera_base[0]
    links = [replace(mechanism.links[part - 1], travels=filled(solution.tracked(part))).moved(T) for part in parts]
    in_first_camera = replace(
        mechanism, T_camera_base=mechanism.T_camera_base @ rigid.invert(T), links=from_first_state(links)
    )
    return replace(solution, mechanism=in_first_camera)

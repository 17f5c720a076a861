"""A plain video's mechanism with its tracks, after one bundle adjustment over all of it."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import paths, transforms
from kinetwin.kinematics.links import from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.outlines import SquareToJoint
from kinetwin.solver.terms.priors import ExpectedLens, HeldValues, Inertia
from kinetwin.solver.terms.reprojection import Projection, ReprojectionTerm, triangulated
from kinetwin.solver.uncertainty import with_uncertainty
from kinetwin.structure.priors import plausibility
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links, refusals
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip, sighted
from kinetwin.videos.plain.faces.following import Outlines
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, filled
from kinetwin.videos.plain.motion.parts import PlainPart
from kinetwin.videos.plain.motion.stirring import FITTING_PX, Stirring
from kinetwin.videos.proposals.siblings import with_slides_parallel

_RESTING = 0.2  # of the top speed
_CLOSE_PX = 0.6 * FITTING_PX  # a closer fit only shows that the values were bent to the axis
_TRUE_TO_SHAPE = 0.55  # a plausibility. A less plausible face follows its part, which is no rectangle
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
        """Its travels, with NaN in the keyframes that have none of its tracks, unless its outline was followed."""
        link = self.mechanism.links[part - 1]
        is_seen = np.isin(np.arange(len(link.travels)), self.tracks[part].frames)
        return np.where(is_seen | bool(link.face), link.travels, np.nan)

    def is_lost_moving(self, part: int) -> bool:
        """Whether its tracks begin or end in the thick of its motion."""
        if self.mechanism.links[part - 1].face:
            return False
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
        """In its own frame: over its face, or else its landmarks that are well placed."""
        if part and (face := self.mechanism.links[part - 1].face):
            return face.grid(12)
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


def solution_of(search: Search[PlainPart], stirring: Stirring, outlines: Outlines) -> Solution:
    """Return the parts that a search has accepted, adjusted together."""
    cameras, groups = stirring.cameras, [part.group for part in search.parts]
    mechanism = Mechanism(
        cameras.poses, from_first_state(judged_links(search)), None, cameras.zoom, tuple(refusals(search))
    )
    tracks = [stirring.still, *(group.tracks for group in groups)]
    inverse_depths = [cameras.inverse_depth, *(group.parent_projection.inverse_depth for group in groups)]
    solution = _adjusted(Solution(mechanism, tracks, inverse_depths), outlines, ExpectedLens(stirring.clip.focal.std))

    def misfit_px(part: int, poses: np.ndarray) -> float:
        if len(solution.tracks[part]) < FEWEST_TRACKS:
            return _CLOSE_PX
        found = triangulated(solution.tracks[part], replace(solution.projection(part), poses=poses))
        return max(float(np.median(found.misfits)), _CLOSE_PX)

    solution = replace(solution, mechanism=with_slides_parallel(solution.mechanism, solution.tracks, misfit_px))
    for part, found in enumerate(search.parts, 1):
        if len(found.group.tracks) < FEWEST_TRACKS:
            solution = _with_tracks_on_face(solution, part, stirring.clip)
        elif found.trial and plausibility(found.trial.doubts) < _TRUE_TO_SHAPE:
            links = list(solution.mechanism.links)
            links[part - 1] = replace(links[part - 1], face=None)
            solution = replace(solution, mechanism=replace(solution.mechanism, links=links))
    return solution


def _with_tracks_on_face(solution: Solution, part: int, clip: Clip) -> Solution:
    """Return it with those that a blank face would have had, by which the later stages find a part in the pictures."""
    seen, tracks = paths(solution.mechanism.poses[part], solution.points(part)), list(solution.tracks)
    rays, ids = solution.projection(part).rays(seen), np.arange(seen.shape[1])
    tracks[part] = Tracks.of([sighted(ids, own, clip.pixel) for own in rays])
    return replace(solution, tracks=tracks)


def _adjusted(solution: Solution, outlines: Outlines, lens: ExpectedLens) -> Solution:
    """Return it with its cameras, lens, axes, values and landmarks adjusted at once, and with its uncertainty."""
    free, parts = Free(cameras=True, lens=True), range(1, len(solution.tracks))
    terms: list[Term] = [
        ReprojectionTerm(part, tracks.thinned(_PART_TRACKS if part else _BASE_TRACKS), solution.inverse_depths[part])
        for part, tracks in enumerate(solution.tracks)
        if len(tracks)
    ]
    for part, link in enumerate(solution.mechanism.links, 1):
        terms += [outlines.term(link, part), SquareToJoint(part)] if link.face else []
    # Where a parent has no tracks, it would take a share of its child's turn.
    terms += [HeldValues([np.isnan(solution.tracked(part)) for part in parts]), lens, Inertia(_INERTIA)]
    solution = replace(solution, mechanism=adjust(solution.mechanism, terms, _STEPS, free, _DAMPING))
    mechanism = with_uncertainty(solution.mechanism, terms, free, [solution.points(part).mean(0) for part in parts])

    T = mechanism.T_camera_base[0]
    links = [replace(mechanism.links[part - 1], travels=filled(solution.tracked(part))).moved(T) for part in parts]
    in_first_camera = replace(
        mechanism, T_camera_base=mechanism.T_camera_base @ rigid.invert(T), links=from_first_state(links)
    )
    return replace(solution, mechanism=in_first_camera)

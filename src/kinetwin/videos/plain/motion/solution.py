"""From tracks to a mechanism: cameras, groups on joints, and one bundle adjustment over all of it."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import transforms
from kinetwin.kinematics.links import Link, from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.priors import HeldValues, Inertia, UsualLens
from kinetwin.solver.terms.reprojection import Projection, ReprojectionTerm, triangulated
from kinetwin.solver.uncertainty import with_uncertainty
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.cameras import find_cameras
from kinetwin.videos.plain.motion.chains import chained
from kinetwin.videos.plain.motion.contest import contested
from kinetwin.videos.plain.motion.groups import FITTING_PX, Group, filled, find_groups
from kinetwin.videos.plain.motion.selection import chosen
from kinetwin.videos.plain.motion.support import support
from kinetwin.videos.plain.skin import on_skin
from kinetwin.videos.proposals.siblings import with_slides_parallel

log = logging.getLogger(__name__)

_FEWEST_PER_FRAME, _RESTING = 5, 0.2  # the second is a share of the top speed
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
        mechanism = Mechanism(poses, [link.scaled(scale) for link in self.mechanism.links], zoom=self.zoom)
        return replace(
            self, mechanism=mechanism, inverse_depths=[inverse_depth / scale for inverse_depth in self.inverse_depths]
        )

    def with_fronts_flush(self) -> "Solution":
        """To a camera that stands still, each slide could be at any distance. Shut drawers are mostly flush."""
        links, inverse_depths, fronts_m = list(self.mechanism.links), list(self.inverse_depths), []
        for part, link in enumerate(links, 1):
            if link.joint.type == "prismatic":
                inward = np.sign(link.joint.axis @ np.median(points := self.points(part), axis=0))
                fronts_m.append(np.quantile(inward * points @ link.joint.axis, 0.25) + (inward * link.travels).max())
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


def solve(clip: Clip, most: int, rng: np.random.Generator) -> Solution:
    log.info("Finding the camera's path")
    cameras = find_cameras(clip.tracks, len(clip))
    log.info("Fitting joints")
    is_skin = on_skin(clip.tracks, clip.pictures, clip.camera(1, np.eye(4)))
    groups = contested(find_groups(clip.tracks, cameras, is_skin, rng), clip.tracks, cameras)
    if not (parts := chosen(groups, clip)[:most]):
        raise NothingMovedError(
            "Nothing could be followed moving on a joint. Film the part opening slowly and fully, with its face"
            " towards the camera and the hand at its edge. On a blank face, put a few stickers"
        )
    still = clip.tracks[np.flatnonzero(triangulated(clip.tracks, cameras).misfits < FITTING_PX)]
    tree = chained(parts, clip.tracks[np.flatnonzero(~is_skin)], still)
    solution = _adjusted(_assembled(tree, still, cameras))

    def misfit_px(part: int, poses: np.ndarray) -> float:
        found = triangulated(solution.tracks[part], replace(solution.projection(part), poses=poses))
        return max(float(np.median(found.misfits)), _CLOSE_PX)

    return replace(solution, mechanism=with_slides_parallel(solution.mechanism, solution.tracks, misfit_px))


def _assembled(tree: list[tuple[Group, int | None]], still: Tracks, cameras: Projection) -> Solution:
    # A last few tracks slip onto whatever hides the part, and would take its value along.
    parts = [group.only(group.tracks.well_seen(group.guess.travels, _FEWEST_PER_FRAME)) for group, _ in tree]
    mechanism = Mechanism(cameras.poses, [], zoom=cameras.zoom)
    for group, (_, carrier) in zip(parts, tree, strict=True):
        parent, travels = 0 if carrier is None else carrier + 1, filled(group.guess.travels)
        link = Link(parent, group.guess.joint, travels, support(group))
        T_base_parent = mechanism.T_base_part[parent, np.abs(np.diff(travels)).argmax()]  # as it stood while this moved
        mechanism = mechanism.with_link(
            link.with_rival(group.rival.joint, group.rival.travels).moved(rigid.invert(T_base_parent))
        )
    return Solution(
        replace(mechanism, links=from_first_state(mechanism.links)),
        [still, *(group.tracks for group in parts)],
        [cameras.inverse_depth, *(group.parent_projection.inverse_depth for group in parts)],
    )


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
    in_first_camera = Mechanism(mechanism.T_camera_base @ rigid.invert(T), from_first_state(links), zoom=mechanism.zoom)
    return replace(solution, mechanism=in_first_camera)

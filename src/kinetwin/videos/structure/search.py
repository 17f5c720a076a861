"""The geometric half: from tracks and depth to a mechanism."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.terms.point_tracks import is_known, landmarks
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.footage import Footage
from kinetwin.videos.labels.arms import with_arms
from kinetwin.videos.labels.depth_frames import EXACT_NOISE, DepthFrames
from kinetwin.videos.labels.labelling import Labels, label_changes, label_frames
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.proposals.bases import Basis, find_bases, moving_with, steadied
from kinetwin.videos.proposals.blank import blank_bases
from kinetwin.videos.proposals.bouts import split_at_rests
from kinetwin.videos.proposals.chains import inner_links
from kinetwin.videos.proposals.grounding import may_be_bases, stands_free, throughout, widest
from kinetwin.videos.proposals.joints import typical_misfit
from kinetwin.videos.proposals.siblings import sibling_bases, with_slides_parallel
from kinetwin.videos.settings import Stages
from kinetwin.videos.structure.adjustment import adjusted
from kinetwin.videos.structure.ownership import shared_out, trusted_bodies
from kinetwin.videos.structure.parts import PartMaker
from kinetwin.videos.structure.tree import CLEARLY_BETTER, FEW_TRACKS, Tree

log = logging.getLogger(__name__)

MOST_JOINTS = 24
_ADJUSTED_TRACKS = 150  # per part


@dataclass(frozen=True)
class VideoEstimate:
    mechanism: Mechanism
    patches: list[Patch]  # per link
    changes: list[Labels]  # per keyframe: what stays on the base, what does not, and the arms
    prices: Callable[[int, np.ndarray], np.ndarray] | None = None  # as `label_frames` takes them


def find_mechanism(
    footage: Footage, depths: DepthFrames, most: int, stages: Stages, rng: np.random.Generator
) -> VideoEstimate:
    log.info("Finding the motions")
    search = _Search.started(footage, depths, most, stages, rng)
    bases = search.bases(search.T_camera_world)
    if not footage.capture.source.has_poses and (
        room := widest(footage.tracks, bases, search.T_camera_world, search.allowed)
    ):
        search = replace(search, T_camera_world=steadied(footage.tracks, throughout(room, search.T_camera_world))[0])
        bases = search.bases(search.T_camera_world)

    log.info("Fitting joints")
    tree = search.tree(Mechanism(search.T_camera_world, []), bases)
    tree = next(
        filter(None, (search.carried(tree, basis) for basis in may_be_bases(bases, search.T_camera_world))), tree
    )
    search.add_blank(tree)
    if not tree.parts:
        raise NothingMovedError(
            "Nothing moved on a joint. Open a part further, and keep its moving face in the picture"
            if bases
            else "Nothing moved in the video. Open a part while it is recorded"
        )
    estimate = VideoEstimate(tree.mechanism, [part.patch for part in tree.parts], tree.changes)
    if stages.alignment:
        log.info("Aligning the depth")
        estimate = search.aligned(estimate, np.geomspace(3, 1, 4) * depths.tolerance, is_last=False)
        mechanism, patches = shared_out(
            estimate.mechanism, estimate.patches, depths, tree.changes, footage.tracks, search.allowed, rng
        )
        estimate = VideoEstimate(mechanism, patches, tree.changes)
        estimate = search.aligned(
            estimate, np.geomspace(depths.tolerance, max(4 * depths.noise, 0.001), 5), is_last=True
        )
        tracks = search.tracks_of(estimate.mechanism)
        mechanism = with_slides_parallel(
            estimate.mechanism, tracks, lambda part, poses: typical_misfit(tracks[part], poses)
        )
        estimate = replace(estimate, mechanism=mechanism)
    return estimate


@dataclass(frozen=True)
class _Search:
    footage: Footage
    depths: DepthFrames
    T_camera_world: np.ndarray
    allowed: float  # the misfit of a track that fits
    most_joints: int
    stages: Stages
    rng: np.random.Generator

    @staticmethod
    def started(
        footage: Footage, depths: DepthFrames, most: int, stages: Stages, rng: np.random.Generator
    ) -> "_Search":
        poses, allowed = steadied(footage.tracks, footage.T_camera_world)
        if poses is footage.T_camera_world and footage.capture.source.has_poses and depths.noise < EXACT_NOISE:
            stages = replace(stages, cameras=False)  # a small base would hold them less well than they were given
        return _Search(footage, depths, poses if stages.cameras else footage.T_camera_world, allowed, most, stages, rng)

    def bases(self, T_camera_base: np.ndarray) -> list[Basis]:
        """Of what moves against both the base and the world."""
        tracks = self.footage.tracks
        moving = tracks[np.flatnonzero(landmarks(tracks, self.T_camera_world).misfits > self.allowed)]
        return find_bases(moving, T_camera_base, self.allowed, self.rng)

    def tree(self, mechanism: Mechanism, bases: list[Basis]) -> Tree:
        changes = with_arms(
            label_changes(self.depths, mechanism.bodies, mechanism.still), self.depths.maps, self.depths.depth_m
        )
        maker = PartMaker(self.footage.tracks, self.depths, changes, self.allowed, self.stages.joint_start)
        tree = Tree(mechanism, maker, self.most_joints, self.rng)
        bases = [piece for basis in bases for piece in split_at_rests(basis, mechanism.T_camera_base)]
        tree.offer(basis for basis in bases if len(basis.tracks) >= FEW_TRACKS)
        # Few tracks fit a hinge by chance, so a drawer is first sought along its siblings' axis.
        self._add_by_depth(tree, lambda labels: sibling_bases(labels, changes, self.depths, tree.mechanism))
        tree.offer(basis for basis in bases if len(basis.tracks) < FEW_TRACKS)
        tree.offer([link for basis in tree.waiting for link in inner_links(basis, mechanism.T_camera_base)])
        return tree

    def carried(self, standing: Tree, basis: Basis) -> Tree | None:
        """The tree on a basis that moves freely or along the floor, if anything is jointed to it."""
        depths, mechanism = self.depths, Mechanism(throughout(basis, self.T_camera_world), [], self.T_camera_world)
        patch = Patch.under(basis.tracks, is_known(basis.poses), depths.maps)
        if standing.is_arm(patch):
            return None
        ground, up = standing.surface_of(0).on(self.T_camera_world), self.footage.capture.up
        is_free = [
            link.parent == 0
            and any(other.parent == number for other in standing.mechanism.links)
            and stands_free(link.joint, part.patch.on(standing.mechanism.poses[number]), ground, up, depths.tolerance_m)
            for number, (link, part) in enumerate(zip(standing.mechanism.links, standing.parts, strict=True), 1)
        ]
        others = standing.mechanism.poses[~np.array([False, *is_free])]
        if np.mean(patch.costs(depths, mechanism.poses) < patch.costs(depths, others) - CLEARLY_BETTER) < 0.5:
            return None
        if standing.fits_a_joint(basis, patch) and not any(is_free):
            return None
        tree = self.tree(mechanism, self.bases(mechanism.T_camera_base))
        self.add_blank(tree)
        return tree if len(tree.parts) >= max(len(standing.parts) - sum(is_free), 1) else None

    def add_blank(self, tree: Tree) -> None:
        self._add_by_depth(tree, lambda labels: blank_bases(labels, self.depths, tree.mechanism.T_camera_base))

    def _add_by_depth(self, tree: Tree, bases_in: Callable[[dict[int, Labels]], Iterator[Basis]]) -> None:
        tried = -1
        while self.stages.blank_faces and tried < len(tree.parts):
            tried = len(tree.parts)
            tree.offer(bases_in(tree.labels()))

    def aligned(self, estimate: VideoEstimate, scales: np.ndarray, *, is_last: bool) -> VideoEstimate:
        mechanism, depths = estimate.mechanism, self.depths
        labels = label_frames(
            depths, range(len(depths)), trusted_bodies(mechanism, estimate.patches, depths), 2, mechanism.still
        )
        labels = [own.without_arms(changes) for own, changes in zip(labels, estimate.changes, strict=True)]
        stages = replace(self.stages, cameras=self.stages.cameras or mechanism.T_camera_room is not None)
        tracks = self.tracks_of(mechanism)
        return replace(
            estimate,
            mechanism=adjusted(mechanism, depths, labels, tracks, scales.tolist(), stages, self.rng, is_last=is_last),
        )

    def tracks_of(self, mechanism: Mechanism) -> list[Tracks]:
        """Some of each part's."""
        tracks = self.footage.tracks
        others = [
            list(mechanism.bodies[len(mechanism.poses) :]),
            *([mechanism.poses[link.parent]] for link in mechanism.links),
        ]
        return [
            tracks[moving_with(tracks, own, theirs, self.allowed)].thinned(_ADJUSTED_TRACKS)
            for own, theirs in zip(mechanism.poses, others, strict=True)
        ]

"""The geometric half: from tracks and depth to a rig."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.videos.adjustment import adjusted
from kinetwin.videos.arms import with_arms
from kinetwin.videos.bases import Basis, find_bases, moving_with, steadied
from kinetwin.videos.blank import blank_bases
from kinetwin.videos.bouts import split_at_rests
from kinetwin.videos.chains import inner_links
from kinetwin.videos.evidence import EXACT_NOISE, Witnesses
from kinetwin.videos.footage import Footage
from kinetwin.videos.grounding import may_be_bases, stands_free, throughout, widest
from kinetwin.videos.joints import typical_misfit
from kinetwin.videos.labelling import Labels, label_changes, label_frames
from kinetwin.videos.ownership import shared_out, trusted_bodies
from kinetwin.videos.parts import PartMaker
from kinetwin.videos.patches import Patch
from kinetwin.videos.rig import Rig
from kinetwin.videos.rigidity import fixes, is_known
from kinetwin.videos.settings import Stages
from kinetwin.videos.siblings import sibling_bases, with_slides_parallel
from kinetwin.videos.tracks import Tracks
from kinetwin.videos.tree import CLEARLY_BETTER, FEW_TRACKS, Tree

log = logging.getLogger(__name__)

MOST_JOINTS = 24
_ADJUSTED_TRACKS = 150  # per part


@dataclass(frozen=True)
class Mechanism:
    rig: Rig
    patches: list[Patch]  # per link
    changes: list[Labels]  # per keyframe: what stays on the base, what does not, and the arms
    prices: Callable[[int, np.ndarray], np.ndarray] | None = None  # as `label_frames` takes them


def find_mechanism(
    footage: Footage, witnesses: Witnesses, most: int, stages: Stages, rng: np.random.Generator
) -> Mechanism:
    log.info("Finding the motions")
    search = _Search.started(footage, witnesses, most, stages, rng)
    bases = search.bases(search.T_camera_world)
    if not footage.capture.source.has_poses and (
        room := widest(footage.tracks, bases, search.T_camera_world, search.allowed)
    ):
        search = replace(search, T_camera_world=steadied(footage.tracks, throughout(room, search.T_camera_world))[0])
        bases = search.bases(search.T_camera_world)

    log.info("Fitting joints")
    tree = search.tree(Rig(search.T_camera_world, []), bases)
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
    mechanism = Mechanism(tree.rig, [part.patch for part in tree.parts], tree.changes)
    if stages.alignment:
        log.info("Aligning the depth")
        mechanism = search.aligned(mechanism, np.geomspace(3, 1, 4) * witnesses.tolerance)
        rig, patches = shared_out(
            mechanism.rig, mechanism.patches, witnesses, tree.changes, footage.tracks, search.allowed, rng
        )
        mechanism = Mechanism(rig, patches, tree.changes)
        mechanism = search.aligned(mechanism, np.geomspace(witnesses.tolerance, max(4 * witnesses.noise, 0.001), 5))
        tracks = search.tracks_of(mechanism.rig)
        rig = with_slides_parallel(mechanism.rig, tracks, lambda part, poses: typical_misfit(tracks[part], poses))
        mechanism = replace(mechanism, rig=rig)
    return mechanism


@dataclass(frozen=True)
class _Search:
    footage: Footage
    witnesses: Witnesses
    T_camera_world: np.ndarray
    allowed: float  # the misfit of a track that fits
    most_joints: int
    stages: Stages
    rng: np.random.Generator

    @staticmethod
    def started(
        footage: Footage, witnesses: Witnesses, most: int, stages: Stages, rng: np.random.Generator
    ) -> "_Search":
        poses, allowed = steadied(footage.tracks, footage.T_camera_world)
        if poses is footage.T_camera_world and footage.capture.source.has_poses and witnesses.noise < EXACT_NOISE:
            stages = replace(stages, cameras=False)  # a small base would hold them less well than they were given
        return _Search(
            footage, witnesses, poses if stages.cameras else footage.T_camera_world, allowed, most, stages, rng
        )

    def bases(self, T_camera_base: np.ndarray) -> list[Basis]:
        """Of what moves against both the base and the world."""
        tracks = self.footage.tracks
        moving = tracks[np.flatnonzero(fixes(tracks, self.T_camera_world).misfits > self.allowed)]
        return find_bases(moving, T_camera_base, self.allowed, self.rng)

    def tree(self, rig: Rig, bases: list[Basis]) -> Tree:
        changes = with_arms(
            label_changes(self.witnesses, rig.bodies, rig.still), self.witnesses.maps, self.witnesses.depth_m
        )
        maker = PartMaker(self.footage.tracks, self.witnesses, changes, self.allowed, self.stages.joint_start)
        tree = Tree(rig, maker, self.most_joints, self.rng)
        bases = [piece for basis in bases for piece in split_at_rests(basis, rig.T_camera_base)]
        tree.offer(basis for basis in bases if len(basis.tracks) >= FEW_TRACKS)
        # Few tracks fit a hinge by chance, so a drawer is first sought along its siblings' axis.
        self._add_by_depth(tree, lambda labels: sibling_bases(labels, changes, self.witnesses, tree.rig))
        tree.offer(basis for basis in bases if len(basis.tracks) < FEW_TRACKS)
        tree.offer([link for basis in tree.waiting for link in inner_links(basis, rig.T_camera_base)])
        return tree

    def carried(self, standing: Tree, basis: Basis) -> Tree | None:
        """The tree on a basis that moves freely or along the floor, if anything is jointed to it."""
        witnesses, rig = self.witnesses, Rig(throughout(basis, self.T_camera_world), [], self.T_camera_world)
        patch = Patch.under(basis.tracks, is_known(basis.poses), witnesses.maps)
        if standing.is_arm(patch):
            return None
        ground, up = standing.surface_of(0).on(self.T_camera_world), self.footage.capture.up
        is_free = [
            link.parent == 0
            and any(other.parent == number for other in standing.rig.links)
            and stands_free(link.joint, part.patch.on(standing.rig.poses[number]), ground, up, witnesses.tolerance_m)
            for number, (link, part) in enumerate(zip(standing.rig.links, standing.parts, strict=True), 1)
        ]
        others = standing.rig.poses[~np.array([False, *is_free])]
        if np.mean(patch.costs(witnesses, rig.poses) < patch.costs(witnesses, others) - CLEARLY_BETTER) < 0.5:
            return None
        if standing.fits_a_joint(basis, patch) and not any(is_free):
            return None
        tree = self.tree(rig, self.bases(rig.T_camera_base))
        self.add_blank(tree)
        return tree if len(tree.parts) >= max(len(standing.parts) - sum(is_free), 1) else None

    def add_blank(self, tree: Tree) -> None:
        self._add_by_depth(tree, lambda labels: blank_bases(labels, self.witnesses, tree.rig.T_camera_base))

    def _add_by_depth(self, tree: Tree, bases_in: Callable[[dict[int, Labels]], Iterator[Basis]]) -> None:
        tried = -1
        while self.stages.blank_faces and tried < len(tree.parts):
            tried = len(tree.parts)
            tree.offer(bases_in(tree.labels()))

    def aligned(self, mechanism: Mechanism, scales: np.ndarray) -> Mechanism:
        rig, witnesses = mechanism.rig, self.witnesses
        labels = label_frames(
            witnesses, range(len(witnesses)), trusted_bodies(rig, mechanism.patches, witnesses), 2, rig.still
        )
        labels = [own.without_arms(changes) for own, changes in zip(labels, mechanism.changes, strict=True)]
        stages = replace(self.stages, cameras=self.stages.cameras or rig.T_camera_room is not None)
        tracks = self.tracks_of(rig)
        return replace(mechanism, rig=adjusted(rig, witnesses, labels, tracks, scales.tolist(), stages, self.rng))

    def tracks_of(self, rig: Rig) -> list[Tracks]:
        """Some of each part's."""
        tracks = self.footage.tracks
        others = [list(rig.bodies[len(rig.poses) :]), *([rig.poses[link.parent]] for link in rig.links)]
        return [
            tracks[moving_with(tracks, own, theirs, self.allowed)].thinned(_ADJUSTED_TRACKS)
            for own, theirs in zip(rig.poses, others, strict=True)
        ]

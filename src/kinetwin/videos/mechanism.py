"""The geometric half: from tracks and depth to a rig."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.videos.adjustment import adjusted
from kinetwin.videos.arms import with_arms
from kinetwin.videos.bases import Basis, find_bases, moving_with, steadied
from kinetwin.videos.blank import blank_bases
from kinetwin.videos.chains import inner_links
from kinetwin.videos.evidence import EXACT_NOISE, Witnesses
from kinetwin.videos.footage import Footage
from kinetwin.videos.grounding import may_be_bases, stands_free, throughout, widest
from kinetwin.videos.labelling import Labels, label_changes, label_frames
from kinetwin.videos.parts import LEAST_MOTION, PartMaker, reach_m
from kinetwin.videos.patches import Patch
from kinetwin.videos.rig import Rig
from kinetwin.videos.rigidity import fixes, is_known
from kinetwin.videos.settings import Stages
from kinetwin.videos.tracks import Tracks
from kinetwin.videos.tree import CLEARLY_BETTER, Tree

log = logging.getLogger(__name__)

MOST_JOINTS = 24
_ADJUSTED_TRACKS = 150  # per part
_LEAST_OWN_SHARE = 0.25  # of a part's surface, that no other explains as well


@dataclass(frozen=True)
class Mechanism:
    rig: Rig
    patches: list[Patch]  # per link
    changes: list[Labels]  # per keyframe: what stays on the base, what does not, and the arms
    prices: Callable[[int, np.ndarray], np.ndarray] | None = None  # as `label_frames` takes them

    def trusted(self, witnesses: Witnesses) -> np.ndarray:
        """The rig's bodies, with NaN for the poses that are plainly wrong."""
        bodies = self.rig.bodies.copy()
        for part, patch in enumerate(self.patches, 1):
            bodies[part] = patch.trusted(witnesses, bodies[part])
        return bodies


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
        mechanism = _without_idle(mechanism, witnesses)
        mechanism = search.aligned(mechanism, np.geomspace(witnesses.tolerance, max(4 * witnesses.noise, 0.001), 5))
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
        tree.offer(bases)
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
        tried = -1
        while self.stages.blank_faces and tried < len(tree.parts):
            tried = len(tree.parts)
            tree.offer(blank_bases(tree.labels(), self.witnesses, tree.rig.T_camera_base))

    def aligned(self, mechanism: Mechanism, scales: np.ndarray) -> Mechanism:
        rig, witnesses = mechanism.rig, self.witnesses
        labels = label_frames(witnesses, range(len(witnesses)), mechanism.trusted(witnesses), 2, rig.still)
        labels = [own.without_arms(changes) for own, changes in zip(labels, mechanism.changes, strict=True)]
        stages = replace(self.stages, cameras=self.stages.cameras or rig.T_camera_room is not None)
        tracks = [self._tracks_of(rig, part) for part in range(len(rig.poses))]
        return replace(mechanism, rig=adjusted(rig, witnesses, labels, tracks, scales.tolist(), stages, self.rng))

    def _tracks_of(self, rig: Rig, part: int) -> Tracks:
        others = [rig.poses[rig.links[part - 1].parent]] if part else list(rig.bodies[len(rig.poses) :])
        return self.footage.tracks[moving_with(self.footage.tracks, rig.poses[part], others, self.allowed)].thinned(
            _ADJUSTED_TRACKS
        )


def _without_idle(mechanism: Mechanism, witnesses: Witnesses) -> Mechanism:
    """Without the parts that, once aligned, hardly move, or whose surface others explain as well."""
    rig, bodies = mechanism.rig, mechanism.trusted(witnesses)
    is_kept = np.ones(len(bodies), bool)
    for part in range(len(rig.links), 0, -1):  # the last were the least well seen
        if any(link.parent == part and is_kept[child] for child, link in enumerate(rig.links, 1)):
            continue
        patch, others = mechanism.patches[part - 1], bodies[is_kept & (np.arange(len(bodies)) != part)]
        own_share = np.mean(
            patch.costs(witnesses, bodies[part, None]) < patch.costs(witnesses, others) - CLEARLY_BETTER
        )
        moves = reach_m(rig.links[part - 1], patch.on(rig.poses[part])[:, :3]) > LEAST_MOTION * witnesses.tolerance_m
        is_kept[part] = moves and own_share > _LEAST_OWN_SHARE
    is_kept = is_kept[: len(rig.poses)]
    if not is_kept[1:].any():
        raise NothingMovedError("Nothing moved far enough to show its joint. Open a part further")
    patches = [patch for patch, kept in zip(mechanism.patches, is_kept[1:], strict=True) if kept]
    return replace(mechanism, rig=rig.only(is_kept), patches=patches)

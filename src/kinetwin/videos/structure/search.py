"""The geometric half: from tracks and depth to a mechanism."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.kinematics.links import from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.terms.point_tracks import is_known, landmarks
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links, refusals
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.footage import Footage
from kinetwin.videos.labels.arms import Arms
from kinetwin.videos.labels.depth_frames import EXACT_NOISE, DepthFrames
from kinetwin.videos.labels.labelling import Labels, label_changes, label_frames
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.masks import Masker
from kinetwin.videos.proposals.bases import Basis, find_bases, moving_with, steadied
from kinetwin.videos.proposals.blank import blank_bases
from kinetwin.videos.proposals.bouts import split_at_rests
from kinetwin.videos.proposals.chains import inner_links
from kinetwin.videos.proposals.grounding import may_be_bases, stands_free, throughout, widest
from kinetwin.videos.proposals.joints import typical_misfit
from kinetwin.videos.proposals.siblings import sibling_bases, with_slides_parallel
from kinetwin.videos.settings import Stages
from kinetwin.videos.structure.adjustment import adjusted
from kinetwin.videos.structure.evidence import DepthEvidence
from kinetwin.videos.structure.ownership import CLEARLY_BETTER, shared_out, trusted_bodies
from kinetwin.videos.structure.parts import TrackedPart

log = logging.getLogger(__name__)

_ADJUSTED_TRACKS = 150  # per part
_FACE_LEEWAY = 3.5  # blocks. A face is lost as it turns edge-on, and only its joint carries it beyond


@dataclass(frozen=True)
class VideoEstimate:
    mechanism: Mechanism
    patches: list[Patch]  # per link
    changes: list[Labels]  # per keyframe: what stays on the base, what does not, and the arms
    prices: Callable[[int, np.ndarray], np.ndarray] | None = None  # as `label_frames` takes them


def find_mechanism(
    footage: Footage, depths: DepthFrames, most: int, stages: Stages, masker: Masker | None, rng: np.random.Generator
) -> VideoEstimate:
    log.info("Finding the motions")
    finder = _Finder.started(footage, depths, most, stages, masker, rng)
    bases = finder.bases(finder.T_camera_world)
    if not footage.capture.source.has_poses and (
        room := widest(footage.tracks, bases, finder.T_camera_world, finder.allowed)
    ):
        finder = replace(finder, T_camera_world=steadied(footage.tracks, throughout(room, finder.T_camera_world))[0])
        bases = finder.bases(finder.T_camera_world)

    log.info("Fitting joints")
    tree = finder.tree(Mechanism(finder.T_camera_world, []), bases)
    tree = next(
        filter(None, (finder.carried(tree, basis) for basis in may_be_bases(bases, finder.T_camera_world))), tree
    )
    finder.add_blank(tree)
    if not tree.parts:
        raise NothingMovedError(
            "Nothing moved on a joint. Open a part further, and keep its moving face in the picture"
            if bases
            else "Nothing moved in the video. Open a part while it is recorded"
        )
    estimate = VideoEstimate(tree.mechanism, [part.patch for part in tree.parts], changes := tree.evidence.changes)
    if stages.alignment:
        log.info("Aligning the depth")
        estimate = finder.aligned(estimate, np.geomspace(3, 1, 4) * depths.tolerance, is_last=False)
        mechanism, patches = shared_out(
            estimate.mechanism, estimate.patches, depths, changes, footage.tracks, finder.allowed, rng
        )
        estimate = VideoEstimate(mechanism, patches, changes)
        estimate = finder.aligned(
            estimate, np.geomspace(depths.tolerance, max(4 * depths.noise, 0.001), 5), is_last=True
        )
        tracks = finder.tracks_of(estimate.mechanism)
        mechanism = with_slides_parallel(
            estimate.mechanism, tracks, lambda part, poses: typical_misfit(tracks[part], poses)
        )
        estimate = replace(estimate, mechanism=mechanism)
    return estimate


@dataclass(frozen=True)
class _Tree:
    """The search on one base."""

    evidence: DepthEvidence
    search: Search[TrackedPart]

    @property
    def parts(self) -> list[TrackedPart]:
        return self.search.parts

    @property
    def mechanism(self) -> Mechanism:
        links, refused = from_first_state(judged_links(self.search)), tuple(refusals(self.search))
        return replace(self.evidence.ground, links=links, refused=refused)

    def offer(self, bases: Iterable[Basis], leeway: float = 0.0) -> bool:
        return self.search.offer(self.evidence.proposed(bases), leeway)


@dataclass(frozen=True)
class _Finder:
    footage: Footage
    depths: DepthFrames
    T_camera_world: np.ndarray
    allowed: float  # the misfit of a track that fits
    most_joints: int
    stages: Stages
    arms: Arms
    rng: np.random.Generator

    @staticmethod
    def started(
        footage: Footage,
        depths: DepthFrames,
        most: int,
        stages: Stages,
        masker: Masker | None,
        rng: np.random.Generator,
    ) -> "_Finder":
        poses, allowed = steadied(footage.tracks, footage.T_camera_world)
        if poses is footage.T_camera_world and footage.capture.source.has_poses and depths.noise < EXACT_NOISE:
            stages = replace(stages, cameras=False)  # a small base would hold them less well than they were given
        poses = poses if stages.cameras else footage.T_camera_world
        return _Finder(
            footage, depths, poses, allowed, most, stages, Arms(depths, masker if stages.masks else None), rng
        )

    def bases(self, T_camera_base: np.ndarray) -> list[Basis]:
        """Of what moves against both the base and the world."""
        tracks = self.footage.tracks
        moving = tracks[np.flatnonzero(landmarks(tracks, self.T_camera_world).misfits > self.allowed)]
        return find_bases(moving, T_camera_base, self.allowed, self.rng)

    def tree(self, mechanism: Mechanism, bases: list[Basis]) -> _Tree:
        changes = self.arms.marked(label_changes(self.depths, mechanism.bodies, mechanism.still))
        evidence = DepthEvidence(
            mechanism, self.footage.tracks, self.depths, changes, self.allowed, self.stages.joint_start, self.rng
        )
        tree = _Tree(evidence, Search(evidence, self.most_joints))
        bases = [piece for basis in bases for piece in split_at_rests(basis, mechanism.T_camera_base)]
        tree.offer([*bases, *(link for basis in bases for link in inner_links(basis, mechanism.T_camera_base))])
        self._add_by_depth(tree, lambda labels: sibling_bases(labels, changes, self.depths, tree.mechanism))
        return tree

    def carried(self, standing: _Tree, basis: Basis) -> _Tree | None:
        """The tree on a basis that moves freely or along the floor, if anything is jointed to it."""
        depths, mechanism = self.depths, Mechanism(throughout(basis, self.T_camera_world), [], self.T_camera_world)
        patch = Patch.under(basis.tracks, is_known(basis.poses), depths.maps)
        if standing.evidence.is_arm(patch):
            return None
        known, up = standing.mechanism, self.footage.capture.up
        ground = standing.evidence.surface_of(known, 0).on(self.T_camera_world)
        is_free = [
            link.parent == 0
            and any(other.parent == number for other in known.links)
            and stands_free(link.joint, part.patch.on(known.poses[number]), ground, up, depths.tolerance_m)
            for number, (link, part) in enumerate(zip(known.links, standing.parts, strict=True), 1)
        ]
        others = known.poses[~np.array([False, *is_free])]
        if np.mean(patch.costs(depths, mechanism.poses) < patch.costs(depths, others) - CLEARLY_BETTER) < 0.5:
            return None
        if standing.evidence.jointed(TrackedPart.of(basis, patch, self.T_camera_world)) and not any(is_free):
            return None
        tree = self.tree(mechanism, self.bases(mechanism.T_camera_base))
        self.add_blank(tree)
        return tree if len(tree.parts) >= max(len(standing.parts) - sum(is_free), 1) else None

    def add_blank(self, tree: _Tree) -> None:
        self._add_by_depth(tree, lambda labels: blank_bases(labels, self.depths, tree.evidence.ground.T_camera_base))

    def _add_by_depth(self, tree: _Tree, bases_in: Callable[[dict[int, Labels]], Iterator[Basis]]) -> None:
        tried = -1
        while self.stages.blank_faces and tried < len(tree.parts):
            tried = len(tree.parts)
            tree.offer(bases_in(tree.evidence.labels(tree.mechanism)), _FACE_LEEWAY)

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

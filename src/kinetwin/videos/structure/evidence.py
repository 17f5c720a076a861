"""A video with depth as evidence: the surface and the tracks that do not stay on the base."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.geometry.views import spread_over
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.terms.point_tracks import is_known, landmarks, only_in
from kinetwin.structure.candidates import Evidence
from kinetwin.structure.mount import Mount
from kinetwin.structure.priors import Doubt, Doubts, degree, plausibility, ramp
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.following import followed
from kinetwin.videos.labels.labelling import STRAY, Labels, label_frames
from kinetwin.videos.labels.patches import PATCH_FRAMES, Patch, sampled_labels
from kinetwin.videos.proposals.bases import Basis, moving_with
from kinetwin.videos.proposals.grounding import throughout
from kinetwin.videos.proposals.joints import JointFit, fit_both_types, refitted, typical_misfit
from kinetwin.videos.structure.halves import halves, heights_m, parting
from kinetwin.videos.structure.parts import TrackedPart, linked_stretch, reach_m, spliced

_KEYFRAMES, _SPOTS, _TRACKS = 32, 600, 1500  # the second is per keyframe
_PROPOSING_FRAMES = 20  # a drawer that ends flush with others shows only while it moves
_CELL = 6  # pixels of a grid of changes, along a block's side
_PIXELS_PER_BLOCK, _MOST_BLOCKS = 40, 400  # the weight of a block, and of all that changed
_TRACKS_SHARE = 0.25  # their weight, against the surface's
_FITTED_TRACKS, _PATCH_SPOTS, _BASE_SPOTS = 120, 100, 8000  # the last two are per keyframe
_LOOSELY = 2  # times the misfit of a track that fits, or of the free motion
_MOST_DOUBTED = 0.15  # of a part's poses
_ARM_SHARE = 0.3
_LEAST_GONE = 0.1  # of a part's spots, unless it moves within its own surface, as a globe does
_UNSEEN_SHARE = 0.5  # of a part's size. A sensor misses thin links
_MOUNT_SLACK, _SLIGHT, _TOUCHING = 4, 5, 2  # tolerances
_SHARED_SPACE = 0.3, 0.6  # shares of a part's spots that touch another: as a neighbour's do, and plainly more


class DepthEvidence(Evidence[TrackedPart]):
    """`ground` has the cameras and no links. In `changes`, what does not stay on it is a stray or an arm."""

    def __init__(
        self,
        ground: Mechanism,
        tracks: Tracks,
        depths: DepthFrames,
        changes: list[Labels],
        allowed: float,
        starts_from_path: bool,
        rng: np.random.Generator,
    ) -> None:
        self.ground, self.changes, self._tracks, self._depths = ground, changes, tracks, depths
        self._allowed, self._starts_from_path, self._rng = allowed, starts_from_path, rng
        self.base_spots = self.surface_of(ground, 0).on(ground.T_camera_base)
        self._mount = cache(self._mount_of)

        spots, cells, areas = {}, [], []
        for frame in spread_over(len(depths), _KEYFRAMES):
            rows, columns = np.nonzero(changes[frame].grid == STRAY)
            some, stride = rng.permutation(len(rows))[:_SPOTS], changes[frame].stride
            spots[frame] = depths.maps[frame].spots(stride * rows[some], stride * columns[some])
            cells.append(np.column_stack([np.full(len(some), frame), rows[some] // _CELL, columns[some] // _CELL]))
            areas.append(np.full(len(some), len(rows) / max(len(some), 1)))
        self._changed, self._blocks = Patch(spots), np.unique(np.vstack(cells), axis=0, return_inverse=True)[1]
        surface = np.bincount(self._blocks, np.concatenate(areas))
        surface = surface / max(_PIXELS_PER_BLOCK, surface.sum() / _MOST_BLOCKS)

        misfits = np.min([landmarks(tracks, poses).misfits for poses in ground.bodies], axis=0)
        self._moving = tracks[np.flatnonzero(misfits > _LOOSELY * allowed)].thinned(_TRACKS)
        per_sighting = _TRACKS_SHARE * surface.sum() / max(len(self._moving.frames), 1)
        self.weights = np.r_[surface, per_sighting * self._moving.counts]
        self.base_fits = np.max([self._fits(poses) for poses in ground.bodies], axis=0)

    def proposed(self, bases: Iterable[Basis]) -> list[TrackedPart]:
        """Return those that are not on an arm."""
        patches = [(basis, Patch.under(basis.tracks, is_known(basis.poses), self._depths.maps)) for basis in bases]
        T_camera_base = self.ground.T_camera_base
        return [
            TrackedPart.of(basis, patch, T_camera_base)
            for basis, patch in patches
            if len(patch) and not self.is_arm(patch)
        ]

    def is_arm(self, patch: Patch) -> bool:
        return patch.share_on_arms(self.changes, self._depths.maps) > _ARM_SHARE

    def labels(self, mechanism: Mechanism) -> dict[int, Labels]:
        return sampled_labels(self._depths, mechanism.bodies, mechanism.still, self.changes, _PROPOSING_FRAMES)

    def surface_of(self, mechanism: Mechanism, part: int) -> Patch:
        return Patch.of_label(self.labels(mechanism), part, self._depths.maps, _BASE_SPOTS, self._rng)

    def fits(self, candidate: TrackedPart) -> np.ndarray:
        poses = candidate.patch.trusted(self._depths, candidate.poses, _MOST_DOUBTED)
        fits = self._fits(poses)
        if not is_known(candidate.poses).all():  # it may rest before and after it is tracked
            fits = np.maximum(fits, self._fits(throughout(candidate.basis, self.ground.T_camera_base)))
        if candidate.side is not None:
            spots, tracks = self._changed.on(candidate.poses), landmarks(self._moving, candidate.poses).points
            is_above = [heights_m(one, candidate.side) > 0 for one in (spots, tracks)]
            fits *= np.r_[np.bincount(self._blocks, is_above[0]) / np.bincount(self._blocks), is_above[1]]
        return fits

    def fitted(self, candidate: TrackedPart, others: Sequence[TrackedPart], is_open: np.ndarray) -> list[TrackedPart]:
        T_camera_parent = self._poses_of(candidate.parent)
        if not (both := self.jointed(candidate)):
            return []
        part, rival = both
        if not len(patch := part.patch.without_refuted(self._depths, part.poses)):  # it was on what this one carries
            return []
        part = self._followed(replace(part, patch=patch))
        if not (whole := self._completed(part, others)):
            return []
        other = whole.link.with_rival(rival.link.joint, rival.link.travels).rival
        assert other
        travels = other.travels + np.nanmedian(rival.link.travels - other.travels)
        travels = np.where(whole.is_tracked & np.isfinite(rival.link.travels), rival.link.travels, travels)
        return [self._with_doubts(one) for one in (whole, whole.jointed(other.joint, travels, T_camera_parent))]

    def hung(self, candidate: TrackedPart) -> TrackedPart | None:
        T_camera_parent, mount = self._poses_of(candidate.parent), self._mount(candidate.parent)
        if mount.gap_m(candidate.patch.on(T_camera_parent)[:, :3]) > mount.size_m / 2:
            return None
        return replace(candidate, link=TrackedPart.of(candidate.basis, candidate.patch, T_camera_parent).link)

    def variants(self, part: TrackedPart, others: Sequence[TrackedPart]) -> Iterator[TrackedPart]:
        if not np.array_equal(rested := part.rested_travels(), part.link.travels):  # it may have followed its child
            yield self._with_doubts(part.jointed(part.link.joint, rested, self._poses_of(part.parent)))
        if (plane := parting(part, self._depths)) is not None:
            yield from halves(part, plane)
        for other in others:
            if whole := spliced(other, part, self._depths):
                whole = whole.jointed(whole.link.joint, whole.link.travels, self._poses_of(part.parent))
                yield self._with_doubts(self._followed(whole))

    def doubts_beside(self, part: TrackedPart, other: TrackedPart) -> Doubts:
        """The inside of a thick door can be taken for a second one. But no two parts move through the same space."""
        if part.parent or other.parent or not (part.is_fitted and other.is_fitted):
            return {}
        moving = np.flatnonzero(part.is_seen_moving)
        between = (inverses(other.poses) @ part.poses)[moving[spread_over(len(moving), PATCH_FRAMES)]]
        gaps_m = KDTree(other.spots[:, :3]).query(np.nan_to_num(paths(between, part.spots[::5, :3])))[0]
        return {Doubt.OVERLAPS: ramp(float(np.mean(gaps_m < _TOUCHING * self._depths.tolerance_m)), *_SHARED_SPACE)}

    def jointed(self, candidate: TrackedPart) -> list[TrackedPart]:
        """Return it on a joint of each type, by its tracks, the likelier first. Or neither, if neither fits them."""
        basis, T_camera_parent = candidate.basis, self._poses_of(candidate.parent)
        some, found = basis.tracks.thinned(_FITTED_TRACKS), {}
        for fit in fit_both_types(some, basis.poses, T_camera_parent, self._starts_from_path).values():
            is_tracked = some.well_seen(fit.travels)
            is_tracked = linked_stretch(some, is_tracked) if fit.joint.type == "revolute" else is_tracked
            patch = Patch.under(basis.tracks, is_tracked, self._depths.maps)
            if len(patch):
                part = replace(candidate, is_tracked=is_tracked, patch=patch)
                found[self._with_doubts(part.jointed(fit.joint, fit.travels, T_camera_parent))] = fit.misfit
        if len(found) < 2 or min(found.values()) > _LOOSELY * max(self._allowed, typical_misfit(some, basis.poses)):
            return []
        return sorted(found, key=lambda one: -plausibility(one.doubts) * self._track_fit(found[one]))

    def _fits(self, poses: np.ndarray) -> np.ndarray:
        costs = [self._depths.costs(frame, spots, poses[None])[:, 0] for frame, spots in self._changed.spots.items()]
        surface = np.bincount(self._blocks, -np.concatenate(costs).clip(-1, 1)) / np.bincount(self._blocks)
        found = landmarks(self._moving, poses)
        return np.r_[surface.clip(0), self._track_fit(found.misfits) * found.counts / self._moving.counts]

    def _track_fit(self, misfits: np.ndarray | float) -> np.ndarray:
        return np.exp2(-np.square(misfits / self._allowed))

    def _poses_of(self, parent: TrackedPart | None) -> np.ndarray:
        return parent.poses if parent else self.ground.T_camera_base

    def _mount_of(self, parent: TrackedPart | None) -> Mount:
        spots = parent.spots if parent else self.base_spots
        return Mount(spots[:, :3], _MOUNT_SLACK * self._depths.tolerance_m, _edges_of(self.base_spots))

    def _with_doubts(self, part: TrackedPart) -> TrackedPart:
        link, points, mount = part.link, part.spots[:, :3], self._mount(part.parent)
        ends = link.joint.at_each(np.array([np.nanmin(link.travels), np.nanmax(link.travels)]))
        gap_m = min(mount.gap_m(points[::10] @ T[:3, :3].T + T[:3, 3]) for T in ends)
        slack_m = _UNSEEN_SHARE * np.ptp(points, axis=0).max()
        edges = _edges_of(part.spots)
        if edges is not None and part.parent:  # a chain's joints are often parallel
            edges = np.vstack([edges, part.parent.link.joint.axis])
        doubts = mount.doubts(link.joint, points, edges, slack_m) | {
            Doubt.DETACHED: degree(gap_m, mount.slack_m + slack_m),
            Doubt.IN_TWO: parting(part, self._depths) is not None,
            Doubt.SLIGHT: 1 - degree(reach_m(link, points), _SLIGHT * self._depths.tolerance_m),
        }
        return replace(part, doubts=doubts)

    def _followed(self, part: TrackedPart) -> TrackedPart:
        tracked, T_camera_parent = np.where(part.is_tracked, part.link.travels, np.nan), self._poses_of(part.parent)
        travels = followed(self._depths, self.changes, part.spots, part.link.joint, tracked, T_camera_parent)
        return part.jointed(part.link.joint, travels, T_camera_parent)

    def _completed(self, part: TrackedPart, others: Sequence[TrackedPart]) -> TrackedPart | None:
        """Return it with all its surface and tracks. A basis may have had one face, or one stretch of the motion."""
        depths, T_camera_parent, tracks = self._depths, self._poses_of(part.parent), part.basis.tracks
        moving = np.flatnonzero(part.is_seen_moving)  # at rest, it may be one with others
        frames = moving[spread_over(len(moving), PATCH_FRAMES)].tolist()
        own = only_in(part.is_tracked, part.patch.trusted(depths, part.poses, _MOST_DOUBTED))
        bodies = np.array([*self.ground.bodies, *(other.poses for other in others), own])
        labels, label = (
            dict(zip(frames, label_frames(depths, frames, bodies, 2, self.ground.still), strict=True)),
            len(bodies) - 1,
        )
        if (
            Patch.of_label(labels, label, depths.maps, _PATCH_SPOTS, self._rng).share_on_arms(self.changes, depths.maps)
            > 2 * _ARM_SHARE
        ):
            return None
        for frame in frames:
            if part.link.joint.type == "prismatic":  # the sides of any drawer fit the slide of another
                pixels = depths.maps[frame].view.camera.project(tracks.points[tracks.frames == frame])
                labels[frame] = labels[frame].joined_to(pixels, label)
            labels[frame] = labels[frame].without_arms(self.changes[frame])
        if len(part.patch.gone_from(depths, T_camera_parent)) > _LEAST_GONE * len(part.patch):
            surface = Patch.of_label(labels, label, depths.maps, _PATCH_SPOTS, self._rng).gone_from(
                depths, T_camera_parent
            )
            part = replace(part, patch=surface if len(surface) > _PATCH_SPOTS / 2 else part.patch)

        members = moving_with(self._tracks, part.poses, [T_camera_parent], self._allowed)
        if len(tracks) < min(len(members) / 2, _FITTED_TRACKS):
            some = self._tracks[members].thinned(2 * _FITTED_TRACKS)
            fit = JointFit(part.link.joint, part.link.travels, typical_misfit(some, part.poses))
            fit = refitted(some, fit, T_camera_parent)
            part = replace(part, is_tracked=part.is_tracked | some.well_seen(fit.travels))
            part = part.jointed(fit.joint, fit.travels, T_camera_parent)
        return self._followed(part)


def _edges_of(spots: np.ndarray) -> np.ndarray | None:
    surfels = Surfels(spots[:, :3], spots[:, 3:6], np.zeros((len(spots), 3)), np.ones(len(spots)))
    return box_axes(surfels) if len(spots) >= FEWEST_SURFELS else None

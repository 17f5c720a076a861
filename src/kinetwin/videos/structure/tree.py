"""From motion bases to a tree of parts. A basis is a part if, on a joint, it explains surface that none yet does."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.views import spread_over
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.plausibility import is_mounted, slide_alike, touches
from kinetwin.solver.terms.point_tracks import is_known, only_in
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.labelling import Labels, label_frames
from kinetwin.videos.labels.patches import PATCH_FRAMES, Patch, sampled_labels
from kinetwin.videos.proposals.bases import Basis
from kinetwin.videos.structure.parts import PartMaker, TrackedPart

CLEARLY_BETTER = 0.25  # in the cost of a spot
_EXPLAINED = -0.6  # likewise
# A few tracks and a free value per keyframe can explain some of anything, so the fewer, the more is asked.
FEW_TRACKS, _MANY_TRACKS, _GAINS = 20, 100, (0.7, 0.3)
_PLAIN_GAIN, _CONTESTED = 0.7, 0.6
_PARALLEL = np.cos(np.radians(3))
_ARM_SHARE, _LEAST_GONE = 0.3, 0.1
_FEWEST_SPOTS = 60  # of a part, in all the keyframes that are sampled


@dataclass
class _Waiting:
    basis: Basis
    patch: Patch
    tried: int = 0  # parents


class Tree:
    def __init__(self, mechanism: Mechanism, maker: PartMaker, most_joints: int, rng: np.random.Generator) -> None:
        self.mechanism, self._maker, self._most_joints, self._rng = mechanism, maker, most_joints, rng
        self.changes, self._depths = maker.changes, maker.depths
        self._base_points = self.surface_of(0).on(mechanism.poses[0])[:, :3]
        self.parts: list[TrackedPart] = []
        self._waiting: list[_Waiting] = []

    def offer(self, bases: Iterable[Basis]) -> None:
        """A basis that fits no joint waits, since its parent may yet be found."""
        maps = self._depths.maps
        offered = [_Waiting(one, Patch.under(one.tracks, is_known(one.poses), maps)) for one in bases]
        self._waiting += [one for one in offered if len(one.patch) and not self.is_arm(one.patch)]
        while entry := next((one for one in self._waiting if one.tried < len(self.mechanism.poses)), None):
            parents, entry.tried = range(entry.tried, len(self.mechanism.poses)), len(self.mechanism.poses)
            least = float(np.interp(len(entry.basis.tracks), (FEW_TRACKS, _MANY_TRACKS), _GAINS))
            costs, found = entry.patch.costs(self._depths, self.mechanism.bodies), []
            for parent in parents if np.sum(costs > _EXPLAINED) > _CONTESTED * least * len(costs) else ():
                if (option := self._on(parent, entry, least)) is not None:
                    found.append(option)
                    if parent == 0 and option[0] > _PLAIN_GAIN:
                        break
            if found:
                self._take(*max(found, key=lambda option: option[0] - 0.1 * (option[1].parent > 0)))
                self._waiting = [one for one in self._waiting if one is not entry]

    def labels(self) -> dict[int, Labels]:
        return sampled_labels(self._depths, self.mechanism.bodies, self.mechanism.still, self.changes)

    def surface_of(self, part: int) -> Patch:
        return Patch.of_label(self.labels(), part, self._depths.maps, 8000, self._rng)

    @property
    def waiting(self) -> list[Basis]:
        """Those that are neither parts, nor explained by parts."""
        return [
            one.basis
            for one in self._waiting
            if np.mean(one.patch.costs(self._depths, self.mechanism.bodies) > _EXPLAINED) > 0.5
        ]

    def is_arm(self, patch: Patch, share: float = _ARM_SHARE) -> bool:
        return patch.share_on_arms(self.changes, self._depths.maps) > share

    def fits_a_joint(self, basis: Basis, patch: Patch) -> bool:
        """On the base."""
        return self._maker.jointed(basis, patch, 0, self.mechanism.poses[0], self._base_points) is not None

    def _on(self, parent: int, entry: _Waiting, least: float) -> tuple[float, TrackedPart] | None:
        """The part, and the share of its surface that it newly explains."""
        T_camera_parent = self.mechanism.poses[parent]
        mount = self.parts[parent - 1].patch.on(T_camera_parent)[:, :3] if parent else self._base_points
        if parent and (
            len(entry.basis.tracks) < FEW_TRACKS or not touches(entry.patch.on(T_camera_parent)[:, :3], mount)
        ):
            return None
        # A shadow slides over surface that stays where it is. So do the markings of a globe, but they are many.
        is_flush = len(entry.patch.gone_from(self._depths, T_camera_parent)) <= _LEAST_GONE * len(entry.patch)
        if is_flush and len(entry.basis.tracks) < _MANY_TRACKS:
            return None
        part = self._maker.jointed(entry.basis, entry.patch, parent, T_camera_parent, mount)
        if not part or (parent and slide_alike(part.fit.joint, self.parts[parent - 1].fit.joint)):
            return None
        poses = part.patch.trusted(self._depths, part.poses, most_doubted=0.15)
        gain = self._gain(part.patch, poses)
        if any(one.parent == parent and slide_alike(part.fit.joint, one.fit.joint, _PARALLEL) for one in self.parts):
            # Chance does not give a sibling's axis. And at rest, a drawer is flush with others, which explain it too.
            moving = Patch.under(entry.basis.tracks, part.is_seen_moving, self._depths.maps)
            gain, least = max(gain, self._gain(moving.without_refuted(self._depths, part.poses), poses)), _GAINS[1]
        if gain < least or not (surface := self._surface(part, poses, entry.basis.tracks)):
            return None
        surface = part.patch if is_flush else surface.gone_from(self._depths, T_camera_parent)
        points = surface.on(part.poses)[:, :3]
        if len(points) < _FEWEST_SPOTS or not is_mounted(part.fit.joint, part.fit.travels, points, mount):
            return None
        return gain, self._maker.completed(part, entry.basis, surface)

    def _gain(self, patch: Patch, poses: np.ndarray) -> float:
        """What a neighbour that moves nearly alike explains as well is mostly left out of the share."""
        before = patch.costs(self._depths, self.mechanism.bodies)
        is_better = patch.costs(self._depths, poses[None]) < before - CLEARLY_BETTER
        return float(is_better.sum() / max(np.sum(is_better | (before > _EXPLAINED)), _CONTESTED * len(before), 1))

    def _surface(self, part: TrackedPart, poses: np.ndarray, tracks: Tracks) -> Patch | None:
        """None for an arm. Taken where the part is tracked in motion, since at rest it may be one with others."""
        tracked, label, maps = np.flatnonzero(part.is_seen_moving), len(self.mechanism.bodies), self._depths.maps
        frames = tracked[spread_over(len(tracked), PATCH_FRAMES)].tolist()
        bodies = np.array([*self.mechanism.bodies, only_in(part.is_tracked, poses)])
        labels = dict(zip(frames, label_frames(self._depths, frames, bodies, 2, self.mechanism.still), strict=True))
        if self.is_arm(Patch.of_label(labels, label, maps, 100, self._rng), 2 * _ARM_SHARE):
            return None
        if part.fit.joint.type == "prismatic":  # the sides of any drawer fit the slide of another
            for frame in frames:
                pixels = maps[frame].view.camera.project(tracks.points[tracks.frames == frame])
                labels[frame] = labels[frame].joined_to(pixels, label)
        labels = {frame: own.without_arms(self.changes[frame]) for frame, own in labels.items()}
        return Patch.of_label(labels, label, maps, 100, self._rng)

    def _take(self, gain: float, part: TrackedPart) -> None:
        links = self.mechanism.links
        for index, old in enumerate(self.parts):
            if whole := self._maker.spliced(old, part):
                if all(link.parent != index + 1 for link in links):  # or what it carries would have to be found again
                    self.parts[index] = whole
                    self.mechanism = replace(
                        self.mechanism, links=[*links[:index], whole.link(gain), *links[index + 1 :]]
                    )
                return
        if len(links) < self._most_joints:
            self.parts.append(part)
            self.mechanism = self.mechanism.with_link(part.link(gain))

"""From motion bases to a tree of parts. A basis is a part if, on a joint, it explains surface that none yet does."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.videos.bases import Basis
from kinetwin.videos.labelling import label_frames
from kinetwin.videos.parts import Part, PartMaker
from kinetwin.videos.patches import Patch, spread_frames
from kinetwin.videos.plausibility import is_mostly_limb, is_mounted
from kinetwin.videos.rig import Rig
from kinetwin.videos.rigidity import is_known

log = logging.getLogger(__name__)

CLEARLY_BETTER = 0.25  # in the cost of a spot
_EXPLAINED = -0.6  # likewise
# A few tracks and a free value per keyframe can explain some of anything, so the fewer, the more is asked.
_TRACKS, _GAINS = (20, 100), (0.7, 0.3)
_PLAIN_GAIN = 0.7
_FEWEST_SPOTS = 60  # of a part, in all the keyframes that are sampled


@dataclass
class _Waiting:
    basis: Basis
    patch: Patch
    tried: int = 0  # parents


class Tree:
    def __init__(self, rig: Rig, maker: PartMaker, most_joints: int, rng: np.random.Generator) -> None:
        self.rig, self._maker, self._most_joints, self._rng = rig, maker, most_joints, rng
        self._witnesses, self._frames = maker.witnesses, spread_frames(len(maker.changes))
        self.base = Patch.of_label(
            {frame: maker.changes[frame] for frame in self._frames}, 0, maker.witnesses.maps, 8000, rng
        )
        self._base_points = self.base.on(rig.poses[0])[:, :3]
        self.parts: list[Part] = []
        self._waiting: list[_Waiting] = []

    def offer(self, bases: Iterable[Basis]) -> None:
        """A basis that fits no joint waits, since its parent may yet be found."""
        maps = self._witnesses.maps
        self._waiting += [_Waiting(one, Patch.under(one.tracks, is_known(one.poses), maps)) for one in bases]
        while entry := next((one for one in self._waiting if one.tried < len(self.rig.poses)), None):
            parents, entry.tried = range(entry.tried, len(self.rig.poses)), len(self.rig.poses)
            least = float(np.interp(len(entry.basis.tracks), _TRACKS, _GAINS))
            costs, found = entry.patch.costs(self._witnesses, self.rig.bodies), []
            for parent in parents if np.sum(costs > _EXPLAINED) > least * len(costs) else ():
                if (option := self._on(parent, entry, least)) is not None:
                    found.append(option)
                    if parent == 0 and option[0] > _PLAIN_GAIN:
                        break
            if found:
                self._take(*max(found, key=lambda option: option[0] - 0.1 * (option[1].parent > 0)))
                self._waiting = [one for one in self._waiting if one is not entry]

    def _on(self, parent: int, entry: _Waiting, least: float) -> tuple[float, Part] | None:
        """The part, and the share of its surface that it newly explains."""
        above = self.rig.poses[parent]
        mount = self.parts[parent - 1].patch.on(above)[:, :3] if parent else self._base_points
        if parent and not self._touches(entry.patch.on(above)[:, :3], mount):
            return None
        if not (part := self._maker.jointed(entry.basis, entry.patch, parent, above, mount)):
            return None
        poses = part.patch.trusted(self._witnesses, part.poses, most_doubted=0.15)
        gains = part.patch.costs(self._witnesses, self.rig.bodies) - part.patch.costs(self._witnesses, poses[None])
        gain = float(np.mean(gains > CLEARLY_BETTER))
        if gain > 0.5 * least:
            log.debug(
                "  %d on %d gain %.2f range %.2f", len(entry.basis.tracks), parent, gain, np.ptp(part.fit.travels)
            )
        if gain < least:
            return None

        label, maps = len(self.rig.bodies), self._witnesses.maps
        grids = label_frames(
            self._witnesses, self._frames, np.concatenate([self.rig.bodies, [poses]]), 2, self.rig.still
        )
        labels = dict(zip(self._frames, grids, strict=True))
        surface = Patch.of_label(labels, label, maps, 100, self._rng)
        points = surface.on(part.poses)[:, :3]
        if len(points) < _FEWEST_SPOTS or is_mostly_limb(labels, label, maps):
            log.debug("  limb %d", len(points))
            return None
        if not is_mounted(part.fit.joint, part.fit.travels, points, mount):
            log.debug("  unmounted")
            return None
        return gain, self._maker.completed(part, entry.basis, surface)

    def _touches(self, points: np.ndarray, mount: np.ndarray) -> bool:
        return bool(
            len(points) and len(mount) and KDTree(mount).query(points)[0].min() < 0.5 * np.ptp(mount, axis=0).max()
        )

    def _take(self, gain: float, part: Part) -> None:
        links = self.rig.links
        for index, old in enumerate(self.parts):
            if whole := self._maker.spliced(old, part):
                log.debug("SPLICED into %d", index + 1)
                if all(link.parent != index + 1 for link in links):  # or what it carries would have to be found again
                    self.parts[index] = whole
                    self.rig = replace(self.rig, links=[*links[:index], whole.link(gain), *links[index + 1 :]])
                return
        if len(links) < self._most_joints:
            log.debug("TAKEN %s on %d range %.2f", part.fit.joint.type, part.parent, np.ptp(part.fit.travels))
            self.parts.append(part)
            self.rig = self.rig.with_link(part.link(gain))

"""A sample of some body's surface, as a few keyframes show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import spread_over
from kinetwin.registration.overlap import DepthMap
from kinetwin.solver.terms.point_tracks import is_known, only_in
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import STRAY_COST, DepthFrames
from kinetwin.videos.labels.labelling import ARM, Labels, label_frames

PATCH_FRAMES, _SPOTS_PER_FRAME = 10, 40
_DOUBT = 0.08  # the share of a body that a keyframe may see through, if the pose is right


@dataclass(frozen=True)
class Patch:
    spots: dict[int, np.ndarray]  # by keyframe, as `DepthMap.spots` gives them

    @staticmethod
    def under(tracks: Tracks, is_usable: np.ndarray, maps: Sequence[DepthMap]) -> "Patch":
        """Where the tracks are, in the usable keyframes that have most of them."""
        frames, spots = np.sort(tracks.frames[is_usable[tracks.frames]]), {}
        for frame in np.unique(frames[np.linspace(0, len(frames) - 1, PATCH_FRAMES + 2).astype(int)[1:-1]]).tolist():
            surface = maps[frame]
            rows, columns = surface.view.camera.looked_up(tracks.points[tracks.frames == frame])
            chosen = np.flatnonzero(surface.normals[rows, columns].any(1))
            chosen = chosen[:: 1 + len(chosen) // _SPOTS_PER_FRAME]
            spots[frame] = surface.spots(rows[chosen], columns[chosen])
        return Patch(spots)

    @staticmethod
    def of_label(
        labels: Mapping[int, Labels], label: int, maps: Sequence[DepthMap], most: int, rng: np.random.Generator
    ) -> "Patch":
        """With `most` spots a keyframe."""
        return Patch({frame: own.spots(maps[frame], label, most, rng) for frame, own in labels.items()})

    def __len__(self) -> int:
        return sum(map(len, self.spots.values()))

    def on(self, T_camera_body: np.ndarray) -> np.ndarray:
        """All its spots, in the frame of a body with those poses."""
        moved = [np.empty((0, 7))]
        for frame, spots in self.spots.items():
            T = rigid.invert(T_camera_body[frame])
            moved.append(np.column_stack([rigid.apply(T, spots[:, :3]), rigid.rotate(T, spots[:, 3:6]), spots[:, 6]]))
        return np.vstack(moved)

    def share_on_arms(self, changes: Sequence[Labels], maps: Sequence[DepthMap]) -> float:
        labels = [
            changes[frame].at(maps[frame].view.camera.project(spots[:, :3])) for frame, spots in self.spots.items()
        ]
        return float(np.mean(np.concatenate([[ARM], *labels]) == ARM))

    def costs(self, depths: DepthFrames, bodies: np.ndarray) -> np.ndarray:
        """Per spot, on whichever of the bodies it fits best, or as a stray."""
        costs = [depths.costs(frame, spots, bodies).min(1) for frame, spots in self.spots.items()]
        return np.minimum(np.concatenate([np.empty(0), *costs]), STRAY_COST)

    def without_refuted(self, depths: DepthFrames, poses: np.ndarray) -> "Patch":
        """Without the spots that are often seen through, on a body with those poses."""
        return self.only(depths.refutations(self.on(poses), poses).sum(0) <= 2 + 0.05 * is_known(poses).sum())

    def gone_from(self, depths: DepthFrames, poses: np.ndarray) -> "Patch":
        """The spots that cannot be on a body with those poses. The rest may just lie in the plane of their motion."""
        return self.only(depths.refutations(self.on(poses), poses).sum(0) > 0)

    def only(self, is_kept: np.ndarray) -> "Patch":
        kept = np.split(is_kept, np.cumsum([len(spots) for spots in self.spots.values()]))
        return Patch({frame: spots[own] for (frame, spots), own in zip(self.spots.items(), kept, strict=False)})

    def trusted(self, depths: DepthFrames, poses: np.ndarray, most_doubted: float = 0.5) -> np.ndarray:
        """A body's poses, without a share of them that put it where it is seen through. One would refute all of it."""
        refuted = depths.refutations(self.on(poses), poses)
        shares = refuted.sum(1) / max(refuted.shape[1], 1)
        return only_in(shares <= max(_DOUBT, np.quantile(shares, 1 - most_doubted)), poses)


def sampled_labels(
    depths: DepthFrames, bodies: np.ndarray, still: int, changes: Sequence[Labels], count: int = PATCH_FRAMES
) -> dict[int, Labels]:
    """Of a few keyframes, without the arms."""
    frames = spread_over(len(changes), count)
    grids = label_frames(depths, frames, bodies, 2, still)
    return {frame: own.without_arms(changes[frame]) for frame, own in zip(frames, grids, strict=True)}

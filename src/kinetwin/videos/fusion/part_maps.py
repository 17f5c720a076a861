"""Which part each pixel of some keyframes shows. Every frame is a view of every part."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.sampling import Sampling
from kinetwin.geometry.surfels import Surfels, surfels_of
from kinetwin.geometry.views import View, spread_over
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.registration.consensus import sides_of_edges
from kinetwin.registration.overlap import DepthMap
from kinetwin.videos.fusion.bounds import Bounds
from kinetwin.videos.fusion.drawers import Drawers
from kinetwin.videos.labels.depth_frames import EXACT_NOISE, DepthFrames
from kinetwin.videos.labels.hands import without_hands
from kinetwin.videos.labels.labelling import NOTHING, STRAY, Labels, label_frames
from kinetwin.videos.structure.ownership import trusted_bodies
from kinetwin.videos.structure.search import VideoEstimate

_FUSED_FRAMES = 40


@dataclass(frozen=True)
class PartMaps:
    """Some keyframes, with the part that each pixel shows."""

    mechanism: Mechanism
    views: dict[int, View]  # by keyframe
    parts: dict[int, np.ndarray]  # likewise: (H, W), negative off the object

    def of_part(self, part: int) -> list[View]:
        """In that part's frame."""
        return [
            replace(view.at(rigid.invert(self.mechanism.poses[part, frame])), keep=self.parts[frame] == part)
            for frame, view in self.views.items()
        ]

    def of_object(self) -> dict[int, View]:
        """In the base's frame."""
        return {f: replace(view, keep=self.parts[f] >= 0) for f, view in zip(self.views, self.of_part(0), strict=True)}

    def bodies(self) -> tuple[list[Surfels], Sampling]:
        views = [self.of_part(part) for part in range(len(self.mechanism.poses))]
        sampling = Sampling.of_all(parallel_map(Sampling.of, [own for own in views if any(v.keep.any() for v in own)]))
        return parallel_map(
            lambda own: surfels_of(own, sampling.spacing_m, sampling.pixel_m, sampling.noise_m), views
        ), sampling

    def above(self, plane: np.ndarray, some: np.ndarray) -> "PartMaps":
        """Without what some parts have under a plane in the base's frame."""
        parts = {frame: own.copy() for frame, own in self.parts.items()}
        for own, view in zip(parts.values(), self.of_part(0), strict=True):
            is_theirs = np.isin(own, some)
            own[is_theirs] = np.where(
                replace(view, keep=is_theirs).points() @ plane[:3] + plane[3] > 0, own[is_theirs], NOTHING
            )
        return replace(self, parts=parts)

    def only(self, is_kept: np.ndarray) -> "PartMaps":
        """With some of the parts, and all that carry those."""
        is_kept = is_kept.copy()
        for part, link in reversed(list(enumerate(self.mechanism.links, 1))):
            is_kept[link.parent] |= is_kept[part]
        numbers = np.r_[np.where(is_kept, np.cumsum(is_kept) - 1, NOTHING), NOTHING, NOTHING].astype(np.int8)
        return PartMaps(
            self.mechanism.only(is_kept), self.views, {frame: numbers[own] for frame, own in self.parts.items()}
        )


def labels_to_fuse(estimate: VideoEstimate, depths: DepthFrames) -> dict[int, Labels]:
    """For every pixel of some keyframes' depth maps."""
    mechanism, frames = estimate.mechanism, spread_over(len(depths), _FUSED_FRAMES)
    grids = label_frames(
        depths,
        frames,
        trusted_bodies(mechanism, estimate.patches, depths),
        1,
        mechanism.still,
        prices=estimate.prices or _prices(estimate, depths.tolerance_m),
    )
    return dict(zip(frames, grids, strict=True))


def part_maps_of(capture: Capture, estimate: VideoEstimate, labels: dict[int, Labels], depths: DepthFrames) -> PartMaps:
    mechanism, frames = estimate.mechanism, list(labels)
    labels = without_hands(labels, estimate.changes, depths, mechanism.T_camera_base)

    def parts(frame: int) -> np.ndarray:
        own = _at_full_size(labels[frame], depths.maps[frame], capture.views[frame], depths.tolerance)
        if depths.noise > EXACT_NOISE:  # sensors smear depth across edges, most visibly around what is left out
            is_far, is_near = sides_of_edges(capture.views[frame].depth_m)
            is_beside = cv2.dilate((own == STRAY).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
            own[is_far | (is_near & is_beside)] = NOTHING
            is_wide = cv2.morphologyEx((own >= 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
            own[is_beside & ~is_wide] = NOTHING
        return np.where(own < len(mechanism.poses), own, np.int8(NOTHING))

    return PartMaps(
        mechanism,
        {frame: capture.views[frame] for frame in frames},
        dict(zip(frames, parallel_map(parts, frames), strict=True)),
    )


def _prices(estimate: VideoEstimate, tolerance_m: float) -> Callable[[int, np.ndarray], np.ndarray]:
    """A part that turns stays near its patch, and one that slides may run on behind it."""
    mechanism, patches = estimate.mechanism, dict(enumerate(estimate.patches, 1))
    turning = [part for part, link in enumerate(mechanism.links, 1) if link.joint.type == "revolute"]
    bounds, drawers = (
        Bounds(mechanism, {part: patches[part].on(mechanism.poses[part])[:, :3] for part in turning}),
        Drawers(mechanism, estimate.patches, tolerance_m / 2),
    )
    return lambda frame, spots: bounds.prices(frame, spots) + drawers.prices(frame, spots)


def _at_full_size(labels: Labels, surface: DepthMap, view: View, tolerance: float) -> np.ndarray:
    """Each pixel takes the label of that neighbour in the depth map which is nearest in depth."""
    step = round(view.camera.fx / surface.view.camera.fx)
    parts, least_m = np.full(view.keep.shape, NOTHING, np.int8), np.where(view.keep, 3 * tolerance * view.depth_m, 0)
    rows, columns = (np.arange(side) for side in view.keep.shape)
    for down, right in np.ndindex(2, 2):
        near = np.ix_(
            *(
                np.minimum((one + shift * (step - 1)) // step, side - 1)
                for one, shift, side in zip((rows, columns), (down, right), labels.grid.shape, strict=True)
            )
        )
        with np.errstate(invalid="ignore"):
            gaps_m = np.abs(surface.view.depth_m[near] - view.depth_m)
        is_nearer = (gaps_m < least_m) & (labels.grid[near] != NOTHING)
        parts[is_nearer], least_m[is_nearer] = labels.grid[near][is_nearer], gaps_m[is_nearer]
    return parts

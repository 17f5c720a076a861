"""Faces that moved, and that no joint explains. A drawer that the arm hides while it is pulled leaves no more."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.trajectories import paths
from kinetwin.geometry.views import spread_over
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import Labels
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.proposals.blank import stray_faces
from kinetwin.videos.structure.search import VideoEstimate

_LEAST_SPREAD = 1.2  # in tolerances, across a face. A strip of a forearm has less
_BESIDE = 1.0  # times the size of the space that the parts take up
_LEAST_REST = 0.1  # of the keyframes. An arm does not stay
_FEWEST_KEYFRAMES = 3


def frames_with_leftovers(labels: Mapping[int, Labels], estimate: VideoEstimate, depths: DepthFrames) -> list[int]:
    """The keyframes with a stray face that rests beside the parts, where others saw nothing. None, if they are few."""
    mechanism, moments = estimate.mechanism, spread_over(len(depths), 3)
    parts = np.vstack(
        [
            paths(mechanism.T_base_part[part, moments], patch.on(mechanism.poses[part])[:, :3]).reshape(-1, 3)
            for part, patch in enumerate(estimate.patches, 1)
        ]
    )
    nearest, reach_m = KDTree(parts), _BESIDE * np.ptp(parts, axis=0).max()

    def is_left_over(spots: np.ndarray) -> bool:
        spread_m = np.sqrt(np.linalg.eigvalsh(np.cov(spots[:, :3].T))[1].clip(0))
        if spread_m < _LEAST_SPREAD * depths.tolerance_m or np.median(nearest.query(spots[:, :3])[0]) > reach_m:
            return False
        is_there = depths.sightings(spots, mechanism.T_camera_base).mean(1) > 0.5
        is_gone = depths.refutations(spots, mechanism.T_camera_base).mean(1) > 0.5
        return bool(is_there.mean() > _LEAST_REST and is_gone.sum() >= _FEWEST_KEYFRAMES)

    coarse = {f: Labels(own.grid[::2, ::2], 2 * own.stride) for f, own in labels.items()}
    faces = stray_faces({f: own.without_arms(estimate.changes[f]) for f, own in coarse.items()}, depths)
    frames = {frame for frame, spots in faces if is_left_over(Patch({frame: spots}).on(mechanism.T_camera_base))}
    return sorted(frames) if len(frames) >= _FEWEST_KEYFRAMES else []

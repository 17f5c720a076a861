"""Faces that moved, and that no joint explains. A drawer that the arm hides while it is pulled leaves no more."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from kinetwin.geometry.trajectories import paths
from kinetwin.geometry.views import spread_over
from kinetwin.videos.blank import stray_faces
from kinetwin.videos.evidence import Witnesses
from kinetwin.videos.labelling import Labels
from kinetwin.videos.mechanism import Mechanism
from kinetwin.videos.patches import Patch

_LEAST_SPREAD = 1.2  # in tolerances, across a face. A strip of a forearm has less
_BESIDE = 1.0  # times the size of the space that the parts take up
_LEAST_REST = 0.1  # of the keyframes. An arm does not stay
_FEWEST_KEYFRAMES = 3


def frames_with_leftovers(labels: Mapping[int, Labels], mechanism: Mechanism, witnesses: Witnesses) -> list[int]:
    """The keyframes with a stray face that rests beside the parts, where others saw nothing. None, if they are few."""
    rig, moments = mechanism.rig, spread_over(len(witnesses), 3)
    parts = np.vstack(
        [
            paths(rig.T_base_part[part, moments], patch.on(rig.poses[part])[:, :3]).reshape(-1, 3)
            for part, patch in enumerate(mechanism.patches, 1)
        ]
    )
    nearest, reach_m = KDTree(parts), _BESIDE * np.ptp(parts, axis=0).max()

    def is_left_over(spots: np.ndarray) -> bool:
        spread_m = np.sqrt(np.linalg.eigvalsh(np.cov(spots[:, :3].T))[1].clip(0))
        if spread_m < _LEAST_SPREAD * witnesses.tolerance_m or np.median(nearest.query(spots[:, :3])[0]) > reach_m:
            return False
        is_there = witnesses.sightings(spots, rig.T_camera_base).mean(1) > 0.5
        is_gone = witnesses.refutations(spots, rig.T_camera_base).mean(1) > 0.5
        return bool(is_there.mean() > _LEAST_REST and is_gone.sum() >= _FEWEST_KEYFRAMES)

    coarse = {f: Labels(own.grid[::2, ::2], 2 * own.stride) for f, own in labels.items()}
    faces = stray_faces({f: own.without_arms(mechanism.changes[f]) for f, own in coarse.items()}, witnesses)
    frames = {frame for frame, spots in faces if is_left_over(Patch({frame: spots}).on(rig.T_camera_base))}
    return sorted(frames) if len(frames) >= _FEWEST_KEYFRAMES else []

"""Choosing sharp, well-spread frames from a long recording, without holding the rest."""

from collections.abc import Sequence

import cv2
import numpy as np

from kinetwin.captures.recording import Frame, Recording
from kinetwin.captures.views import stream_views
from kinetwin.geometry.rigid import length
from kinetwin.geometry.views import View

_CANDIDATES = 3  # decoded for each


def read_keyframes(recording: Recording, frames: Sequence[Frame], depth_m: float, most: int) -> list[tuple[View, bool]]:
    """Views in the order of time, each with whether it has a mask. The first frame is always one."""
    poses = np.array([np.eye(4) if frame.T_world_camera is None else frame.T_world_camera for frame in frames])
    group_of = {index: group for group, some in enumerate(_groups(poses, depth_m, most)) for index in some}
    candidates, best = sorted(group_of), dict[int, tuple[float, int, tuple[View, bool]]]()
    scored = stream_views(
        recording,
        [frames[i] for i in candidates],
        lambda view, is_masked: (sharpness(view.finest_colour) * view.keep.any(), (view, is_masked)),
    )
    for index, (score, loaded) in zip(candidates, scored, strict=True):
        if score > best.get(group_of[index], (-1.0,))[0]:
            best[group_of[index]] = score, index, loaded
    return [loaded for *_, loaded in sorted(best.values(), key=lambda entry: entry[1])]


def _groups(poses: np.ndarray, depth_m: float, most: int) -> list[list[int]]:
    """A few frames around each of the poses that lie furthest apart, by where they stand and what they look at."""
    if len(poses) <= most:
        return [[index] for index in range(len(poses))]
    eyes = poses[:, :3, 3] - poses[0, :3, 3]
    # Time tells frames apart where the camera stood still.
    places = np.column_stack([eyes, eyes + depth_m * poses[:, :3, 2], 1e-3 * depth_m * np.linspace(0, 1, len(poses))])
    nearest, distances = np.zeros(len(poses), int), length(places - places[0])
    for group in range(1, most):
        own = length(places - places[distances.argmax()])
        nearest, distances = np.where(own < distances, group, nearest), np.minimum(own, distances)
    order = np.argsort(distances, kind="stable")
    return [[0], *(order[nearest[order] == group][:_CANDIDATES].tolist() for group in range(1, most))]


def sharpness(picture: np.ndarray) -> float:
    """Against its own brightness."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    return float(cv2.Laplacian(grey, cv2.CV_32F).std() / (grey.mean() + 1))

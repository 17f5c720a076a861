"""Motion bases for surface with nothing to track. Depth alone carries a face from keyframe to keyframe.

A face could slide in its own plane unseen, so it is moved as little as will do. That is how doors and drawers move.
"""

from collections.abc import Iterator, Mapping
from itertools import islice

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import commonest_direction
from kinetwin.geometry.trajectories import paths
from kinetwin.registration.equations import grouped_equations
from kinetwin.registration.overlap import DepthMap
from kinetwin.solver.terms.point_tracks import is_known, landmarks, only_in
from kinetwin.tracking.tracks import Keypoints, Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import STRAY, Labels
from kinetwin.videos.proposals.bases import Basis

_FEWEST_PIXELS, _SPOTS, _TRACKS = 40, 300, 40
_FACES_PER_FRAME, _MOST_FACES = 3, 12
_FLAT_COSINE = 0.95
_LEAST_FOUND = 0.4
_DAMPING = 0.01


def blank_bases(labels: Mapping[int, Labels], depths: DepthFrames, T_camera_world: np.ndarray) -> Iterator[Basis]:
    for frame, spots in largest_faces(labels, depths):
        poses = _carried(spots, frame, depths, T_camera_world)
        is_seen = np.tile(is_known(poses)[:, None], len(spots))
        yield from basis_under(spots, poses, is_seen, depths, T_camera_world)


def largest_faces(labels: Mapping[int, Labels], depths: DepthFrames) -> Iterator[tuple[int, np.ndarray]]:
    return islice(stray_faces(labels, depths), _MOST_FACES)


def stray_faces(labels: Mapping[int, Labels], depths: DepthFrames) -> Iterator[tuple[int, np.ndarray]]:
    """The flat faces among the strays, from the largest down: each one's keyframe and spots."""
    faces = [(frame, face) for frame, own in labels.items() for face in _faces(own, depths.maps[frame])]
    for frame, face in sorted(faces, key=lambda entry: -entry[1].sum()):
        spots = depths.maps[frame].spots(*labels[frame].pixels(face))
        yield frame, spots[:: 1 + len(spots) // _SPOTS]


def basis_under(
    spots: np.ndarray, poses: np.ndarray, is_seen: np.ndarray, depths: DepthFrames, T_camera_world: np.ndarray
) -> Iterator[Basis]:
    """With some of a body's spots as its tracks, where the (T, spots) mask has them, unless it hardly moves."""
    step = 1 + len(spots) // _TRACKS
    tracks = Tracks.of(
        [
            Keypoints(np.flatnonzero(seen), own[seen], np.outer(own[seen, 2], [depths.tolerance] * 2) / 2)
            for own, seen in zip(paths(poses, spots[::step, :3]), is_seen[:, ::step], strict=True)
        ]
    )
    if len(tracks) and np.median(landmarks(tracks, T_camera_world).misfits) > 3:
        yield Basis(tracks, only_in(is_seen.sum(1) > 0, poses))


def _faces(labels: Labels, surface: DepthMap) -> Iterator[np.ndarray]:
    normals, left = (
        surface.normals[:: labels.stride, :: labels.stride],
        (labels.grid == STRAY),
    )
    for _ in range(_FACES_PER_FRAME):
        if left.sum() < _FEWEST_PIXELS:
            return
        is_parallel = left & (np.abs(normals @ commonest_direction(normals[left])[0]) > _FLAT_COSINE)
        count, pieces, stats, _ = cv2.connectedComponentsWithStats(is_parallel.view(np.uint8), connectivity=4)
        yield from (pieces == piece for piece in range(1, count) if stats[piece, cv2.CC_STAT_AREA] >= _FEWEST_PIXELS)
        left = left & ~is_parallel


def _carried(spots: np.ndarray, frame: int, depths: DepthFrames, T_camera_world: np.ndarray) -> np.ndarray:
    """T_camera_body for a body whose frame is this keyframe's camera, for as long as the spots are found."""
    poses, groups = np.full_like(T_camera_world, np.nan), np.zeros(len(spots), int)
    poses[frame], centre = np.eye(4), spots[:, :3].mean(0)
    radius_m = rigid.length(spots[:, :3] - centre).mean()
    damping = _DAMPING * len(spots) / centre[2] ** 2 * np.diag(np.repeat([radius_m**2, 1], 3))
    for way in -1, 1:
        T_world_body, speed = rigid.invert(T_camera_world[frame]), np.eye(4)
        for other in range(frame + way, -1 if way < 0 else len(poses), way):
            T = T_camera_world[other] @ speed @ T_world_body
            for scale in depths.tolerance * np.array([6, 4, 2, 1, 1]):
                (system,) = grouped_equations(spots, groups, depths.maps[other], T[None], scale, 0.0)
                middle = rigid.apply(T, centre)
                about = rigid.adjoint(rigid.transform(translation=middle))
                step = -np.linalg.solve(about.T @ system[:6, :6] @ about + damping, about.T @ system[:6, 6])
                T = rigid.transform(translation=step[3:]) @ rigid.turn_about(middle, step[:3]) @ T
            if np.mean(depths.maps[other].gaps(spots, T) < depths.tolerance) < _LEAST_FOUND:
                break
            poses[other], moved = T, rigid.invert(T_camera_world[other]) @ T
            T_world_body, speed = moved, _least_motion(spots, T_world_body, moved)
    return poses


def _least_motion(spots: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The step between two poses without its part in the face's plane, which nothing would ever correct."""
    normal = rigid.unit(spots[:, 3:6].mean(0))
    start, end = (rigid.apply(T, spots[:, :3].mean(0)) for T in (before, after))
    was, now = (rigid.rotate(T, normal) for T in (before, after))
    return rigid.transform(translation=now * ((end - start) @ now)) @ rigid.turn_about(end, np.cross(was, now))

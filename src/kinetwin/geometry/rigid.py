"""Rigid transforms as 4x4 matrices. A twist is (rotation vector, velocity at the origin)."""

import numpy as np
from numpy.typing import ArrayLike


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(length(vectors), 1e-30)[..., None]


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("...d,...d->...", first, second)


def length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(dot(vectors, vectors))


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """The cosine between two signals, and 0 if either is nothing."""
    return float(unit(first) @ unit(second))


def skew(vector: np.ndarray) -> np.ndarray:
    """The matrix of `vector` × ·."""
    x, y, z = vector
    return np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])


def frame_around(axis: np.ndarray) -> np.ndarray:
    """A rotation whose last row is the unit vector `axis`."""
    cross = skew(axis)
    first = unit(cross[:, np.argmin(np.abs(axis))])
    return np.array([first, cross @ first, axis])


def rotation(rotation_vector: ArrayLike) -> np.ndarray:
    vector = np.asarray(rotation_vector, float)
    angle, cross = np.sqrt(vector @ vector), skew(vector)
    if angle < 1e-9:
        return np.eye(3) + cross
    return np.eye(3) + np.sin(angle) / angle * cross + 2 * (np.sin(angle / 2) / angle) ** 2 * cross @ cross


def transform(R: np.ndarray | None = None, translation: ArrayLike = 0.0) -> np.ndarray:
    T = np.eye(4)
    T[:3, 3] = translation
    if R is not None:
        T[:3, :3] = R
    return T


def from_twist(twist: np.ndarray) -> np.ndarray:
    """For a small one."""
    return transform(rotation(twist[:3]), twist[3:])


def turn_about(point: np.ndarray, rotation_vector: ArrayLike) -> np.ndarray:
    R = rotation(rotation_vector)
    return transform(R, point - R @ point)


def scaled(T: np.ndarray, scale: float) -> np.ndarray:
    """The same pose in a world that is `scale` times the size."""
    return transform(T[:3, :3], scale * T[:3, 3])


def invert(T: np.ndarray) -> np.ndarray:
    return transform(T[:3, :3].T, -T[:3, 3] @ T[:3, :3])


def rotate(T: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return vectors @ T[:3, :3].T


def apply(T: np.ndarray, points: np.ndarray) -> np.ndarray:
    return rotate(T, points) + T[:3, 3]


def adjoint(T: np.ndarray) -> np.ndarray:
    """The 6x6 matrix that carries a twist along with `T`."""
    matrix = np.zeros((6, 6))
    matrix[:3, :3] = matrix[3:, 3:] = T[:3, :3]
    matrix[3:, :3] = skew(T[:3, 3]) @ T[:3, :3]
    return matrix


def angle_of(T: np.ndarray) -> float:
    return float(np.arccos(np.clip((np.trace(T[:3, :3]) - 1) / 2, -1, 1)))


def distance_to_line(points: np.ndarray, origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return length((points - origin) @ skew(direction))


def look_at(eye: np.ndarray, target: np.ndarray) -> np.ndarray:
    """T_world_camera for an OpenCV camera that is level in a z-up world."""
    forward = unit(target - eye)
    right = np.cross(forward, [0, 0, 1])
    right = unit(right) if right.any() else np.array([1.0, 0, 0])
    return transform(np.column_stack([right, np.cross(forward, right), forward]), eye)


def sphere_directions(count: int, lowest_z: float = -1, highest_z: float = 1) -> np.ndarray:
    """Unit vectors spread evenly over a band of the sphere, along a golden-angle spiral."""
    steps = np.arange(count) + 0.5
    z, azimuth = lowest_z + (highest_z - lowest_z) * steps / count, steps * np.pi * (3 - np.sqrt(5))
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(azimuth), np.sqrt(1 - z**2) * np.sin(azimuth), z])

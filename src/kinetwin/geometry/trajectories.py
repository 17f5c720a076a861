"""Many rigid transforms at once, as (..., 4, 4) arrays."""

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.geometry.rigid import skew

_SKEWS = np.array([skew(axis).ravel() for axis in np.eye(3)])


def transforms(rotations: np.ndarray, translations: np.ndarray) -> np.ndarray:
    poses = np.zeros((*translations.shape[:-1], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotations, translations, 1
    return poses


def at_rest(count: int) -> np.ndarray:
    return np.tile(np.eye(4), (count, 1, 1))


def inverses(poses: np.ndarray) -> np.ndarray:
    back = poses[..., :3, :3].swapaxes(-1, -2)
    return transforms(back, -(back @ poses[..., :3, 3:])[..., 0])


def paths(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(T, N, 3): where each of T transforms takes each of N points."""
    return points @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3]


def adjoints(poses: np.ndarray) -> np.ndarray:
    """(..., 6, 6): as `rigid.adjoint`."""
    matrices = np.zeros((*poses.shape[:-2], 6, 6))
    matrices[..., :3, :3] = matrices[..., 3:, 3:] = poses[..., :3, :3]
    matrices[..., 3:, :3] = (poses[..., :3, 3] @ _SKEWS).reshape(*poses.shape[:-2], 3, 3) @ poses[..., :3, :3]
    return matrices


def twisted(poses: np.ndarray, twists: np.ndarray) -> np.ndarray:
    """Each of (T, 4, 4) after a small twist on its left."""
    return transforms(Rotation.from_rotvec(twists[:, :3]).as_matrix(), twists[:, 3:]) @ poses


def procrustes(own: np.ndarray, theirs: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """(K, 4, 4): the transforms that lay (K, N, 3) points on their partners best, with (K, N) weights."""
    weights = np.ones(own.shape[:2]) if weights is None else weights
    shares = (weights / np.maximum(weights.sum(1, keepdims=True), 1e-30))[:, None]
    start, end = shares @ own, shares @ theirs
    left, _, right = np.linalg.svd(((theirs - end).swapaxes(1, 2) * shares) @ (own - start))
    left[:, :, 2] *= np.linalg.det(left @ right)[:, None]
    turns = left @ right
    return transforms(turns, (end - start @ turns.swapaxes(1, 2))[:, 0])

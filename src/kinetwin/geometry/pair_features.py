"""Rigid transforms between two surfaces with no start, by voting with point pairs (Drost et al., 2010)."""

from collections.abc import Callable

import numpy as np

from kinetwin.compute import kernel
from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels

_ANGLE_BINS, _TURN_BINS = 12, 30
_MOST_VOTES_PER_PAIR = 150  # pairs on one plane all look alike, and would drown the rest


def propose_transforms(
    source: Surfels, target: Surfels, step_m: float, count: int, prior: Callable[[np.ndarray], float]
) -> list[np.ndarray]:
    """Distinct rough guesses at T_target_source, best first. Each set holds about 1,000 points `step_m` apart."""
    source_frames, target_frames = (np.array([rigid.frame_around(n) for n in s.normals]) for s in (source, target))
    anchors = np.arange(0, len(source), 1 + len(source) // 200)
    source_keys, source_turns = _pair_features(source, source_frames, anchors, step_m)
    target_keys, target_turns = _pair_features(target, target_frames, np.arange(len(target)), step_m)
    shuffled = np.random.default_rng(0).permutation(target_keys.size)
    order = shuffled[np.argsort(target_keys.ravel()[shuffled], kind="stable")]
    starts = np.searchsorted(target_keys.ravel()[order], np.arange(source_keys.max() + 2))
    peaks = _vote(source_keys, source_turns, starts, order // len(target), target_turns.ravel()[order], len(target))

    centre = source.points.mean(0)
    guesses: list[np.ndarray] = []
    support: list[int] = []
    for row in np.argsort(-peaks[:, 0], kind="stable"):
        (votes, match, turn), anchor = peaks[row], anchors[row]
        R = target_frames[match].T @ rigid.rotation([0, 0, 2 * np.pi * turn / _TURN_BINS]) @ source_frames[anchor]
        T = rigid.transform(R, target.points[match] - R @ source.points[anchor])
        for index, other in enumerate(guesses):
            if np.linalg.norm(rigid.apply(T - other, centre)) < 3 * step_m and rigid.angle_of(other.T @ T) < 0.3:
                support[index] += votes
                break
        else:
            guesses.append(T)
            support.append(votes)
    order = np.argsort([-votes * prior(T) ** 2 for votes, T in zip(support, guesses, strict=True)], kind="stable")
    return [guesses[index] for index in order[:count]]


def _pair_features(
    surfels: Surfels, frames: np.ndarray, anchors: np.ndarray, step_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each anchor and point: a key that no rigid motion changes, and the pair's turn about the anchor's normal."""
    offsets = surfels.points - surfels.points[anchors, None]
    directions = rigid.unit(offsets)
    local = directions @ frames[anchors].transpose(0, 2, 1)
    keys = (np.linalg.norm(offsets, axis=-1) / step_m).astype(np.int64)
    for cosine in (local[..., 2], rigid.dot(directions, surfels.normals), surfels.normals[anchors] @ surfels.normals.T):
        keys = keys * (_ANGLE_BINS + 1) + np.rint(np.arccos(np.clip(cosine, -1, 1)) / np.pi * _ANGLE_BINS).astype(int)
    return keys, np.arctan2(local[..., 1], local[..., 0]) / (2 * np.pi) * _TURN_BINS


@kernel
def _vote(
    keys: np.ndarray, turns: np.ndarray, starts: np.ndarray, owners: np.ndarray, their_turns: np.ndarray, targets: int
) -> np.ndarray:
    """Per source anchor: the votes, target point and turn of its best match."""
    peaks = np.zeros((len(keys), 3), np.int64)
    for anchor in range(len(keys)):
        votes = np.zeros((targets, _TURN_BINS), np.int32)
        for point in range(keys.shape[1]):
            start, end = starts[keys[anchor, point]], starts[keys[anchor, point] + 1]
            for pair in range(start, min(end, start + _MOST_VOTES_PER_PAIR)):
                owner, turn = (
                    owners[pair],
                    int(their_turns[pair] - turns[anchor, point] + _TURN_BINS + 0.5) % _TURN_BINS,
                )
                votes[owner, turn] += 1
                if votes[owner, turn] > peaks[anchor, 0]:
                    peaks[anchor, 0], peaks[anchor, 1], peaks[anchor, 2] = votes[owner, turn], owner, turn
    return peaks

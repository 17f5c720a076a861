"""Gauss-Newton on camera poses, axes, pivots and per-frame values at once, by depth, markings and tracks."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from kinetwin.compute import parallel_map
from kinetwin.geometry.rigid import distance_to_line
from kinetwin.geometry.trajectories import adjoints, inverses, paths
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.registration.equations import grouped_equations
from kinetwin.solver.parameters import block_diagonal, effects_on, freedoms, parameter_starts, stepped
from kinetwin.solver.terms.point_tracks import track_equations
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import Labels
from kinetwin.videos.settings import Stages

_BASE_SPOTS, _PART_SPOTS = 500, 200  # per keyframe
_APART = 0.007, 0.025, 0.07, 0.18, 0.4, 0.7  # between paired keyframes, as shares of the video
_USUAL_CONTRAST_GAP = 0.1  # well above its noise, since contrast near an edge changes with the viewpoint
_POSE_TRUST, _STEADINESS = 0.3, 0.5  # in spots: of a camera's starting pose, and of a joint's keeping its speed
_TRACK_WORTH = 0.02  # in spots. A track's errors build up along it, so its sightings are far from independent


def adjusted(
    mechanism: Mechanism,
    depths: DepthFrames,
    labels: list[Labels],
    tracks: Sequence[Tracks],
    scales: Sequence[float],
    stages: Stages,
    rng: np.random.Generator,
) -> Mechanism:
    """One step per scale: the gap, as a share of the depth, beyond which a spot counts for little."""
    count, parts = len(depths), range(len(mechanism.poses))
    spots = [
        [own.spots(surface, part, _PART_SPOTS if part else _BASE_SPOTS, rng) for part in parts]
        for own, surface in zip(labels, depths.maps, strict=True)
    ]
    pairs, starts = _pairs(count), parameter_starts(mechanism)
    levers = _levers_m(mechanism, spots) / depths.depth_m
    prior = _prior(mechanism, stages.acceleration * levers, depths.depth_m)
    offsets = np.zeros(6 * count)
    for scale in scales:
        systems = _pair_systems(mechanism.poses, depths, spots, pairs, scale)
        values = np.concatenate(
            [offsets, *(np.r_[link.travels, np.zeros(freedoms(link.joint.type))] for link in mechanism.links)]
        )
        hessian, gradient = prior.toarray(), prior @ values
        for part in parts:
            effects = effects_on(mechanism, part, starts)
            rows = _differences(mechanism.poses[part], pairs) @ effects
            hessian += (rows.T @ block_diagonal(systems[:, part, :6, :6]) @ rows).toarray()
            gradient += rows.T @ systems[:, part, :6, 6].ravel()
            if len(tracks[part]):
                _add_tracks(hessian, gradient, tracks[part], mechanism.poses[part], effects, _TRACK_WORTH * scale**2)
        damping = 1e-5 * hessian.diagonal() + 1e-12 * hessian.trace()
        for start, lever in zip(starts[1:], levers, strict=False):  # or a hidden part would be drawn into a spline
            damping[start : start + count] += _STEADINESS * lever**2
        damping[: 6 * count] += hessian.trace() * (not stages.cameras)
        step = -cho_solve(cho_factor(hessian + np.diag(damping), check_finite=False), gradient)
        mechanism, offsets = stepped(mechanism, step), offsets + step[: 6 * count]
    return mechanism


def _pairs(count: int) -> np.ndarray:
    """(P, 2), half of them forwards and half backwards."""
    steps = sorted({max(round(share * count), rank) for rank, share in enumerate(_APART, 1)})
    pairs = [
        (first, first + step)[:: 1 - 2 * ((first + i) % 2)]
        for i, step in enumerate(steps)
        for first in range(count - step)
    ]
    return np.array(pairs)


def _pair_systems(
    poses: np.ndarray, depths: DepthFrames, spots: list[list[np.ndarray]], pairs: np.ndarray, scale: float
) -> np.ndarray:
    """(P, parts, 7, 7)."""
    joined = [(np.vstack(own), np.repeat(np.arange(len(own)), [len(some) for some in own])) for own in spots]
    transforms = (poses[:, pairs[:, 1]] @ inverses(poses[:, pairs[:, 0]])).swapaxes(0, 1)

    def system(index: int) -> np.ndarray:
        own, other = pairs[index]
        return grouped_equations(
            joined[own][0], joined[own][1], depths.maps[other], transforms[index], scale, scale / _USUAL_CONTRAST_GAP
        )

    chunks = parallel_map(lambda some: [system(index) for index in some], np.array_split(np.arange(len(pairs)), 8))
    return np.array([one for chunk in chunks for one in chunk])


def _differences(poses: np.ndarray, pairs: np.ndarray) -> sparse.csr_array:
    """(6P, 6T): from a twist per keyframe to that of each pair's spots, as its second camera sees them."""
    carried = adjoints(poses[pairs[:, 1]] @ inverses(poses[pairs[:, 0]]))
    blocks = np.stack([-carried, np.broadcast_to(np.eye(6), carried.shape)], 1).reshape(-1, 6, 6)
    layout = pairs.ravel(), 2 * np.arange(len(pairs) + 1)
    return sparse.bsr_array((blocks, *layout), (6 * len(pairs), 6 * len(poses))).tocsr()


def _add_tracks(
    hessian: np.ndarray,
    gradient: np.ndarray,
    tracks: Tracks,
    poses: np.ndarray,
    effects: sparse.csr_array,
    worth: float,
) -> None:
    blocks, slopes, couplings = track_equations(tracks, poses)
    used = np.unique(effects.indices)
    effects = effects[:, used]
    coupled = couplings.reshape(len(couplings), -1) @ effects
    hessian[np.ix_(used, used)] += worth * (
        (effects.T @ block_diagonal(blocks) @ effects).toarray() - coupled.T @ coupled
    )
    gradient[used] += worth * (effects.T @ slopes.ravel())


def _levers_m(mechanism: Mechanism, spots: list[list[np.ndarray]]) -> np.ndarray:
    """Per link, how far a unit of travel moves its part."""
    levers_m = np.ones(len(mechanism.links))
    for part, link in enumerate(mechanism.links, 1):
        points = np.vstack(
            [paths(inverses(T[None]), own[part][:, :3])[0] for T, own in zip(mechanism.poses[part], spots, strict=True)]
        )
        if link.joint.type == "revolute" and len(points):
            levers_m[part - 1] = distance_to_line(points, link.joint.pivot, link.joint.axis).mean()
    return levers_m


def _prior(mechanism: Mechanism, levers: np.ndarray, depth_m: float) -> sparse.csr_array:
    """A quadratic form of the cameras' offsets and the travels. It holds what the frames leave free."""
    count = len(mechanism.T_camera_base)
    bends = np.diff(np.eye(count), 2, axis=0)
    blocks = [sparse.diags_array(np.tile(_POSE_TRUST * np.repeat([1, depth_m**-2], 3), count))]
    for link, lever in zip(mechanism.links, levers, strict=True):
        blocks += [
            sparse.csr_array(_STEADINESS * lever**2 * bends.T @ bends),
            sparse.csr_array((freedoms(link.joint.type),) * 2),
        ]
    return sparse.block_diag(blocks, format="csr")

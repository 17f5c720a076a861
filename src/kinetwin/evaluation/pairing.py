"""Laying a twin on the truth, and telling which of its parts is which."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh.registration import procrustes

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.model.twin import Twin
from kinetwin.surfaces.mesh import Mesh

_VOTES, _LEAST_SHARE = 3000, 0.25
_CLOSEST_SHARE = 0.85  # the rest is surface that only one of the two has


@dataclass(frozen=True)
class Pairing:
    twin: Twin
    truth: Twin
    T_truth_twin: np.ndarray  # between their models' frames. It scales, if the twin has no true scale
    is_aligned: bool = False  # the twin was laid on the truth, and not taken as it stood

    @staticmethod
    def of(twin: Twin, truth: Twin, align: bool = False) -> "Pairing":
        """The two are taken to share a world, unless they cannot or `align` says otherwise."""
        T = np.linalg.inv(truth.world_from_model) @ twin.world_from_model
        is_aligned = align or not _is_in_true_world(twin)
        return Pairing(twin, truth, _aligned(twin, truth, T) if is_aligned else T, is_aligned)

    @property
    def scale(self) -> float:
        return float(np.cbrt(np.linalg.det(self.T_truth_twin)))

    def meshes(self, state: int) -> tuple[dict[str, Mesh], dict[str, Mesh]]:
        """The twin's parts and the true ones, both in the truth's frame."""
        found = self.twin.posed(self.twin.states[state])
        found = {name: mesh.moved(self.T_truth_twin) for name, mesh in found.items()}
        return found, self.truth.posed(self.truth.states[state])

    @cached_property
    def parts(self) -> dict[str, str]:
        """The twin's part for each true one that it has, by which lies nearest in the first and the last state."""
        votes = np.zeros((len(self.truth.parts), len(self.twin.parts)))
        for state in 0, -1:
            found, wanted = ([points_on(mesh, _VOTES) for mesh in one.values()] for one in self.meshes(state))
            nearest = KDTree(np.concatenate(found))
            votes += [np.bincount(nearest.query(points)[1] // _VOTES, minlength=len(found)) for points in wanted]
        true_names, names, votes = list(self.truth.parts)[1:], list(self.twin.parts)[1:], votes[1:, 1:] / (2 * _VOTES)
        pairs = zip(*linear_sum_assignment(votes, maximize=True), strict=True)
        moving = {true_names[row]: names[column] for row, column in pairs if votes[row, column] > _LEAST_SHARE}
        return {self.truth.base: self.twin.base} | moving


def _is_in_true_world(twin: Twin) -> bool:
    """Input without depth gives a world of its own, even when a size is set."""
    return twin.is_metric and not twin.is_shape_assumed and not twin.settings.get("size")


def points_on(mesh: Mesh, count: int, seed: int = 0) -> np.ndarray:
    return mesh.surfels(count, np.random.default_rng(seed)).points


def whole(parts: dict[str, Mesh]) -> Mesh:
    return Mesh.joined(list(parts.values()))


def _aligned(twin: Twin, truth: Twin, T_given: np.ndarray) -> np.ndarray:
    """ICP with scale, from the given turn and the 24 of a cube. Two states, since a shut box fits many ways."""
    opening = [sum(abs(value - truth.states[0][name]) for name, value in state.items()) for state in truth.states]
    found, wanted = (
        np.array([points_on(whole(one.posed(one.states[state])), 6000) for state in (0, int(np.argmax(opening)))])
        for one in (twin, truth)
    )
    scale = rigid.length(wanted.std((0, 1))) / rigid.length(found.std((0, 1)))
    turns = [T_given[:3, :3] / np.cbrt(np.linalg.det(T_given)), *Rotation.create_group("O").as_matrix()]
    starts = [rigid.transform(scale * R, wanted.mean((0, 1)) - scale * R @ found.mean((0, 1))) for R in turns]
    rough = parallel_map(lambda T: _settled(found[:, :800], wanted[:, :800], T, 15), starts)
    rough.sort(key=lambda result: result[0])
    return min(parallel_map(lambda one: _settled(found, wanted, one[1], 40), rough[:2]), key=lambda one: one[0])[1]


def _settled(found: np.ndarray, wanted: np.ndarray, T: np.ndarray, steps: int) -> tuple[float, np.ndarray]:
    """The mean gap, and the transform. The points are (states, N, 3), and are matched both ways."""
    trees = [KDTree(points) for points in wanted]
    for _ in range(steps):
        sources, targets = [], []
        for own, theirs, tree in zip(found, wanted, trees, strict=True):
            moved = rigid.apply(T, own)
            sources += [own, own[KDTree(moved).query(theirs)[1]]]
            targets += [theirs[tree.query(moved)[1]], theirs]
        source, target = np.concatenate(sources), np.concatenate(targets)
        gaps = rigid.length(rigid.apply(T, source) - target)
        close = gaps <= np.quantile(gaps, _CLOSEST_SHARE)
        T = procrustes(source[close], target[close], reflection=False)[0]
    return float(gaps.mean()), T

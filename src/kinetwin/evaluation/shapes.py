"""A twin's surfaces, and the paths of their points, against the true ones."""

import numpy as np
from scipy.spatial import KDTree

from kinetwin.compute import parallel_map
from kinetwin.evaluation.pairing import Pairing, points_on, whole
from kinetwin.geometry import rigid
from kinetwin.geometry.views import spread_over
from kinetwin.surfaces.mesh import Mesh

_CHAMFER_POINTS, _F_POINTS, _F_THRESHOLD, _F_STATES = 10_000, 100_000, 0.05, 6


def chamfers_m2(pairing: Pairing) -> tuple[float, float, float]:
    """Of the base, the mean moving part and the whole, in the first state: squared, and summed both ways.

    A part with no counterpart is held against the other side's whole object.
    """
    found, wanted = pairing.meshes(0)
    all_found, all_wanted = whole(found), whole(wanted)
    base, *moving = [
        (found[pairing.parts[name]] if name in pairing.parts else all_found, mesh) for name, mesh in wanted.items()
    ]
    moving += [(mesh, all_wanted) for name, mesh in found.items() if name not in pairing.parts.values()]

    def chamfer(pair: tuple[Mesh, Mesh]) -> float:
        return float(sum(np.mean(gaps**2) for gaps in _gaps(*pair, _CHAMFER_POINTS)))

    return chamfer(base), float(np.mean(parallel_map(chamfer, moving))), chamfer((all_found, all_wanted))


def f_score_and_distance(pairing: Pairing) -> tuple[float, float]:
    """Of the whole at unit size, over up to six states. The distance is not squared, and is the mean of both ways."""

    def scores(state: int) -> list[float]:
        found, wanted = pairing.meshes(state)
        there, back = (gaps / pairing.truth.size_m for gaps in _gaps(whole(found), whole(wanted), _F_POINTS))
        precision, recall = np.mean(there < _F_THRESHOLD), np.mean(back < _F_THRESHOLD)
        return [2 * precision * recall / max(precision + recall, 1e-9), (there.mean() + back.mean()) / 2]

    states = spread_over(len(pairing.truth.states), _F_STATES)
    f_score, distance = np.mean(parallel_map(scores, states), axis=0)
    return float(f_score), float(distance)


def end_point_error_m(pairing: Pairing) -> float:
    """How far true surface points end from where they should, if each follows the twin's nearest part."""
    twin, truth, T, (found, wanted) = pairing.twin, pairing.truth, pairing.T_truth_twin, pairing.meshes(0)
    areas = np.array([rigid.length(mesh.area_vectors()).sum() for mesh in wanted.values()])
    counts = np.ceil(8192 * areas / areas.sum()).astype(int)
    points = np.concatenate([points_on(mesh, count) for mesh, count in zip(wanted.values(), counts, strict=True)])
    true_parts = np.repeat(np.arange(len(wanted)), counts)
    parts = KDTree(np.concatenate([points_on(mesh, 20_000) for mesh in found.values()])).query(points)[1] // 20_000

    starts = [np.linalg.inv(list(one.poses(one.states[0]).values())) for one in (twin, truth)]
    errors = []
    for values, true_values in zip(twin.states[1:], truth.states[1:], strict=True):
        moves = T @ np.array(list(twin.poses(values).values())) @ starts[0] @ np.linalg.inv(T)
        gaps = moves[parts] - (np.array(list(truth.poses(true_values).values())) @ starts[1])[true_parts]
        errors.append(rigid.length(np.einsum("nij,nj->ni", gaps[:, :3, :3], points) + gaps[:, :3, 3]).mean())
    return float(np.mean(errors))


def _gaps(first: Mesh, second: Mesh, count: int) -> tuple[np.ndarray, np.ndarray]:
    one, two = points_on(first, count), points_on(second, count, seed=1)
    # Tight boxes make SciPy slow for points that lie far from a surface.
    trees = [KDTree(points, compact_nodes=False, balanced_tree=False) for points in (one, two)]
    return trees[1].query(one)[0], trees[0].query(two)[0]

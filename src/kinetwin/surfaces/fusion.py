"""One closed mesh from the surfels that all states give of a part.

Each grid node averages its distance to the nearby surfels that face one way, and apart from that to those
that face the other. Pooling the two would cancel a thin panel out. Surface seen from one side only is
backed by a wall about one cell thick.
"""

import threading

import fast_simplification
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

from kinetwin.compute import kernel
from kinetwin.geometry.rigid import dot
from kinetwin.geometry.surfels import Surfels
from kinetwin.surfaces.mesh import Mesh

_MOST_CELLS = 12_000_000
_simplifier_lock = threading.Lock()  # the library keeps its mesh in a global


def fuse(surfels: Surfels, spacing_m: float, most_faces: int) -> Mesh:
    surfels = surfels.merged(spacing_m)
    extent_m = np.ptp(surfels.points, axis=0) + 8 * spacing_m
    cell_m = max(0.8 * spacing_m, float(np.cbrt(extent_m.prod() / _MOST_CELLS)))
    spacing = max(spacing_m / cell_m, 1.0)  # from here on, lengths are in cells
    corner_m = surfels.points.min(0) - (2 * spacing + 2) * cell_m
    points = (surfels.points - corner_m) / cell_m
    field = np.ones((points.max(0) + 2 * spacing + 3).astype(int), np.float32)
    trust = np.minimum(surfels.weights / np.median(surfels.weights), 1)
    _fill_distances(field, points, surfels.normals, trust, spacing)

    vertices, faces = marching_cubes(field, 0.0)[:2]
    faces = _outer_shells(vertices, faces, 6 * spacing**2)
    if len(faces) > most_faces:
        with _simplifier_lock:
            vertices, faces = fast_simplification.simplify(vertices.astype(float), faces, target_count=most_faces)
    used, faces = np.unique(faces, return_inverse=True)
    vertices, faces = vertices[used] * cell_m + corner_m, faces.reshape(-1, 3)
    return Mesh(vertices, faces, _vertex_colours(vertices, faces, surfels, spacing_m))


def _outer_shells(vertices: np.ndarray, faces: np.ndarray, least_volume: float) -> np.ndarray:
    """The faces without specks, and without the inner walls of sealed hollows, whose volume is negative."""
    links = coo_array(
        (np.ones(2 * len(faces), bool), (faces[:, :2].ravel(), faces[:, 1:].ravel())), (len(vertices),) * 2
    )
    shell = connected_components(links, directed=False)[1][faces[:, 0]]
    a, b, c = vertices.astype(float)[faces].transpose(1, 0, 2)
    volumes = np.bincount(shell, dot(a, np.cross(b, c)) / 6)
    return faces[volumes[shell] >= min(least_volume, volumes.max())]


def _vertex_colours(vertices: np.ndarray, faces: np.ndarray, surfels: Surfels, spacing_m: float) -> np.ndarray:
    """From the nearest surfels, favouring those on the vertex's own side of a panel."""
    areas = Mesh(vertices, faces, vertices).area_vectors()
    normals = np.column_stack([np.bincount(faces.ravel(), np.repeat(areas[:, d], 3)) for d in range(3)])
    distances_m, near = KDTree(surfels.points).query(vertices, range(1, min(len(surfels), 6) + 1))
    weights = np.where(dot(normals[:, None], surfels.normals[near]) > 0, 1, 0.01) / (distances_m + 0.3 * spacing_m) ** 2
    return np.einsum("vk,vkd->vd", weights / weights.sum(1, keepdims=True), surfels.colours[near])


@kernel
def _fill_distances(
    field: np.ndarray, points: np.ndarray, normals: np.ndarray, trust: np.ndarray, spacing: float
) -> None:
    reach, wall = 1.9 * spacing, 1.1
    slots = np.full(field.shape, -1, np.int32)  # of the nodes near the surface
    most = min(field.size, int(len(points) * (2 * reach + 1) ** 3))
    nearest, least = np.empty(most, np.int32), np.empty(most, np.float32)
    sums, count = np.zeros((0, 7), np.float32), 0  # own side: weight, distance, offset; far side: weight, distance
    for summing in range(2):
        for i in range(len(points)):
            px, py, pz = points[i, 0], points[i, 1], points[i, 2]
            for x in range(int(px - reach) + 1, int(px + reach) + 1):
                for y in range(int(py - reach) + 1, int(py + reach) + 1):
                    for z in range(int(pz - reach) + 1, int(pz + reach) + 1):
                        distance2 = (x - px) ** 2 + (y - py) ** 2 + (z - pz) ** 2
                        if distance2 >= reach * reach:
                            continue
                        slot = slots[x, y, z]
                        if not summing:
                            if slot < 0:
                                slots[x, y, z], slot, least[count] = count, count, np.inf
                                count += 1
                            if distance2 + 1 - trust[i] < least[slot]:
                                nearest[slot], least[slot] = i, distance2 + 1 - trust[i]
                            continue
                        j = nearest[slot]
                        cosine = (
                            normals[i, 0] * normals[j, 0]
                            + normals[i, 1] * normals[j, 1]
                            + normals[i, 2] * normals[j, 2]
                        )
                        height = (x - px) * normals[i, 0] + (y - py) * normals[i, 1] + (z - pz) * normals[i, 2]
                        weight = trust[i] * (1 - distance2 / (reach * reach)) ** 2 + 1e-9
                        if cosine > 0.5:
                            sums[slot, 0] += weight
                            sums[slot, 1] += weight * height
                            sums[slot, 2] += weight * (x - px - height * normals[i, 0])
                            sums[slot, 3] += weight * (y - py - height * normals[i, 1])
                            sums[slot, 4] += weight * (z - pz - height * normals[i, 2])
                        elif cosine < -0.7:
                            sums[slot, 5] += weight
                            sums[slot, 6] += weight * height
        if not summing:
            sums = np.zeros((count, 7), np.float32)

    flat_field, flat_slots = field.reshape(-1), slots.reshape(-1)
    for node in range(len(flat_slots)):
        slot = flat_slots[node]
        if slot < 0:
            continue
        front = sums[slot, 1] / sums[slot, 0]
        distance = max(front, -front - wall)
        if sums[slot, 5] > 0:
            back = sums[slot, 6] / sums[slot, 5]
            thickness = -front - back
            if thickness > -0.5:  # a panel, not a gap; one thinner than a cell is padded so that the grid holds it
                distance = max(front, back) - max(wall - thickness, 0) / 2
        past_the_rim = (
            np.sqrt(sums[slot, 2] ** 2 + sums[slot, 3] ** 2 + sums[slot, 4] ** 2) / sums[slot, 0] - 0.7 * spacing
        )
        flat_field[node] = max(distance, 2 * past_the_rim)

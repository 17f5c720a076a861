"""A triangle mesh with a colour per vertex."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.rigid import apply


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (V, 3) metres
    faces: np.ndarray  # (F, 3) counter-clockwise from outside
    colours: np.ndarray  # (V, 3) in 0..1

    def moved(self, T: np.ndarray) -> "Mesh":
        return replace(self, vertices=apply(T, self.vertices))

    def area_vectors(self) -> np.ndarray:
        """(F, 3): each face's normal times its area."""
        a, b, c = self.vertices[self.faces].transpose(1, 0, 2)
        return np.cross(b - a, c - a) / 2

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        areas = np.linalg.norm(self.area_vectors(), axis=1)
        corners = self.vertices[self.faces[rng.choice(len(areas), count, p=areas / areas.sum())]]
        return np.einsum("nk,nkd->nd", rng.dirichlet(np.ones(3), count), corners)

    def shell_moments(self) -> tuple[float, np.ndarray, np.ndarray]:
        """Area, centroid, and the inertia about it per unit of mass, of a uniform thin shell."""
        areas, corners = np.linalg.norm(self.area_vectors(), axis=1), self.vertices[self.faces]
        shares = areas / areas.sum()
        centroid = shares @ corners.mean(1)
        midpoints = (corners + np.roll(corners, 1, axis=1)) / 2 - centroid  # exact for quadratics on a triangle
        spread = np.einsum("f,fki,fkj->ij", shares / 3, midpoints, midpoints, optimize=True)
        return float(areas.sum()), centroid, np.trace(spread) * np.eye(3) - spread

    @staticmethod
    def joined(meshes: "Sequence[Mesh]") -> "Mesh":
        starts = np.cumsum([0] + [len(mesh.vertices) for mesh in meshes])
        return Mesh(
            np.concatenate([mesh.vertices for mesh in meshes]),
            np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
            np.concatenate([mesh.colours for mesh in meshes]),
        )

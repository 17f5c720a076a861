"""A triangle mesh with a colour per vertex, and perhaps a texture."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import map_coordinates

from kinetwin.geometry.rigid import apply, dot, length, unit
from kinetwin.geometry.surfels import Surfels

_SMOOTH_COSINE = 0.95


@dataclass(frozen=True)
class Texture:
    image: np.ndarray  # (H, W, 3) uint8
    uv: np.ndarray  # (F, 3, 2) per corner, 0 to 1 from the image's top left

    def at(self, uv: np.ndarray) -> np.ndarray:
        """(N, 3) in 0..1, bilinear."""
        places = (uv[:, ::-1] * self.image.shape[:2] - 0.5).T
        channels = [map_coordinates(self.image[..., c], places, float, order=1, mode="nearest") for c in range(3)]
        return np.column_stack(channels) / 255

    @staticmethod
    def stacked(textures: "Sequence[Texture]") -> "Texture":
        sizes = np.array([texture.image.shape[1::-1] for texture in textures])
        width, tops = sizes[:, 0].max(), np.cumsum([0, *sizes[:, 1]])
        images = [np.pad(one.image, ((0, 0), (0, width - one.image.shape[1]), (0, 0)), "edge") for one in textures]
        uv_px = [one.uv * size + [0, top] for one, size, top in zip(textures, sizes, tops, strict=False)]
        return Texture(np.vstack(images), np.concatenate(uv_px) / [width, tops[-1]])


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (V, 3) metres
    faces: np.ndarray  # (F, 3) counter-clockwise from outside
    colours: np.ndarray  # (V, 3) in 0..1
    texture: Texture | None = None  # shown instead of the colours

    def moved(self, T: np.ndarray) -> "Mesh":
        return replace(self, vertices=apply(T, self.vertices))

    def area_vectors(self) -> np.ndarray:
        """(F, 3): each face's normal times its area."""
        a, b, c = self.vertices[self.faces].transpose(1, 0, 2)
        return np.cross(b - a, c - a) / 2

    def corner_normals(self) -> np.ndarray:
        """(F, 3, 3): smooth, except across a sharp edge."""
        area_vectors, sums = self.area_vectors(), np.zeros_like(self.vertices, float)
        np.add.at(sums, self.faces, area_vectors[:, None])
        flat = np.where(area_vectors.any(1, keepdims=True), unit(area_vectors), [0, 0, 1])[:, None]
        smooth = unit(sums)[self.faces]
        return np.where(dot(smooth, flat)[..., None] > _SMOOTH_COSINE, smooth, flat)

    def split_corners(self) -> tuple[np.ndarray, np.ndarray]:
        """As a GPU wants a textured mesh: (V, 8) rows of position, normal and uv, and the faces over those."""
        assert self.texture
        rows = np.dstack([self.vertices[self.faces], self.corner_normals(), self.texture.uv]).reshape(-1, 8)
        rows, faces = np.unique(rows, axis=0, return_inverse=True)
        return rows, faces.reshape(-1, 3)

    def volume(self) -> float:
        """Meaningful if it is closed."""
        return float(dot(self.vertices[self.faces[:, 0]] - self.vertices.mean(0), self.area_vectors()).sum() / 3)

    def surfels(self, count: int, rng: np.random.Generator) -> Surfels:
        """Spread evenly over the area, in random order."""
        area_vectors = self.area_vectors()
        chosen = rng.choice(len(self.faces), count, p=length(area_vectors) / length(area_vectors).sum())
        weights, corners = rng.dirichlet(np.ones(3), count), self.faces[chosen]
        points, colours = (np.einsum("nk,nkd->nd", weights, one[corners]) for one in (self.vertices, self.colours))
        return Surfels(points, unit(area_vectors)[chosen], colours, np.ones(count))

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
        textures = [mesh.texture for mesh in meshes if mesh.texture]
        return Mesh(
            np.concatenate([mesh.vertices for mesh in meshes]),
            np.concatenate([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
            np.concatenate([mesh.colours for mesh in meshes]),
            Texture.stacked(textures) if len(textures) == len(meshes) else None,
        )


def surfels_on(meshes: Sequence[Mesh], rng: np.random.Generator, about: int = 30_000) -> tuple[list[Surfels], float]:
    """All round each, and their spacing."""
    areas_m2 = [length(mesh.area_vectors()).sum() for mesh in meshes]
    spacing_m = float(np.sqrt(sum(areas_m2) / about))
    counts = [int(12 * area_m2 / spacing_m**2) + 100 for area_m2 in areas_m2]
    return [mesh.surfels(count, rng).merged(spacing_m) for mesh, count in zip(meshes, counts, strict=True)], spacing_m

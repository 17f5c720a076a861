"""A convex piece with few vertices and some thickness."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from kinetwin.compute import kernel
from kinetwin.geometry.rigid import dot, sphere_directions

MOST_VERTICES = MOST_FACES = 64  # the most that PhysX collides on a GPU
_CUBE = np.delete(np.array(list(np.ndindex(3, 3, 3))) - 1.0, 13, axis=0)
_DIRECTIONS = np.vstack([_CUBE, sphere_directions(MOST_VERTICES - len(_CUBE))])


@dataclass(frozen=True)
class Hull:
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3) counter-clockwise from outside
    planes: np.ndarray  # (F, 4): the inside is where normal · point + offset <= 0
    volume: float

    @staticmethod
    def around(points: np.ndarray, thinnest: float = 0.0) -> "Hull | None":
        """None if the points are flat. Of many points only the outermost are kept, so it may fall a little short."""
        if len(points) < 4:
            return None
        if len(points) > MOST_VERTICES:
            points = points[np.unique(_outermost(points, _DIRECTIONS / (np.ptp(points, axis=0) + 1e-12)))]
        try:
            hull = ConvexHull(points)
        except QhullError:
            return None
        normals, (a, b, c) = hull.equations[:, :3], points[hull.simplices].transpose(1, 0, 2)
        if np.ptp(points @ normals.T, axis=0).min() < thinnest:
            return None
        faces = np.where(dot(np.cross(b - a, c - a), normals)[:, None] > 0, hull.simplices, hull.simplices[:, ::-1])
        used, faces = np.unique(faces, return_inverse=True)
        return Hull(points[used], faces.reshape(-1, 3), hull.equations, float(hull.volume))

    def simplified(self) -> "Hull":
        """Return it with at most `MOST_FACES` triangles. It loses the vertices that stand out least, so never grows."""
        if len(self.faces) <= MOST_FACES:
            return self
        # Start from a tetrahedron, and add the vertex furthest outside. V vertices make 2V - 4 triangles.
        kept = ConvexHull(self.vertices, qhull_options="Qt TA0").vertices.tolist()
        while len(kept) < MOST_FACES // 2 + 2:
            planes = ConvexHull(self.vertices[kept]).equations
            kept.append(int((self.vertices @ planes[:, :3].T + planes[:, 3]).max(1).argmax()))
        return Hull.around(self.vertices[kept]) or self

    def shifted(self, offset: np.ndarray) -> "Hull":
        planes = np.column_stack([self.planes[:, :3], self.planes[:, 3] - self.planes[:, :3] @ offset])
        return Hull(self.vertices + offset, self.faces, planes, self.volume)

    def clipped(self, normal: np.ndarray, height: float, thinnest: float) -> "Hull | None":
        """What lies no further than `height` along `normal`."""
        beyond = self.vertices @ normal - height
        if beyond.max() <= 0:
            return self
        start, end = self.faces.ravel(), np.roll(self.faces, 1, axis=1).ravel()
        start, end = (one[(beyond[start] < 0) & (beyond[end] >= 0)] for one in (start, end))
        shares = (beyond[start] / (beyond[start] - beyond[end]))[:, None]
        cuts = (1 - shares) * self.vertices[start] + shares * self.vertices[end]
        return Hull.around(np.vstack([self.vertices[beyond < 0], cuts]), thinnest)


@kernel
def _outermost(points: np.ndarray, directions: np.ndarray) -> np.ndarray:
    x, y, z = directions[:, 0].copy(), directions[:, 1].copy(), directions[:, 2].copy()
    indices, most = np.zeros(len(x), np.int64), np.full(len(x), -np.inf)
    for i in range(len(points)):
        px, py, pz = points[i, 0], points[i, 1], points[i, 2]
        for k in range(len(x)):
            height = px * x[k] + py * y[k] + pz * z[k]
            indices[k], most[k] = i if height > most[k] else indices[k], max(height, most[k])
    return indices

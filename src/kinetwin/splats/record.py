"""A twin's Gaussians."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.geometry.rigid import dot
from kinetwin.geometry.views import Camera
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting


@dataclass(frozen=True)
class Splats:
    means: np.ndarray  # (N, 3) metres
    quaternions: np.ndarray  # (N, 4) w x y z
    scales: np.ndarray  # (N, 3) standard deviations, metres
    opacities: np.ndarray  # (N,) 0 to 1
    colours: np.ndarray  # (N, 3) 0 to 1
    parts: np.ndarray  # (N,) an index into the twin's parts
    normals: np.ndarray  # (N, 3) of the surface, or 0 where unknown

    def __getitem__(self, chosen: np.ndarray) -> "Splats":
        return Splats(*(column[chosen] for column in vars(self).values()))

    def moved(self, poses: np.ndarray, lighting: Lighting = EVEN_LIGHT) -> "Splats":
        """Each by its part's transform, of (parts, 4, 4), and lit as it then would be."""
        turns = Rotation.from_matrix(poses[:, :3, :3])[self.parts] * Rotation.from_quat(
            self.quaternions, scalar_first=True
        )
        means = dot(poses[self.parts, :3, :3], self.means[:, None]) + poses[self.parts, :3, 3]
        normals = dot(poses[self.parts, :3, :3], self.normals[:, None])
        colours = self.colours * lighting.gains(self.normals, normals)
        return replace(
            self, means=means, quaternions=turns.as_quat(scalar_first=True), colours=colours, normals=normals
        )

    def drawn(self, camera: Camera) -> np.ndarray:
        """(5, H, W): colour, depth and alpha, as the rasteriser gives them."""
        import torch  # slow to load

        from kinetwin.splats.rasteriser import rasterise

        means, turns, scales, opacities, colours = map(
            torch.tensor, (self.means, self.quaternions, self.scales, self.opacities, self.colours)
        )
        return rasterise(means, turns, scales, opacities, colours, camera).numpy()

"""A twin's Gaussians, and `splats.ply`: the usual 3DGS file with a part index added."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import expit, logit

from kinetwin.errors import InputError
from kinetwin.geometry.rigid import dot
from kinetwin.geometry.views import Camera
from kinetwin.splats.conventions import SH_0
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting

_FLOATS = [
    *("x", "y", "z", "nx", "ny", "nz"),
    *(f"f_dc_{i}" for i in range(3)),
    "opacity",
    *(f"scale_{i}" for i in range(3)),
    *(f"rot_{i}" for i in range(4)),
]
_ROW = np.dtype([("floats", "<f4", len(_FLOATS)), ("part", "<i4")])
_END = b"end_header\n"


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


def write_splats(path: Path, splats: Splats) -> None:
    rows = np.empty(len(splats.means), _ROW)
    stored = (splats.colours - 0.5) / SH_0, logit(splats.opacities.clip(1e-6, 1 - 1e-6)), np.log(splats.scales)
    rows["floats"] = np.column_stack([splats.means, splats.normals, *stored, splats.quaternions])
    rows["part"] = splats.parts
    path.write_bytes(_header(len(rows)) + rows.tobytes())


def read_splats(path: Path) -> Splats:
    try:
        data = path.read_bytes()
        rows = np.frombuffer(data, _ROW, offset=data.index(_END) + len(_END))
        if not data.startswith(_header(len(rows))):
            raise ValueError("its header does not match its contents")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: the splats are missing or damaged ({error})") from None
    means, normals, harmonics, logits, log_scales, quaternions = np.split(
        rows["floats"].astype(float), [3, 6, 9, 10, 13], 1
    )
    return Splats(
        means, quaternions, np.exp(log_scales), expit(logits[:, 0]), 0.5 + SH_0 * harmonics, rows["part"], normals
    )


def _header(count: int) -> bytes:
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {count}"]
    return "\n".join([*lines, *(f"property float {name}" for name in _FLOATS), "property int part", ""]).encode() + _END

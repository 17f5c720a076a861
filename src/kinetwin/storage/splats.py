"""`splats.ply`: the usual 3DGS file, with a part index added."""

from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from kinetwin.errors import InputError
from kinetwin.splats.conventions import SH_0
from kinetwin.splats.record import Splats

_FLOATS = [
    *("x", "y", "z", "nx", "ny", "nz"),
    *(f"f_dc_{i}" for i in range(3)),
    "opacity",
    *(f"scale_{i}" for i in range(3)),
    *(f"rot_{i}" for i in range(4)),
]
_ROW = np.dtype([("floats", "<f4", len(_FLOATS)), ("part", "<i4")])
_END = b"end_header\n"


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

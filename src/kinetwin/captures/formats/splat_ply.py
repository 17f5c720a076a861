"""The Gaussians of a splat PLY, as points on the surface that they draw."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from scipy.special import expit

from kinetwin.splats.conventions import SH_0

_LEAST_OPACITY = 0.1
_REACH = 1.5  # standard deviations, within which a Gaussian covers the surface
_THICKEST = 3  # spacings. What is thicker in every direction is haze or sky
_MOST_POINTS, _MOST_EACH = 1_500_000, 2000

Columns = Mapping[str, np.ndarray]


def is_splats(columns: Columns) -> bool:
    return {"f_dc_0", "f_dc_1", "f_dc_2", "opacity"} <= columns.keys()


def points_of_splats(columns: Columns, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (N, 3) points and colours. A Gaussian that is wider than the means' spacing becomes a disc."""
    colours = np.clip(0.5 + SH_0 * np.column_stack([columns[f"f_dc_{i}"] for i in range(3)]), 0, 1)
    is_shown = (expit(columns["opacity"]) >= _LEAST_OPACITY) & (np.abs(means) < 1e8).all(1)
    if not {"scale_0", "scale_1", *(f"rot_{i}" for i in range(4))} <= columns.keys() or is_shown.sum() < 2:
        return means[is_shown], colours[is_shown]
    flat = np.full(len(means), -np.inf)  # 2D Gaussians have no third axis
    sigmas = np.exp(np.column_stack([columns.get(f"scale_{i}", flat) for i in range(3)]).clip(max=20))
    quaternions = np.column_stack([columns[f"rot_{i}"] for i in range(4)])
    some = means[is_shown][:: 1 + is_shown.sum() // 5000]
    spacing = float(np.median(KDTree(means[is_shown]).query(some, 5)[0][:, -1])) or 1e-4
    is_shown &= (sigmas.min(1) < _THICKEST * spacing) & np.isfinite(quaternions).all(1) & quaternions.any(1)
    means, colours, sigmas = means[is_shown], colours[is_shown], sigmas[is_shown]

    longest = np.argsort(-sigmas, axis=1)[:, :2]
    axes = Rotation.from_quat(quaternions[is_shown], scalar_first=True).as_matrix().swapaxes(1, 2)
    radii = _REACH * np.take_along_axis(sigmas, longest, 1)
    half_axes = np.take_along_axis(axes, longest[..., None], 1) * radii[..., None]
    wanted = np.minimum(np.maximum(2 * radii / spacing - 1, 1).prod(1) - 1, _MOST_EACH)
    counts = 1 + (wanted * min(1, _MOST_POINTS / (wanted.sum() + 1))).astype(int)
    owners = np.repeat(np.arange(len(means)), counts)
    ranks = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
    # A sunflower's spiral fills a disc evenly, and starts at its middle.
    spiral = np.sqrt(ranks / counts[owners]) * np.exp(1j * np.pi * (3 - 5**0.5) * ranks)
    offsets = spiral.real[:, None] * half_axes[owners, 0] + spiral.imag[:, None] * half_axes[owners, 1]
    return means[owners] + offsets, colours[owners]

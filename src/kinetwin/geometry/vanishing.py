"""The focal length and a scene's three axes, from the points towards which its straight edges run."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid

HELD_PITCH_RAD, _PITCH_STD_RAD, _ROLL_STD_RAD = 0.45, 0.35, 0.08  # a camera mostly looks a little down
_PRIOR_WORTH = 0.01  # as a share of the edges' length
_SLACKS_RAD = 0.05, 0.03, 0.01  # between an edge and its vanishing point, from the first search to the last
_MOST_SEGMENTS, _STARTS = 400, 6


@dataclass(frozen=True)
class Focal:
    """What is believed of a lens."""

    sides: float  # its focal length, in longer sides of the picture
    std: float  # of that length's logarithm


def find_axes(segments_px: np.ndarray, size: tuple[int, ...], usual: Focal) -> tuple[Focal, np.ndarray]:
    """Return the lens, and in its frame the rows of a rotation, of which the last is up."""
    lengths = rigid.length(segments_px[:, 1] - segments_px[:, 0])
    longest = np.argsort(-lengths, kind="stable")[:_MOST_SEGMENTS]
    middles = (segments_px[longest].mean(1) - np.array(size) / 2) / max(size)
    across = rigid.unit(segments_px[longest, 1] - segments_px[longest, 0])[:, ::-1] * [1, -1]
    weights = lengths[longest] / max(lengths[longest].sum(), 1)

    def costs(views: np.ndarray, slack_rad: float) -> np.ndarray:
        """For (N, 4) rows of heading, pitch, roll and the logarithm of the zoom."""
        axes = _axes(views)
        towards = (usual.sides * np.exp(views[:, 3, None, None]) * axes[..., :2])[:, :, None]
        towards = towards - axes[..., 2, None, None] * middles
        sines = (rigid.dot(towards, across) ** 2 / (rigid.dot(towards, towards) + 1e-12)).min(1)
        odd = (views[:, 1:] - [HELD_PITCH_RAD, 0, 0]) / [_PITCH_STD_RAD, _ROLL_STD_RAD, usual.std]
        return np.asarray(_PRIOR_WORTH * rigid.dot(odd, odd) - (1 / (1 + sines / slack_rad**2)) @ weights)

    def settled(view: np.ndarray, free: int = 4) -> np.ndarray:
        """With only its first few entries changed."""

        def cost(own: np.ndarray, slack_rad: float) -> float:
            return float(costs(np.r_[own, view[free:]][None], slack_rad)[0])

        own = view[:free]
        for slack_rad in _SLACKS_RAD[1:]:
            simplex = own + 2 * slack_rad * np.vstack([np.zeros(free), np.diag([1, 1, 1, 4][:free])])
            options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-5}
            own = minimize(cost, own, slack_rad, "Nelder-Mead", options=options).x
        return np.r_[own, view[free:]]

    zooms = usual.std * np.arange(-1, 2)
    grid = np.array([*product(np.arange(0, 1.57, 0.06), np.arange(-0.1, 1.1, 0.08), (-0.08, 0, 0.08), zooms)])
    rough = np.concatenate([costs(some, _SLACKS_RAD[0]) for some in np.array_split(grid, 20)])
    views = np.array([settled(view) for view in grid[np.argsort(rough)[: 4 * _STARTS : 4]]])
    best = views[costs(views, _SLACKS_RAD[-1]).argmin()]
    # One deviation of the prior to each side costs one worth with no edges, and more the more they say.
    aside = np.array([best, *(settled(best + np.array([0, 0, 0, zoom]), 3) for zoom in zooms[::2])])
    rise = max(float(costs(aside, _SLACKS_RAD[-1]) @ [-1, 0.5, 0.5]) / _PRIOR_WORTH, 1)
    return Focal(usual.sides * float(np.exp(best[3])), usual.std / rise**0.5), _axes(best[None])[0]


def _axes(views: np.ndarray) -> np.ndarray:
    """Return (N, 3, 3) rotations."""
    return Rotation.from_euler("zxz", views[:, :3] + [0, np.pi / 2, 0]).as_matrix().swapaxes(1, 2)

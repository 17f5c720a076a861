"""Whether depth and poses share a unit, and the factor between them if not."""

from itertools import permutations, product

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.views import View
from kinetwin.registration.features import Features
from kinetwin.registration.overlap import DepthMap, depth_maps

_USUAL_FACTORS = 10, 5, 4, 1 / 4, 1 / 5, 1 / 10, 1 / 100  # greater ones make the depth itself implausible
_VIEWS = 12


def depth_factor(views: list[View]) -> float:
    """What the depth must be multiplied by to fit the poses: 1, unless another usual unit fits far better."""
    maps, poses = _some(views)
    if (given := _fit(maps, poses, 1.0, 0.015)) > 0.75:
        return 1
    fits = {factor: _fit(maps, poses, 1 / factor, 0.015) for factor in _USUAL_FACTORS}
    best = max(fits, key=lambda factor: fits[factor])
    return best if fits[best] > given + 0.25 else 1


def path_scale(views: list[View]) -> float | None:
    """What the cameras' positions must be multiplied by to fit the depth. None if no factor does."""
    maps, poses = _some(views)
    if len(maps) < 2 or not (span := np.ptp(poses[:, :3, 3], axis=0).max()):
        return None
    scale = float(np.median([np.median(one.view.depth_m[one.view.keep]) for one in maps]) / span) / 2
    for spread, steps, nearness in (20, 80, 0.04), (1.1, 21, 0.01), (1.012, 13, 0.004):
        scale = max(scale * np.geomspace(1 / spread, spread, steps), key=lambda one: _fit(maps, poses, one, nearness))
    return float(scale) if _fit(maps, poses, scale, 0.015) > 0.1 else None


def scale_between(first: list[View], second: list[View]) -> float | None:
    """What the second recording's lengths must be multiplied by, going by features that both show."""
    own, theirs = (parallel_map(Features.of, views[:: 1 + len(views) // _VIEWS]) for views in (first, second))
    ratios, rng = [], np.random.default_rng(0)
    for points in (pair[0].matches(pair[1]) for pair in product(own, theirs)):
        # A triangle of true matches has one ratio on all its sides, even on a part that moved.
        triples = rng.integers(max(len(points[0]), 1), size=(10 * len(points[0]), 3))
        sides = np.array([rigid.length(one[triples] - one[np.roll(triples, 1, axis=1)]) for one in points])
        sides = sides[
            :,
            (sides > 0.1 * np.reshape([np.median(one[:, 2]) if len(one) else 0 for one in points], (2, 1, 1))).all(
                (0, 2)
            ),
        ]
        logs = np.log(sides[0] / sides[1])
        ratios.append(logs[np.ptp(logs, axis=1) < 0.02].mean(1))
    return float(np.exp(np.median(found))) if len(found := np.concatenate(ratios)) >= 50 else None


def _some(views: list[View]) -> tuple[list[DepthMap], np.ndarray]:
    views = views[:: 1 + len(views) // _VIEWS]
    return depth_maps(views), np.array([view.camera.T_world_camera for view in views])


def _fit(maps: list[DepthMap], poses: np.ndarray, scale: float, nearness: float) -> float:
    """The mean share of a frame that lies on the frame that shows most of it, if the cameras' path is scaled."""
    shares = np.zeros((len(maps), len(maps)))
    for own, other in permutations(range(len(maps)), 2):
        landed = maps[own].landing(maps[other], rigid.scaled(rigid.invert(poses[other]) @ poses[own], scale), 150)
        shares[own, other] = np.sum(1 / (1 + (landed.gaps_m / (nearness * landed.points[:, 2])) ** 4)) / 150
    return float(shares.max(1).mean())

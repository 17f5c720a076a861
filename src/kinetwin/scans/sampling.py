"""Choosing how finely to sample the states, and how closely they can be expected to agree."""

import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry.free_space import FreeSpace
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.sampling import Sampling
from kinetwin.geometry.surfels import surfels_of

_FEWEST_SURFELS = 50


def observe(captures: list[Capture]) -> list[Observation]:
    """Every state at one spacing."""
    samplings = parallel_map(Sampling.of, [capture.views for capture in captures])
    spacing_m = max(one.spacing_m for one in samplings)
    noise_m = max(*(one.noise_m for one in samplings), *(capture.stereo_error_m for capture in captures))

    def observed(state: int) -> Observation:
        views = captures[state].views
        surfels = surfels_of(views, spacing_m, samplings[state].pixel_m, samplings[state].noise_m)
        if len(surfels) < _FEWEST_SURFELS:
            raise InputError(f"{captures[state].name}: the depth shows too little continuous surface")
        return Observation(
            surfels,
            FreeSpace(captures[state].sensor_views, captures[state].floor),
            spacing_m,
            max(0.15 * spacing_m, 3 * noise_m),
        )

    return parallel_map(observed, range(len(captures)))


def calibrate(states: list[Observation], captures: list[Capture]) -> None:
    """Set the tolerance of aligned states by how far their common surface lies apart, drift and warp included."""
    first = states[0].surfels
    sample = first[np.arange(0, len(first), 1 + len(first) // 5000)]
    gaps_m = np.concatenate([one.gaps_m(sample.points, sample.normals, 2 * one.spacing_m)[1] for one in states[1:]])
    if np.isfinite(gaps_m).any():
        # Quantiles of |N(0, 1)|. The low one caps what a part that moved only a little can add.
        low_m, high_m = np.quantile(gaps_m[np.isfinite(gaps_m)], [0.4, 0.75]) / [0.524, 1.15]
        deviation_m = float(min(high_m, 2 * low_m))
        is_averaged = min(len(capture.sensor_views) for capture in captures) >= 8
        if is_averaged:  # states agree about as well as their own frames do, however much of the object moved
            deviation_m = min(deviation_m, max(_own_deviation_m(capture) for capture in captures))
        stereo_m = max(capture.stereo_error_m for capture in captures)
        sampling_m = 0.3 * max(capture.point_spacing_m for capture in captures)
        for state in states:
            # Many views average their pixels' noise away. Two from one fixed camera share it, and hide it.
            floor_m = max(0.15 * state.spacing_m, state.tolerance_m / 3) if is_averaged else state.tolerance_m
            state.tolerance_m = max(floor_m, sampling_m, 3 * deviation_m, 3 * stereo_m)
            state.warp_m = (4 if stereo_m else 12) * deviation_m  # a sensor's errors are smooth, and stereo's local


def _own_deviation_m(capture: Capture) -> float:
    return capture.source.agreement.refined_m if capture.source.agreement else np.inf

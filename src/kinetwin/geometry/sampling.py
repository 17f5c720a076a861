"""How finely some views' surface can be sampled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetwin.geometry.surfels import voxel_keys
from kinetwin.geometry.views import View, depth_noise_m, pixel_size_m

_CELLS = 80_000  # that a surface may fill


@dataclass(frozen=True)
class Sampling:
    pixel_m: float
    noise_m: float
    area_m2: float

    @staticmethod
    def of(views: list[View]) -> "Sampling":
        stride, pixel_m = 4, pixel_size_m(views)
        cell_m = 1.5 * stride * pixel_m
        keys = np.sort(np.concatenate([voxel_keys(view.points(stride), cell_m) for view in views]))
        return Sampling(pixel_m, depth_noise_m(views), (1 + np.count_nonzero(np.diff(keys))) * cell_m**2)

    @staticmethod
    def of_all(parts: Sequence["Sampling"]) -> "Sampling":
        """For surfaces side by side."""
        areas_m2 = [one.area_m2 for one in parts]
        pixel_m, noise_m = np.average([(one.pixel_m, one.noise_m) for one in parts], axis=0, weights=areas_m2)
        return Sampling(float(pixel_m), float(noise_m), sum(areas_m2))

    @property
    def spacing_m(self) -> float:
        """As fine as the pixels and the noise allow, within the budget."""
        return max(1.6 * self.pixel_m, 3 * self.noise_m, float(np.sqrt(self.area_m2 / _CELLS)))

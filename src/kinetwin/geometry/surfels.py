"""Surfels: small oriented, coloured discs of surface, averaged from depth images."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.compute import kernel, lean_kernel
from kinetwin.geometry.rigid import apply, rotate, unit
from kinetwin.geometry.views import View

FEWEST_SURFELS = 20  # of anything that counts as a thing
_GLIMPSE = 0.25  # of a surfel's usual pixels
_MOST_SAMPLES = 8_000_000
_GRAZING_COSINE = 0.2  # depth is unreliable at a flatter angle, and flying pixels look like it
_SAME_SIDE_COSINE = 0.8


@dataclass(frozen=True)
class Surfels:
    points: np.ndarray  # (N, 3) metres
    normals: np.ndarray  # (N, 3) unit, towards the cameras that saw them
    colours: np.ndarray  # (N, 3) in 0..1
    weights: np.ndarray  # (N,) how many pixels each stands for

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: np.ndarray) -> "Surfels":
        return Surfels(self.points[chosen], self.normals[chosen], self.colours[chosen], self.weights[chosen])

    def moved(self, T: np.ndarray) -> "Surfels":
        return replace(self, points=apply(T, self.points), normals=rotate(T, self.normals))

    @staticmethod
    def joined(sets: "list[Surfels]") -> "Surfels":
        return Surfels(*(np.concatenate([vars(one)[name] for one in sets]) for name in vars(sets[0])))

    def merged(self, spacing_m: float) -> "Surfels":
        """One surfel per voxel and side, so that both faces of a thin panel survive."""
        return _merged([np.column_stack([self.points, self.normals, self.colours, self.weights])], len(self), spacing_m)

    def trust(self) -> np.ndarray:
        """Return up to 1 for each, and less for one that was only glimpsed."""
        return np.minimum(self.weights / (_GLIMPSE * np.median(self.weights)), 1)

    def balanced_weights(self) -> np.ndarray:
        """Weights that favour rare directions: handles and edges pin a motion that large faces leave free."""
        direction = np.unique(voxel_keys(np.round(1.5 * self.normals), 1.0), return_inverse=True)[1]
        trust = np.minimum(self.weights / np.median(self.weights), 1)
        weights = trust / np.sqrt(np.bincount(direction, trust)[direction] + 0.01 * trust.sum())
        return weights / weights.sum()

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `count` sorted indices, drawn by `balanced_weights`."""
        if len(self) <= count:
            return np.arange(len(self))
        return np.sort(np.argpartition(rng.exponential(size=len(self)) / self.balanced_weights(), count)[:count])


def voxel_keys(points: np.ndarray, size_m: float) -> np.ndarray:
    """One integer per point, equal within a voxel. The grid repeats after 2**21 voxels."""
    cells = np.floor(points / size_m).astype(np.int64) & 0x1FFFFF
    return cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2]


def surfels_of(views: list[View], spacing_m: float, pixel_m: float, noise_m: float) -> Surfels:
    stride = int(np.ceil(np.sqrt(sum(np.count_nonzero(view.keep) for view in views) / _MOST_SAMPLES))) or 1
    reach = _slope_reach(pixel_m, noise_m)
    images = [(v.depth_m, v.colour, v.keep, v.camera.intrinsics, v.camera.T_world_camera) for v in views]
    most = sum(int(np.count_nonzero(view.keep[::stride, ::stride])) for view in views)
    return _merged((_oriented_pixels(*image, stride, reach, noise_m) for image in images), most, spacing_m)


def normal_map(view: View, pixel_m: float, noise_m: float) -> np.ndarray:
    """(H, W, 3) in the camera's frame. 0 where a pixel is not kept, or is on no continuous surface."""
    return _normal_map(view.depth_m, view.keep, view.camera.intrinsics, _slope_reach(pixel_m, noise_m), noise_m)


def _slope_reach(pixel_m: float, noise_m: float) -> int:
    return int(np.clip(round(5 * noise_m / pixel_m), 1, 6))


def _merged(batches: Iterable[np.ndarray], most: int, spacing_m: float) -> Surfels:
    """From batches of rows of point, normal, colour and weight, `most` in all."""
    buckets = np.full(min(2 * most + 1, 1_000_003), -1)
    links, keys, sums, count = np.empty(most, np.int64), np.empty(most, np.int64), np.empty((most, 10)), 0
    for samples in batches:
        count = _sum_by_side(samples, voxel_keys(samples[:, :3], spacing_m), buckets, links, keys, sums, count)
    order = np.argsort(keys[:count], kind="stable")
    voxel, sums = np.cumsum(np.diff(keys[order], prepend=-1) > 0), sums[order]
    sums = sums[sums[:, 9] > 0.1 * np.bincount(voxel, sums[:, 9])[voxel]]  # rarer sides straddle an edge
    return Surfels(sums[:, :3] / sums[:, 9:], unit(sums[:, 3:6]), sums[:, 6:9] / sums[:, 9:], sums[:, 9].copy())


@lean_kernel
def _slope(depth: np.ndarray, row: int, column: int, down: int, right: int, noise: float) -> float:
    """The change of inverse depth over one step, from the side that continues this pixel's plane. NaN if none does."""
    here = 1.0 / depth[row, column]
    ahead = behind = np.nan
    bend_ahead = bend_behind = np.inf
    for side in (-1, 1):
        far_row, far_column = row + 2 * side * down, column + 2 * side * right
        if not (0 <= far_row < depth.shape[0] and 0 <= far_column < depth.shape[1]):
            continue
        near, far = depth[row + side * down, column + side * right], depth[far_row, far_column]
        if 0 < near < np.inf:
            bend = abs(here - 2.0 / near + 1.0 / far) if 0 < far < np.inf else here
            if side > 0:
                ahead, bend_ahead = 1.0 / near - here, bend
            else:
                behind, bend_behind = here - 1.0 / near, bend
    if abs(ahead - behind) < 7 * noise * here * here:
        return (ahead + behind) / 2
    if min(bend_ahead, bend_behind) > 7 * noise * here * here and abs(ahead - behind) > 0:
        return ahead if abs(ahead) < abs(behind) else behind  # a narrow face: neither side is flat
    return ahead if bend_ahead < bend_behind else behind


@lean_kernel
def _normal(
    depth: np.ndarray, row: int, column: int, intrinsics: np.ndarray, reach: int, noise: float
) -> tuple[float, float, float]:
    """Zero if the surface is seen too flatly. Inverse depth is linear on a plane."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    x, y, z = (column + 0.5 - cx) / fx, (row + 0.5 - cy) / fy, depth[row, column]
    nx = -_slope(depth, row, column, 0, reach, noise) * fx / reach
    ny = -_slope(depth, row, column, reach, 0, noise) * fy / reach
    nz = -1.0 / z - nx * x - ny * y
    length = np.sqrt(nx * nx + ny * ny + nz * nz)
    if 1.0 / (z * length * np.sqrt(x * x + y * y + 1)) > _GRAZING_COSINE:
        return nx / length, ny / length, nz / length
    return 0.0, 0.0, 0.0


@kernel
def _normal_map(depth: np.ndarray, keep: np.ndarray, intrinsics: np.ndarray, reach: int, noise: float) -> np.ndarray:
    normals = np.zeros((depth.shape[0], depth.shape[1], 3), np.float32)
    for row in range(depth.shape[0]):
        for column in range(depth.shape[1]):
            if keep[row, column]:
                normals[row, column] = _normal(depth, row, column, intrinsics, reach, noise)
    return normals


@kernel
def _oriented_pixels(
    depth: np.ndarray,
    colour: np.ndarray,
    keep: np.ndarray,
    intrinsics: np.ndarray,
    T: np.ndarray,
    stride: int,
    reach: int,
    noise: float,
) -> np.ndarray:
    """Rows of point, normal, colour and weight in the world."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    samples, count = np.empty((keep[::stride, ::stride].sum(), 10)), 0
    for row in range(0, depth.shape[0], stride):
        for column in range(0, depth.shape[1], stride):
            if not keep[row, column]:
                continue
            x, y, z = (column + 0.5 - cx) / fx, (row + 0.5 - cy) / fy, depth[row, column]
            nx, ny, nz = _normal(depth, row, column, intrinsics, reach, noise)
            if nx == 0 and ny == 0 and nz == 0:
                continue
            for d in range(3):
                samples[count, d] = (T[d, 0] * x + T[d, 1] * y + T[d, 2]) * z + T[d, 3]
                samples[count, 3 + d] = T[d, 0] * nx + T[d, 1] * ny + T[d, 2] * nz
                samples[count, 6 + d] = colour[row, column, d] / 255
            samples[count, 9] = 1
            count += 1
    return samples[:count]


@lean_kernel
def _sum_by_side(
    samples: np.ndarray,
    sample_keys: np.ndarray,
    buckets: np.ndarray,
    links: np.ndarray,
    keys: np.ndarray,
    sums: np.ndarray,
    count: int,
) -> int:
    """Add samples to a hash table of `count` weighted sums, one per voxel and direction. Returns the new count."""
    for i in range(len(samples)):
        bucket = sample_keys[i] % len(buckets)
        side, best, k = count, _SAME_SIDE_COSINE, buckets[bucket]
        while k >= 0:
            if keys[k] == sample_keys[i]:
                cosine = sums[k, 3] * samples[i, 3] + sums[k, 4] * samples[i, 4] + sums[k, 5] * samples[i, 5]
                cosine /= np.sqrt(sums[k, 3] ** 2 + sums[k, 4] ** 2 + sums[k, 5] ** 2)
                if cosine > best:
                    side, best = k, cosine
            k = links[k]
        if side == count:
            keys[side], links[side], buckets[bucket] = sample_keys[i], buckets[bucket], side
            for d in range(10):
                sums[side, d] = 0
            count += 1
        for d in range(9):
            sums[side, d] += samples[i, d] * samples[i, 9]
        sums[side, 9] += samples[i, 9]
    return count

"""Time the rasteriser beside its PyTorch reference: python benchmarks/rasteriser.py

100,000 splats with a standard deviation of 1 to 2 px and opacity 0.7, over the middle 384 px of a 512 px image.
"""

import time
from collections.abc import Callable

import numpy as np
import torch

from kinetwin.geometry.views import Camera
from kinetwin.splats.blending import blend, blend_backward
from kinetwin.splats.projection import project, project_backward
from kinetwin.splats.rasteriser import choose_device, rasterise
from kinetwin.splats.reference import rasterise_reference
from kinetwin.splats.tiles import Tiles

COUNT, SIDE_PX, FOCAL_PX = 100_000, 512, 2000.0


def report(name: str, work: Callable[[], object], repeats: int = 30) -> None:
    seconds = []
    for _ in range(repeats + (repeats > 1)):  # the first run compiles
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    print(f"{name:44}{1000 * np.median(seconds[-repeats:]):9.1f} ms")


def main() -> None:
    rng, camera = np.random.default_rng(0), Camera(SIDE_PX, SIDE_PX, FOCAL_PX, FOCAL_PX, 256, 256, np.eye(4))
    depths = rng.uniform(2, 3, (COUNT, 1))
    columns = (
        np.hstack([rng.uniform(-192, 192, (COUNT, 2)) * depths / FOCAL_PX, depths]),
        rng.normal(size=(COUNT, 4)),
        rng.uniform(1, 2, (COUNT, 3)) * depths / FOCAL_PX,
        np.full(COUNT, 0.7),
        rng.random((COUNT, 3)),
    )
    means, quaternions, scales, opacities, colours = arrays = [column.astype(np.float32) for column in columns]

    footprints, depths = project(means, quaternions, scales, opacities, camera)
    tiles, features = Tiles.sorted(footprints, depths, SIDE_PX, SIDE_PX), np.column_stack([colours, depths])
    image = blend(tiles, footprints, features)
    gradients = blend_backward(tiles, footprints, features, image, image)
    report("project", lambda: project(means, quaternions, scales, opacities, camera))
    report("sort", lambda: Tiles.sorted(footprints, depths, SIDE_PX, SIDE_PX))
    report("blend", lambda: blend(tiles, footprints, features))
    report("blend, backward", lambda: blend_backward(tiles, footprints, features, image, image))
    report("project, backward", lambda: project_backward(means, quaternions, scales, camera, gradients))

    def both_ways(function: Callable[..., torch.Tensor], device: str) -> Callable[[], object]:
        inputs = [torch.tensor(array, device=device, requires_grad=True) for array in arrays]
        return lambda: torch.autograd.grad(function(*inputs, camera).square().sum(), inputs)[0].sum().item()

    report("all of it through PyTorch, CPU", both_ways(rasterise, "cpu"))
    if choose_device("auto").type == "cuda":
        report("all of it through PyTorch, gsplat", both_ways(rasterise, "cuda"))
    report("the plain PyTorch reference, CPU", both_ways(rasterise_reference, "cpu"), repeats=1)


if __name__ == "__main__":
    main()

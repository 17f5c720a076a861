"""The time of FreeArt3D's optimisation at TRELLIS's released size, on random weights.

python benchmarks/freeart_step.py [cuda|cpu] [STEPS]
"""

import sys
import time

import numpy as np
import torch

from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.tree import Support
from kinetwin.photosets.freeart.fields import Articulation, HashField
from kinetwin.photosets.freeart.optimisation import Guide, optimise
from kinetwin.photosets.settings import PhotoSettings, Stages
from kinetwin.photosets.trellis.flows import OccupancyFlow
from kinetwin.photosets.trellis.model import Trellis
from kinetwin.photosets.trellis.occupancy import OccupancyDecoder, OccupancyEncoder

device = torch.device(sys.argv[1] if len(sys.argv) > 1 else "cuda")
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 50
with device:
    sizes = {"cond_channels": 1024, "num_blocks": 24, "num_heads": 16, "mlp_ratio": 4}
    models = {
        "sparse_structure_encoder": OccupancyEncoder(8, [32, 128, 512], 2, 2),
        "sparse_structure_decoder": OccupancyDecoder(8, [512, 128, 32], 2, 2),
        "sparse_structure_flow_model": OccupancyFlow(16, 8, 1024, **sizes),
    }
for model in models.values():
    model.eval().requires_grad_(False)
    for layer in model.blocks.modules() if device.type == "cuda" else ():
        if isinstance(layer, torch.nn.Linear | torch.nn.Conv3d):  # as the checkpoints store them
            layer.half()
trellis = Trellis({"sparse_structure_sampler": {"args": {}, "params": {}}}, models, device)
guide = Guide(trellis, [trellis.flow(torch.randn(1, 1374, 1024, device=device))] * 6, Stages())
hinge, support = (
    JointMotion("revolute", np.eye(3)[2], np.zeros(3), 0),
    Support(matched_share=1, type_margin=1, is_weak=False),
)
model = Articulation([HashField(64, 16), HashField(64, 16)], [Link(0, hinge, np.linspace(0, 1, 6), support)], 64).to(
    device
)

for count in (3, steps) if device.type == "cuda" else (steps,):  # the first run chooses the GPU's kernels
    start = time.perf_counter()
    optimise(model, guide, count, 0)
    model.links()  # which waits for the GPU
    step_s = (time.perf_counter() - start) / count
print(f"{1000 * step_s:.0f} ms a step on {device}, so {PhotoSettings.steps * step_s:.0f} s for all the steps")

"""Accuracy, time and memory of each method on the project's own objects: python benchmarks/methods.py [INPUT ...]"""

import sys
import tempfile
from pathlib import Path

from measuring import HEADINGS, figure_cells, joint_cells, print_headings, print_row, rendered, tried

OBJECTS = "cabinet", "chest", "laptop", "lamp"
# The command, the options of `kinetwin synth`, and what the command is given of the rendering.
INPUTS = {
    "scans": ("scan", [], ["state0", "state1"]),
    "video": ("video", ["--frames=100"], ["video"]),
    "plain video": ("video", ["--frames=100", "--clutter"], ["video/images"]),
    "photos": ("photos", ["--photos=6"], ["photos"]),
}

print_headings("Input", "Object", *HEADINGS, "Time (s)", "Memory (GB)")
for kind in sys.argv[1:] or INPUTS:
    method, options, inputs = INPUTS[kind]
    for model in OBJECTS:
        with tempfile.TemporaryDirectory() as scratch:
            truth = rendered(Path(scratch, "truth"), model, *options)
            trial = tried(method, [truth / one for one in inputs], truth, Path(scratch, "twin"))
        count, *errors = joint_cells([trial])
        count += f", status {trial.status}" if trial.status else ""
        print_row(kind, model, count, *errors, *figure_cells([trial]), f"{trial.seconds:.0f}", f"{trial.peak_gb:.1f}")

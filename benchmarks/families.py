"""Scans of the procedural families, with noise, clutter and unaligned states: python benchmarks/families.py SEED ..."""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

from measuring import joint_cells, print_headings, print_row, rendered, tried

FAMILIES = "door", "sliding-doors", "box", "stack", "sideboard", "chain"
HARD = "--clutter", "--unaligned", "--noise-mm=2", "--views=24", "--size=280"

print_headings("Family", "Solved", "Joints right", "Axis (°)", "Pivot (mm)", "Seeds that fail")
errors_and_deviations = []
for family in FAMILIES:
    trials, failures = [], []
    for seed in sys.argv[1:] or ["0"]:
        with tempfile.TemporaryDirectory() as scratch:
            truth, twin = rendered(Path(scratch, "truth"), family, f"--seed={seed}", *HARD), Path(scratch, "twin")
            trials.append(
                trial := tried("scan", [truth / "state0", truth / "state1"], truth, twin, "--fast", "--faces=4000")
            )
            joints = [] if trial.status else json.loads((twin / "twin.json").read_bytes())["joints"]
        stated = {joint["name"]: joint["support"]["axis_std_deg"] for joint in joints}
        errors_and_deviations += [(joint["axis_deg"], stated[joint["found"]]) for joint in trial.right]
        failures += [seed] * (len(trial.right) < trial.true_joints or trial.extra > 0)
    print_row(family, f"{len(trials) - len(failures)} of {len(trials)}", *joint_cells(trials), ", ".join(failures))
errors, deviations = zip(*errors_and_deviations, strict=True)
within = sum(error <= 3 * deviation for error, deviation in errors_and_deviations)
print(f"\n{within} of {len(errors)} right axes are within 3 of their standard deviations.")
print(f"The median error is {median(errors):.3f}°, and the median deviation {median(deviations):.3f}°.")

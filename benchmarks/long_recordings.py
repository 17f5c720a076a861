"""Time and memory with ten times the frames: python benchmarks/long_recordings.py [scan | video]

The project's cabinet stands in clutter, with 1 mm of depth noise. Both lengths show the same motion.
"""

import sys
import tempfile
from pathlib import Path

from measuring import HEADINGS, joint_cells, print_headings, print_row, rendered, tried

METHODS = {
    "scan": ("--views", 60, ["--unaligned", "--size=320"], ["state0", "state1"]),
    "video": ("--frames", 150, [], ["video"]),
}

print_headings("Command", "Frames a recording", *HEADINGS[:3], "Time (s)", "Memory (GB)")
for method in sys.argv[1:] or METHODS:
    length, least, options, inputs = METHODS[method]
    for count in least, 10 * least:
        with tempfile.TemporaryDirectory() as scratch:
            truth = rendered(
                Path(scratch, "truth"), "cabinet", f"{length}={count}", "--clutter", "--noise-mm=1", *options
            )
            trial = tried(method, [truth / one for one in inputs], truth, Path(scratch, "twin"))
        print_row(f"`{method}`", count, *joint_cells([trial]), f"{trial.seconds:.0f}", f"{trial.peak_gb:.2f}")

"""Time and memory of `kinetwin video` with 150 and with 1,500 frames: python benchmarks/long_videos.py

The project's cabinet stands in clutter, with 1 mm of depth noise. Both videos show the same motion.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from kinetwin import load_twin
from kinetwin.evaluation import compare_joints

KINETWIN = [sys.executable, "-m", "kinetwin"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

results = []
with tempfile.TemporaryDirectory() as scratch:
    for frames in 150, 1500:
        film, twin = Path(scratch, f"film{frames}"), Path(scratch, f"twin{frames}")
        options = [f"--frames={frames}", "--clutter", "--noise-mm=1"]
        subprocess.run([*KINETWIN, "synth", "cabinet", "-o", film, *options], check=True, **QUIET)
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([*KINETWIN, "video", film / "video", "-o", twin], **QUIET).pid, 0)
        if status:
            sys.exit(f"The video of {frames} frames failed")
        results.append((frames, time.perf_counter() - start, usage.ru_maxrss / 2**20, twin, film / "truth"))
    for frames, seconds, peak_gb, twin, truth in results:  # afterwards, since a child's peak starts at its parent's
        found = load_twin(twin)
        errors = [error.axis_deg for error in compare_joints(found, load_twin(truth)).values() if error]
        print(
            f"{frames:4} frames: {seconds:.0f} s, {peak_gb:.2f} GB, {len(errors)} right of {len(found.joints)} joints,"
            f" axes within {max(errors):.2f}°"
        )

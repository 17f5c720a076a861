"""Time and memory of `kinetwin scan` with 60 and with 600 views a state: python benchmarks/long_recordings.py

The project's cabinet stands in clutter, with 1 mm of depth noise and a world of its own for each state.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KINETWIN = [sys.executable, "-m", "kinetwin"]
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}

for views in 60, 600:
    with tempfile.TemporaryDirectory() as scratch:
        scans, options = Path(scratch, "scans"), ["--clutter", "--unaligned", "--noise-mm=1", "--size=320"]
        subprocess.run([*KINETWIN, "synth", "cabinet", "-o", scans, f"--views={views}", *options], check=True, **QUIET)
        start = time.perf_counter()
        process = subprocess.Popen(
            [*KINETWIN, "scan", scans / "state0", scans / "state1", "-o", Path(scratch, "twin")], **QUIET
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"The scan of {views} views failed")
        print(f"{views:4} views: {time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 2**20:.2f} GB", flush=True)

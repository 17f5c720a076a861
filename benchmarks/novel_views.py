"""PSNR of a twin's splats from unseen views, in an unseen state: python benchmarks/novel_views.py [OBJECT ...]

Each object is rendered by `kinetwin synth` with its defaults, and scanned. Twin and truth are then posed half way
between the two states, and compared over white from 20 new directions.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from kinetwin.synthetic.appearance import novel_view_psnr

import kinetwin
from kinetwin.synthetic.objects import OBJECTS
from kinetwin.synthetic.recording import synthesise
from kinetwin.synthetic.settings import SynthSettings

for name in sys.argv[1:] or OBJECTS:
    with tempfile.TemporaryDirectory() as scratch:
        folder, settings = Path(scratch, name), SynthSettings()
        truth, start = synthesise(name, folder, settings), time.perf_counter()
        twin = kinetwin.scan(folder / "state0", folder / "state1")
        seconds, psnr = time.perf_counter() - start, novel_view_psnr(twin, truth, 20, settings.size)
        print(f"{name:10}{np.mean(psnr):6.1f} dB, worst view {min(psnr):.1f} dB, {seconds:.0f} s")

"""What each stage of ArtPro and Articulat3D is worth: python benchmarks/ablations.py [scan | video]

The objects stand in clutter and their depth is noisy, since on clean input most stages have nothing left to do.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from itertools import islice, product
from pathlib import Path

from measuring import HEADINGS, Trial, figure_cells, joint_cells, mean, print_headings, print_row, rendered, tried

from kinetwin.scans import settings as scans
from kinetwin.videos import settings as videos

NOISY = "--clutter", "--noise-mm=2", "--size=240"
METHODS = {
    "scan": (scans.Stages, "--views=20", ["state0", "state1"], ["cabinet", "chest", "lamp"]),
    "video": (videos.Stages, "--frames=50", ["video"], ["cabinet", "chest"]),  # the lamp is not solved here
}


def ablate(method: str, scratch: Path) -> None:
    stages, option, inputs, models = METHODS[method]
    truths = [rendered(scratch / model, model, option, *NOISY) for model in models]
    changes = ["", *(f"--without={field.name.replace('_', '-')}" for field in fields(stages))]

    def trial(job: tuple[str, Path]) -> Trial:
        change, truth = job
        given, twin = [truth / one for one in inputs], scratch / f"twin-{truth.name}{change}"
        return tried(method, given, truth, twin, "--faces=10000", *change.split(), threads=1)

    print_headings(f"`{method}`", *HEADINGS, "Time (s)")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        trials = pool.map(trial, product(changes, truths))
        for change in changes:
            own = list(islice(trials, len(truths)))
            label = f"`{change.replace('=', ' ')}`" if change else "By default"
            print_row(label, *joint_cells(own), *figure_cells(own), mean([one.seconds for one in own], ".0f"))


for name in sys.argv[1:] or METHODS:
    with tempfile.TemporaryDirectory() as folder:
        ablate(name, Path(folder))

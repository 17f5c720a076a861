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

from measuring import HEADINGS, Trial, figure_cells, joint_cells, print_headings, print_row, rendered, tried

from kinetwin.scans import settings as scans
from kinetwin.videos import settings as videos

OBJECTS, NOISY = ("cabinet", "chest"), ("--clutter", "--noise-mm=2", "--size=240")
METHODS = {
    "scan": (scans.Stages, "--views=20", ["state0", "state1"]),
    "video": (videos.Stages, "--frames=50", ["video"]),
}


def ablate(method: str, scratch: Path) -> None:
    stages, option, inputs = METHODS[method]
    truths = [rendered(scratch / model, model, option, *NOISY) for model in OBJECTS]
    names = [field.name.replace("_", "-") for field in fields(stages)]
    everything = f"--also={','.join(names)}"
    rows = {"By default": [], "All stages": [everything]}
    rows |= {f"All but `{name}`": [everything, f"--without={name}"] for name in names}

    def trial(job: tuple[str, Path]) -> Trial:
        row, truth = job
        given, twin = [truth / one for one in inputs], scratch / f"{truth.name}-{list(rows).index(row)}"
        return tried(method, given, truth, twin, "--faces=10000", *rows[row], threads=1)

    print_headings(f"`{method}`", *HEADINGS)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        trials = pool.map(trial, product(rows, truths))
        for row in rows:
            own = list(islice(trials, len(truths)))
            print_row(row, *joint_cells(own), *figure_cells(own))


for name in sys.argv[1:] or METHODS:
    with tempfile.TemporaryDirectory() as folder:
        ablate(name, Path(folder))

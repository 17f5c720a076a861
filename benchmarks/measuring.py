"""Running the command as a user would. Nothing large is imported, since a child's peak memory starts at ours."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

KINETWIN = sys.executable, "-m", "kinetwin"
_MOST_AXIS_DEG, _MOST_PIVOT_SHARE = 5, 0.05


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_gb: float
    status: int
    true_joints: int
    figures: dict[str, Any]  # of `kinetwin eval`, and empty if the run failed

    @property
    def right(self) -> list[dict[str, Any]]:
        """The joints of the right type and parent that lie near the true ones."""
        return [
            joint
            for joint in self.figures.get("joints", [])
            if not joint["fault"]
            and joint["axis_deg"] < _MOST_AXIS_DEG
            and (joint["pivot_m"] or 0) < _MOST_PIVOT_SHARE * self.figures["size_m"]
        ]

    @property
    def extra(self) -> int:
        return sum(joint["fault"] == "extra" for joint in self.figures.get("joints", []))


def rendered(folder: Path, model: str, *options: str) -> Path:
    subprocess.run([*KINETWIN, "synth", model, "-o", folder, *options], check=True, capture_output=True)
    return folder


def tried(method: str, inputs: list[Path], truth: Path, twin: Path, *options: str, threads: int = 0) -> Trial:
    limits = dict.fromkeys(["NUMBA_NUM_THREADS", "OMP_NUM_THREADS"] if threads else [], str(threads))
    common = {"env": os.environ | limits, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    process = subprocess.Popen([*KINETWIN, method, *inputs, "-o", twin, *options], stdout=subprocess.DEVNULL, **common)
    _, status, usage = os.wait4(process.pid, 0)
    seconds, states = time.perf_counter() - start, json.loads((truth / "truth/twin.json").read_bytes())["states"]
    moved = sum(len({state[name] for state in states}) > 1 for name in states[0])
    figures = (
        {} if status else json.loads(subprocess.check_output([*KINETWIN, "eval", twin, truth, "--json"], **common))
    )
    return Trial(seconds, usage.ru_maxrss / 2**20, os.waitstatus_to_exitcode(status), moved, figures)


def joint_cells(trials: list[Trial]) -> list[str]:
    """How many are right, and the mean errors of those."""
    right, extra = [joint for trial in trials for joint in trial.right], sum(trial.extra for trial in trials)
    count = f"{len(right)} of {sum(trial.true_joints for trial in trials)}" + (f", {extra} extra" if extra else "")
    pivots_mm = [1000 * joint["pivot_m"] for joint in right if joint["pivot_m"] is not None]
    return [count, mean([joint["axis_deg"] for joint in right], ".3f"), mean(pivots_mm, ".2f")]


def figure_cells(trials: list[Trial]) -> list[str]:
    """Means over the runs that gave a twin."""
    columns = ("chamfer_moving_m2", 1000, ".2f"), ("f_score", 1, ".3f"), ("psnr_db", 1, ".2f")
    return [mean([scale * one.figures[key] for one in trials if one.figures], form) for key, scale, form in columns]


HEADINGS = "Joints right", "Axis (°)", "Pivot (mm)", "CD-m", "F-score", "PSNR (dB)"


def mean(values: list[float], form: str) -> str:
    return format(fmean(values), form) if values else ""


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_headings(*headings: str) -> None:
    print()
    print_row(*headings)
    print("|---" * len(headings) + "|")

"""The whole product on one of its own objects."""

from pathlib import Path

from kinetwin.evaluation.joints import JointError, compare_joints
from kinetwin.evaluation.pairing import Pairing
from kinetwin.model.preview import opening_picture
from kinetwin.model.twin import Twin
from kinetwin.outputs.staging import check_output, staged
from kinetwin.scans.pipeline import scan
from kinetwin.storage.saving import save_twin
from kinetwin.synthetic.recording import is_demo, render
from kinetwin.synthetic.settings import SynthSettings


def run_demo(folder: Path, seed: int, overwrite: bool) -> tuple[Twin, list[JointError]]:
    check_output(folder, overwrite, "demo", is_demo(folder))
    with staged(folder) as new:
        truth = render("cabinet", new, SynthSettings(seed=seed))
        twin = scan(new / "state0", new / "state1")
        save_twin(twin, new / "twin")
        opening_picture(twin).save(new / "opening.png")
    return twin, compare_joints(Pairing.of(twin, truth))

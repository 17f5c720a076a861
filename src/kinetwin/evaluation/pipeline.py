"""Every measure of a twin, and the units in which each paper gives it."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from kinetwin.errors import InputError
from kinetwin.evaluation.appearance import novel_views, psnr_db, ssim
from kinetwin.evaluation.joints import JointError, compare_joints
from kinetwin.evaluation.pairing import Pairing
from kinetwin.evaluation.shapes import chamfers_m2, end_point_error_m, f_score_and_distance
from kinetwin.evaluation.truth import read_truth
from kinetwin.storage.loading import load_twin

_VIEWS, _SIDE_PX = 20, 400


@dataclass(frozen=True)
class Evaluation:
    """In the truth's units. A figure is None if it does not apply, or was not asked for."""

    joints: list[JointError]
    size_m: float
    is_aligned: bool  # the twin was laid on the truth, with a free scale, and not taken as it stood
    chamfer_static_m2: float
    chamfer_moving_m2: float
    chamfer_whole_m2: float
    f_score: float
    distance: float  # as a share of the size
    end_point_m: float
    psnr_db: float | None = None
    ssim: float | None = None
    lpips: float | None = None
    clip_similarity: float | None = None

    @property
    def has_right_joints(self) -> bool:
        """In number, type and parent."""
        return not any(joint.fault for joint in self.joints)

    @property
    def papers(self) -> dict[str, dict[str, float]]:
        """Under the headings of each paper's tables. Joint errors are means, with the faults counted in."""
        axis_deg = self._mean("axis_deg")
        gap_m, turn_rad = self._mean("line_gap_m", "revolute"), self._mean("motion", "revolute")
        chamfers = {"CD-s": self.chamfer_static_m2, "CD-m": self.chamfer_moving_m2, "CD-w": self.chamfer_whole_m2}
        tables: dict[str, dict[str, float | None]] = {
            "ArtPro": {
                "Axis angle (°)": axis_deg,
                "Axis position (0.1 m)": gap_m and 10 * gap_m,
                "Part motion (°)": turn_rad and math.degrees(turn_rad),
                "Part motion (m)": self._mean("motion", "prismatic"),
                **{f"{name} (× 1000)": 1000 * value for name, value in chamfers.items()},
            },
            "Articulat3D": {
                "Axis (°)": axis_deg,
                "Position (cm)": gap_m and 100 * gap_m,
                **{f"{name} (× 100)": 100 * value for name, value in chamfers.items()},
                "EPE (m)": self.end_point_m,
                "PSNR (dB)": self.psnr_db,
                "SSIM": self.ssim,
                "LPIPS": self.lpips,
            },
            "FreeArt3D": {
                "Axis (rad)": axis_deg and math.radians(axis_deg),
                "Pivot (of the size)": gap_m and gap_m / self.size_m,
                "F-score": self.f_score,
                "CD (of the size)": self.distance,
                "CLIP similarity": self.clip_similarity,
            },
        }
        return {paper: {key: one for key, one in table.items() if one is not None} for paper, table in tables.items()}

    def _mean(self, error: str, joint_type: str | None = None) -> float | None:
        values = [getattr(joint, error) for joint in self.joints if joint_type in (None, joint.type)]
        return fmean(values) if values else None


def evaluate(
    twin: str | os.PathLike[str], truth: str | os.PathLike[str], *, align: bool = False, lpips: str = "", clip: str = ""
) -> Evaluation:
    """Measure a twin's folder against the truth of `kinetwin synth`, or an ArtGS or PARIS `gt` folder.

    `lpips` is a file of weights, and `clip` a model's name or folder.
    """
    found, (wanted, has_colours) = load_twin(twin), read_truth(Path(truth))
    if len(found.states) != len(wanted.states):
        raise InputError(
            f"{twin} has {len(found.states)} states and {truth} has {len(wanted.states)}: they are of other input"
        )
    if not wanted.joints or len(wanted.states) < 2:
        raise InputError(f"{truth}: no joint moves between its states")
    if (lpips or clip) and not has_colours:
        raise InputError(f"--lpips and --clip need the true colours, and {truth} holds shapes only")
    if lpips or clip:
        from kinetwin.evaluation.perceptual import ClipSimilarity, Lpips

    measures = psnr_db, ssim, Lpips(lpips) if lpips else None, ClipSimilarity(clip) if clip else None
    pairing = Pairing.of(found, wanted, align)
    # Splats are no finer than their input.
    side_px = wanted.settings["size"] if "views" in wanted.settings else _SIDE_PX
    pictures = novel_views(pairing, _VIEWS, side_px) if has_colours else None
    return Evaluation(
        compare_joints(pairing),
        wanted.size_m,
        pairing.is_aligned,
        *chamfers_m2(pairing),
        *f_score_and_distance(pairing),
        end_point_error_m(pairing),
        *(measure(*pictures) if measure and pictures else None for measure in measures),
    )

"""The options of a scan, saved with its twin."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, cast

from kinetwin.errors import InputError

if TYPE_CHECKING:
    from kinetwin.kinematics.motion import JointType


@dataclass(frozen=True)
class ScanSettings:
    seed: int = 0
    """The same input and seed give the same twin."""
    joints: str = ""
    """An optional hint: the type of every joint that moved, in any order, such as revolute,prismatic."""
    depth_unit_m: float = 0.001
    """Metres per unit of the depth images."""
    fast: bool = False
    """Geometry alone, with no Gaussian refinement. Every scan is geometric at present."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where Gaussians are refined. Geometry always runs on the CPU."""

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed}")
        if not 0 < self.depth_unit_m <= 1000:
            raise InputError(f"--depth-unit-m must be a positive number of metres, not {self.depth_unit_m}")
        if not set(self.joint_types) <= {"revolute", "prismatic"}:
            raise InputError(f"--joints takes revolute and prismatic, separated by commas, not {self.joints!r}")

    @property
    def joint_types(self) -> list["JointType"]:
        return cast("list[JointType]", self.joints.lower().replace(",", " ").split())

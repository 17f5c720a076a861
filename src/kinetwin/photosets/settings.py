"""The options for photos."""

from dataclasses import dataclass
from typing import Literal

from kinetwin.errors import InputError
from kinetwin.settings import Settings


@dataclass(frozen=True)
class Stages:
    """What can be switched off with the prior `trellis`: the ablations of FreeArt3D's Table 3."""

    sds: bool = True
    """The score distillation loss."""
    voxel_loss: bool = True
    """The loss against the decoded prediction."""
    disk: bool = True
    """Put a disk under the object, so that every state has one scale."""
    joint_start: bool = True
    """Start the joints from matches between the states. Off, they start at random."""
    joint_fit: bool = True
    """Optimise the joints with the geometry."""
    hash_grid: bool = True
    """Hold occupancy in a hash grid. Off, each voxel is a number."""
    denoising: bool = True
    """Denoise the optimised voxels."""


@dataclass(frozen=True)
class PhotoSettings(Settings):
    without: str = ""
    """Stages of --prior trellis to switch off, for an ablation: sds, voxel-loss, disk, joint-start, joint-fit,
    hash-grid, denoising."""
    prior: Literal["boxes", "trellis"] = "boxes"
    """What stands in for all that the photos do not show. Boxes need one viewpoint, and TRELLIS a GPU."""
    trellis: str = "microsoft/TRELLIS-image-large"
    """The TRELLIS model, by name or as a folder."""
    image_model: str = "facebook/dinov2-with-registers-large"
    """The DINOv2 model that TRELLIS was trained with, by name or as a folder."""
    matcher: str = ""
    """A LoFTR model for TRELLIS's start, such as zju-community/efficientloftr. By default, DINOv2 and flow match."""
    steps: int = 3000
    """The most steps of TRELLIS's optimisation."""
    checkpoint: str = ""
    """A file in which that optimisation is saved as it goes, and from which it resumes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior not in ("boxes", "trellis"):
            raise InputError(f"--prior takes boxes or trellis, not {self.prior!r}")
        if not 1 <= self.steps <= 100_000:
            raise InputError(f"--steps must be from 1 to 100000, not {self.steps}")
        if self.prior == "boxes" and len(self.joint_types) > 1:
            raise InputError("Boxes are fitted to one moving part. For more, film the object or use --prior trellis")
        for option in ("without", "matcher") if self.prior == "boxes" else ():
            if getattr(self, option):
                raise InputError(f"--{option} is for --prior trellis")

    @property
    def stages(self) -> Stages:
        return self._switched(Stages)

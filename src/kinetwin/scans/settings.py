"""The options of a scan."""

from dataclasses import dataclass

from kinetwin.settings import CaptureSettings


@dataclass(frozen=True)
class Stages:
    """The stages that can be switched, to see what each is worth."""

    over_segmentation: bool = True
    """Split moved regions into faces. Off, each connected region is one piece."""
    motion_search: bool = True
    """Search each piece's axis, angle and distance. Off, fitting starts from no motion."""
    collisions: bool = True
    """Use collision to rank motions, to correct them, and as a loss."""
    adaptation: bool = False
    """Fit Gaussians, probability fields and motions together."""
    merging: bool = False
    """Merge neighbours whose motions render the same depth."""
    last_refinement: bool = True
    """Densify and fit the Gaussians on all states."""


@dataclass(frozen=True)
class ScanSettings(CaptureSettings):
    without: str = ""
    """Stages to switch off, for an ablation: over-segmentation, motion-search, collisions, adaptation, merging,
    last-refinement."""
    also: str = ""
    """Stages of ArtPro to switch on: adaptation, merging."""

    @property
    def stages(self) -> Stages:
        return self._switched(Stages, self.also)

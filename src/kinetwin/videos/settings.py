"""The options of a video."""

from dataclasses import dataclass

from kinetwin.errors import InputError
from kinetwin.settings import CaptureSettings


@dataclass(frozen=True)
class Stages:
    """The stages that can be switched, to see what each is worth."""

    tracks: bool = True
    """Find motions in point tracks. Off, depth alone finds them."""
    blank_faces: bool = True
    """Find motions of faces that have no tracks, by their depth."""
    joint_start: bool = True
    """Start each joint from its part's path. Off, it starts upright through the part's middle."""
    alignment: bool = True
    """Adjust the joints to the depth and markings of all keyframes."""
    cameras: bool = True
    """Refine the camera's poses."""
    masks: bool = True
    """Find people, the object and its faces with SAM 2.1 and DETR."""
    weights: bool = False
    """Fit the Gaussians' weights over free motion bases."""
    kinematics: bool = False
    """Fit the Gaussians, their parts and the joints together."""
    acceleration: bool = True
    """Penalise changes in a joint's speed."""
    depth_stability: bool = True
    """Penalise moving the Gaussians along the line of sight."""
    last_refinement: bool = True
    """Densify and fit the Gaussians."""


@dataclass(frozen=True)
class VideoSettings(CaptureSettings):
    without: str = ""
    """Stages to switch off, for an ablation: tracks, blank-faces, joint-start, alignment, cameras, masks,
    weights, kinematics, acceleration, depth-stability, last-refinement."""
    tracks: str = ""
    """An .npz file of 3D tracks from a learned tracker, to use instead of following points here."""
    depth_model: str = ""
    """For a video without depth: a monocular depth network, by name or as a folder, to use instead of stereo."""
    depth: str = ""
    """For a video without depth: a folder with a depth map for each frame, in any unit, to use instead of stereo."""
    detector: str = "facebook/detr-resnet-50"
    """The DETR model that finds people, by name or as a folder."""
    also: str = ""
    """Stages of Articulat3D to switch on: weights, kinematics."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.depth and self.depth_model:
            raise InputError("Give --depth or --depth-model, not both")

    def require_fit(self, has_depth: bool) -> None:
        """Refuse the options that are for the other kind of video."""
        for option in ("depth", "depth_model") if has_depth else ("tracks", "crop", "depth_unit_m", "intrinsics"):
            if getattr(self, option):
                kind, this = ("without", "its own") if has_depth else ("with", "none")
                raise InputError(f"--{option.replace('_', '-')} is for a video {kind} depth, and this has {this}")

    @property
    def stages(self) -> Stages:
        return self._switched(Stages, self.also)

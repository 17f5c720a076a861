"""The options that every reconstruction takes. They are saved with its twin."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from kinetwin.captures.settings import ReadSettings, listed_numbers
from kinetwin.errors import InputError
from kinetwin.model.settings import SimulationSettings, require_size

if TYPE_CHECKING:
    from kinetwin.kinematics.motion import JointType

Stages = TypeVar("Stages", bound=Any)


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    """The same input and seed give the same twin."""
    joints: str = ""
    """An optional hint: the type of every joint that moved, in any order, such as revolute,prismatic."""
    fast: bool = False
    """Geometry alone, with no Gaussian refinement."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where Gaussians are refined. Geometry always runs on the CPU."""
    without: str = ""
    """Stages to switch off, for an ablation."""
    faces: int = 40_000
    """The most triangles in the visual meshes together."""
    size: float | None = None
    """The real length of the object's longest side when shut, in metres. Input without depth has no scale."""
    mass: float | None = None
    """Of the whole object, in kg. It overrules the density."""
    density: float = SimulationSettings.density
    """In kg/m³. The default is that of wood."""
    point: str = ""
    """X,Y: a pixel of the object in the first frame, from the top left. SAM 2.1 then picks the object."""
    segmenter: str = "facebook/sam2.1-hiera-tiny"
    """The SAM 2.1 model for --point and for videos, by name or as a folder."""

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise InputError(f"--seed must be 0 or more, not {self.seed}")
        if not set(self.joint_types) <= {"revolute", "prismatic"}:
            raise InputError(f"--joints takes revolute and prismatic, separated by commas, not {self.joints!r}")
        if not 1000 <= self.faces <= 2_000_000:
            raise InputError(f"--faces must be from 1000 to 2000000, not {self.faces}")
        if self.size is not None:
            require_size(self.size)
        _ = self.simulation, self.point_px, self.stages  # each checks its own

    @property
    def point_px(self) -> list[float]:
        return listed_numbers("--point", self.point, "X,Y")

    @property
    def simulation(self) -> SimulationSettings:
        return SimulationSettings(self.mass, self.density)

    @property
    def joint_types(self) -> list["JointType"]:
        return cast("list[JointType]", _listed(self.joints))

    @property
    def stages(self) -> object:
        raise NotImplementedError

    def _switched(self, stages: type[Stages], also: str = "") -> Stages:
        known, switches = [field.name.replace("_", "-") for field in fields(stages)], dict[str, bool]()
        for option, text, is_on in ("--also", also, True), ("--without", self.without, False):
            if not set(_listed(text)) <= set(known):
                raise InputError(f"{option} takes {', '.join(known)}, separated by commas, not {text!r}")
            switches |= {name.replace("-", "_"): is_on for name in _listed(text)}
        return cast(Stages, stages(**switches))


@dataclass(frozen=True)
class CaptureSettings(Settings):
    """For the methods that read captures with depth."""

    depth_unit_m: float | None = None
    """Metres per unit of the depth images, if not the format's own."""
    intrinsics: str = ""
    """FX,FY,CX,CY in pixels, for a format that holds none, such as TUM."""
    crop: str = ""
    """X0,Y0,Z0,X1,Y1,Z1: a box around the object, in the first capture's world."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.reading, self.crop_m

    @property
    def reading(self) -> ReadSettings:
        return ReadSettings(self.depth_unit_m, self.intrinsics)

    @property
    def crop_m(self) -> list[float]:
        return listed_numbers("--crop", self.crop, "X0,Y0,Z0,X1,Y1,Z1")


def _listed(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()

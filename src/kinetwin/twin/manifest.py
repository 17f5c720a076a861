"""`twin.json`."""

import json
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from kinetwin.errors import InputError
from kinetwin.kinematics.tree import Joint
from kinetwin.twin.settings import SimulationSettings

FORMAT_VERSION = 1


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or set(path) & set("\\:"):
        raise ValueError("it leads out of the twin's folder")
    return path


InnerPath = Annotated[str, AfterValidator(_inside)]
Matrix = Annotated[list[tuple[float, float, float, float]], Field(min_length=4, max_length=4)]


class _Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class PartRecord(_Record):
    """Its files are in its link's frame."""

    name: str
    link: str | None = None
    mesh: InnerPath
    texture: InnerPath | None = None
    collision: list[InnerPath] = []
    mass_kg: float | None = None


class LensRecord(_Record):
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float


class FrameRecord(LensRecord):
    image: InnerPath
    state: int = Field(ge=0)
    width: int = Field(gt=0, le=4096)
    height: int = Field(gt=0, le=4096)
    model_from_camera: Matrix


class Manifest(_Record):
    format_version: int
    world_from_model: Matrix
    is_metric: bool
    parts: list[PartRecord] = Field(min_length=1)
    splats: InnerPath | None = None
    joints: list[Joint]
    states: list[dict[str, float]]
    first_camera: LensRecord | None = None
    lighting: Matrix = [(0, 0, 0, 0)] * 4
    frames: list[FrameRecord] = []
    simulation: SimulationSettings = SimulationSettings()
    exports: list[InnerPath] = ["model.urdf"]
    assumed: list[str]
    settings: dict[str, Any]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        placed = [self.parts[0].name]
        for joint in self.joints:
            if joint.parent not in placed or joint.child in placed:
                raise ValueError(f"the joint {joint.name!r} does not hang a new part on an earlier one")
            placed.append(joint.child)
        if sorted(placed) != sorted(part.name for part in self.parts):
            raise ValueError("the parts are not those that the joints name")
        if any(frame.state >= len(self.states) for frame in self.frames):
            raise ValueError("a frame belongs to no state")
        return self

    def files(self) -> list[str]:
        """All that Kinetwin wrote in the folder."""
        paths = ["twin.json", self.splats, *self.exports, *(frame.image for frame in self.frames)]
        for part in self.parts:
            material = part.texture and part.mesh.removesuffix(".obj") + ".mtl"
            paths += [part.mesh, part.texture, material, *part.collision]
        return [path for path in paths if path]


class NewerFormatError(InputError):
    pass


def read_manifest(folder: Path) -> Manifest:
    path = folder / "twin.json"
    try:
        document = json.loads(path.read_bytes())
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path}: format version {version} needs a newer Kinetwin. This one reads {FORMAT_VERSION}"
            )
        return Manifest.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path}: not a twin's description ({'.'.join(map(str, first['loc']))}: {first['msg']})"
        ) from None
    except NewerFormatError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a twin's description ({error})") from None

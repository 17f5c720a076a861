"""`twin.json`."""

import json
import math
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from kinetwin.errors import InputError
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.tree import Joint, Vector
from kinetwin.model.settings import SimulationSettings
from kinetwin.outputs.ledger import RECORDS

FORMAT_VERSION = 1
AS_WRITTEN = f"{RECORDS}/manifest.json"  # a copy of twin.json, which shows what was changed there by hand

_FARTHEST_M = 1e4


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts or set(path) & set("\\:\0"):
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
    mass_kg: float | None = Field(None, ge=0, le=1e9)


class LensRecord(_Record):
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    fx: float = Field(gt=0)
    fy: float = Field(gt=0)
    cx: float
    cy: float

    @staticmethod
    def of(camera: Camera) -> "LensRecord":
        return LensRecord(**{name: getattr(camera, name) for name in LensRecord.model_fields})

    def camera(self, T_world_camera: np.ndarray) -> Camera:
        return Camera(self.width, self.height, self.fx, self.fy, self.cx, self.cy, T_world_camera)


class FrameRecord(LensRecord):
    image: InnerPath
    state: int = Field(ge=0)
    width: int = Field(gt=0, le=4096)
    height: int = Field(gt=0, le=4096)
    model_from_camera: Matrix
    is_cut_out: bool = False


def _sound(joint: Joint) -> Joint:
    """Return a joint as it may have been typed, with axes of unit length."""
    if joint.lower > joint.upper:
        raise ValueError(f"the lower limit of {joint.name!r} is above its upper one")
    if np.abs([*joint.origin, joint.lower, joint.upper]).max() > _FARTHEST_M:
        raise ValueError(f"the origin or a limit of {joint.name!r} is beyond {_FARTHEST_M:g}, in metres or radians")
    fit = joint.other_fit and joint.other_fit.model_copy(update={"axis": _unit(joint.other_fit.axis, joint)})
    return joint.model_copy(update={"axis": _unit(joint.axis, joint), "other_fit": fit})


def _unit(axis: Vector, joint: Joint) -> tuple[float, ...]:
    if not 1e-9 < (length := math.hypot(*axis)) < math.inf:
        raise ValueError(f"the axis of {joint.name!r} has no direction")
    return axis if math.isclose(length, 1) else tuple(value / length for value in axis)


class Manifest(_Record):
    format_version: int
    world_from_model: Matrix
    is_metric: bool
    parts: list[PartRecord] = Field(min_length=1)
    splats: InnerPath | None = None
    joints: list[Annotated[Joint, AfterValidator(_sound)]]
    states: list[dict[str, Annotated[float, Field(ge=-_FARTHEST_M, le=_FARTHEST_M)]]]
    first_camera: LensRecord | None = None
    lighting: Matrix = [(0, 0, 0, 0)] * 4
    frames: list[FrameRecord] = []
    simulation: SimulationSettings = SimulationSettings()
    exports: list[InnerPath] = ["model.urdf"]
    assumed: list[str]
    refused: list[str] = []
    settings: dict[str, Any]

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        placed = [self.parts[0].name]
        for joint in self.joints:
            if joint.parent not in placed or joint.child in placed:
                raise ValueError(
                    f"{joint.name!r} does not hang a new part on an earlier one: {joint.child!r} on {joint.parent!r}"
                )
            placed.append(joint.child)
        if sorted(placed) != sorted(part.name for part in self.parts):
            raise ValueError("the parts are not those that the joints name")
        if any(frame.state >= len(self.states) for frame in self.frames):
            raise ValueError("a frame belongs to no state")
        if odd := [name for name in (*placed, *(one.name for one in self.joints)) if not name.isprintable()]:
            raise ValueError(f"the name {odd[0]!r} is not a line of text")
        if len(names := {joint.name for joint in self.joints}) < len(self.joints):
            raise ValueError("two joints have one name")
        if unknown := {name for state in self.states for name in state} - names:
            raise ValueError(f"the states have values for {min(unknown)!r}, which is no joint")
        return self

    def inputs(self) -> list[str]:
        """Return the files that the twin is read from."""
        paths = ["twin.json", self.splats, *(frame.image for frame in self.frames)]
        paths += [path for part in self.parts for path in (part.mesh, part.texture, *part.collision)]
        return [path for path in paths if path]

    def files(self) -> list[str]:
        """Return all the files of the twin."""
        materials = [part.mesh.removesuffix(".obj") + ".mtl" for part in self.parts if part.texture]
        return [*self.inputs(), *materials, *self.exports]

    def link_origins(self) -> dict[str, Vector]:
        """Return, for each mesh and collision piece, where the frame of its file is in the model's."""
        origins = {joint.child: joint.origin for joint in self.joints}
        return {path: origins.get(part.name, (0, 0, 0)) for part in self.parts for path in (part.mesh, *part.collision)}


class NewerFormatError(InputError):
    pass


def read_manifest(folder: Path, name: str = "twin.json") -> Manifest:
    path = folder / name
    try:
        document = json.loads(path.read_bytes())
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise NewerFormatError(
                f"{path}: format version {version} needs a newer Kinetwin. This one reads {FORMAT_VERSION}"
            )
        return Manifest.model_validate_json(json.dumps(document))  # which also bounds its depth
    except ValidationError as error:
        first = error.errors()[0]
        words = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path}: not a twin's description ({': '.join(filter(None, words))})") from None
    except NewerFormatError:
        raise
    except (InputError, OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path}: not a twin's description ({error})") from None

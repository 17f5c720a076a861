"""Reading the truth: a twin, as `kinetwin synth` writes one, or the `gt` folder of the ArtGS and PARIS sets."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from kinetwin.captures.files import Location, find, open_location, require, wrappings
from kinetwin.captures.formats.mesh_files import read_pieces
from kinetwin.captures.records import Record, read_json, validated
from kinetwin.errors import InputError
from kinetwin.geometry.rigid import unit
from kinetwin.kinematics.tree import Joint, Vector
from kinetwin.model.twin import Twin
from kinetwin.storage.loading import load_twin
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.editing import merged


class _Axis(Record):
    o: Vector
    d: Vector


class _Ends(Record):
    l: float  # noqa: E741 (the file's name for the start)
    r: float


class _Motion(Record):
    type: Literal["rotate", "translate"]
    axis: _Axis
    rotate: _Ends | None = None
    translate: _Ends | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if getattr(self, self.type) is None or not any(self.axis.d):
            raise ValueError(f"needs a direction, and the two ends under {self.type!r}")
        return self

    @property
    def travel(self) -> float:
        ends: _Ends = getattr(self, self.type)
        return math.radians(ends.r - ends.l) if self.type == "rotate" else ends.r - ends.l


def read_truth(path: Path) -> tuple[Twin, bool]:
    """And whether its colours are those that the cameras saw. `path` may also be the folder above it."""
    for folder in path / "truth", path:
        if (folder / "twin.json").is_file():
            return _moving_only(load_twin(folder)), True
    for place in wrappings(open_location(path)):
        for gt in filter(None, (place, find(place, "gt"))):
            if find(gt, "trans.json"):
                return _moving_only(_read_gt(gt)), False
    raise InputError(f"{path}: holds neither the truth of `kinetwin synth`, nor a gt folder with trans.json")


def _read_gt(folder: Location) -> Twin:
    """The start state is the zero of every joint."""
    file = require(folder, "trans.json")
    entries = document.get("trans_info") if isinstance(document := read_json(file), dict) else None
    if not entries:
        raise InputError(f"{file}: holds no trans_info")
    motions = [validated(_Motion, entry, file) for entry in (entries if isinstance(entries, list) else [entries])]
    is_numbered = len(motions) > 1 or not find(folder, "start/start_dynamic_rotate.ply")
    names = [f"dynamic_{index}" for index in range(len(motions))] if is_numbered else ["dynamic"]
    parts = {
        name: Mesh.joined(read_pieces(require(folder, f"start/start_{name}_rotate.ply"))) for name in ("static", *names)
    }
    joints = [
        Joint(
            name=f"{name}_joint",
            type="revolute" if motion.type == "rotate" else "prismatic",
            parent="static",
            child=name,
            axis=tuple(unit(np.array(motion.axis.d))),
            origin=motion.axis.o,
            lower=min(motion.travel, 0),
            upper=max(motion.travel, 0),
        )
        for name, motion in zip(names, motions, strict=True)
    ]
    end = {joint.name: motion.travel for joint, motion in zip(joints, motions, strict=True)}
    return Twin(parts, joints, [dict.fromkeys(end, 0.0), end])


def _moving_only(truth: Twin) -> Twin:
    """No capture shows a joint that stayed put, so its part counts as its parent's."""
    for name in [joint.name for joint in truth.joints]:
        joint = next(joint for joint in truth.joints if joint.name == name)
        if truth.states and len({state.get(name, 0.0) for state in truth.states}) == 1:
            T = truth.poses({name: truth.states[0].get(name, 0.0)})
            posed = {part: mesh.moved(T[part]) for part, mesh in truth.parts.items()}
            joints = [one.moved(T[one.parent]) for one in truth.joints]
            truth = merged(replace(truth, parts=posed, joints=joints), joint.child, joint.parent)
    return truth

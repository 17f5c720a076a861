"""Trying a twin out in MuJoCo: does it rest, and can each joint be driven?"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinetwin.errors import InputError, needs_extra
from kinetwin.kinematics.motion import JointType
from kinetwin.kinematics.tree import Joint
from kinetwin.storage.manifest import read_manifest

with needs_extra("check"):
    import mujoco

_REST_S, _DRIVE_S = 2.0, 1.0
_MOST_DRIFT = {"revolute": np.radians(1), "prismatic": 0.002}
_LEAST_REACH = 0.95
_MOST_PENETRATION_M = 0.001  # at rest
_JAMMED_M = 0.005  # soft contacts let a strong drive push through what would stop a real one
_MOST_POSES = 8


@dataclass(frozen=True)
class JointCheck:
    name: str
    type: JointType
    drift: float  # radians or metres, the worst of the poses in which it was left
    reach: float  # the share of its range that it could be driven through
    penetration_m: float  # the deepest on the way
    obstacle: str | None  # the link that it met, with the other joints shut
    needs_others_open: bool

    @property
    def drifts(self) -> bool:
        return bool(self.drift > _MOST_DRIFT[self.type])

    @property
    def jams(self) -> bool:
        return self.reach < _LEAST_REACH


@dataclass(frozen=True)
class Check:
    penetration_m: float  # the deepest between two parts, shut or in a state that was seen
    joints: list[JointCheck]

    @property
    def passes(self) -> bool:
        return self.penetration_m <= _MOST_PENETRATION_M and not any(one.drifts or one.jams for one in self.joints)


def check(folder: str | os.PathLike[str], model: str = "model.xml") -> Check:
    """Run a twin's `model.xml` or `model.urdf` with contacts on and its base held still."""
    manifest = read_manifest(Path(folder))
    if model not in manifest.exports or not any(part.collision for part in manifest.parts):
        raise InputError(f"{folder}: has no {model} with collision shapes. `kinetwin export` writes it")
    trial, joints = _Trial(Path(folder, model)), manifest.joints
    shut, opened = {joint.name: 0.0 for joint in joints}, {joint.name: joint.upper for joint in joints}
    seen = [
        {joint.name: float(np.clip(state.get(joint.name, 0), joint.lower, joint.upper)) for joint in joints}
        for state in manifest.states[:: 1 + len(manifest.states) // _MOST_POSES]
    ]
    penetration_m = max(trial.place(values) for values in [shut, *seen])
    ajar = [{name: (value + seen[0][name]) / 2 for name, value in values.items()} for values in seen[1:]]
    # A pose that was not seen may really collide.
    drifts = [trial.drifts(values) for values in [shut, *seen, *(one for one in ajar if not trial.place(one))]]

    def checked(joint: Joint) -> JointCheck:
        reach, depth_m, obstacle = trial.drive(joint, shut)
        again = trial.drive(joint, opened) if reach < _LEAST_REACH else None
        if needs_others_open := bool(again and again[0] >= _LEAST_REACH):
            reach, depth_m, _ = again or (reach, depth_m, obstacle)
        drift = max(one[joint.name] for one in drifts)
        return JointCheck(joint.name, joint.type, drift, reach, depth_m, obstacle, needs_others_open)

    return Check(penetration_m, [checked(joint) for joint in joints])


class _Trial:
    def __init__(self, path: Path) -> None:
        try:
            spec = mujoco.MjSpec.from_file(str(path))
            spec.compiler.fusestatic = False  # so that the base keeps its name
            for element in [*spec.keys, *(one for one in spec.joints if one.type == mujoco.mjtJoint.mjJNT_FREE)]:
                spec.delete(element)
            self._model = spec.compile()
        except ValueError as error:
            raise InputError(f"{path}: MuJoCo cannot load it ({error})") from None
        # With the base fixed, MuJoCo would still skip a moving part's contacts with its own child.
        self._model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_FILTERPARENT
        self._data = mujoco.MjData(self._model)

    def place(self, values: Mapping[str, float]) -> float:
        """Returns the deepest penetration there."""
        mujoco.mj_resetData(self._model, self._data)
        for name, value in values.items():
            self._data.joint(name).qpos = value
        mujoco.mj_forward(self._model, self._data)
        return self._penetration_m()

    def drifts(self, values: Mapping[str, float]) -> dict[str, float]:
        self.place(values)
        mujoco.mj_step(self._model, self._data, nstep=round(_REST_S / self._model.opt.timestep))
        return {name: abs(float(self._data.joint(name).qpos[0]) - value) for name, value in values.items()}

    def drive(self, joint: Joint, others: Mapping[str, float]) -> tuple[float, float, str | None]:
        """Push it from one limit to the other. Returns the share reached, the penetration, and what it met."""
        self.place({**others, joint.name: joint.lower})
        model, state, span = self._model.joint(joint.name), self._data.joint(joint.name), joint.upper - joint.lower
        own_damping = float(model.damping[0])
        # A strong push against strong damping is a velocity servo that is stable at any inertia.
        state.qfrc_applied = push = 5 * model.frictionloss[0] + 10 * own_damping
        model.damping[0] = push * _DRIVE_S / span
        reach, deepest_m, obstacle = 0.0, 0.0, None
        while self._data.time < 3 * _DRIVE_S and reach < 0.995 and deepest_m < _JAMMED_M:
            mujoco.mj_step(self._model, self._data, nstep=2)
            reach = max(reach, min(float(state.qpos[0] - joint.lower) / span, 1))
            if (depth_m := self._penetration_m()) > deepest_m:
                bodies = self._model.geom_bodyid[self._data.contact.geom[self._data.contact.dist.argmin()]]
                deepest_m, obstacle = depth_m, self._model.body(bodies[int(bodies[0] == model.bodyid[0])]).name
        model.damping[0] = own_damping
        return reach, deepest_m, obstacle

    def _penetration_m(self) -> float:
        return abs(float(self._data.contact.dist.min(initial=0)))

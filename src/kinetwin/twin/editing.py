"""Correcting a twin. Each function returns a new one, and raises `InputError` if it cannot."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.kinematics.motion import OTHER_TYPE
from kinetwin.kinematics.tree import Joint, OtherFit, subtree
from kinetwin.model.names import identifiers
from kinetwin.model.settings import require_size
from kinetwin.model.twin import Twin
from kinetwin.physics.collision import with_collision_pieces
from kinetwin.surfaces.mesh import Mesh

_LONGEST_NAME = 100


def renamed(twin: Twin, old: str, new: str) -> Twin:
    """A part's name may be any line of text. A joint's is an identifier, since `states` and the URDF share it."""
    joint_names = [joint.name for joint in twin.joints]
    _require(old, [*twin.parts, *joint_names], "part or joint")
    if not new.strip() or not new.isprintable() or len(new) > _LONGEST_NAME:
        raise InputError(f"A name is one line of 1 to {_LONGEST_NAME} characters, not {new!r}")
    if new != old and new in [*twin.parts, *joint_names]:
        raise InputError(f"The name {new!r} is taken")
    if old not in twin.parts and (safe := identifiers([new])[0]) != new:
        raise InputError(f"Simulators need a plain name for a joint, such as {safe!r}, not {new!r}")

    def name(text: str) -> str:
        return new if text == old else text

    joints = [
        joint.model_copy(update={key: name(getattr(joint, key)) for key in ("name", "parent", "child")})
        for joint in twin.joints
    ]
    return replace(
        twin,
        parts={name(key): mesh for key, mesh in twin.parts.items()},
        hulls={name(key): hulls for key, hulls in twin.hulls.items()},
        simulation=replace(twin.simulation, part_masses={name(k): kg for k, kg in twin.simulation.part_masses.items()}),
        joints=joints,
        states=[{name(key): value for key, value in state.items()} for state in twin.states],
    )


def with_limits(twin: Twin, joint: str, lower: float, upper: float) -> Twin:
    """In radians or metres."""
    old = joint_named(twin, joint)
    if not (lower <= 0 <= upper and lower < upper):
        raise InputError(f"The limits of {joint} must be a range that holds 0, where a simulator starts it")
    if upper - lower > (2 * math.pi + 1e-9 if old.type == "revolute" else 10 * twin.size_m):
        raise InputError(f"The limits of {joint} span more than a turn, or ten times the object")
    return _with_joint(twin, old.model_copy(update={"lower": lower, "upper": upper}))


def with_type(twin: Twin, joint: str, joint_type: str) -> Twin:
    """The joint as the capture fits best with that type. Its limits become the range that was seen."""
    old = joint_named(twin, joint)
    _require(joint_type, OTHER_TYPE, "type")
    if joint_type == old.type:
        return twin
    if old.other_fit is None:
        raise InputError(f"This twin holds no {joint_type} fit of {joint}. Reconstruct it again, with --joints")
    fit, values = old.other_fit, [state.get(joint, 0.0) for state in twin.states]
    if len(fit.values) != len(values) or min(fit.values) == max(fit.values):
        raise InputError(f"No {joint_type} joint can make the motion of {joint}")
    changes = {
        "type": joint_type,
        "axis": fit.axis,
        "origin": fit.origin,
        "lower": min(fit.values),
        "upper": max(fit.values),
        "support": fit.support or (old.support and old.support.of_other_type()),
        "other_fit": OtherFit(axis=old.axis, origin=old.origin, values=values, support=old.support),
    }
    states = [state | {joint: value} for state, value in zip(twin.states, fit.values, strict=True)]
    return _recut(replace(_with_joint(twin, old.model_copy(update=changes)), states=states))


def merged(twin: Twin, part: str, into: str) -> Twin:
    """The part is fixed to the other as they lie when shut, and hands over those that it carries."""
    _require(into, twin.parts, "part")
    if into in _carried(twin, part):
        raise InputError(f"{part} carries {into}, or is it. Merge {into} into {part}, or name another part")
    joints = [
        joint.model_copy(update={"parent": into}) if joint.parent == part else joint
        for joint in twin.joints
        if joint.child != part
    ]
    order = [twin.base]
    for parent in order:
        order += [joint.child for joint in joints if joint.parent == parent]
    parts = twin.parts | {into: Mesh.joined([twin.parts[into], twin.parts[part]])}
    joints.sort(key=lambda joint: order.index(joint.child))
    return _regrouped(replace(twin, parts=parts), joints, {part: into})


def dropped(twin: Twin, part: str) -> Twin:
    """Without the part, and all that it carries."""
    gone = _carried(twin, part)
    return _regrouped(twin, [joint for joint in twin.joints if joint.child not in gone], {})


def resized(twin: Twin, size_m: float) -> Twin:
    """With its longest side, when shut, made `size_m`. `world_from_model` then scales it back to the input."""
    require_size(size_m)
    scale = size_m / twin.size_m
    factors = {"revolute": 1.0, "prismatic": scale}

    def scaled(joint: Joint) -> Joint:
        factor, fit = factors[joint.type], joint.other_fit
        changes: dict[str, object] = {
            "origin": _times(scale, joint.origin),
            "lower": factor * joint.lower,
            "upper": factor * joint.upper,
        }
        changes |= {"support": joint.support and joint.support.scaled(scale)}
        if fit:
            values = list(_times(factors[OTHER_TYPE[joint.type]], fit.values))
            changes["other_fit"] = fit.model_copy(
                update={
                    "origin": _times(scale, fit.origin),
                    "values": values,
                    "support": fit.support and fit.support.scaled(scale),
                }
            )
        return joint.model_copy(update=changes)

    splats = twin.splats and replace(twin.splats, means=scale * twin.splats.means, scales=scale * twin.splats.scales)
    poses = [rigid.scaled(frame.camera.T_world_camera, scale) for frame in twin.frames]
    twin = replace(
        twin,
        parts={name: replace(mesh, vertices=scale * mesh.vertices) for name, mesh in twin.parts.items()},
        joints=[scaled(joint) for joint in twin.joints],
        states=[{j.name: factors[j.type] * state.get(j.name, 0.0) for j in twin.joints} for state in twin.states],
        world_from_model=twin.world_from_model @ rigid.transform(np.eye(3) / scale),
        is_metric=True,
        splats=splats,
        frames=[
            replace(f, camera=replace(f.camera, T_world_camera=T)) for f, T in zip(twin.frames, poses, strict=True)
        ],
    )
    return _recut(twin)


def with_simulation(
    twin: Twin,
    *,
    mass: float | None = None,
    density: float | None = None,
    free_base: bool | None = None,
    pieces: int | None = None,
) -> Twin:
    """What is left out stays as it is, but a density replaces earlier masses."""
    if mass is not None and density is not None:
        raise InputError("Give --mass or --density, not both")
    old = twin.simulation
    new = replace(
        old,
        mass=old.mass if mass is None and density is None else mass,
        density=old.density if density is None else density,
        free_base=old.free_base if free_base is None else free_base,
        pieces=old.pieces if pieces is None else pieces,
        part_masses=old.part_masses if density is None else {},
    )
    twin = replace(twin, simulation=new)
    return twin if new.pieces == old.pieces else _recut(twin)


def joint_named(twin: Twin, name: str) -> Joint:
    joints = {joint.name: joint for joint in twin.joints}
    _require(name, joints, "joint")
    return joints[name]


def _require(name: str, known: Iterable[str], kind: str) -> None:
    if name not in (names := list(known)):
        raise InputError(f"There is no {kind} {name!r}. Choose from: {', '.join(names)}")


def _carried(twin: Twin, part: str) -> list[str]:
    _require(part, list(twin.parts)[1:], "moving part")
    return subtree(part, ((joint.child, joint.parent) for joint in twin.joints))


def _with_joint(twin: Twin, new: Joint) -> Twin:
    return replace(twin, joints=[new if joint.name == new.name else joint for joint in twin.joints])


def _regrouped(twin: Twin, joints: list[Joint], heirs: dict[str, str]) -> Twin:
    """With only the parts that the joints name. The splats of the others go to their heirs, or go."""
    names, splats = [twin.base, *(joint.child for joint in joints)], twin.splats
    if splats:
        numbers = np.array([names.index(own) if (own := heirs.get(name, name)) in names else -1 for name in twin.parts])
        splats = replace(splats, parts=numbers[splats.parts])[numbers[splats.parts] >= 0]
    states = [{joint.name: state.get(joint.name, 0.0) for joint in joints} for state in twin.states]
    parts = {name: twin.parts[name] for name in names}
    given_kg = twin.simulation.part_masses
    masses_kg = {
        name: sum(kg for own, kg in given_kg.items() if heirs.get(own, own) == name)
        for name in names
        if name in given_kg
    }
    simulation = replace(twin.simulation, part_masses=masses_kg)
    return _recut(replace(twin, parts=parts, joints=joints, states=states, splats=splats, simulation=simulation))


def _recut(twin: Twin) -> Twin:
    return with_collision_pieces(twin) if twin.hulls else twin


def _times(factor: float, values: Iterable[float]) -> tuple[float, ...]:
    return tuple(factor * value for value in values)

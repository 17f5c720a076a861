"""Mass and inertia from the meshes, and joints just stiff enough to stay where they are left."""

from dataclasses import dataclass

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.tree import Joint, subtree
from kinetwin.model.twin import Twin

_GRAVITY = 9.81
_SKIN_M = 0.005  # anything thicker than two of these is taken to be hollow, as a fridge's door is
_HOLD, _LEAST_FRICTION = 1.5, 0.05  # times gravity's strongest pull on the joint, and times its load
_DAMPING_S, _EFFORT, _SPEED = 0.1, 10, 3.0


@dataclass(frozen=True)
class Inertial:
    mass_kg: float
    centre: np.ndarray  # (3,) in the model's frame
    inertia: np.ndarray  # (3, 3) about the centre, kg m²


@dataclass(frozen=True)
class JointDynamics:
    """In newtons and metres, or newton metres and radians."""

    friction: float
    damping: float
    effort: float
    speed: float = _SPEED


def inertials(twin: Twin) -> dict[str, Inertial]:
    moments = {name: mesh.shell_moments() for name, mesh in twin.parts.items()}
    volumes_m3 = {
        name: float(np.clip(twin.parts[name].volume(), 0.05 * _SKIN_M * area_m2, _SKIN_M * area_m2))
        for name, (area_m2, _, _) in moments.items()
    }
    given = twin.simulation
    masses_kg = {name: given.part_masses.get(name, given.density * volume) for name, volume in volumes_m3.items()}
    scale = 1 if given.mass is None else given.mass / sum(masses_kg.values())
    return {
        # A flat part lies on the edge of what is physical, where rounding would make simulators refuse it.
        name: Inertial(kg := scale * masses_kg[name], centre, kg * (per_kg + 1e-4 * per_kg.trace() * np.eye(3)))
        for name, (_, centre, per_kg) in moments.items()
    }


def joint_dynamics(twin: Twin, joint: Joint, masses: dict[str, Inertial]) -> JointDynamics:
    """The load is the force or torque that the weight of all it carries could put on it, in any attitude."""
    carried = subtree(joint.child, ((other.child, other.parent) for other in twin.joints))
    weights_n = _GRAVITY * np.array([masses[name].mass_kg for name in carried])
    reach_m = max(rigid.length(twin.parts[name].vertices - joint.origin).max() for name in carried)
    load = float(weights_n.sum() * (reach_m if joint.type == "revolute" else 1))

    pulls = []
    for shares in np.random.default_rng(0).uniform(-0.2, 1.2, (100, len(twin.joints))).clip(0, 1):
        poses = twin.poses(
            {j.name: j.lower + s * (j.upper - j.lower) for j, s in zip(twin.joints, shares, strict=True)}
        )
        axis, pivot = (
            rigid.rotate(poses[joint.parent], np.array(joint.axis)),
            rigid.apply(poses[joint.parent], np.array(joint.origin)),
        )
        levers_m = np.array([rigid.apply(poses[name], masses[name].centre) for name in carried]) - pivot
        pulls.append(
            abs(np.cross(axis, weights_n @ levers_m)[2] if joint.type == "revolute" else weights_n.sum() * axis[2])
        )
    return JointDynamics(float(max(_HOLD * max(pulls), _LEAST_FRICTION * load)), _DAMPING_S * load, _EFFORT * load)

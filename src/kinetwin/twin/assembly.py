"""From parts found in the world to a twin: its frame, which way is shut, names and meshes."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.tree import Joint, Support
from kinetwin.surfaces.fusion import fuse
from kinetwin.twin.model import Twin


@dataclass(frozen=True)
class MovingPart:
    surfels: Surfels  # from all states, placed as in the first
    motion: JointMotion  # from the first state to the second
    support: Support


def assemble(base: Surfels, moving: list[MovingPart], spacing_m: float, up: np.ndarray) -> Twin:
    nearness = KDTree(base.points)

    def shut_at(part: MovingPart) -> tuple[Surfels, JointMotion, list[float]]:
        """The part when shut, the motion that opens it, and its value in each state. Shut is nearer the base."""
        points, motion = part.surfels.points[:: 1 + len(part.surfels) // 500], part.motion
        travel, axis = abs(motion.travel), motion.axis * np.sign(motion.travel)
        if nearness.query(points)[0].mean() <= nearness.query(rigid.apply(motion.T, points))[0].mean():
            return part.surfels, JointMotion(motion.type, axis, motion.pivot, travel), [0.0, travel]
        return part.surfels.moved(motion.T), JointMotion(motion.type, -axis, motion.pivot, travel), [travel, 0.0]

    shut = [(*shut_at(part), part.support) for part in moving]
    T_model_world = _model_frame(base, [(body, opening) for body, opening, *_ in shut], up)

    def reading_order(body: Surfels) -> tuple[int, float]:
        _, y, z = rigid.apply(T_model_world, body.points.mean(0))
        return -round(z / (8 * spacing_m)), y

    bodies, joints = {"base": base}, []
    states: list[dict[str, float]] = [{}, {}]
    for number, (body, opening, values, support) in enumerate(sorted(shut, key=lambda s: reading_order(s[0])), 1):
        name, child = f"joint_{number}", f"part_{number}"
        placed = opening.beside(body.points.mean(0)).moved(T_model_world)
        bodies[child] = body
        joints.append(
            Joint(
                name=name,
                type=placed.type,
                parent="base",
                child=child,
                axis=tuple(placed.axis),
                origin=tuple(placed.pivot),
                lower=0,
                upper=placed.travel,
                support=support,
            )
        )
        for state, value in zip(states, values, strict=True):
            state[name] = value
    meshes = parallel_map(lambda body: fuse(body.moved(T_model_world), spacing_m), bodies.values())
    return Twin(dict(zip(bodies, meshes, strict=True)), joints, states, rigid.invert(T_model_world))


def _model_frame(base: Surfels, parts: list[tuple[Surfels, JointMotion]], up: np.ndarray) -> np.ndarray:
    """T_model_world: z up, x out of the side on which the parts are, the origin under the middle of the base."""
    level = box_axes(base, up)[1:]
    centre = base.points.mean(0)
    front = np.zeros(3)
    for body, opening in parts:
        middle = body.points.mean(0)
        # A lid that starts on top swings away from the front; a door or drawer comes out of it.
        is_lid = opening.type == "revolute" and abs(opening.axis @ up) < 0.5
        front += len(body) * rigid.unit(middle - (opening.beside(middle).pivot if is_lid else centre))
        front += len(body) * (opening.axis if opening.type == "prismatic" else rigid.unit(middle - centre) * 0.5)
    x = max((*level, *-level), key=lambda direction: direction @ front)
    R = np.array([x, np.cross(up, x), up])
    low, high = np.quantile(base.points @ R.T, [0.0005, 0.9995], axis=0)
    return rigid.transform(R, -np.array([*(low + high)[:2] / 2, low[2]]))

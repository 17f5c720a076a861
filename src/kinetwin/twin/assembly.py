"""From parts found in the world to a twin: its frame, which way is shut, names and meshes."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.links import Link, link_poses
from kinetwin.kinematics.tree import Joint, OtherFit
from kinetwin.model.twin import Twin
from kinetwin.splats.record import Splats
from kinetwin.surfaces.fusion import fuse
from kinetwin.surfaces.lighting import Lighting


def assemble(
    bodies: list[Surfels],
    links: list[Link],
    spacing_m: float,
    up: np.ndarray,
    lighting: Lighting,
    splats: Splats | None,
    most_faces: int,
) -> Twin:
    """`bodies` are the parts' surfels, the base first. They and the splats lie as in the first state."""
    links = [_opening_positively(link, body, bodies[link.parent]) for link, body in zip(links, bodies[1:], strict=True)]
    shut = link_poses(links, [link.travels.min() for link in links])
    bodies = [lighting.carry(body, T) for body, T in zip(bodies, shut, strict=True)]
    T_model_world = _model_frame(bodies, links, up)
    T_model_first = [T_model_world @ T for T in shut]
    bodies = [body.moved(T_model_world) for body in bodies]

    depths = [0]
    for link in links:
        depths.append(depths[link.parent] + 1)
    centres = np.array([body.points.mean(0) for body in bodies])
    order = np.lexsort(
        np.array([centres[:, 1], -np.round(centres[:, 2] / (8 * spacing_m)), depths])
    ).tolist()  # as one reads
    names = {part: f"part_{number}" if number else "base" for number, part in enumerate(order)}

    joints: list[Joint] = []
    states: list[dict[str, float]] = [{} for _ in links[0].travels]
    for number, part in enumerate(order[1:], 1):
        link = links[part - 1]
        placed, values = (
            link.joint.moved(T_model_first[link.parent]).beside(centres[part]),
            link.travels - link.travels.min(),
        )
        joints.append(
            Joint(
                name=f"joint_{number}",
                type=placed.type,
                parent=names[link.parent],
                child=names[part],
                axis=tuple(placed.axis),
                origin=tuple(placed.pivot),
                lower=0,
                upper=values.max(),
                support=link.support.weak_if_uncertain(),
                other_fit=_other_fit(link, T_model_first[link.parent], centres[part]),
            )
        )
        for state, value in zip(states, values.tolist(), strict=True):
            state[joints[-1].name] = value
    shares = np.array([len(body) for body in bodies]) ** 0.7  # a small part has as many edges as a large one
    meshes = parallel_map(
        lambda part: fuse(bodies[part], spacing_m, int(most_faces * shares[part] / shares.sum())), order
    )
    if splats is not None:
        splats = splats.moved(np.array(shut), lighting).moved(np.array([T_model_world] * len(shut)))
        splats = replace(splats, parts=np.argsort(order)[splats.parts])
    return Twin(
        dict(zip(names.values(), meshes, strict=True)),
        joints,
        states,
        rigid.invert(T_model_world),
        splats=splats,
        lighting=lighting.moved(T_model_world),
    )


def _opening_positively(link: Link, body: Surfels, parent: Surfels) -> Link:
    """Of the two ends of its travel, a part is shut at the one nearer to its parent."""
    points, nearness = body.points[:: 1 + len(body) // 500], KDTree(parent.points)
    low, high = (nearness.query(rigid.apply(link.at(end(link.travels)).T, points))[0].mean() for end in (min, max))
    return link if low <= high else link.turned_round()


def _other_fit(link: Link, T_model_first: np.ndarray, centre: np.ndarray) -> OtherFit | None:
    """The rival, with its zero in the same state and opening the same way."""
    if link.rival is None:
        return None
    rival = link.rival if link.rival.travels @ link.travels > 0 else link.rival.turned_round()
    placed = rival.joint.moved(T_model_first).beside(centre)
    return OtherFit(
        axis=tuple(placed.axis),
        origin=tuple(placed.pivot),
        values=list(rival.travels - rival.travels.min()),
        support=rival.support,
    )


def _model_frame(bodies: list[Surfels], links: list[Link], up: np.ndarray) -> np.ndarray:
    """T_model_world: z up, x out of the side from which the parts are used, the origin under the base's middle."""
    base, front = bodies[0].points, np.zeros(3)
    for link, body in zip(links, bodies[1:], strict=True):
        middle = body.points.mean(0)
        if link.joint.type == "prismatic":
            front += len(body) * link.joint.axis
        elif middle @ up > np.quantile(base @ up, 0.95):  # a lid is hinged at the back
            front += len(body) * rigid.unit(base.mean(0) - link.joint.beside(middle).pivot)
        else:
            front += len(body) * rigid.unit(middle - base.mean(0))
    level = box_axes(bodies[0], up)[1:]
    x = max((*level, *-level), key=front.dot)
    R = np.array([x, np.cross(up, x), up])
    low, high = np.quantile(base @ R.T, [0.0005, 0.9995], axis=0)
    return rigid.transform(R, -np.array([*(low + high)[:2] / 2, low[2]]))

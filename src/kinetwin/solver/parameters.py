"""A mechanism as a vector of parameters, for Gauss-Newton."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from kinetwin.geometry.trajectories import adjoints, twisted
from kinetwin.kinematics.links import from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.tree import subtree


def freedoms(joint_type: str) -> int:
    return 4 if joint_type == "revolute" else 2


def parameter_starts(mechanism: Mechanism) -> np.ndarray:
    """A twist per camera, then per link a travel per keyframe and the changes of its axis."""
    count = len(mechanism.T_camera_base)
    return np.cumsum([0, 6 * count, *(count + freedoms(link.joint.type) for link in mechanism.links)])


def stepped(mechanism: Mechanism, step: np.ndarray) -> Mechanism:
    count, steps = len(mechanism.T_camera_base), np.split(step, parameter_starts(mechanism)[1:-1])
    links = [
        replace(link, joint=link.joint.stepped(np.r_[0, own[count:]]), travels=link.travels + own[:count])
        for link, own in zip(mechanism.links, steps[1:], strict=True)
    ]
    return replace(
        mechanism,
        T_camera_base=twisted(mechanism.T_camera_base, steps[0].reshape(-1, 6)),
        links=from_first_state(links),
    )


def effects_on(mechanism: Mechanism, part: int, starts: np.ndarray) -> sparse.csr_array:
    """(6T, parameters): the twist that each parameter gives the part, in each keyframe's camera."""
    count = len(mechanism.T_camera_base)
    columns = [sparse.eye_array(6 * count)]
    for index, link in enumerate(mechanism.links, 1):
        if part in subtree(index, ((child, one.parent) for child, one in enumerate(mechanism.links, 1))):
            twists = adjoints(mechanism.poses[link.parent]) @ link.joint.twists_at_each(link.travels)
            columns += [block_diagonal(twists[..., :1]), sparse.csr_array(twists[..., 1:].reshape(6 * count, -1))]
        else:
            columns.append(sparse.csr_array((6 * count, starts[index + 1] - starts[index])))
    return sparse.hstack(columns, format="csr")


def block_diagonal(blocks: np.ndarray) -> sparse.csr_array:
    return sparse.bsr_array((np.ascontiguousarray(blocks), np.arange(len(blocks)), np.arange(len(blocks) + 1))).tocsr()

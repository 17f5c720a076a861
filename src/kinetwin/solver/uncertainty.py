"""How sure a fitted mechanism's axes are.

The inverse Hessian alone would flatter them, since neighbouring pixels and tracks err alike. So the evidence is cut
into patches, and the spread of the changes that each patch asks for is the covariance: the sandwich estimate.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import solved
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.parameters import Free, Parameters

_HALVINGS, _FEWEST_IN_A_PATCH = 3, 3
# An error that all of a part's patches share, such as a warp of the depth, leaves no spread. On rendered captures
# the axes' errors are about so many times the sandwich's.
_SHARED_ERRORS = 2.5
_LEAST_DAMPING = 1e-9  # it only fixes what nothing else does, such as each joint's zero


def patches(points: np.ndarray) -> list[np.ndarray]:
    """Return masks of compact sets of (N, 3) points, each made by halving a larger one across its longest side."""
    sets = [np.arange(len(points))] if len(points) else []
    for _ in range(_HALVINGS):
        if not sets or len(sets[-1]) < 2 * _FEWEST_IN_A_PATCH:
            break
        heights = [points[own] @ np.linalg.eigh(np.cov(points[own].T))[1][:, -1] for own in sets]
        sets = [half for own, z in zip(sets, heights, strict=True) for half in np.array_split(own[np.argsort(z)], 2)]
    return [np.bincount(own, minlength=len(points)) > 0 for own in sets]


def with_uncertainty(
    mechanism: Mechanism, terms: Sequence[Term], free: Free, centres: Sequence[np.ndarray]
) -> Mechanism:
    """Return it with the standard deviations in each link's support. A hinge's place is judged beside its `centre`."""
    links = [replace(link, joint=link.joint.beside(at)) for link, at in zip(mechanism.links, centres, strict=True)]
    centred = replace(mechanism, links=links)
    parameters = Parameters(centred, free)
    equations, wanted = Equations(centred, parameters, terms), np.concatenate(parameters.axes)
    inverse = solved(equations, np.eye(parameters.size)[:, wanted], _LEAST_DAMPING)
    if inverse is None:
        return mechanism
    blocks = [block for term in terms for block in term.blocks(centred)]
    pulls = np.array(
        parallel_map(lambda one: Equations(centred, parameters, [one], has_hessian=False).gradient, blocks)
    )
    variances = np.zeros(parameters.size)
    variances[wanted] = np.sum((_SHARED_ERRORS * pulls @ inverse) ** 2, axis=0)
    links = [
        link.with_deviations(np.sqrt(variances[own[:2]].sum()), np.sqrt(variances[own[2:]].sum()))
        for link, own in zip(mechanism.links, parameters.axes, strict=True)
    ]
    return replace(mechanism, links=links)

"""Levenberg-Marquardt over a mechanism's cameras, lens, axes, pivots and values."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.parameters import JOINTS_ONLY, Free, Parameters

_RELIEF, _PENALTY = 5, 30  # on the damping, after a step that lowered the cost and after one that did not
_TRIES = 4  # at each step
_LEAST_GAIN = 1e-4  # of the cost, for another step to be worth it
_SLACK_SHARE = 0.1  # of the mean stiffness. It damps a parameter that has none of its own


def adjust(
    mechanism: Mechanism,
    terms: Sequence[Term],
    steps: int = 1,
    free: Free = JOINTS_ONLY,
    damping: float = 1e-6,
) -> Mechanism:
    """Return the mechanism after some steps. Each must lower the cost, if all the terms have one.

    `damping` is a share of each parameter's stiffness. A rough start wants more.
    """
    parameters, cost = Parameters(mechanism, free), total_cost(mechanism, terms)
    for _ in range(steps):
        equations = Equations(mechanism, parameters, terms)
        for _ in range(_TRIES):
            if (step := solved(equations, -equations.gradient, damping)) is not None:
                trial = parameters.stepped(mechanism, step)
                if np.isnan(cost) or (new_cost := total_cost(trial, terms)) < cost:
                    break
            damping *= _PENALTY
        else:
            break
        mechanism = trial
        if not np.isnan(cost):
            if new_cost > (1 - _LEAST_GAIN) * cost:
                break
            cost, damping = new_cost, damping / _RELIEF
    return mechanism


def total_cost(mechanism: Mechanism, terms: Sequence[Term]) -> float:
    return sum(term.cost(mechanism) for term in terms)


def solved(equations: Equations, right_side: np.ndarray, damping: float) -> np.ndarray | None:
    """Return the damped Hessian's inverse times `right_side`, or None if that takes more damping."""
    damped, stiffness = equations.hessian.copy(), equations.stiffness
    damped[np.diag_indices_from(damped)] += damping * (stiffness + _SLACK_SHARE * stiffness.mean())
    try:
        solution: np.ndarray = cho_solve(
            cho_factor(damped, overwrite_a=True, check_finite=False), right_side, check_finite=False
        )
    except LinAlgError:
        return None
    return solution if np.isfinite(solution).all() else None

"""The bound that always holds: a violation must cost more than the objective could gain by it."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import offsets
from qdsl.ir.problem import Problem
from qdsl.ir.structure import Groups

_ROUNDING = 1e-15


def optimum_bounds(problem: Problem, groups: Groups) -> tuple[float, float]:
    """The objective's lower bound, and its value at a simple feasible point or else its upper bound."""
    if not problem.pairwise and problem.objective.is_constant.all():
        constant = float(problem.objective.coef.sum())
        return constant, constant
    lowest, highest = problem.objective_bounds(problem.ranges)
    if not len(problem.unbound):
        highest = min(highest, _best_simple_point(problem, groups))
    # Beside a large constant, their difference is known only to float64's rounding of it.
    return lowest - _ROUNDING * abs(lowest), highest + _ROUNDING * abs(highest)


def _best_simple_point(problem: Problem, groups: Groups) -> float:
    """Tries every number at its lowest, nearest to 0 and at its highest, with one-hot groups filled in."""
    symbols = problem.symbols
    with np.errstate(invalid="ignore", divide="ignore"):
        zero = np.nan_to_num(np.clip(np.rint(-symbols.lower / symbols.step), 0, symbols.steps))
    index = np.stack([0 * zero, zero, symbols.steps], axis=1)
    if len(groups.rows):
        in_turn = offsets(groups.sizes)[:-1] + np.arange(len(groups.rows)) % groups.sizes
        index[groups.members.indices] = 0
        index[groups.members.indices[in_turn]] = 1
        for permutation in groups.permutations():
            index[permutation.ids] = np.eye(len(permutation.ids))[..., None]
    ids = np.flatnonzero(symbols.is_number)
    values = problem.values_at(ids, index[ids])
    feasible = ~problem.broken(values).any(axis=0)
    return float(problem.evaluate_objective(values[:, feasible]).min()) if feasible.any() else np.inf

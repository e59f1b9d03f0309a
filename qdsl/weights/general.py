"""The bound that always holds: a violation must cost more than the objective could gain by it."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, any_by, max_by, sum_by
from qdsl.ir.problem import Problem, Sense

_ROUNDING = 1e-15  # of a bound: a few of float64's last digits
_TIE = 1e-9  # of a condition's largest step: gains this near differ by rounding alone
_MAX_WORK, _MIN_STEPS, _MAX_STEPS = 2_000_000, 100, 1000  # keep the greedy search to some milliseconds


def optimum_bounds(problem: Problem) -> tuple[float, float]:
    """The objective's lower bound, and its value at a simple feasible point or else its upper bound."""
    if not problem.pairwise and problem.objective.is_constant.all():
        constant = float(problem.objective.coef.sum())
        return constant, constant
    lowest, highest = problem.objective_bounds(problem.ranges)
    if not len(problem.unbound):
        highest = min(highest, _best_simple_point(problem))
    # Beside a large constant, their difference is known only to float64's rounding of it.
    return lowest - _ROUNDING * abs(lowest), highest + _ROUNDING * abs(highest)


def _best_simple_point(problem: Problem) -> float:
    """Tries every number at its lowest, nearest to 0 and at its highest, with one-hot groups filled in."""
    symbols, analysis = problem.symbols, Analysis(problem)
    with np.errstate(invalid="ignore", divide="ignore"):
        zero = np.nan_to_num(np.clip(np.rint(-symbols.lower / symbols.step), 0, symbols.steps))
    index = np.stack([0 * zero, zero, symbols.steps], axis=1)
    if len(groups := analysis.groups):
        in_turn = groups.members.indptr[:-1] + np.arange(len(groups)) % groups.sizes
        index[groups.ids] = 0
        index[groups.ids[in_turn]] = 1
        for squares in analysis.permutations:
            index[squares.ids] = np.eye(squares.ids.shape[1])[..., None]
    ids = np.flatnonzero(symbols.is_number)
    values = problem.values_at(ids, index[ids])
    feasible = ~problem.broken(values).any(axis=0)
    if not feasible.any():
        values = problem.values_at(ids, _mended_greedily(problem)[ids, None])
        feasible = ~problem.broken(values).any(axis=0)
    return float(problem.evaluate_objective(values[:, feasible]).min()) if feasible.any() else np.inf


def _mended_greedily(problem: Problem) -> Array:
    """From every number at its lowest, the steps up that most reduce the linear conditions' violation."""
    symbols, conditions, size = problem.symbols, problem.conditions, len(problem.symbols)
    index = np.zeros(size, dtype=np.int64)
    terms = conditions.rows.only(~conditions.rows.is_constant)
    curved = any_by(terms.row[terms.ids[1:].any(axis=0) | ~symbols.is_number[terms.ids[0]]], terms.count)
    counted = ~curved & (conditions.sense != Sense.UNEQUAL)
    terms = terms.only(counted[terms.row])
    ids, stride = terms.ids[0], terms.coef * symbols.step[terms.ids[0]]
    if not 0 < len(ids) <= _MAX_WORK // _MIN_STEPS or size > _MAX_WORK // _MIN_STEPS:
        return index
    residual = conditions.rows.constants() + sum_by(terms.row, terms.coef * symbols.lower[ids], terms.count)
    unit = max_by(terms.row, np.abs(stride), terms.count)[terms.row]
    least = np.where(conditions.sense == Sense.EQUAL, -np.inf, 0.0)[terms.row]
    linear = problem.objective.only(np.count_nonzero(problem.objective.ids[1:], axis=0) == 0)
    price = sum_by(linear.ids[0], linear.coef, size) * symbols.step
    for _ in range(min(_MAX_STEPS, _MAX_WORK // len(ids))):
        before = residual[terms.row]
        gain = (np.abs(np.maximum(before, least)) - np.abs(np.maximum(before + stride, least))) / unit
        gain = np.where(index < symbols.steps, sum_by(ids, gain, size), 0.0)
        if gain.max() <= _TIE:
            break
        chosen = np.argmin(np.where(gain >= gain.max() - _TIE, price, np.inf))
        index[chosen] += 1
        residual[terms.row[ids == chosen]] += stride[ids == chosen]
    return index

"""The weights of conditions, on which feasibility rests."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.noise import RESIDUE
from qdsl.ir.arrays import Array, times
from qdsl.ir.problem import Sense
from qdsl.weights.local import Argument, repair_costs
from qdsl.weights.table import WeightTable

_MAX_BOUNDED = 100_000


def weigh_conditions(table: WeightTable) -> None:
    problem, enforcement = table.problem, table.program.enforcement
    live = enforcement.least > 0
    if not live.any():
        return
    cost, argument = _gains(table, live)
    if table.proof:
        stake = table.proof.stake[live] + table.uncertainty
        by_gap = table.proof.priced[live] | (stake < cost)
        cost, argument = np.where(by_gap, stake, cost), np.where(by_gap, Argument.DUALITY, argument)
    slots, least = np.flatnonzero(live) + 1, enforcement.least[live]
    is_free = problem.has_constant_objective and not cost.any()
    padded = cost + table.proof.margin[live] if table.proof else cost
    # With nothing to outweigh, a tabulated equality loses the scale that only a given weight needs.
    is_tabulated = enforcement.restated & (problem.conditions.sense == Sense.EQUAL)
    plain = 1 / np.where(is_tabulated[live], least, 1.0).clip(1)
    table.settle(slots, cost / least, plain if is_free else _tidy(table.above(padded) / least))
    table.rely_on(slots, argument)
    paid = times(table.condition_weights.upper, enforcement.feasible_cost)
    table.add_errors(problem.conditions.origin, paid)


def _gains(table: WeightTable, live: Array) -> tuple[Array, Array]:
    """The most that breaking each ``live`` condition can gain, and the argument that shows it."""
    problem = table.problem
    if problem.has_constant_objective and not table.proof and table.gap == table.uncertainty:
        count = np.count_nonzero(live)  # no repair could cost less
        return np.full(count, table.gap), np.full(count, Argument.GENERAL)
    repairs = repair_costs(Analysis(problem), table.program.enforcement, lambda: table.gap)
    cost, argument = repairs.cost[live] + table.uncertainty, repairs.argument[live]
    # Bounding a large objective is slow, and seldom beats a repair by single steps.
    is_large = len(problem.objective.coef) + sum(block.terms for block in problem.pairwise) > _MAX_BOUNDED
    if is_large and not table.proof and repairs.is_direct[live].all():
        return cost, argument
    is_repaired = np.isfinite(cost) & (cost <= table.gap)
    return np.minimum(cost, table.gap), np.where(is_repaired, argument, Argument.GENERAL)


def _tidy(weights: Array) -> Array:
    """Without the float noise that dividing by a decimal step leaves."""
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(weights - np.rint(weights)) <= RESIDUE * weights, np.rint(weights), weights)

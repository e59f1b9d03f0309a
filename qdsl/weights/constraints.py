"""The weights of conditions and of encodings, on which feasibility rests."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.noise import RESIDUE
from qdsl.ir.arrays import Array, times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.weights.local import Argument, repair_costs
from qdsl.weights.table import WeightTable

_MAX_BOUNDED = 100_000


def weigh_conditions(table: WeightTable) -> None:
    problem, enforcement = table.problem, table.program.enforcement
    live = enforcement.least > 0
    if not live.any():
        return
    repairs = repair_costs(Analysis(problem), live)
    cost, argument = repairs.cost[live] + table.uncertainty, repairs.argument[live]
    # Bounding a large objective is slow, and seldom beats a repair by single steps.
    is_large = problem.pairwise or len(problem.objective.coef) > _MAX_BOUNDED
    if not is_large or np.isin(argument, (Argument.GENERAL, Argument.COMPONENT)).any():
        argument = np.where(np.isfinite(cost) & (cost <= table.gap), argument, Argument.GENERAL)
        cost = np.minimum(cost, table.gap)
    slots, least = np.flatnonzero(live) + 1, enforcement.least[live]
    is_free = not problem.pairwise and problem.objective.is_constant.all() and not cost.any()
    table.settle(slots, cost / least, 1.0 if is_free else _tidy(table.above(cost) / least))
    table.rely_on(slots, argument)
    paid = times(table.condition_weights.upper, enforcement.feasible_cost)
    table.add_errors(problem.conditions.origin, paid)


def weigh_encodings(table: WeightTable) -> None:
    walls, hot = table.slots_for(Purpose.DOMAIN_WALL), table.slots_for(Purpose.ONE_HOT)
    if len(walls):
        table.settle(walls, 0.0, table.largest_term or 1.0)
        table.rely_on(walls, Argument.DOMAIN_WALL)
    if len(hot):
        cost = np.full(len(hot), max(0.0, table.optimum[1] - _lowest_energy(table)) + table.uncertainty)
        table.settle(hot, cost, table.above(cost))
        table.rely_on(hot, Argument.PATTERNS)


def _lowest_energy(table: WeightTable) -> float:
    """Over all bit patterns, where an invalid one can carry a number out of its range."""
    source = table.program.problem
    conditions = source.conditions
    written = np.where(conditions.sense == Sense.PENALTY, conditions.rows.bounds(table.box).lower, 0.0)
    rewards = times(np.minimum(written, 0.0), table.condition_weights.upper)
    return source.objective_bounds(table.box)[0] + float(rewards.sum())


def _tidy(weights: Array) -> Array:
    """Without the float noise that dividing by a decimal step leaves."""
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(weights - np.rint(weights)) <= RESIDUE * weights, np.rint(weights), weights)

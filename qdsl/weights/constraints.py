"""The weights of conditions and of encodings, on which feasibility rests."""

from __future__ import annotations

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.weights.ledger import Ledger
from qdsl.weights.local import Argument, repair_costs

_MAX_BOUNDED = 100_000


def weigh_conditions(ledger: Ledger) -> None:
    problem, enforcement = ledger.problem, ledger.program.enforcement
    live = enforcement.least > 0
    if not live.any():
        return
    repairs = repair_costs(Analysis(problem), live)
    cost, argument = repairs.cost[live] + ledger.uncertainty, repairs.argument[live]
    # Bounding a large objective is slow, and seldom beats a repair by single steps.
    is_large = problem.pairwise or len(problem.objective.coef) > _MAX_BOUNDED
    if not is_large or np.isin(argument, (Argument.GENERAL, Argument.COMPONENT)).any():
        argument = np.where(np.isfinite(cost) & (cost <= ledger.gap), argument, Argument.GENERAL)
        cost = np.minimum(cost, ledger.gap)
    slots, least = np.flatnonzero(live) + 1, enforcement.least[live]
    is_free = not problem.pairwise and problem.objective.is_constant.all() and not cost.any()
    ledger.settle(slots, cost / least, 1.0 if is_free else _tidy(ledger.above(cost) / least))
    ledger.rely_on(slots, argument)
    ledger.add_errors(
        problem.conditions.origin, times(ledger.condition_weights.upper, enforcement.feasible_cost)
    )


def weigh_encodings(ledger: Ledger) -> None:
    walls, hot = ledger.slots_for(Purpose.DOMAIN_WALL), ledger.slots_for(Purpose.ONE_HOT)
    if len(walls):
        ledger.settle(walls, 0.0, ledger.largest_term or 1.0)
        ledger.rely_on(walls, Argument.DOMAIN_WALL)
    if len(hot):
        cost = np.full(len(hot), max(0.0, ledger.optimum[1] - _lowest_energy(ledger)) + ledger.uncertainty)
        ledger.settle(hot, cost, ledger.above(cost))
        ledger.rely_on(hot, Argument.PATTERNS)


def _lowest_energy(ledger: Ledger) -> float:
    """Over all bit patterns, where an invalid one can carry a number out of its range."""
    source = ledger.program.problem
    conditions = source.conditions
    written = np.where(conditions.sense == Sense.PENALTY, conditions.rows.bounds(ledger.box).lower, 0.0)
    rewards = times(np.minimum(written, 0.0), ledger.condition_weights.upper)
    return source.objective_bounds(ledger.box)[0] + float(rewards.sum())


def _tidy(weights: Array) -> Array:
    """Without the float noise that dividing by a decimal step leaves."""
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(weights - np.rint(weights)) <= 1e-14 * weights, np.rint(weights), weights)

"""Repair arguments: a violation is no ground state if mending it costs less than its penalty."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, unique
from typing import Any

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.incidence import Components
from qdsl.ir.arrays import Array, Sparse, any_by, row_of, sum_by, times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Enforcement
from qdsl.weights.chains import Prices, move_costs
from qdsl.weights.one_hot import permutation_cost


@unique
class Argument(IntEnum):
    """Why a weight is enough."""

    GENERAL = 0
    ONE_HOT = 1
    PERMUTATION = 2
    KNAPSACK = 3
    COUNT = 4
    CHAIN = 14
    VACANCY = 15
    OPENING = 16
    IMPLIED = 17
    COMPONENT = 5
    GUARD = 6  # an atom whose value a condition reads
    PATTERNS = 7  # a one-hot encoding
    DOMAIN_WALL = 8
    DUALITY = 20


@dataclass(frozen=True)
class Repairs:
    """For each condition, the most that mending a violation costs, or infinity where no argument applies."""

    cost: Array
    argument: Array

    @property
    def is_direct(self) -> Array:
        """Where the repair breaks nothing else, and so is seldom beaten."""
        is_step = (self.argument >= Argument.ONE_HOT) & (self.argument <= Argument.COUNT)
        return np.asarray(is_step & (self.cost < np.inf))

    def offer(self, index: Array, cost: Array, argument: Argument) -> None:
        better = cost < self.cost[index]
        self.cost[index[better]] = cost[better]
        self.argument[index[better]] = argument


def repair_costs(analysis: Analysis, enforcement: Enforcement, gap: Callable[[], float]) -> Repairs:
    live = enforcement.least > 0
    repairs = _by_limits(analysis, enforcement, gap)
    if len(found := np.flatnonzero(live & ~repairs.is_direct)):
        components, symbols = analysis.components(live), analysis.problem.symbols
        # If nothing is left in place, the general bound is better.
        if len(np.unique(components.of_variable[symbols.is_number])) > 1:
            moves = times(analysis.slopes.magnitude, np.where(symbols.is_number, symbols.box.width, 0.0))
            repairs.offer(found, reset_cost(components, moves)[found], Argument.COMPONENT)
    return repairs


def _by_limits(analysis: Analysis, enforcement: Enforcement, gap: Callable[[], float]) -> Repairs:
    """Each condition takes the highest price among the sides that it states."""
    problem, sources, count = analysis.problem, analysis.limits.sources, len(enforcement)
    least = enforcement.least
    stated, rows = any_by(sources.condition, count), problem.conditions.rows
    repairs = Repairs(np.where(stated, 0.0, np.inf), np.full(count, Argument.GENERAL))
    if not stated.any():
        return repairs
    frozen = problem.beneath(rows.only(((least > 0) & ~stated)[rows.row]))
    price, argument = _prices(analysis, frozen, gap)
    source, side = np.nonzero(sources.binds)
    side += 2 * sources.limit[source]
    condition, worth = sources.condition[source], sources.worth[source]
    # A written penalty is its own value, and a table's is at least the square. The rest pay by the step.
    paid, is_written = least[condition], problem.conditions.sense[condition] == Sense.PENALTY
    with np.errstate(invalid="ignore", divide="ignore"):
        by_table = np.where(enforcement.restated[condition], np.minimum(worth / np.sqrt(paid), 1.0), 1.0)
        share = np.where(is_written, worth / paid, by_table)
    cost = price[side] / np.where(share > 0, share, 1.0)
    np.maximum.at(repairs.cost, condition, cost)
    dearest = cost == repairs.cost[condition]
    repairs.argument[stated] = Argument.IMPLIED
    repairs.argument[condition[dearest]] = argument[side[dearest]]
    return repairs


def _prices(analysis: Analysis, frozen: Array, gap: Callable[[], float]) -> tuple[Array, Array]:
    """Each side's price and its argument. A permutation that is in no other condition has one of its own."""
    limits, sides = analysis.limits, analysis.sides
    price, frozen = np.full((len(limits), 2), np.inf), frozen.copy()
    for squares in analysis.squares:
        alone = (np.bincount(sides.move >> 1, minlength=len(frozen)) == 4) & ~frozen
        if (apart := alone[squares.ids].all(axis=(1, 2))).any():
            cost = permutation_cost(analysis, squares.ids[apart], move_costs(analysis)[1::2])
            price[squares.rows[apart]], frozen[squares.ids[apart]] = cost[:, None, None], True
    argument = np.full(len(sides), Argument.PERMUTATION)
    if frozen[limits.sums.ids].all():
        return price.ravel(), argument
    found = Prices(analysis, frozen, gap)
    direct = np.where((limits.ends < np.inf).all(axis=0), Argument.COUNT, Argument.KNAPSACK)
    direct[limits.groups.rows] = Argument.ONE_HOT
    routes: list[Any] = [direct.repeat(2), Argument.CHAIN, Argument.VACANCY, Argument.OPENING]
    better = found.price < price.ravel()
    return np.minimum(found.price, price.ravel()), np.where(better, np.choose(found.route, routes), argument)


def reset_cost(components: Components, moves: Array, couplings: Sparse | None = None) -> Array:
    """For each constraint, the cost of copying its whole component from a feasible point.

    That mends every constraint in the component, and touches no other. A variable's change costs at most
    ``moves``, apart from the terms in ``couplings``, each of which changes by at most its size.
    """
    component, count = components.of_variable, sum(map(len, components))
    cost = sum_by(component, moves, count)
    if couplings is not None:
        first, second, sizes = component[row_of(couplings)], component[couplings.indices], abs(couplings.data)
        cost += sum_by(first, sizes, count) + sum_by(second, sizes * (first != second), count)
    return np.asarray(cost[components.of_constraint])

"""Repair arguments: a violation is no ground state if mending it costs less than its penalty."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import unique

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.incidence import Components
from qdsl.ir.arrays import Array, Sparse, any_by, row_of, sum_by, times
from qdsl.ir.problem import Sense
from qdsl.ir.program import Enforcement
from qdsl.ir.tags import Tag
from qdsl.weights.chains import Prices, Route, move_costs
from qdsl.weights.one_hot import permutation_cost


@unique
class Argument(Tag):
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
    """``gap`` gives the most by which the optimum can exceed the objective's lower bound."""
    live = enforcement.least > 0
    repairs = _by_limits(analysis, enforcement, gap)
    if len(found := np.flatnonzero(live & ~repairs.is_direct)):
        symbols = analysis.problem.symbols
        moves = times(analysis.slopes.magnitude, np.where(symbols.is_number, symbols.box.width, 0.0))
        # A reset that costs anything costs a whole move, which an opening seldom exceeds.
        is_dear = repairs.cost[found].max() > moves[moves > 0].min(initial=np.finfo(float).max)
        if is_dear and not _one_joins_all(analysis, live):
            components = analysis.components(live)
            # If nothing is left in place, the general bound is better.
            if len(np.unique(components.of_variable[symbols.is_number])) > 1:
                repairs.offer(found, reset_cost(components, moves)[found], Argument.COMPONENT)
    return repairs


def _one_joins_all(analysis: Analysis, live: Array) -> bool:
    """Whether a single condition has every variable, so that there are no components to find."""
    rows, is_number = analysis.problem.conditions.rows, analysis.problem.symbols.is_number
    longest = (rows.lengths * live).argmax()
    return bool(any_by(rows.ids[:, rows.row == longest], len(is_number))[is_number].all())


def _by_limits(analysis: Analysis, enforcement: Enforcement, gap: Callable[[], float]) -> Repairs:
    """Each condition takes the highest price among the sides that it states."""
    problem, sources, count = analysis.problem, analysis.limits.sources, len(enforcement)
    stated, rows = any_by(sources.condition, count), problem.conditions.rows
    repairs = Repairs(np.where(stated, 0.0, np.inf), np.full(count, Argument.GENERAL))
    if not stated.any():
        return repairs
    frozen = problem.beneath(rows.only(((enforcement.least > 0) & ~stated)[rows.row]))
    price, argument = _prices(analysis, frozen, gap)
    source, side = np.nonzero(sources.binds)
    side += 2 * sources.limit[source]
    condition, cost = sources.condition[source], price[side]
    if len(parts := np.flatnonzero(sources.worth[source] > 0)):
        worth = sources.worth[source[parts]]
        cost[parts] /= _shares(analysis, enforcement, condition[parts], side[parts], worth)
    np.maximum.at(repairs.cost, condition, cost)
    dearest = cost == repairs.cost[condition]
    repairs.argument[stated] = Argument.IMPLIED
    repairs.argument[condition[dearest]] = argument[side[dearest]]
    return repairs


def _shares(
    analysis: Analysis, enforcement: Enforcement, condition: Array, side: Array, worth: Array
) -> Array:
    """Where a condition is a sum of parts, how much of its least penalty a step in each surely pays."""
    sides, least = analysis.sides, enforcement.least[condition]
    least = np.where(least > 0, least, 1.0)
    # A written penalty is its own value, and any other pays its least for each step of its grid...
    is_written = analysis.problem.conditions.sense[condition] == Sense.PENALTY
    share = np.where(is_written, worth / least, np.minimum(worth / np.sqrt(least), 1.0))
    # ...unless it was found from a truth table, and may charge no more for all its steps than for one.
    steps = np.where(sides.whole[side], np.ceil(sides.excess[side] / sides.finest[side]), np.inf)
    flat = 1 / sum_by(condition, steps, len(enforcement))[condition]
    return np.where(enforcement.restated[condition], flat, share).clip(np.finfo(float).tiny)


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
    routes = np.array([Argument.GENERAL, Argument.CHAIN, Argument.VACANCY, Argument.OPENING])
    by_route = np.where(found.route == Route.STEP, direct.repeat(2), routes[found.route])
    better = found.price < price.ravel()
    return np.where(better, found.price, price.ravel()), np.where(better, by_route, argument)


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

"""Repair arguments: a violation is no ground state if mending it costs less than its penalty.

Each applies only where the repair cannot break another condition.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.incidence import Components
from qdsl.ir.arrays import Array, Sparse, is_whole, max_by, offsets, row_of, sum_by, times
from qdsl.ir.problem import Sense
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.weights.one_hot import permutation_cost, step_cost


class Argument(IntEnum):
    """Why a weight is enough."""

    GENERAL = 0
    ONE_HOT = 1
    PERMUTATION = 2
    KNAPSACK = 3
    COUNT = 4
    COMPONENT = 5
    GUARD = 6  # an atom whose value a condition reads
    PATTERNS = 7  # a one-hot encoding
    DOMAIN_WALL = 8


@dataclass(frozen=True)
class Repairs:
    """For each condition, the most that mending a violation costs, or infinity where no argument applies."""

    cost: Array
    argument: Array

    def offer(self, index: Array, cost: Array, argument: Argument) -> None:
        better = cost < self.cost[index]
        self.cost[index[better]] = cost[better]
        self.argument[index[better]] = argument


def repair_costs(analysis: Analysis, live: Array) -> Repairs:
    """``live`` marks the conditions that have a penalty."""
    repairs = Repairs(np.full(len(live), np.inf), np.full(len(live), Argument.GENERAL))
    _, uses, knapsacks, counts = analysis.incidence(live)
    if len(analysis.groups) and len(disjoint := analysis.groups.within(uses == 1)):
        repairs.offer(disjoint.rows, step_cost(analysis, disjoint), Argument.ONE_HOT)
    for squares in analysis.permutations:
        if (apart := (uses[squares.ids] == 2).all(axis=(1, 2))).any():
            cost = permutation_cost(analysis, squares.ids[apart]).repeat(squares.rows.shape[1])
            repairs.offer(squares.rows[apart].ravel(), cost, Argument.PERMUTATION)

    constants = analysis.problem.conditions.rows.constants()
    counts = counts.only(np.isinf(repairs.cost)[counts.row])
    if len(found := np.flatnonzero(knapsacks.lengths)):
        repairs.offer(found, _dropping(analysis, knapsacks, constants)[found], Argument.KNAPSACK)
    if len(found := np.flatnonzero(counts.lengths)):
        cost = np.maximum(_dropping(analysis, counts, constants), _dropping(analysis, -counts, -constants))
        repairs.offer(found, cost[found], Argument.COUNT)
    if len(found := np.flatnonzero(live & np.isinf(repairs.cost))):
        components, symbols = analysis.components(live), analysis.problem.symbols
        # If nothing is left in place, the general bound is better.
        if len(np.unique(components.of_variable[symbols.is_number])) > 1:
            moves = times(analysis.slopes.magnitude, np.where(symbols.is_number, symbols.box.width, 0.0))
            repairs.offer(found, reset_cost(components, moves)[found], Argument.COMPONENT)
    return repairs


def _dropping(analysis: Analysis, rows: Rows, constants: Array) -> Array:
    """The cost of one step towards ``rows + constants <= 0``.

    The dearest items fit by themselves, so an overfull set holds one from the first misfit on.
    """
    ids, symbols, conditions = rows.ids[0], analysis.problem.symbols, analysis.problem.conditions
    cost = (analysis.slopes[ids] * (-np.sign(rows.coef) * symbols.step[ids])).upper
    room = -rows.bounds(symbols.box).lower - constants
    room += np.where(conditions.sense == Sense.BELOW, -1.0, 0.5) * conditions.tolerance
    order = np.lexsort((-cost, rows.row))
    row, size = rows.row[order], (np.abs(rows.coef) * symbols.box.width[ids])[order]
    running = np.cumsum(size)
    filled = running - (running - size)[offsets(rows.lengths)[row]]
    filled += ROUNDING * running * (not is_whole(size).all())
    overfull = np.where(conditions.sense[row] == Sense.BELOW, filled >= room[row], filled > room[row])
    return max_by(row[overfull], cost[order][overfull], rows.count)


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

"""Repair arguments: a violation is no ground state if mending it costs less than its penalty.

Each applies only where the repair cannot break another condition.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl.analysis.groups import Groups, Permutations
from qdsl.ir.arrays import Array, any_by, is_whole, max_by, min_by, offsets, sum_by, times
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Role
from qdsl.weights.costs import Costs, Exclusive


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

    def offer(self, index: Array, cost: Array | float, argument: Argument) -> None:
        better = cost < self.cost[index]
        self.cost[index[better]] = np.broadcast_to(cost, len(index))[better]
        self.argument[index[better]] = argument


def repair_costs(problem: Problem, groups: Groups, live: Array) -> Repairs:
    """``live`` marks the conditions that have a penalty."""
    repairs = Repairs(np.full(len(live), np.inf), np.full(len(live), Argument.GENERAL))
    links, costs = _Links(problem, live), Costs(problem)
    disjoint = groups.take(groups.within(links.uses == 1))
    if len(disjoint.rows):
        repairs.offer(disjoint.rows, _one_hot(costs, disjoint), Argument.ONE_HOT)
    for squares in groups.take(groups.within(links.uses == 2)).permutations():
        cost = np.repeat(_permutations(costs, squares), squares.rows.shape[1])
        repairs.offer(squares.rows.ravel(), cost, Argument.PERMUTATION)

    constants = problem.conditions.rows.constants()
    knapsacks, counts = links.knapsacks(), links.counts(np.isinf(repairs.cost))
    if len(found := np.flatnonzero(knapsacks.lengths)):
        repairs.offer(found, _dropping(costs, knapsacks, constants)[found], Argument.KNAPSACK)
    if len(found := np.flatnonzero(counts.lengths)):
        cost = np.maximum(_dropping(costs, counts, constants), _dropping(costs, -counts, -constants))
        repairs.offer(found, cost[found], Argument.COUNT)
    if len(found := np.flatnonzero(live & np.isinf(repairs.cost))):
        repairs.offer(found, _resetting(costs, links.rows)[found], Argument.COMPONENT)
    return repairs


class _Links:
    """How the live conditions share variables."""

    def __init__(self, problem: Problem, live: Array) -> None:
        self.problem, self.size, rows = problem, len(problem.symbols), problem.conditions.rows
        self.rows = rows = rows.only(live[rows.row] & ~rows.is_constant)
        is_linear = problem.symbols.is_number[rows.ids[0]] & ~rows.ids[1:].any(axis=0)
        self.linear = _rows_where_all(rows, is_linear)
        self.entangled = problem.beneath(rows.only(self.linear.lengths[rows.row] == 0))

    @cached_property
    def uses(self) -> Array:
        """How many conditions each variable is in, or −1 if any of them is not linear."""
        return np.where(self.entangled, -1, np.bincount(self.linear.ids[0], minlength=self.size))

    def knapsacks(self) -> Rows:
        """The linear inequalities whose variables push the same way in every condition that they are in."""
        linear, ids = self.linear, self.linear.ids[0]
        ordered = np.isin(self.problem.conditions.sense, (Sense.AT_MOST, Sense.BELOW))[linear.row]
        both_ways = any_by(ids[linear.coef > 0], self.size) & any_by(ids[linear.coef < 0], self.size)
        unsafe = self.entangled | both_ways | any_by(ids[~ordered], self.size)
        return _rows_where_all(linear, ~unsafe[ids])

    def counts(self, wanted: Array) -> Rows:
        """The wanted equalities that share no variable, and that every variable's step moves equally."""
        linear, ids = self.linear, self.linear.ids[0]
        stride = np.abs(linear.coef) * self.problem.symbols.step[ids]
        even = stride >= (1 - 1e-12) * max_by(linear.row, stride, linear.count)[linear.row]
        wanted = wanted & (self.problem.conditions.sense == Sense.EQUAL)
        return _rows_where_all(linear, even & (self.uses[ids] == 1) & wanted[linear.row])


def _rows_where_all(rows: Rows, fits: Array) -> Rows:
    """With every row emptied in which some monomial does not fit."""
    return rows.only(~any_by(rows.row[~fits], rows.count)[rows.row])


def _one_hot(costs: Costs, groups: Groups) -> Array:
    """A crowded group drops the cheaper of two members; an empty one takes the cheapest."""
    members, count = groups.members.indices, len(groups.rows)
    group, ends = np.repeat(np.arange(count), groups.sizes), offsets(groups.sizes)[1:]
    removals = -costs.slopes.lower[members]
    second_dearest = removals[np.lexsort((removals, group))][np.maximum(ends - 2, 0)]
    removal = np.where(groups.sizes > 1, np.maximum(second_dearest, 0.0), 0.0)
    exclusive = Exclusive.of(members, group, 0, costs.size)
    singles = costs.insertion(Rows.of(members).matrix(costs.size), exclusive)
    cheapest, mean = min_by(group, singles, count), costs.insertion(groups.members, exclusive)
    return np.asarray(np.maximum(removal, np.minimum(cheapest, mean)))


def _permutations(costs: Costs, squares: Permutations) -> Array:
    """Each insertion closes two open lines, and at most two removals were needed to open them."""
    count, side, _ = squares.ids.shape
    cells, line = squares.ids.ravel(), np.arange(squares.ids.size) // side
    singles = Rows.of(cells).matrix(costs.size)

    def insertion(ids: Array) -> Array:
        lines = Exclusive.of(ids.ravel(), line, line // side, costs.size)
        return np.asarray(costs.insertion(singles, lines).reshape(count, -1).max(axis=1))

    removal = -costs.slopes.lower[cells].reshape(count, -1).min(axis=1)
    cheaper = np.minimum(insertion(squares.ids), insertion(squares.ids.swapaxes(1, 2)))
    return np.asarray(np.maximum(removal, 0.0) + np.maximum(cheaper, 0.0) / 2)


def _dropping(costs: Costs, rows: Rows, constants: Array) -> Array:
    """The cost of one step towards ``rows + constants <= 0``.

    The dearest items fit by themselves, so an overfull set holds one from the first misfit on.
    """
    ids, symbols, conditions = rows.ids[0], costs.problem.symbols, costs.problem.conditions
    cost = (costs.slopes[ids] * (-np.sign(rows.coef) * symbols.step[ids])).upper
    room = -rows.bounds(symbols.box).lower - constants
    room += np.where(conditions.sense == Sense.BELOW, -1.0, 0.5) * conditions.tolerance
    order = np.lexsort((-cost, rows.row))
    row, size = rows.row[order], (np.abs(rows.coef) * symbols.box.width[ids])[order]
    running = np.cumsum(size)
    filled = running - (running - size)[offsets(rows.lengths)[row]]
    filled += ROUNDING * running * (not is_whole(size).all())
    overfull = np.where(conditions.sense[row] == Sense.BELOW, filled >= room[row], filled > room[row])
    return max_by(row[overfull], cost[order][overfull], rows.count)


def _resetting(costs: Costs, rows: Rows) -> Array:
    """The cost of copying, from a feasible point, all the variables that conditions tie to each row's."""
    problem, size, symbols = costs.problem, costs.size, costs.problem.symbols
    ties = symbols.is_number | (symbols.role == Role.ATOM)
    used = problem.beneath(rows)
    readers = [(size + np.arange(rows.count), rows)]
    readers += [
        (node.uses.ids, arg.only(used[node.uses.ids][arg.row])) for node in problem.nodes for arg in node.args
    ]
    edges = np.hstack([np.stack([vertex[each.row], ids]) for vertex, each in readers for ids in each.ids])
    edges = edges[:, ties[edges[1]]]
    graph = sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(size + rows.count,) * 2)
    count, component = connected_components(graph, directed=False)
    variables = np.flatnonzero(symbols.is_number)
    if len(np.unique(component[variables])) <= 1:  # nothing is left in place, so the general bound is better
        return np.full(rows.count, np.inf)
    moves = times(costs.slopes[variables].magnitude, symbols.box.width[variables])
    return np.asarray(sum_by(component[variables], moves, count)[component[size:]])

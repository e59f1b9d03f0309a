"""Repair arguments: a violation is no ground state if mending it costs less than its penalty.

Each applies only where the repair cannot break another condition.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, any_by, max_by, offsets
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.structure import Groups
from qdsl.weights.costs import Costs


class Argument(IntEnum):
    """Why a weight is enough."""

    GENERAL = 0
    ONE_HOT = 1
    PERMUTATION = 2
    KNAPSACK = 3


@dataclass(frozen=True)
class Repairs:
    """For each condition, the most that mending a violation costs, or infinity where no argument applies."""

    cost: Array
    argument: Array


def repair_costs(problem: Problem, groups: Groups, live: Array) -> Repairs:
    conditions, size = problem.conditions, len(problem.symbols)
    repairs = Repairs(np.full(len(conditions), np.inf), np.full(len(conditions), Argument.GENERAL))
    rows = conditions.rows.only(live[conditions.rows.row] & ~conditions.rows.is_constant)
    curved = rows.ids[1:].any(axis=0) | ~problem.symbols.is_number[rows.ids[0]]
    linear = rows.only(~any_by(rows.row[curved], rows.count)[rows.row])
    entangled = problem.beneath(rows.only(any_by(rows.row[curved], rows.count)[rows.row]))
    uses = np.where(entangled, -1, np.bincount(linear.ids[0], minlength=size))

    disjoint = groups.take(groups.within(uses == 1))
    permutations = groups.take(groups.within(uses == 2)).permutations()
    limits = _knapsack_rows(problem, linear, entangled)
    if not (len(disjoint.rows) or permutations or len(limits.coef)):
        return repairs
    costs = Costs(problem)

    if len(disjoint.rows):
        repairs.cost[disjoint.rows] = _one_hot(costs, disjoint)
        repairs.argument[disjoint.rows] = Argument.ONE_HOT
    for permutation in permutations:
        cells, side = permutation.ids.ravel(), len(permutation.ids)
        singles = Rows.of(cells).matrix(size)
        lines = (
            Groups(
                permutation.rows[:side],
                Rows(side, np.repeat(np.arange(side), side), ids.reshape(1, -1), np.ones(side**2)).matrix(
                    size
                ),
            )
            for ids in (permutation.ids, permutation.ids.T)
        )
        insertion = min(costs.insertion(singles, each).max() for each in lines)
        repairs.cost[permutation.rows] = max(0.0, -costs.slopes.lower[cells].min()) + max(0.0, insertion) / 2
        repairs.argument[permutation.rows] = Argument.PERMUTATION
    if len(limits.coef):
        found = np.flatnonzero(limits.lengths)
        repairs.cost[found] = _knapsack(costs, limits)[found]
        repairs.argument[found] = Argument.KNAPSACK
    return repairs


def _one_hot(costs: Costs, groups: Groups) -> Array:
    """A crowded group drops the cheaper of two members; an empty one takes the cheapest."""
    members, count = groups.members.indices, len(groups.rows)
    group, ends = np.repeat(np.arange(count), groups.sizes), offsets(groups.sizes)[1:]
    removal = -costs.slopes.lower[members]
    second = np.where(groups.sizes > 1, removal[np.lexsort((removal, group))][np.maximum(ends - 2, 0)], 0.0)
    singles = sparse.csr_array(Rows.of(members).matrix(costs.size))
    cheapest = -max_by(group, -costs.insertion(singles, groups), count, -np.inf)
    return np.asarray(
        np.maximum(np.maximum(second, 0.0), np.minimum(cheapest, costs.insertion(groups.members, groups)))
    )


def _knapsack_rows(problem: Problem, linear: Rows, entangled: Array) -> Rows:
    """The linear inequalities whose variables push the same way in every condition that they are in."""
    ids, size = linear.ids[0], len(entangled)
    ordered = np.isin(problem.conditions.sense, (Sense.AT_MOST, Sense.BELOW))[linear.row]
    both_ways = any_by(ids[linear.coef > 0], size) & any_by(ids[linear.coef < 0], size)
    unsafe = entangled | both_ways | any_by(ids[~ordered], size)
    return linear.only(~any_by(linear.row[unsafe[ids]], linear.count)[linear.row])


def _knapsack(costs: Costs, rows: Rows) -> Array:
    """The dearest items fit by themselves, so an overfull set holds one from the first misfit on."""
    problem, ids = costs.problem, rows.ids[0]
    symbols, conditions = problem.symbols, problem.conditions
    cost = (costs.slopes[ids] * (-np.sign(rows.coef) * symbols.step[ids])).upper
    room = -rows.bounds(symbols.box).lower - conditions.rows.constants()
    room += np.where(conditions.sense == Sense.BELOW, -1.0, 0.5) * conditions.tolerance
    order = np.lexsort((-cost, rows.row))
    row, size = rows.row[order], (np.abs(rows.coef) * symbols.box.width[ids])[order]
    running = np.cumsum(size)
    filled = running - (running - size)[offsets(rows.lengths)[row]]
    overfull = filled + 4e-16 * running * (size != np.rint(size)).any() > room[row]
    return max_by(row[overfull], cost[order][overfull], rows.count)

"""What it costs to mend one-hot groups, apart from the other constraints that their bits are in.

An empty group takes a member, at the cost that ``Insertion`` bounds. A crowded one is mended in two ways.

- *One step at a time*, for any objective under the penalty w · (t − 1)², where t members are set. Any step
  towards t = 1 saves at least w, so w need only exceed the cost of one step. Crowded groups go first.
- *All groups at once*, for a QUBO under the penalty reward · (1 − t) + coupling · t(t − 1)/2. An empty group
  takes a member at random and a crowded one keeps one of its own, so a penalty need only exceed its group's
  share of the mean cost. That share is bounded for each t, which lets the two figures be chosen apart.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.groups import Groups, numbered_pairs
from qdsl.ir.arrays import Array, Sparse, max_by, min_by, sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import Rows
from qdsl.weights.insertion import Insertion

_MANY = 100_000  # couplings
_SUMMED_NOISE = 1e-11  # of the largest linear term: what float64 can lose in a sum over all the groups


def filling_costs(analysis: Analysis) -> tuple[Array, Array]:
    """What it costs to set each member of an empty group, and the mean over each group's members."""
    groups = analysis.limits.disjoint
    gradient = analysis.gradient.in_bits(groups.ids, analysis.limits.flipped)
    insertion = Insertion(groups.ids, groups.owner, 0, gradient.box)
    singles = insertion.of_objective(Rows.of(groups.ids).matrix(groups.members.shape[1]), gradient)
    return singles, insertion.of_objective(groups.members, gradient)


def permutation_cost(analysis: Analysis, squares: Array, clearing: Array) -> Array:
    """Each insertion closes two open lines, and at most two removals were needed to open them."""
    removal, insertion = clearing[squares].max(axis=(1, 2)), analysis.of_whole(_closing_cost, squares)
    return np.asarray(np.maximum(removal, 0.0) + np.maximum(insertion, 0.0) / 2)


def _closing_cost(analysis: Analysis, squares: Array) -> Array:
    """Each square's dearest insertion, with its rows or its columns as the groups, whichever gives less."""
    (count, side, _), size = squares.shape, len(analysis.problem.symbols)
    gradient = analysis.gradient.in_bits(squares.ravel(), analysis.limits.flipped)
    line = np.arange(squares.size) // side
    ways = [
        Insertion(ids.ravel(), line, line // side, gradient.box) for ids in (squares, squares.swapaxes(1, 2))
    ]

    def dearest(way: Insertion, cells: Array) -> Array:
        costs = way.of_objective(Rows.of(cells.ravel()).matrix(size), gradient)
        return np.asarray(costs.reshape(count, -1).max(axis=1))

    if gradient.blocks or gradient.couplings.nnz < _MANY:
        return np.asarray(np.minimum(*(dearest(way, squares) for way in ways)))
    # One cell often rules a way out, as in a tour.
    corners = np.array([dearest(way, squares[:, 0, 0]) for way in ways])
    other = int(corners.sum(axis=1).argmax())
    cost = dearest(ways[1 - other], squares)
    return cost if (cost <= corners[other]).all() else np.minimum(cost, dearest(ways[other], squares))


@dataclass(frozen=True, eq=False)
class RepairCost:
    """Each group's share, when all are mended at once. With t members set it is at most ``empty`` for t = 0,
    and ``linear · (t − 1) + square · (t² − 1) / 2`` for t > 1.
    """

    empty: Array
    linear: Array
    square: Array

    @staticmethod
    def of_qubo(groups: Groups, linear: Array, upper: Sparse, coupled: Array | bool = False) -> RepairCost:
        """It has no coupling inside a group. The ``coupled`` groups have further terms elsewhere."""
        count, size, group = len(groups), len(linear), groups.of_variable
        if not count:
            return RepairCost(*np.zeros((3, 0)))
        at = np.flatnonzero(upper.data < 0)
        u, v, saving = np.searchsorted(upper.indptr, at, "right") - 1, upper.indices[at], -upper.data[at]
        low = linear - sum_by(u, saving * (group[v] < 0), size) - sum_by(v, saving * (group[u] < 0), size)
        removal = max_by(groups.owner, -low[groups.ids], count, -np.inf)
        # Two groups give up t·t′ − 1 couplings, which is at most (t² − 1)/2 + (t′² − 1)/2.
        between = (group[u] >= 0) & (group[v] >= 0)
        first, second, pair = numbered_pairs(group[u[between]], group[v[between]], count)
        most = max_by(pair, saving[between], len(first))
        square = sum_by(first, most, count) + sum_by(second, most, count)

        rising, ones = upper.maximum(0) if len(at) else upper, np.ones(size)
        insertion = Insertion(groups.ids, groups.owner, 0, Interval(0 * ones, ones))
        mean = insertion.of_triangle(groups.members, groups.members @ linear, rising)
        touched = rising @ ones + ones @ rising + np.bincount(np.append(u, v), minlength=size)
        alone = (groups.members @ touched == 0) & np.logical_not(coupled)  # it may take its cheapest member
        return RepairCost(np.where(alone, -removal, mean), removal, square)

    @staticmethod
    def of_matches(labels: int, rising: Array, falling: Array, rewards: Array) -> RepairCost:
        """From each group's total cost and total gain for taking another's label, and its total of rewards
        for taking a different one, which only groups of three may have.
        """
        # A reward's share is −1/3 for an empty group, 1 for two members (keep the label after the missing
        # one) and 8/3 for three (keep any).
        return RepairCost(rising / labels - rewards / 3, falling, 2 * rewards / 3)

    def __add__(self, other: RepairCost) -> RepairCost:
        return RepairCost(self.empty + other.empty, self.linear + other.linear, self.square + other.square)

    def least_coupling(self, reward: Array | float, sizes: Array) -> Array:
        """What the coupling must exceed, beside a reward that exceeds ``empty``."""
        # Divided by t − 1 both sides are linear in t, so the two ends decide.
        ends = [(2 * (reward + self.linear) + self.square * (t + 1)) / t for t in (2, sizes)]
        return np.asarray(np.maximum(*ends))

    def most_reward(self, coupling: Array, sizes: Array) -> Array:
        """The same inequality, solved for the reward."""
        ends = [(coupling * t - self.square * (t + 1)) / 2 - self.linear for t in (2, sizes)]
        return np.asarray(np.minimum(*ends))


def stay_one_hot(groups: Groups, linear: Array, upper: Sparse) -> bool:
    """Whether it is proven for a whole QUBO, penalties included. It overwrites couplings inside groups."""
    inside, sizes = np.flatnonzero(groups.joins(upper)), groups.sizes
    group = groups.of_variable[upper.indices[inside]]
    coupling = min_by(group, upper.data[inside], len(groups))
    full = np.bincount(group, minlength=len(groups)) == sizes * (sizes - 1) // 2
    upper.data[inside] = 0.0
    cost, margin = RepairCost.of_qubo(groups, linear, upper), _SUMMED_NOISE * np.abs(linear[groups.ids]).max()
    return bool((full & (coupling > cost.least_coupling(0.0, sizes) + margin) & (cost.empty < -margin)).all())

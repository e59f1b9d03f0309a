"""Prices for the covers and one-hot groups of which every member may break a side that has no price.

They are filled last, when all other sides hold. That leaves room for some member, by one of two arguments.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from qdsl.analysis.noise import SAME_RATIO
from qdsl.analysis.sides import Sides
from qdsl.ir.arrays import Array, Sparse, any_by, max_by, min_by, row_of, run_starts, sum_by

_MAX_WORK, _WORK_PER_ENTRY = 200_000, 4  # beyond both, counting vacancies would slow compiling
_NEARLY = 1e-9  # of a member: a count of blocked ones is a sum of fractions


class Covers:
    """The ``waiting`` sides, with the ``costs`` of the moves and the ``tolls`` of the sides' entries.

    Each member of each has a ``cover`` and the ``move`` that sets it. Setting member ``member[k]`` adds to
    the load of the side that has the entry ``entry[k]``. Prices are returned for all sides.
    """

    def __init__(self, sides: Sides, waiting: Array, costs: Array, tolls: Array) -> None:
        self.sides, self.costs, self.tolls = sides, costs, tolls
        self.holds = sides.whole & ~waiting
        members = np.flatnonzero(waiting[sides.side] & (costs[sides.move ^ 1] < np.inf))
        self.cover, self.move = sides.side[members], sides.move[members] ^ 1
        size = len(sides.side)
        by_entry = sparse.csc_array((sides.stride, sides.move, np.arange(size + 1)), shape=(len(costs), size))
        loaded = by_entry.tocsr()[self.move]
        member, entry = row_of(loaded).astype(np.intp), loaded.indices.astype(np.intp)
        elsewhere = sides.side[entry] != self.cover[member] ^ 1  # one member is never too many
        self.member, self.entry = member[elsewhere], entry[elsewhere]

    def _cost(self, owes: Array) -> Array:
        """Of setting each member, with the tolls of the entries that it ``owes``."""
        tolls = sum_by(self.member[owes], self.tolls[self.entry[owes]], len(self.move))
        return np.asarray(self.costs[self.move] + tolls)

    def by_opening(self, least_costs: Array, grouped: Array, gap: Callable[[], float]) -> tuple[Array, Array]:
        """Nothing is set behind a closed gate, so open one. If all are open, the objective is high already.

        Also returns the sides whose price owes nothing to the second case.
        """
        sides, count = self.sides, len(self.sides)
        opening = self.costs + sum_by(sides.move, self.tolls, len(self.costs))
        can_open = (least_costs > 0) & (opening < np.inf) & (sides.steps == 1)
        can_open &= ~any_by(np.append(self.move >> 1, grouped), len(can_open) // 2).repeat(2)
        if not can_open.any() or ((gates := self._gates(can_open))[self.move] < 0).all():
            return np.full(count, np.inf), np.zeros(count, dtype=bool)
        behind = gates.astype(float)[sides.move]
        behind = behind == max_by(sides.side, behind, count)[sides.side]
        spare = np.where(sides.whole, sum_by(sides.side, sides.load * behind, count) - sides.excess, 0.0)
        fits = behind & (sides.stride <= spare[sides.side])
        gate = gates[self.move]
        cost = np.where(gate >= 0, self._cost(~fits[self.entry]) + opening[gate], np.inf)

        order = np.lexsort((cost, self.cover))
        order = order[cost[order] < np.inf]
        order = order[np.sort(np.unique((self.cover * len(gates) + gate)[order], return_index=True)[1])]
        if not len(order):
            return np.full(count, np.inf), np.zeros(count, dtype=bool)
        cover, cost, paid = self.cover[order], cost[order], least_costs[gate[order]]
        running = np.cumsum(paid)
        # With only its cheapest members in mind, a cover has fewer gates to count.
        left = gap() - (running - (running - paid)[_run_start(cover)]) + SAME_RATIO * running[-1]
        price = min_by(cover, np.maximum(cost, left), count).clip(0.0)
        return price, any_by(cover[left <= cost], count)

    def _gates(self, can_open: Array) -> Array:
        """For each move, one that must have been made before it can be, or −1. Closing counts as behind."""
        sides, count = self.sides, len(self.sides)
        closed = np.flatnonzero(can_open[sides.move ^ 1] & self.holds[sides.side])
        stride = max_by(sides.side[closed], sides.stride[closed], count)
        closed = closed[sides.stride[closed] == stride[sides.side[closed]]]
        of_side = max_by(sides.side[closed], (sides.move[closed] ^ 1).astype(float), count, -1)[sides.side]
        behind = sides.stride + stride[sides.side] > sides.room[sides.side]
        gates = max_by(sides.move[behind], of_side[behind], len(can_open), -1).astype(np.int64)
        opens = np.flatnonzero(can_open)
        gates[opens], gates[opens ^ 1] = -1, opens
        return gates

    def by_vacancy(self, chosen: Array) -> Array:
        """If at most k members can be blocked at once, one of the k + 1 cheapest is free."""
        sides, count = self.sides, len(self.sides)
        if not chosen[self.cover].any():
            return np.full(count, np.inf)
        blocks, side = np.isinf(self.tolls[self.entry]), sides.side[self.entry]
        enough = sides.room[side] - sides.stride[self.entry] + 1  # the least load that blocks the member
        never = any_by(self.member[blocks & ~(sides.whole[side] & (enough > 0))], len(self.move))
        usable, price = chosen[self.cover] & ~never, np.full(count, np.inf)
        if not usable.any():
            return price
        blocks &= usable[self.member]
        cover, share = self.cover[self.member[blocks]], 1 / enough[blocks]
        side, entry, budgets = side[blocks], self.entry[blocks], self._budgets()

        # The mean over even spreads of each budget is quick, and no more than the most.
        spread = np.append(sides.room / np.maximum(sides.lengths, 1), 1.0)[budgets]
        load = sides.load * spread[sides.move]
        own = sum_by(sides.side, load, count)[side] - load[entry]
        members = np.bincount(self.cover[usable], minlength=count)
        hopeful = sum_by(cover, share * own, count) < members
        work = sides.lengths[side[kept := hopeful[cover]]].sum()
        if not hopeful.any() or work > max(_MAX_WORK, _WORK_PER_ENTRY * len(sides.side)):
            return price
        shares = sparse.csr_array((share[kept], (cover[kept], side[kept])), shape=(count, count))
        blocked = np.floor(self._most(shares, budgets) + _NEARLY)

        cost = self._cost(np.isfinite(self.tolls[self.entry]))
        order = np.lexsort((cost, self.cover))
        order = order[(usable & hopeful[self.cover])[order]]
        free = order[_rank(self.cover[order]) == blocked[self.cover[order]]]
        price[self.cover[free]] = cost[free].clip(0.0)
        return price

    def _budgets(self) -> Array:
        """For each move, the strictest count that limits it, with equalities first; −1 if none stands out."""
        sides, size = self.sides, len(self.costs)
        counted = np.flatnonzero((sides.is_count & self.holds)[sides.side])
        side, move = sides.side[counted], sides.move[counted]
        laxity = sides.room[side] / sides.lengths[side] + (sides.room[side ^ 1] > sides.excess[side])
        best = laxity == min_by(move, laxity, size)[move]
        best &= np.bincount(move[best], minlength=size)[move] == 1
        budgets = np.full(size, -1)
        budgets[move[best]] = side[best]
        return budgets

    def _most(self, shares: Sparse, budgets: Array) -> Array:
        """The most that the sides' loads add up to in each cover's ``shares``, while it is empty."""
        sides, shape = self.sides, (len(self.sides), len(self.costs))
        terms = shares @ sparse.csr_array((sides.load, (sides.side, sides.move)), shape=shape)
        terms -= terms * sparse.csr_array((np.ones(len(self.move)), (self.cover, self.move)), shape=shape)
        cover, budget = row_of(terms), budgets[terms.indices]
        order = np.lexsort((-terms.data, budget, cover))
        cover, budget = cover[order], budget[order]
        within = (budget < 0) | (_rank(cover, budget) < sides.room[budget])
        return sum_by(cover[within], terms.data[order[within]], len(sides))


def _run_start(*keys: Array) -> Array:
    """Where the run of equal keys starts that each position is in."""
    starts = run_starts(*keys)
    return np.repeat(starts, np.diff(starts, append=len(keys[0])))


def _rank(*keys: Array) -> Array:
    return np.asarray(np.arange(len(keys[0])) - _run_start(*keys))

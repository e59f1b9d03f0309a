"""The price of each side of a limit: what one step towards it can cost, with tolls for all that it breaks.

Prices start infinite, and each round lowers them by steps that break only sides which have a price already.
So mending comes to an end, and a weight above the price is enough: see "Repairs" in docs/weights.md.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.analysis.sides import Sides
from qdsl.ir.arrays import Array, any_by, are_whole, max_by, min_by, offsets, sum_by
from qdsl.ir.rows import ROUNDING
from qdsl.ir.tags import Tag
from qdsl.weights.covers import Covers
from qdsl.weights.one_hot import filling_costs
from qdsl.weights.tolls import Tolls

_ROUNDS = 8


class Route(Tag):
    """How a side got its price."""

    STEP = 0  # that breaks nothing
    CHAIN = 1
    VACANCY = 2
    OPENING = 3


def move_costs(analysis: Analysis) -> Array:
    """The most that each move adds to the objective, whatever the other variables are."""
    slopes = analysis.slopes * (np.where(analysis.limits.flipped, -1.0, 1.0) * analysis.problem.symbols.step)
    return np.array([slopes.upper, -slopes.lower]).T.ravel()


class Prices:
    """Each side's ``price`` and ``route``, if no ``frozen`` variable may move.

    ``gap`` gives the most by which the optimum can exceed the objective's lower bound.
    """

    def __init__(self, analysis: Analysis, frozen: Array, gap: Callable[[], float]) -> None:
        self.sides = sides = analysis.sides
        self.price, self.route = np.where(sides.room < np.inf, np.inf, 0.0), np.full(len(sides), Route.STEP)
        self._tolls, self._mending = Tolls(sides), np.full(len(sides.side), np.inf)
        self._costs = move_costs(analysis)
        self._means: Array | None = None
        least_costs, groups = -self._costs.reshape(-1, 2)[:, ::-1].ravel(), analysis.limits.disjoint
        if (self._costs != least_costs)[2 * groups.ids].any():
            # Crowded groups are mended first, so every other step finds at most one member set in each.
            self._means = np.full(len(sides), np.inf)
            singles, self._means[2 * groups.rows + 1] = analysis.of_whole(filling_costs)
            self._costs[2 * groups.ids] = np.minimum(self._costs[2 * groups.ids], singles)
            self._means[2 * groups.rows[groups.owner[frozen[groups.ids]]] + 1] = np.inf
        self._costs[frozen.repeat(2)] = np.inf

        self._follow_chains(Route.STEP)
        if np.isinf(self.price).any() and (waiting := np.isinf(self.price) & sides.is_cover).any():
            covers = Covers(sides, waiting, self._costs, self._tolls.of_entries(self.price))
            opened, is_local = covers.by_opening(least_costs, groups.ids, gap)
            self._offer(opened, Route.OPENING)
            self._offer(covers.by_vacancy(~is_local), Route.VACANCY)
            if np.isfinite(self.price[waiting]).any():
                self._follow_chains(Route.CHAIN)

    def _offer(self, offered: Array, route: Route) -> bool:
        """Whether any price fell."""
        better = np.flatnonzero(offered < self.price)
        self.price[better], self.route[better] = offered[better], route
        return len(better) > 0

    def _follow_chains(self, route: Route) -> None:
        sides = self.sides
        for _ in range(_ROUNDS):
            tolls = self._tolls.of_mending(self.price)
            costs = self._costs[sides.move ^ 1] + tolls
            offered, self._mending = _one_step(sides, costs, costs < self._mending), costs
            if self._means is not None:
                mean_toll = sum_by(sides.side, tolls, len(sides)) / np.maximum(sides.lengths, 1)
                offered = np.minimum(offered, self._means + mean_toll)
            if not self._offer(np.maximum(offered, 0.0), route) or not tolls.any():
                return
            route = Route.CHAIN


def _one_step(sides: Sides, costs: Array, fell: Array) -> Array:
    """The most that a broken side's cheapest step can cost, or infinity if none of its costs ``fell``.

    The dearest items fit by themselves, so a broken side holds one from the first misfit on.
    """
    cost = np.where(sides.is_clause, min_by(sides.side, costs, len(sides)), np.inf)
    chosen = any_by(sides.side[fell], len(sides)) & ~sides.is_clause
    if not len(order := np.flatnonzero(chosen[sides.side])):
        return cost
    order = order[np.lexsort((-costs[order], sides.side[order]))]
    side, load = sides.side[order], sides.load[order]
    running, counts = load.cumsum(), np.bincount(side)
    filled = running - (running - load)[offsets(counts)[side]]
    if not are_whole(load) or running[-1] >= 2.0**53:
        filled += ROUNDING * running
    misfit = filled > sides.room[side]
    return np.where(chosen, max_by(side[misfit], costs[order[misfit]], len(sides)), cost)

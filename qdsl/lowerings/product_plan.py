"""Choosing the pairs of bits that degree reduction replaces by products."""

from __future__ import annotations

import heapq
from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from qdsl.errors import check_size

Monomial = tuple[int, ...]
Pair = tuple[int, int]


class Goal(NamedTuple):
    """A product of sorted ``bits`` that must come down to ``degree``."""

    bits: Monomial
    degree: int
    negative: bool


class ProductPlan:
    """Greedily, the pair that the most unfinished monomials share. Product k is the symbol ``first + k``.

    A negative monomial takes the products that others need if they finish it, and otherwise is left whole.
    """

    def __init__(self, goals: list[Goal], first: int) -> None:
        check_size(10 * sum(len(goal.bits) ** 2 for goal in goals), "degree reduction")
        self.pairs: list[Pair] = []
        self.bits: dict[int, Monomial] = {}  # the original bits in each product
        self.uses: list[list[int]] = [[] for _ in goals]  # directly, or through later products
        self._goals, self._first, self._current = goals, first, [set(goal.bits) for goal in goals]
        # The unfinished monomials that hold each pair: those that need a product, and the negative ones.
        self._wanted: dict[Pair, set[int]] = defaultdict(set)
        self._tolerated: dict[Pair, set[int]] = defaultdict(set)
        for position, goal in enumerate(goals):
            for pair in combinations(goal.bits, 2):
                (self._tolerated if goal.negative else self._wanted)[pair].add(position)
        self._choose()
        self.reduced = [tuple(sorted(bits)) for bits in self._current]
        for position, goal in enumerate(goals):
            if len(self.reduced[position]) > goal.degree:
                self.reduced[position], self.uses[position] = goal.bits, []

    def _choose(self) -> None:
        queue = [(-len(holders), pair) for pair, holders in self._wanted.items()]
        heapq.heapify(queue)
        while queue:
            promised, pair = heapq.heappop(queue)
            # Counts only fall, so an entry that is out of date goes back in at its true count.
            for each in self._replace(pair) if len(self._wanted[pair]) == -promised else (pair,):
                if self._wanted[each]:
                    heapq.heappush(queue, (-len(self._wanted[each]), each))

    def _replace(self, pair: Pair) -> set[Pair]:
        """Make the pair's product, and return the pairs that hold it."""
        product = self._first + len(self.pairs)
        self.bits[product] = tuple(sorted(bit for side in pair for bit in self.bits.get(side, (side,))))
        fresh: set[Pair] = set()
        for position in self._wanted.pop(pair) | self._tolerated.pop(pair, set()):
            goal, rest = self._goals[position], self._current[position] - set(pair)
            holders = self._tolerated if goal.negative else self._wanted
            for other in rest:
                for side in pair:
                    holders[min(other, side), max(other, side)].discard(position)
                if len(rest) >= goal.degree:
                    holders[other, product].add(position)
                    fresh.add((other, product))
            self._current[position] = rest | {product}
            self.uses[position].append(len(self.pairs))
        self.pairs.append(pair)
        return fresh

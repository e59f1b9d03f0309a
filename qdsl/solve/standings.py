"""What the reads have found between them, and which kind of read has earned the next turn."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.state import SAME_EXCESS
from qdsl.solve.reads import Method, Outcome
from qdsl.solve.turns import Turns

_TIE, _TIE_AT_ZERO = 1e-9, 1e-12  # two running totals of one energy drift no further apart
_LEAST_SHARE, _MEMORY = 0.2, 0.5


class Standings:
    """``best`` joins the best state of each part, whichever read found it."""

    def __init__(self, land: Landscape, first: Outcome) -> None:
        self.best, self._part = first, land.parts.of[: len(land.lower)]
        self.agreeing = np.zeros(len(first.scores), dtype=np.int64)  # fresh reads that reached it
        self.has_rivals = bool(len(land.parts.conditions.items))  # to annealing
        self._methods = list(Method) if self.has_rivals else [Method.ANNEAL]
        self._turns = Turns(len(self._methods), _LEAST_SHARE, _MEMORY)

    def add(self, outcome: Outcome, is_fresh: bool = False) -> bool:
        """Whether it improved on a part."""
        is_better, ties = self._compared(outcome.scores)
        self.agreeing = np.where(is_better, is_fresh, self.agreeing + (ties & is_fresh))
        if is_better.any():
            point = np.where(is_better[self._part], outcome.point, self.best.point)
            scores = np.where(is_better[:, None], outcome.scores, self.best.scores)
            self.best = Outcome.of(scores, 0, point)
        return bool(is_better.any())

    def _compared(self, scores: Array) -> tuple[Array, Array]:
        excess, energy = (scores - self.best.scores).T
        noise = _TIE * np.abs(self.best.scores[:, 1]) + _TIE_AT_ZERO
        is_better = (excess < -SAME_EXCESS) | ((excess <= SAME_EXCESS) & (energy < -noise))
        return is_better, (scores[:, 0] == 0) & (energy <= noise)

    def next_methods(self, count: int) -> list[Method]:
        methods = []
        for _ in range(count):
            self._turns.take(turn := self._turns.offer()[0])
            methods.append(self._methods[turn])
        return methods

    def reward(self, winner: Method | None) -> None:
        for turn, method in enumerate(self._methods):
            self._turns.reward(turn, method is winner)

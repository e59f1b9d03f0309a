"""What the reads have found between them, and which kind of read has earned the next turn."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.kernels.state import SAME_EXCESS
from qdsl.solve.reads import Method, Outcome

_TIE, _TIE_AT_ZERO = 1e-9, 1e-12  # two running totals of one energy drift no further apart
_LEAST_SHARE = 0.4  # beside a credit of 1 for the last round's win
_MEMORY = 0.5


class Standings:
    """``best`` joins the best state of each part, whichever read found it."""

    def __init__(self, land: Landscape, first: Outcome) -> None:
        self.best, self._part = first, land.parts.of[: len(land.lower)]
        self.agreeing = np.zeros(len(first.scores), dtype=np.int64)  # fresh reads that reached it
        self.has_rivals = bool(len(land.parts.conditions.items))  # to annealing
        self._methods = list(Method) if self.has_rivals else [Method.ANNEAL]
        self._credit, self._owed = np.zeros((2, len(self._methods)))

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
        shares, turns = self._credit + _LEAST_SHARE, []
        for _ in range(count):
            self._owed += shares / shares.sum()
            turns.append(int(self._owed.argmax()))
            self._owed[turns[-1]] -= 1
        return [self._methods[turn] for turn in turns]

    def reward(self, winner: Method | None) -> None:
        self._credit = _MEMORY * self._credit + [each is winner for each in self._methods]

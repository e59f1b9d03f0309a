"""The walks that suit a problem's structure, and whose turn it is."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from qdsl.ir.arrays import Array
from qdsl.solve.loop.delivery import Limits
from qdsl.solve.loop.space import Found, Space
from qdsl.solve.loop.walk import Question, Walk

_LEAST_SHARE = 0.15  # beside a credit of up to 1
_MEMORY = 0.8


class Portfolio:
    """A walk that has lately found the best point gets most of the calls. The others get some."""

    def __init__(self, space: Space, start: Array, limits: Limits, rng: Generator) -> None:
        views = [(space, True)] * bool(space.can_be_paired.any()) + [(space, False)]
        if space.squares and not space.couplings.count:
            # Swaps miss the long cycles that a linear cost needs, and its multipliers are exact.
            views.append((Space(space.problem, space.refined, permutations=False), False))
        self.walks = [Walk(*view, start, limits, rng) for view in views]
        self.credit, self.owed = np.zeros((2, len(views)))
        self.record, self.best = (np.inf, np.inf), start

    def ask(self, most: int) -> list[tuple[Walk, Question]]:
        """Up to ``most`` questions, none of which waits for another's answer."""
        for walk in self.walks:  # not sooner, since an open question needs its centre
            walk.follow(self.best, self.record[1])
        shares = self.credit + _LEAST_SHARE
        self.owed += shares / shares.sum()
        asked: list[tuple[Walk, Question]] = []
        for turn in np.argsort(-self.owed, kind="stable"):
            if len(asked) < most:
                self.owed[turn] -= 1
                asked += [(self.walks[turn], each) for each in self.walks[turn].ask(most - len(asked))]
        self.owed -= self.owed.mean()
        return asked

    def hear(self, walk: Walk, question: Question, bits: Array) -> Found:
        found, turn = walk.hear(question, bits), self.walks.index(walk)
        best = np.lexsort((found.objectives, found.faults))[0]
        faults, objective = found.faults[best], found.objectives[best]
        score = faults, np.inf if faults else objective + 1e-12 * abs(objective)
        self.credit[turn] = _MEMORY * self.credit[turn] + (1 - _MEMORY) * (score < self.record)
        if score < self.record:
            self.record, self.best = (faults, np.inf if faults else objective), found.points[best]
        return found

"""The walks that suit a problem's structure, and whose turn it is."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from qdsl.ir.arrays import Array
from qdsl.solve.loop.delivery import Limits
from qdsl.solve.loop.epigraph import Epigraph
from qdsl.solve.loop.space import Found, Space
from qdsl.solve.loop.walk import Question, Walk
from qdsl.solve.turns import Turns

_LEAST_SHARE, _MEMORY = 0.15, 0.8


class Portfolio:
    """A walk that has lately found the best point gets most of the calls."""

    def __init__(self, space: Space, start: Array, limits: Limits, rng: Generator) -> None:
        self.space, self.epigraph, views = space, Epigraph.of(space.problem), _views(space)
        if self.epigraph:
            views = _views(Space(self.epigraph.problem, space.refined)) + views[-1:] * bool(
                len(space.numbers)
            )
        self.walks = [Walk(view, pairs, self._seen_from(view, start), limits, rng) for view, pairs in views]
        self.turns = Turns(len(views), _LEAST_SHARE, _MEMORY)
        self.record, self.best = (np.inf, np.inf), start

    def _is_lifted(self, view: Space) -> bool:
        return view.problem is not self.space.problem

    def _seen_from(self, view: Space, point: Array) -> Array:
        if self.epigraph and self._is_lifted(view):
            return self.epigraph.lifted(point, self.space.values_at(point[None])[:, 0])
        return point

    def ask(self, most: int) -> list[tuple[Walk, Question]]:
        """Up to ``most`` questions, none of which waits for another's answer."""
        for walk in self.walks:  # not sooner, since an open question needs its centre
            if self.record[1] < walk.least:
                walk.follow(self._seen_from(walk.space, self.best), self.record[1])
        asked: list[tuple[Walk, Question]] = []
        for turn in self.turns.offer():
            if len(asked) < most:
                self.turns.take(turn)
                asked += [(self.walks[turn], each) for each in self.walks[turn].ask(most - len(asked))]
        return asked

    def hear(self, walk: Walk, question: Question, bits: Array) -> Found:
        found, turn = walk.hear(question, bits), self.walks.index(walk)
        if self.epigraph and self._is_lifted(walk.space):
            found = self.space.judged(self.epigraph.dropped(found.points))
        best = np.lexsort((found.objectives, found.faults))[0]
        faults, objective = found.faults[best], found.objectives[best]
        score = faults, np.inf if faults else objective + 1e-12 * abs(objective)
        self.turns.reward(turn, bool(score < self.record))
        if score < self.record:
            self.record, self.best = (faults, np.inf if faults else objective), found.points[best]
        return found


def _views(space: Space) -> list[tuple[Space, bool]]:
    """Each with whether its long rows are priced pair by pair."""
    views = [(space, True)] * bool(space.can_be_paired.any()) + [(space, False)]
    if space.squares and not space.couplings.count:
        # Swaps miss the long cycles that a linear cost needs, and its multipliers are exact.
        views.append((Space(space.problem, space.refined, permutations=False), False))
    return views

"""Rounds of ever longer reads: which reads the next one has, and what the last one taught."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qdsl.solve.reads import Method, Outcome, Read, Schedule, rank
from qdsl.solve.standings import Standings

FIRST_SWEEPS = 24
_GROWTH = 3
_AGREEING = 4  # fresh reads that must reach the best value before the search ends early
_SITE_WORK = 300  # of a variable in one sweep, until that is measured
_NEAR = 5  # hottest temperatures


class Rounds:
    """Each has ``count`` reads, which ``read`` makes from their sweeps, schedule and start."""

    def __init__(
        self,
        standings: Standings,
        measured: Schedule,
        count: int,
        variables: int,
        read: Callable[..., Read],
        random: np.random.Generator,
    ) -> None:
        self.standings, self.measured, self.count = standings, measured, count
        self.read, self.random = read, random
        self.favourite, self.sweeps, self.sweep_work = measured, FIRST_SWEEPS, _SITE_WORK * variables
        self.is_agreed = self._keeps_up = False
        self._anneals, self._judged = itertools.count(), 0

    def plan(self, may_grow: bool) -> list[Read]:
        # While annealing keeps up, a round needs enough anneals to compare their schedules.
        extra = self.count // 2 * (may_grow and self._keeps_up and self.standings.has_rivals)
        return list(map(self._read, self.standings.next_methods(self.count) + [Method.ANNEAL] * extra))

    def _read(self, method: Method) -> Read:
        best = self.standings.best.point
        if method is not Method.ANNEAL:
            read = self.read(0, self.measured._replace(loose=self.random.random() < 0.5), best)
            return replace(read, method=method, work=self.sweeps * self.sweep_work)
        if next(self._anneals) % 4 == 3:
            return self.read(self.sweeps, self.favourite.warm(self.random), best)
        return self.read(self.sweeps, self._varied())

    def _varied(self) -> Schedule:
        hot, cold = np.array(self.favourite[:2]) * 2 ** self.random.uniform(-0.75, 0.75, 2)
        hot = float(np.clip(hot, self.measured.hot / 6, self.measured.hot * 2))
        cold = float(np.clip(cold, self.measured.cold / 8, self.measured.cold * 2))
        return Schedule(hot, min(cold, hot / 2), self.favourite.loose != (self.random.random() < 0.3))

    def judge(self, batch: list[Read], found: list[Outcome]) -> None:
        standings = self.standings
        ranked = sorted(zip(batch, found, strict=True), key=lambda pair: rank(pair[1]))
        improved = [read.method for read, outcome in ranked if standings.add(outcome, read.start is None)]
        standings.reward(improved[0] if improved else None)
        # Of the fresh reads, the winner sets the schedule.
        fresh = [(read, outcome) for read, outcome in ranked if read.start is None]
        if len({rank(outcome) for _, outcome in fresh}) > 1:
            self.favourite = fresh[0][0].schedule
        near = standings.best.excess, standings.best.energy + _NEAR * self.measured.hot
        self._keeps_up = any(rank(outcome) <= near for _, outcome in fresh)
        if self._judged:  # the first round is too short to go by
            self.sweep_work = max([self.sweep_work, *(outcome.work // self.sweeps for _, outcome in fresh)])
            self.is_agreed = not improved and standings.agreeing.min() >= min(_AGREEING, self.count)
        self._judged += 1

    def lengthen(self, room: float) -> None:
        """There is ``room`` for so many rounds like the last."""
        self.sweeps = max(1, int(self.sweeps * min(_GROWTH, room)))

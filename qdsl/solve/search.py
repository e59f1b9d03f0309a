"""The built-in solver's plan: rounds of ever longer reads, until they agree or the budget is spent."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.kernels.landscape import Landscape
from qdsl.solve.options import Options
from qdsl.solve.progress import Progress
from qdsl.solve.reads import NO_SCHEDULE, Outcome, Read, Schedule, measure_schedule, rank, run_read
from qdsl.solve.rounds import FIRST_SWEEPS, Rounds
from qdsl.solve.standings import Standings
from qdsl.solve.workers import Ending, Remote, Threads, check_time, fitting

_ROUND = 8  # reads in a round, whatever the number of cores, so that a seed gives one result everywhere
_UNTIL_THE_DEADLINE = 2**40  # sweeps
_LONG_ROUNDS = 5  # under a time limit, reads grow until this many rounds would fill it
_MIN_WORK, _WORK_PER_VARIABLE, _MAX_WORK = 2e9, 4e6, 6e10
_MAX_BATCH = 4096
_QUICK_SIZE = 20_000  # terms of a model so small that a round of reads is made however late it is


class Search:
    """``outcomes`` grows as reads finish, so it holds the best so far when Ctrl-C arrives."""

    def __init__(self, land: Landscape, options: Options, spent: float = 0.0) -> None:
        self.land, self.options = land, options
        executor = options.executor
        self.workers = Threads(run_read, land) if executor is None else Remote(run_read, land, executor)
        self.random = np.random.default_rng(options.seed)
        self.started = time.time() - spent
        self.deadline = self.started + (options.time_limit or math.inf)
        self.variables = max(1, len(land.sites) + len(land.plain))
        self.budget = min(_MAX_WORK, _MIN_WORK + _WORK_PER_VARIABLE * self.variables)
        self.work = 0
        self.outcomes: list[Outcome] = []
        self.obstacle = "none of them had finished"  # to taking the outcomes for independent reads
        self.ending = Ending(lambda: bool(self.outcomes))
        terms = len(land.couplings.coef) + len(land.couplings.dense_matrix) + len(land.network.input_coef)
        self._is_quick = self.variables + terms < _QUICK_SIZE
        self._bar = Progress("solve", self.started)

    def solve(self, starts: list[Array]) -> list[Outcome]:
        with self.ending, self._progress():
            self._plan(starts)
        return self.outcomes or [run_read(self.land, self._read(start=starts[0] if starts else None))]

    def polish(self, starts: list[Array]) -> dict[int, Outcome]:
        """By position: a descent from each start, and a short cool read from those that stay infeasible."""
        found: dict[int, Outcome] = {}
        again: dict[int, Outcome] = {}
        stuck: list[int] = []
        self.ending = Ending(lambda: True)  # the starts stand as they are
        with self.ending, self._progress():
            self._run_many(len(starts), lambda at: self._read(start=starts[at]), found)
            stuck = [position for position in sorted(found) if found[position].excess > 0]
            if stuck:
                warm = measure_schedule(self.land, found[stuck[0]].point, self._seed()).warm(self.random)
                self._run_many(len(stuck), lambda at: self._read(200, warm, found[stuck[at]].point), again)
        return found | {stuck[at]: outcome for at, outcome in again.items()}

    def _plan(self, starts: list[Array]) -> None:
        reads, sweeps = self.options.num_reads, self.options.sweeps
        if sweeps == 0 or not (len(self.land.sites) or len(self.land.plain)):
            self._descents(starts, reads or len(starts) or _ROUND)
        elif reads is None and sweeps is None:
            self.obstacle = "the solver's rounds build on each other: give num_reads"
            self._rounds(self._measured(starts))
        else:
            self._anneals(starts, reads or _ROUND, sweeps)

    def _descents(self, starts: list[Array], count: int) -> None:
        try:
            self._run_many(max(count, len(starts)), lambda at: self._read(start=_nth(starts, at)), {})
        finally:
            if len(self.outcomes) > count:
                self.outcomes = sorted(self.outcomes, key=rank)[:count]
                self.obstacle = "only the best of the starts were kept: raise num_reads"
            elif self.outcomes:
                self.obstacle = ""

    def _measured(self, starts: list[Array]) -> Schedule:
        """After a descent from each start, or from a random point."""
        self._run_many(len(starts) or 1, lambda at: self._read(start=_nth(starts, at)), {})
        return measure_schedule(self.land, self._best().point, self._seed())

    def _anneals(self, starts: list[Array], count: int, sweeps: int | None) -> None:
        """What the reads share owes nothing to the seed, so one call of many is as many calls of one."""
        own, self.random = self.random, np.random.default_rng(0)
        schedule = self._measured(starts)
        descended = self.outcomes if count >= len(starts) else sorted(self.outcomes, key=rank)
        starts = [outcome.point for outcome in descended] if starts else []
        if sweeps is None and self.options.time_limit is None:
            (trial,) = self._run([self._read(FIRST_SWEEPS, schedule)])
            affordable = self.budget / count * FIRST_SWEEPS / trial.work
            sweeps = int(np.clip(affordable, FIRST_SWEEPS, 1000 + 10 * self.variables))

        def read(at: int) -> Read:
            cooling = schedule.warm(own) if starts else schedule
            return self._read(sweeps or _UNTIL_THE_DEADLINE, cooling, _nth(starts, at))

        earlier, self.outcomes, self.random, is_whole = self._best(), [], own, False
        try:
            self._run_many(count, read, {}, staggered=True)
            is_whole = time.time() < self.deadline
        finally:
            if self.outcomes and (is_whole or rank(self._best()) <= rank(earlier)):
                self.obstacle = ""
            else:
                self.obstacle = "these were cut short, so the descent before them stands in for the worst"
                self.outcomes = [*sorted(self.outcomes, key=rank)[:-1], earlier]

    def _rounds(self, measured: Schedule) -> None:
        standings = Standings(self.land, self.outcomes[0])
        for outcome in self.outcomes:
            standings.add(outcome)
        rounds = Rounds(standings, measured, self._round_size(), self.variables, self._read, self.random)
        timed, room = math.isfinite(self.deadline), 1.0
        try:
            while room:
                judged, before, work = len(self.outcomes), time.time(), self.work
                batch = rounds.plan(may_grow=not timed)
                try:
                    rounds.judge(batch, self._run(self._staggered(batch, len(batch))))
                except BaseException:  # a round that is cut short still counts
                    for outcome in self.outcomes[judged:]:
                        standings.add(outcome)
                    raise
                room = self._time_left(before) if timed else self._work_left(work) * (not rounds.is_agreed)
                rounds.lengthen(room)
        finally:
            if rank(standings.best) < rank(self._best()):
                self.outcomes.append(standings.best)
            self.outcomes.sort(key=rank)  # of infeasible ties, the nearest to feasible is shown first

    def _round_size(self) -> int:
        count, width = _ROUND, self.workers.width
        while count > 2 and 200 * FIRST_SWEEPS * self.variables * count > self.budget:
            count //= 2  # fewer and longer reads for a huge model
        return count if math.isinf(self.deadline) else width * (2 if count > 2 * width else 1)

    def _time_left(self, before: float) -> float:
        """How many times as long as the round since ``before`` the next may be, or 0 for none."""
        now, span = time.time(), self.deadline - self.started
        return 0.0 if self.deadline - now < 0.04 * span else span / _LONG_ROUNDS / (now - before)

    def _work_left(self, before: int) -> float:
        """The same by work. A round is never shorter than the last."""
        room = (self.budget - self.work) / (self.work - before)
        return room if room >= 1 else 0.0

    def _staggered(self, batch: list[Read], left: int) -> list[Read]:
        """With the time that is left shared among the waves in which the reads that are left will run."""
        if math.isinf(self.deadline):
            return batch
        now, width = time.time(), self.workers.width
        # Later batches overrun their shares a little, so a tenth of the time is kept for the last of them.
        spare = 0.1 * (self.deadline - self.started) * (left > len(batch))
        share = (self.deadline - spare - now) / math.ceil(left / width)
        return [replace(read, deadline=now + share * (at // width + 1)) for at, read in enumerate(batch)]

    def _seed(self) -> int:
        return int(self.random.integers(2**63))

    def _read(self, sweeps: int = 0, schedule: Schedule = NO_SCHEDULE, start: Array | None = None) -> Read:
        return Read(self._seed(), sweeps, schedule, start, self.deadline)

    def _best(self) -> Outcome:
        return min(self.outcomes, key=rank)

    def _run_many(
        self, count: int, read: Callable[[int], Read], found: dict[int, Outcome], staggered: bool = False
    ) -> None:
        """Fill in ``found`` by position, in batches that seem to fit the time, until none is left."""
        width, first, size = self.workers.width, 0, _MAX_BATCH
        if math.isfinite(self.deadline):
            size = width * (math.ceil(_ROUND / width) if self._is_quick else 1)
        while first < count and ((before := time.time()) < self.deadline or first == 0):
            batch = [read(at) for at in range(first, min(count, first + size))]
            batch = self._staggered(batch, count - first) if staggered else batch
            results: dict[int, Outcome] = {}
            try:
                self._run(batch, results, first, count)
            finally:
                found |= {first + at: outcome for at, outcome in results.items()}
            first, room = first + len(batch), fitting(len(batch), before, self.deadline)
            size = width * int(np.clip(room / 2 / width, 1, _MAX_BATCH / width))

    def _run(
        self, batch: list[Read], results: dict[int, Outcome] | None = None, done: int = 0, planned: int = 0
    ) -> list[Outcome]:
        running = {} if results is None else results

        def tick() -> None:
            self._show(running, (done + len(running)) / (planned or len(batch)))
            if len(running) < len(batch):
                check_time(self.deadline)

        try:
            self.workers.run(batch, running, tick)
        finally:
            found = [running[position] for position in sorted(running)]
            self.outcomes += found
            self.work += sum(outcome.work for outcome in found)
        return found

    @contextmanager
    def _progress(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._bar.close()

    def _show(self, running: dict[int, Outcome], share: float) -> None:
        finished = list(running.values())
        if self.options.time_limit:
            share = (time.time() - self.started) / self.options.time_limit
        elif not self.options.num_reads and self.options.sweeps is None:
            share = (self.work + sum(outcome.work for outcome in finished)) / self.budget
        best = min([*self.outcomes, *finished], key=rank, default=None)
        self._bar.show(share, None if best is None or best.excess else best.energy)


def _nth(starts: list[Array], read: int) -> Array | None:
    return starts[read % len(starts)] if starts else None

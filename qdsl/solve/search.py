"""The built-in solver's plan: rounds of ever longer reads, until they agree or the budget is spent."""

from __future__ import annotations

import itertools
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
from qdsl.solve.reads import NO_SCHEDULE, Method, Outcome, Read, Schedule, measure_schedule, run_read
from qdsl.solve.standings import Standings
from qdsl.solve.workers import Ending, Remote, Threads, check_time, fitting

_ROUND = 8  # reads in a round, whatever the number of cores, so that a seed gives one result everywhere
_GROWTH = 3
_FIRST_SWEEPS, _UNTIL_THE_DEADLINE = 24, 2**40
_LONG_ROUNDS = 5  # under a time limit, reads grow until this many rounds would fill it
_AGREEING = 4  # fresh reads that must reach the best value before the search ends early
_MIN_WORK, _WORK_PER_VARIABLE, _MAX_WORK = 2e9, 4e6, 6e10
_SITE_WORK = 300  # of a variable in one sweep, until that is measured
_NEAR = 5  # hottest temperatures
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
                warm = self._warm(measure_schedule(self.land, found[stuck[0]].point, self._seed()))
                self._run_many(len(stuck), lambda at: self._read(200, warm, found[stuck[at]].point), again)
        return found | {stuck[at]: outcome for at, outcome in again.items()}

    def _plan(self, starts: list[Array]) -> None:
        reads, sweeps = self.options.num_reads, self.options.sweeps

        def start(at: int) -> Array | None:
            return starts[at % len(starts)] if starts else None

        if sweeps == 0 or not (len(self.land.sites) or len(self.land.plain)):
            count = reads or len(starts) or _ROUND
            self._run_many(max(count, len(starts)), lambda at: self._read(start=start(at)), {})
            if len(self.outcomes) > count:
                self.outcomes = sorted(self.outcomes, key=_rank)[:count]
            return
        self._run_many(len(starts) or 1, lambda at: self._read(start=start(at)), {})
        schedule = measure_schedule(self.land, self._best().point, self._seed())
        if reads is None and sweeps is None:
            self._rounds(schedule)
            return
        reads = reads or _ROUND
        if sweeps is None and self.options.time_limit is None:
            (trial,) = self._run([self._read(_FIRST_SWEEPS, schedule)])
            affordable = self.budget / reads * _FIRST_SWEEPS / trial.work
            sweeps = int(np.clip(affordable, _FIRST_SWEEPS, 1000 + 10 * self.variables))
        warm, earlier = self._warm(schedule), self._best()
        length, cooling = sweeps or _UNTIL_THE_DEADLINE, warm if starts else schedule
        self.outcomes = []
        try:
            self._run_many(reads, lambda at: self._read(length, cooling, start(at)), {}, staggered=True)
        finally:
            self.outcomes = self.outcomes or [earlier]
            if _rank(earlier) < _rank(self._best()):
                worst = max(range(len(self.outcomes)), key=lambda at: _rank(self.outcomes[at]))
                self.outcomes[worst] = earlier

    def _rounds(self, measured: Schedule) -> None:
        standings = Standings(self.land, self.outcomes[0])
        try:
            self._compete(standings, measured)
        finally:
            for outcome in self.outcomes:
                standings.add(outcome)
            if _rank(standings.best) < _rank(self._best()):
                self.outcomes.append(standings.best)
            self.outcomes.sort(key=_rank)  # of infeasible ties, the nearest to feasible is shown first

    def _compete(self, standings: Standings, measured: Schedule) -> None:
        timed, sweeps, count, favourite = math.isfinite(self.deadline), _FIRST_SWEEPS, _ROUND, measured
        while count > 2 and 200 * sweeps * self.variables * count > self.budget:
            count //= 2  # fewer and longer reads for a huge model
        if timed:
            count = self.workers.width * (2 if count > 2 * self.workers.width else 1)
        for outcome in self.outcomes:
            standings.add(outcome)
        anneals, extra, sweep_work = itertools.count(), 0, _SITE_WORK * self.variables
        for turn in itertools.count():
            before, work, best, batch = time.time(), self.work, standings.best.point, []
            for method in standings.next_methods(count) + [Method.ANNEAL] * extra:
                if method is not Method.ANNEAL:
                    read = self._read(0, measured._replace(loose=self.random.random() < 0.5), best)
                    batch.append(replace(read, method=method, work=sweeps * sweep_work))
                elif next(anneals) % 4 == 3:
                    batch.append(self._read(sweeps, self._warm(favourite), best))
                else:
                    batch.append(self._read(sweeps, self._varied(favourite, measured)))
            found = self._run(self._staggered(batch, len(batch)))
            ranked = sorted(zip(batch, found, strict=True), key=lambda pair: _rank(pair[1]))
            improved = [read.method for read, outcome in ranked if standings.add(outcome, read.start is None)]
            standings.reward(improved[0] if improved else None)
            # Of the fresh reads, the winner sets the schedule.
            fresh = [(read, outcome) for read, outcome in ranked if read.start is None]
            if len({_rank(outcome) for _, outcome in fresh}) > 1:
                favourite = fresh[0][0].schedule
            sweep_work = max([sweep_work, *(outcome.work // sweeps for _, outcome in fresh if turn)])
            if timed:
                now, span = time.time(), self.deadline - self.started
                if self.deadline - now < 0.04 * span:
                    return
                growth = min(_GROWTH, span / _LONG_ROUNDS / (now - before))
            else:
                growth = min(_GROWTH, (self.budget - self.work) / (self.work - work))
                # While annealing keeps up, a round needs enough anneals to compare their schedules.
                near = standings.best.excess, standings.best.energy + _NEAR * measured.hot
                extra = count // 2 * (standings.has_rivals and any(_rank(each) <= near for _, each in fresh))
                is_agreed = not improved and standings.agreeing.min() >= min(_AGREEING, count)
                if growth < 1 or (turn > 0 and is_agreed):
                    return
            sweeps = max(1, int(sweeps * growth))

    def _varied(self, favourite: Schedule, measured: Schedule) -> Schedule:
        hot, cold = np.array(favourite[:2]) * 2 ** self.random.uniform(-0.75, 0.75, 2)
        hot = float(np.clip(hot, measured.hot / 6, measured.hot * 2))
        cold = float(np.clip(cold, measured.cold / 8, measured.cold * 2))
        return Schedule(hot, min(cold, hot / 2), favourite.loose != (self.random.random() < 0.3))

    def _staggered(self, batch: list[Read], left: int) -> list[Read]:
        """With the time that is left shared among the waves in which the reads that are left will run."""
        if math.isinf(self.deadline):
            return batch
        now, width = time.time(), self.workers.width
        # Later batches overrun their shares a little, so a tenth of the time is kept for the last of them.
        spare = 0.1 * (self.deadline - self.started) * (left > len(batch))
        share = (self.deadline - spare - now) / math.ceil(left / width)
        return [replace(read, deadline=now + share * (at // width + 1)) for at, read in enumerate(batch)]

    def _warm(self, schedule: Schedule) -> Schedule:
        hot, cold, loose = schedule
        return Schedule(hot * (cold / hot) ** self.random.uniform(0.2, 0.6), cold, loose)

    def _seed(self) -> int:
        return int(self.random.integers(2**63))

    def _read(self, sweeps: int = 0, schedule: Schedule = NO_SCHEDULE, start: Array | None = None) -> Read:
        return Read(self._seed(), sweeps, schedule, start, self.deadline)

    def _best(self) -> Outcome:
        return min(self.outcomes, key=_rank)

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
        best = min([*self.outcomes, *finished], key=_rank, default=None)
        self._bar.show(share, None if best is None or best.excess else best.energy)


def _rank(outcome: Outcome) -> tuple[float, float]:
    return outcome.excess, outcome.energy

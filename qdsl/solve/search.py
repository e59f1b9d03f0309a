"""The built-in solver's plan: rounds of ever longer reads, until they agree or the budget is spent."""

from __future__ import annotations

import math
import sys
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.landscape import Landscape
from qdsl.solve.reads import NO_SCHEDULE, Outcome, Read, Schedule, measure_schedule, run_read
from qdsl.solve.workers import Remote, Threads

_ROUND = 8  # reads in a round, whatever the number of cores, so that a seed gives one result everywhere
_GROWTH = 3
_FIRST_SWEEPS, _UNTIL_THE_DEADLINE = 24, 2**40
_LONG_ROUNDS = 5  # under a time limit, reads grow until this many rounds would fill it
_AGREEING = 4  # fresh reads that must reach the best value before the search ends early
_MIN_WORK, _WORK_PER_VARIABLE, _MAX_WORK = 2e9, 4e6, 6e10
_QUIET_SECONDS = 2.0


@dataclass(frozen=True)
class Options:
    seed: int | None
    num_reads: int | None
    time_limit: float | None
    sweeps: int | None
    executor: Any


class Search:
    """``outcomes`` grows as reads finish, so it holds the best so far when Ctrl-C arrives."""

    def __init__(self, land: Landscape, options: Options, spent: float = 0.0) -> None:
        self.land, self.options = land, options
        self.workers = (
            Threads(run_read, land) if options.executor is None else Remote(run_read, land, options.executor)
        )
        self.random = np.random.default_rng(options.seed)
        self.started = time.time() - spent
        self.deadline = self.started + (options.time_limit or math.inf)
        self.variables = max(1, len(land.sites) + len(land.plain))
        self.budget = min(_MAX_WORK, _MIN_WORK + _WORK_PER_VARIABLE * self.variables)
        self.work = 0
        self.outcomes: list[Outcome] = []
        self.interrupted = False
        self._bar: Any = None

    def solve(self, starts: list[Array]) -> list[Outcome]:
        try:
            self._plan(starts)
        except KeyboardInterrupt:
            if not self.outcomes:
                raise
            self.interrupted = True
        finally:
            if self._bar is not None:
                self._bar.close()
        return self.outcomes

    def polish(self, starts: list[Array]) -> list[Outcome]:
        """A descent from each start, and a short cool read from those that stay infeasible."""
        found = self._run([self._read(start=start) for start in starts])
        stuck = [position for position, outcome in enumerate(found) if outcome.excess > 0]
        if stuck:
            warm = self._warm(measure_schedule(self.land, found[stuck[0]].point, self._seed()))
            again = self._run([self._read(200, warm, found[position].point) for position in stuck])
            for position, outcome in zip(stuck, again, strict=True):
                found[position] = outcome
        return found

    def _plan(self, starts: list[Array]) -> None:
        reads, sweeps = self.options.num_reads, self.options.sweeps
        if sweeps == 0 or not (len(self.land.sites) or len(self.land.plain)):
            count = reads or len(starts) or _ROUND
            self._run([self._read(start=starts[at % len(starts)] if starts else None) for at in range(count)])
            return
        self._run([self._read(start=start) for start in starts] or [self._read()])
        schedule = measure_schedule(self.land, self._best().point, self._seed())
        if reads is None and sweeps is None:
            self._rounds(schedule)
            return
        reads = reads or _ROUND
        if sweeps is None and self.options.time_limit is None:
            (trial,) = self._run([self._read(_FIRST_SWEEPS, schedule)])
            sweeps = int(
                np.clip(
                    self.budget / reads * _FIRST_SWEEPS / trial.work,
                    _FIRST_SWEEPS,
                    1000 + 10 * self.variables,
                )
            )
        warm, earlier = self._warm(schedule), self._best()
        batch = [
            self._read(
                sweeps or _UNTIL_THE_DEADLINE, *((warm, starts[at % len(starts)]) if starts else (schedule,))
            )
            for at in range(reads)
        ]
        self.outcomes = self._run(self._staggered(batch))
        worst = max(range(reads), key=lambda at: self.outcomes[at][:2])
        if earlier[:2] < self._best()[:2]:
            self.outcomes[worst] = earlier

    def _rounds(self, measured: Schedule) -> None:
        timed, sweeps, count, favourite = math.isfinite(self.deadline), _FIRST_SWEEPS, _ROUND, measured
        if self.outcomes[0].work * _ROUND * _FIRST_SWEEPS / 5 > self.budget:
            count = 2  # for a huge model
        if timed:
            count = self.workers.width * (2 if count > 2 * self.workers.width else 1)
        for turn in range(sys.maxsize):
            before, work, best = time.time(), self.work, self._best()
            # Every fourth read reheats the best point. Of the fresh ones, the winner sets the schedule.
            fresh = [at for at in range(count) if (turn * count + at) % 4 != 3]
            batch = [
                self._read(sweeps, self._varied(favourite, measured))
                if at in fresh
                else self._read(sweeps, self._warm(favourite), best.point)
                for at in range(count)
            ]
            found = self._run(self._staggered(batch))
            if len({found[at][:2] for at in fresh}) > 1:
                favourite = batch[min(fresh, key=lambda at: found[at][:2])].schedule
            if timed:
                now, span = time.time(), self.deadline - self.started
                if self.deadline - now < 0.04 * span:
                    return
                growth = min(_GROWTH, span / _LONG_ROUNDS / (now - before))
            else:
                agreeing = sum(_ties(found[at], self._best()) for at in fresh)
                growth = min(_GROWTH, (self.budget - self.work) / (self.work - work))
                if growth < 1 or (turn > 0 and agreeing >= min(_AGREEING, count)):
                    return
            sweeps = max(1, int(sweeps * growth))

    def _varied(self, favourite: Schedule, measured: Schedule) -> Schedule:
        hot, cold = np.array(favourite[:2]) * 2 ** self.random.uniform(-0.75, 0.75, 2)
        hot, cold = (
            np.clip(hot, measured.hot / 6, measured.hot * 2),
            np.clip(cold, measured.cold / 8, measured.cold * 2),
        )
        return Schedule(
            float(hot), float(min(cold, hot / 2)), favourite.loose != (self.random.random() < 0.3)
        )

    def _staggered(self, batch: list[Read]) -> list[Read]:
        """With the time that is left shared among the waves in which the reads will run."""
        if math.isinf(self.deadline):
            return batch
        now, width = time.time(), self.workers.width
        share = (self.deadline - now) / math.ceil(len(batch) / width)
        return [replace(read, deadline=now + share * (at // width + 1)) for at, read in enumerate(batch)]

    def _warm(self, schedule: Schedule) -> Schedule:
        return schedule._replace(
            hot=schedule.hot * (schedule.cold / schedule.hot) ** self.random.uniform(0.2, 0.6)
        )

    def _seed(self) -> int:
        return int(self.random.integers(2**63))

    def _read(self, sweeps: int = 0, schedule: Schedule = NO_SCHEDULE, start: Array | None = None) -> Read:
        return Read(self._seed(), sweeps, schedule, start, self.deadline)

    def _best(self) -> Outcome:
        return min(self.outcomes, key=lambda outcome: outcome[:2])

    def _run(self, batch: list[Read]) -> list[Outcome]:
        results: dict[int, Outcome] = {}
        try:
            self.workers.run(batch, results, lambda: self._show(results, len(batch)))
        finally:
            found = [results[position] for position in sorted(results)]
            self.outcomes += found
            self.work += sum(outcome.work for outcome in found)
        return found

    def _show(self, running: dict[int, Outcome], planned: int) -> None:
        elapsed = time.time() - self.started
        if elapsed < _QUIET_SECONDS or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            return
        if self._bar is None:
            from tqdm.auto import tqdm

            self._bar = tqdm(
                total=100, desc="solve", leave=False, bar_format="{l_bar}{bar}| {elapsed}{postfix}"
            )
        finished = list(running.values())
        if self.options.time_limit:
            share = elapsed / self.options.time_limit
        elif self.options.num_reads or self.options.sweeps is not None:
            share = len(finished) / planned
        else:
            share = (self.work + sum(outcome.work for outcome in finished)) / self.budget
        self._bar.n = min(100, int(100 * share))
        best = min([*self.outcomes, *finished], key=lambda outcome: outcome[:2], default=None)
        self._bar.set_postfix_str(
            "nothing feasible yet" if best is None or best.excess else f"best {best.energy:.8g}"
        )


def _ties(outcome: Outcome, best: Outcome) -> bool:
    return outcome.excess == 0 and outcome.energy - best.energy <= 1e-9 * abs(best.energy) + 1e-12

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
from qdsl.solve.reads import Outcome, Read, Temperatures, measure_temperatures, run_read
from qdsl.solve.workers import Remote, Threads

_ROUND = 8  # reads in a round, whatever the number of cores, so that a seed gives one result everywhere
_GROWTH = 3
_FIRST_SWEEPS = 24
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
            warm = self._warm(measure_temperatures(self.land, found[stuck[0]].point, self._seed()))
            again = self._run([self._read(200, warm, found[position].point) for position in stuck])
            for position, outcome in zip(stuck, again, strict=True):
                found[position] = outcome
        return found

    def _plan(self, starts: list[Array]) -> None:
        reads, sweeps = self.options.num_reads, self.options.sweeps
        if sweeps == 0:
            count = reads or len(starts) or _ROUND
            self._run([self._read(start=starts[at % len(starts)] if starts else None) for at in range(count)])
            return
        self._run([self._read(start=start) for start in starts] or [self._read()])
        temperatures = measure_temperatures(self.land, self._best().point, self._seed())
        if reads is None and sweeps is None:
            self._rounds(temperatures)
            return
        reads = reads or _ROUND
        if sweeps is None and self.options.time_limit is None:
            (trial,) = self._run([self._read(_FIRST_SWEEPS, temperatures)])
            sweeps = int(
                np.clip(
                    self.budget / reads * _FIRST_SWEEPS / trial.work,
                    _FIRST_SWEEPS,
                    1000 + 10 * self.variables,
                )
            )
        warm, earlier = self._warm(temperatures), self._best()
        batch = [
            self._read(
                sweeps or sys.maxsize, *((warm, starts[at % len(starts)]) if starts else (temperatures,))
            )
            for at in range(reads)
        ]
        self.outcomes = self._run(self._staggered(batch))
        worst = max(range(reads), key=lambda at: self.outcomes[at][:2])
        if earlier[:2] < self._best()[:2]:
            self.outcomes[worst] = earlier

    def _rounds(self, temperatures: Temperatures) -> None:
        timed, sweeps, count = math.isfinite(self.deadline), _FIRST_SWEEPS, _ROUND
        if timed:
            count = self.workers.width
        elif (
            self.outcomes[0].work * _ROUND * _FIRST_SWEEPS / 5 > self.budget
        ):  # a huge model gets two reads a round
            count = 2
        for turn in range(sys.maxsize):
            before, work, best = time.time(), self.work, self._best()
            # Every fourth read reheats the best point, and the others start afresh from differing heats.
            reheated = [(turn * count + at) % 4 == 3 for at in range(count)]
            fresh = (
                Temperatures(temperatures.hot * 2 ** self.random.uniform(-1, 1), temperatures.cold)
                for _ in reheated
            )
            batch = [
                self._read(sweeps, self._warm(heat), best.point) if again else self._read(sweeps, heat)
                for again, heat in zip(reheated, fresh, strict=True)
            ]
            found = self._run(self._staggered(batch))
            if timed:
                now = time.time()
                left, took = self.deadline - now, now - before
                if left < 0.04 * (self.deadline - self.started):
                    return
                # Reads grow until a round takes an eighth of the time, so that there are many long ones.
                sweeps = max(1, round(sweeps * min(2.0, (self.deadline - self.started) / 8 / took)))
                continue
            best, cost = self._best(), self.work - work
            agreeing = sum(
                _ties(each, best) for each, again in zip(found, reheated, strict=True) if not again
            )
            if best.excess == 0 and agreeing >= min(_AGREEING, count) and turn > 0:
                return
            growth = min(_GROWTH, (self.budget - self.work) / cost)
            if growth < 1:
                return
            sweeps = int(sweeps * growth)

    def _staggered(self, batch: list[Read]) -> list[Read]:
        """With the time that is left shared among the waves in which the reads will run."""
        if math.isinf(self.deadline):
            return batch
        now, width = time.time(), self.workers.width
        share = (self.deadline - now) / math.ceil(len(batch) / width)
        return [replace(read, deadline=now + share * (at // width + 1)) for at, read in enumerate(batch)]

    def _warm(self, temperatures: Temperatures) -> Temperatures:
        hot, cold = temperatures
        return Temperatures(hot * (cold / hot) ** self.random.uniform(0.2, 0.6), cold)

    def _seed(self) -> int:
        return int(self.random.integers(2**63))

    def _read(
        self, sweeps: int = 0, temperatures: Temperatures = Read.temperatures, start: Array | None = None
    ) -> Read:
        return Read(self._seed(), sweeps, temperatures, start, self.deadline)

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

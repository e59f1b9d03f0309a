"""The calls that a sampler may get: counted, timed, seeded and recorded, since each may cost money."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, Self

import dimod
import numpy as np

from qdsl.errors import QdslError, warn
from qdsl.ir.arrays import Array
from qdsl.results.history import Call, History
from qdsl.solve.calls import Request, is_copyable, joined, run_apart
from qdsl.solve.options import Options
from qdsl.solve.parameters import Clock, Parameters
from qdsl.solve.progress import Progress
from qdsl.solve.workers import as_executor, pickled

_OURS = {"sample", "energy", "num_occurrences"}  # a sample set's other fields are the sampler's own
_SEED_STRIDE = 104_729


class Answer(NamedTuple):
    """One call. ``bits`` has a row of zeros and ones for each sample, in the order of the BQM's variables."""

    bits: Array
    occurrences: Array
    couplings: int
    seconds: float
    info: dict[str, Any]


class Ledger:
    """Inside ``with``, a failed attempt or Ctrl-C ends the run with a warning, once any is answered."""

    _kept = "the result holds those"

    def __init__(
        self, name: str, calls: int, started: float | None = None, time_limit: float | None = None
    ) -> None:
        self.calls, self.made, self.answered = calls, 0, 0
        self.started = started or time.time()
        self.deadline = self.started + (time_limit or math.inf)
        self.info: dict[str, Any] = {}
        self.unmet: dict[str, str] = {}
        self._progress, self._failure = Progress(name, self.started), Exception()

    @property
    def left(self) -> int:
        """The first call is made however late it is."""
        return 0 if self.made and time.time() > self.deadline else self.calls - self.made

    @property
    def spent(self) -> float:
        """The share of the calls or of the time, whichever is more."""
        return max(self.made / self.calls, (time.time() - self.started) / (self.deadline - self.started))

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self.made += 1
        try:
            yield
        except Exception as error:
            self._failure = error
            raise

    def count_answer(self, best: float) -> None:
        """``best`` is the objective to show, and is not finite where nothing is feasible."""
        self.answered += 1
        self._progress.show(self.spent, best if math.isfinite(best) else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        self._progress.close()
        done = f"{self.answered:,} of {self.calls:,} calls"
        ended = bool(self.answered) and (error is self._failure or isinstance(error, KeyboardInterrupt))
        if ended:
            self.info |= {"failure": error} if error is self._failure else {"interrupted": True}
            cause = f"a call failed with {error!r:.200}" if error is self._failure else "it was interrupted"
            self.unmet["calls"] = f"{done} were answered, and then {cause}"
            warn(f"{self.unmet['calls']}: {self._kept}")
        elif self.made < self.calls and time.time() > self.deadline:
            self.unmet["calls"] = f"{done} fitted in time_limit"
        self.info |= {"num_calls": self.made} | ({"unmet": self.unmet} if self.unmet else {})
        return ended


class Budget(Ledger):
    """A ledger that makes the sampler's calls itself."""

    _kept = "the result is the best so far"

    def __init__(
        self,
        name: str,
        sampler: Any,
        calls: int,
        options: Options,
        arguments: dict[str, Any],
        started: float | None = None,
    ) -> None:
        super().__init__(name, calls, started, options.time_limit)
        self.takes = takes = Parameters(sampler)
        self.options, self.arguments, self._resumed = options, arguments, self.started
        self.rng = np.random.default_rng(options.seed)
        self.rows: list[Call] = []
        self.unmet = {
            name: f"{takes.name} takes no {name}"
            for name, given in [("seed", options.seed), ("num_reads", options.num_reads)]
            if given is not None and name not in takes
        }
        self.executor = None if options.executor is None else as_executor(options.executor)
        if not isinstance(self.executor, futures.ThreadPoolExecutor | None):
            pickled((sampler, arguments))
        elif self.executor and not is_copyable(sampler):
            self.executor = None
            self.unmet["executor"] = f"{takes.name} cannot be copied, so it ran in the calling thread"
        self._seed = int(self.rng.integers(2**31))

    @property
    def best(self) -> float:
        return self.rows[-1].best if self.rows else math.nan

    @property
    def history(self) -> History:
        return History(self.rows)

    def sample(
        self, bqms: Sequence[dimod.BQM], arguments: Callable[[dimod.BQM], dict[str, Any]] = lambda bqm: {}
    ) -> Iterator[tuple[int, Answer]]:
        """A call for each, and never a second try. If one fails, the others' answers come first."""
        assert len(bqms) <= self.calls - self.made
        requests = [self._request(bqm, self.made + at, arguments(bqm)) for at, bqm in enumerate(bqms)]
        running: list[futures.Future[Answer]] = []
        failure = None
        try:
            if self.executor:
                running.extend(self.executor.submit(_call, each, True) for each in requests)
        except Exception as error:  # it was shut down, or broke
            failure = self._failure = error
            del requests[len(running) :]
        self.made += len(requests)
        try:
            for position, request in enumerate(requests):
                asked = time.time()
                try:
                    answer = running[position].result() if running else _call(request, False)
                except Exception as error:
                    failure = self._failure = error
                    continue
                self._resumed += time.time() - asked
                yield position, answer
        finally:
            for future in running:
                future.cancel()
        if failure:
            raise failure

    def _request(self, bqm: dimod.BQM, number: int, own: dict[str, Any]) -> Request:
        takes, options, now = self.takes, self.options, time.time()
        clock = Clock.NONE if options.time_limit is None else takes.clock
        left = max(self.deadline - now, 0.0)
        share = left / (self.calls - number) if clock in (Clock.LIMIT, Clock.TIMEOUT) else left
        request = Request.single(takes.layers[0], bqm, own | self.arguments, options.num_reads or 1)
        counted = options.num_reads is not None and "num_reads" in takes
        seeded = "seed" in takes and (options.seed is not None or self.executor is not None)
        return replace(
            request,
            counted=counted,
            most=1 if counted and seeded and takes.repeats_a_read(self.arguments) else request.reads,
            seed=self._seed + _SEED_STRIDE * number,
            seeded=seeded,
            clock=clock,
            time_limit=max(share, 1e-3),
            deadline=now + share,
        )

    def record(self, qubo: str, answer: Answer, feasible: Array, objectives: Array) -> None:
        """``feasible`` and ``objectives`` have an entry for each of the answer's samples."""
        now, before = time.time(), self.best
        row = call_of(len(self.rows) + 1, qubo, answer, feasible, objectives, now - self._resumed)
        self.rows.append(row._replace(best=float(np.fmin(before, row.objective))))
        self._resumed = now
        self.count_answer(self.best)


def call_of(number: int, qubo: str, answer: Answer, feasible: Array, objectives: Array, ours: float) -> Call:
    objective = float(objectives[feasible].min()) if feasible.any() else math.nan
    share = float(answer.occurrences[feasible].sum() / max(answer.occurrences.sum(), 1))
    sizes = answer.bits.shape[1], answer.couplings
    return Call(number, qubo, *sizes, share, objective, objective, answer.seconds, ours, answer.info)


def own_fields(samples: dimod.SampleSet) -> dict[str, Any]:
    record = samples.record
    return dict(samples.info, **{name: record[name] for name in record.dtype.names if name not in _OURS})


def _call(request: Request, apart: bool) -> Answer:
    started, reads, bqm = time.time(), range(request.reads), request.bqm
    labels, couplings = list(bqm.variables), bqm.num_interactions
    samples = joined(run_apart(request, reads, None) if apart else list(request.run(reads)))
    seconds = time.time() - started
    if not len(samples):
        return Answer(
            np.zeros((0, len(labels)), np.int8), np.zeros(0, np.int64), couplings, seconds, samples.info
        )
    if missing := [label for label in labels if label not in samples.variables]:
        raise QdslError(f"the sampler's samples lack the variable {missing[0]!r}")
    bits = samples.record.sample[:, [samples.variables.index(label) for label in labels]] > 0
    return Answer(bits.view(np.int8), samples.record.num_occurrences, couplings, seconds, own_fields(samples))

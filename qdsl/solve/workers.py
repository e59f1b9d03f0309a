"""Where reads run: on this machine's cores, or on the workers of any executor."""

from __future__ import annotations

import itertools
import os
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, NamedTuple

from qdsl.errors import QdslError, warn

Task = Callable[[Any, Any, threading.Event | None], Any]  # of the payload, a job, and a signal to stop

_TICK = 1e-6  # seconds; a coarse clock may not have moved at all
_KEPT = 4  # payloads that a worker holds on to
_MAX_MISSES = 20
_MAX_FAILURES = 3
_GRACE = 1.0  # seconds past a deadline for which workers are awaited

_payloads: dict[str, Any] = {}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _Late(Exception):
    """The workers are busy, or slow to start."""


def check_time(deadline: float) -> None:
    if time.time() > deadline + _GRACE:
        raise _Late


class Ending:
    """Ctrl-C, a broken executor or a late one ends a run, and what has finished is kept."""

    def __init__(self, has_results: Callable[[], bool]) -> None:
        self.has_results, self.interrupted, self.broken = has_results, False, False

    def __enter__(self) -> Ending:
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        if isinstance(error, futures.BrokenExecutor):
            if not self.has_results():
                raise QdslError(f"the executor broke before any read had finished: {error}") from error
            self.broken = True
            warn(f"the executor broke, so the result holds only the reads that had finished: {error}")
        elif isinstance(error, KeyboardInterrupt):
            self.interrupted = self.has_results()
        return self.broken or self.interrupted or isinstance(error, _Late)

    def report(self, made: int, asked: int | None, deadline: float, unmet: dict[str, str]) -> dict[str, Any]:
        """For ``Result.info``: whatever fell short of the request."""
        info: dict[str, Any] = {"interrupted": True} if self.interrupted else {}
        if self.broken:
            unmet = unmet | {"executor": "the executor broke"}
        if asked is not None and made < asked:
            timed_out = time.time() > deadline and not (self.interrupted or self.broken)
            cause = " fitted in time_limit" if timed_out else ""
            unmet = unmet | {"num_reads": f"{made:,} of {asked:,} reads{cause}"}
            info["num_reads"] = made
        return info | ({"unmet": unmet} if unmet else {})


class Threads:
    """The kernels release the interpreter lock, so threads use every core and share one copy of the model."""

    def __init__(self, task: Task, payload: Any) -> None:
        self.task, self.payload, self.width = task, payload, core_count()

    def run(self, jobs: Sequence[Any], results: dict[int, Any], tick: Callable[[], None]) -> None:
        """Fill in ``results`` by position. On Ctrl-C the running jobs hand in what they have first."""
        stop = threading.Event()

        def work(position: int) -> None:
            results[position] = self.task(self.payload, jobs[position], stop)

        with futures.ThreadPoolExecutor(min(self.width, len(jobs))) as pool:
            try:
                pending = {pool.submit(work, position) for position in range(len(jobs))}
                while pending:
                    done, pending = futures.wait(pending, timeout=0.1)
                    for future in done:
                        future.result()
                    tick()
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)


class _Missing(NamedTuple):
    """A worker's answer when it lacks the payload."""

    worker: str


_WORKER = uuid.uuid4().hex


def _remote(task: Task, key: str, packed: Any, job: Any, attempt: int) -> Any:
    """``attempt`` only keeps a scheduler that caches calls from reusing an earlier answer."""
    payload = _payloads.get(key)
    if payload is None:
        if packed is None:
            return _Missing(f"{_WORKER} {os.getpid()}")
        payload = _payloads[key] = pickle.loads(packed) if isinstance(packed, bytes) else packed
        for old in list(_payloads)[:-_KEPT]:
            _payloads.pop(old, None)
    return task(payload, job, None)


def pickled(payload: Any) -> bytes:
    try:
        return pickle.dumps(payload)
    except (pickle.PickleError, TypeError, AttributeError) as error:
        raise QdslError(
            f"the sampler or its arguments cannot be sent to another process ({error}): pass a "
            "ThreadPoolExecutor, or leave out executor="
        ) from error


def as_executor(given: Any) -> futures.Executor:
    executor = given.get_executor() if hasattr(given, "get_executor") else given  # a Dask client has one
    if not isinstance(executor, futures.Executor):
        raise QdslError(f"executor must be a concurrent.futures.Executor or a Dask client, not {given!r:.80}")
    return executor


class Remote:
    """Jobs travel without the payload. It follows only when a worker answers that it has none."""

    def __init__(self, task: Task, payload: Any, executor: Any) -> None:
        self.executor = as_executor(executor)
        self.task, self.key = task, uuid.uuid4().hex
        self.packed = payload if isinstance(self.executor, futures.ThreadPoolExecutor) else pickled(payload)
        self.width = 8
        self._attempts: Iterator[int] = itertools.count()

    def run(self, jobs: Sequence[Any], results: dict[int, Any], tick: Callable[[], None]) -> None:
        pending: dict[futures.Future[Any], tuple[int, str | None]] = {}
        misses, failures = [0] * len(jobs), [0] * len(jobs)
        held: list[int] = []  # jobs that wait for a payload to arrive

        def submit(position: int, worker: str | None = None) -> None:
            packed, attempt = None if worker is None else self.packed, next(self._attempts)
            future = self.executor.submit(_remote, self.task, self.key, packed, jobs[position], attempt)
            pending[future] = position, worker

        try:
            for position in range(len(jobs)):
                submit(position)
            while pending:
                for future in futures.wait(pending, timeout=0.1, return_when=futures.FIRST_COMPLETED).done:
                    position, _ = pending.pop(future)
                    if (error := future.exception()) is not None:
                        failures[position] += 1
                        if failures[position] == _MAX_FAILURES or isinstance(error, futures.BrokenExecutor):
                            raise error
                        submit(position)
                    elif isinstance(result := future.result(), _Missing):
                        misses[position] += 1
                        on_its_way = any(worker == result.worker for _, worker in pending.values())
                        if on_its_way and misses[position] < _MAX_MISSES:
                            held.append(position)
                        else:
                            submit(position, result.worker)
                    else:
                        results[position] = result
                if not any(worker for _, worker in pending.values()):
                    while held:
                        submit(held.pop())
                tick()
        except futures.BrokenExecutor:
            # It fails the rest itself, and cancelling one meanwhile would crash a process pool's thread.
            while pending:
                future, (position, _) = pending.popitem()
                if future.done() and not future.exception() and not isinstance(future.result(), _Missing):
                    results[position] = future.result()
            raise
        finally:
            for future in pending:
                future.cancel()


def fitting(done: int, started: float, deadline: float) -> float:
    """How many more jobs there is time for, at the pace of those ``done`` since ``started``."""
    now = time.time()
    return done * (deadline - now) / max(now - started, _TICK)

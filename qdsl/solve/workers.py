"""Where reads run: on this machine's cores, or on the workers of any executor."""

from __future__ import annotations

import itertools
import os
import pickle
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from typing import Any, NamedTuple

from qdsl.errors import QdslError

Task = Callable[[Any, Any, threading.Event | None], Any]  # of the payload, a job, and a signal to stop

_KEPT = 4  # payloads that a worker holds on to
_MAX_MISSES = 20
_MAX_FAILURES = 3

_payloads: dict[str, Any] = {}


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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


def _remote(task: Task, key: str, packed: bytes | None, job: Any, attempt: int) -> Any:
    """``attempt`` only keeps a scheduler that caches calls from reusing an earlier answer."""
    payload = _payloads.get(key)
    if payload is None:
        if packed is None:
            return _Missing(f"{_WORKER} {os.getpid()}")
        payload = _payloads[key] = pickle.loads(packed)
        for old in list(_payloads)[:-_KEPT]:
            _payloads.pop(old, None)
    return task(payload, job, None)


class Remote:
    """Jobs travel without the payload. It follows only when a worker answers that it has none."""

    def __init__(self, task: Task, payload: Any, executor: Any) -> None:
        self.executor = (
            executor.get_executor() if hasattr(executor, "get_executor") else executor
        )  # a Dask client
        if not isinstance(self.executor, futures.Executor):
            raise QdslError(
                f"executor must be a concurrent.futures.Executor or a Dask client, not {executor!r:.80}"
            )
        self.task, self.key, self.packed = task, uuid.uuid4().hex, pickle.dumps(payload)
        self.width = 8
        self._attempts: Iterator[int] = itertools.count()

    def run(self, jobs: Sequence[Any], results: dict[int, Any], tick: Callable[[], None]) -> None:
        pending: dict[futures.Future[Any], tuple[int, str | None]] = {}
        misses, failures = [0] * len(jobs), [0] * len(jobs)
        held: list[int] = []  # jobs that wait for a payload to arrive

        def submit(position: int, worker: str | None = None) -> None:
            packed = None if worker is None else self.packed
            future = self.executor.submit(
                _remote, self.task, self.key, packed, jobs[position], next(self._attempts)
            )
            pending[future] = position, worker

        try:
            for position in range(len(jobs)):
                submit(position)
            while pending:
                for future in futures.wait(pending, timeout=0.1, return_when=futures.FIRST_COMPLETED).done:
                    position, _ = pending.pop(future)
                    if (error := future.exception()) is not None:
                        failures[position] += 1
                        if failures[position] == _MAX_FAILURES:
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
        finally:
            for future in pending:
                future.cancel()

"""Work that cannot be stopped from outside, in a thread that is awaited only for so long."""

from __future__ import annotations

import contextvars
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

_Value = TypeVar("_Value")

_GRACE, _LEAST_GRACE = 0.05, 0.1  # of the time allowed, and in seconds: for it to stop of itself


def in_thread(work: Callable[[], _Value]) -> Future[_Value]:
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(contextvars.copy_context().run, work)
    finally:
        pool.shutdown(wait=False)


def ends_within(running: Future[_Value], seconds: float) -> bool:
    """If not, it is left to finish alone. Ctrl-C is heard meanwhile."""
    deadline = time.monotonic() + max(seconds, 0.0) + max(_GRACE * seconds, _LEAST_GRACE)
    while not running.done() and (left := deadline - time.monotonic()) > 0:
        wait([running], min(left, 0.1))  # on Windows, no signal ends a wait
    return running.done()

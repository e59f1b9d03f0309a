"""A run of a sampler's reads, as the calls of ``sample`` that their starts, seeds and deadline need."""

from __future__ import annotations

import copy
import math
import pickle
import random
import signal
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import dimod
import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.solve.parameters import MANY_STARTS, Clock, sampling_method
from qdsl.solve.workers import fitting

_LEAST_LIMIT = 1e-3  # seconds; a sampler may refuse a limit of 0


@dataclass(frozen=True)
class Request:
    """The reads are numbered from 0, and a read's number settles its start and its call's seed."""

    sampler: Any
    bqm: dimod.BQM | dimod.BinaryPolynomial
    arguments: dict[str, Any]
    reads: int
    counted: bool  # whether the sampler is told num_reads
    most: int  # reads in a call
    paced: bool  # whether a call has only as many reads as seem to fit the time
    seed: int
    seeded: bool  # whether the sampler is told the seed
    keyword: str | None  # for the starts
    starts: Array  # a row each, in the order of the BQM's variables
    clock: Clock
    time_limit: float
    deadline: float  # by time.time(), since it may run in another process

    @staticmethod
    def single(sampler: Any, bqm: dimod.BQM, arguments: dict[str, Any], reads: int) -> Request:
        """One call of ``sample``, which is told only the ``arguments``."""
        return Request(
            sampler,
            bqm,
            arguments,
            reads,
            counted=False,
            most=reads,
            paced=False,
            seed=0,
            seeded=False,
            keyword=None,
            starts=np.zeros((0, 0)),
            clock=Clock.NONE,
            time_limit=math.inf,
            deadline=math.inf,
        )

    def run(self, reads: range) -> Iterator[dimod.SampleSet]:
        """The very first read is made however late it is."""
        first, size = reads.start, 1 if self.paced else self.most
        while first < reads.stop and ((before := time.time()) < self.deadline or first == 0):
            call = range(first, min(reads.stop, first + size, self._next_start(first)))
            arguments = self.arguments | self._reads(call) | self._starts(call) | self._limits(call)
            with _ctrl_c_deferred(arguments) as pressed, _advising_an_embedding():
                samples = sampling_method(self.sampler)(self.bqm, **arguments)
            if not isinstance(samples, dimod.SampleSet):
                raise QdslError(f"the sampler must return a dimod.SampleSet, not {samples!r:.80}")
            samples.resolve()
            yield samples
            if pressed:
                raise KeyboardInterrupt
            first = call.stop
            if self.paced:
                size = int(np.clip(fitting(len(call), before, self.deadline) / 2, 1, self.most))

    def _next_start(self, read: int) -> int:
        """Where a call takes one start, each start gets an equal run of the reads."""
        if self.keyword in (None, MANY_STARTS):
            return self.reads
        return -(-(self._start_of(read) + 1) * self.reads // len(self.starts))

    def _start_of(self, read: int) -> int:
        return read * len(self.starts) // self.reads

    def _reads(self, call: range) -> dict[str, Any]:
        seed = (self.seed + 7919 * call.start) % 2**31  # the most that neal accepts
        return ({"num_reads": len(call)} if self.counted else {}) | ({"seed": seed} if self.seeded else {})

    def _starts(self, call: range) -> dict[str, Any]:
        if self.keyword is None:
            return {}
        labels: list[Hashable] = list(self.bqm.variables)
        if self.keyword == MANY_STARTS:
            rows = np.arange(call.start, min(call.stop, call.start + len(self.starts)))
            if self.arguments.get("initial_states_generator", "tile") != "tile":
                rows = rows[rows < len(self.starts)]
            return {MANY_STARTS: (self.starts[rows % len(self.starts)], labels)}
        start = dict(zip(labels, self.starts[self._start_of(call.start)].tolist(), strict=True))
        if self.keyword == "init_sample":
            return {self.keyword: dimod.SampleSet.from_samples_bqm(start, self.bqm)}
        return {self.keyword: start}

    def _limits(self, call: range) -> dict[str, Any]:
        each = max(self.deadline - time.time(), _LEAST_LIMIT) / (self.reads - call.start)
        if self.clock is Clock.LIMIT:
            return {"time_limit": self.time_limit if len(call) == self.reads else each * len(call)}
        if self.clock is Clock.TIMEOUT:
            return {"timeout": min(max(1, int(900 * each)), self.arguments.get("timeout") or math.inf)}
        if self.clock is Clock.INTERRUPT:
            theirs = self.arguments.get("interrupt_function") or (lambda: False)
            return {"interrupt_function": lambda: theirs() or time.time() > self.deadline}
        return {}


@contextmanager
def _advising_an_embedding() -> Iterator[None]:
    try:
        yield
    except dimod.exceptions.BinaryQuadraticModelStructureError as error:
        error.add_note("Solve with EmbeddingComposite(sampler), or solve model.quantize(sampler).")
        raise


@contextmanager
def _ctrl_c_deferred(arguments: dict[str, Any]) -> Iterator[list[int]]:
    """neal would swallow a Ctrl-C that lands in its ``interrupt_function``, so that stops it instead."""
    pressed: list[int] = []
    stop, is_main = arguments.get("interrupt_function"), threading.current_thread() is threading.main_thread()
    if not (stop and is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield pressed
        return
    arguments["interrupt_function"] = lambda: bool(pressed) or stop()
    signal.signal(signal.SIGINT, lambda number, frame: pressed.append(number))
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def run_apart(request: Request, reads: range, stop: threading.Event | None) -> list[dimod.SampleSet]:
    """On a copy, since samplers keep a call's settings in themselves and workers may be threads."""
    if reads.start and time.time() > request.deadline:
        return []
    sampler = fresh_copy(request.sampler, [request.seed, reads.start])
    return list(replace(request, sampler=sampler, bqm=request.bqm.copy()).run(reads))


def joined(parts: list[dimod.SampleSet]) -> dimod.SampleSet:
    if len(parts) == 1:
        return parts[0]
    merged = dimod.concatenate(parts)
    merged.info.update(parts[0].info, calls=[part.info for part in parts])
    return merged


def is_copyable(sampler: Any) -> bool:
    try:
        fresh_copy(sampler, [0])
    except (TypeError, RuntimeError, pickle.PickleError):  # it holds a lock or a connection, or is frozen
        return False
    return True


def fresh_copy(sampler: Any, entropy: list[int]) -> Any:
    """With new streams for any random generators in it, or every copy would make the same reads."""
    parts: dict[int, Any] = {}
    copied, seeds = copy.deepcopy(sampler, parts), np.random.default_rng(entropy)
    for part in parts.values():
        if isinstance(part, np.random.Generator):
            part.bit_generator.state = type(part.bit_generator)(seeds.integers(2**63)).state
        elif isinstance(part, np.random.RandomState | random.Random):
            part.seed(int(seeds.integers(2**32)))
    return copied

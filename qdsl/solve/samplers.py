"""Sending the QUBO to a dimod sampler, with what the user asked for or the reason why not."""

from __future__ import annotations

import math
import secrets
import time
from concurrent import futures
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import dimod
import numpy as np

from qdsl.errors import warn
from qdsl.hardware.machines import top
from qdsl.ir.arrays import Array
from qdsl.results.success import Trials
from qdsl.solve.calls import Request, is_copyable, joined, run_apart
from qdsl.solve.options import CHOICE, LOOP, Options
from qdsl.solve.parameters import MANY_STARTS, Clock, Parameters
from qdsl.solve.workers import Ending, Remote, check_time
from qdsl.targets.polynomial import Polynomial
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.exports import Bqm

_MAX_JOBS = 32
_MAX_PREPARED = 10**7  # reads times terms: neal prices every start before it can be interrupted
_ALIKE = 5  # reads of one seeded call that are suspect if they are all the same
_MAX_WIDTH = 40  # sums of wider numbers would round in float64


class Sampled(NamedTuple):
    samples: dimod.SampleSet
    bits: int
    couplings: int
    trials: Trials


def sample(
    compiled: Compiled,
    sampler: Any,
    options: Options,
    starts: Array | None,
    extra: dict[str, Any],
    share: float,
    once: bool,
) -> Sampled:
    """A sampler that has no ``time_limit`` of its own is stopped after ``share`` of it.

    If it is to be called just ``once``, the reads are split among calls only to keep them independent.
    """
    takes = Parameters(sampler, polynomials=not options.width)
    takes.check(extra, LOOP + CHOICE)
    request = _request(compiled, takes, options, starts, extra, share)
    if once:
        starts = request.starts if request.keyword == MANY_STARTS else request.starts[:1]
        clock = Clock.NONE if request.clock is Clock.PACE else request.clock
        most = 1 if request.seeded and takes.repeats_a_read(extra) else request.reads
        request = replace(request, most=most, paced=False, starts=starts, clock=clock)
    unmet = {
        name: f"{takes.name} takes no {name}"
        for name, given, taken in [
            ("seed", options.seed, request.seeded),
            ("num_reads", options.num_reads, request.counted),
            ("time_limit", options.time_limit, request.clock is not Clock.NONE),
        ]
        if given is not None and not taken
    }
    executor = options.executor
    if isinstance(executor, futures.ThreadPoolExecutor) and not is_copyable(sampler):
        executor, unmet["executor"] = None, f"{takes.name} cannot be copied, so it ran in the calling thread"

    found: dict[int, list[dimod.SampleSet]] = {}
    started = time.time()
    with Ending(lambda: any(found.values())) as ending:
        if executor is None:
            for position, samples in enumerate(request.run(range(request.reads))):
                found[position] = [samples]
        else:
            count = min(request.reads, _MAX_JOBS) if takes.divides(extra) and not once else 1
            jobs = [range(*ends) for ends in pairwise(at * request.reads // count for at in range(count + 1))]
            Remote(run_apart, request, executor).run(
                jobs, found, lambda: check_time(request.deadline if any(found.values()) else math.inf)
            )
    seconds, calls = time.time() - started, [each for position in sorted(found) for each in found[position]]
    merged = joined(calls)
    asked = request.reads if request.counted or request.keyword else None
    report = ending.report(int(merged.record.num_occurrences.sum()), asked, request.deadline, unmet)
    samples = dimod.SampleSet(merged.record, merged.variables, merged.info | report, merged.vartype)
    trials = Trials(seconds, takes.why_not_trials(extra), _suspicion(takes, calls) if request.seeded else "")
    return Sampled(samples, *_size(request.bqm), trials)


def _size(sent: dimod.BQM | dimod.BinaryPolynomial) -> tuple[int, int]:
    """Its bits, and its terms in more than one."""
    if isinstance(sent, dimod.BinaryPolynomial):
        return len(sent.variables), sum(len(term) > 1 for term in sent)
    return sent.num_variables, sent.num_interactions


def _suspicion(takes: Parameters, calls: list[dimod.SampleSet]) -> str:
    """An easy model's reads are alike too, and only more calls could tell the two apart."""
    records = [each.record for each in calls]
    if takes.is_familiar or max(each.num_occurrences.sum() for each in records) < _ALIKE:
        return ""
    if any((each.sample != each.sample[:1]).any() for each in records):
        return ""
    return (
        f"every read in a call of {takes.name} is the same, so it may give them all one seed: "
        "leave out seed= to check"
    )


def _request(
    compiled: Compiled,
    takes: Parameters,
    options: Options,
    starts: Array | None,
    extra: dict[str, Any],
    share: float,
) -> Request:
    started, arguments = time.time(), dict(extra)
    keyword = None if starts is None else takes.start_keyword(extra)
    starts = starts if starts is not None and keyword else np.zeros((0, compiled.layout.size), dtype=np.int8)
    asked = options.num_reads if "num_reads" in takes else None
    reads = asked or max(1, len(starts))
    if reads < len(starts):
        warn(f"num_reads is {reads:,}, so only the first {reads:,} of the {len(starts):,} starts are used")
        starts = starts[:reads]

    numbered = takes.sorts_labels and len(set(map(type, compiled.layout.labels))) > 1
    bqm = (Polynomial() if takes.is_polynomial else Bqm(index_label=numbered)).write(compiled)
    if options.width:
        bqm = _rounded(bqm, options.width)
    if keyword == MANY_STARTS:
        bqm, starts = _sorted(bqm, starts)
        if "initial_states_generator" in takes:
            arguments.setdefault("initial_states_generator", "tile")

    # Forked workers share NumPy's global stream, from which an unseeded neal would draw the same reads.
    seeded = "seed" in takes and (options.seed is not None or options.executor is not None)
    clock = Clock.NONE if options.time_limit is None else _clock(takes, reads, extra)
    most = reads
    if seeded and takes.repeats_a_read(extra):
        most = 1
    elif clock is Clock.INTERRUPT and takes.divides(extra):
        most = max(100, _MAX_PREPARED // sum(_size(bqm)))
    limit = options.time_limit or math.inf
    return Request(
        sampler=takes.layers[0],
        bqm=bqm,
        arguments=arguments,
        reads=reads,
        counted=asked is not None,
        most=most,
        paced=clock in (Clock.TIMEOUT, Clock.PACE) and takes.divides(extra),
        seed=secrets.randbits(31) if options.seed is None else options.seed,
        seeded=seeded,
        keyword=keyword,
        starts=starts,
        clock=clock,
        time_limit=limit,
        deadline=started + limit * (1 if clock is Clock.LIMIT else share),
    )


def _rounded(bqm: dimod.BQM, width: int) -> dimod.BQM:
    """With its Ising h and J scaled to fill the width, and each at the nearest whole number."""
    labels = list(bqm.variables)
    h, (u, v, couplings), _ = bqm.change_vartype("SPIN", inplace=False).to_numpy_vectors(labels)
    scale = top(min(width, _MAX_WIDTH)) / (np.abs(np.append(h, couplings)).max(initial=0.0) or 1.0)
    h, couplings = np.rint(scale * h), np.rint(scale * couplings)
    kept = couplings != 0
    ising = dimod.BQM.from_numpy_vectors(
        h, (u[kept], v[kept], couplings[kept]), 0.0, "SPIN", variable_order=labels
    )
    return ising.change_vartype("BINARY")


def _clock(takes: Parameters, reads: int, extra: dict[str, Any]) -> Clock:
    if takes.clock is not Clock.NONE:
        return takes.clock
    # A call to a QPU costs more than its reads.
    return Clock.PACE if reads > 1 and takes.divides(extra) and not takes.is_qpu else Clock.NONE


def _sorted(bqm: dimod.BQM, starts: Array) -> tuple[dimod.BQM, Array]:
    """dimod sorts the columns of ``initial_states``, which some samplers then read in the BQM's order."""
    states = dimod.SampleSet.from_samples((starts, bqm.variables), "BINARY", 0)
    if list(states.variables) != list(bqm.variables):
        vectors = bqm.to_numpy_vectors(states.variables)
        bqm = dimod.BQM.from_numpy_vectors(*vectors, "BINARY", variable_order=states.variables)
    return bqm, states.record.sample

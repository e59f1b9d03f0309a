"""Sending the QUBO to a dimod sampler, with the arguments that it takes and no others."""

from __future__ import annotations

import difflib
import inspect
import threading
from typing import Any

import dimod
import numpy as np

from qdsl.errors import QdslError, warn
from qdsl.interop.exports import to_bqm
from qdsl.ir.arrays import Array
from qdsl.qubo.compiled import Compiled
from qdsl.solve.workers import Remote

_MAX_JOBS = 32


def sample(
    compiled: Compiled,
    sampler: Any,
    seed: int | None,
    num_reads: int | None,
    time_limit: float | None,
    initial: Array | None,
    executor: Any,
    extra: dict[str, Any],
) -> dimod.SampleSet:
    if inspect.isclass(sampler) or not callable(getattr(sampler, "sample", None)):
        raise QdslError(f"sampler must be an instance of a dimod sampler, not {sampler!r:.80}")
    accepted, name = _parameters(sampler), type(sampler).__name__
    for argument in extra.keys() - accepted:
        near = difflib.get_close_matches(argument, sorted(accepted), n=1)
        raise QdslError(
            f"{name} takes no argument {argument!r}; "
            + (f"is it {near[0]!r}?" if near else f"it takes {sorted(accepted)}")
        )
    arguments = dict(extra)
    if num_reads is not None and "num_reads" in accepted:
        arguments["num_reads"] = num_reads
    if time_limit is not None and "time_limit" in accepted:
        arguments["time_limit"] = time_limit
    elif time_limit is not None and "timeout" in accepted and _is_tabu(sampler):
        arguments.setdefault(
            "timeout", max(1, int(1000 * time_limit / (num_reads or 1)))
        )  # milliseconds a read
    if initial is not None and "initial_states" in accepted:
        arguments["initial_states"] = (initial, compiled.layout.labels)
        if "initial_states_generator" in accepted:
            arguments.setdefault("initial_states_generator", "tile")
    elif initial is not None:
        warn(f"{name} takes no initial states, so initial= has no effect")

    counts = [arguments.get("num_reads")]
    if executor is not None and counts[0]:
        counts = [len(part) for part in np.array_split(np.arange(counts[0]), min(counts[0], _MAX_JOBS))]
    jobs = [arguments | ({"num_reads": count} if count else {}) for count in counts]
    if seed is not None and "seed" in accepted:
        for position, job in enumerate(jobs):
            job["seed"] = (seed + 7919 * position) % 2**31  # the most that neal accepts
    payload = sampler, to_bqm(compiled, spin=False, index_label=False)
    if executor is None:
        return _sample(payload, jobs[0], None)
    results: dict[int, dimod.SampleSet] = {}
    Remote(_sample, payload, executor).run(jobs, results, lambda: None)
    return dimod.concatenate([results[position] for position in range(len(jobs))])


def _sample(
    payload: tuple[Any, dimod.BQM], arguments: dict[str, Any], stop: threading.Event | None
) -> dimod.SampleSet:
    sampler, bqm = payload
    samples = sampler.sample(bqm, **arguments)
    samples.resolve()
    return samples


def _parameters(sampler: Any) -> set[str]:
    """What it lists and what its signature names. Samplers swallow other keywords silently."""
    named = list(inspect.signature(sampler.sample).parameters.values())[1:]
    explicit = {each.name for each in named if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    return explicit | set(getattr(sampler, "parameters", None) or ())


def _is_tabu(sampler: Any) -> bool:
    from dwave.samplers import TabuSampler

    return isinstance(sampler, TabuSampler)

"""What ``Model.solve`` does: check the arguments, search, and turn the points found into samples."""

from __future__ import annotations

import numbers
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from qdsl.errors import QdslError, term_limit
from qdsl.ir.arrays import Array
from qdsl.language.variables import Variables, positive_integer
from qdsl.qubo.compiled import Compiled
from qdsl.qubo.labelled import Reader
from qdsl.qubo.result import Result, Solution
from qdsl.solve.samplers import sample

if TYPE_CHECKING:
    from qdsl.solve.reads import Outcome
    from qdsl.solve.search import Search

_MAX_STORED = 2**31  # bits of all the samples together


def solve(
    compiled: Compiled,
    sampler: Any,
    seed: int | None,
    num_reads: int | None,
    time_limit: float | None,
    initial: Any,
    polish: bool | None,
    executor: Any,
    extra: dict[str, Any],
) -> Result:
    compiled.require_bound()
    _check(seed, num_reads, time_limit, compiled.layout.size)
    bits = None if initial is None else _initial_bits(compiled, initial)
    sweeps = _sweeps(extra) if sampler is None else None
    if not compiled.layout.size:
        return Result(compiled, np.zeros((num_reads or 1, 0), dtype=np.int8))
    if sampler is not None:
        raw = Result.of_samples(
            compiled, sample(compiled, sampler, seed, num_reads, time_limit, bits, executor, extra)
        )
        if not polish or not len(raw):
            return raw
        outcomes = _search(compiled, seed, None, None, None, executor).polish(_points(compiled, raw._bits))
        polished = Result(compiled, _completed(compiled, outcomes), raw._occurrences, raw.info, raw)
        polished._vectors = raw._vectors
        return polished

    search = _search(compiled, seed, num_reads, time_limit, sweeps, executor)
    outcomes = search.solve([] if bits is None else _points(compiled, bits))
    info = {"num_reads": len(outcomes), "interrupted": search.interrupted}
    if num_reads is not None:
        return Result(compiled, _completed(compiled, outcomes), info=info)
    alike: dict[bytes, list[Outcome]] = {}
    for outcome in outcomes:
        alike.setdefault(outcome.point.tobytes(), []).append(outcome)
    occurrences = np.array([len(each) for each in alike.values()])
    return Result(compiled, _completed(compiled, [each[0] for each in alike.values()]), occurrences, info)


def _search(
    compiled: Compiled,
    seed: int | None,
    num_reads: int | None,
    time_limit: float | None,
    sweeps: int | None,
    executor: Any,
) -> Search:
    # Imported here, since Numba is slow to load.
    from qdsl.solve.landscape import build_landscape
    from qdsl.solve.reads import compile_kernels
    from qdsl.solve.search import Options, Search

    started = time.time()
    with term_limit(compiled.max_terms):
        land = build_landscape(compiled.problem)
    spent = time.time() - started
    compile_kernels(land)
    return Search(land, Options(seed, num_reads, time_limit, sweeps, executor), spent)


def _check(seed: Any, num_reads: Any, time_limit: Any, size: int) -> None:
    if seed is not None and (not isinstance(seed, numbers.Integral) or seed < 0):
        raise QdslError(f"seed must be a whole number of at least 0, not {seed!r}")
    if num_reads is not None and positive_integer(num_reads, "num_reads") * max(size, 100) > _MAX_STORED:
        raise QdslError(f"{num_reads:,} reads of {size:,} bits are too many to hold: lower num_reads")
    if time_limit is not None and not (
        isinstance(time_limit, numbers.Real) and 0 < float(time_limit) < np.inf
    ):
        raise QdslError(f"time_limit must be a positive number of seconds, not {time_limit!r}")


def _sweeps(extra: dict[str, Any]) -> int | None:
    for name in extra.keys() - {"sweeps"}:
        raise QdslError(
            f"the built-in solver takes no argument {name!r}; it takes seed, num_reads, time_limit, initial, "
            "executor and sweeps"
        )
    sweeps = extra.get("sweeps")
    return sweeps if sweeps is None or sweeps == 0 else positive_integer(sweeps, "sweeps")


def _initial_bits(compiled: Compiled, initial: Any) -> Array:
    if isinstance(initial, Solution | Result):
        initial = [initial] if isinstance(initial, Solution) else list(initial)
    if isinstance(initial, list | tuple) and any(isinstance(each, Solution) for each in initial):
        initial = [_values(compiled, each) if isinstance(each, Solution) else each for each in initial]
    bits = Reader(compiled).read(initial).bits
    if not len(bits):
        raise QdslError("initial holds no samples")
    return bits


def _values(compiled: Compiled, solution: Solution) -> dict[Variables, Any]:
    """Another model of the same variables has other bits. One that it lacks starts at its lowest value."""
    theirs = solution._compiled.problem.catalog
    return {
        Variables(each): solution[Variables(each)]
        if (theirs.locate(each) >= 0).any()
        else np.broadcast_to(each.lower, each.size).reshape(each.shape)
        for each in compiled.problem.catalog.declarations
        if each.kind != "Placeholder"
    }


def _points(compiled: Compiled, bits: Array) -> list[Array]:
    points = np.zeros((len(bits), compiled.problem.catalog.starts[-1]), dtype=np.int64)
    points[:, compiled.layout.variables] = compiled.layout.decode(bits)[0].T
    return list(points)


def _completed(compiled: Compiled, outcomes: list[Outcome]) -> Array:
    return compiled.complete(
        np.stack([outcome.point[compiled.layout.variables] for outcome in outcomes], axis=1)
    )

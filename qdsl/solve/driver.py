"""What ``Model.solve`` does: check the arguments, search, and turn the points found into samples."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qdsl.errors import QdslError, term_limit
from qdsl.hardware.quantize import attempt
from qdsl.ir.arrays import Array
from qdsl.reductions.base import Reduced
from qdsl.reductions.forcing import force
from qdsl.results.history import WHOLE, History
from qdsl.results.labelled import Reader
from qdsl.results.result import Result, Solution
from qdsl.results.samples import grid_index
from qdsl.solve.budget import Answer, call_of, own_fields
from qdsl.solve.highs import solve_with_highs
from qdsl.solve.loop.run import Run
from qdsl.solve.options import Loop, Options
from qdsl.solve.parameters import LOOP, Parameters
from qdsl.solve.samplers import Sampled, sample
from qdsl.targets.qubo.compiled import Compiled

if TYPE_CHECKING:
    from qdsl.solve.reads import Outcome
    from qdsl.solve.search import Search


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
    started = time.time()
    compiled.require_bound()
    takes = None if sampler is None or isinstance(sampler, str) else Parameters(sampler)
    asked = {name: extra.pop(name) for name in LOOP if name in extra and name not in (takes or ())}
    loop = Loop.checked(**asked)
    if takes is None and loop != Loop.checked():
        raise QdslError(
            f"{', '.join(asked)}: only for a dimod sampler, such as neal.SimulatedAnnealingSampler(). "
            "The built-in solver and HiGHS take the whole model at once"
        )
    sweeps = _sweeps(extra) if sampler is None else None
    options = Options.checked(seed, num_reads, time_limit, sweeps, executor, compiled.layout.size)
    bits = None if initial is None else initial_bits(compiled, initial)
    if isinstance(sampler, str):
        _check_highs(sampler, polish, extra)
        if bits is not None and compiled.tightening:
            bits = compiled.written.complete(compiled.decode(bits)[0])
        return solve_with_highs(compiled.written, options, bits)
    if not (compiled.written if loop.refine else compiled).layout.size:
        return Result(compiled, np.zeros((options.num_reads or 1, 0), dtype=np.int8))
    if takes is None:
        return _annealed(compiled, options, bits)
    share = 0.5 if polish else 1.0
    if not (asked and takes.is_bare_qpu) and (whole := _whole(compiled, loop, options)):
        raw = _recorded(compiled, sample(whole, sampler, options, bits, extra, share, bool(asked)), started)
    else:
        start = None if bits is None else bits[Result(compiled, bits)._order[0]]
        timed = replace(options, time_limit=options.time_limit and share * options.time_limit)
        raw = Run(compiled, loop).solve(sampler, timed, start, extra)
    if not polish or not len(raw) or raw.info.get("interrupted"):
        return raw
    if options.time_limit is not None:  # a sampler that takes the limit may have used all of it
        left = max(started + options.time_limit - time.time(), options.time_limit / 10)
        options = replace(options, time_limit=left)
    if "executor" in raw.info.get("unmet", ()):
        options = replace(options, executor=None)
    return _polished(compiled, replace(options, num_reads=None), raw)


def _whole(compiled: Compiled, loop: Loop, options: Options) -> Compiled | None:
    """The model's own QUBO, if there is one call and it fits the machine."""
    if not loop.sends_whole(compiled.layout.size):
        return None
    if loop.precision is None:
        return compiled
    rounded, loss = attempt(compiled.to_quantize, loop.precision, options.seed)
    return None if loss else rounded


def _recorded(compiled: Compiled, sampled: Sampled, started: float) -> Result:
    result = Result.of_samples(compiled, sampled.samples)
    answer = Answer(
        result._bits, result._occurrences, sampled.couplings, sampled.seconds, own_fields(sampled.samples)
    )
    ours = time.time() - started - sampled.seconds
    result._history = History([call_of(1, WHOLE, answer, result._feasible, result._objectives, ours)])
    return result


def _annealed(compiled: Compiled, options: Options, starts: Array | None) -> Result:
    if starts is not None and options.time_limit is not None:
        starts = starts[Result(compiled, starts)._order]  # the best first, since time may run out
    search, reduced = _search(compiled, options)
    outcomes = search.solve([] if starts is None else _points(compiled, reduced, starts))
    info = {"num_reads": len(outcomes), "interrupted": False}
    info |= search.ending.report(len(outcomes), options.num_reads, search.deadline, {})
    if options.num_reads is not None:
        return Result(compiled, _completed(compiled, reduced, outcomes), info=info)
    alike: dict[bytes, list[Outcome]] = {}
    for outcome in outcomes:
        alike.setdefault(outcome.point.tobytes(), []).append(outcome)
    occurrences = np.array([len(each) for each in alike.values()])
    bits = _completed(compiled, reduced, [each[0] for each in alike.values()])
    return Result(compiled, bits, occurrences, info)


def _polished(compiled: Compiled, options: Options, raw: Result) -> Result:
    order = np.arange(len(raw)) if options.time_limit is None else raw._order
    (search, reduced), bits = _search(compiled, options), raw._bits.copy()
    found = search.polish(_points(compiled, reduced, bits[order]))
    if found:
        bits[order[list(found)]] = _completed(compiled, reduced, list(found.values()))
    unmet = dict(raw.info.get("unmet", {}))
    if len(found) < len(raw):
        unmet["polish"] = f"{len(found):,} of {len(raw):,} samples were polished"
    info = raw.info | search.ending.report(len(found), None, search.deadline, unmet)
    if raw._is_refined:  # polishing keeps to the grid, so it may only add to the refined points
        index, both = np.hstack([raw._index, compiled.decode(bits)[0]]), np.vstack([raw._bits, bits])
        _, first = np.unique(index, axis=1, return_index=True)
        return Result(
            compiled, both[first], np.tile(raw._occurrences, 2)[first], info, raw, refined=index[:, first]
        )
    polished = Result(compiled, bits, raw._occurrences, info, raw)
    polished._vectors = raw._vectors
    return polished


def _search(compiled: Compiled, options: Options) -> tuple[Search, Reduced]:
    # Imported here, since Numba is slow to load.
    from qdsl.solve.landscape import build_landscape
    from qdsl.solve.reads import compile_kernels
    from qdsl.solve.search import Search

    started = time.time()
    with term_limit(compiled.max_terms):
        reduced = force(compiled.centred)
        land = build_landscape(reduced.problem)
    spent = time.time() - started
    compile_kernels(land)
    return Search(land, options, spent), reduced


def _sweeps(extra: dict[str, Any]) -> Any:
    if unknown := sorted(extra.keys() - {"sweeps"}):
        raise QdslError(
            f"the built-in solver takes no argument {unknown[0]!r}; it takes seed, num_reads, time_limit, "
            "initial, executor and sweeps"
        )
    return extra.get("sweeps")


def _check_highs(name: str, polish: bool | None, extra: dict[str, Any]) -> None:
    if name != "highs":
        raise QdslError(
            f'the only solver that has a name is "highs", not {name!r}: pass it, or a dimod sampler'
        )
    if unknown := [*extra, *["polish"] * bool(polish)]:
        raise QdslError(f"HiGHS takes no argument {unknown[0]!r} here; it takes time_limit, seed and initial")


def initial_bits(compiled: Compiled, initial: Any, *, partial: bool = True) -> Array:
    """If ``partial``, a variable that another model's solution lacks takes its lowest value."""
    if isinstance(initial, Result):
        bits = _carried(compiled, initial, initial._order, partial)
    elif isinstance(initial, Solution):
        bits = _carried(compiled, initial._result, np.array([initial._row]), partial)
    elif isinstance(initial, list | tuple) and any(isinstance(each, Solution) for each in initial):
        bits = np.concatenate([initial_bits(compiled, each, partial=partial) for each in initial])
    else:
        bits = Reader(compiled, nearest=True).read(initial).bits
    if not len(bits):
        raise QdslError("initial holds no samples")
    return bits


def _carried(compiled: Compiled, result: Result, rows: Array, partial: bool) -> Array:
    """By value, since another model has other bits."""
    ours, theirs = compiled.problem.catalog, result._compiled.problem.catalog
    ids = compiled.written.layout.variables
    located = [
        np.full(each.size, -1) if each.kind == "Placeholder" else theirs.locate(each)
        for each in ours.declarations
    ]
    source = np.concatenate([[-1], *located])[ids]
    if not partial and (source < 0).any():
        raise QdslError(f"{ours.label(ids[source.argmin()])!r} is given no value")
    values = np.where(source[:, None] < 0, ours.symbols().lower[ids, None], result._grid_values(rows)[source])
    return compiled.encode(grid_index(ours, ids, values), nearest=True)


def _points(compiled: Compiled, reduced: Reduced, bits: Array) -> list[Array]:
    points = np.zeros((len(bits), compiled.problem.catalog.starts[-1]), dtype=np.int64)
    points[:, compiled.layout.variables] = compiled.layout.decode(bits)[0].T
    return list(reduced.forward(points))


def _completed(compiled: Compiled, reduced: Reduced, outcomes: list[Outcome]) -> Array:
    points = reduced.back(np.stack([outcome.point for outcome in outcomes]))
    return compiled.complete(points[:, compiled.layout.variables].T)

"""What ``Model.solve`` does: check the arguments, and hand the model to the solver that they ask for."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.hardware.quantize import attempt
from qdsl.ir.arrays import Array
from qdsl.reductions.base import Keeps
from qdsl.results.decoded import Decoded
from qdsl.results.history import WHOLE, History
from qdsl.results.result import Result
from qdsl.results.success import Trials
from qdsl.solve.annealing import polished
from qdsl.solve.budget import Answer, call_of, own_fields
from qdsl.solve.built_in import solve_built_in
from qdsl.solve.highs import solve_with_highs
from qdsl.solve.loop.run import Run
from qdsl.solve.options import CHOICE, LOOP, Loop, Options
from qdsl.solve.parameters import Parameters
from qdsl.solve.samplers import Sampled, sample
from qdsl.solve.shortlist import Shortlist
from qdsl.solve.starts import initial_bits
from qdsl.solve.wanted import Wanted
from qdsl.targets.qubo.compiled import Compiled

_SAMPLER_SHARE = 0.9  # of time_limit, where its points are then explored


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
    width: int | None = None,
) -> Result:
    """``width`` rounds a sampler's QUBO with its weights as they are. ``precision`` derives new ones."""
    started = time.time()
    compiled.require_bound()
    takes = None if sampler is None or isinstance(sampler, str) else Parameters(sampler, polynomials=True)
    asked, choice = (
        {name: extra.pop(name) for name in names if name in extra and name not in (takes or ())}
        for names in (LOOP, CHOICE)
    )
    loop, wanted = Loop.checked(**asked), Wanted.checked(compiled, **choice)
    if takes is None and loop != Loop.checked():
        raise QdslError(
            f"{', '.join(asked)}: only for a dimod sampler, such as neal.SimulatedAnnealingSampler(). "
            "The built-in solver and HiGHS take the whole model at once"
        )
    sweeps = _sweeps(extra) if sampler is None else None
    options = Options.checked(seed, num_reads, time_limit, sweeps, executor, compiled.layout.size)
    options = replace(options, width=width)
    # tighten may have removed the next best solutions.
    as_written = isinstance(sampler, str) or (sampler is None and bool(wanted))
    bits = None if initial is None else initial_bits(compiled, initial, written=as_written)
    compiled = compiled.written if as_written else compiled
    if isinstance(sampler, str):
        _check_highs(sampler, polish, extra)
        return solve_with_highs(compiled, options, bits, wanted)
    if takes is None:
        return solve_built_in(compiled, options, bits, wanted)
    if not wanted:
        return _sampled(compiled, takes, options, loop, asked, bits, polish, extra)
    _check_choice(compiled, loop, ", ".join(choice))
    shortlist, deadline = Shortlist(compiled.written, wanted), started + (options.time_limit or math.inf)
    options = replace(options, time_limit=options.time_limit and _SAMPLER_SHARE * options.time_limit)
    found = _sampled(compiled, takes, options, loop, asked, bits, polish, extra, shortlist)
    shortlist.add(found._decoded.index.T[found._decoded.feasible])
    shortlist.explore(deadline)
    return shortlist.result(found, found.raw)


def _check_choice(compiled: Compiled, loop: Loop, names: str) -> None:
    if loop.refine:
        raise QdslError(f"{names}: solutions are told apart on the declared grids, which refine=True leaves")
    if compiled.tightening and compiled.tightening.keeps < Keeps.FEASIBLE:
        raise QdslError(
            f'{names}: tighten may have removed the next best solutions from this QUBO. Use keep="feasible", '
            "the built-in solver or HiGHS"
        )


def _sampled(
    compiled: Compiled,
    takes: Parameters,
    options: Options,
    loop: Loop,
    asked: dict[str, Any],
    starts: Array | None,
    polish: bool | None,
    extra: dict[str, Any],
    shortlist: Shortlist | None = None,
) -> Result:
    """``asked`` are those of the loop's keywords that the user gave."""
    started, sampler, share = time.time(), takes.layers[0], 0.5 if polish else 1.0
    if not (compiled.written if loop.refine else compiled).layout.size:
        return Result(compiled, np.zeros((options.num_reads or 1, 0), dtype=np.int8), trials=Trials(0.0))
    if takes.gets_whole(asked, compiled.layout.size) and (whole := _rounded(compiled, loop, options)):
        raw = _recorded(compiled, sample(whole, sampler, options, starts, extra, share, bool(asked)), started)
    else:
        start = None if starts is None else starts[Decoded(compiled, starts).order[0]]
        timed = replace(options, time_limit=options.time_limit and share * options.time_limit)
        choice = (shortlist.wanted.count, shortlist.avoided) if shortlist else ()
        raw = Run(compiled, loop, *choice).solve(sampler, timed, start, extra)
    if not polish or not len(raw) or raw.info.get("interrupted"):
        return raw
    options = replace(options, time_limit=options.left(started), num_reads=None)
    if "executor" in raw.info.get("unmet", ()):
        options = replace(options, executor=None)
    return polished(compiled, options, raw)


def _rounded(compiled: Compiled, loop: Loop, options: Options) -> Compiled | None:
    """The model at ``precision``, if that holds it."""
    if loop.precision is None:
        return compiled
    rounded, loss = attempt(compiled.to_quantize, loop.precision, options.seed)
    return None if loss or rounded.layout is not compiled.layout else rounded  # it may have lost its chains


def _recorded(compiled: Compiled, sampled: Sampled, started: float) -> Result:
    result = Result.of_samples(compiled, sampled.samples)
    result._trials, seconds, decoded = sampled.trials, sampled.trials.seconds, result._decoded
    sent = decoded.bits[:, : sampled.bits]  # a polynomial lacks the products, which come last
    answer = Answer(sent, result._occurrences, sampled.couplings, seconds, own_fields(sampled.samples))
    ours = time.time() - started - seconds
    result._history = History([call_of(1, WHOLE, answer, decoded.feasible, decoded.objectives, ours)])
    return result


def _sweeps(extra: dict[str, Any]) -> Any:
    if unknown := sorted(extra.keys() - {"sweeps"}):
        raise QdslError(
            f"the built-in solver takes no argument {unknown[0]!r}; it takes seed, num_reads, time_limit, "
            "initial, executor, distinct, exclude and sweeps"
        )
    return extra.get("sweeps")


def _check_highs(name: str, polish: bool | None, extra: dict[str, Any]) -> None:
    if name != "highs":
        raise QdslError(
            f'the only solver that has a name is "highs", not {name!r}: pass it, or a dimod sampler'
        )
    if unknown := [*extra, *["polish"] * bool(polish)]:
        raise QdslError(
            f"HiGHS takes no argument {unknown[0]!r} here; it takes time_limit, seed, initial, distinct "
            "and exclude"
        )

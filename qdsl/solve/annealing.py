"""The annealer, from a model's bits to its points and back."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

import numpy as np

from qdsl.errors import term_limit
from qdsl.ir.arrays import Array
from qdsl.reductions.base import Reduced
from qdsl.reductions.exclusion import excluding
from qdsl.reductions.forcing import force
from qdsl.results.decoded import Decoded
from qdsl.results.result import Result
from qdsl.results.success import Trials
from qdsl.solve.options import Options
from qdsl.targets.qubo.compiled import Compiled

if TYPE_CHECKING:
    from qdsl.solve.reads import Outcome
    from qdsl.solve.search import Search


def annealed(
    compiled: Compiled, options: Options, starts: Array | None, avoided: Array | None = None
) -> Result:
    if starts is not None and options.time_limit is not None:
        starts = starts[Decoded(compiled, starts).order]  # the best first, since time may run out
    search, reduced = _search(compiled, options, avoided)
    outcomes = search.solve([] if starts is None else _points(compiled, reduced, starts))
    trials = Trials(time.time() - search.started, search.obstacle)
    info = {"num_reads": len(outcomes), "interrupted": False}
    info |= search.ending.report(len(outcomes), options.num_reads, search.deadline, {})
    if options.num_reads is not None:
        return Result(compiled, _completed(compiled, reduced, outcomes), info=info, trials=trials)
    rows: dict[bytes, int] = {}
    order = np.array([rows.setdefault(outcome.point.tobytes(), len(rows)) for outcome in outcomes])
    _, first, occurrences = np.unique(order, return_index=True, return_counts=True)
    bits = _completed(compiled, reduced, [outcomes[at] for at in first])
    return Result(compiled, bits, occurrences, info, trials=trials._replace(order=order))


def polished(compiled: Compiled, options: Options, raw: Result) -> Result:
    before = raw._decoded
    order = np.arange(len(raw)) if options.time_limit is None else before.order
    (search, reduced), bits = _search(compiled, options), before.bits.copy()
    found = search.polish(_points(compiled, reduced, bits[order]))
    if found:
        bits[order[list(found)]] = _completed(compiled, reduced, list(found.values()))
    unmet = dict(raw.info.get("unmet", {}))
    if len(found) < len(raw):
        unmet["polish"] = f"{len(found):,} of {len(raw):,} samples were polished"
    obstacle = raw._trials.obstacle or ("only some were polished" if "polish" in unmet else "")
    trials = raw._trials._replace(
        seconds=raw._trials.seconds + time.time() - search.started, obstacle=obstacle
    )
    info = raw.info | search.ending.report(len(found), None, search.deadline, unmet)
    if before.is_refined:  # polishing keeps to the grid, so it may only add to the refined points
        index, both = (np.hstack([before.index, compiled.decode(bits)[0]]), np.vstack([before.bits, bits]))
        _, first = np.unique(index, axis=1, return_index=True)
        return Result(
            compiled,
            both[first],
            np.tile(raw._occurrences, 2)[first],
            info,
            raw,
            refined=index[:, first],
            trials=trials,
        )
    result = Result(compiled, bits, raw._occurrences, info, raw, trials=trials)
    result._vectors = raw._vectors
    return result


def _search(compiled: Compiled, options: Options, avoided: Array | None = None) -> tuple[Search, Reduced]:
    # Imported here, since Numba is slow to load.
    from qdsl.solve.kernels.landscape import build_landscape
    from qdsl.solve.reads import compile_kernels
    from qdsl.solve.search import Search

    started = time.time()
    with term_limit(compiled.max_terms):
        problem = compiled.centred
        reduced = force(
            problem if avoided is None else excluding(problem, compiled.layout.variables, avoided)
        )
        land = build_landscape(reduced.problem)
    spent = time.time() - started
    compile_kernels(land)
    return Search(land, options, spent), reduced


def _points(compiled: Compiled, reduced: Reduced, bits: Array) -> list[Array]:
    points = np.zeros((len(bits), compiled.problem.catalog.starts[-1]), dtype=np.int64)
    points[:, compiled.layout.variables] = compiled.layout.decode(bits)[0].T
    return list(reduced.forward(points))


def _completed(compiled: Compiled, reduced: Reduced, outcomes: list[Outcome]) -> Array:
    points = reduced.back(np.stack([outcome.point for outcome in outcomes]))
    return compiled.complete(points[:, compiled.layout.variables].T)

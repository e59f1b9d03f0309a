"""The built-in solver: every assignment where they are few, and otherwise one anneal or several."""

from __future__ import annotations

import itertools
import math
import time
from dataclasses import replace

import numpy as np

from qdsl.errors import term_limit
from qdsl.ir.arrays import Array
from qdsl.results.result import Result
from qdsl.results.success import Trials
from qdsl.solve.annealing import annealed
from qdsl.solve.enumeration import enumerate_best
from qdsl.solve.options import Options
from qdsl.solve.shortlist import Shortlist
from qdsl.solve.wanted import Wanted
from qdsl.solve.workers import as_executor
from qdsl.targets.qubo.compiled import Compiled

_FEW = 8  # solutions of an enumerated model, unless distinct says otherwise
_FIRST_SHARE, _LATER_SHARE = 0.4, 0.12  # of time_limit, for each search of several


def solve_built_in(compiled: Compiled, options: Options, starts: Array | None, wanted: Wanted) -> Result:
    started = time.time()
    if options.executor is not None:
        as_executor(options.executor)  # refused whatever the model's size
    if not compiled.layout.size:
        copies = 1 if wanted else options.num_reads or 1
        return _proven(compiled, np.zeros((copies, 0), dtype=np.int64), wanted)
    if options.num_reads is None and options.sweeps is None and starts is None:
        count, seconds = wanted.distinct or _FEW, options.time_limit or math.inf
        with term_limit(compiled.max_terms):
            points = enumerate_best(compiled.centred, count + len(wanted.excluded), seconds)
        if points is not None:
            return _proven(compiled, points[:, compiled.layout.variables], wanted, count)
    options = replace(options, time_limit=options.left(started))
    if wanted:
        return _annealed_again(compiled, options, starts, wanted)
    return annealed(compiled, options, starts)


def _proven(compiled: Compiled, index: Array, wanted: Wanted, count: int | None = None) -> Result:
    """From the best points that there are, in order."""
    result = Result(compiled, bits := compiled.complete(index[wanted.allows(index)][:count].T))
    if wanted.distinct and not result._decoded.feasible.all():
        result = Result(compiled, bits[:0])
    result._trials = Trials(0.0, "this model was enumerated: give num_reads" * bool(count or wanted))
    result.info = {"num_reads": len(result), "interrupted": False, "enumerated": True}
    return wanted.reported(result._settle(math.inf, reached=True), complete=True)


def _annealed_again(compiled: Compiled, options: Options, starts: Array | None, wanted: Wanted) -> Result:
    """Each search after the first keeps away from the best points known, until one adds nothing."""
    shortlist, limit = Shortlist(compiled, wanted), options.time_limit
    seeds = np.random.default_rng(options.seed)
    found = annealed(compiled, replace(options, time_limit=limit and _FIRST_SHARE * limit), starts)
    deadline = time.time() + (1 - _FIRST_SHARE) * (limit or math.inf)  # kernels may have been compiled
    for turn in itertools.count():
        is_new = shortlist.add(found._decoded.index.T[found._decoded.feasible])
        if found.info["interrupted"] or "executor" in found.info.get("unmet", ()):
            break
        shortlist.explore(deadline)
        left = deadline - time.time()
        if limit:
            is_over = left < _LATER_SHARE * limit / 2
        elif wanted.count == 1:
            is_over = turn > 0 or bool(wanted.allows(found._decoded.index.T[found._decoded.order[:1]]).all())
        else:
            is_over = (turn > 0 and not is_new) or turn > wanted.count or not len(shortlist.avoided)
        if is_over or shortlist.interrupted:
            break
        seconds = limit and min(left, _LATER_SHARE * limit)
        again = replace(options, seed=int(seeds.integers(2**63)), time_limit=seconds)
        try:
            found = annealed(compiled, again, None, shortlist.avoided)
        except KeyboardInterrupt:  # before any of its reads had finished
            shortlist.interrupted = True
            break
    return shortlist.result(found, None)

"""``solve("highs")``: the problem as written, and a proof for each solution that is wanted."""

from __future__ import annotations

import math
import time

import numpy as np

from qdsl.errors import term_limit
from qdsl.ir.arrays import Array
from qdsl.reductions.exclusion import excluding
from qdsl.results.result import Result
from qdsl.results.success import Trials
from qdsl.solve.conflict import infeasible
from qdsl.solve.options import Options
from qdsl.solve.proof import CAVEAT, Proof, check_products
from qdsl.solve.shortlist import Shortlist
from qdsl.solve.wanted import Wanted
from qdsl.targets.qubo.compiled import Compiled

_CONFLICT_SECONDS = 2.0


def solve_with_highs(written: Compiled, options: Options, starts: Array | None, wanted: Wanted) -> Result:
    """Each round finds the best point but for those before it, and starts from the next best known."""
    problem, ids = written.centred, written.layout.variables
    deadline = time.monotonic() + (options.time_limit or math.inf)
    check_products(problem)
    shortlist, proofs = Shortlist(written, wanted), list[Proof]()
    if starts is not None:
        shortlist.add(written.decode(starts)[0].T)
    avoided = shortlist.excluded
    with term_limit(written.max_terms):
        while len(proofs) < wanted.count:
            proofs.append(proof := Proof(excluding(problem, ids, avoided), deadline, options.seed or 0))
            place = np.searchsorted(proof.numbers, ids)
            for index in shortlist.index[Wanted(None, avoided).allows(shortlist.index)][:1]:
                proof.offer(index[np.argsort(place)])
            proof.run()
            if proof.best is not None:
                avoided = np.vstack([avoided, proof.best[place]])
                shortlist.add(avoided[-1:])
            if proof.best is None or proof.shortfall:
                break
            if wanted.count > 1:
                shortlist.explore(time.time() + deadline - time.monotonic())
                if shortlist.interrupted or shortlist.bar <= proof.bound:  # then the rest tie with this one
                    break
        if proofs[0].bound == math.inf and not len(avoided) and not problem.caveats:
            raise infeasible(written, min(deadline, time.monotonic() + _CONFLICT_SECONDS))
    unmet = {"optimal" if len(proofs) == 1 else "distinct": proof.shortfall} if proof.shortfall else {}
    unmet |= {"optimal": CAVEAT} if problem.caveats else {}
    for name in ("num_reads", "executor"):
        if getattr(options, name) is not None:
            unmet[name] = f"HiGHS takes no {name}"
    info = {"interrupted": proof.interrupted or shortlist.interrupted} | ({"unmet": unmet} if unmet else {})
    trials = Trials(obstacle="HiGHS makes no reads")
    result = Result(written, written.complete(shortlist.index.T), info=info, trials=trials)
    result._settle(proofs[0].bound, not proofs[0].shortfall)
    return wanted.reported(result, complete=proof.bound == math.inf and not problem.caveats)

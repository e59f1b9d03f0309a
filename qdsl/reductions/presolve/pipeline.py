"""The steps, in order."""

from __future__ import annotations

import time
from collections.abc import Callable

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.centring import centre
from qdsl.reductions.presolve.aggregation import aggregate
from qdsl.reductions.presolve.bounds import propagate_bounds
from qdsl.reductions.presolve.cliques import merge_cliques
from qdsl.reductions.presolve.coefficients import tighten_coefficients
from qdsl.reductions.presolve.domination import drop_dominated
from qdsl.reductions.presolve.dual import fix_by_duality
from qdsl.reductions.presolve.parallel import merge_parallel
from qdsl.reductions.presolve.redundancy import drop_redundant
from qdsl.reductions.presolve.roof import fix_by_roof_duality
from qdsl.reductions.whole import Whole

_ROUNDS = 5, 30
_WORK = 1_000_000  # terms times rounds, since each round may find just a little more

Step = Callable[[Whole], Reduced]

# Each with its name in the report, and the most that it may be asked to keep.
STEPS: list[tuple[str, Step, Keeps]] = [
    ("bounds", propagate_bounds, Keeps.FEASIBLE),
    ("redundant rows", drop_redundant, Keeps.FEASIBLE),
    ("parallel rows", merge_parallel, Keeps.FEASIBLE),
    ("aggregation", aggregate, Keeps.FEASIBLE),
    ("coefficient tightening", tighten_coefficients, Keeps.FEASIBLE),
    ("dominated rows", drop_dominated, Keeps.FEASIBLE),
    ("dual fixing", fix_by_duality, Keeps.OPTIMUM),
    ("roof duality", fix_by_roof_duality, Keeps.OPTIMUM),
    ("cliques", merge_cliques, Keeps.FEASIBLE),
]


def presolve(
    problem: Problem, keep: Keeps, given: Array, deadline: float
) -> tuple[Reduced, list[tuple[str, Problem]]]:
    """Also each step that changed something, with the problem after it. A name may recur.

    The conditions marked ``given`` are neither rewritten, nor dropped while they can be broken. No step
    starts after ``time.monotonic()`` has passed the deadline. All maps are ``Affine``.
    """
    reduced, record = centre(problem, rounded=True), []
    whole = Whole.of(reduced.problem, given)
    steps = [(name, step) for name, step, keeps in STEPS if keeps >= keep]
    idle, rounds = 0, int(np.clip(_WORK // (len(whole.n.coef) + 1), *_ROUNDS))
    for name, step in steps * rounds:
        if idle == len(steps) or time.monotonic() > deadline:
            break
        found = step(whole)
        if found.problem is whole.problem:
            idle += 1
            continue
        reduced, whole, idle = reduced.followed_by(found), Whole.of(found.problem, given), 0
        record.append((name, found.problem))
    return reduced, record

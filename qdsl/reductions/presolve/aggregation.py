"""Replacing a variable by another that an equality ties it to, as in x = y, x = 1 − y or x = 3y + 2."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.symbols import Code
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.narrowing import restrict
from qdsl.reductions.whole import Whole

_MAX_DEGREE = 4  # each factor that becomes a sum doubles the terms of its product


def aggregate(whole: Whole) -> Reduced:
    problem, steps = whole.problem, whole.problem.symbols.steps
    rows = np.flatnonzero(
        whole.exact & whole.linear & (whole.sense == Sense.EQUAL) & (whole.terms.lengths == 2)
    )
    if not len(rows):
        return Reduced(problem)
    pairs = whole.terms.take(rows)
    ids, coef = pairs.ids[0].reshape(-1, 2), pairs.coef.reshape(-1, 2)
    # Both ways round, as a·x + b·y + c = 0.
    x, y, a, b = ids.ravel(), ids[:, ::-1].ravel(), coef.ravel(), coef[:, ::-1].ravel()
    scale, offset = -b * a, -np.repeat(whole.n.constants()[rows], 2) * a
    ends = np.stack([offset, offset + scale * steps[y]])
    fits = (np.abs(a) == 1) & (ends.min(axis=0) >= 0) & (ends.max(axis=0) <= steps[x])

    # The one with fewer steps stays, or else the one in more conditions. So no chain is a cycle.
    uses = np.bincount(whole.terms.ids.ravel(), minlength=len(steps))
    rank = np.argsort(np.lexsort((-uses, steps)))
    code = np.where(problem.symbols.code == Code.BIT, Code.BINARY, problem.symbols.code)
    found = np.flatnonzero(fits & (rank[y] < rank[x]) & (code[x] == code[y]) & _replaceable(problem)[x])
    if not len(found):
        return Reduced(problem)

    gone, first = np.unique(x[found], return_index=True)
    affine, found = Affine.between(0 * steps, steps), found[first]
    affine.source[gone], affine.scale[gone], affine.offset[gone] = y[found], scale[found], offset[found]
    affine.steps[gone] = 0
    while (affine.source[affine.source] != affine.source).any():
        affine = affine.then(affine)
    return restrict(problem, affine, Keeps.FEASIBLE)


def _replaceable(problem: Problem) -> Array:
    """Not in a long product, nor in a written-out penalty, whose form may be the proof of its sign."""
    conditions = problem.conditions
    held = problem.beneath(conditions.rows.only(conditions.sense[conditions.rows.row] == Sense.PENALTY))
    for rows in (problem.objective, conditions.rows, *(arg for node in problem.nodes for arg in node.args)):
        held[rows.ids[:, np.count_nonzero(rows.ids, axis=0) > _MAX_DEGREE]] = True
    return ~held

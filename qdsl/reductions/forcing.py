"""Fixing the variables that conditions leave no choice about, so that the search need not find them."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.problem import Problem, Sense
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.fixing import fix

_MAX_ROUNDS = 50


def force(problem: Problem) -> Reduced:
    reduced = Reduced(problem)
    for _ in range(_MAX_ROUNDS if len(problem.conditions) else 0):
        ids, values = _forced(reduced.problem)
        if not len(ids):
            break
        reduced = reduced.then(partial(fix, ids=ids, values=values, add_up=Problem.simplified))
    return replace(reduced, keeps=Keeps.FEASIBLE)


def _forced(problem: Problem) -> tuple[Array, Array]:
    """A linear condition that holds only at one end of its range holds each of its variables at an end."""
    conditions, symbols, tolerance = problem.conditions, problem.symbols, problem.conditions.tolerance
    terms = conditions.rows.varying
    ids, bounds = terms.ids[0], conditions.rows.bounds(problem.ranges)
    # Each step must matter, or the tolerance would allow more than the end.
    unfit = terms.ids[1:].any(axis=0) | (np.abs(terms.coef) * symbols.step[ids] <= 2 * tolerance[terms.row])
    linear, equal = ~any_by(terms.row[unfit], terms.count), conditions.sense == Sense.EQUAL
    lowest = linear & (equal | (conditions.sense == Sense.AT_MOST)) & (bounds.lower >= -tolerance)
    highest = linear & equal & (bounds.upper <= tolerance)
    forced = (lowest | highest)[terms.row]
    values = np.where(lowest[terms.row] == (terms.coef > 0), symbols.lower[ids], symbols.upper[ids])
    return ids[forced], values[forced]

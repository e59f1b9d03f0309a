"""Fixing the variables that conditions leave no choice about, so that the search need not find them."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import any_by
from qdsl.ir.problem import Problem, Sense

_MAX_ROUNDS = 50


def presolve(problem: Problem) -> Problem:
    """A linear condition that holds only at one end of its range holds each of its variables at an end."""
    for _ in range(_MAX_ROUNDS if len(problem.conditions) else 0):
        conditions, symbols = problem.conditions, problem.symbols
        terms = conditions.rows.only(~conditions.rows.is_constant)
        ids, bounds = terms.ids[0], conditions.rows.bounds(problem.ranges)
        # Each step must matter, or the tolerance would allow more than the end.
        unfit = terms.ids[1:].any(axis=0) | (
            np.abs(terms.coef) * symbols.step[ids] <= 2 * conditions.tolerance[terms.row]
        )
        linear, equal = ~any_by(terms.row[unfit], terms.count), conditions.sense == Sense.EQUAL
        lowest = (
            linear & (equal | (conditions.sense == Sense.AT_MOST)) & (bounds.lower >= -conditions.tolerance)
        )
        highest = linear & equal & (bounds.upper <= conditions.tolerance)
        forced = np.flatnonzero((lowest | highest)[terms.row])
        if not len(forced):
            break
        at_lower = lowest[terms.row[forced]] == (terms.coef[forced] > 0)
        problem = problem.fixed(
            ids[forced], np.where(at_lower, symbols.lower[ids[forced]], symbols.upper[ids[forced]])
        )
    return problem

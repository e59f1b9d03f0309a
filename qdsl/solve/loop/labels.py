"""Numbers whose values are only names, such as a colour or a machine, so that a near value is no better."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.discrete import Lookup, Signum
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows

_MAX_STEPS = 256


def pairs_apart(problem: Problem, among: Array) -> Array:
    """A column for each u − w != c on two short numbers with one step."""
    conditions, symbols = problem.conditions, problem.symbols
    rows = conditions.rows.take(np.flatnonzero(conditions.sense == Sense.UNEQUAL))
    terms = rows.only(~rows.is_constant).merged()
    is_short = (among & (symbols.steps <= _MAX_STEPS))[terms.ids[0]] & ~terms.ids[1:].any(axis=0)
    fits = (terms.lengths == 2) & (sum_by(terms.row, is_short, terms.count) == 2)
    fits &= sum_by(terms.row, terms.coef, terms.count) == 0
    pairs = terms.ids[0, fits[terms.row]].reshape(-1, 2).T
    return np.unique(pairs[:, symbols.step[pairs[0]] == symbols.step[pairs[1]]], axis=1)


def labels(problem: Problem, apart: Array) -> Array:
    """Those that must differ from others, or that alone index a table or are tested for one value."""
    size, read = len(problem.symbols), [Rows.of(apart.ravel())]
    for node in problem.nodes:
        if isinstance(node.curve, Lookup):
            read += node.args
        elif isinstance(node.curve, Signum):
            below, at, above = node.curve.levels(node.uses.parameters).T
            read.append(node.args[0].take(np.flatnonzero((below == above) & (at != below))))
    terms = Rows.stack(read)
    terms = terms.only(~terms.is_constant)
    found = any_by(terms.ids[0, terms.lengths[terms.row] == 1], size)
    is_ordered = any_by(problem.objective.ids.ravel(), size)
    for node in problem.nodes:
        if not isinstance(node.curve, Lookup | Signum):
            is_ordered[np.concatenate([arg.ids.ravel() for arg in node.args])] = True
    for block in problem.pairwise:
        is_ordered[block.ids] = True
    return np.asarray(
        (found & ~is_ordered & (problem.symbols.steps <= _MAX_STEPS)) | any_by(apart.ravel(), size)
    )

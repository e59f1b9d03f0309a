"""Conditions that are lowered from where they hold, however they were spelt: those not linear, and !=.

This comes before the atoms, so that one which only these conditions read costs no bit.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.curves import Extremum, Polyline, Square
from qdsl.ir.discrete import Division, Lookup, Signum
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.program import Draft, Enforcement, Program
from qdsl.ir.rows import ONE
from qdsl.ir.symbols import Code, Role
from qdsl.lowerings.conditions.base import is_free, penalise, power_of_two
from qdsl.lowerings.conditions.encoded import Cells, is_bit, is_coded
from qdsl.lowerings.conditions.enumeration import Points, by_shape, judge, variables_beneath
from qdsl.lowerings.conditions.gates import MAX_BITS, lower_gates

_MAX_TERMS = 32  # of a row, or of an atom's argument
_MAX_CELLS = 2**20  # that are judged together


def lower_tables(program: Program) -> Program:
    """The conditions that it lowers are those with ``enforcement.least`` above 0."""
    problem, symbols, conditions = program.problem, program.problem.symbols, program.problem.conditions
    if not len(conditions):
        return program
    tried = (conditions.sense == Sense.UNEQUAL) | ~symbols.are_linear(conditions.rows) | _is_clue(problem)
    if not np.count_nonzero(tried):
        return program
    draft = Draft(program)
    draft.update(enforcement=program.enforcement.copy())
    tried &= (program.enforcement.violation == 0) & is_free(draft, np.arange(len(conditions)), 1)
    _lower_parities(draft, np.flatnonzero(tried & (conditions.rows.lengths <= 2)))

    encoded = is_coded(symbols, Code.ONE_HOT) | is_coded(symbols, Code.DOMAIN_WALL)
    tried &= (conditions.sense != Sense.PENALTY) & (conditions.rows.lengths <= _MAX_TERMS)
    tried &= ~conditions.rows.touching(problem.above(_barred(problem, encoded)))
    index = np.flatnonzero(tried & ~_is_own_penalty(problem, encoded))
    if len(index):
        variables = variables_beneath(problem, index)
        plain = ~variables.touching(encoded)
        for points in by_shape(problem, index, variables.only(plain[variables.row]), 2**MAX_BITS):
            lower_gates(draft, points)
        pairs = variables.only((~plain & (variables.lengths <= 2))[variables.row])
        if len(pairs.coef):
            _lower_cells(draft, list(by_shape(problem, index, pairs, _MAX_CELLS)))
    draft.program.enforcement.restated[:] = draft.program.enforcement.least > program.enforcement.least
    return draft.program


def without_lowered(problem: Problem, enforcement: Enforcement) -> Problem:
    """The problem less the conditions that have their penalties, and less the atoms that only they read."""
    done = enforcement.least > 0
    if not np.count_nonzero(done):
        return problem
    rows = problem.conditions.rows
    return replace(problem, conditions=replace(problem.conditions, rows=rows.only(~done[rows.row]))).pruned()


def _barred(problem: Problem, encoded: Array) -> Array:
    """Wide numbers, placeholders, and the atoms that are long, inexact, or ask for a form of their own."""
    barred = ~is_bit(problem.symbols) & ~encoded & (problem.symbols.role != Role.ONE)
    for node in problem.nodes:
        fits = node.uses.is_free & (
            type(node.curve) in (Square, Polyline, Extremum, Signum, Lookup, Division)
        )
        barred[node.uses.ids] = ~fits | (sum(arg.lengths for arg in node.args) > _MAX_TERMS)
    return np.asarray(barred)


def _is_clue(problem: Problem) -> Array:
    """A one-hot number equals a constant, and every other value may as well pay the same.

    Beside an objective it may not: the weight's proof needs each step towards the constant to save something.
    """
    if not problem.has_constant_objective:
        return np.zeros(len(problem.conditions), dtype=bool)
    conditions, is_hot = problem.conditions, is_coded(problem.symbols, Code.ONE_HOT)
    terms = conditions.rows.varying
    is_single = (terms.lengths == 1) & terms.touching(is_hot)
    return np.asarray(is_single & (conditions.sense == Sense.EQUAL) & ~conditions.given)


def _is_own_penalty(problem: Problem, encoded: Array) -> Array:
    """Such as xy = 0, whose products other terms may share."""
    conditions = problem.conditions
    bounds, plain = conditions.rows.bounds(problem.ranges), encoded | (problem.symbols.role == Role.ATOM)
    rising = (bounds.lower == 0) & ((conditions.sense == Sense.EQUAL) | (conditions.sense == Sense.AT_MOST))
    return np.asarray(rising & ~conditions.rows.touching(plain))


def _lower_cells(draft: Draft, shapes: list[Points]) -> None:
    """A product of two indicators for each pair of values at which a condition fails."""
    problem, least, cells = draft.program.problem, draft.program.enforcement.least, []
    for points in shapes:
        count = len(points.index)
        for part in np.array_split(np.arange(count), -(-count * points.grid.shape[1] // _MAX_CELLS)):
            index, ids, grid = points.index[part], points.ids[part], points.grid
            verdicts = judge(problem, points.take(part))
            least[index] = power_of_two(verdicts.due.max(axis=1)) * verdicts.usable
            row, point = np.nonzero(verdicts.fails & verdicts.usable[:, None])
            w, j = (ids[row, 1], grid[1, point]) if len(grid) > 1 else (ONE, 0)
            cells.append(
                Cells.filled(len(row), row=index[row], u=ids[row, 0], i=grid[0, point], w=w, j=j, cost=1.0)
            )
    if cells:
        joined = Cells.joined(cells)
        index, row = np.unique(joined.row, return_inverse=True)
        penalties = replace(joined, row=row).penalties(draft, len(index))
        penalise(draft, index, penalties, least[index], squared=False)


def _lower_parities(draft: Draft, index: Array) -> None:
    """On a product of spins, (1 ± Πs)/2. Degree reduction makes that a square in a count of pairs."""
    conditions, symbols = draft.program.problem.conditions, draft.program.problem.symbols
    if conditions.rows.degree <= MAX_BITS:
        return
    rows = conditions.rows.take(index)
    spins = rows.holding(symbols.is_spin)
    long = (spins > MAX_BITS) & (spins == np.count_nonzero(rows.ids, axis=0))
    products = rows.only(long)
    found = np.flatnonzero((products.lengths == 1) & ~any_by(rows.row[~long & ~rows.is_constant], rows.count))
    chosen, products = conditions.take(index[found]), products.take(found)

    values = chosen.rows.constants()[:, None] + products.coef[:, None] * [-1.0, 1.0]
    fails, is_written = chosen.fail(values, np.zeros((1, 1))), chosen.sense == Sense.PENALTY
    clear = ((values == 0) | (np.abs(values) > 4 * chosen.tolerance[:, None])).all(axis=1)
    kept = np.flatnonzero(clear & (fails.sum(axis=1) == 1) & ~(is_written & (values < 0).any(axis=1)))
    gain = (2 * np.abs(products.coef)) ** np.where(is_written, 1, 2)
    penalty = replace(products, coef=np.where(fails[:, 1], 0.5, -0.5)) + 0.5
    draft.program.enforcement.least[index[found[kept]]] = gain[kept]
    penalise(draft, index[found[kept]], penalty.take(kept), gain[kept], squared=False)

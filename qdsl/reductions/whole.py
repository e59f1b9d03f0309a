"""Conditions as polynomials in whole numbers, on which float64 is exact, and the way back.

The variables are grid indices. Atoms stand for their values.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole
from qdsl.ir.curves import Tabulated
from qdsl.ir.grids import round_to, spacing
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role
from qdsl.ir.tolerance import rounding

_MAX_WHOLE = 2.0**50  # sums of a few such numbers are still exact


def index_ranges(problem: Problem) -> Interval:
    symbols, box = problem.symbols, problem.ranges
    number = symbols.is_number
    return Interval(np.where(number, 0.0, box.lower), np.where(number, symbols.steps, box.upper))


class Gridded(NamedTuple):
    """Rows over grid indices. Where ``step`` is not NaN they are ``step · n + miss``, and n is whole."""

    indexed: Rows
    n: Rows
    step: Array
    miss: Array

    @staticmethod
    def of(problem: Problem, rows: Rows, tolerance: Array | float = 0.0) -> Gridded:
        """A miss that rounding explains is none, and a step that it could swallow is none."""
        symbols, box = problem.symbols, index_ranges(problem)
        indexed = symbols.to_index(rows)
        step, start = spacing(indexed), indexed.constants()
        inexact = any_by(indexed.row[~is_whole(indexed.coef)], rows.count) | (np.asarray(tolerance) > 0)
        noise = tolerance + np.where(inexact, rounding(rows, rows.mass(np.abs(symbols.lower))), 0.0)
        constant = step == 0
        step[constant] = np.where(np.abs(start) > noise, np.abs(start), 1.0)[constant]
        rounded = round_to(indexed, step, box)
        fits = constant | (step > 2 * (noise + rounded.error.width))
        step[~(fits & (indexed.mass(box.magnitude) / step < _MAX_WHOLE))] = np.nan
        nearest = np.rint(start / step)
        miss = start - nearest * step
        n = rounded.whole + nearest
        n = n.only(~np.isnan(step)[n.row] & (n.coef != 0))
        return Gridded(indexed, n, step, np.where(np.abs(miss) <= noise, 0.0, miss))


@dataclass(frozen=True, eq=False)
class Whole:
    """Condition i is ``n[i] <sense[i]> 0``, where 1 in n is worth ``unit[i]``.

    An ``exact`` row is in whole numbers with no common factor, and is never strict. Any other is judged
    by the sign of n only where n is further from 0 than its ``margin``.
    """

    problem: Problem
    n: Rows
    sense: Array
    unit: Array
    margin: Array
    exact: Array
    moved: Array  # where the limit was rounded inward
    given: Array  # where the user gave the weight or the slack's form, which are for the row as it stands

    @staticmethod
    def of(problem: Problem, given: Array) -> Whole:
        conditions, symbols = problem.conditions, problem.symbols
        indexed, n, step, miss = Gridded.of(problem, conditions.rows, conditions.tolerance)
        exact = ~np.isnan(step) & ~indexed.touching((symbols.role == Role.ATOM) & ~problem.noise.exact)
        strict = exact & (conditions.sense == Sense.BELOW)
        sense = np.where(strict, Sense.AT_MOST, conditions.sense).astype(np.int8)
        ordered = exact & (sense == Sense.AT_MOST)
        never_zero = exact & ~ordered & (miss != 0)
        raised = never_zero | (ordered & (miss > 0)) | (strict & (miss == 0))
        n = n.only((exact & ~never_zero)[n.row]) + indexed.only(~exact[indexed.row]) + raised.astype(float)
        margin = np.where(exact, 0.0, 2 * conditions.tolerance + uncertainty(problem, conditions.rows))
        margin[conditions.rows.touching(problem.above(inexactly_tabulated(problem)))] = np.inf
        given = given | (conditions.bits > 0) | (conditions.encoding != Code.AUTO)
        moved = strict | (ordered & (miss != 0))
        return Whole(problem, n.merged(), sense, np.where(exact, step, 1.0), margin, exact, moved, given)

    @cached_property
    def box(self) -> Interval:
        return index_ranges(self.problem)

    @cached_property
    def bounds(self) -> Interval:
        return self.n.bounds(self.box)

    @cached_property
    def terms(self) -> Rows:
        """Without the constants."""
        return self.n.varying

    @cached_property
    def linear(self) -> Array:
        """The rows that are of degree one in the variables."""
        terms = self.terms
        curved = ~self.problem.symbols.is_number[terms.ids[0]] | terms.ids[1:].any(axis=0)
        return np.asarray(~any_by(terms.row[curved], terms.count))

    @cached_property
    def columns(self) -> tuple[Array, Array]:
        """A number for the monomial of each of ``terms``, and the width of each monomial's range."""
        terms = self.terms
        keys = terms.ids[0]
        for ids in terms.ids[1:]:
            keys = np.unique(keys * len(self.problem.symbols) + ids, return_inverse=True)[1]
        _, first, column = np.unique(keys, return_index=True, return_inverse=True)
        return column, Rows.of(terms.ids[:, first]).monomial_bounds(self.box).width

    def restated(self, chosen: Array, n: Rows, sense: Array | None = None) -> Problem:
        """The problem with the ``chosen`` conditions as in ``n``, which is whole there."""
        problem, conditions = self.problem, self.problem.conditions
        if not chosen.any():
            return problem
        n = n.only(chosen[n.row])
        rows, tolerance = from_whole(problem, n, self.unit)
        sense = np.where(n.lengths > 0, self.sense if sense is None else sense, Sense.EQUAL)
        conditions = replace(
            conditions,
            rows=(conditions.rows.only(~chosen[conditions.rows.row]) + rows).merged(),
            sense=np.where(chosen, sense, conditions.sense).astype(np.int8),
            tolerance=np.where(chosen, tolerance, conditions.tolerance),
        )
        return replace(problem, conditions=conditions).pruned()

    def without(self, dropped: Array) -> Problem:
        return self.restated(dropped & (self.problem.conditions.rows.lengths > 0), Rows.zeros(len(dropped)))


def inexactly_tabulated(problem: Problem) -> Array:
    """The atoms whose polylines only come near the functions that solutions are judged by."""
    marked = np.zeros(len(problem.symbols), dtype=bool)
    for node in problem.nodes:
        if isinstance(node.curve, Tabulated):
            marked[node.uses.ids] = node.curve.error > 0 or not node.curve.complete
    return marked


def uncertainty(problem: Problem, rows: Rows) -> Array:
    """More than float64 can move the rows, whether they are added up over values or over grid indices."""
    box = problem.ranges
    sizes = box.magnitude + np.where(problem.symbols.is_number, box.width, 0.0)
    return np.asarray(4 * rounding(rows, rows.mass(sizes)) + 2 * rows.sensitivity(box, problem.noise.error))


def from_whole(problem: Problem, n: Rows, unit: Array) -> tuple[Rows, Array]:
    """``unit · n`` over the variables' values, and the tolerance that its rounding needs."""
    symbols = problem.symbols
    rows = symbols.from_index(n) * unit
    own = problem.noise.tolerances(rows)
    inexact = (own > 0) | any_by(rows.row[~is_whole(rows.coef)], rows.count)
    return rows, own + np.where(inexact, rounding(rows, rows.mass(np.abs(symbols.lower))), 0.0)

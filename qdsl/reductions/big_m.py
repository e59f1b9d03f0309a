"""Cutting a big-M coefficient down before it is added to anything, so that it rounds nothing away."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, min_by
from qdsl.ir.problem import Problem
from qdsl.ir.reading import summed_exactly
from qdsl.ir.rows import Rows
from qdsl.ir.tolerance import is_residue


def cut_big_m(problem: Problem, rows: Rows, chosen: Array, uncertainty: Array) -> tuple[Rows, Array]:
    """The ``chosen`` inequalities ``rows <= 0``, with the same values wherever they are broken, and the
    symbols whose terms were cut.

    A term that falls by more than the row's largest value in one step mends the row with that step, and
    still does if it is cut to twice that value. ``uncertainty`` is how far each row may be off already.
    """
    symbols, box, noise = problem.symbols, problem.ranges, problem.noise
    unit = replace(rows, coef=np.sign(rows.coef))
    step, top = unit.sizes(problem.strides), unit.monomial_bounds(box).upper
    stride, highest = np.abs(rows.coef) * step, np.abs(rows.coef) * top
    total, uncertain = summed_exactly(Rows.constant(highest).into(rows.row, rows.count))
    upper = total.constants() + uncertain.constants() + uncertainty + rows.sensitivity(box, noise.error)

    # A multiple of the finest step keeps the row on its grid.
    counted = ~rows.is_constant & (stride > 0) & ~is_residue(rows, stride, noise.tolerances(rows))
    finest = min_by(rows.row[counted], stride[counted], rows.count)
    enough = (finest * (np.floor(2 * np.maximum(upper, 0.0) / finest) + 1))[rows.row]
    linear = symbols.is_number[rows.ids[0]] & ~rows.ids[1:].any(axis=0)
    of_bits = rows.holding(symbols.is_binary) == np.count_nonzero(rows.ids, axis=0)
    cut = chosen[rows.row] & counted & (linear | of_bits) & (stride > 2 * enough)

    terms, size = unit.only(cut), enough[cut] / step[cut]
    ends = Rows.constant(np.append(highest[cut], -size * top[cut])).into(np.tile(terms.row, 2), rows.count)
    return rows.only(~cut) + replace(terms, coef=terms.coef * size) + ends, terms.ids[0]

"""A linear inequality on a few variables has an equivalent in small whole numbers, whatever its decimals."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.lowerings.conditions.base import Whole, power_of_two
from qdsl.lowerings.conditions.enumeration import by_shape, distinct, judge
from qdsl.lowerings.conditions.search import minimise

_MAX_WORK = 2**22  # values that are tabulated for the rows of one shape
_MAX_DENOMINATOR = 64  # of a linear program's answer, which is nearly always whole

_NONE = Whole.filled(0, index=0, n=Rows.zeros(0), step=0.0, lower=0.0, upper=0.0)


def equivalents(draft: Draft, index: Array, most: int, searches: int) -> Whole:
    """Those of the conditions that are linear, have ``most`` grid points or fewer, and share so many tables.

    Every variable keeps its sign, so each step that mends the one row mends the other, as the weights need.
    """
    problem, symbols = draft.program.problem, draft.program.problem.symbols
    rows, sense = problem.conditions.rows.take(index), problem.conditions.sense[index]
    fits = symbols.are_linear(rows) & ((sense == Sense.AT_MOST) | (sense == Sense.BELOW))
    fits &= (draft.program.enforcement.violation[index] == 0) & (rows.lengths <= most.bit_length())
    terms = rows.only(fits[rows.row] & ~rows.is_constant)
    stride = terms.coef * symbols.step[terms.ids[0]]
    # In order of size, far fewer tables differ.
    order = np.lexsort((-np.abs(stride), terms.row))
    terms = Rows(terms.count, terms.row[order], terms.ids[:, order], stride[order])
    strides = terms.matrix(len(symbols))

    found = [_NONE]
    for points in by_shape(problem, np.arange(len(index)), terms, most):
        points = points.take(np.arange(min(len(points.index), _MAX_WORK // points.grid.size)))
        if not searches:
            break
        (count, length), sizes = points.ids.shape, points.grid[:, -1] + 1
        stride = strides[points.index.repeat(length), points.ids.ravel()].reshape(count, length)
        verdicts = judge(problem, replace(points, index=index[points.index]), stride < 0)

        usable, small = np.flatnonzero(verdicts.usable), np.zeros((count, length + 1))
        for table, alike in distinct(verdicts.fails[usable])[:searches]:
            small[usable[alike]] = _least_row(tuple(sizes.tolist()), table.tobytes())
            searches -= 1
        kept = np.flatnonzero(small[:, 0])
        coef, limit, falls = small[kept, :-1], small[kept, -1:], stride[kept] < 0

        # What the new row's own form pays is scaled up to what is due.
        v = (coef @ points.grid - limit).clip(1)
        paid = np.where(limit == 0, v, np.where(limit == 1, v * (v + 1) / 2, v**2))
        step = power_of_two(np.sqrt((verdicts.due[kept] / paid).max(axis=1)))
        n = Rows.of(points.ids[kept].ravel(), np.where(falls, -coef, coef).ravel())
        n = n.into(np.arange(len(kept)).repeat(length), len(kept)) + (
            (coef * falls) @ (sizes - 1) - limit[:, 0]
        )
        ends = -limit[:, 0], coef @ (sizes - 1) - limit[:, 0]
        found.append(Whole(index[points.index[kept]], n.merged(), step, *ends))
    return Whole.joined(found)


@lru_cache(maxsize=4096)
def _least_row(sizes: tuple[int, ...], table: bytes) -> Array:
    """Coefficients of at least 1 and a limit, for a row that fails where ``table`` says; or else zeros."""
    grid, length = np.indices(sizes).reshape(len(sizes), -1), len(sizes)
    fails = np.frombuffer(table, dtype=bool)

    # Only the points that one step takes across the limit can bind.
    cube, inner = fails.reshape(sizes), np.zeros(sizes, dtype=bool)
    for axis in range(length):
        verdict, marked = np.moveaxis(cube, axis, 0), np.moveaxis(inner, axis, 0)
        marked[1:] |= verdict[:-1]
        marked[:-1] |= ~verdict[1:]
    edge = np.flatnonzero(~inner)
    matrix = np.column_stack([grid.T[edge], -np.ones(len(edge))])
    lower, upper = np.where(fails[edge], 1.0, -np.inf), np.where(fails[edge], np.inf, 0.0)
    columns = np.append(np.ones(length), 0.0), np.full(length + 1, np.inf)
    x = minimise(np.append(np.ones(length), length), matrix, (lower, upper), columns, whole=False)

    for coef in () if x is None else np.rint(np.outer(np.arange(1, _MAX_DENOMINATOR + 1), x[:-1])):
        loads = coef @ grid
        if (limit := loads[~fails].max()) < loads[fails].min():
            return np.append(coef, limit)
    return np.zeros(length + 1)

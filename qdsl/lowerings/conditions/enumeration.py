"""Conditions on a few variables, judged at every grid point, all at once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, offsets, sum_by, unique
from qdsl.ir.problem import Node, Problem, Sense
from qdsl.ir.rows import ONE, ROUNDING, Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings import base

_MAX_SYMBOLS = 32  # beneath one condition


@dataclass(frozen=True, eq=False)
class Points:
    """Conditions ``index`` have a row each of ``ids``. ``grid`` has a column of grid indices per point."""

    index: Array
    ids: Array
    grid: Array

    def take(self, rows: Array) -> Points:
        return Points(self.index[rows], self.ids[rows], self.grid)


class Verdicts(NamedTuple):
    """A row per condition, and a column per point."""

    residual: Array
    fails: Array
    due: Array  # no less than a violation pays at weight 1 under the square, with or without a slack
    usable: Array  # by condition: it both holds and fails somewhere, and rounding leaves no point in doubt


def by_shape(problem: Problem, index: Array, variables: Rows, most: int) -> Iterator[Points]:
    """The conditions with ``most`` points or fewer. ``variables`` lists those of each, row after row."""
    sizes = problem.symbols.steps[variables.ids[0]] + 1
    lengths, starts = variables.lengths, offsets(variables.lengths)
    few = sum_by(variables.row, np.log2(sizes), len(index)) <= np.log2(most) + 1e-9
    for length in np.unique(lengths[few & (lengths > 0)]).tolist():
        rows = np.flatnonzero(few & (lengths == length))
        terms = starts[rows, None] + np.arange(length)
        for shape, chosen in distinct(sizes[terms]):
            grid = np.indices(shape.tolist()).reshape(length, -1)
            yield Points(index[rows[chosen]], variables.ids[0][terms[chosen]], grid)


def distinct(table: Array) -> list[tuple[Array, Array]]:
    """Each distinct row with where it occurs, the commonest first."""
    if (table == table[:1]).all():
        return [(table[0], np.arange(len(table)))] if len(table) else []
    packed = np.ascontiguousarray(np.packbits(table, axis=1) if table.dtype == bool else table)
    keys = packed.view(f"V{packed.shape[1] * packed.itemsize}").ravel()
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    groups = np.split(np.argsort(inverse, kind="stable"), np.cumsum(counts)[:-1])
    return [(table[group[0]], group) for group in sorted(groups, key=len, reverse=True)]


def variables_beneath(problem: Problem, index: Array) -> Rows:
    """The sum of the variables that each condition reads, through any atoms. Empty if they are many."""
    owner, symbol = np.divmod(_copies(problem, problem.conditions.rows.take(index))[0], len(problem.symbols))
    kept = problem.symbols.role[symbol] == Role.VARIABLE
    kept &= np.bincount(owner, minlength=len(index))[owner] <= _MAX_SYMBOLS
    return Rows.of(symbol[kept]).into(owner[kept], len(index))


def _copies(problem: Problem, rows: Rows) -> tuple[Array, list[tuple[Node, Array]]]:
    """Sorted keys, row · size + symbol, for all that each row reads; and the atoms, each with its rows."""
    size, used = len(problem.symbols), []
    keys = unique(rows.row * size + rows.ids)
    for node in reversed(problem.nodes):
        owner, symbol = np.divmod(keys, size)
        position = np.full(size, -1)
        position[node.uses.ids] = np.arange(len(node.uses))
        found = (position[symbol] >= 0) & (np.bincount(owner)[owner] <= _MAX_SYMBOLS)
        if found.any():
            used.append((node.take(position[symbol[found]]), owner[found]))
            for arg in used[-1][0].args:
                keys = unique(np.append(keys, owner[found][arg.row] * size + arg.ids))
    return keys, used[::-1]


def judge(problem: Problem, points: Points, flipped: Array | bool = False) -> Verdicts:
    """Each condition gets copies of its symbols. Those ``flipped`` count their grids down from the top."""
    conditions, symbols, size = problem.conditions.take(points.index), problem.symbols, len(problem.symbols)
    keys, used = _copies(problem, conditions.rows)

    def copied(rows: Rows, owner: Array) -> Rows:
        ids = np.searchsorted(keys, owner[rows.row] * size + rows.ids) + 1
        return replace(rows, ids=np.where(rows.ids == ONE, ONE, ids))

    def place(owner: Array, ids: Array) -> Array:
        return np.asarray(np.searchsorted(keys, owner * size + ids) + 1)

    own, count = np.arange(len(conditions)), points.grid.shape[1]
    index = np.abs((flipped * symbols.steps[points.ids])[..., None] - points.grid).reshape(-1, count)
    values = np.ones((len(keys) + 1, count))
    values[place(own[:, None], points.ids).ravel()] = symbols.value_at(points.ids.ravel(), index)
    for node, owner in used:
        args = [copied(arg, owner).evaluate(values) for arg in node.args]
        values[place(owner, node.uses.ids)] = node.curve.value(args, node.uses.parameters)
    rows, tolerance = copied(conditions.rows, own), conditions.tolerance[:, None]
    residual = rows.evaluate(values)

    near = np.abs(residual) <= 4 * tolerance
    doubtful = near & (residual != 0)
    if doubtful.any():
        present = ROUNDING / 2 * replace(rows, coef=np.abs(rows.coef)).evaluate(np.abs(values))
        doubtful &= np.abs(residual) > np.minimum(present, tolerance)
        residual[near] = 0.0
    fails = conditions.fail(residual, 0 * tolerance)
    usable = ~doubtful.any(axis=1) & fails.any(axis=1) & ~fails.all(axis=1)
    return Verdicts(residual, fails, _due(residual, fails, conditions.sense[:, None], tolerance), usable)


def _due(residual: Array, fails: Array, sense: Array, tolerance: Array) -> Array:
    """A limit is rounded to the grid, so its violation counts from the nearest value that holds."""
    nearest = np.where(fails, np.inf, np.abs(residual)).min(axis=1, keepdims=True)
    miss = np.abs(residual) + np.where(np.isfinite(nearest), nearest, 0.0)
    # Where there is no grid, the coefficients are rounded as well.
    is_rounded = (tolerance > 0) & ((sense == Sense.AT_MOST) | (sense == Sense.BELOW))
    miss += is_rounded * 2 * base.ACCURACY * np.ptp(residual, axis=1, keepdims=True)
    return np.asarray(fails * miss**2)

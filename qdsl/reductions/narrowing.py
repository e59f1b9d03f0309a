"""Restricting a centred problem to a part of its grid. It stays centred, and a grid stays a grid."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by, is_whole
from qdsl.ir.problem import Problem
from qdsl.ir.rows import ROUNDING, Rows
from qdsl.ir.symbols import Code, Symbols, is_far
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.whole import Gridded


def narrow(problem: Problem, lowest: Array, highest: Array, keeps: Keeps = Keeps.POINT) -> Reduced:
    """To the grid indices ``lowest…highest`` of each symbol. Only the caller knows what that ``keeps``."""
    steps = problem.symbols.steps
    lowest, highest = np.clip(lowest, 0, steps), np.clip(highest, 0, steps)
    if (highest - lowest == steps).all():
        return Reduced(problem)
    return restrict(problem, Affine.between(lowest, highest), keeps)


def restrict(problem: Problem, affine: Affine, keeps: Keeps) -> Reduced:
    """To the points that the map reaches."""
    change = _Substitution(problem, affine)
    objective, kept = problem.objective, []
    for block in problem.pairwise:
        if change.replaced[block.ids].any():
            objective += (block.expanded() * block.factor).into(np.array([block.origin]), objective.count)
        else:
            kept.append(block)
    objective, error = change.in_objective(objective)
    conditions = problem.conditions
    reduced = replace(
        problem,
        symbols=change.symbols,
        objective=objective,
        pairwise=tuple(kept),
        nodes=tuple(replace(node, args=tuple(map(change.on_grid, node.args))) for node in problem.nodes),
        conditions=replace(conditions, rows=change.on_grid(conditions.rows, conditions.tolerance)),
    )
    return Reduced(reduced.covering(reduced.conditions.rows), keeps, (affine,), error)


class _Substitution:
    """A number that is left far from 0 counts from its lower bound, as ``centre`` would have it."""

    def __init__(self, problem: Problem, affine: Affine) -> None:
        self.problem, self.affine, old = problem, affine, problem.symbols
        self.changed = old.is_number & (affine.steps < old.steps)
        ids = np.flatnonzero(self.changed)
        self.start = old.lower.copy()  # each symbol's value where the reduced indices are 0
        self.start[ids] = old.value_at(ids, affine.offset[ids, None])[:, 0]
        length = affine.steps * old.step
        shifted = self.changed & (length > 0) & is_far(self.start, self.start + length)
        self.replaced = shifted | (affine.source != np.arange(len(old)))
        lower = np.where(shifted, 0.0, self.start)
        upper = np.where(self.changed, lower + length, old.upper)
        self.symbols = _encoded(replace(old, lower=lower, upper=upper, steps=affine.steps), affine.offset)

    def terms(self, rows: Rows) -> Rows:
        """Over the new symbols, and not yet added up."""
        ids, step = np.flatnonzero(self.replaced), self.problem.symbols.step
        source = self.affine.source[ids]
        ratio = self.affine.scale[ids] * step[ids] / step[source]
        values = Rows.of(source, ratio) + (self.start[ids] - ratio * self.symbols.lower[source])
        fixed = self.symbols.is_fixed & ~self.replaced
        return rows.folded(fixed, self.start).substitute(ids, values.only(values.coef != 0))

    def in_objective(self, rows: Rows) -> tuple[Rows, float]:
        """Also how far rounding may have moved its values."""
        touched = rows.holding(self.changed) > 0
        terms = self.terms(rows.only(touched))
        sizes = terms.sizes(self.problem.ranges.magnitude)
        exact = is_whole(terms.coef).all() and sizes.sum() < 2.0**53
        error = 0.0 if exact else ROUNDING * float(sizes.sum())
        return self.symbols.simplify(rows.only(~touched) + terms), error

    def on_grid(self, rows: Rows, tolerance: Array | None = None) -> Rows:
        """A row that would round is changed in whole numbers, so that cancellation cannot blur its grid."""
        touched = rows.touching(self.changed)
        if not touched.any():
            return rows
        fractional = self.problem.symbols.is_number & ~self.problem.noise.exact
        rounds = ~is_whole(rows.coef) | (rows.holding(fractional) > 0)
        chosen = np.flatnonzero(touched & any_by(rows.row[rounds], rows.count))
        gridded = Gridded.of(self.problem, rows.take(chosen), 0.0 if tolerance is None else tolerance[chosen])
        found = np.flatnonzero(~np.isnan(gridded.step))
        ids = np.flatnonzero(self.changed)
        indices = Rows.of(self.affine.source[ids], self.affine.scale[ids]) + self.affine.offset[ids] * 1.0
        n = gridded.n.take(found).substitute(ids, indices.merged(), Rows.merged).merged()
        exact = self.symbols.from_index(n) * gridded.step[found] + gridded.miss[found]
        others = rows.only(~any_by(chosen[found], rows.count)[rows.row])
        return self.symbols.simplify(self.terms(others) + exact.into(chosen[found], rows.count))


def _encoded(symbols: Symbols, offset: Array) -> Symbols:
    """A split follows its grid point, and is plain binary once that is no longer inside."""
    split = symbols.code == Code.SPLIT
    point = np.where(split, symbols.parameter - offset, symbols.parameter)
    outside = split & ((point <= 0) | (point >= symbols.steps))
    code = np.where(outside, np.int8(Code.BINARY), symbols.code)
    return replace(symbols, code=code, parameter=np.where(outside, 0, point))

"""An equality is its square, unless its violation can be written as it is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, first_true
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft
from qdsl.ir.symbols import Code
from qdsl.ir.tolerance import rounding
from qdsl.lowerings import base
from qdsl.lowerings.base import Lowering
from qdsl.lowerings.conditions.base import Residuals, Whole, penalise, penalise_unsquared, whole_bounds
from qdsl.lowerings.conditions.cases import Cases
from qdsl.lowerings.conditions.encoded import Indicators, Thermometer
from qdsl.lowerings.conditions.signs import never_negative
from qdsl.reductions.infeasibility import off_the_grid


class OneSigned(Lowering[Whole]):
    """n or −n, whichever is never negative."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        return never_negative(batch.n, draft.symbols) | never_negative(-batch.n, draft.symbols)

    def emit(self, draft: Draft, batch: Whole) -> None:
        n = batch.n * np.where(never_negative(batch.n, draft.symbols), 1.0, -1.0)
        most = n.bounds(draft.symbols.relaxed_index_box).upper
        penalise_unsquared(draft, batch, draft.symbols.from_index(n), most)


LOWERINGS: list[Lowering[Whole]] = [
    OneSigned(),
    Thermometer(equal=True),
    Indicators(equal=True),
    Cases(equal=True),
]


class Equality(Lowering[Residuals]):
    def applies(self, draft: Draft, batch: Residuals) -> Array:
        return np.asarray(batch.sense == Sense.EQUAL)

    def emit(self, draft: Draft, batch: Residuals) -> None:
        batch = batch.take(~_unsquared(draft, batch))
        enforcement, exact = draft.program.enforcement, ~np.isnan(batch.miss)
        if (row := first_true(~exact & ~np.isnan(batch.step) & ~batch.open & (batch.drift == 0))) is not None:
            raise off_the_grid(draft.program.problem, batch.index[row], batch.step[row])
        size = np.where(
            exact, batch.step, base.ACCURACY * np.maximum(batch.upper - batch.lower, batch.tolerance)
        )
        enforcement.least[batch.index] = size**2
        enforcement.feasible_cost[batch.index] = (batch.drift + np.where(exact, 0.0, batch.tolerance)) ** 2
        enforcement.violation[batch.index] = np.where(exact, 0.0, size) + batch.drift
        # A target that large terms have rounded goes back onto the grid, so that feasible points pay nothing.
        rows = batch.rows
        if np.count_nonzero(batch.miss):
            moved = np.abs(batch.miss) > rounding(rows, np.abs(batch.indexed.constants()))
            rows = (rows - np.where(moved, batch.miss, 0.0)).merged() if moved.any() else rows
        penalise(draft, batch.index, rows)


def _unsquared(draft: Draft, batch: Residuals) -> Array:
    """Lower the equalities that need no square, and mark them."""
    symbols, tried = draft.symbols, ~draft.symbols.are_linear(batch.rows)
    # A linear row's square has no extra bit, so a weight that was chosen for it keeps it.
    if np.count_nonzero(is_derived := ~draft.program.problem.conditions.given[batch.index]):
        at_an_end = np.minimum(-batch.lower, batch.upper) <= batch.tolerance
        is_encoded = batch.rows.touching((symbols.code == Code.ONE_HOT) | (symbols.code == Code.DOMAIN_WALL))
        tried |= is_derived & (at_an_end | is_encoded) & (batch.upper - batch.lower > 1.5 * batch.step)
    if not np.count_nonzero(tried):
        return tried
    tried &= ~np.isnan(batch.miss) & (batch.drift == 0) & ~batch.open
    tried &= (batch.upper - batch.lower) / batch.step <= MAX_STEPS
    if not tried.any():
        return tried
    rows = batch.take(tried)
    n = replace(rows.indexed, coef=np.rint(rows.indexed.coef / rows.step[rows.indexed.row])).merged()
    bounds = whole_bounds(n, symbols)
    left = Whole(rows.index, n, rows.step, bounds.lower, bounds.upper)
    for lowering in LOWERINGS:
        if len(left) and np.any(fits := lowering.applies(draft, left)):
            lowering.emit(draft, left.take(np.asarray(fits)))
            left = left.take(~np.asarray(fits))
    return np.asarray(tried & ~np.isin(batch.index, left.index))

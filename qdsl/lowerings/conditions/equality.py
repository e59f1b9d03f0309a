"""An equality is its square."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, first_true
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft
from qdsl.ir.tolerance import rounding
from qdsl.lowerings import base
from qdsl.lowerings.base import Lowering
from qdsl.lowerings.conditions.base import Residuals, penalise
from qdsl.reductions.infeasibility import off_the_grid


class Equality(Lowering[Residuals]):
    def applies(self, draft: Draft, batch: Residuals) -> Array:
        return np.asarray(batch.sense == Sense.EQUAL)

    def emit(self, draft: Draft, batch: Residuals) -> None:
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
        moved = np.abs(batch.miss) > rounding(batch.rows, np.abs(batch.indexed.constants()))
        rows = (batch.rows - np.where(moved, batch.miss, 0.0)).merged() if moved.any() else batch.rows
        penalise(draft, batch.index, rows)

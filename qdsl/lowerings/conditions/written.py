"""A penalty that the user wrote out is added as it stands, once its least positive value is known."""

from __future__ import annotations

import math

import numpy as np

from qdsl.ir.arrays import Array, offsets
from qdsl.ir.grids import unit
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.lowerings.base import Lowering
from qdsl.lowerings.conditions.base import Residuals, penalise

_MAX_ENUMERATED = 2**16


class Written(Lowering[Residuals]):
    def applies(self, draft: Draft, batch: Residuals) -> Array:
        return np.asarray(batch.sense == Sense.PENALTY)

    def emit(self, draft: Draft, batch: Residuals) -> None:
        problem, enforcement = draft.program.problem, draft.program.enforcement
        least = unit(batch.indexed, draft.symbols.index_box)
        least[~((batch.lower >= -batch.tolerance - batch.drift) & (least > batch.tolerance))] = np.nan
        uncertain = np.flatnonzero(np.isnan(least))
        written = problem.conditions.rows.take(batch.index[uncertain])
        least[uncertain] = _least_positive(written, problem.symbols, batch.tolerance[uncertain])
        enforcement.least[batch.index] = np.where(np.isnan(least), 1.0, least)
        enforcement.violation[batch.index] = np.where(np.isnan(least), np.inf, batch.drift)
        penalise(draft, batch.index, batch.rows, squared=False)


def _least_positive(rows: Rows, symbols: Symbols, tolerance: Array) -> Array:
    """The least positive value of each polynomial; NaN if it is too long to enumerate, or can be negative."""
    least = np.full(rows.count, np.nan)
    known: dict[bytes, float] = {}
    order, starts = np.argsort(rows.row, kind="stable"), offsets(rows.lengths)
    for row in np.flatnonzero(~rows.touching(symbols.role > Role.VARIABLE)):
        span = order[starts[row] : starts[row + 1]]
        ids, local = np.unique(rows.ids[:, span], return_inverse=True)
        sizes = (symbols.steps[ids[:64]] + 1).tolist()
        if math.prod(sizes) > _MAX_ENUMERATED:
            continue
        parts = (local, rows.coef[span], symbols.lower[ids], symbols.upper[ids], symbols.steps[ids])
        key = b"|".join(part.tobytes() for part in parts)
        if key not in known:
            points = symbols.value_at(ids, np.indices(sizes).reshape(len(ids), -1))
            values = Rows(1, 0 * span, local.reshape(-1, len(span)), rows.coef[span]).evaluate(points)[0]
            positive = values[values > tolerance[row]]
            known[key] = (
                np.nan if values.min() < -tolerance[row] else positive.min() if len(positive) else 0.0
            )
        least[row] = known[key]
    return least

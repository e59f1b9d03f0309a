"""An inequality becomes n <= 0 in whole numbers, rounded outwards where it has no usable grid."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.grids import MAX_STEPS, fine_step, round_to
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft
from qdsl.lowerings import base
from qdsl.lowerings.base import Lowering
from qdsl.lowerings.bits import in_bits
from qdsl.lowerings.conditions.at_most_zero import at_most_zero, in_cheapest_form
from qdsl.lowerings.conditions.base import Residuals, Whole, in_whole_numbers, need_grid
from qdsl.lowerings.conditions.equivalents import equivalents
from qdsl.lowerings.conditions.tightening import shortest

# Only an equivalent makes a row with no grid exact, so it is worth a longer search.
_MAX_POINTS, _MAX_SEARCHES = 2**12, 1024


class Inequality(Lowering[Residuals]):
    def applies(self, draft: Draft, batch: Residuals) -> Array:
        return np.asarray((batch.sense == Sense.AT_MOST) | (batch.sense == Sense.BELOW))

    def emit(self, draft: Draft, batch: Residuals) -> None:
        enforcement, off = draft.program.enforcement, _lacks_grid(draft, batch)
        if off.any() and len(exact := equivalents(draft, batch.index[off], _MAX_POINTS, _MAX_SEARCHES)):
            enforcement.restated[exact.index] = True
            in_cheapest_form(draft, exact)
            left = ~np.isin(batch.index, exact.index)
            batch, off = batch.take(left), off[left]
        need_grid(draft, batch, (batch.sense == Sense.BELOW) & (off | (batch.drift > 0)))
        if off.any() and (wide := off & batch.rows.touching(draft.symbols.steps > 1)).any():
            batch = _roundable(draft, batch, np.flatnonzero(wide))
        whole, moved = _rounded(draft, batch, off)
        enforcement.violation[batch.index] = np.where(off, moved + batch.tolerance, 0.0) + 2 * batch.drift
        vanished = (whole.upper <= 0) & (batch.drift > 0) & (batch.upper > batch.drift)
        if vanished.any():
            # Room for the atoms' worst rounding would leave no terms. Without it, a feasible point may pay.
            drift = np.where(vanished, 0.0, batch.drift)
            nominal = _rounded(draft, replace(batch, drift=drift), off)[0]
            vanished &= nominal.lower <= 0
            whole = Whole.joined([whole.take(~vanished), nominal.take(vanished)])
            enforcement.feasible_cost[batch.index[vanished]] = (batch.drift + moved + nominal.step)[
                vanished
            ] ** 2
        at_most_zero(draft, whole)


def _lacks_grid(draft: Draft, batch: Residuals) -> Array:
    """Whether a slack would need too many steps, even once a big-M coefficient is cut down."""
    steps = -batch.lower / batch.step
    off = ~(steps <= MAX_STEPS)
    long = np.flatnonzero(off & (np.maximum(steps, batch.upper / batch.step) < 2.0**52))
    if len(long):
        whole, _ = _rounded(draft, batch.take(long), np.zeros(len(long), dtype=bool))
        short = shortest(whole.take(whole.upper > 0), draft.symbols)
        off[long] = np.isin(batch.index[long], short.index[-short.lower > MAX_STEPS])
    return np.asarray(off)


def _roundable(draft: Draft, batch: Residuals, off: Array) -> Residuals:
    """A number whose step is finer than the slack's would be rounded away, so its bits stand for it."""
    box, indexed = draft.symbols.index_box, batch.indexed.take(off)
    varying = indexed.varying
    error = round_to(varying, fine_step(varying, box, base.ACCURACY), box).error.width
    fine = off[error > 2 * base.ACCURACY * varying.mass(box.magnitude)]
    if not len(fine):
        return batch
    bits = in_bits(draft, batch.rows.take(fine)).into(fine, len(batch))
    return replace(batch, indexed=batch.indexed.only(~np.isin(batch.indexed.row, fine)) + bits)


def _rounded(draft: Draft, batch: Residuals, off: Array) -> tuple[Whole, Array]:
    """Inequalities as n <= 0, with those ``off`` the grid rounded to one; and how far that moved them."""
    box, step = draft.symbols.index_box, batch.step.copy()
    if off.any():
        step[off] = fine_step(batch.indexed.take(np.flatnonzero(off)), box, base.ACCURACY)
    rounded = round_to(batch.indexed, step, box)
    # The limit errs outwards, so that no feasible point is ever punished.
    room = batch.drift - np.where(off, rounded.error.lower, batch.indexed.constants())
    limit = np.where(
        (batch.sense == Sense.BELOW) & ~off,
        np.ceil((room - batch.tolerance) / step) - 1,
        np.floor((room + batch.tolerance) / step),
    )
    n = (rounded.whole - limit).merged()
    return in_whole_numbers(draft, batch, n, step, rounded.error + limit * step), rounded.error.width

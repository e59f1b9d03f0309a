"""The forms of n != 0, for a polynomial n in whole numbers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Sense
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.lowerings.base import Lowering, cheapest, width
from qdsl.lowerings.conditions.at_most_zero import at_most_zero
from qdsl.lowerings.conditions.base import (
    Residuals,
    Whole,
    add_slack,
    capped,
    in_whole_numbers,
    is_free,
    need_grid,
    penalise,
    penalise_square,
    penalise_two_zeros,
)


class WithinOne(Lowering[Whole]):
    """1 − n², where n is linear and between −1 and 1."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        curved = any_by(batch.n.row[batch.n.ids[1:].any(axis=0)], len(batch))
        return np.asarray((batch.n.bounds(draft.symbols.relaxed_index_box).magnitude <= 1) & ~curved)

    def emit(self, draft: Draft, batch: Whole) -> None:
        n = draft.symbols.from_index(batch.n)
        penalise(draft, batch.index, draft.symbols.simplify(-(n * n) + 1.0), batch.step**2, squared=False)


class HalfJump(Lowering[Whole]):
    """n is 1 or 2 more than an even slack, or the same less a jump that clears 0."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        return is_free(draft, batch.index, self.bits(draft, batch) - 1)

    def bits(self, draft: Draft, batch: Whole) -> Array:
        return 1 + width(_length(batch) // 2)

    def emit(self, draft: Draft, batch: Whole) -> None:
        steps = _length(batch) // 2
        shifted = _jumped(draft, batch, 2 * steps + 3)
        slack = add_slack(draft, "slack", batch, shifted - 0.5, steps, worth=2.0)
        penalise_two_zeros(draft, batch.index, slack - shifted, batch.step**2)


class Jump(Lowering[Whole]):
    """n = 1 + slack, or the same less a jump that clears 0."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        return ~HalfJump().applies(draft, batch)

    def bits(self, draft: Draft, batch: Whole) -> Array:
        steps, _ = capped(draft, batch, _length(batch))
        return 1 + width(steps, draft.program.problem.conditions.encoding[batch.index])

    def emit(self, draft: Draft, batch: Whole) -> None:
        steps, worth = capped(draft, batch, _length(batch))
        shifted = _jumped(draft, batch, steps * worth + 2)
        penalise_square(
            draft, batch, shifted - add_slack(draft, "slack", batch, shifted, steps, worth=worth), worth
        )


def _length(batch: Whole) -> Array:
    return np.asarray(np.maximum(batch.upper, -batch.lower) - 1)


def _jumped(draft: Draft, batch: Whole, jump: Array) -> Rows:
    """n − 1, and ``jump`` more where n is negative."""
    n = draft.symbols.from_index(batch.n)
    return n - 1.0 + add_slack(draft, "negative", batch, -n, np.ones(len(batch)), sign=True) * jump


LOWERINGS: list[Lowering[Whole]] = [WithinOne(), HalfJump(), Jump()]


class Disequality(Lowering[Residuals]):
    """Where 0 is at an end of its range, it is an inequality."""

    def applies(self, draft: Draft, batch: Residuals) -> Array:
        return np.asarray(batch.sense == Sense.UNEQUAL)

    def emit(self, draft: Draft, batch: Residuals) -> None:
        enforcement = draft.program.enforcement
        off = ~(np.maximum(-batch.lower, batch.upper) / batch.step <= MAX_STEPS) | (batch.drift > 0)
        need_grid(draft, batch, off)
        enforcement.violation[batch.index[off]] = np.inf
        batch = batch.take(~off & ~np.isnan(batch.miss))
        n = replace(batch.indexed, coef=np.rint(batch.indexed.coef / batch.step[batch.indexed.row]))
        whole = in_whole_numbers(draft, batch, n, batch.step, Interval.zeros(len(batch)))
        whole = whole.take((whole.lower <= 0) & (whole.upper >= 0))

        rising, falling = whole.take(whole.lower == 0), whole.take((whole.upper == 0) & (whole.lower < 0))
        above = replace(rising, n=-rising.n + 1.0, lower=1 - rising.upper, upper=1 - rising.lower)
        below = replace(falling, n=falling.n + 1.0, lower=falling.lower + 1, upper=falling.upper + 1)
        at_most_zero(draft, Whole.joined([above, below]))

        whole = whole.take((whole.lower < 0) & (whole.upper > 0))
        enforcement.least[whole.index] = whole.step**2
        for lowering, chosen in cheapest(LOWERINGS, draft, whole):
            lowering.emit(draft, chosen)

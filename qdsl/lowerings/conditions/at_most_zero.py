"""The forms of n <= 0, for a polynomial n in whole numbers."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.program import Draft
from qdsl.ir.rows import Rows
from qdsl.lowerings.base import Lowering, cheapest, width
from qdsl.lowerings.conditions.base import Whole, add_slack, is_open, penalise
from qdsl.lowerings.conditions.tightening import shortest
from qdsl.reductions.infeasibility import impossible


class NeverNegative(Lowering[Whole]):
    """n itself."""

    def applies(self, draft: Draft, batch: Whole) -> Array | bool:
        if not (at_zero := batch.lower == 0).any():
            return False
        return np.asarray(at_zero & (batch.n.bounds(draft.symbols.relaxed_index_box).lower >= 0))

    def emit(self, draft: Draft, batch: Whole) -> None:
        penalise(draft, batch.index, draft.symbols.from_index(batch.n), batch.step**2, squared=False)


class TwoValues(Lowering[Whole]):
    """n(n + 1)/2, which is 0 at both −1 and 0."""

    def applies(self, draft: Draft, batch: Whole) -> Array:
        return np.asarray(batch.lower == -1)

    def emit(self, draft: Draft, batch: Whole) -> None:
        penalise(draft, batch.index, draft.symbols.from_index(batch.n + 0.5), batch.step**2 / 2)
        penalise(draft, batch.index, Rows.constant(-(batch.step**2) / 8), squared=False)


class Slack(Lowering[Whole]):
    """(n + slack)²."""

    def bits(self, draft: Draft, batch: Whole) -> Array:
        return width(-batch.lower)

    def emit(self, draft: Draft, batch: Whole) -> None:
        n = draft.symbols.from_index(batch.n)
        residual = n + add_slack(draft, "slack", batch, -n, -batch.lower)
        penalise(draft, batch.index, draft.symbols.simplify(residual), batch.step**2)


LOWERINGS: list[Lowering[Whole]] = [NeverNegative(), TwoValues(), Slack()]


def at_most_zero(draft: Draft, whole: Whole) -> None:
    problem, never = draft.program.problem, whole.index[whole.lower > 0]
    if len(never):
        for_good = never[~is_open(problem)[never]]
        if len(for_good):
            bounds = problem.conditions.rows.bounds(problem.ranges)[for_good]
            raise impossible(problem, for_good[0], bounds.lower[0], bounds.upper[0])
        draft.update(provisional=True)  # a placeholder may yet hold it with a fraction
    whole = shortest(whole.take((whole.lower <= 0) & (whole.upper > 0)), draft.symbols)
    draft.program.enforcement.least[whole.index] = whole.step**2
    for lowering, chosen in cheapest(LOWERINGS, draft, whole):
        lowering.emit(draft, chosen)

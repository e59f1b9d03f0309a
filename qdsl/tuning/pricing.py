"""Which conditions get a multiplier, and their rows in whole numbers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.grids import fine_step, round_to
from qdsl.ir.problem import Sense
from qdsl.ir.program import Multipliers, Program
from qdsl.ir.symbols import Role
from qdsl.lowerings.base import ACCURACY
from qdsl.reductions.whole import Whole
from qdsl.targets.qubo.compiled import Compiled
from qdsl.tightening.multipliers import linear_rows


def priceable(model: Compiled) -> tuple[Multipliers, Array]:
    """Rows with multipliers of 0, and by condition, how large a violation its row would let pass.

    They are the linear equalities, and the linear inequalities that need a slack anyway: a form with no slack
    is as easy as it can be. A slack that ``tighten`` cut stays so.
    """
    program, before, enforcement = model.program, model.program.multipliers, model.program.enforcement
    whole, missed = _on_grids(whole_rows(model), enforcement.violation)
    rows = linear_rows(whole, enforcement.least > 0)
    wanted = rows.equal | (_has_slack(program)[rows.index] & rows.has_slack)
    rows = Multipliers.joined([before, rows.take(wanted & ~np.isin(rows.index, before.index))])
    missed[before.index] = enforcement.violation[before.index]
    return replace(rows, value=np.zeros(len(rows))).take(np.argsort(rows.index)), missed


def whole_rows(model: Compiled) -> Whole:
    return Whole.of(model.centred, model.weights.given[1 : len(model.program.enforcement) + 1])


def _on_grids(whole: Whole, violation: Array) -> tuple[Whole, Array]:
    """An inequality that the model enforces only roughly is rounded outwards, if that is about as near."""
    missed = np.zeros(len(violation))
    rough = np.flatnonzero((violation > 0) & whole.linear & (whole.sense == Sense.AT_MOST))
    if not len(rough):
        return whole, missed
    rows, margin = whole.n.take(rough) * whole.unit[rough], whole.margin[rough]
    rounded = round_to(rows, fine_step(rows, whole.box, ACCURACY), whole.box)
    n = rounded.whole - np.floor((margin - rounded.error.lower) / rounded.step)
    missed[rough] = rounded.error.width + 2 * margin
    exact, unit = whole.exact.copy(), whole.unit.copy()
    exact[rough], unit[rough] = missed[rough] <= 2 * violation[rough], rounded.step
    n = whole.n.only(~np.isin(whole.n.row, rough)) + n.into(rough, len(violation))
    return replace(whole, n=n.merged(), unit=unit, exact=exact), missed


def _has_slack(program: Program) -> Array:
    """By condition. The two limits on a sum may share one, and then each needs its own."""
    is_auxiliary, found = program.symbols.role == Role.AUXILIARY, np.zeros(len(program.slots), dtype=bool)
    for block in program.blocks:
        found[block.slot[block.rows.touching(is_auxiliary)]] = True
    found, enforcement = found[1 : len(program.enforcement) + 1], program.enforcement
    return np.asarray(
        (found | (enforcement.merged & found[enforcement.merged].any())) & ~enforcement.restated
    )

"""Finding each condition's grid, choosing its form, and saying where it is not enforced exactly."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import warn
from qdsl.ir.arrays import any_by, first_true, is_whole
from qdsl.ir.grids import MAX_STEPS, round_to, spacing
from qdsl.ir.origins import Labels
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.program import Draft, Enforcement, Program
from qdsl.ir.tolerance import rounding
from qdsl.lowerings.base import Lowering, cheapest
from qdsl.lowerings.conditions.base import Residuals, is_open
from qdsl.lowerings.conditions.disequality import Disequality
from qdsl.lowerings.conditions.equality import Equality
from qdsl.lowerings.conditions.inequality import Inequality
from qdsl.lowerings.conditions.written import Written
from qdsl.reductions.infeasibility import condition_name

LOWERINGS: list[Lowering[Residuals]] = [Equality(), Inequality(), Disequality(), Written()]


def lower_conditions(program: Program) -> Program:
    count = len(program.problem.conditions)
    if not count:
        return program
    draft, enforcement = Draft(program), replace(program.enforcement.copy(), violation=np.zeros(count))
    draft.update(enforcement=enforcement)  # the lowerings fill it in
    batch = _on_grids(draft)
    left = (program.problem.conditions.rows.lengths > 0) & (enforcement.least == 0)
    for lowering, chosen in cheapest(LOWERINGS, draft, batch.take(left)):
        lowering.emit(draft, chosen)
    np.maximum(enforcement.violation, program.enforcement.violation, out=enforcement.violation)
    if (batch.open & (enforcement.violation > 0)).any():
        draft.update(provisional=True)
    _warn(program.problem, batch, enforcement)
    return draft.program


def _on_grids(draft: Draft) -> Residuals:
    """A step that rounding could swallow counts as none.

    A row is lowered as the one on the grid, so the problem gets a tolerance that judges it as that one.
    """
    program, symbols, conditions = draft.program, draft.symbols, draft.program.problem.conditions
    left = conditions.rows.only(program.enforcement.least[conditions.rows.row] == 0)
    rows, bounds = program.lowered(left), left.bounds(program.ranges)
    indexed = symbols.to_index(rows)
    step, tolerance, start = spacing(indexed), conditions.tolerance, indexed.constants()
    inexact = any_by(indexed.row[~is_whole(indexed.coef)], rows.count) | (tolerance > 0)
    misfit = noise = np.zeros(rows.count)
    if inexact.any():
        at_start = rows.mass(np.where(symbols.is_open, 0.0, np.abs(symbols.lower)))
        noise = np.where(inexact, rounding(rows, at_start), 0.0)
        misfit = round_to(indexed, np.where(step > 0, step, np.nan), symbols.index_box).error.width
    step[~(step > 2 * (tolerance + noise + misfit))] = np.nan
    miss = start - np.rint(start / step) * step
    miss[~(np.abs(miss) <= tolerance + noise)] = np.nan
    judged = tolerance + np.fmax(np.abs(miss) + misfit, 0.0)
    draft.update(problem=program.problem.tolerating(judged))
    drift = conditions.rows.sensitivity(program.ranges, program.drift)
    errors = drift, np.maximum(judged, tolerance + noise), miss
    where = np.arange(len(step)), conditions.sense
    return Residuals(
        *where, rows, indexed, step, bounds.lower, bounds.upper, *errors, is_open(program.problem)
    )


def _warn(problem: Problem, batch: Residuals, enforcement: Enforcement) -> None:
    if not np.count_nonzero(enforcement.violation):
        return
    is_capped = (problem.conditions.bits > 0) & (enforcement.feasible_cost > 0)  # as the user asked
    violation = np.where(batch.open | (is_capped & (batch.sense != Sense.EQUAL)), 0.0, enforcement.violation)
    if (row := first_true(np.isinf(violation))) is not None:
        warn(
            f"the penalty {condition_name(problem, row)!r} may be negative, or as near 0 as it "
            "likes, so nothing is proven. Is a square missing? Const(a == b) needs none"
        )
    if len(approximate := np.flatnonzero((violation > 0) & np.isfinite(violation))):
        # One that vanished is the worst. The figure is the guarantee's: the widest under its label.
        row = approximate[np.lexsort((-violation[approximate], enforcement.least[approximate] > 0))[0]]
        label = Labels(problem.origins).of_origin[problem.conditions.origin]
        widest = enforcement.violation[label == label[row]].max()
        others = f" (and {len(approximate) - 1:,} more like it)" if len(approximate) > 1 else ""
        lost = f"is enforced only to within {widest:.3g}"
        if not enforcement.least[row]:
            lost = f"is left with no terms, and may be broken by up to {widest:.3g}"
        elif violation[row] >= (batch.upper - batch.lower)[row] / 2:
            lost += ", a tolerance as large as its range"
        warn(
            f"the constraint {condition_name(problem, row)!r}{others} has no grid of "
            f"{MAX_STEPS:,} steps or fewer, so it {lost}: round its data to make it exact"
        )

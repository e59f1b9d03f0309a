"""Dropping the conditions that always hold, and refusing those that never can."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, extremes, first_true, max_by
from qdsl.ir.curves import Tabulated
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.tolerance import finest_terms
from qdsl.reductions.base import Reduced
from qdsl.reductions.infeasibility import impossible

_SCALES = 1e-140, 1e140  # between these, a square leaves float64 room for a weight


def screen(problem: Problem, unresolved: Array | bool = False) -> Reduced:
    """``unresolved`` marks the conditions whose tolerance may hide a term."""
    _check_scales(problem)
    conditions = problem.conditions
    if not len(conditions):
        return Reduced(problem)
    bounds, tolerance = conditions.rows.bounds(problem.ranges), conditions.tolerance[:, None]
    if np.count_nonzero(np.minimum(-bounds.lower, bounds.upper) > conditions.tolerance) == len(conditions):
        return Reduced(problem)  # in any sense, a row that spans 0 may hold and may fail
    values = np.array([bounds.lower, np.minimum(np.maximum(bounds.lower, 0.0), bounds.upper), bounds.upper]).T
    fails = conditions.fail(values, tolerance)
    settled = ~conditions.rows.touching(_provisional(problem))
    if (row := first_true(fails.all(axis=1) & settled)) is not None:
        raise impossible(problem, row, bounds.lower[row], bounds.upper[row])
    # A written-out penalty is a term of H even where it is too small to count as broken.
    always = settled & ~fails.any(axis=1) & ((conditions.sense != Sense.PENALTY) | (bounds.magnitude == 0))
    if (close := always & (np.abs(values) <= tolerance).any(axis=1) & (conditions.tolerance > 0)).any():
        # Only the grid can show that a tolerance of any size hides nothing, so lowering decides.
        finest = finest_terms(problem, conditions.rows.varying, conditions.tolerance)
        always &= ~(close & np.isfinite(finest) & (unresolved | (conditions.tolerance > finest / 1000)))
    if not always.any():
        return Reduced(problem)
    rows = conditions.rows.only(~always[conditions.rows.row])
    sense = np.where(always, Sense.EQUAL, conditions.sense)
    return Reduced(replace(problem, conditions=replace(conditions, rows=rows, sense=sense)).simplified())


def _check_scales(problem: Problem) -> None:
    """Conditions and the arguments of atoms are squared."""
    parts = [(problem.conditions.rows, problem.conditions.origin)]
    parts += [(arg, node.uses.origin) for node in problem.nodes for arg in node.args]
    for rows, origin in parts:
        if not len(rows.coef):
            continue
        least, most = extremes(sizes := problem.step_sizes(rows))
        if _SCALES[0] <= least and most <= _SCALES[1]:
            continue
        sizes = max_by(rows.row, sizes * ~rows.is_constant, rows.count)
        if (row := first_true((sizes > _SCALES[1]) | ((sizes > 0) & (sizes < _SCALES[0])))) is not None:
            raise QdslError(
                f"{problem.origins[origin[row]].label!r} has terms on the scale of {sizes[row]:.0e}, whose "
                "squares float64 cannot hold: rescale the data"
            )


def _provisional(problem: Problem) -> Array:
    """The atoms whose range comes from a table that was made for a placeholder's whole values only."""
    tabulated = np.zeros(len(problem.symbols), dtype=bool)
    for node in problem.nodes:
        tabulated[node.uses.ids] = isinstance(node.curve, Tabulated)
    return problem.above(tabulated & problem.above(problem.symbols.is_open))

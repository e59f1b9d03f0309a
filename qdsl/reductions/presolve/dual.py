"""Dual fixing: a variable that the objective pushes one way goes as far as it surely can."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, max_by
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Sense
from qdsl.ir.rows import Rows
from qdsl.ir.tolerance import unresolved
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.narrowing import narrow
from qdsl.reductions.whole import Whole, inexactly_tabulated


class Locks(NamedTuple):
    """No condition breaks when a variable falls as far as index ``floor``, or rises as far as ``ceiling``."""

    floor: Array
    ceiling: Array

    @staticmethod
    def of(whole: Whole) -> Locks:
        problem, conditions, steps = whole.problem, whole.problem.conditions, whole.problem.symbols.steps
        simple = whole.exact & whole.linear & (whole.sense == Sense.AT_MOST)
        terms = whole.terms.only(simple[whole.terms.row])
        # So many steps from its worst end, a variable satisfies the row whatever the others are.
        needed = np.ceil(whole.bounds.upper[terms.row] / np.abs(terms.coef))
        below, above = (
            max_by(terms.ids[0, way], needed[way], len(steps)) for way in (terms.coef < 0, terms.coef > 0)
        )

        ordered = (conditions.sense == Sense.AT_MOST) | (conditions.sense == Sense.BELOW)
        both_ways = ~ordered | (~whole.exact & unresolved(problem, conditions.rows))
        # Each row's share spans 0, so that opposite rows cannot cancel.
        seeds = Interval(-both_ways.astype(float), np.ones(len(conditions)))
        others = conditions.rows.only(~simple[conditions.rows.row])
        slopes = problem.backpropagate(problem.ranges, others.gradient(problem.ranges, seeds))
        unknown = problem.beneath(Rows.of(np.flatnonzero(inexactly_tabulated(problem))))
        return Locks(
            np.where(unknown | (slopes.lower < 0), steps, np.minimum(below, steps)),
            np.where(unknown | (slopes.upper > 0), 0, np.maximum(steps - above, 0)),
        )


def fix_by_duality(whole: Whole) -> Reduced:
    problem, (floor, ceiling) = whole.problem, Locks.of(whole)
    steps = problem.symbols.steps
    if (floor == steps).all() and not ceiling.any():
        return Reduced(problem)
    slopes = Analysis(problem).slopes
    highest = np.where(slopes.lower >= 0, floor, steps)
    return narrow(
        problem, np.where(slopes.upper <= 0, np.minimum(ceiling, highest), 0), highest, Keeps.OPTIMUM
    )

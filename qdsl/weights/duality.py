"""Weights from the duality gap, which ``tighten`` finds with a linear program."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.ir.rows import ROUNDING, Rows


class GapProof(NamedTuple):
    """``attained`` is the objective at a feasible point. The arrays have an entry for each condition.

    Copying that point into the part that a condition belongs to costs at most ``stake``, whatever the bits
    were. In a ``priced`` part no other repair counts, since it would change the multipliers' terms too.
    A derived weight keeps a ``margin`` above that, for the sampler's sake.
    """

    attained: float
    stake: Array
    priced: Array
    margin: Array

    @staticmethod
    def of_objective(attained: float, conditions: int) -> GapProof:
        return GapProof(
            attained, np.full(conditions, np.inf), np.zeros(conditions, dtype=bool), np.zeros(conditions)
        )


def lagrangian_floor(problem: Problem, terms: Rows) -> float:
    """A lower bound on the objective plus one row of linear ``terms``, whatever the conditions."""
    objective = problem.objective.as_one() + terms
    rounding = ROUNDING * float(objective.mass(problem.ranges.magnitude)[0])
    return replace(problem, objective=objective.merged()).objective_bounds(problem.ranges)[0] - rounding

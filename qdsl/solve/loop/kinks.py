"""Where each term's cost turns, and what a multiplier should start at."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.curves import Extremum, Polyline, Tabulated
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.tolerance import finest_terms
from qdsl.solve.loop.terms import Terms
from qdsl.targets.linearisation import HELPER
from qdsl.targets.milp import Milp, Status, optimise

_MAX_RELAXED = 50_000  # terms of the conditions and atoms
_MAX_PIVOTS = 50_000  # a limit in seconds would make seeded runs differ
_OFF_GRID = 1e-9  # of a step: the least that counts once reals are refined


class Kinks(NamedTuple):
    """A term's slope turns from ``lowest`` to ``highest`` at ``at``. Both are 0 if it has no single kink.

    A condition's slope is infinite where it fails, and ``finest`` is the least that it is taken to fail by.
    """

    at: Array
    lowest: Array
    highest: Array
    finest: Array

    @staticmethod
    def of(problem: Problem, terms: Terms, refined: Array) -> Kinks:
        (at, lowest, highest), conditions = np.zeros((3, terms.count)), terms.conditions
        own, sense = slice(len(conditions)), conditions.sense
        finest = finest_terms(problem, conditions.rows.only(~conditions.rows.is_constant))
        finest = np.where(np.isfinite(finest), finest, 1.0)
        finest[(terms.variables[own] @ refined > 0) & (sense != Sense.UNEQUAL)] *= _OFF_GRID
        at[own] = np.where(sense == Sense.BELOW, -finest, 0.0)
        lowest[own] = np.where(sense == Sense.EQUAL, -np.inf, 0.0)
        highest[own] = np.where(sense <= Sense.BELOW, np.inf, 0.0)
        for atoms in terms.atoms:
            if isinstance(atoms.curve, Polyline) and not isinstance(atoms.curve, Tabulated):
                _, breaks, slopes = atoms.curve.outline(atoms.parameters)
                if breaks.shape[1] == 1:
                    own = slice(atoms.start, atoms.start + len(breaks))
                    at[own], (lowest[own], highest[own]) = breaks[:, 0], slopes.T * atoms.factor
        return Kinks(at, lowest, highest, finest)


def relaxed_duals(problem: Problem) -> Array:
    """Each condition's dual in the relaxation of a small piecewise linear problem, or else zeros."""
    conditions, duals = problem.conditions, np.zeros(len(problem.conditions))
    parts = [problem.objective, conditions.rows, *(arg for node in problem.nodes for arg in node.args)]
    is_linear = all(each.degree == 1 for each in parts) and not problem.pairwise
    is_linear &= all(type(node.curve) in (Polyline, Extremum) for node in problem.nodes)
    size = sum(len(each.coef) for each in parts[1:])
    if is_linear and size <= _MAX_RELAXED and (conditions.sense <= Sense.BELOW).all():
        milp = Milp.of(problem)
        answer = optimise(milp, relaxed=True, simplex_iteration_limit=_MAX_PIVOTS)
        if answer.status is Status.OPTIMAL and answer.duals is not None:
            stated = milp.condition != HELPER
            duals[milp.condition[stated]] = -answer.duals[stated]
    return duals

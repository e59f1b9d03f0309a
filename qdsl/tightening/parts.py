"""Independent parts of a problem. Each has an optimum, and so a duality gap, of its own."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, any_by
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role

NONLINEAR = 0  # one part for all that need helpers in a linear program, whose objectives it cannot tell apart


class Parts(NamedTuple):
    """No term of the objective and no condition mentions two parts."""

    of_symbol: Array
    of_condition: Array
    total: int

    @staticmethod
    def of(problem: Problem) -> Parts:
        conditions, symbols = problem.conditions, problem.symbols
        components = Analysis(problem).components(conditions.rows.lengths > 0)
        needs_helper = (
            _curved(conditions.rows, problem) | (conditions.sense == Sense.UNEQUAL)[conditions.rows.row]
        )
        curved = problem.beneath(
            problem.objective.only(_curved(problem.objective, problem)), conditions.rows.only(needs_helper)
        )
        for block in problem.pairwise:
            curved[block.ids] = True
        labels = np.concatenate(components)
        is_nonlinear = any_by(
            components.of_variable[curved & (symbols.is_number | (symbols.role == Role.ATOM))], len(labels)
        )
        labels = np.append(NONLINEAR, np.where(is_nonlinear[labels], NONLINEAR, labels + 1))
        distinct, parts = np.unique(labels, return_inverse=True)
        return Parts(parts[1 : len(symbols) + 1], parts[len(symbols) + 1 :], len(distinct))


def _curved(rows: Rows, problem: Problem) -> Array:
    """The monomials that are products or atoms."""
    return np.asarray(rows.ids[1:].any(axis=0) | (problem.symbols.role[rows.ids[0]] == Role.ATOM))

"""The errors for a condition that can never hold."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, subscript
from qdsl.ir.grids import NEARLY, spacing
from qdsl.ir.origins import LOGIC, titles_of
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows


class OffGridError(QdslError):
    """An equality that another grid might meet."""


def condition_name(problem: Problem, row: int) -> str:
    origin = problem.origins[int(problem.conditions.origin[row])]
    return titles_of(problem.origins).shown(origin.label) + subscript(
        int(problem.conditions.element[row]), origin.shape
    )


def reals_beneath(problem: Problem, rows: Rows) -> Array:
    """The symbols of the ``Real``s that the rows read."""
    return problem.catalog.reals(np.flatnonzero(problem.beneath(rows) & problem.symbols.is_number))


def owners(problem: Problem, ids: Array) -> str:
    """The names under which these symbols were declared."""
    return ", ".join(repr(each.name) for each in problem.catalog.declarations_of(ids))


def impossible(problem: Problem, row: int, lower: float, upper: float) -> QdslError:
    """``lower…upper`` is the range of the row, which the message splits as the user wrote it."""
    relation = (problem.origins[problem.conditions.origin[row]].detail or {})["relation"]
    if relation == LOGIC:
        return QdslError(
            f"the constraint {condition_name(problem, row)!r} can never hold, within the variables' bounds"
        )
    sign, constant = -1 if relation[0] == ">" else 1, problem.conditions.rows.constants()[row]
    least, most = sorted(sign * (end - constant) + 0.0 for end in (lower, upper))
    return QdslError(
        f"the constraint {condition_name(problem, row)!r} can never hold: its terms range over "
        f"{least:g}…{most:g}, and must be {relation} {-sign * constant + 0.0:g}"
    )


def off_the_grid(problem: Problem, row: int, step: float) -> OffGridError:
    """For an equality whose target lies between the values that its terms can take."""
    message = (
        f"no grid point satisfies the constraint {condition_name(problem, row)!r}: its terms move in "
        f"steps of {step:.6g}, and none lands on the target"
    )
    rows, catalog, symbols = problem.conditions.rows.take(np.array([row])), problem.catalog, problem.symbols
    reals = reals_beneath(problem, rows)
    if len(reals) and not problem.beneath(rows)[catalog.starts[-1] :].any():
        now = int(symbols.steps[reals].max())
        for count in sorted(
            range(max(1, now - 500), now + 500), key=lambda n: abs(n - now) * (1 + 9 * (n > now))
        ):
            steps = symbols.steps.copy()
            steps[reals] = count
            indexed = replace(symbols, steps=steps).to_index(rows)
            target = (indexed.constants() / spacing(indexed))[0]
            if abs(target - np.rint(target)) <= NEARLY:
                return OffGridError(f"{message}. Declare {owners(problem, reals):.200} with steps={count}")
    return OffGridError(f"{message}. Write it as a pair of inequalities with some room between them")


def contradicted(problem: Problem, row: int) -> QdslError:
    return QdslError(
        f"the model is infeasible: the constraint {condition_name(problem, row)!r} cannot hold, given the "
        "variables' grids and the other constraints"
    )

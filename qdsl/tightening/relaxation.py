"""Lower bounds from the linear relaxation. HiGHS only proposes duals: any would do, and we add them up."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qdsl.errors import QdslError, SizeError, term_limit
from qdsl.ir.arrays import Array, row_of, sum_by
from qdsl.ir.problem import Problem
from qdsl.targets.cuts import with_tolerances
from qdsl.targets.linearisation import HELPER
from qdsl.targets.milp import Milp, Status, optimise
from qdsl.tightening.parts import NONLINEAR, Parts

MAX_PRODUCTS = 50_000  # past this the relaxation is slow, and its bound seldom of use

_TOO_LARGE = f"the linear relaxation would need over {MAX_PRODUCTS:,} products"
_MAX_SECONDS = 20.0
_SPARE_TERMS = 64  # for the rounding that went into the program's own numbers


class NoBound(Exception):
    """Why the relaxation was not solved."""


class Incumbent(NamedTuple):
    """A feasible point, with a grid index for each symbol."""

    point: Array
    objective: float

    @staticmethod
    def at(problem: Problem, point: Array) -> Incumbent | None:
        ids = np.flatnonzero(problem.symbols.is_number)
        values = problem.values_at(ids, point[ids, None])
        return (
            None
            if problem.broken(values).any()
            else Incumbent(point, float(problem.evaluate_objective(values)[0]))
        )


class Bound(NamedTuple):
    """In each part, the objective plus ``duals`` · residuals is at most ``gaps`` below the incumbent's.

    A column that is k steps from its cheaper end adds k times the size of its reduced cost to that.
    """

    duals: Array  # positive on a row's upper limit
    reduced_costs: Array
    gaps: Array


@dataclass(frozen=True, eq=False)
class Relaxation:
    milp: Milp
    parts: Parts
    incumbent: Incumbent

    @staticmethod
    def of(problem: Problem, parts: Parts, incumbent: Incumbent) -> Relaxation:
        """The limits are widened by the conditions' tolerances."""
        products = np.count_nonzero(problem.objective.ids[1:]) + sum(each.terms for each in problem.pairwise)
        if products > MAX_PRODUCTS:
            raise NoBound(_TOO_LARGE)
        try:
            with term_limit(4 * MAX_PRODUCTS):
                milp = Milp.of(problem)
        except QdslError as error:
            raise NoBound(_TOO_LARGE if isinstance(error, SizeError) else str(error)) from None
        return Relaxation(with_tolerances(milp, problem), parts, incumbent)

    @cached_property
    def part_of_row(self) -> Array:
        condition = self.milp.condition
        return np.where(condition == HELPER, NONLINEAR, np.append(self.parts.of_condition, 0)[condition])

    @cached_property
    def part_of_column(self) -> Array:
        helpers = len(self.milp.cost) - len(self.milp.numbers)
        return np.pad(self.parts.of_symbol[self.milp.numbers], (0, helpers), constant_values=NONLINEAR)

    def solved(self, deadline: float) -> Bound:
        if (left := min(deadline - time.monotonic(), _MAX_SECONDS)) <= 0:
            raise NoBound("time ran out")
        answer = optimise(self.milp, relaxed=True, time_limit=left)
        if answer.status is not Status.OPTIMAL or answer.duals is None or not np.isfinite(answer.duals).all():
            raise NoBound(f"HiGHS did not solve the linear relaxation in {left:.3g} s")
        return self.bound(-answer.duals)

    def bound(self, duals: Array) -> Bound:
        """Each gap is raised by the most that float64 can have lost in adding it up."""
        milp, row, column, count = self.milp, self.part_of_row, self.part_of_column, self.parts.total
        duals, limit = milp.priced(duals)
        reduced = milp.cost + duals @ milp.matrix
        lowest = np.minimum(reduced * milp.lower, reduced * milp.upper)

        attained = np.zeros(len(column))
        attained[: len(milp.numbers)] = milp.cost[: len(milp.numbers)] * self.incumbent.point[milp.numbers]
        objectives = sum_by(column, attained * (column != NONLINEAR), count)
        reach = np.maximum(np.abs(milp.lower), np.abs(milp.upper))
        mass = sum_by(column, (np.abs(milp.cost) + np.abs(duals) @ abs(milp.matrix)) * reach, count)
        mass += sum_by(row, np.abs(duals * limit), count)
        terms = np.bincount(np.append(column, row[row_of(milp.matrix)]), minlength=count) + _SPARE_TERMS
        if (column == NONLINEAR).any():
            objectives[NONLINEAR] = self.incumbent.objective - milp.offset - objectives.sum()
            mass[NONLINEAR] = mass.sum() + abs(self.incumbent.objective) + abs(milp.offset)
            terms[NONLINEAR] = terms.sum()
        gaps = objectives - sum_by(column, lowest, count) + sum_by(row, duals * limit, count)
        return Bound(duals, reduced, np.maximum(gaps, 0.0) + np.finfo(float).eps * terms * mass)

"""One problem for HiGHS, whose every point is judged again by the exact test.

HiGHS gets a relaxation, so its bound holds. A point that is not what it claims is cut off, and it runs again.
"""

from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array, sum_by
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import common_step
from qdsl.ir.origins import titles_of
from qdsl.ir.problem import Problem
from qdsl.ir.rows import ROUNDING
from qdsl.targets import cuts
from qdsl.targets.milp import Answer, Milp, Status, optimise
from qdsl.targets.waiting import ends_within, in_thread
from qdsl.weights.rounding import resolution

CAVEAT = "the file may not hold the problem as it was written"

_MAX_PRODUCTS = 1_000_000  # each costs HiGHS a column, a row or two, and some kilobytes
_MAX_ROUNDS = 50
_LONG, _NODES = 256, 200  # steps past the default grid's, and the effort that a start is worth
_MAX_COST = 2.0**36
_TOLERANCE = 1e-6  # HiGHS's, on rows, whole numbers and the objective


@dataclass(eq=False)
class Proof:
    """``bound`` reaches ``least`` only with a proof, and otherwise ``shortfall`` says why it did not."""

    problem: Problem
    deadline: float
    seed: int = 0
    best: Array | None = None
    least: float = math.inf
    bound: float = -math.inf
    shortfall: str = ""
    interrupted: bool = False

    def __post_init__(self) -> None:
        self.numbers = np.flatnonzero(self.problem.symbols.is_number)
        self.in_digits: set[int] = set()

    def offer(self, point: Array) -> Array:
        """Keep a point if it is the best so far, and say which conditions it breaks."""
        values = self.problem.values_at(self.numbers, point[:, None])
        objective = float(self.problem.evaluate_objective(values)[0])
        broken = self.problem.broken(values)[:, 0]
        if objective < self.least and not broken.any():
            self.best, self.least = point, objective
        return broken

    def _build(self) -> tuple[Milp, Milp, float]:
        """The program, the same with room for HiGHS's tolerances, and the objective's resolution."""
        exact = cuts.with_tolerances(Milp.of(self.problem), self.problem)
        return exact, cuts.loosened(exact, cuts.clearance(exact)), resolution(self.problem) or math.inf

    def run(self) -> None:
        if not ends_within(building := in_thread(self._build), self.deadline - time.monotonic()):
            self.shortfall = "time_limit ran out while the model was being written for HiGHS"
            return
        self.milp, milp, tie = building.result()
        numbers, largest = self.numbers, np.abs(milp.cost).max(initial=0.0)
        unit = max(min(tie, largest), largest / _MAX_COST) or 1.0
        reach = np.abs(milp.cost) @ np.maximum(-milp.lower, milp.upper) + abs(milp.offset)
        # How far its bound may be off: by its tolerances on the objective and on a helper, and by rounding.
        helpers = np.abs(milp.cost[~milp.integer]).max(initial=0.0)
        margin = _TOLERANCE * (10 * min(unit, largest) + helpers) + ROUNDING * reach
        settings: dict[str, Any] = {"mip_rel_gap": 0.0, "mip_abs_gap": 0.0, "random_seed": self.seed % 2**31}
        if relaxed := self._start_off_the_grids(milp, unit, settings):
            if relaxed.status is Status.INTERRUPTED:
                self.interrupted, self.shortfall = True, relaxed.status.value
                return
            if relaxed.status is Status.OPTIMAL and abs(self.least - relaxed.bound) + margin < tie:
                self.bound = self.least
                return
        for made in range(_MAX_ROUNDS):
            left = self.deadline - time.monotonic()
            answer = optimise(milp, time_limit=left, unit=unit, start=self.best, **settings)
            broken = np.zeros(0, dtype=bool)
            if answer.x is not None:
                point = np.rint(answer.x.clip(milp.lower, milp.upper)[: len(numbers)]).astype(np.int64)
                broken = self.offer(point)
            if (self.bound if made else answer.bound - margin) > self.least + tie:
                self.bound, self.shortfall = -math.inf, "a feasible point refutes HiGHS's bound"
                return
            # The points that were cut off are infeasible, or no better than the best.
            self.bound = max(self.bound, min(_raised(answer.bound - margin, milp), self.least))
            # Squares can differ by less than a tie, so one counts only after a finished search.
            if self.bound == self.least or (
                answer.status is Status.OPTIMAL and self.least - self.bound < tie
            ):
                self.bound = self.least
                return
            if answer.status is not Status.OPTIMAL:
                self.interrupted, self.shortfall = answer.status is Status.INTERRUPTED, answer.status.value
                if answer.status is Status.STOPPED and time.monotonic() >= self.deadline:
                    self.shortfall = "HiGHS had no proof within time_limit"
                return
            milp = self._cut(milp, point, broken)
            # On data this fine its presolve loses feasible points, as it does with tighter tolerances.
            settings["presolve"] = "off"
        cause = "the data are too fine for HiGHS"
        if any(isinstance(node.curve, Polyline) and node.curve.error for node in self.problem.nodes):
            cause = "HiGHS knows a Function only to within its tolerance"
        self.shortfall = f"{cause}, even after {_MAX_ROUNDS} cuts"

    def _start_off_the_grids(self, milp: Milp, unit: float, settings: dict[str, Any]) -> Answer | None:
        """HiGHS is slow on long grids. So it first solves the relaxation without them, for a start."""
        count, is_long = len(self.numbers), np.zeros(len(milp.cost), dtype=bool)
        is_long[:count] = np.isin(self.numbers, self.problem.catalog.reals(self.numbers))
        is_long &= milp.upper >= _LONG
        if not is_long.any() or not (is_held := milp.integer & ~is_long).any():
            return None

        def attempt(program: Milp) -> Answer:
            share = (self.deadline - time.monotonic()) / 3
            answer = optimise(program, time_limit=share, unit=unit, mip_max_nodes=_NODES, **settings)
            if answer.x is not None:
                self.offer(np.rint(answer.x.clip(milp.lower, milp.upper)[:count]).astype(np.int64))
            return answer

        relaxed = attempt(replace(milp, integer=is_held))
        if relaxed.x is None or relaxed.status is Status.INTERRUPTED:
            return relaxed
        lower, upper = (np.where(is_held, np.rint(relaxed.x), end) for end in (milp.lower, milp.upper))
        held = attempt(replace(milp, lower=lower, upper=upper))
        return held if held.status is Status.INTERRUPTED else relaxed

    def _cut(self, milp: Milp, point: Array, broken: Array) -> Milp:
        """Without the point, and as many others with its fault as can be had."""
        exact, before = self.milp, milp
        for at in set(np.flatnonzero(np.append(broken, False)[exact.condition]).tolist()) - self.in_digits:
            row = exact.matrix[[at]]
            if row.nnz and exact.integer[row.indices].all():
                self.in_digits.add(at)
                for sign, limit in ((1, exact.row_upper[at]), (-1, exact.row_lower[at])):
                    milp = cuts.with_digits(milp, sign * row, sign * limit) if np.isfinite(limit) else milp
        if milp is not before:
            return milp
        failing = self.problem.conditions.rows.take(np.flatnonzero(broken)[:1])
        columns = np.flatnonzero(self.problem.beneath(failing)[exact.numbers] | ~broken.any())
        return cuts.excluding(milp, columns, point[columns])


def _raised(bound: float, milp: Milp) -> float:
    """To the next value that the objective can take, where those are whole steps apart."""
    costs = milp.cost[milp.cost != 0]
    (step,) = common_step(np.zeros(len(costs), dtype=np.intp), costs, 1)
    if milp.cost[~milp.integer].any() or not step > 0:
        return bound
    return float(milp.offset + step * np.ceil((bound - milp.offset) / step))


def check_products(problem: Problem) -> None:
    counts = np.zeros(len(problem.origins))
    parts = [(problem.objective, np.arange(problem.objective.count))]
    parts += [(problem.conditions.rows, problem.conditions.origin)]
    parts += [(arg, node.uses.origin) for node in problem.nodes for arg in node.args]
    for rows, origin in parts:
        counts += sum_by(origin[rows.row], np.count_nonzero(rows.ids[1:], axis=0), len(counts))
    for block in problem.pairwise:
        counts[block.origin] += len(block.ids) * np.count_nonzero(block.matrix) / 2
    if counts.sum() > _MAX_PRODUCTS:
        title = titles_of(problem.origins).shown(problem.origins[counts.argmax()].label)
        raise SizeError(
            f"HiGHS takes only linear models, and {title!r} has "
            f"{int(counts.max()):,} products to linearise, where the limit in all is {_MAX_PRODUCTS:,}: "
            "use the built-in solver"
        )

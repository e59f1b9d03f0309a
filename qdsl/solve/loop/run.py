"""The loop itself: ask, call, hear, and keep the best."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from qdsl.errors import term_limit
from qdsl.ir.arrays import Array
from qdsl.ir.problem import Sense
from qdsl.reductions.exclusion import excluding
from qdsl.reductions.forcing import force
from qdsl.results.result import Result
from qdsl.results.success import Trials
from qdsl.results.violations import Violations
from qdsl.solve.budget import Answer, Budget
from qdsl.solve.loop.archive import Archive
from qdsl.solve.loop.delivery import Delivery
from qdsl.solve.loop.portfolio import Portfolio
from qdsl.solve.loop.refinement import refinable
from qdsl.solve.loop.space import Space
from qdsl.solve.loop.walk import Question, Walk
from qdsl.solve.options import CHOICE, LOOP, Loop, Options
from qdsl.solve.parameters import Parameters
from qdsl.targets.qubo.compiled import Compiled

_AT_ONCE = 4  # calls, with an executor. Not its own width, which would change a seeded run.
_ON_GRID = 0.4  # share of the calls before reals in equations are refined
_MAX_JUDGED = 1_000  # samples of one call
_MAX_VALUES = 10**7  # of all those samples together


class Run:
    """``model`` is what the result is given in, and ``searched`` the same or the model as it was written.

    It looks for ``wanted`` solutions, and keeps away from the feasible ones that are ``avoided``: a row of
    the written variables' grid indices for each.
    """

    def __init__(self, model: Compiled, loop: Loop, wanted: int = 1, avoided: Array | None = None) -> None:
        self.model, self.loop, self.wanted, self.started = model, loop, wanted, time.time()
        self.searched = searched = model.written if loop.refine else model
        problem = searched.centred
        if avoided is not None:
            index = model.tightening.forward(model.layout, avoided.T).T if model.tightening else avoided
            problem = excluding(problem, model.layout.variables, index)
        refined, self.unrefined = np.zeros(len(problem.symbols), dtype=bool), ""
        if loop.refine:
            refined, self.unrefined = refinable(searched.problem, searched.centred)
        with term_limit(model.max_terms):
            self.reduced = force(problem)
            self.space = Space(self.reduced.problem, refined)
        self.archive, self.violations = Archive(self.space.size, wanted), Violations(model.written)

    def solve(self, sampler: Any, options: Options, start: Array | None, arguments: dict[str, Any]) -> Result:
        """``start`` has the bits of one sample."""
        space, point = self.space, self._point(start)
        delivery = Delivery(sampler, self.loop, max(space.sites.shape[1], 1), arguments)
        Parameters(delivery.sampler).check(arguments, LOOP + CHOICE)
        with Budget("solve", delivery.sampler, self.loop.calls, options, arguments, self.started) as budget:
            if self.unrefined:
                budget.unmet["refine"] = self.unrefined
            if start is not None or not len(space.variables):
                self.archive.add(space.judged(point[None]), np.ones(1))
            if len(space.variables):
                self._search(point, delivery, budget)
        points, occurrences = self.archive.kept()
        index = self._written_index(points)
        bits = self.model.encode(np.rint(index).astype(np.int64), nearest=True)
        refined = index if self.loop.refine else None
        return Result(
            self.model,
            bits,
            occurrences,
            budget.info,
            refined=refined,
            history=budget.history,
            violations=self.violations.shares,
            trials=Trials(obstacle="each call of the loop builds on those before it"),
        )

    def _search(self, start: Array, delivery: Delivery, budget: Budget) -> None:
        space, conditions = self.space, self.space.problem.conditions
        is_equation = np.isin(conditions.sense, (Sense.EQUAL, Sense.PENALTY))[conditions.rows.row]
        if (space.problem.beneath(conditions.rows.only(is_equation)) & space.refined).any():
            # Compiling saw that the grid can meet these. A finer one is harder to hit.
            grid = Portfolio(
                Space(space.problem, np.zeros_like(space.refined)), start, delivery.limits, budget.rng
            )
            self._call(grid, delivery, budget, _ON_GRID)
            start = grid.best
        self._call(Portfolio(space, start, delivery.limits, budget.rng), delivery, budget, np.inf)

    def _call(self, portfolio: Portfolio, delivery: Delivery, budget: Budget, share: float) -> None:
        """Until there is a solution and ``share`` of the budget is spent. With no objective, any will do."""
        while budget.left and (np.isnan(budget.best) or not (self._has_enough() or budget.spent > share)):
            asked = portfolio.ask(min(budget.left, _AT_ONCE if budget.executor else 1))
            bqms = [delivery.bqm(question.qubo, budget.rng) for _, question in asked]
            for position, answer in budget.sample(bqms, delivery.arguments):
                self._hear(portfolio, *asked[position], answer, budget)
                if delivery.clique:
                    delivery.clique.learn(answer)

    def _has_enough(self) -> bool:
        return self.space.is_flat and self.archive.feasible >= self.wanted

    def _hear(
        self, portfolio: Portfolio, walk: Walk, question: Question, answer: Answer, budget: Budget
    ) -> None:
        most = int(np.clip(_MAX_VALUES // self.space.size, 10, _MAX_JUDGED))
        if len(answer.bits) > most:
            lowest = np.argsort(question.qubo.energies(answer.bits), kind="stable")[:most]
            answer = answer._replace(bits=answer.bits[lowest], occurrences=answer.occurrences[lowest])
        if not len(answer.bits):
            budget.record(walk.name, answer, np.zeros(0, dtype=bool), np.zeros(0))
            return
        found = portfolio.hear(walk, question, answer.bits)
        self.archive.add(found, answer.occurrences)
        faulty = found.faults > 0
        self.violations.samples += int(answer.occurrences[~faulty].sum())
        if faulty.any():
            self.violations.add(self._written_index(found.points[faulty]), answer.occurrences[faulty])
        budget.record(walk.name, answer, ~faulty, found.objectives)

    def _point(self, bits: Array | None) -> Array:
        if bits is None:
            return self.space.trivial_point()
        model, point = self.model, np.zeros(self.space.size)
        index = model.decode(bits[None])[0] if self.loop.refine else model.layout.decode(bits[None])[0]
        point[self.searched.layout.variables] = index[:, 0]
        return self.space.admitted(self.reduced.forward(point))

    def _written_index(self, points: Array) -> Array:
        """A row for each variable of the model as it was written."""
        searched = self.searched
        index = self.reduced.back(points)[:, searched.layout.variables].T
        return (
            searched.tightening.back(searched.layout, index.astype(np.int64))
            if searched.tightening
            else index
        )

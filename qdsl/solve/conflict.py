"""Conditions that cannot hold together, none of them spare. An element of logic counts as one."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from qdsl.errors import InfeasibleError, QdslError, term_limit
from qdsl.ir.arrays import Array, max_by, row_of
from qdsl.ir.problem import Conditions, Problem
from qdsl.ir.rows import Rows
from qdsl.reductions.infeasibility import owners, reals_beneath
from qdsl.results.violations import elements_by_label
from qdsl.solve.enumeration import enumerate_best
from qdsl.solve.options import Options
from qdsl.solve.proof import CAVEAT, Proof, check_products
from qdsl.targets.cuts import with_tolerances
from qdsl.targets.linearisation import HELPER
from qdsl.targets.milp import Milp, optimise
from qdsl.targets.qubo.compiled import Compiled

_SHOWN = 8
_MANY = 32  # elements, which are worth a second's search for a point that shows several to be needed
_NEARING = 1.0
_MAX_MOVED = 32  # variables of one condition
_ENUMERATING = 0.02  # seconds: about one call of HiGHS


class _Undecided(Exception):
    """Why it is not known whether some conditions can hold."""


def find_conflict(written: Compiled, time_limit: Any) -> dict[str, list[Any]] | None:
    """What ``Model.conflict`` returns."""
    seconds = Options.checked(None, None, time_limit, None, None, 0).time_limit or math.inf
    deadline = time.monotonic() + seconds
    written.require_bound()
    if written.problem.caveats:
        raise QdslError(f"cannot tell whether any assignment is feasible: {CAVEAT}")
    search, question = _Conflict(written.centred, deadline), "whether any assignment is feasible"
    try:
        with term_limit(written.max_terms):
            if search.witness(search.kept) is not None:
                return None
            question = "which conditions are spare, though no assignment is feasible"
            search.shrink()
    except _Undecided as error:
        raise QdslError(f"cannot tell {question}: {error}") from None
    return elements_by_label(written.program.labels, search.conditions(search.kept))


def infeasible(written: Compiled, deadline: float) -> InfeasibleError:
    """For a model that is known to be. It names spare conditions too, if time runs out."""
    problem, labels, search = written.centred, written.program.labels, _Conflict(written.centred, deadline)
    hint = ""
    try:
        search.shrink()
    except (_Undecided, KeyboardInterrupt):
        hint = ". Some may be spare: model.conflict() takes the time to tell"
    kept = search.conditions(search.kept)
    names = list(dict.fromkeys(map(labels.describe, kept.origin, kept.element)))
    listed = ", ".join(repr(labels.titles.shown(name)) for name in names[:_SHOWN])
    listed += f" and {len(names) - _SHOWN:,} more" * (len(names) > _SHOWN)
    message = f"no assignment is feasible: {listed} cannot {'all ' * (len(names) > 1)}hold"
    if len(reals := reals_beneath(problem, kept.rows)):
        message += f" on the grid of {owners(problem, reals):.200}, though they may with other steps="
    return InfeasibleError(message + hint)


def _proved(problem: Problem, deadline: float) -> Proof:
    check_products(problem)
    proof = Proof(problem, deadline)
    proof.run()
    if proof.interrupted:
        raise KeyboardInterrupt
    return proof


class _Conflict:
    """Masks are over the elements. Those ``kept`` conflict, and would not without one that is ``needed``."""

    def __init__(self, problem: Problem, deadline: float) -> None:
        self.problem = replace(problem, objective=Rows.zeros(problem.objective.count), pairwise=())
        self.deadline, self.ids = deadline, np.flatnonzero(problem.symbols.is_number)
        places = np.stack([problem.conditions.origin, problem.conditions.element])
        elements, self.element = np.unique(places, axis=1, return_inverse=True)
        self.element = self.element.ravel()
        self.kept = np.ones(elements.shape[1], dtype=bool)
        self.needed = np.zeros(elements.shape[1], dtype=bool)

    def conditions(self, chosen: Array) -> Conditions:
        return self.problem.conditions.take(chosen[self.element])

    def _under(self, chosen: Array) -> Problem:
        return replace(self.problem, conditions=self.conditions(chosen)).pruned()

    def witness(self, chosen: Array) -> Array | None:
        """Grid indices at which these hold, or None if there are none."""
        if time.monotonic() > self.deadline:
            raise _Undecided("time_limit ran out")
        problem = self._under(chosen)
        if (points := enumerate_best(problem, 1, _ENUMERATING)) is not None:
            index = points[0, self.ids]
            return None if problem.broken(problem.values_at(self.ids, index[:, None])).any() else index
        proof = _proved(problem, self.deadline)
        if proof.best is None and proof.bound < math.inf:
            raise _Undecided(proof.shortfall)
        return proof.best

    def shrink(self) -> None:
        """Leave out runs of elements, which grow while the others still conflict and shrink where not."""
        suspects = self._suspects()
        if suspects.any() and not suspects.all() and self.witness(suspects) is None:
            self.kept = suspects
        length, may_help = len(self.kept), True
        while len(waiting := self._waiting()):
            length = min(length, (len(waiting) + 1) // 2)
            others = self.kept.copy()
            others[waiting[-length:]] = False
            if (index := self.witness(others)) is None:
                self.kept, length = others, 2 * length
            else:
                self._learn(index)
                if length == 1 and may_help and (before := self._waiting().size) > _MANY:
                    self._learn(self._nearest(others, index))
                    may_help = self._waiting().size < before
                length = (length + 1) // 2

    def _waiting(self) -> Array:
        return np.flatnonzero(self.kept & ~self.needed)

    def _nearest(self, others: Array, index: Array) -> Array:
        """A point at which the one element left out fails by less, so that one variable may mend it."""
        rows = self.conditions(self.kept & ~others).rows
        values = self.problem.values_at(self.ids, index[:, None])
        miss = rows * np.sign(rows.evaluate(values)[:, 0])
        objective = miss.into(np.zeros(rows.count, dtype=np.intp), self.problem.objective.count)
        problem = replace(self.problem, objective=objective, conditions=self.conditions(others)).pruned()
        best = _proved(problem, min(self.deadline, time.monotonic() + _NEARING)).best
        return index if best is None else best

    def _suspects(self) -> Array:
        """Those whose rows prove that the linear relaxation is infeasible, if it is.

        They are the rows that bind when all may miss by one amount, and that amount is least.
        """
        suspects = np.zeros_like(self.kept)
        try:
            check_products(self.problem)
            milp = with_tolerances(Milp.of(self.problem.pruned()), self.problem)
        except QdslError:  # it was enumerated
            return suspects
        matrix = sparse.vstack([milp.matrix, -milp.matrix], "csr")
        limit = np.append(milp.row_upper, -milp.row_lower)
        rows = np.flatnonzero(np.isfinite(limit))
        matrix, condition = matrix[rows], np.tile(milp.condition, 2)[rows]
        miss = max_by(row_of(matrix), np.abs(matrix.data), len(rows)) * (condition != HELPER)
        elastic = replace(
            milp,
            cost=np.append(0 * milp.cost, 1.0),
            matrix=sparse.hstack([matrix, sparse.csr_array(-miss[:, None])], "csr"),
            row_lower=np.full(len(rows), -np.inf),
            row_upper=limit[rows],
            lower=np.append(milp.lower, 0.0),
            upper=np.append(milp.upper, np.inf),
            integer=np.append(milp.integer, False),
        )
        answer = optimise(elastic, relaxed=True, time_limit=(self.deadline - time.monotonic()) / 2)
        if answer.duals is not None and answer.bound > 0:
            suspects[self.element[condition[(answer.duals != 0) & (condition != HELPER)]]] = True
        return suspects

    def _learn(self, index: Array) -> None:
        """An element is needed if a point breaks it alone. Mending that one often breaks just one other."""
        problem, element = self._under(self.kept), self.element[self.kept[self.element]]
        count = len(element)
        tally = sparse.csr_array((np.ones(count), (element, np.arange(count))), (len(self.kept), count))
        waiting = [start := index[:, None]]
        while waiting and time.monotonic() < self.deadline:
            points = waiting.pop()
            broken = tally @ problem.broken(problem.values_at(self.ids, points)) > 0
            for column in np.flatnonzero(broken.sum(axis=0) == 1):
                if not self.needed[alone := broken[:, column].argmax()] or points is start:
                    self.needed[alone] = True
                    rows = problem.conditions.rows.take(np.flatnonzero(element == alone))
                    waiting.append(self._mended(problem, rows, points[:, column]))

    def _mended(self, problem: Problem, rows: Rows, index: Array) -> Array:
        """Points that differ in one variable: by a step, or by as many as would bring a row to 0."""
        moved = np.flatnonzero(problem.beneath(rows)[self.ids])[:_MAX_MOVED]
        steps = problem.symbols.steps[self.ids, None]
        changes = np.zeros((len(index), len(moved)), dtype=np.int64)
        changes[moved, np.arange(len(moved))] = 1
        near = np.clip(index[:, None] + np.hstack([changes, -changes]), 0, steps)
        residuals = rows.evaluate(problem.values_at(self.ids, np.column_stack([index, near])))
        worst = residuals[np.abs(residuals[:, 0]).argmax()]
        slope = worst[0] - worst[1:]
        length = np.ceil(np.divide(worst[0], slope, out=np.zeros(len(slope)), where=slope != 0))
        far = np.clip(index[:, None] + (near - index[:, None]) * length, 0, steps).astype(np.int64)
        return np.hstack([near, far])

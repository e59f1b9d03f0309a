"""A problem as a dimod CQM, which can state constraints and products of two."""

from __future__ import annotations

from collections.abc import Hashable
from itertools import pairwise

import dimod
import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows
from qdsl.targets.base import Target
from qdsl.targets.labels import step_labels, unused
from qdsl.targets.linearisation import Linearisation
from qdsl.targets.qubo.compiled import Compiled

_FAR = 1000
_FORGIVEN = 1e5  # dimod forgives a millionth of a right-hand side, so a constant this far stays on the left


class Cqm(Target[dimod.CQM]):
    def _write(self, compiled: Compiled) -> dimod.CQM:
        form = _variables(compiled)
        objective, symbols, name_of = form.finish(), form.symbols, form.names.__getitem__

        def terms(ids: Array, coef: Array) -> list[tuple[Hashable, ...]]:
            monomials = zip(ids.T.tolist(), coef.tolist(), strict=True)
            return [(*map(name_of, filter(None, factors)), bias) for factors, bias in monomials]

        cqm = dimod.ConstrainedQuadraticModel()
        for symbol, name in form.names.items():
            if symbols.is_binary[symbol] or symbols.is_spin[symbol]:
                cqm.add_variable("SPIN" if symbols.is_spin[symbol] else "BINARY", name)
            else:
                lower, upper = symbols.lower[symbol], symbols.upper[symbol]
                cqm.add_variable("INTEGER", name, lower_bound=lower, upper_bound=upper)
        cqm.set_objective(terms(objective.ids, objective.coef))
        used: set[Hashable] = set()
        for rows, relation, names, _ in form.constraints:
            left_constant = rows.touching(np.abs(symbols.lower) >= _FORGIVEN)
            left = rows.only(~rows.is_constant | left_constant[rows.row])
            limits = np.where(left_constant, 0.0, 0.0 - rows.constants())
            starts = np.searchsorted(left.row, np.arange(rows.count + 1))
            for name, limit, (start, stop) in zip(names, limits, pairwise(starts), strict=True):
                own = terms(left.ids[:, start:stop], left.coef[start:stop])
                cqm.add_constraint_from_iterable(own, relation, limit, label=unused(name, used))
        _mark_discrete(cqm)
        return cqm


def _variables(compiled: Compiled) -> Linearisation:
    # dimod's own reals have no grid and cannot be multiplied, so a Real goes as its count of steps.
    problem, counted = compiled.centred, step_labels(compiled.centred)
    shift = compiled.shift[: len(problem.symbols)].copy()
    shift[list(counted)] = 0.0
    # A far integer goes as it was declared, unless its products would cancel: those take its steps.
    linked = np.flatnonzero((np.abs(shift) >= _FAR) & (shift.any() and _multiplied(problem)))
    offsets, shift[linked] = shift[linked], 0.0
    form = Linearisation(problem, np.fromiter(counted, np.int64), shift, compiled.program.labels, counted)
    if len(linked):
        names = [f"{form.names[symbol]}.step" for symbol in linked.tolist()]
        wholes = form.add(lambda: names, Interval(offsets, offsets + form.symbols.upper[linked]))
        for symbol, whole in zip(linked.tolist(), wholes.tolist(), strict=True):
            form.names[symbol], form.names[whole] = form.names[whole], form.names[symbol]
        form.require(Rows.of(wholes) - Rows.of(linked) - offsets, "==", lambda: names)
    return form


def _multiplied(problem: Problem) -> Array:
    """The symbols that are in a product, or in an atom."""
    rows = problem.objective, problem.conditions.rows
    products = [each.only(np.asarray(each.ids[1:].any(axis=0))) for each in rows]
    return problem.beneath(*products, *(arg for node in problem.nodes for arg in node.args))


def _mark_discrete(cqm: dimod.ConstrainedQuadraticModel) -> None:
    """The one-hot constraints, as far as they are disjoint: dimod lets a variable be in only one."""
    grouped: set[Hashable] = set()
    for label, constraint in cqm.constraints.items():
        if constraint.lhs.is_onehot() and grouped.isdisjoint(constraint.lhs.variables):
            grouped.update(constraint.lhs.variables)
            cqm.discrete.add(label)

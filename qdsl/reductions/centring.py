"""Restating an ill-conditioned problem so that nothing cancels when it is multiplied out.

It is kept as it was written. The passes get one in which variables far from 0 count from their lower bounds.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.analysis.conditioning import badly_scaled, is_badly_scaled, is_bracket
from qdsl.analysis.facts import Analysis
from qdsl.ir import tolerance
from qdsl.ir.arrays import Array, are_whole, sum_by, times
from qdsl.ir.curves import Discrete, Polyline
from qdsl.ir.discrete import Signum
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.problem import Node, Problem, Sense
from qdsl.ir.reading import summed_exactly, with_fractions_restored
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, is_far
from qdsl.reductions.base import Reduced
from qdsl.reductions.big_m import cut_big_m


def _with_fractions(problem: Problem) -> Problem:
    """With cut-off fractions restored in the conditions, the indicators, and the atoms that they read."""
    conditions, nodes = problem.conditions, list(problem.nodes)
    signs = [Rows.of(node.uses.ids) for node in nodes if isinstance(node.curve, Signum)]
    if not len(conditions) and not signs:
        return problem
    read = problem.beneath(conditions.rows, *signs) if nodes else np.zeros(0)
    for position, node in enumerate(nodes):
        if read[node.uses.ids].any():
            nodes[position] = replace(node, args=tuple(map(with_fractions_restored, node.args)))
    if (rows := with_fractions_restored(conditions.rows)) is conditions.rows and not nodes:
        return problem
    return replace(problem, nodes=tuple(nodes), conditions=replace(conditions, rows=rows))


def added_up(written: Problem) -> Problem:
    """Simplified, unless it is ill-conditioned: then only ``centre`` may add its terms."""
    if Analysis(written).ill_conditioned:
        return written.pruned()
    written = _with_fractions(written)
    problem, symbols = written.simplified(), written.symbols
    rows = problem.conditions.rows
    if not is_badly_scaled(rows, symbols) and not _constants_cancel(written.conditions.rows):
        return problem
    # Cancellation left a small term, which centring will take at its word, now or after `fix`.
    terms = written.conditions.rows.folded(symbols.is_fixed, symbols.lower)
    rows, _ = summed_exactly(terms.without_powers(symbols.is_binary, symbols.is_spin))
    return replace(problem, conditions=replace(problem.conditions, rows=rows))


def _constants_cancel(rows: Rows) -> bool:
    """Whether fractions are added up to something that is no longer sure in its last ten bits."""
    if np.count_nonzero(rows.is_constant) <= 1 or are_whole((terms := rows.only(rows.is_constant)).coef):
        return False
    total = np.abs(terms.constants())
    return bool(((total > 0) & (sum_by(terms.row, np.abs(terms.coef), rows.count) > 2**10 * total)).any())


def centre(written: Problem, rounded: bool = False) -> Reduced:
    """Grid indices keep their meaning, so points need no map. ``rounded`` rows keep their tolerances."""
    if not Analysis(written).ill_conditioned:
        return Reduced(written, unresolved=tolerance.unresolved(written, written.conditions.rows))
    return _Centring(_shifted(_with_fractions(written))).run(rounded)


def cut_symbols(written: Problem) -> Array:
    """Those whose big-M ``centre`` cuts, which is sound only on their grids."""
    if not Analysis(written).ill_conditioned:
        return np.zeros(0, dtype=np.intp)
    centring = _Centring(_shifted(_with_fractions(written)))
    centring.run(rounded=False)
    return centring.cut


def _shifted(problem: Problem) -> Problem:
    """With far variables counted from their lower bounds, and no terms added up yet."""
    symbols = problem.symbols
    far = is_far(symbols.lower, symbols.upper) & symbols.is_number
    ids, origin = np.flatnonzero(far), np.zeros(1, dtype=np.int64)
    objective, kept = problem.objective, []
    for block in problem.pairwise:
        if far[block.ids].any():
            objective += (block.expanded() * block.factor).into(origin + block.origin, objective.count)
        else:
            kept.append(block)
    lower, upper = np.where(far, 0.0, symbols.lower), symbols.upper.copy()
    upper[ids] = _difference(upper[ids], symbols.lower[ids])
    moved = replace(
        problem, symbols=replace(symbols, lower=lower, upper=upper), objective=objective, pairwise=tuple(kept)
    )
    values = Rows.of(ids) + symbols.lower[ids]
    return moved.mapped(lambda rows: rows.folded(symbols.is_fixed, symbols.lower).substitute(ids, values))


def _difference(left: Array, right: Array) -> Array:
    return summed_exactly(Rows.constant(left) - right)[0].constants()


class _Centring:
    """Adds up each polynomial exactly, innermost first, and multiplies out the brackets that can be."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.box, size = problem, problem.ranges, len(problem.symbols)
        self.uncertainty = np.zeros(size)
        self.opened, self.contents = np.zeros(size, dtype=bool), Rows.zeros(size)
        self.multiplied, self.cut = np.zeros(size, dtype=bool), np.zeros(0, dtype=np.intp)
        for rows in (problem.objective, problem.conditions.rows, *(a for n in problem.nodes for a in n.args)):
            self.multiplied[rows.ids[:, np.count_nonzero(rows.ids, axis=0) > 1]] = True

    def run(self, rounded: bool) -> Reduced:
        conditions, symbols = self.problem.conditions, self.problem.symbols
        problem = replace(self.problem, nodes=tuple(map(self._node, self.problem.nodes)))
        objective, uncertainty = self._summed(problem.objective)

        terms, inherited = self._expanded(conditions.rows)
        ordered = (conditions.sense == Sense.AT_MOST) | (conditions.sense == Sense.BELOW)
        if (chosen := ordered & badly_scaled(terms, symbols, MAX_STEPS)).any():
            terms, self.cut = cut_big_m(problem, terms, chosen, inherited)
        rows, uncertain = summed_exactly(terms)
        conditions = replace(
            conditions, rows=rows, tolerance=conditions.tolerance if rounded else np.zeros(rows.count)
        )
        problem = replace(problem, objective=objective, conditions=conditions)
        problem = problem.mapped(symbols.simplify).pruned()
        misses = problem.noise.tolerances(rows) + inherited + uncertain.mass(self.box.magnitude)
        problem, error = problem.tolerating(misses), float(uncertainty.sum())
        return Reduced(problem, error=error, unresolved=tolerance.unresolved(problem, terms))

    def _expanded(self, rows: Rows) -> tuple[Rows, Array]:
        symbols, ids = self.problem.symbols, np.flatnonzero(self.opened)
        terms = rows.substitute(ids, self.contents.take(ids)).without_powers(
            symbols.is_binary, symbols.is_spin
        )
        return terms, rows.sensitivity(self.box, self.uncertainty)

    def _summed(self, rows: Rows) -> tuple[Rows, Array]:
        terms, inherited = self._expanded(rows)
        rows, uncertain = summed_exactly(terms)
        return rows, inherited + uncertain.mass(self.box.magnitude)

    def _node(self, node: Node) -> Node:
        node = self._about_first_breakpoint(node) if type(node.curve) is Polyline else node
        args, uncertainties = zip(*map(self._summed, node.args), strict=True)
        ids, symbols = node.uses.ids, self.problem.symbols
        slopes = node.curve.slopes([arg.bounds(self.box) for arg in args], node.uses.parameters)
        self.uncertainty[ids] = sum(
            times(slope.magnitude, each) for slope, each in zip(slopes, uncertainties, strict=True)
        )
        if isinstance(node.curve, Discrete):
            self.uncertainty[ids] = 0.0
        if is_bracket(node):
            # An atom or a very long range may be large about any point, so its products stay as they stand.
            large = (symbols.role == Role.ATOM) | (symbols.steps > MAX_STEPS)
            self.opened[ids] = ~(self.multiplied[ids] & args[0].touching(large))
            self.contents += args[0].into(ids, len(symbols))
        return replace(node, args=args)

    def _about_first_breakpoint(self, node: Node) -> Node:
        """ReLU(t, threshold=T) as ReLU(t − T), whose pieces have no large intercept."""
        (arg,), parameters = node.args, node.uses.parameters.copy()
        breaks, bounds = Polyline().outline(parameters)[1], arg.bounds(self.box)
        first = np.where(is_far(bounds.lower, bounds.upper), breaks[:, 0], 0.0)
        breaks[:] = _difference(breaks.ravel(), np.repeat(first, breaks.shape[1])).reshape(breaks.shape)
        return Node(node.curve, (arg - first,), replace(node.uses, parameters=parameters))

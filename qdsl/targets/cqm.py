"""A problem as a dimod CQM. It needs no weights, slacks or bits, since a CQM can state constraints.

Every variable is a whole number. A curve gets a binary for each breakpoint, which says that its argument
is past it, and a product of more than two variables gets an integer that a constraint ties to a pair.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

import dimod
import numpy as np

from qdsl.errors import QdslError, term_limit
from qdsl.ir.arrays import Array, first_true, is_whole
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Node, Problem, Sense
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.ir.tolerance import rounding
from qdsl.reductions.centring import is_bracket
from qdsl.targets.labels import step_labels, unused
from qdsl.targets.qubo.compiled import Compiled

_FAR = 1000


def to_cqm(compiled: Compiled) -> dimod.ConstrainedQuadraticModel:
    compiled.require_bound()
    with term_limit(compiled.max_terms):
        return _Export(compiled).run()


class _Export:
    def __init__(self, compiled: Compiled) -> None:
        self.problem, self.labels = compiled.centred, compiled.program.labels
        symbols, catalog = self.problem.symbols, self.problem.catalog
        declared, numbers = catalog.labels(), np.flatnonzero(symbols.is_number)
        self.taken: set[Hashable] = set(declared[1:])
        self.names = {symbol: declared[symbol] for symbol in numbers.tolist()}
        self.constraints: list[tuple[Rows, str, list[str]]] = []

        # dimod's own reals have no grid and cannot be multiplied, so a Real goes as its count of steps.
        steps = step_labels(self.problem)
        reals = np.fromiter(steps, np.int64)
        self.names |= steps
        self.taken.update(steps.values())

        # A far integer goes as it was declared, unless its products would cancel: those take its steps.
        shift = compiled.shift[: len(symbols)].copy()
        shift[reals] = 0.0
        linked = (
            np.flatnonzero((np.abs(shift) >= _FAR) & _multiplied(self.problem)) if shift.any() else reals[:0]
        )
        offsets, shift[linked] = shift[linked], 0.0
        moved = np.flatnonzero(shift)
        lines = [Rows.of(reals, symbols.step[reals]) + symbols.lower[reals], Rows.of(moved) - shift[moved]]
        self.changes = np.append(reals, moved), Rows.stack(lines)
        lower, upper = symbols.lower + shift, symbols.upper + shift
        lower[reals], upper[reals] = 0.0, symbols.steps[reals]
        self.symbols = replace(symbols, lower=lower, upper=upper)
        self.values = Rows.zeros(len(symbols))
        if len(linked):
            names = [f"{declared[symbol]}.step" for symbol in linked]
            wholes = self._add(names, offsets, offsets + upper[linked])
            for symbol, whole in zip(linked.tolist(), wholes.tolist(), strict=True):
                self.names[symbol], self.names[whole] = self.names[whole], self.names[symbol]
            self._require(Rows.of(wholes) - Rows.of(linked) - offsets, "==", names)

    def run(self) -> dimod.ConstrainedQuadraticModel:
        problem = self.problem
        for node in problem.nodes:
            self.values += self._curve(node).into(node.uses.ids, self.values.count)
        self._conditions()
        objective = replace(problem.objective, count=1, row=0 * problem.objective.row)
        objective = Rows.total([objective, *(each.expanded() * each.factor for each in problem.pairwise)], 1)
        objective = self._quadratic(self._whole(objective))

        cqm = dimod.ConstrainedQuadraticModel()
        for symbol, name in self.names.items():
            if self.symbols.is_binary[symbol] or self.symbols.is_spin[symbol]:
                cqm.add_variable("SPIN" if self.symbols.is_spin[symbol] else "BINARY", name)
            else:
                lower, upper = self.symbols.lower[symbol], self.symbols.upper[symbol]
                cqm.add_variable("INTEGER", name, lower_bound=lower, upper_bound=upper)
        cqm.set_objective(self._terms(objective.ids, objective.coef))
        used: set[Hashable] = set()
        for rows, relation, names in self.constraints:
            # dimod forgives a millionth of the right-hand side, so a far constant stays on the left.
            left_constant = rows.touching(np.abs(self.symbols.lower) >= 1e5)
            terms = rows.only(~rows.is_constant | left_constant[rows.row])
            limits = np.where(left_constant, 0.0, 0.0 - rows.constants())
            starts = np.searchsorted(terms.row, np.arange(rows.count + 1))
            for name, limit, (start, stop) in zip(names, limits, pairwise(starts), strict=True):
                left = self._terms(terms.ids[:, start:stop], terms.coef[start:stop])
                cqm.add_constraint_from_iterable(left, relation, limit, label=unused(name, used))
        _mark_discrete(cqm)
        return cqm

    def _terms(self, ids: Array, coef: Array) -> list[tuple[Hashable, ...]]:
        name = self.names.__getitem__
        monomials = zip(ids.T.tolist(), coef.tolist(), strict=True)
        return [(*map(name, filter(None, symbols)), bias) for symbols, bias in monomials]

    def _whole(self, rows: Rows) -> Rows:
        """Polynomials of the problem, over the CQM's variables."""
        if len(self.changes[0]):
            rows = rows.substitute(*self.changes, Rows.merged)
        atoms = np.flatnonzero(self.symbols.role == Role.ATOM)
        return self.symbols.simplify(
            rows.substitute(atoms, self.values.take(atoms), self.symbols.simplify) if len(atoms) else rows
        )

    def _add(self, names: list[str], lower: Array | float = 0.0, upper: Array | float = 1.0) -> Array:
        ids = len(self.symbols) + np.arange(len(names))
        steps = np.maximum(np.asarray(upper) - lower, 1)
        self.symbols = Symbols.joined(
            [self.symbols, Symbols.new(len(ids), Role.AUXILIARY, lower, upper, steps)]
        )
        self.names |= {
            symbol: unused(name, self.taken) for symbol, name in zip(ids.tolist(), names, strict=True)
        }
        return ids

    def _require(self, rows: Rows, relation: str, names: list[str]) -> None:
        rows = self._quadratic(rows)
        self.constraints.append((rows, relation, names))

    def _either(self, names: list[str], below: Rows, above: Rows) -> Rows:
        """New binaries, which are 0 only where ``below <= 0``, and 1 only where ``above >= 0``."""
        past, box = Rows.of(self._add(names)), self.symbols.box
        self._require(below - past * below.bounds(box).upper, "<=", [f"{name}.off" for name in names])
        self._require(above + (past - 1.0) * above.bounds(box).lower, ">=", [f"{name}.on" for name in names])
        return past

    def _curve(self, node: Node) -> Rows:
        curve, uses, args = node.curve, node.uses, list(map(self._whole, node.args))
        if is_bracket(node):
            return args[0]
        base, m = curve.operands(args) if isinstance(curve, Polyline) else (Rows.zeros(len(uses)), args[0])
        breaks, coefs = curve.pieces(uses.parameters)

        def piece(coefs: Array) -> Rows:
            line = m * coefs[:, 1] + coefs[:, 0]
            return self.symbols.simplify(line + m * m * coefs[:, 2] if coefs[:, 2].any() else line)

        value = base + piece(coefs[:, 0])
        stems = list(map(self.labels.describe, uses.origin, uses.element)) if breaks.size else []
        for k, point in enumerate(breaks.T):
            excess = self.symbols.simplify(m - point)
            past = self._either([f"{stem}.past{k}" for stem in stems], excess, excess)
            value += past * piece(coefs[:, k + 1] - coefs[:, k])
        return self.symbols.simplify(value)

    def _conditions(self) -> None:
        conditions = self.problem.conditions
        for sense in np.unique(conditions.sense):
            chosen = conditions.take(conditions.sense == sense)
            rows = self._whole(chosen.rows)
            names = list(map(self.labels.describe, chosen.origin, chosen.element))
            if sense not in (Sense.BELOW, Sense.UNEQUAL):
                self._require(rows, "<=" if sense == Sense.AT_MOST else "==", names)
                continue
            step, start = spacing(rows), rows.constants()
            if (row := first_true(np.isnan(step))) is not None:
                raise QdslError(
                    f"{names[row]!r} is strict and on no grid, so a CQM cannot state it: use <= or >="
                )
            step[step == 0] = 1.0
            margin = chosen.tolerance + rounding(rows, np.abs(start)) * ~(is_whole(start) & is_whole(step))
            negative = start + step * (np.ceil((-margin - start) / step) - 1)
            positive = start + step * (np.floor((margin - start) / step) + 1)
            if sense == Sense.BELOW:
                self._require(rows - negative, "<=", names)
            else:
                self._either([f"{name}.above" for name in names], rows - negative, rows - positive)

    def _quadratic(self, rows: Rows) -> Rows:
        rows = self.symbols.simplify(rows)
        while rows.degree > 2:
            high = rows.ids[2] != ONE
            pairs, which = np.unique(rows.ids[:2, high], axis=1, return_inverse=True)
            names = [f"({self.names[v]}*{self.names[u]})" for u, v in pairs.T.tolist()]
            bounds = Rows.of(pairs).bounds(self.symbols.box)
            products = self._add(names, bounds.lower, bounds.upper)
            self._require(Rows.of(pairs) - Rows.of(products), "==", names)
            ids = rows.ids.copy()
            ids[0, high], ids[1, high] = products[which.ravel()], ONE
            rows = replace(rows, ids=ids).merged()
        return rows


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

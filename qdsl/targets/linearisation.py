"""A problem as constraints of degree one or two in whole numbers, with no atom, weight or slack.

A curve gets a binary for each breakpoint, which says that its argument is past it. A product of too high a
degree gets an integer that constraints tie to a pair of its factors.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from qdsl.analysis.conditioning import is_bracket
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true, is_whole, ranges
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Node, Sense
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.ir.tolerance import rounding
from qdsl.lowerings.base import width
from qdsl.targets.labels import unused
from qdsl.targets.qubo.compiled import Compiled


class Constraints(NamedTuple):
    """``rows <relation> 0``."""

    rows: Rows
    relation: str
    names: list[str]


class Linearisation:
    """``names`` has the variables, and ``symbols`` their bounds. ``finish`` states the rest.

    The numbers in ``counted`` go as counts of steps, under those names. ``shift`` moves the others.
    """

    def __init__(self, compiled: Compiled, degree: int, counted: dict[int, str], shift: Array) -> None:
        self.problem, self.labels, self.degree = compiled.centred, compiled.program.labels, degree
        symbols, declared = self.problem.symbols, self.problem.catalog.labels()
        self.taken: set[Hashable] = {*declared[1:], *counted.values()}
        self.names = {
            symbol: declared[symbol] for symbol in np.flatnonzero(symbols.is_number).tolist()
        } | counted
        self.constraints: list[Constraints] = []
        ids, moved = np.fromiter(counted, np.int64), np.flatnonzero(shift)
        lines = [Rows.of(ids, symbols.step[ids]) + symbols.lower[ids], Rows.of(moved) - shift[moved]]
        self.changes = np.append(ids, moved), Rows.stack(lines)
        lower, upper = symbols.lower + shift, symbols.upper + shift
        lower[ids], upper[ids] = 0.0, symbols.steps[ids]
        self.symbols, self.values = replace(symbols, lower=lower, upper=upper), Rows.zeros(len(symbols))

    def finish(self) -> Rows:
        """Add the atoms' and the conditions' constraints, and return the objective."""
        problem = self.problem
        for node in problem.nodes:
            self.values += self._curve(node).into(node.uses.ids, self.values.count)
        self._conditions()
        objective = replace(problem.objective, count=1, row=0 * problem.objective.row)
        objective = Rows.total([objective, *(each.expanded() * each.factor for each in problem.pairwise)], 1)
        return self._reduced(self._whole(objective))

    def _whole(self, rows: Rows) -> Rows:
        """Polynomials of the problem, over the target's variables."""
        if len(self.changes[0]):
            rows = rows.substitute(*self.changes, Rows.merged)
        atoms = np.flatnonzero(self.symbols.role == Role.ATOM)
        return self.symbols.simplify(
            rows.substitute(atoms, self.values.take(atoms), self.symbols.simplify) if len(atoms) else rows
        )

    def add(self, names: list[str], lower: Array | float = 0.0, upper: Array | float = 1.0) -> Array:
        ids = len(self.symbols) + np.arange(len(names))
        steps = np.maximum(np.asarray(upper) - lower, 1)
        self.symbols = Symbols.joined(
            [self.symbols, Symbols.new(len(ids), Role.AUXILIARY, lower, upper, steps)]
        )
        self.names |= {
            symbol: unused(name, self.taken) for symbol, name in zip(ids.tolist(), names, strict=True)
        }
        return ids

    def require(self, rows: Rows, relation: str, names: list[str]) -> None:
        rows = self._reduced(rows)  # its products' constraints come first
        self.constraints.append(Constraints(rows, relation, names))

    def _either(self, names: list[str], below: Rows, above: Rows) -> Rows:
        """New binaries, which are 0 only where ``below <= 0``, and 1 only where ``above >= 0``."""
        past, box = Rows.of(self.add(names)), self.symbols.box
        self.require(below - past * below.bounds(box).upper, "<=", [f"{name}.off" for name in names])
        self.require(above + (past - 1.0) * above.bounds(box).lower, ">=", [f"{name}.on" for name in names])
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
                self.require(rows, "<=" if sense == Sense.AT_MOST else "==", names)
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
                self.require(rows - negative, "<=", names)
            else:
                self._either([f"{name}.above" for name in names], rows - negative, rows - positive)

    def _reduced(self, rows: Rows) -> Rows:
        rows = self.symbols.simplify(rows)
        while rows.degree > self.degree:
            high = rows.ids[self.degree] != ONE
            pairs, which = np.unique(rows.ids[:2, high], axis=1, return_inverse=True)
            names = [f"({self.names[v]}*{self.names[u]})" for u, v in pairs.T.tolist()]
            bounds = Rows.of(pairs).bounds(self.symbols.box)
            products = self.add(names, bounds.lower, bounds.upper)
            if self.degree == 2:
                self.require(Rows.of(pairs) - Rows.of(products), "==", names)
            else:
                self._envelope(pairs, products, np.array(names, dtype=object))
            ids = rows.ids.copy()
            ids[0, high], ids[1, high] = products[which.ravel()], ONE
            rows = replace(rows, ids=ids).merged()
        return rows

    def _envelope(self, pairs: Array, products: Array, names: Array) -> None:
        """McCormick's, which is exact where a factor has two values. Any other is first written in bits."""
        (u, v), w, lower, upper = pairs, Rows.of(products), self.symbols.lower, self.symbols.upper
        for (a, above), (b, beside) in product(((lower, 1), (upper, -1)), repeat=2):
            plane = Rows.of(u, b[v]) + Rows.of(v, a[u]) - a[u] * b[v]
            self.require((w - plane) * (above * beside), ">=", list(names))
        if len(wide := np.flatnonzero((self.symbols.steps[pairs] > 1).all(axis=0))):
            u, v, widths = u[wide], v[wide], width(self.symbols.steps[u[wide]])
            row, place = np.repeat(np.arange(len(wide)), widths), ranges(0 * widths, widths)
            bits = self.add([f"{name}.bit{k}" for name, k in zip(names[wide][row], place, strict=True)])
            in_bits = Rows(len(wide), row, bits[None], 2.0**place) + lower[u]
            self.require(in_bits - Rows.of(u), "==", list(names[wide]))
            self.require(in_bits * Rows.of(v) - w.take(wide), "==", list(names[wide]))

"""A problem as constraints of degree two or less in whole numbers, with no atom, weight or slack.

A curve gets a binary for each breakpoint, which says that its argument is past it. A product of too high a
degree gets an integer that constraints tie to a pair of its factors. ``envelopes.py`` goes on to degree one.
"""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qdsl.analysis.conditioning import is_bracket
from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array, first_true, is_whole
from qdsl.ir.curves import Discrete, Polyline
from qdsl.ir.grids import spacing
from qdsl.ir.intervals import Interval
from qdsl.ir.origins import LOGIC, Labels, titles_of
from qdsl.ir.problem import Conditions, Node, Problem, Sense
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.ir.tolerance import rounding
from qdsl.targets.jumps import Jumps
from qdsl.targets.labels import unused
from qdsl.targets.naming import Names, selected, suffixed

HELPER = -1  # in place of a condition, for a row that ties a new variable to the others
_MAX_STEPS = 2.0**62


class Constraints(NamedTuple):
    """``rows <relation> 0``, and which of the problem's conditions each row states."""

    rows: Rows
    relation: str
    names: list[str]
    condition: Array


class Linearisation:
    """``symbols`` has the variables' bounds, and ``finish`` states the rest.

    The numbers ``counted`` go as counts of steps, and ``shift`` moves the others. Without ``labels``, nothing
    is named. With them, ``names`` has the variables as declared, or as ``renamed``.
    """

    def __init__(
        self,
        problem: Problem,
        counted: Array,
        shift: Array,
        labels: Labels | None = None,
        renamed: dict[int, str] | None = None,
    ) -> None:
        self.problem, self.labels, symbols = problem, labels, problem.symbols
        self.names: dict[int, Hashable] = {}
        self.taken: set[Hashable] = set()
        if labels:
            declared, numbers = problem.catalog.labels(), np.flatnonzero(symbols.is_number).tolist()
            self.names = {symbol: declared[symbol] for symbol in numbers} | (renamed or {})
            self.taken = {*declared[1:], *self.names.values()}
        self.constraints: list[Constraints] = []
        ids = counted[((symbols.lower != 0) | (symbols.step != 1))[counted]]
        moved = np.flatnonzero(shift)
        lines = [Rows.of(ids, symbols.step[ids]) + symbols.lower[ids], Rows.of(moved) - shift[moved]]
        self.changes = np.append(ids, moved), Rows.stack(lines)
        lower, upper = symbols.lower + shift, symbols.upper + shift
        lower[ids], upper[ids] = 0.0, symbols.steps[ids]
        self.symbols, self.values = replace(symbols, lower=lower, upper=upper), Rows.zeros(len(symbols))
        self.jumps = Jumps(self)

    def finish(self) -> Rows:
        """Add the atoms' and the conditions' constraints, and return the objective."""
        problem = self.problem
        check_size(sum(each.terms for each in problem.pairwise), "a dense quadratic form")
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

    def add(self, names: Names, bounds: Interval, whole: Array | bool = True) -> Array:
        """New variables. Those that are not ``whole`` have no steps."""
        ids = len(self.symbols) + np.arange(len(bounds.lower))
        steps = np.clip(bounds.width, 1, _MAX_STEPS) * whole
        self.symbols = Symbols.joined(
            [self.symbols, Symbols.new(len(ids), Role.AUXILIARY, bounds.lower, bounds.upper, steps)]
        )
        if self.labels:
            for symbol, name in zip(ids.tolist(), names(), strict=True):
                self.names[symbol] = unused(name, self.taken)
        return ids

    def integers(self, names: Names, bounds: Interval) -> Array:
        """New variables that no constraint would keep whole."""
        return self.add(names, bounds)

    def named(self, ids: Array) -> Names:
        return lambda: (str(self.names[symbol]) for symbol in ids.tolist())

    def binaries(self, names: Names, count: int) -> Array:
        return self.integers(names, Interval(np.zeros(count), np.ones(count)))

    def require(self, rows: Rows, relation: str, names: Names, condition: Array | int = HELPER) -> None:
        rows = self._reduced(rows)  # its products' constraints come first
        listed = list(names()) if self.labels else []
        self.constraints.append(Constraints(rows, relation, listed, np.broadcast_to(condition, rows.count)))

    def _described(self, origin: Array, element: Array) -> Names:
        return lambda: map((self.labels or Labels(self.problem.origins)).describe, origin, element)

    def either(self, names: Names, below: Rows, above: Rows) -> Rows:
        """New binaries, which are 0 only where ``below <= 0``, and 1 only where ``above >= 0``."""
        past, box = Rows.of(self.binaries(names, below.count)), self.symbols.box
        self.require(below - past * below.bounds(box).upper, "<=", suffixed(names, ".off"))
        self.require(above + (past - 1.0) * above.bounds(box).lower, ">=", suffixed(names, ".on"))
        return past

    def _operands(self, node: Node) -> tuple[Rows, Rows]:
        """``base`` and ``m``, where the atom's value is base + f(m)."""
        curve, args = node.curve, list(map(self._whole, node.args))
        return curve.operands(args) if isinstance(curve, Polyline) else (Rows.zeros(len(node.uses)), args[0])

    def _curve(self, node: Node) -> Rows:
        stems = self._described(node.uses.origin, node.uses.element)
        if isinstance(node.curve, Discrete):
            return self.jumps.value(node, list(map(self._whole, node.args)), stems).merged()
        base, m = self._operands(node)
        if is_bracket(node):
            return m
        breaks, coefs = node.curve.pieces(node.uses.parameters)

        def piece(coefs: Array) -> Rows:
            line = m * coefs[:, 1] + coefs[:, 0]
            return self.symbols.simplify(line + m * m * coefs[:, 2] if coefs[:, 2].any() else line)

        value = base + piece(coefs[:, 0])
        for k, point in enumerate(breaks.T):
            excess = self.symbols.simplify(m - point)
            past = self.either(suffixed(stems, f".past{k}"), excess, excess)
            value += past * piece(coefs[:, k + 1] - coefs[:, k])
        return self.symbols.simplify(value)

    def _conditions(self) -> None:
        conditions = self.problem.conditions
        for sense in np.unique(conditions.sense):
            index = np.flatnonzero(conditions.sense == sense)
            if sense == Sense.UNEQUAL:
                index = index[~self._all_different(conditions.take(index))]
            chosen = conditions.take(index)
            rows, names = self._whole(chosen.rows), selected(self._condition_names, index)
            if sense not in (Sense.BELOW, Sense.UNEQUAL):
                self.require(rows, "<=" if sense == Sense.AT_MOST else "==", names, index)
                continue
            if sense == Sense.BELOW:
                self.require(rows - self.beside_zero(rows, chosen.tolerance, names)[0], "<=", names, index)
            else:
                self._unequal(rows, chosen.tolerance, names)

    def _condition_names(self) -> list[str]:
        """The clauses of one element are numbered."""
        conditions = self.problem.conditions
        names = list(self._described(conditions.origin, conditions.element)())
        counts, places = Counter(names), defaultdict[str, Iterator[int]](itertools.count)
        is_logic = [(each.detail or {}).get("relation") == LOGIC for each in self.problem.origins]
        return [
            f"{name}.{next(places[name])}" if counts[name] > 1 and is_logic[origin] else name
            for name, origin in zip(names, conditions.origin.tolist(), strict=True)
        ]

    def _all_different(self, unequal: Conditions) -> Array:
        """State the elements that keep every two of some numbers apart, a row to a value, and mark them."""
        stated = np.zeros(len(unequal), dtype=bool)
        key = unequal.origin.astype(np.int64) << 32 | unequal.element
        _, group, sizes = np.unique(key, return_inverse=True, return_counts=True)
        order, ends = np.argsort(group, kind="stable"), np.cumsum(sizes)
        for size, end in zip(sizes[sizes > 2], ends[sizes > 2], strict=True):
            if not (pairs := unequal.take(own := order[end - size : end])).tolerance.any():
                name = self._described(pairs.origin[:1], pairs.element[:1])
                stated[own] = self.jumps.all_different(self._whole(pairs.rows), name)
        return stated

    def _unequal(self, rows: Rows, tolerance: Array, names: Names) -> None:
        negative, positive, _ = self.beside_zero(rows, tolerance, names)
        self.either(suffixed(names, ".above"), rows - negative, rows - positive)

    def _spacing(self, rows: Rows) -> Array:
        """The step between each row's values; NaN if it is on no grid."""
        step = spacing(rows)
        step[step == 0] = 1.0
        return np.where(rows.touching(~self.symbols.is_number & ~self.symbols.is_fixed), np.nan, step)

    def beside_zero(self, rows: Rows, tolerance: Array, names: Names) -> tuple[Array, Array, Array]:
        """The nearest values to 0 that each row may take, on either side, and its step. 0 if it has none."""
        step, start = self._spacing(rows), rows.constants()
        if (row := first_true(np.isnan(step))) is not None:
            self._off_grid(selected(names, np.array([row])))
        margin = tolerance + rounding(rows, np.abs(start)) * ~(is_whole(start) & is_whole(step))
        negative = start + step * (np.ceil((-margin - start) / step) - 1)
        positive = start + step * (np.floor((margin - start) / step) + 1)
        return np.nan_to_num(negative), np.nan_to_num(positive), np.nan_to_num(step)

    def _off_grid(self, names: Names) -> None:
        name = titles_of(self.problem.origins).shown(*names())
        raise QdslError(f"{name!r} is strict and on no grid, so a CQM cannot state it: use <= or >=")

    def _reduced(self, rows: Rows) -> Rows:
        rows = self.symbols.simplify(rows)
        while rows.degree > 2:
            rows, pairs, products = self._paired(rows, 2)
            self.require(Rows.of(pairs) - Rows.of(products), "==", self._product_names(pairs))
        return rows

    def _paired(self, rows: Rows, degree: int) -> tuple[Rows, Array, Array]:
        """With a new variable for two factors of each term above ``degree``; those pairs, and variables."""
        high, size = rows.ids[degree] != ONE, len(self.symbols)
        keys, which = np.unique(rows.ids[0, high] * np.int64(size) + rows.ids[1, high], return_inverse=True)
        pairs = np.stack(np.divmod(keys, size))
        bounds, whole = Rows.of(pairs).bounds(self.symbols.box), self.symbols.is_number[pairs].all(axis=0)
        products = self.add(self._product_names(pairs), bounds, whole)
        ids = rows.ids.copy()
        ids[0, high], ids[1, high] = products[which], ONE
        return replace(rows, ids=ids).merged(), pairs, products

    def _product_names(self, pairs: Array) -> Names:
        return lambda: (f"({self.names[v]}*{self.names[u]})" for u, v in pairs.T.tolist())

"""Taking a linearisation down to degree one, with a relaxation as tight and as small as the textbook's.

An atom or a product is held from below only if something gains by lowering it, and from above likewise.
So a new variable may stray from its true value, but never to any advantage.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qdsl.analysis.conditioning import is_bracket
from qdsl.errors import check_size
from qdsl.ir.arrays import Array, any_by, counting
from qdsl.ir.curves import Discrete, HuberCurve, Polyline, Square
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node, Sense
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings.base import width
from qdsl.targets.linearisation import Linearisation
from qdsl.targets.naming import Names, numbered, selected, suffixed

_MAX_CHORDS = 256  # a convex curve on a longer grid is multiplied out
_MAX_PAIRS = 20_000  # more disequalities than this keep one binary each


class Envelopes(Linearisation):
    """``declared_whole`` are the new variables that the solver must keep whole."""

    def finish(self) -> Rows:
        self.declared_whole: list[Array] = []
        self.unbounded: list[tuple[Array, Array]] = []  # pairs of factors, and their products
        objective = super().finish()
        objective, *bodies = self._multiplied_out([objective, *(each.rows for each in self.constraints)])
        stated = zip(self.constraints, bodies, strict=True)
        self.constraints, self.objective = [each._replace(rows=rows) for each, rows in stated], objective
        self._bound_products()
        return objective

    def _reduced(self, rows: Rows) -> Rows:
        """Products wait until every row is known, so that the rows can share them."""
        return self.symbols.simplify(rows)

    def _off_grid(self, names: Names) -> None:
        """Such a strict condition is relaxed to allow 0."""

    def integers(self, names: Names, bounds: Interval) -> Array:
        self.declared_whole.append(super().integers(names, bounds))
        return self.declared_whole[-1]

    def _unequal(self, rows: Rows, tolerance: Array, names: Names) -> None:
        """Two short numbers exclude each pair of values that would make them equal."""
        pairs = np.flatnonzero((self.jumps.short_numbers(rows) == 2) & (tolerance == 0))
        pairs = pairs[: _MAX_PAIRS * (len(pairs) <= _MAX_PAIRS)]
        rest = np.setdiff1d(np.arange(rows.count), pairs)
        super()._unequal(rows.take(rest), tolerance[rest], selected(names, rest))
        rows = rows.take(pairs).merged()
        is_last = np.diff(rows.row, append=rows.count) > 0
        (u, u_values, u_bits), (w, w_values, w_bits) = map(
            self.jumps.levels, (rows.only(~is_last), -rows.only(is_last))
        )
        # Complex numbers sort by row and then by value.
        _, first, second = np.intersect1d(u + 1j * u_values, w + 1j * w_values, True, True)
        both = Rows.of(u_bits[first]) + Rows.of(w_bits[second])
        place = first - np.searchsorted(u, u[first])
        self.require(both - 1.0, "<=", numbered(selected(names, pairs), u[first], ".at", place))

    # Atoms

    @cached_property
    def _slopes(self) -> Interval:
        """Positive where lowering a symbol could help the objective or a condition; negative, raising it."""
        problem, box, count = self.problem, self.problem.ranges, self.problem.objective.count
        sense, objective = problem.conditions.sense, problem.objective
        two_sided = (sense != Sense.AT_MOST) & (sense != Sense.BELOW)
        objective = objective.only(objective.holding(problem.symbols.role == Role.ATOM) > 0)
        slopes = objective.gradient(box, Interval(np.zeros(count), np.ones(count)))
        slopes += problem.conditions.rows.gradient(box, Interval(-1.0 * two_sided, np.ones(len(sense))))
        return problem.backpropagate(box, slopes)

    @cached_property
    def _on_grid(self) -> Array:
        """The atoms that must be polynomials in whole numbers: to be multiplied, or compared strictly."""
        problem, conditions = self.problem, self.problem.conditions
        strict = (conditions.sense == Sense.BELOW) | (conditions.sense == Sense.UNEQUAL)
        everything = [problem.objective, conditions.rows, *(arg for n in problem.nodes for arg in n.args)]
        return problem.beneath(
            conditions.rows.only(strict[conditions.rows.row]),
            *(rows.only(rows.holding(problem.symbols.role == Role.ATOM) > 1) for rows in everything),
            *(arg for node in problem.nodes if not isinstance(node.curve, Polyline) for arg in node.args),
        )

    def _curve(self, node: Node) -> Rows:
        curve, ids = node.curve, node.uses.ids
        if is_bracket(node) or isinstance(curve, Discrete):
            return super()._curve(node)
        free, down, up = ~self._on_grid[ids], self._slopes.lower[ids] >= 0, self._slopes.upper[ids] <= 0
        if isinstance(curve, Polyline):
            bends = np.diff(curve.outline(node.uses.parameters)[2])
            easy = free & ((down & (bends >= 0).all(axis=1)) | (up & (bends <= 0).all(axis=1)))
            forms = [(easy, self._epigraph), (free & ~easy, self._increments), (~free, super()._curve)]
        else:
            easy = free & down & isinstance(curve, Square | HuberCurve)
            easy &= easy.any() and self._levels(self._whole(node.args[0]))[2] <= _MAX_CHORDS
            forms = [(easy, self._chords), (~easy, super()._curve)]
        chosen = [(np.flatnonzero(mask), form) for mask, form in forms if mask.any()]
        value = Rows.total([form(node.take(at)).into(at, len(ids)) for at, form in chosen], len(ids))
        if isinstance(curve, Polyline) and curve.error:  # a table is only that near its function
            either_way = Interval(-np.ones(len(ids)), np.ones(len(ids)))
            value += Rows.of(self.add(self._stems(node, ".error"), either_way, False), curve.error)
        return value

    def _stems(self, node: Node, suffix: str) -> Names:
        return suffixed(self._described(node.uses.origin, node.uses.element), suffix)

    def _continuous(self, names: Names, length: Array, stride: Array) -> Rows:
        """New values from 0 to ``length``. Their variables count about a ``stride``, whatever the scale."""
        unit = np.ldexp(0.5, np.frexp(np.where(stride > 0, np.minimum(stride, length), length))[1])
        return Rows.of(self.add(names, Interval(np.zeros(len(unit)), length / unit), False), unit)

    def _above(self, node: Node, which: Array, place: Array, lines: Rows, sign: Array | float = 1.0) -> Rows:
        """A new value for each atom, which is above its lines, or with a negative sign below them."""
        ids, stems = node.uses.ids, self._stems(node, "")
        bounds = self.problem.ranges[ids]
        value = self._continuous(stems, bounds.width, self.problem.strides[ids]) + bounds.lower
        self.require((value.take(which) - lines) * sign, ">=", numbered(stems, which, ".line", place))
        return value

    def _epigraph(self, node: Node) -> Rows:
        """A convex polyline is the highest of its lines, and a concave one the lowest."""
        (base, m), coefs = self._operands(node), node.curve.pieces(node.uses.parameters).coefs
        which, place = counting(np.full(len(coefs), coefs.shape[1]))
        lines = base.take(which) + m.take(which) * coefs[..., 1].ravel() + coefs[..., 0].ravel()
        bend, down = coefs[:, -1, 1] - coefs[:, 0, 1], self._slopes.lower[node.uses.ids] >= 0
        return self._above(node, which, place, lines, np.where((bend >= 0) & down, 1.0, -1.0)[which])

    def _levels(self, m: Rows) -> tuple[Array, Array, Array]:
        """The lowest value of each row, its step, and how many steps it takes: NaN if it is on no grid."""
        bounds, step = m.bounds(self.symbols.box), self._spacing(m)
        return bounds.lower, step, np.maximum(np.rint(bounds.width / step), 1)

    def _chords(self, node: Node) -> Rows:
        """On a grid, a convex curve is the highest of the chords between neighbouring points."""
        m = self._whole(node.args[0])
        lowest, step, steps = self._levels(m)
        which, place = counting(steps.astype(np.int64))
        ends = lowest[which, None] + step[which, None] * (place[:, None] + np.arange(2))
        left, right = node.curve.value([ends], node.uses.parameters[which]).T
        lines = (m.take(which) - ends[:, 0]) * ((right - left) / step[which]) + left
        return self._above(node, which, place, lines)

    def _increments(self, node: Node) -> Rows:
        """Any polyline: its argument fills one piece after another, and a binary marks each that is full."""
        (base, m), pieces = self._operands(node), node.curve.pieces(node.uses.parameters)
        assert isinstance(node.curve, Polyline)
        written, stems = node.curve.operands(node.args)[1].merged(), self._stems(node, "")
        bounds = written.bounds(self.problem.ranges)
        lower, upper = bounds.lower[:, None], bounds.upper[:, None]
        lengths = np.diff(np.hstack([lower, np.clip(pieces.breaks, lower, upper), upper]))
        which, place = np.nonzero(lengths > 0)
        lengths, stride = lengths[which, place], written.only(~written.is_constant).mass(self.problem.strides)
        stride = (stride / np.maximum(written.lengths, 1))[which]
        filled = self._continuous(numbered(stems, which, ".piece", place), lengths, stride)
        self.require(filled.into(which, m.count) + bounds.lower - m, "==", suffixed(stems, ".pieces"))
        inner = np.flatnonzero(which[1:] == which[:-1])
        names = numbered(stems, which[inner], ".past", place[inner])
        past = Rows.of(self.binaries(names, len(inner)))
        self.require(filled.take(inner) - past * lengths[inner], ">=", suffixed(names, ".on"))
        self.require(filled.take(inner + 1) - past * lengths[inner + 1], "<=", suffixed(names, ".off"))
        rise: Rows = filled * pieces.coefs[which, place, 1]
        return base + rise.into(which, m.count) + pieces(lower).ravel()

    # Products

    def _multiplied_out(self, parts: list[Rows]) -> list[Rows]:
        """Of degree one, in products that are left ``unbounded``."""
        rows, counts = Rows.stack(parts), [part.count for part in parts]
        check_size(8.0 * np.count_nonzero(rows.ids[1:]), "linearising the products")
        while rows.degree > 1:
            rows, pairs, products = self._paired(rows, 1)
            self.unbounded.append((pairs, products))
        starts = np.cumsum([0, *counts]).tolist()
        return [rows.take(np.arange(start, start + n)) for start, n in zip(starts, counts, strict=False)]

    def _bound_products(self) -> None:
        """Outermost first, so that all the rows that use a product are known before its own."""
        while self.unbounded:
            pairs, products = self.unbounded.pop()
            lowered, raised = (pushed[products] for pushed in self._pushed())
            steps = np.where(self.symbols.is_number[pairs], self.symbols.steps[pairs], np.inf)
            pairs, steps = np.where(steps[0] <= steps[1], pairs, pairs[::-1]), steps.min(axis=0)
            square = lowered & (pairs[0] == pairs[1]) & (steps <= _MAX_CHORDS)
            self._square(pairs[0, square], products[square])
            sides = [(1.0, lowered & ~square), (-1.0, raised)]
            for sign, chosen in sides:
                self._mccormick(pairs[:, chosen], products[chosen], sign)
            if (wide := (steps > 1) & np.isfinite(steps) & (sides[0][1] | raised)).any():
                self._in_bits(pairs[:, wide], products[wide], sides[0][1][wide], raised[wide])

    def _pushed(self) -> tuple[Array, Array]:
        """The variables that some row or the objective gains by lowering, and those it gains by raising."""
        lowered, raised = np.zeros((2, len(self.symbols)), dtype=bool)
        for rows, relation in [(self.objective, "<="), *(each[:2] for each in self.constraints)]:
            for sign in {"<=": [1], ">=": [-1], "==": [1, -1]}[relation]:
                lowered |= any_by(rows.ids[0, sign * rows.coef > 0], len(lowered))
                raised |= any_by(rows.ids[0, sign * rows.coef < 0], len(raised))
        return lowered, raised

    def _square(self, u: Array, squares: Array) -> None:
        """From below, by the chords between neighbouring whole numbers."""
        which, place = counting(self.symbols.steps[u])
        k = self.symbols.lower[u[which]] + place
        chords = Rows.of(u[which], 2 * k + 1) - k * (k + 1)
        self.require(
            Rows.of(squares[which]) - chords, ">=", numbered(self.named(squares), which, ".line", place)
        )

    def _mccormick(self, pairs: Array, products: Array, sign: float) -> None:
        """From below, or with a negative sign from above. It is exact where a factor has two values."""
        (u, v), ends = pairs, (self.symbols.lower, self.symbols.upper)
        for a, b in zip(ends, ends if sign > 0 else ends[::-1], strict=True):
            plane = Rows.of(u, b[v]) + Rows.of(v, a[u]) - a[u] * b[v]
            self.require((Rows.of(products) - plane) * sign, ">=", self.named(products))

    def _in_bits(self, pairs: Array, products: Array, lowered: Array, raised: Array) -> None:
        """Exactly, as a sum over the bits of the first factor."""
        factors, of_pair = np.unique(pairs[0], return_inverse=True)
        which, place = counting(width(self.symbols.steps[factors]))
        bits = self.binaries(numbered(self.named(factors), which, ".bit", place), len(which))
        in_bits = Rows(len(factors), which, bits[None], 2.0**place) + self.symbols.lower[factors]
        self.require(in_bits - Rows.of(factors), "==", suffixed(self.named(factors), ".bits"))
        (total,) = self._multiplied_out([(in_bits.take(of_pair) * Rows.of(pairs[1])).merged()])
        excess = Rows.of(products) - total
        for relation, chosen in (("==", lowered & raised), (">=", ~raised), ("<=", ~lowered)):
            self.require(excess.take(np.flatnonzero(chosen)), relation, self.named(products[chosen]))

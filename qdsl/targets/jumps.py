"""Indicators, look-ups and whole division as linear constraints.

A short number that is looked up, or tested for single values, gets a binary for each of its values. All
that read the number share those, which is the assignment formulation that a modeller would write by hand.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, any_by, counting, is_whole, offsets
from qdsl.ir.discrete import Division, Lookup, Signum
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code
from qdsl.targets.naming import Names, numbered, selected, suffixed

if TYPE_CHECKING:
    from qdsl.targets.linearisation import Linearisation

_MAX_LEVELS = 64  # a longer number is cheaper with a binary for each side of a value
_LEVELS_PER_TEST = 16  # so is one with more values than this for each that it is tested for
_LEVELS_PER_PAIR = 3  # or for each number that it must differ from


class Jumps:
    def __init__(self, form: Linearisation) -> None:
        self.form = form
        self._first = np.zeros(len(form.symbols), dtype=np.int64)  # of each variable's binaries, or 0

    def value(self, node: Node, args: list[Rows], stems: Names) -> Rows:
        curve, parameters = node.curve, node.uses.parameters
        if isinstance(curve, Division):
            return self._divided(args[0], parameters[:, 0], stems)[curve.remainder]
        if isinstance(curve, Lookup):
            return self._looked_up(args, parameters.reshape(-1, *curve.lengths), stems)
        assert isinstance(curve, Signum)
        (m,), (below, at, above) = args, curve.levels(parameters).T
        is_single = (at != below) & (below == above) & (self.short_numbers(m) == 1)
        is_single &= m.touching(self._worth_levels(m.only(is_single[m.row]), _LEVELS_PER_TEST))
        single, rest = np.flatnonzero(is_single), np.flatnonzero(~is_single)
        which, values, chosen = self.levels(m.take(single))
        is_zero = np.abs(values) <= curve.tolerance(parameters)[single[which]]
        value = Rows.of(chosen, (at - below)[single[which]]).only(is_zero).into(single[which], m.count)
        sides = self._sides(m.take(rest), curve, parameters[rest], selected(stems, rest))
        return Rows.total(
            [value, sides.into(rest, m.count), Rows.constant(np.where(is_single, below, at))], m.count
        )

    def short_numbers(self, rows: Rows) -> Array:
        """How many variables each row has, if it is linear in short ones; otherwise 0."""
        terms, symbols = rows.only(~rows.is_constant), self.form.symbols
        is_short = symbols.is_number & (symbols.steps < _MAX_LEVELS)
        is_short[len(self._first) :] = False
        unfit = any_by(terms.row[~is_short[terms.ids[0]] | terms.ids[1:].any(axis=0)], rows.count)
        return np.asarray(terms.lengths * ~unfit)

    def _worth_levels(self, tests: Rows, each: float) -> Array:
        """The variables that have a binary for each value, here or in the QUBO, or that enough rows read."""
        symbols = self.form.symbols
        readers = np.bincount(tests.ids.ravel(), minlength=len(symbols))
        worth = (symbols.code == Code.ONE_HOT) | (symbols.steps < each * readers)
        worth[: len(self._first)] |= self._first > 0
        return np.asarray(worth & symbols.is_number)

    def all_different(self, rows: Rows, name: Names) -> Array | bool:
        """State ``rows != 0`` by a row for each value, if they keep every two of some numbers apart.

        It marks those that it states. A row of one number keeps it from another that is fixed.
        """
        counts, symbols = self.short_numbers(rows), self.form.symbols
        pairs = rows.take(np.flatnonzero(counts == 2))
        if pairs.count < 3 or not is_whole(rows.coef).all() or (found := _differences(pairs)) is None:
            return False
        ids, shifts = found
        fits = self._worth_levels(pairs, _LEVELS_PER_PAIR) & is_whole(symbols.lower) & is_whole(symbols.step)
        if not fits[ids].all():
            return False
        _, values, chosen = self.levels(Rows.of(ids) + shifts)
        distinct, value = np.unique(values, return_inverse=True)
        takers = Rows.of(chosen).into(value, len(distinct))
        shared = np.flatnonzero(takers.lengths > 1)
        self.form.require(takers.take(shared) - 1.0, "<=", numbered(name, 0 * shared, ".at", shared))
        is_single = (counts == 1) & rows.touching(any_by(ids, len(symbols)))
        _, values, chosen = self.levels(rows.take(np.flatnonzero(is_single)))
        if len(barred := np.unique(chosen[values == 0])):
            self.form.require(Rows.of(barred).into(0 * barred, 1), "==", suffixed(name, ".taken"))
        return np.asarray((counts == 2) | is_single)

    def levels(self, rows: Rows) -> tuple[Array, Array, Array]:
        """For rows of one variable each: every row's position once per value, that value, and its binary."""
        form, terms = self.form, rows.only(~rows.is_constant).merged()
        ids, symbols = terms.ids[0], form.symbols
        if len(new := np.unique(ids[self._first[ids] == 0])):
            lowest, step, count = symbols.lower[new], symbols.step[new], symbols.steps[new] + 1
            chosen = self._one_of(Rows.of(new), lowest, step, count, form.named(new))
            self._first[new] = chosen[offsets(count)[:-1]]
        which, place = counting(symbols.steps[ids] + 1)
        values = symbols.lower[ids[which]] + symbols.step[ids[which]] * place
        return which, rows.constants()[which] + terms.coef[which] * values, self._first[ids[which]] + place

    def _one_of(self, m: Rows, lowest: Array, step: Array, count: Array, stems: Names) -> Array:
        """New binaries, of which the one for m's value is set."""
        which, place = counting(count)
        chosen = self.form.binaries(numbered(stems, which, ".is", place), len(which))
        self.form.require(Rows.of(chosen).into(which, m.count) - 1.0, "==", suffixed(stems, ".one"))
        value = Rows.of(chosen, step[which] * place).into(which, m.count) + lowest
        self.form.require(value - m, "==", suffixed(stems, ".value"))
        return chosen

    def _positions(self, index: Rows, length: int, stems: Names) -> Rows:
        """Whether each index is each position of its table, with ``length`` rows for an index."""
        is_single = self.short_numbers(index) == 1
        single, rest = np.flatnonzero(is_single), np.flatnonzero(~is_single)
        which, values, chosen = self.levels(index.take(single))
        rows = single[which] * length + np.rint(values).astype(np.int64)
        ones = np.ones(len(rest), dtype=np.int64)
        own = self._one_of(index.take(rest), 0 * ones, ones, length * ones, selected(stems, rest))
        rows = np.append(rows, rest[:, None] * length + np.arange(length))
        return Rows.of(np.append(chosen, own)).into(rows, index.count * length)

    def _looked_up(self, indices: list[Rows], tables: Array, stems: Names) -> Rows:
        """With several indices each cell is a variable, and each slice adds up to its position's binary."""
        count, *lengths = tables.shape
        check_size(4.0 * tables.size, "linearising the look-ups")
        use, place = counting(np.full(count, math.prod(lengths)))
        axes = [suffixed(stems, f".index{axis}") for axis in range(len(lengths))]
        positions = list(map(self._positions, indices, lengths, axes))
        cells = positions[0]
        if len(lengths) > 1:
            unit = Interval(np.zeros(tables.size), np.ones(tables.size))
            cells = Rows.of(self.form.add(numbered(stems, use, ".cell", place), unit))
            for axis, along in enumerate(np.unravel_index(place, lengths)):
                slices = cells.into(use * lengths[axis] + along, count * lengths[axis])
                which, position = counting(np.full(count, lengths[axis]))
                self.form.require(
                    slices - positions[axis], "==", numbered(axes[axis], which, ".at", position)
                )
        return (cells * tables.ravel()).into(use, count)

    def _divided(self, m: Rows, k: Array, stems: Names) -> tuple[Rows, Rows]:
        bounds, form = m.bounds(self.form.symbols.box), self.form
        reach = Interval(np.rint(bounds.lower) // k, np.rint(bounds.upper) // k)
        quotient = Rows.of(form.integers(suffixed(stems, ".quotient"), reach))
        remainder = Rows.of(form.integers(suffixed(stems, ".remainder"), Interval(0 * k, k - 1)))
        form.require(quotient * k + remainder - m, "==", stems)
        return quotient, remainder

    def _sides(self, m: Rows, curve: Signum, parameters: Array, stems: Names) -> Rows:
        """What the jumps on either side of 0 add to the value there."""
        levels, value = curve.levels(parameters), Rows.zeros(m.count)
        for name, way, place in ((".above", 1.0, 2), (".below", -1.0, 0)):
            at = np.flatnonzero(jump := levels[:, place] - levels[:, 1])
            rows, names = m.take(at) * way, suffixed(selected(stems, at), name)
            _, positive, step = self.form.beside_zero(rows, curve.tolerance(parameters)[at], names)
            past = self.form.either(names, rows - (positive - step), rows - positive)
            value += (past * jump[at]).into(at, m.count)
        return value


def _differences(pairs: Rows) -> tuple[Array, Array] | None:
    """The numbers and their offsets, if the rows are the differences of every two, as on a chessboard."""
    terms = pairs.only(~pairs.is_constant).merged()
    ids, place = np.unique(terms.ids[0], return_inverse=True)
    (i, j), (a, b) = place.reshape(-1, 2).T, terms.coef.reshape(-1, 2).T
    if pairs.count != math.comb(len(ids), 2) or (a != -b).any() or (np.abs(a) != 1).any():
        return None
    gaps = np.where(np.eye(len(ids)), 0.0, np.nan)
    gaps[i, j], gaps[j, i] = pairs.constants() * a, pairs.constants() * b
    return (ids, gaps[:, 0]) if (gaps == gaps[:, :1] - gaps[:, 0]).all() else None

"""A curve that jumps, as the polynomial through its values at every pattern of its argument's bits.

It is exact whatever the bits, so it needs no penalty. Degree reduction then pays for its longer products,
which all the atoms on those bits share.
"""

from __future__ import annotations

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, sum_by
from qdsl.ir.curves import Discrete
from qdsl.ir.discrete import Lookup
from qdsl.ir.program import Draft, Rule
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role
from qdsl.lowerings.atoms.base import AtomLowering, Bends, Lowered
from qdsl.lowerings.atoms.quotients import as_kink, in_whole_numbers, tie
from qdsl.lowerings.atoms.tabulation import differences, expanded, numbers_in
from qdsl.lowerings.base import width
from qdsl.lowerings.bits import by_encoding, in_bits

_MAX_BITS = 12
_MAX_PLANNED = 50_000  # monomials


class Multilinear(AtomLowering):
    name, curves = "multilinear", Discrete
    note = "m depends on a few bits, so f(m) is the polynomial through its values"

    def applies(self, draft: Draft, batch: Bends) -> Array:
        return np.asarray(_bits_read(draft, batch.m) <= _MAX_BITS)

    def bits(self, draft: Draft, batch: Bends) -> Array:
        """Its share of the products. Planning very many is slow, so any other form is then preferred."""
        first, count = numbers_in(batch.m, 1)[0][0], _bits_read(draft, batch.m).astype(np.int64)
        _, kind, sharing = np.unique(first << 8 | count, return_inverse=True, return_counts=True)
        is_slow = not isinstance(batch.curve, Lookup) and (2.0 ** count[count > 2]).sum() > _MAX_PLANNED
        return np.where(
            is_slow & (count > 2), _MAX_PLANNED, _products(count, batch.is_direct) / sharing[kind]
        )

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        self.record(draft, batch, {}, numbers={})
        return _through_values(draft, batch, batch.m)


class Indexed(AtomLowering):
    """A look-up whose index has too many bits beneath it gets a copy of that index, with few."""

    name, curves = "indexed", Lookup
    note = "a number is tied to m, and f(m) is the polynomial through the table, in that number's bits"

    def bits(self, draft: Draft, batch: Bends) -> Array:
        own = width(np.rint(batch.bounds.width))
        return np.asarray(own + _products(own, batch.is_direct))

    def emit(self, draft: Draft, batch: Bends) -> Lowered:
        m, bounds = in_whole_numbers(draft, batch)
        m, steps = m - bounds.lower, bounds.width.astype(np.int64)
        index = draft.add_numbers("index", batch.origin, batch.element, steps, steps)
        draft.add_rule(Rule(index, m))
        (slope,) = batch.curve.slopes([batch.relaxed.hull(bounds)], batch.parameters)
        slot = tie(draft, batch, move := slope.magnitude * batch.sign)
        draft.add_block(draft.symbols.simplify(m - Rows.of(index)), batch.origin, slot, squared=True)
        self.record(draft, batch, as_kink(move), numbers={"index": index}, slots={"M": slot})
        return _through_values(draft, batch, draft.symbols.simplify(Rows.of(index) + bounds.lower))


def _products(bits: Array, is_direct: Array) -> Array:
    """About how many product bits a polynomial needs: those within each half, or all if it is squared."""
    halves = 2.0 ** (bits // 2) + 2.0 ** (bits - bits // 2) - 1
    return np.asarray(np.where(is_direct, halves, 2.0**bits) - bits - 1)


def _bits_read(draft: Draft, m: Rows) -> Array:
    """Infinite where m holds a placeholder."""
    symbols = draft.symbols
    row, ids = np.divmod(np.unique(m.row << 32 | m.ids), 1 << 32)
    bits = np.where(symbols.is_open[ids], np.inf, symbols.role[ids] == Role.VIEW)
    numbers = np.flatnonzero(symbols.is_number[ids])
    for encoding, group in by_encoding(symbols, ids[numbers]):
        bits[numbers[group]] = encoding.width
    return sum_by(row, bits, m.count)


def _through_values(draft: Draft, bends: Bends, m: Rows) -> Lowered:
    m, parts = in_bits(draft, m), []
    counts = numbers_in(m, 0)[1]
    for count in np.unique(counts).tolist():
        index = np.flatnonzero(counts == count)
        parts.append(_polynomials(bends.take(index), m.take(index), count).into(index, len(bends)))
    relaxed = bends.curve.bounds([m.bounds(draft.program.relaxed)], bends.parameters)
    return Lowered(Rows.total(parts, len(bends)), relaxed, np.zeros(len(bends)))


def _polynomials(bends: Bends, m: Rows, count: int) -> Rows:
    """For arguments that each hold ``count`` bits."""
    check_size(float(m.count) * 2**count * max(count, 1), "an atom on the bits of its argument")
    (bits, _), worth = numbers_in(m, count), 1 << np.arange(count)[::-1]
    pattern = worth @ (m.ids[:, None] == bits[:, m.row]).any(axis=0)
    points = sum_by(m.row << count | pattern, m.coef, m.count << count).reshape(m.count, *[2] * count)
    for axis in range(1, points.ndim):
        points = points.cumsum(axis)
    values = bends.curve.value([points.reshape(m.count, -1)], bends.parameters).reshape(points.shape)
    coef = expanded(values, *[differences] * count).reshape(m.count, -1)
    row, pattern = np.nonzero(coef)
    ids = np.where(pattern & worth[:, None], bits[:, row], ONE)
    return Rows(m.count, row, np.vstack([ids, 0 * row]), coef[row, pattern]).packed()

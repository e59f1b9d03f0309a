"""Forms with no slack, for conditions on one or two one-hot or domain-wall numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.ir.arrays import Array, counting, max_by
from qdsl.ir.program import Draft
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Code, Role, Symbols, Table
from qdsl.lowerings.base import Lowering
from qdsl.lowerings.conditions.base import Whole, penalise_unsquared
from qdsl.lowerings.validity import walls


@dataclass(frozen=True, eq=False)
class Cells(Table):
    """Condition ``row`` pays ``cost`` where u is at its grid point i and w at j. A lone u has w = ONE."""

    row: Array
    u: Array
    i: Array
    w: Array
    j: Array
    cost: Array

    def penalties(self, draft: Draft, count: int) -> Rows:
        """They are never negative, and an invalid domain wall pays more than any valid one."""
        total = (_is_at(draft, self.u, self.i) * _is_at(draft, self.w, self.j) * self.cost).into(
            self.row, count
        )
        dearest = max_by(self.row, self.cost, count)
        for ids, at in ((self.u, self.i), (self.w, self.j)):
            if (on := is_coded(draft.symbols, Code.DOMAIN_WALL)[ids]).any():
                # Each extra wall turns one indicator to −1, which takes off a line of cells at most.
                lines, line = np.unique(self.row[on] << 32 | at[on], return_inverse=True)
                toll = dearest + max_by(lines >> 32, np.bincount(line, self.cost[on]), count)
                rows, first = np.unique(self.row[on], return_index=True)
                total += walls(draft, ids[on][first]).into(rows, count) * toll
        return draft.symbols.simplify(total)


class OnEncoded(Lowering[Whole]):
    """For n <= 0 or, if ``equal``, for n = 0: the violation itself, where n is linear."""

    code: Code

    def __init__(self, equal: bool = False) -> None:
        self.signs = (1.0, -1.0) if equal else (1.0,)

    def applies(self, draft: Draft, batch: Whole) -> Array | bool:
        symbols = draft.symbols
        if self.code not in symbols.codes:
            return False
        terms, coded = batch.n.varying, is_coded(symbols, self.code)
        plain = ~terms.touching(~coded & ~is_bit(symbols) & (symbols.role != Role.ONE))
        return np.asarray(terms.touching(coded) & plain & (terms.lengths <= 2) & symbols.are_linear(terms))

    def emit(self, draft: Draft, batch: Whole) -> None:
        excess = Rows.total([self.excess(draft, batch.n * sign) for sign in self.signs], len(batch))
        most = np.maximum(batch.upper, -batch.lower if len(self.signs) > 1 else 0.0)
        penalise_unsquared(draft, batch, excess, most)

    def excess(self, draft: Draft, n: Rows) -> Rows:
        """max(0, n) on valid patterns, and never negative."""
        raise NotImplementedError


class Indicators(OnEncoded):
    """Σ max(0, n(i, j))·p_i·q_j, over the bits of one-hot numbers."""

    code = Code.ONE_HOT

    def excess(self, draft: Draft, n: Rows) -> Rows:
        (u, w), (a, b) = _two_terms(n)
        height, length = draft.symbols.steps[u] + 1, draft.symbols.steps[w] + 1
        row, cell = counting(height * length)
        i, j = np.divmod(cell, length[row])
        cost = n.constants()[row] + a[row] * i + b[row] * j
        return Cells(row, u[row], i, w[row], j, cost).take(cost > 0).penalties(draft, n.count)


class Thermometer(OnEncoded):
    """Σ p_k·(1 − q_k) for p <= q, over the bits of domain walls.

    An invalid pattern pays no less than the valid one with as many ones, so the walls need no more weight.
    """

    code = Code.DOMAIN_WALL

    def applies(self, draft: Draft, batch: Whole) -> Array | bool:
        if (fits := super().applies(draft, batch)) is False:
            return False
        return np.asarray(
            fits & (max_by(batch.n.row, np.abs(batch.n.coef) * ~batch.n.is_constant, len(batch)) == 1)
        )

    def excess(self, draft: Draft, n: Rows) -> Rows:
        """With each number counted from the end that it falls to, n = U + W − room."""
        (u, w), (a, b) = _two_terms(n)
        bounds, steps = n.bounds(draft.symbols.index_box), draft.symbols.steps
        room = np.rint(-bounds.lower).astype(np.int64)
        row, k = counting(np.rint(bounds.upper).astype(np.int64).clip(0))
        k += (room - steps[w])[row]

        def exceeds(ids: Array, sign: Array, level: Array) -> Rows:
            above = _is_above(draft, ids, np.where(sign < 0, steps[ids] - 1 - level, level))
            return above * np.where(sign < 0, -1.0, 1.0) + 1.0 * (sign < 0)

        return (exceeds(u[row], a[row], k) * exceeds(w[row], b[row], room[row] - 1 - k)).into(row, n.count)


def is_coded(symbols: Symbols, code: Code) -> Array:
    """The user's numbers that have this encoding. A domain wall of one step is a plain bit."""
    least = 1 if code == Code.ONE_HOT else 2
    return np.asarray((symbols.code == code) & (symbols.steps >= least) & (symbols.role == Role.VARIABLE))


def is_bit(symbols: Symbols) -> Array:
    return np.asarray((symbols.steps == 1) & (symbols.code != Code.ONE_HOT))


def _two_terms(n: Rows) -> tuple[Array, Array]:
    """The symbols and coefficients of linear rows, padded with ONE and 0."""
    terms = n.varying.merged()
    place = np.append(False, np.diff(terms.row) == 0).astype(np.intp)
    ids, coef = np.full((2, n.count), ONE), np.zeros((2, n.count))
    ids[place, terms.row], coef[place, terms.row] = terms.ids[0], terms.coef
    return ids, coef


def _is_above(draft: Draft, ids: Array, level: Array) -> Rows:
    """Whether each domain wall's grid index exceeds ``level``."""
    inside = np.flatnonzero((level >= 0) & (level < draft.symbols.steps[ids]))
    bits = Rows.of(draft.views(ids[inside], level[inside])).into(inside, len(ids))
    return bits + Rows.constant(np.ones(len(ids))).only(level < 0)


def _is_at(draft: Draft, ids: Array, index: Array) -> Rows:
    """Whether each number is at a grid point."""
    is_hot = draft.symbols.code[ids] == Code.ONE_HOT
    hot, rest = np.flatnonzero(is_hot), np.flatnonzero(~is_hot)
    edges = _is_above(draft, ids[rest], index[rest] - 1) - _is_above(draft, ids[rest], index[rest])
    return Rows.of(draft.views(ids[hot], index[hot])).into(hot, len(ids)) + edges.into(rest, len(ids))

"""The QUBO of some moves: a bit for each, and an energy that follows the change in cost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse, max_by, row_of, sum_by
from qdsl.ir.quadratic import Quadratic
from qdsl.ir.rows import Rows
from qdsl.solve.loop.couplings import pairs_in_rows
from qdsl.solve.loop.moves import Moves
from qdsl.solve.loop.prices import Prices
from qdsl.solve.loop.space import Centre


class Qubo(NamedTuple):
    linear: Array
    upper: Sparse

    def energies(self, bits: Array) -> Array:
        return np.asarray(bits @ self.linear + np.einsum("ks,sk->s", self.upper @ bits.T, bits))


def first_order(centre: Centre, prices: Prices, changes: Sparse, slope: Array) -> Array:
    """What the terms add for each move alone, but for the curvature of the long ones."""
    term, added = row_of(changes), changes.T @ slope
    if len(short := np.flatnonzero(~prices.is_long[term])):
        term, before = term[short], prices.cost(np.arange(len(centre.rows)), centre.rows)
        change = prices.cost(term, centre.rows[term] + changes.data[short]) - before[term]
        added += sum_by(changes.indices[short], change, len(added))
    return np.asarray(added)


def assemble(
    centre: Centre,
    moves: Moves,
    prices: Prices,
    objective: Qubo,
    changes: Sparse,
    slope: Array,
    curvature: Array,
) -> Qubo:
    linear, upper = objective
    size = len(moves)
    if changes.nnz:
        linear = linear + first_order(centre, prices, changes, slope)
        if curvature.any():
            rows = Rows(len(slope), row_of(changes), changes.indices[None] + 1, changes.data)
            squares = Quadratic.of_squares(rows, curvature, size + 1)
            linear, upper = linear + squares.diagonal[1:], upper + squares.upper[1:, 1:]
    if changes.nnz or moves.space.terms.is_curved.any():
        upper = upper + _pairs(centre, moves, prices, changes, slope)
    return _with_rivals_apart(Qubo(linear, upper), moves)


def _pairs(centre: Centre, moves: Moves, prices: Prices, changes: Sparse, slope: Array) -> Sparse:
    """What two moves add together that neither does alone: in the short rows, and inside curved ones."""
    terms, short = moves.space.terms, np.flatnonzero(~prices.is_long & (np.diff(changes.indptr) > 1))
    part = changes[short]
    part.sort_indices()
    row, first, second = pairs_in_rows(part)
    term, one, other = short[row], part.data[first], part.data[second]
    here, before = centre.rows[term], prices.cost(short, centre.rows[short])
    alone = prices.cost(short[row_of(part)], centre.rows[short[row_of(part)]] + part.data)
    value = prices.cost(term, here + one + other) - alone[first] - alone[second] + before[row]
    # What is left of a linear stretch is rounding, which would make the QUBO dense.
    value[np.abs(value) < 1e-12 * (np.abs(alone[first]) + np.abs(alone[second]))] = 0.0
    if len(alike := np.flatnonzero((one * other > 0) & moves.space.kinked[term])):
        # What two moves both mend is counted for each pair of them, which a third must not cash in.
        relief = np.maximum(max_by(first, -value, part.nnz), max_by(second, -value, part.nnz))
        one, other = first[alike], second[alike]
        value[alike] += np.minimum(relief[one], relief[other]) + _crowding(
            centre, prices, short, part, one, other
        )
    i, j = part.indices[first], part.indices[second]
    if terms.is_curved.any():
        first, second, extra = terms.interactions(centre.values, moves.delta.T.tocsr(), changes)
        if (extra := extra.tocoo()).nnz:
            term, first, second = extra.row, first[extra.col], second[extra.col]
            added = centre.rows[term] + changes[term, first] + changes[term, second]
            exact = prices.cost(term, added + extra.data) - prices.cost(term, added)
            value = np.append(value, np.where(prices.is_long[term], slope[term] * extra.data, exact))
            i, j = np.append(i, first), np.append(j, second)
    return sparse.csr_array((value, (i, j)), shape=(len(moves),) * 2)


def _crowding(
    centre: Centre, prices: Prices, short: Array, part: Sparse, first: Array, second: Array
) -> Array:
    """Two moves that fit before a row's kink pay a share of the cost that more like them would bring."""
    kinks, row, size = prices.kinks, row_of(part), np.abs(part.data)
    term = short[row]
    gap = (kinks.at - centre.rows)[term]
    towards = gap * part.data > 0
    count, total = (sum_by(row, each, len(short))[row] for each in (towards, size * towards))
    sides = np.where(np.isinf(kinks.lowest[term]), 2, 1)
    turn = np.where(
        prices.is_condition[term], sides * prices.price(term), (kinks.highest - kinks.lowest)[term]
    )
    spring, room, crowded = np.zeros(len(row)), np.abs(gap), towards & (total > np.abs(gap))
    mean, near = total[crowded] / count[crowded], room[crowded]
    spring[crowded] = turn[crowded] * np.minimum(2 * mean / (near * (near + mean)), 1 / mean)
    return np.where(
        size[first] + size[second] <= room[first], spring[first] * size[first] * size[second], 0.0
    )


def _with_rivals_apart(qubo: Qubo, moves: Moves) -> Qubo:
    """Two rivals cost about the most that the lesser could gain. No proof is needed: see ``settled``."""
    linear, upper = qubo
    rivals = sparse.triu(moves.sites @ moves.sites.T, 1, format="csr").sign()
    if not rivals.nnz:
        return qubo
    upper = upper - upper.minimum(0).multiply(rivals)
    pull, size = np.maximum(-upper.data, 0.0), len(linear)
    total, squared = (
        sum_by(row_of(upper), each, size) + sum_by(upper.indices, each, size) for each in (pull, pull**2)
    )
    gain = np.maximum(np.minimum(total, 2 * np.sqrt(squared)) - linear, 0.0)
    spare = (
        0.1 * np.median(np.abs(linear[linear != 0])) if linear.any() else np.abs(upper.data).max(initial=1.0)
    )
    rivals.data = np.minimum(gain[row_of(rivals)], gain[rivals.indices]) + spare
    return Qubo(linear, upper + rivals)

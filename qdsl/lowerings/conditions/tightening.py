"""Inequalities in whole numbers, restated so that their slacks are short."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.analysis.groups import Groups
from qdsl.ir.arrays import Array, any_by, max_by, min_by, offsets, sum_by
from qdsl.ir.grids import spacing
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role, Symbols
from qdsl.lowerings.conditions.base import Whole, whole_bounds


def shortest(whole: Whole, symbols: Symbols) -> Whole:
    """The same inequalities, with as short a slack as can be found."""
    n = whole.n
    # Neither step applies to coefficients that are small beside both the largest excess and the limit.
    small = np.minimum(whole.upper, np.abs(n.constants()) / 2)
    if not np.count_nonzero((np.abs(n.coef) > small[n.row]) & ~n.is_constant):
        return whole
    return _at_most_one(_tightened(whole, symbols), symbols)


def _tightened(whole: Whole, symbols: Symbols) -> Whole:
    """The same conditions with oversized coefficients cut: a bit need only outweigh the largest excess."""
    n, bounds = whole.n, whole_bounds(whole.n, symbols)
    is_bit = (symbols.steps == 1) | (symbols.role == Role.ONE)
    excess = np.where(~n.is_constant & is_bit[n.ids].all(axis=0), np.abs(n.coef) - bounds.upper[n.row], 0.0)
    if not (excess > 0).any():
        return whole
    cut = replace(n, coef=np.sign(n.coef) * np.maximum(excess, 0.0))
    n = (n - cut + replace(cut, ids=0 * cut.ids, coef=np.maximum(cut.coef, 0.0))).merged()
    divisor = np.maximum(spacing(n), 1.0)
    constant = np.ceil(n.constants() / divisor)
    varying = n.varying
    n = (replace(varying, coef=varying.coef / divisor[varying.row]) + constant).merged()
    bounds = whole_bounds(n, symbols)
    lower = np.maximum(bounds.lower, np.ceil(whole.lower / divisor))
    return Whole(whole.index, n, whole.step * divisor, lower, bounds.upper)


def _at_most_one(whole: Whole, symbols: Symbols) -> Whole:
    """Where any one bit fits the limit and no two do, only their count matters."""
    terms, room = whole.n.varying, -whole.n.constants()
    is_bit = (symbols.steps == 1) | (symbols.role == Role.ONE)
    unfit = ~is_bit[terms.ids].all(axis=0) | (terms.coef < 0) | (terms.coef > room[terms.row])
    found = np.flatnonzero(~any_by(terms.row[unfit], len(whole)) & (terms.lengths > 1) & (whole.lower < -1))
    ordered, first = terms.coef[np.lexsort((terms.coef, terms.row))], offsets(terms.lengths)[found]
    excess = ordered[first] + ordered[first + 1] - room[found]
    found, excess = found[excess > 0], excess[excess > 0]
    if not len(found):
        return whole
    counts = replace(terms, coef=np.ones(len(terms.coef))).take(found)
    counted = Whole(
        whole.index[found],
        counts - 1.0,
        whole.step[found] * excess,
        -np.ones(len(found)),
        counts.lengths - 1.0,
    )
    return Whole.joined([whole.take(~any_by(found, len(whole))), counted])


def lowest_in_groups(n: Rows, symbols: Symbols, groups: Groups) -> Array:
    """The least of each row while every one-hot group has one member set."""
    alone = ~n.ids[1:].any(axis=0) & any_by(groups.ids, len(symbols))[n.ids[0]]
    terms, rest = n.only(alone), whole_bounds(n.only(~alone), symbols).lower
    lowest = np.full(n.count, -np.inf)
    # A bit in two groups counts for its first, or else for its last: the rows or the columns of a square.
    for sign in (1, -1):
        group = sign * max_by(groups.ids, sign * groups.owner, len(symbols), -np.inf)[terms.ids[0]]
        keys, part, sizes = np.unique(
            terms.row << 32 | group.astype(np.int64), return_inverse=True, return_counts=True
        )
        least = min_by(part, terms.coef, len(keys))
        least = np.where(sizes == groups.sizes[keys & 0xFFFFFFFF], least, np.minimum(least, 0.0))
        lowest = np.maximum(lowest, rest + sum_by(keys >> 32, least, n.count))
    return lowest

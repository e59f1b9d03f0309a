"""Whether a problem's terms would cancel, or lose their digits, if it were multiplied out as it stands.

It is ill-conditioned if a variable lies far from 0, or if terms of very different sizes share a row.
"""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by, extremes, is_whole, max_by, min_by
from qdsl.ir.curves import Polyline
from qdsl.ir.grids import MAX_STEPS
from qdsl.ir.problem import Node, Problem
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Symbols

_MAX_SCANNED = 50_000  # terms of an objective; a longer one is seldom added up from different scales


def is_ill_conditioned(problem: Problem) -> bool:
    symbols, objective = problem.symbols, problem.objective
    return bool(
        symbols.has_far
        or any(map(is_bracket, problem.nodes))
        or is_badly_scaled(problem.conditions.rows, symbols)
        or (len(objective.coef) <= _MAX_SCANNED and _swamped(objective, symbols))
    )


def is_bracket(node: Node) -> bool:
    """Whether the node only holds sums together, so that they are added up before they are multiplied."""
    return type(node.curve) is Polyline and not node.uses.origin.any()


def is_badly_scaled(rows: Rows, symbols: Symbols, ratio: float = MAX_STEPS) -> bool:
    """Whether any row is ``badly_scaled``, which the extremes of all their terms usually rule out."""
    if not len(rows.coef):
        return False
    least, most = extremes(term_steps(rows, symbols))
    return not most / ratio <= least and bool(badly_scaled(rows, symbols, ratio).any())


def term_steps(rows: Rows, symbols: Symbols) -> Array:
    """What one step of its numbers is worth to each term."""
    return np.abs(rows.coef) if symbols.has_unit_steps else rows.sizes(symbols.stride)


def badly_scaled(rows: Rows, symbols: Symbols, ratio: float) -> Array:
    """The rows whose terms' steps span more than ``ratio``, and do not add up exactly."""
    size = term_steps(rows, symbols)
    row, size = rows.row[size > 0], size[size > 0]
    if not len(size) or size.max() / ratio <= size.min():
        return np.zeros(rows.count, dtype=bool)
    inexact = any_by(row[~is_whole(size) | (size >= 2.0**50)], rows.count)
    return np.asarray(inexact & (max_by(row, size, rows.count) / ratio > min_by(row, size, rows.count)))


def _swamped(objective: Rows, symbols: Symbols) -> bool:
    """Whether small terms lose their digits: beside huge ones, or among large like terms that cancel."""
    if not is_badly_scaled(objective, symbols):
        return False
    if is_badly_scaled(objective, symbols, MAX_STEPS**2):
        return True
    terms, starts = objective.without_powers(symbols.is_binary, symbols.is_spin).grouped()
    size = np.abs(terms.coef)
    left = np.maximum(np.abs(np.add.reduceat(terms.coef, starts)), np.minimum.reduceat(size, starts))
    return bool((np.add.reduceat(size, starts) > MAX_STEPS * left).any())

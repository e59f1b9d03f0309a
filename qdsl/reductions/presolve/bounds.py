"""Bound propagation: a term can be no larger than the rest of its row leaves room for."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, first_true, sum_by
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Node, Sense
from qdsl.ir.rows import ONE, ROUNDING, Rows
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.infeasibility import contradicted
from qdsl.reductions.narrowing import narrow
from qdsl.reductions.presolve.groups import less_group_minima
from qdsl.reductions.whole import Whole, uncertainty

_ROUNDS = 10, 200
_WORK = 1_000_000  # terms times rounds, since a chain of rows takes a round for each link
_PROGRESS = 1e-4  # of a range: a cycle of rows can cut less than this for a very long time
_BISECTIONS = 32


def propagate_bounds(whole: Whole) -> Reduced:
    """A variable that is left with one value is fixed."""
    problem, every = whole.problem, np.arange(whole.n.count)
    two_sided = np.flatnonzero((whole.sense != Sense.AT_MOST) & (whole.sense != Sense.BELOW))
    sides, condition = Rows.stack([whole.n, -whole.n.take(two_sided)]), np.append(every, two_sided)
    unequal = whole.sense == Sense.UNEQUAL
    grouped, side = less_group_minima(whole, sides, (whole.exact & ~unequal)[condition])
    sides, condition = Rows.stack([sides, grouped]), np.append(condition, condition[side])
    limit = np.where(unequal, np.inf, whole.margin)
    domains = _Domains(whole)
    domains.propagate(sides, limit[condition], condition, (unequal & whole.exact)[condition])
    for node in reversed(problem.nodes):
        domains.descend(node)
    number = problem.symbols.is_number
    return narrow(problem, domains.box.lower * number, domains.box.upper * number, Keeps.FEASIBLE)


class _Domains:
    """What is left of each symbol's range, and the condition that last cut it."""

    def __init__(self, whole: Whole) -> None:
        self.problem, self.box = whole.problem, whole.box.copy()
        self.is_whole = self.problem.symbols.is_number | self.problem.noise.exact
        self.cause = np.full(len(self.is_whole), -1)

    def propagate(self, rows: Rows, limit: Array, condition: Array, nonzero: Array | bool = False) -> None:
        """From ``rows <= limit``. The ``nonzero`` rows are whole, so at most −1 once they cannot be more."""
        active = rows
        for _ in range(np.clip(_WORK // (len(rows.coef) + 1), *_ROUNDS)):
            terms = active.monomial_bounds(self.box)
            least, most = (sum_by(active.row, end, rows.count) for end in (terms.lower, terms.upper))
            live = (active.lengths > 0) | (rows.lengths == 0)
            room = np.where(nonzero & (most <= 0) & live, -1.0, limit) - least
            if (row := first_true((room < 0) & live)) is not None:
                raise contradicted(self.problem, condition[row])
            tight = terms.width > room[active.row]
            cut = self._cut(active.only(tight), (terms.lower + room[active.row])[tight], condition)
            if not cut.any():
                return
            active = rows.only(rows.touching(cut)[rows.row])

    def _cut(self, terms: Rows, most: Array, condition: Array) -> Array:
        """Which symbols are notably narrowed by holding each term to at most so much."""
        before, box = self.box, self.box.copy()
        for level, ids in enumerate(terms.ids):
            cofactor, own = terms.monomial_bounds(before, skip=level), before[ids]
            left = _where_at_most(cofactor.lower, most, own).hull(_where_at_most(cofactor.upper, most, own))
            lower = np.where(self.is_whole[ids], np.ceil(left.lower), left.lower)
            upper = np.where(self.is_whole[ids], np.floor(left.upper), left.upper)
            cut = ((lower > own.lower) | (upper < own.upper)) & (ids != ONE)
            np.maximum.at(box.lower, ids[cut], lower[cut])
            np.minimum.at(box.upper, ids[cut], upper[cut])
            self.cause[ids[cut]] = condition[terms.row[cut]]
        if (symbol := first_true(box.lower > box.upper)) is not None:
            raise contradicted(self.problem, self.cause[symbol])
        self.box = box
        return np.asarray(box.width < (1 - _PROGRESS) * before.width)

    def descend(self, node: Node) -> None:
        """From the atoms that were cut, to their arguments."""
        problem, node = self.problem, node.take(np.flatnonzero(self.cause[node.uses.ids] >= 0))
        if not len(ids := node.uses.ids):
            return
        noise = problem.noise.error[ids] + ROUNDING * problem.ranges.magnitude[ids]
        allowed = self.box[ids].widened(4 * noise)
        margins = [uncertainty(problem, arg) for arg in node.args]
        args = list(map(problem.symbols.to_index, node.args))
        ranges = [arg.bounds(self.box).widened(margin) for arg, margin in zip(args, margins, strict=True)]
        for position, (arg, margin) in enumerate(zip(args, margins, strict=True)):
            lower, upper = ranges[position].lower, ranges[position].upper
            least, most = (
                _edge(node, ranges, position, allowed, *way) for way in ((lower, upper), (upper, lower))
            )
            limit = np.append(most + margin, margin - least)
            self.propagate(Rows.stack([arg, -arg]), limit, np.tile(self.cause[ids], 2))


def _where_at_most(factor: Array, most: Array, within: Interval) -> Interval:
    """The v ``within`` with factor · v <= most; from ∞ to −∞ where there is none."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        edge = most / factor
    lower = np.where(factor < 0, np.maximum(edge, within.lower), within.lower)
    upper = np.where(factor > 0, np.minimum(edge, within.upper), within.upper)
    none = (lower > upper) | ((factor == 0) & (most < 0))
    return Interval(np.where(none, np.inf, lower), np.where(none, -np.inf, upper))


def _edge(
    node: Node, args: list[Interval], position: int, allowed: Interval, start: Array, stop: Array
) -> Array:
    """How far from ``start`` one argument must go before the atom can have an allowed value."""
    args, near, far = list(args), start, stop
    for _ in range(_BISECTIONS):
        middle = (near + far) / 2
        args[position] = Interval.spanning(start, middle)
        values = node.curve.bounds(args, node.uses.parameters)
        missed = (values.lower > allowed.upper) | (values.upper < allowed.lower)
        near, far = np.where(missed, middle, near), np.where(missed, far, middle)
    return near

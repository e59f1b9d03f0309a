"""The conditions in one spelling: limits on distinct sums, in the least whole numbers.

Whatever reads this cannot tell x + y ≤ 1 from 3 − 2x − 2y > 0 or xy = 0, an equality from a pair of
inequalities, spins from binaries, or one copy of a condition from two.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qdsl.analysis.groups import Groups
from qdsl.analysis.restating import Linear, linear_conditions
from qdsl.ir.arrays import (
    Array,
    any_by,
    are_whole,
    is_among,
    is_rising,
    max_by,
    min_by,
    offsets,
    run_starts,
    sum_by,
)
from qdsl.ir.grids import spacing
from qdsl.ir.matrices import csr, empty
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.records import cached_property
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Table

SIDES = np.array([[1.0], [-1.0]])  # a limit's two sides: on its sum, and on minus its sum
# By side and sense: whether the row may reach 0 from that side, and not pass it.
_CLOSED = np.array(
    [[each in (Sense.EQUAL, Sense.PENALTY, also) for each in Sense] for also in (Sense.AT_MOST, None)]
)


@dataclass(frozen=True, eq=False)
class Sources(Table):
    """``condition`` states ``limit``, or else a looser one that does not ``bind``. See ``Linear.worth``."""

    condition: Array
    limit: Array
    binds: Array  # a column for each side
    worth: Array


@dataclass(frozen=True, eq=False)
class Limits:
    """``SIDES · sums <= ends``, where a side that cannot be broken has an infinite end.

    The sums are sorted, and are over counts: a variable's ``steps`` up from its lower bound or, where it is
    ``flipped``, down from its upper one. Flips make each one-hot group read Σx = 1. A sum with no grid is not
    ``whole``.
    """

    sums: Rows
    ends: Array
    whole: Array
    sources: Sources
    steps: Array
    flipped: Array

    @staticmethod
    def find(problem: Problem) -> Limits:
        steps = problem.symbols.steps
        return _flipped(_merged(_in_whole_numbers(linear_conditions(problem), steps)))

    def __len__(self) -> int:
        return self.sums.count

    @cached_property
    def reach(self) -> Array:
        """The most that each side can be."""
        return _reach(self.sums, self.steps)

    @cached_property
    def room(self) -> Array:
        """How far each side can rise from its least before it is broken."""
        return np.asarray(self.ends + self.reach[::-1])

    @cached_property
    def _counts_bits(self) -> Array:
        """The equalities on a plain sum of bits."""
        sums = self.sums
        other = any_by(sums.row[(sums.coef != 1) | (self.steps[sums.ids[0]] != 1)], len(self))
        return np.asarray(self.whole & ~other & (self.ends[0] == -self.ends[1]))

    @cached_property
    def groups(self) -> Groups:
        """The one-hot groups, whose ``rows`` are limits."""
        if not len(found := (self.ends[0] == 1).nonzero()[0]):
            return Groups(found, empty((0, len(self.steps))))
        found = found[self._counts_bits[found]]
        members = self.sums.only(any_by(found, len(self))[self.sums.row])
        arrays = members.coef, members.ids[0], offsets(members.lengths[found])
        return Groups(found, csr(*arrays, (len(found), len(self.steps))))

    @cached_property
    def disjoint(self) -> Groups:
        """The groups that meet no other."""
        if len(self.groups) < 2:
            return self.groups
        alone = np.bincount(self.groups.ids, minlength=len(self.steps)) <= 1
        return self.groups if alone.all() else self.groups.within(alone)


def _reach(sums: Rows, steps: Array) -> Array:
    spans = sums.coef * steps[sums.ids[0]]
    return sum_by(sums.row + sums.count * (spans < 0), np.abs(spans), 2 * sums.count).reshape(2, -1)


def _in_steps(sums: Rows, steps: Array, tolerance: Array) -> tuple[Rows, Array, Array]:
    """Each sum over its grid step, that step, and whether it has one."""
    if (np.abs(sums.coef) == 1).all():
        return sums, np.ones(sums.count), 4 * tolerance < 1
    step = spacing(sums)
    if are_whole(sums.coef) and not np.count_nonzero(step != 1):
        return sums, step, 4 * tolerance < 1
    with np.errstate(invalid="ignore", divide="ignore"):
        multiples = np.rint(sums.coef / step[sums.row])
    misfit = sum_by(sums.row, np.abs(sums.coef - multiples * step[sums.row]) * steps[sums.ids[0]], sums.count)
    whole = (step > 4 * tolerance) & (misfit <= tolerance)
    coef = np.where(whole[sums.row], multiples, sums.coef)
    return replace(sums, coef=coef), np.where(whole, step, 1.0), whole


def _in_whole_numbers(linear: Linear, steps: Array) -> Limits:
    """A limit for each row, with its first coefficient positive. A ≠ with values on both sides is none."""
    count, sense, tolerance = len(linear), linear.sense, linear.tolerance
    sums = linear.rows.varying.packed()
    sums = sums if is_rising(sums.row * len(steps) + sums.ids[0]) else sums.merged()
    sums, step, whole = _in_steps(sums, steps, tolerance)
    at_zero, miss, reach = -SIDES * linear.rows.constants() / step, tolerance / step, _reach(sums, steps)
    closed = np.where(whole, np.floor(at_zero + miss), at_zero + miss / 2)
    ends, kept = np.where(_CLOSED[:, sense], closed, np.inf), np.arange(count)
    if np.count_nonzero(is_among(sense, (Sense.BELOW, Sense.UNEQUAL))):
        strict = np.where(whole, np.ceil(at_zero - miss) - 1, np.nextafter(at_zero - miss, -np.inf))
        one_way = (sense == Sense.UNEQUAL) & whole & (closed == reach) & (strict < reach)
        ends = np.where(one_way | ((SIDES > 0) & (sense == Sense.BELOW)), strict, ends)
        kept = np.flatnonzero((sense != Sense.UNEQUAL) | one_way.any(axis=0))
    ends[ends >= reach] = np.inf

    first = run_starts(sums.row)
    turned = any_by(sums.row[first[sums.coef[first] < 0]], count)
    if turned.any():
        sums, ends = sums * np.where(turned, -1.0, 1.0), np.where(turned, ends[::-1], ends)
    sources = Sources(linear.condition[kept], np.arange(len(kept)), ends.T[kept] < np.inf, linear.worth[kept])
    if len(kept) < count:
        sums, ends, whole = sums.take(kept), ends[:, kept], whole[kept]
    return Limits(sums, ends, whole, sources, steps, np.zeros(len(steps), dtype=bool))


def _merged(limits: Limits) -> Limits:
    """With the tightest ends of equal sums. They are found by a hash, and then compared."""
    sums, count = limits.sums, len(limits)
    if count < 2:
        return limits
    key = sum_by(sums.row, sums.coef * np.sin(np.arange(len(limits.steps)) ** 1.5)[sums.ids[0]], count)
    if np.diff(np.sort(key)).all():
        return limits
    inverse = np.unique(key, return_inverse=True)[1]
    like = min_by(inverse, np.arange(float(count)), count)[inverse].astype(np.int64)
    starts = offsets(sums.lengths)
    differs = (sums.lengths != sums.lengths[like]) | ~limits.whole | ~limits.whole[like]
    like[differs] = np.flatnonzero(differs)
    twin = np.arange(len(sums.row)) + (starts[like] - starts[:-1])[sums.row]
    differs = any_by(sums.row[(sums.ids[0] != sums.ids[0, twin]) | (sums.coef != sums.coef[twin])], count)
    like[differs] = np.flatnonzero(differs)

    is_kept = like == np.arange(count)
    kept, limit = np.flatnonzero(is_kept), (np.cumsum(is_kept) - 1)[like]
    ends = np.stack([min_by(limit, side, len(kept)) for side in limits.ends])
    binds = limits.sources.binds & (limits.ends == ends[:, limit]).T
    sources = replace(limits.sources, limit=limit, binds=binds)
    return replace(
        limits,
        sums=sums.only(is_kept[sums.row]).into(limit, len(kept)),
        ends=ends,
        whole=limits.whole[kept],
        sources=sources,
    )


def _flipped(limits: Limits) -> Limits:
    """With the bits flipped of which all but one must be set, unless a group has them as they are."""
    sums, size = limits.sums, len(limits.steps)
    cold = (limits.room[1] == 1) & (sums.lengths > 2)
    if not np.count_nonzero(cold) or not np.count_nonzero(cold := cold & limits._counts_bits):
        return limits
    flipped = any_by(sums.ids[0, cold[sums.row]], size) & ~any_by(limits.groups.ids, size)
    turns = flipped[sums.ids[0]]
    ends = limits.ends - SIDES * sum_by(sums.row, sums.coef * turns, len(limits))
    sums = replace(sums, coef=np.where(turns, -sums.coef, sums.coef))
    falling = max_by(sums.row, sums.coef, len(limits)) == 0
    sources = limits.sources
    binds = np.where(falling[sources.limit, None], sources.binds[:, ::-1], sources.binds)
    sums, ends = sums * np.where(falling, -1.0, 1.0), np.where(falling, ends[::-1], ends)
    return replace(limits, sums=sums, ends=ends, sources=replace(sources, binds=binds), flipped=flipped)

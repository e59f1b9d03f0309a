"""The weights that feasibility rests on, and the multipliers: each follows what the samples break.

A sampler does best on the lightest weights that still leave some reads feasible. Every quantity here is a
ratio to the model's own sizes, so scaling the objective or a row changes nothing.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qdsl.hardware.penalties import least_costs
from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.program import Multipliers, Program
from qdsl.targets.qubo.compiled import Compiled
from qdsl.tuning.reads import Reads

_FIRST, _FIRST_SLOPED = 0.5, 0.2  # what a typical violation costs at first, over what a variable is worth
_FEW, _PLENTY = 0.12, 0.5  # the shares of feasible reads between which the weights rest
_STRIDES, _FASTER, _SLOWER = (0.15, 2.0), 1.3, 0.5  # in doublings; after a step the same way, or a turn
_LOWEST = -12.0  # doublings
_MEMORY = 0.9  # of a row's own extra weight, from one call to the next
_PUSH = 0.3  # of a row's typical coefficient: the least that a broken row counts as broken by
_MAX_LABELS = 8  # that move apart; the others move together


@dataclass(frozen=True, eq=False)
class _Levels:
    """Each group's weight in doublings, and how it last moved."""

    level: Array
    stride: Array
    heading: Array
    waited: Array  # for the multipliers to mend it
    sloped: Array  # whether it has inequalities with multipliers

    def moved(self, held: Array) -> _Levels:
        """``held`` is the share of the reads that break nothing in each group."""
        alone = 1 / len(held)  # as if the groups broke independently
        heading = 1.0 * (held < _FEW**alone) - (held >= _PLENTY**alone - 1e-9)
        waited = (self.waited + 1) * (heading > 0)
        heading *= ~(self.sloped & (waited % 2 == 1))
        turn = heading * self.heading
        stride = np.clip(self.stride * np.select([turn > 0, turn < 0], [_FASTER, _SLOWER], 1.0), *_STRIDES)
        level, heading = self.level + heading * stride, np.where(heading != 0, heading, self.heading)
        return _Levels(level, stride, heading, waited, self.sloped)


@dataclass(frozen=True, eq=False)
class Feedback:
    """The weight of each of ``slots`` is its ``first``, doubled by its group's level and by its ``own``."""

    slots: Array
    group: Array
    first: Array
    ceiling: Array
    levels: _Levels
    own: Array
    rows: Multipliers  # at the values that they started from
    sizes: Array  # of each row's typical coefficient
    multipliers: Array

    @staticmethod
    def of(model: Compiled, slots: Array, duals: Array, worth: float) -> Feedback:
        """``worth`` is that of a typical variable's step, or 0."""
        rows, derived = replace(model.program.multipliers, value=duals), model.weights.value[slots]
        terms = rows.n.only(~rows.n.is_constant)
        sizes = np.exp(
            sum_by(terms.row, np.log(np.abs(terms.coef)), len(rows)) / np.maximum(terms.lengths, 1)
        )
        cost = least_costs(model) / _FIRST
        cost[rows.index + 1] = (rows.step * sizes) ** 2 / np.where(rows.may_undercut, _FIRST_SLOPED, _FIRST)
        first = np.minimum(worth / cost[slots], derived) if worth else 1 / cost[slots]
        ceiling = np.log2(4 * np.maximum(derived / first, 16))
        group = groups(model.program, slots)
        zeros = np.zeros(group.max(initial=-1) + 1)
        sloped = any_by(group[np.isin(slots, rows.index[rows.may_undercut] + 1)], len(zeros))
        levels = _Levels(zeros, zeros + 1, zeros, zeros, sloped)
        return Feedback(slots, group, first, ceiling, levels, np.zeros(len(slots)), rows, sizes, duals)

    @property
    def weights(self) -> Array:
        doublings = np.clip(self.levels.level[self.group] + self.own, _LOWEST, self.ceiling)
        return np.asarray(self.first * 2**doublings)

    def slowed(self, stride: float) -> Feedback:
        levels = replace(self.levels, stride=np.minimum(self.levels.stride, stride))
        return replace(self, levels=replace(levels, heading=0 * levels.heading))

    def after(self, reads: Reads) -> Feedback:
        broken, count = reads.broken[self.slots], len(self.levels.level)
        if not count:
            return self
        holds = np.array([~broken[self.group == each].any(axis=0) for each in range(count)])
        levels = self.levels.moved(holds @ reads.shares)
        # A row that breaks more often than its fellows gains on them. The square discounts chance.
        push = (broken @ reads.shares) ** 2
        push -= (sum_by(self.group, push, count) / np.bincount(self.group))[self.group]
        moved = replace(self, levels=levels, own=_MEMORY * self.own + push)
        return replace(moved, multipliers=self._priced(reads, moved.weights)) if len(self.rows) else moved

    def _priced(self, reads: Reads, weights: Array) -> Array:
        """An augmented Lagrangian's step. What it has added to the duals shrinks as the weights do."""
        rows, own = self.rows, self.rows.index + 1
        # A row whose weight was given since tighten priced it has none here, and keeps its dual.
        before, after = (sum_by(self.slots, each, own.max() + 1)[own] for each in (self.weights, weights))
        n = rows.n.evaluate(reads.index.astype(float))
        # All the inequalities must hold at once, so each aims its worst reads at its limit, and not its mean.
        worst = np.quantile(n, 1 - 0.5 / max(rows.may_undercut.sum(), 5), axis=1)
        breaks = (n > 0) @ reads.shares
        worst = np.where(breaks > 0, np.maximum(worst, _PUSH * self.sizes * breaks), worst)
        stepped = self.multipliers + 2 * before * rows.step**2 * np.where(rows.equal, n @ reads.shares, worst)
        kept = np.divide(after, before, out=np.ones(len(rows)), where=after < before)
        return allowed(rows, rows.value + (allowed(rows, stepped) - rows.value) * kept)


def allowed(rows: Multipliers, values: Array) -> Array:
    """An inequality's multiplier is never negative, and one that has no term is 0."""
    return np.asarray(np.where(rows.equal, values, np.maximum(values, 0.0)) * ~rows.is_unwritten)


def groups(program: Program, slots: Array) -> Array:
    """A number for each slot, shared by those of one label and kind. Labels of one row go together."""
    label = program.labels.of_origin[program.slots.origin[slots]]
    sizes = np.bincount(label)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_LABELS]
    label = np.where(any_by(largest, len(sizes))[label] & (sizes[label] > 1), label + 1, 0)
    kind, rows = program.slots.purpose.astype(np.int64), program.multipliers
    kind[rows.index[rows.may_undercut] + 1] = -1
    return np.asarray(np.unique(np.stack([label, kind[slots]]), axis=1, return_inverse=True)[1].ravel())

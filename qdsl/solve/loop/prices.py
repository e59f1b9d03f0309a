"""What the terms cost in one call: multipliers in place of slack bits, and weights that adapt by row.

A *short* row is priced as it is, pair of moves by pair. A *long* one becomes a parabola. If it has one convex
kink it is *held*: the parabola follows the augmented Lagrangian, in which a slack, or an atom's t and z, is a
number.
"""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by
from qdsl.ir.curves import Discrete
from qdsl.ir.problem import Sense, fail
from qdsl.solve.loop.space import Space

_FIRST = (
    0.3  # a weight starts at this share of a typical gain: the samples raise it faster than they lower it
)
_AMPLE = 10.0  # times the largest gain
_RISE, _HELD_RISE = 1.3, 1.1  # of a weight whose row is broken
_SHARED_RISE = 1.2  # of every weight, while breaking rules pays
_FALL, _HELD_FALL = 0.8, 0.9  # once it does not
_STEP = 0.5  # of the augmented Lagrangian's full step, since samples are noisy
_MARGIN = 0.5  # standard deviations
_MAX_EXCESS = 1e6  # a weight over an ample one: an infeasible model must not overflow


class Prices:
    """A weight is in units of the objective for each unit of its row. ``pairwise`` makes every row short."""

    def __init__(self, space: Space, pairwise: bool) -> None:
        self.space, self.terms, self.kinks = space, space.terms, space.kinks
        lowest, highest = self.kinks.lowest, self.kinks.highest
        self.is_condition = np.arange(space.terms.count) < len(space.priced)
        self.is_long = space.is_long & ~(space.can_be_paired & pairwise)
        self.is_held = self.is_long & (lowest < highest)
        self.multiplier = np.where(self.is_held, np.clip(0.0, lowest, highest), 0.0)
        self.multiplier[self.is_condition] = space.duals
        self.first_multiplier = self.multiplier.copy()
        # Past the turn in an atom's slope, a weight would only blur the kink less than the moves can tell.
        self.most = np.where(self.is_held, highest - lowest, np.inf)
        self.is_smoothed = np.isfinite(self.most) & space.has_numbers
        self.width = np.ones(space.terms.count)
        self.weight = self._least = self._ample = np.zeros(0)

    def measure(self, widths: Array, gains: Array) -> None:
        """``widths`` are how far this call's moves shift each row, and ``gains`` the quadratic objective."""
        self.width = np.where(widths > 0, widths, self.width)
        unequal = np.flatnonzero(self.terms.conditions.sense == Sense.UNEQUAL)
        self.width[unequal] = self.kinks.finest[unequal]  # it fails by no more, however far a move takes it
        if len(self.weight):
            return
        atoms = np.flatnonzero(np.isfinite(self.kinks.highest) & (self.kinks.lowest != self.kinks.highest))
        turns = np.abs(self.kinks.highest - self.kinks.lowest)[atoms] * self.width[atoms]
        gains = np.append(gains, self._jumps())
        sizes = next((each for each in (np.abs(gains[gains != 0]), turns) if len(each)), np.ones(1))
        duals = (np.abs(self.multiplier) * self.width)[self.is_condition & (self.multiplier != 0)]
        typical = min(np.median(each) for each in (sizes, duals) if len(each))
        first = np.minimum(_FIRST * typical / self.width, self.most)
        self.weight = np.where(self.is_smoothed, self.most, first)
        self._least, self._ample = self.weight / 100, _AMPLE * np.append(sizes, turns).max() / self.width

    def _jumps(self) -> Array:
        """About what a move gains in each term of the objective that jumps."""
        problem, rest = self.space.problem, self.terms.rest
        jumping = [node.uses.ids for node in problem.nodes if isinstance(node.curve, Discrete)]
        marked = problem.above(any_by(np.concatenate([[0], *jumping])[1:], len(problem.symbols)))
        return np.asarray(rest.only(rest.holding(marked) > 0).monomial_bounds(problem.ranges).width / 2)

    def price(self, term: Array) -> Array:
        """Of each unit by which a short condition fails."""
        return np.asarray(np.abs(self.multiplier[term]) + self.weight[term])

    def cost(self, term: Array, value: Array) -> Array:
        """Of each of the terms, if its row had this value."""
        cost, is_held = value.copy(), self.is_held[term]
        for atoms in self.terms.atoms:
            position = term - atoms.start
            if len(own := np.flatnonzero((position >= 0) & (position < len(atoms.factor)) & ~is_held)):
                cost[own] = atoms.cost(position[own], value[own])
        if len(own := np.flatnonzero(self.is_condition[term] & ~is_held)):
            row, residual, conditions = term[own], value[own], self.terms.conditions
            fails = fail(conditions.sense[row], residual, conditions.tolerance[row])
            cost[own] = fails * self.price(row) * np.maximum(np.abs(residual), self.kinks.finest[row])
        if len(own := np.flatnonzero(is_held)):
            row, (at, lowest, highest, _) = term[own], self.kinks
            residual, stiffness, held = value[own] - at[row], self._stiffness[row], self.multiplier[row]
            slope = np.clip(held + stiffness * residual, lowest[row], highest[row])
            cost[own] = slope * residual - (slope - held) ** 2 / (2 * stiffness)
        return cost

    @property
    def _stiffness(self) -> Array:
        return np.asarray(2 * self.weight / self.width)

    def parabolas(self, rows: Array) -> tuple[Array, Array]:
        """For each long row, the factors of d and d² in a parabola that follows its cost at ``rows`` + d."""
        slope, curvature = np.zeros((2, len(rows)))
        term, (at, lowest, highest, _) = np.flatnonzero(self.is_long), self.kinks
        here, width, gap = rows[term], self.width[term], (at - rows)[term]
        # A row that is clear of its kink must still feel it, or the sampler would cross it for free.
        is_far = (self.is_held & ~self.is_smoothed)[term] & (np.abs(gap) >= width)
        is_far &= np.isfinite(np.where(gap > 0, lowest[term], highest[term]))
        first = np.where(is_far, np.sign(gap) * width, -width)
        second = np.where(is_far, gap + first, width)
        base = self.cost(term, here)
        near, far = ((self.cost(term, here + step) - base) / step for step in (first, second))
        curvature[term] = (far - near) / (second - first)
        slope[term] = near - curvature[term] * first
        own_penalty = np.flatnonzero(self.is_long & self.is_condition & ~self.is_held)
        slope[own_penalty] = self.price(own_penalty) * np.where(rows[own_penalty] < 0, -1, 1)
        curvature[own_penalty] = 0.0
        return slope, curvature

    def learn(self, rows: Array, broken: Array, moved: Array, pays: bool, urgent: bool) -> None:
        """From a column for each good sample, the next centre first.

        ``pays``: that one gains by breaking rules. ``urgent``: weights must rise faster.
        """
        at, lowest, highest, _ = self.kinks
        residual = rows - at[:, None]
        here = residual[:, 0]
        # An inequality aims a little inside its limit, or half of the samples would break it.
        margin = np.where(np.isfinite(lowest) & np.isinf(highest), _MARGIN * residual.std(axis=1), 0.0)
        miss = np.where(self.is_smoothed, here, residual.mean(axis=1) + margin).clip(-self.width, self.width)
        step = np.where(self.is_smoothed, 1.0, _STEP) * self._stiffness * miss
        self.multiplier = np.where(
            self.is_held & moved, np.clip(self.multiplier + step, lowest, highest), self.multiplier
        )
        above = (here > 0) & (self.multiplier < highest) & (highest > 0)
        below = (here < 0) & (self.multiplier > lowest) & (lowest < 0)
        blame = ((above | below) & self.is_held).astype(float)
        blame[self.is_condition] = (broken[:, 0] + broken.mean(axis=1)) / 2
        factor = (
            np.where(self.is_condition & urgent, _RISE**2, np.where(self.is_held, _HELD_RISE, _RISE)) ** blame
        )
        if pays:  # like rows fail in turn, so all of them rise. A multiplier does that for a held one.
            held = float(np.clip((broken.sum(axis=0).min() - 1) / 3, 0, 1))
            factor *= np.where(
                self.weight < self._ample, _SHARED_RISE ** np.where(self.is_held, held, 1.0), 0.95
            )
        elif not (blame * ~self.is_condition).any():
            factor *= np.where(self.is_held | ~broken[:, 0].any(), _HELD_FALL, _FALL)
            surplus = np.where(self.is_condition, self.multiplier - self.first_multiplier, 0.0)
            self.multiplier = self.multiplier - (1 - _HELD_FALL) * surplus
        most = np.minimum(self.most, _MAX_EXCESS * self._ample)
        self.weight = np.where(
            self.is_smoothed, self.weight, np.clip(self.weight * factor, self._least, most)
        )

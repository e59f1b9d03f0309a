"""Every weight in force, from the inside out: atoms, then conditions and encodings, then products."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, sum_by, times
from qdsl.ir.curves import Square
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem, Sense
from qdsl.ir.program import Application, Program, Purpose
from qdsl.ir.structure import Groups
from qdsl.passes.atoms import hard_slopes, soft_slopes
from qdsl.weights.general import objective_gap
from qdsl.weights.local import Argument, repair_costs

ADJUSTABLE = (Purpose.CONDITION, Purpose.RESIDUAL, Purpose.ONE_HOT, Purpose.DOMAIN_WALL)


@dataclass(frozen=True, eq=False)
class Weights:
    """An entry per slot. While a placeholder is unbound, a derived weight covers its whole range."""

    value: Array  # as the user gives and reads it
    strength: Interval  # times its factor
    needed: Array  # what ``value`` must exceed where ``hard``, and otherwise reach
    hard: Array  # whether feasibility rests on it
    given: Array
    pending: Array  # whether it waits for a placeholder
    argument: Array
    errors: Array  # by origin: how far the least energy can be from the objective
    box: Interval  # every symbol's range over all bit patterns


def derive_weights(program: Program, problem: Problem, overrides: Mapping[str, Array]) -> Weights:
    """``problem`` is the program's own, with any placeholders bound; ``overrides`` are flat, by label."""
    return _Derivation(program, problem, overrides).run()


class _Derivation:
    def __init__(self, program: Program, problem: Problem, overrides: Mapping[str, Array]) -> None:
        self.program, self.problem, slots = program, problem, program.slots
        self.box = _bound_box(program, problem)
        self.factor, self.base = slots.factor.bounds(self.box), slots.weight.bounds(self.box)
        self.given = slots.given.copy()
        for label, values in overrides.items():
            labels = program.labels
            if label not in labels.names:  # an encoding whose variable has since been fixed
                continue
            chosen = (labels.of_origin[slots.origin] == labels.position(label)) & np.isin(
                slots.purpose, ADJUSTABLE
            )
            self.base[chosen] = Interval.point(
                values[labels.element(slots.origin[chosen], slots.element[chosen])]
            )
            self.given |= chosen
        for slot in np.flatnonzero(self.base.upper < 0)[:1]:
            name = program.labels.describe(slots.origin[slot], slots.element[slot])
            raise QdslError(
                f"{name!r} has the negative weight {self.base.upper[slot]:g}, which would reward breaking it"
            )
        self.needed, self.hard = np.zeros(len(slots)), np.zeros(len(slots), dtype=bool)
        self.argument = np.full(len(slots), Argument.GENERAL)
        self.errors = np.zeros(len(program.origins))
        self.conditions = slice(1, len(problem.conditions) + 1)

    def run(self) -> Weights:
        if self.program.problem.nodes:
            self._atoms()
        self._conditions()
        self._encodings()
        self._products()
        pending = (self.base.lower != self.base.upper) | np.isinf(self.base.upper)
        strength = self.base * self.factor
        return Weights(
            self.base.upper,
            strength,
            self.needed,
            self.hard,
            self.given,
            pending,
            self.argument,
            self.errors,
            self.box,
        )

    def _set(self, slots: Array, needed: Array, derived: Array) -> None:
        self.needed[slots] = needed
        free = ~self.given[slots]
        self.base[slots[free]] = Interval.point(derived[free])

    @cached_property
    def groups(self) -> Groups:
        return Groups.find(self.problem)

    @cached_property
    def gap(self) -> float:
        return objective_gap(self.problem, self.groups) + 2 * float(self.errors.sum())

    @cached_property
    def whole(self) -> bool:
        """Whether the objective's data are whole numbers, so that whole weights keep the QUBO whole."""
        problem = self.problem
        arrays = [problem.symbols.step, problem.objective.coef]
        for node in problem.nodes:
            arrays += [node.uses.parameters, *(arg.coef for arg in node.args)]
        for block in problem.pairwise:
            arrays += [block.matrix[0], 2 * block.scale, block.factor.coef, block.matrix]
        return all((array == np.rint(array)).all() for array in arrays)

    def _above(self, cost: Array) -> Array:
        """A little more than each cost."""
        if self.whole:
            return np.asarray(np.floor(cost * (1 + 1e-12)) + 1)
        largest = cost[np.isfinite(cost)].max(initial=0.0)
        scale = largest if largest > 1e-9 * self._step_cost else self._step_cost or 100.0
        return np.asarray(cost + 0.01 * np.maximum(cost, 0.1 * scale if largest else scale))

    @cached_property
    def _step_cost(self) -> float:
        """The size of the objective's largest term, as a scale for margins."""
        terms = self.problem.objective
        sizes = (
            terms.monomial_bounds(self.problem.ranges).width
            if len(terms.coef) <= 10_000
            else np.abs(terms.coef)
        )
        dense = [np.abs(block.matrix[0]).max() * np.abs(block.scale).max() for block in self.problem.pairwise]
        return float(max([sizes[np.isfinite(sizes)].max(initial=0.0), *dense]))

    def _atoms(self) -> None:
        program, source = self.program, self.program.problem
        slopes = soft_slopes(source, self.box, self.base[self.conditions])
        for node in source.nodes:
            ids = node.uses.ids
            self.errors += sum_by(
                node.uses.origin, times(slopes[ids].magnitude, program.rounding[ids]), len(self.errors)
            )
        values = [each for each in program.applications if each.route == "value"]
        for each in program.applications:
            if each.route in ("wolfe", "midpoint"):
                self._direct_kinks(each)
        for each in values:
            self._value_kinks(each, slopes[each.atom] * each.sign)
        if values:
            hard = hard_slopes(source, self.box)
            for each in values:
                self._guard_values(each, hard[each.atom] * each.sign)

    def _direct_kinks(self, kinks: Application) -> None:
        assert kinks.step is not None and kinks.on_grid is not None
        slot, step = kinks.slots["M"], kinks.step
        pull = (kinks.constants["hi"] - kinks.constants["lo"]) / (1 if kinks.route == "wolfe" else 2)
        self._set(slot, pull / step, pull / step)
        weight = self.base.upper[slot]
        under = _undershoot(pull, weight, step, kinks.on_grid)
        over = np.where(~kinks.on_grid & (weight > pull / step * (1 + 1e-12)), weight * step**2 / 4, 0.0)
        self.errors += sum_by(
            kinks.origin, times(self.factor.upper[slot], np.maximum(under, over)), len(self.errors)
        )

    def _value_kinks(self, kinks: Application, slope: Interval) -> None:
        assert kinks.step is not None and kinks.on_grid is not None
        lo, hi, step, slot = kinks.constants["lo"], kinks.constants["hi"], kinks.step, kinks.slots["M"]
        pull = times(slope.magnitude, np.maximum(-lo, hi))
        self._set(slot, pull / step, pull / step)
        self.errors += sum_by(
            kinks.origin, _undershoot(pull, self.base.upper[slot], step, kinks.on_grid), len(self.errors)
        )
        pinned = kinks.slots["C"] > 0
        needed = (np.maximum(-slope.lower, 0.0) * (hi - lo) / step)[pinned]
        self._set(kinks.slots["C"][pinned], needed, needed)

    def _guard_values(self, kinks: Application, slope: Interval) -> None:
        """A false value that a condition reads must cost more than any violation could gain."""
        assert kinks.step is not None
        for slots, exposed in ((kinks.slots["M"], slope.magnitude > 0), (kinks.slots["C"], slope.lower < 0)):
            if exposed.any():
                slot, least = slots[exposed], kinks.step[exposed] ** 2
                soft, cost = self.needed[slot], np.full(len(slot), self.gap)
                self._set(slot, soft + cost / least, soft + self._above(cost) / least)
                self.hard[slot] = True

    def _conditions(self) -> None:
        enforcement, conditions = self.program.enforcement, self.problem.conditions
        live = enforcement.least > 0
        if not live.any():
            return
        repairs = repair_costs(self.problem, self.groups, live)
        cost = repairs.cost + 2 * self.errors.sum()
        local = np.isfinite(cost)
        if not (local | ~live).all() or not self.problem.pairwise:
            local &= cost <= self.gap
            cost = np.minimum(cost, self.gap)
        slots, least, cost = np.flatnonzero(live) + 1, enforcement.least[live], cost[live]
        constant = not self.problem.pairwise and self.problem.objective.is_constant.all()
        self._set(
            slots,
            cost / least,
            np.ones(len(slots)) if constant and not cost.any() else _tidy(self._above(cost) / least),
        )
        self.hard[slots], self.argument[slots] = (
            True,
            np.where(local, repairs.argument, Argument.GENERAL)[live],
        )
        self.errors += sum_by(
            conditions.origin, times(self.base.upper[self.conditions], enforcement.strain), len(self.errors)
        )

    def _encodings(self) -> None:
        purpose, source = self.program.slots.purpose, self.program.problem
        walls, hot = (
            np.flatnonzero(purpose == Purpose.DOMAIN_WALL),
            np.flatnonzero(purpose == Purpose.ONE_HOT),
        )
        if len(walls):  # an invalid pattern still counts to a number in range, so any weight will do
            self._set(walls, np.zeros(len(walls)), np.full(len(walls), self._step_cost or 1.0))
        if len(hot):
            written = np.where(
                source.conditions.sense == Sense.PENALTY, source.conditions.rows.bounds(self.box).lower, 0.0
            )
            lowest = (
                source.objective_bounds(self.box)[0]
                + times(np.minimum(written, 0.0), self.base.upper[self.conditions]).sum()
            )
            highest = self.problem.objective_bounds(self.problem.ranges)[1]
            cost = np.full(len(hot), max(0.0, highest - lowest) + 2 * self.errors.sum())
            self._set(hot, cost, self._above(cost))
        self.hard[walls] = self.hard[hot] = True

    def _products(self) -> None:
        """A false product must cost more than the terms that use it could gain."""
        program, reliance = self.program, self.program.reliance
        if not len(reliance):
            return
        strength, slopes = self.base * self.factor, Interval.zeros(0)
        for block in program.blocks:
            slope = strength[block.slot] * block.gain
            if block.squared:
                slope = slope * Interval.zeros(block.rows.count).widened(
                    2 * block.rows.bounds(self.box).magnitude
                )
            slopes = slopes.extended(slope)
        slot = np.concatenate([block.slot for block in program.blocks])[reliance.row]
        squared = np.concatenate([np.full(block.rows.count, block.squared) for block in program.blocks])[
            reliance.row
        ]
        # Under a derived hard penalty it is enough that a false product is no ground state.
        guarded = squared & (program.slots.purpose[slot] == Purpose.CONDITION) & ~self.given[slot]
        influence = slopes[reliance.row] * reliance.coef.bounds(self.box) * (~guarded).astype(float)
        count = len(program.slots)
        rising, falling = (
            sum_by(reliance.slot, np.maximum(end, 0.0), count) for end in (influence.upper, -influence.lower)
        )
        cost = np.maximum(rising, falling)
        if guarded.any():
            cost[np.unique(reliance.slot[guarded])] += self.gap
        products = np.flatnonzero(program.slots.purpose == Purpose.PRODUCT)
        self._set(products, cost[products], self._above(cost[products]))


def _bound_box(program: Program, problem: Problem) -> Interval:
    bound = np.flatnonzero(program.problem.symbols.is_open & ~problem.symbols.is_open)
    if not len(bound):
        return program.wide
    box = program.wide.copy()
    box[bound] = problem.symbols.box[bound]
    for node in program.problem.nodes:
        if isinstance(node.curve, Square):  # the only atom in which a placeholder may have been unbounded
            box[node.uses.ids] = node.args[0].bounds(box).squared()
    return box


def _undershoot(pull: Array, weight: Array, step: Array, on_grid: Array) -> Array:
    """The most of pull·r − weight·r² over the residuals r that can occur."""
    with np.errstate(invalid="ignore", divide="ignore"):
        peak = pull / (2 * weight)
        r = np.where(on_grid, np.maximum(1.0, np.rint(peak / step)) * step, peak)
        gain = np.where(weight > 0, r * (pull - weight * r), np.inf)
        return np.where(
            (pull == 0) | (on_grid & (weight * step >= pull * (1 - 1e-12))),
            0.0,
            np.nan_to_num(gain, nan=np.inf, posinf=np.inf),
        )


def _tidy(weights: Array) -> Array:
    """Without the float noise that dividing by a decimal step leaves."""
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(weights - np.rint(weights)) <= 1e-14 * weights, np.rint(weights), weights)

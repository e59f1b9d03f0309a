"""The weights while they are being derived, and the quantities that every rule shares."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain

import numpy as np

from qdsl.analysis.noise import RESIDUE, SAME_RATIO
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, are_whole, first_true, spread, sum_by
from qdsl.ir.curves import Square
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Pairwise, Problem
from qdsl.ir.program import Program, Purpose
from qdsl.ir.records import cached_property
from qdsl.ir.rows import Rows
from qdsl.weights.duality import GapProof, lagrangian_floor
from qdsl.weights.general import optimum_bounds
from qdsl.weights.keys import overridden
from qdsl.weights.local import Argument

_MARGIN = 0.01
_NEGLIGIBLE = 1e-9  # of the objective's largest term: a smaller cost is rounding, and sets no scale
_MAX_BOUNDED = 10_000  # a longer objective is sized by its coefficients alone


class WeightTable:
    """An entry per slot. ``weight`` is a range, since a user's weight may wait for a placeholder."""

    def __init__(
        self,
        program: Program,
        problem: Problem,
        overrides: Mapping[str, Array],
        proof: GapProof | None,
        chosen: Array | None,
    ) -> None:
        self.program, self.problem, self.proof, slots = program, problem, proof, program.slots
        self.box = _bound_box(program, problem)
        self.factor, self.weight = _bounds(slots.factor, self.box), _bounds(slots.weight, self.box)
        self.given = slots.given.copy()
        self.needed, self.hard = np.zeros(len(slots)), np.zeros(len(slots), dtype=bool)
        self.argument = np.full(len(slots), Argument.GENERAL)
        self.errors = np.zeros(len(program.origins))
        for label, values in overrides.items():
            slots_set, weights = overridden(program, label, values)
            self.weight[slots_set], self.given[slots_set] = Interval.point(weights), True
        self.refuse(self.weight.upper < 0, "which would reward breaking it")
        self._free = ~self.given & (chosen is None)
        if chosen is not None:
            self.weight[~self.given] = Interval.point(chosen[~self.given])

    def refuse(self, faulty: Array, fault: str) -> None:
        if (slot := first_true(faulty)) is not None:
            slots, weight = self.program.slots, self.weight.upper[slot]
            labels = self.program.labels
            name = labels.titles.shown(labels.describe(slots.origin[slot], slots.element[slot]))
            raise QdslError(f"{name!r} has the {'negative ' * int(weight < 0)}weight {weight:g}, {fault}")

    def slots_for(self, purpose: Purpose) -> Array:
        return np.flatnonzero(self.program.slots.purpose == purpose)

    @property
    def condition_weights(self) -> Interval:
        return self.weight[1 : len(self.problem.conditions) + 1]

    def settle(self, slots: Array, needed: Array | float, derived: Array | float) -> None:
        """Record what the slots need, and give ``derived`` to those that are neither given nor chosen."""
        self.needed[slots] = needed
        free = self._free[slots]
        self.weight[slots[free]] = Interval.point(spread(derived, len(slots), float)[free])

    def rely_on(self, slots: Array, argument: Array | Argument) -> None:
        """Feasibility rests on these slots."""
        self.hard[slots], self.argument[slots] = True, argument

    def add_errors(self, origin: Array, errors: Array) -> None:
        self.errors += sum_by(origin, errors, len(self.errors))

    @property
    def uncertainty(self) -> float:
        """How far the difference of two least energies can be from that of their objectives."""
        return 2 * float(self.errors.sum())

    @cached_property
    def optimum(self) -> tuple[float, float]:
        """The objective is at some feasible point not above the second, and nowhere below the first.

        The first allows for the multipliers' terms.
        """
        lowest, attained = optimum_bounds(self.problem)
        if len(self.program.multipliers):
            terms = self.program.multipliers.terms(self.problem.symbols)
            lowest = lagrangian_floor(self.problem, terms)
        return lowest, min(attained, self.proof.attained) if self.proof else attained

    @cached_property
    def gap(self) -> float:
        """The most that any violation can gain. Read it only once the atoms' errors are in."""
        lowest, attained = self.optimum
        return max(0.0, attained - lowest) + self.uncertainty

    def above(self, cost: Array) -> Array:
        """A little more than each cost: the next whole number, where that keeps the QUBO whole."""
        if self._is_whole:
            return np.asarray(np.floor(cost * (1 + SAME_RATIO)) + 1)
        # A cost of 0 needs a margin too, on the scale of the other costs or else of the objective.
        largest = cost[np.isfinite(cost)].max(initial=0.0)
        is_noise = not self.largest_term or largest <= _NEGLIGIBLE * self.largest_term
        floor = (self.largest_term or 1 / _MARGIN) if is_noise else 0.1 * largest
        return np.asarray(cost + _MARGIN * np.maximum(cost, floor))

    @cached_property
    def _is_whole(self) -> bool:
        problem = self.problem
        objective, pairwise, symbols = problem.objective, problem.pairwise, problem.symbols
        size = len(objective.coef) + sum(block.terms for block in pairwise)
        if (
            symbols.is_spin.any()
            and objective.degree <= 2
            and size <= _MAX_BOUNDED
            and not len(problem.unbound)
        ):
            # Bits written as (s + 1)/2 leave fractions, which the QUBO will not have.
            terms = [objective.as_one()]
            terms += [block.expanded() * block.factor for block in pairwise]
            objective, pairwise = symbols.to_index(Rows.total(terms, 1)), ()
        arrays = [symbols.step, objective.coef[~objective.is_constant]]
        for node in problem.nodes:
            arrays += [node.uses.parameters, *(arg.coef for arg in node.args)]
        couplings = (
            rows if scale == 1 else rows * scale
            for block in pairwise
            for rows in (block.matrix[0], block.matrix)  # one row usually settles it
            for scale in np.unique(np.outer(block.scale, block.factor.coef))
        )
        return all(map(are_whole, chain(arrays, couplings)))

    @cached_property
    def largest_term(self) -> float:
        """Roughly the size of the objective's largest term."""
        terms, pairwise = self.problem.objective, self.problem.pairwise
        if len(terms.coef) <= _MAX_BOUNDED:
            bounds = terms.monomial_bounds(self.problem.ranges)
            sizes = bounds.width[bounds.width > RESIDUE * bounds.magnitude]
        else:
            sizes = np.abs(terms.coef)
        dense = [_largest_coupling(block) for block in pairwise]
        return float(max([sizes[np.isfinite(sizes)].max(initial=0.0), *dense]))


def _largest_coupling(block: Pairwise) -> float:
    """From the first row, unless that is empty."""
    return float((np.abs(block.matrix[0]).max() or np.abs(block.matrix).max()) * np.abs(block.scale).max())


def _bounds(rows: Rows, box: Interval) -> Interval:
    return rows.bounds(box) if np.count_nonzero(rows.ids) else Interval(rows.constants(), rows.constants())


def _bound_box(program: Program, problem: Problem) -> Interval:
    """Every symbol's range over all bit patterns, with the placeholders bound since lowering."""
    bound = (program.problem.symbols.is_open & ~problem.symbols.is_open).nonzero()[0]
    if not len(bound):
        return program.relaxed
    box = program.relaxed.copy()
    box[bound] = problem.symbols.box[bound]
    for node in program.problem.nodes:
        if isinstance(node.curve, Square):  # the only atom in which a placeholder may have been unbounded
            box[node.uses.ids] = node.args[0].bounds(box).squared()
    return box

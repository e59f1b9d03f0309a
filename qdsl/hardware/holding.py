"""Whole weights that hold the exact penalties against an objective that has been rounded."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from qdsl.errors import term_limit
from qdsl.hardware.objective import Rounded
from qdsl.hardware.onehot import Demand, OneHots
from qdsl.hardware.penalties import Penalties
from qdsl.ir.arrays import Array, row_of, sum_by
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Role
from qdsl.targets.qubo.coefficients import Coefficients, in_bits, largest, triangle
from qdsl.weights.derive import derive_weights


@dataclass(frozen=True, eq=False)
class Held:
    """Penalty terms beside a rounded objective. ``strength`` is by slot, in the scaled units."""

    rounded: Rounded
    slot: Array
    u: Array
    v: Array
    coef: Array
    offset: float
    strength: Array
    peak: float  # the largest magnitude in the sum
    argument: str


def _above(values: Array) -> Array:
    """The next whole number, allowing for float noise."""
    return np.asarray(np.floor(values + 1e-12 * np.abs(values) + 1e-9) + 1)


class Holding:
    """Each ``exact`` penalty is a whole multiple of its least whole form, but for the isolated one-hot
    groups, whose coupling and field are chosen apart.

    Those groups are valid in every ground state by an argument of their own, so that the others' arguments
    may assume it. For the others there are three, and the one that needs the least range is taken.
    """

    def __init__(self, penalties: Penalties, exact: Array) -> None:
        self.penalties, self.exact, self.compiled = penalties, exact, penalties.compiled
        isolated = penalties.isolated(exact)
        self.groups, self.others = OneHots(penalties, isolated), exact & ~isolated
        self.unit = np.where(self.others, penalties.unit, 1.0)
        self.terms = np.flatnonzero(self.others[penalties.slot])
        self.primitive = np.rint(penalties.coef[self.terms] / self.unit[penalties.slot[self.terms]])
        self.pairs = np.flatnonzero(isolated[penalties.slot] & (penalties.u != penalties.v))

    @cached_property
    def floor(self) -> float:
        """The largest coefficient with no objective at all."""
        size, none = self.compiled.layout.size, np.zeros(self.groups.count)
        nothing = Coefficients(np.zeros(size), sparse.csr_array((size, size)), 0.0)
        return self.hold(Rounded(nothing, Demand(none, none, none), 0.0), 0.0).peak

    def hold(self, rounded: Rounded, scale: float) -> Held:
        coupling, reward = self._group_terms(rounded)
        options = (self._joined(rounded, coupling, reward, *each) for each in self._weights(rounded, scale))
        return min(options, key=lambda held: held.peak)

    def _group_terms(self, rounded: Rounded) -> tuple[Array, Array]:
        """Whole J and r for the penalty 2r · (1 − t) + 4J · t(t − 1)/2, whose field is J · (K − 1) − r."""
        groups, demand = self.groups, rounded.demand
        least = _above(demand.empty / 2)
        coupling = _above(demand.least_coupling(2 * least, groups.sizes) / 4)
        most = np.maximum(-_above(-demand.most_reward(4 * coupling, groups.sizes) / 2), least)
        mean = sum_by(groups.group, rounded.ising.linear[groups.bits], groups.count) / groups.sizes
        return coupling, np.clip(np.rint(mean) + coupling * (groups.sizes - 1), least, most)

    def _weights(self, rounded: Rounded, scale: float) -> Iterator[tuple[Array, str]]:
        if not self.others.any():
            yield np.zeros(self.penalties.count), ""
            return
        repaired = self._by_repair(rounded)
        if repaired is not None:
            yield repaired, "the cost of mending it under the rounded objective"
        yield self._by_margin(rounded, scale), "its need before rounding, plus the rounding"
        yield self._by_component(rounded), "all that the rounded objective can gain from its bits"

    def _by_margin(self, rounded: Rounded, scale: float) -> Array:
        """The derived weights, and on top of them all that the errors can give a violation."""
        penalties = self.penalties
        swing = 2 * (rounded.error + scale * self.compiled.guarantee.error)
        weight, guards = scale * penalties.strength, penalties.guards & self.others & (swing > 0)
        whole = np.ceil(weight * self.unit * (1 - 1e-14))
        whole[guards] = _above((weight[guards] + swing / penalties.least[guards]) * self.unit[guards])
        return self._with_products(whole)

    def _by_component(self, rounded: Rounded) -> Array:
        """Penalties joined by shared bits can all be made 0 by changing those bits alone."""
        of_slot, of_bit = self._components
        count, gains = len(of_slot) + len(of_bit), []
        for (linear, upper, _), swing in ((rounded.ising, 2), (in_bits(rounded.ising), 1)):
            first, second, sizes = of_bit[row_of(upper)], of_bit[upper.indices], np.abs(upper.data)
            touching = sum_by(first, sizes, count) + sum_by(second, sizes * (first != second), count)
            gains.append(swing * (touching + sum_by(of_bit, np.abs(linear), count)))
        least = np.where(self.others, self.penalties.least, 1.0)
        return self._with_products(_above(np.minimum(*gains)[of_slot] / least * self.unit))

    @cached_property
    def _components(self) -> tuple[Array, Array]:
        return self.penalties.components(self.others)

    def _with_products(self, whole: Array) -> Array:
        """A false product must also pay for taking a penalty below 0."""
        whole = np.where(self.others, np.maximum(whole, 1.0), 0.0)
        product, user, reach = self.penalties.reliance
        extra = sum_by(product, reach * (whole / self.unit)[user], len(whole))
        return np.asarray(whole + np.ceil(extra * self.unit) * self.others)

    def _by_repair(self, rounded: Rounded) -> Array | None:
        """Over plain bits the rounded objective is one that a user could have written: derive for it."""
        compiled, live = self.compiled, self.penalties.live
        program, layout, symbols = compiled.program, compiled.layout, compiled.program.symbols
        conditions_only = (program.slots.purpose[live] == Purpose.CONDITION).all()
        if not conditions_only or len(program.reliance) or (live & ~self.exact).any():
            return None
        linear, upper, _ = in_bits(rounded.ising)
        single = np.flatnonzero(linear)
        first, second = layout.owner[np.append(single, row_of(upper))], layout.owner[upper.indices]
        plain = (symbols.role == Role.VARIABLE) & (layout.widths == 1)
        plain &= layout.expansion.constant == symbols.lower
        if not (plain[first].all() and plain[second].all()):
            return None
        ids = np.stack([first, np.append(0 * single, second)])
        terms = Rows(compiled.centred.objective.count, 0 * first, ids, np.append(linear[single], upper.data))
        objective = compiled.centred.symbols.from_index(terms)
        source, problem = (
            replace(each, objective=objective, pairwise=()) for each in (program.problem, compiled.centred)
        )
        with term_limit(compiled.max_terms):
            needed = derive_weights(replace(program, problem=source), problem, {}).needed
        return np.where(self.others, _above(needed * self.unit), 0.0)

    def _joined(self, rounded: Rounded, coupling: Array, reward: Array, whole: Array, argument: str) -> Held:
        penalties, groups, size = self.penalties, self.groups, self.compiled.layout.size
        terms = np.append(self.terms, self.pairs)
        slot = np.append(penalties.slot[terms], groups.slots[groups.group])
        u, v = (np.append(end[terms], groups.bits) for end in (penalties.u, penalties.v))
        coef = np.concatenate(
            [
                self.primitive * whole[penalties.slot[self.terms]],
                coupling[groups.of_bit[penalties.u[self.pairs]]],
                (coupling * (groups.sizes - 1) - reward)[groups.group],
            ]
        )
        field, strength = u == v, whole / self.unit
        at_zero = float(strength[self.others] @ penalties.at_zero[self.others] + 2 * reward.sum())
        strength[groups.slots] = 2 * coupling / penalties.at_zero[groups.slots]
        linear = rounded.ising.linear + sum_by(u[field], coef[field], size)
        upper = rounded.ising.upper + triangle(u[~field], v[~field], coef[~field], size)
        offset = at_zero + float(coef[field].sum() - coef[~field].sum())
        peak = largest(linear, upper.data) if np.isfinite(coef).all() else np.inf
        return Held(rounded, slot, u, v, coef, offset, strength, peak, argument)

"""Whole weights that hold the exact penalties against an objective that has been rounded."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from qdsl.analysis.facts import Analysis
from qdsl.analysis.incidence import Components
from qdsl.analysis.noise import RESIDUE, SAME_RATIO
from qdsl.errors import QdslError
from qdsl.hardware.penalties import Penalties
from qdsl.hardware.quantize.objective import Rounded
from qdsl.hardware.room import Room
from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.program import Purpose
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role
from qdsl.targets.qubo.coefficients import Coefficients, added_up, in_bits, listed
from qdsl.weights.derive import derive_weights
from qdsl.weights.local import reset_cost
from qdsl.weights.one_hot import RepairCost

_NEAR_ZERO = 1e-9  # of a step: a cost of 0 may come out just below it


@dataclass(frozen=True, eq=False)
class Candidate:
    """Penalty terms beside a rounded objective. ``strength`` is by slot, in the scaled units."""

    rounded: Rounded
    slot: Array
    u: Array
    v: Array
    coef: Array
    offset: float  # of the sum
    strength: Array
    peak: float  # the least limit that holds the sum
    argument: str


def _above(values: Array) -> Array:
    """The next whole number, allowing for float noise."""
    return np.asarray(np.floor(values + SAME_RATIO * np.abs(values) + _NEAR_ZERO) + 1)


class ExactPenalties:
    """Each ``chosen`` penalty is a whole multiple of its least whole form, but for the isolated one-hot
    groups, whose coupling and field are chosen apart.

    Those groups are valid in every ground state by an argument of their own, so that the others' arguments
    may assume it. For the others there are three, and the one that needs the least range is taken.
    """

    def __init__(self, penalties: Penalties, chosen: Array, room: Room) -> None:
        self.room = room
        self.penalties, self.chosen, self.compiled = penalties, chosen, penalties.compiled
        self.groups = penalties.isolated(chosen)
        self.others = chosen & ~any_by(self.groups.rows, penalties.count)
        self.unit = np.where(self.others, penalties.unit, 1.0)
        self.terms = np.flatnonzero(self.others[penalties.slot])
        self.primitive = np.rint(penalties.coef[self.terms] / self.unit[penalties.slot[self.terms]])
        self.pairs = np.flatnonzero((chosen & ~self.others)[penalties.slot] & (penalties.u != penalties.v))

    @staticmethod
    def within(penalties: Penalties, room: Room) -> ExactPenalties:
        """The most that fit, those that feasibility rests on before the others."""
        whole, essential, small = penalties.whole, penalties.essential, room.holds_each(penalties)
        for chosen in (whole, whole & (essential | small), whole & essential, whole & small):
            if small[chosen].all() and (exact := ExactPenalties(penalties, chosen, room)).fits:
                return exact
        if not (exact := ExactPenalties(penalties, np.zeros(len(whole), dtype=bool), room)).fits:
            raise QdslError(f"{room.bits} bits cannot hold a chain together")
        return exact

    @property
    def fits(self) -> bool:
        return self.least_peak <= self.room.limit

    @cached_property
    def least_peak(self) -> float:
        """The largest coefficient with no objective at all."""
        size, free = self.compiled.layout.size, RepairCost(*np.zeros((3, len(self.groups))))
        nothing = Coefficients(np.zeros(size), sparse.csr_array((size, size)), 0.0)
        return self.beside(Rounded(nothing, free, 0.0, 0.0, [])).peak

    @property
    def least_bits(self) -> int:
        """The width that holds it, with its sign."""
        return max(2, math.ceil(self.least_peak).bit_length() + 1)

    def beside(self, rounded: Rounded) -> Candidate:
        coupling, reward = self._group_terms(rounded)
        options = (self._joined(rounded, coupling, reward, *each) for each in self._weights(rounded))
        return min(options, key=lambda each: each.peak)

    def _group_terms(self, rounded: Rounded) -> tuple[Array, Array]:
        """Whole J and r for the penalty 2r · (1 − t) + 4J · t(t − 1)/2, whose field is J · (K − 1) − r."""
        groups, repair = self.groups, rounded.repair
        spin, (h, upper, _) = self.room.spin, rounded.ising
        step = 1 if spin else 2  # a QUBO's linear term is −r / 2
        least = step * _above(repair.empty / 2 / step)
        coupling = _above(repair.least_coupling(2 * least, groups.sizes) / 4)
        most = np.maximum(-step * _above(-repair.most_reward(4 * coupling, groups.sizes) / 2 / step), least)
        mean = sum_by(groups.owner, self.room.linear(h, upper)[groups.ids], len(groups)) / groups.sizes
        return coupling, np.clip(step * np.rint(mean) + spin * coupling * (groups.sizes - 1), least, most)

    def _weights(self, rounded: Rounded) -> Iterator[tuple[Array, str]]:
        if not self.others.any():
            yield np.zeros(self.penalties.count), ""
            return
        repaired = self._by_repair(rounded)
        if repaired is not None:
            yield repaired, "the cost of mending it under the rounded objective"
        if np.isfinite(self.compiled.guarantee.error):
            yield self._by_margin(rounded), "its need before rounding, plus the rounding"
            if self.compiled.program.multipliers.may_undercut.any():
                return  # no other argument keeps a false slack above the incumbent
        yield self._by_component(rounded), "all that the rounded objective can gain from its bits"

    def _by_margin(self, rounded: Rounded) -> Array:
        """The derived weights, and on top of them all that the errors can give a violation."""
        penalties, scale = self.penalties, rounded.scale
        swing = 2 * (rounded.error + scale * self.compiled.guarantee.error)
        weight, at = scale * penalties.strength, penalties.essential & self.others & (swing > 0)
        whole = np.ceil(weight * self.unit * (1 - RESIDUE))
        whole[at] = _above((weight[at] + swing / penalties.least[at]) * self.unit[at])
        return self._with_products(whole)

    def _by_component(self, rounded: Rounded) -> Array:
        """Each term is bounded over spins, which swing by 2, and over bits."""
        forms = (rounded.ising, in_bits(rounded.ising))
        spins, bits = (reset_cost(self._components, np.abs(linear), upper) for linear, upper, _ in forms)
        least = np.where(self.others, self.penalties.least, 1.0)
        return self._with_products(_above(np.minimum(2 * spins, bits) / least * self.unit))

    @cached_property
    def _components(self) -> Components:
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
        if not conditions_only or len(program.reliance) or (live & ~self.chosen).any():
            return None
        if len(program.multipliers):  # a repair could run past a slack that was cut short
            return None
        u, v, coef = listed(*in_bits(rounded.ising)[:2])
        ids = np.stack([layout.owner[u], np.where(u == v, ONE, layout.owner[v])])
        plain = (symbols.role == Role.VARIABLE) & (layout.widths == 1)
        plain &= layout.expansion.constant == symbols.lower
        if not plain[ids[ids != ONE]].all():
            return None
        terms = Rows(compiled.centred.objective.count, 0 * ids[0], ids, coef)
        objective = compiled.centred.symbols.from_index(terms)
        source = Analysis(program.problem).with_objective(objective)
        problem = Analysis(compiled.centred).with_objective(objective)
        needed = derive_weights(replace(program, problem=source), problem, {}).needed
        return np.where(self.others, _above(needed * self.unit), 0.0)

    def _joined(self, rounded: Rounded, coupling: Array, reward: Array, whole: Array, why: str) -> Candidate:
        penalties, groups, size = self.penalties, self.groups, self.compiled.layout.size
        terms = np.append(self.terms, self.pairs)
        slot = np.append(penalties.slot[terms], groups.rows[groups.owner])
        u, v = (np.append(end[terms], groups.ids) for end in (penalties.u, penalties.v))
        multiples = self.primitive * whole[penalties.slot[self.terms]]
        fields = (coupling * (groups.sizes - 1) - reward)[groups.owner]
        coef = np.concatenate([multiples, coupling[groups.of_variable[penalties.u[self.pairs]]], fields])
        field, strength = u == v, whole / self.unit
        at_zero = float(strength[self.others] @ penalties.at_zero[self.others] + 2 * reward.sum())
        strength[groups.rows] = 2 * coupling / penalties.at_zero[groups.rows]
        linear, upper = added_up(u, v, coef, size)
        linear, upper = rounded.ising.linear + linear, rounded.ising.upper + upper
        offset = float(rounded.ising.offset + (at_zero + (coef[field].sum() - coef[~field].sum())))
        peak = self.room.peak(linear, upper) if np.isfinite(coef).all() else np.inf
        return Candidate(rounded, slot, u, v, coef, offset, strength, peak, why)

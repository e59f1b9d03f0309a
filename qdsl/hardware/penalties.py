"""Each penalty on its own, at unit strength: its Ising coefficients, and their common unit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from qdsl.analysis.facts import Analysis
from qdsl.analysis.groups import Groups, has_one_hot_terms
from qdsl.analysis.incidence import Components
from qdsl.ir.arrays import Array, any_by, max_by, offsets, run_starts, sum_by
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import incident, listed
from qdsl.targets.qubo.compiled import Compiled

MAX_USED = 40  # bits; float64 must add the coefficients up exactly

_OFF_WHOLE = 1e-13  # of a penalty's largest coefficient: how far expanding a square may leave one from whole


def with_derived_weights(compiled: Compiled) -> Compiled:
    """The user's weights stay only where no weight can be proven."""
    program, weights = compiled.program, compiled.weights
    kept = program.slots.purpose == Purpose.FACTOR
    kept[1 : len(program.enforcement) + 1] = program.enforcement.violation > 0
    if compiled.is_fitted or not (weights.given & ~kept).any():
        return compiled
    return replace(compiled.with_given(weights.given & kept, Rows.constant(weights.value)), overrides={})


def least_costs(model: Compiled) -> Array:
    """By slot: what the least violation, or the least falsehood, costs at weight 1."""
    program = model.program
    least = np.ones(len(program.slots))
    least[1 : len(program.enforcement) + 1] = program.enforcement.least
    least[program.needs.slot] = program.needs.step**2
    return least


class Penalties:
    """Term k is ``coef[k] · s[u[k]] · s[v[k]]`` in the penalty ``slot[k]``; a field has ``u == v``.

    A ``regular`` penalty is 0 on the bits that ``encode`` gives a feasible point, and otherwise at least
    ``least``, given true products. Penalty ``owner[k]`` has ``bit[k]`` among its ``widths`` bits.
    """

    def __init__(self, compiled: Compiled, spin: bool = True) -> None:
        self.spin = spin
        self.compiled, program, weights = compiled, compiled.program, compiled.weights
        self.count, purpose = len(program.slots), program.slots.purpose
        self.strength, self.hard = weights.strength.upper, weights.hard
        self.live = (purpose != Purpose.FACTOR) & (self.strength > 0) & (not compiled.is_fitted)
        self.blocks = [
            replace(each, gain=each.gain / self.strength[each.slot], origin=each.slot)
            for each in self.without(~self.live).blocks
        ]
        energy = Parts(self.blocks, []).without_residue()
        shares = energy.by_origin(compiled.expansion(True), np.arange(self.count))
        self.owner, self.bit = shares.label, shares.bit
        self.widths = np.bincount(self.owner, minlength=self.count)
        u, v, self.coef = listed(shares.linear, shares.upper)
        self.slot, self.u, self.v = shares.label[u], shares.bit[u], shares.bit[v]
        self.slopes = shares.linear - incident(shares.upper)  # by bit of each, with every bit at 0
        self.live &= any_by(self.slot, self.count)

        self.least, self.regular = least_costs(compiled), self.live.copy()
        conditions = slice(1, len(program.enforcement) + 1)
        self.regular[conditions] &= (program.enforcement.violation == 0) & self._never_negative()
        self.regular[program.needs.slot] &= program.needs.on_grid & (program.needs.overrun == 0)
        self.regular &= self.least > 0

    def without(self, slots: Array) -> Parts:
        """The rest of the energy, at its weights."""
        masks = ((each, ~slots[each.slot]) for each in self.compiled.parts.blocks)
        blocks = [each if on.all() else each.take(np.flatnonzero(on)) for each, on in masks if on.any()]
        return Parts(blocks, self.compiled.parts.pairwise)

    def _never_negative(self) -> Array:
        """A penalty that the user wrote is checked only at true atoms and valid encodings."""
        conditions, symbols = self.compiled.centred.conditions, self.compiled.program.symbols
        written = conditions.sense == Sense.PENALTY
        if not written.any():
            return np.ones(len(written), dtype=bool)
        risky = conditions.rows.touching((symbols.role == Role.ATOM) | (symbols.code == Code.ONE_HOT))
        return np.asarray(~(written & risky) | (conditions.rows.bounds(self.compiled.weights.box).lower >= 0))

    @cached_property
    def at_zero(self) -> Array:
        """Each penalty's value with every bit at 0."""
        values, total = self.compiled.layout.expansion.constant[:, None], np.zeros(self.count)
        for block in self.blocks:
            rows = block.rows.evaluate(values)[:, 0]
            total += sum_by(block.slot, block.gain * (rows**2 if block.squared else rows), self.count)
        return total

    @cached_property
    def unit(self) -> Array:
        """The largest number that divides all of a regular penalty's coefficients, or NaN.

        Unless ``spin``, they are a quarter of the QUBO's: J, and half of what J leaves of each h.
        """
        unit = np.where(self.regular, self.least / 8, np.nan)
        odd = self._misfits(unit) & self.regular
        if odd.any():
            terms = Rows(self.count, self.slot, np.arange(1, len(self.slot) + 1)[None], self.coef)
            unit[odd] = spacing(terms.only(odd[self.slot]))[odd]
            unit[self._misfits(unit)] = np.nan
        kept = np.flatnonzero(~np.isnan(unit[self.slot]))
        if len(kept):
            kept = kept[np.argsort(self.slot[kept], kind="stable")]
            slot = self.slot[kept]
            whole, starts = np.rint(self.coef[kept] / unit[slot]).astype(np.int64), run_starts(slot)
            unit[slot[starts]] *= np.maximum(np.abs(np.gcd.reduceat(whole, starts)), 1)
        if not self.spin:
            unit[self.owner[np.rint(self.slopes / unit[self.owner]) % 2 == 1]] /= 2
        return unit

    def _misfits(self, unit: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = self.coef / unit[self.slot]
            size = max_by(self.slot, np.nan_to_num(np.abs(ratio)), self.count)[self.slot]
            fits = (np.abs(ratio - np.rint(ratio)) <= _OFF_WHOLE * size) & (size < 2.0**MAX_USED)
        return any_by(self.slot[~fits], self.count)

    @cached_property
    def whole(self) -> Array:
        """The penalties that have a form in whole numbers."""
        return np.asarray(self.regular & ~np.isnan(self.unit))

    @cached_property
    def one_hot(self) -> Array:
        """The penalties that are a multiple of (Σx − 1)² over the user's bits.

        The analysis has found those whose condition says so. Any other, such as an encoding's, one on spins,
        or one that the user multiplied out, is a group only as bits, and shows itself in its terms.
        """
        compiled, groups = self.compiled, Analysis(self.compiled.centred).groups
        auxiliary = compiled.program.symbols.role[compiled.layout.owner[self.bit]] != Role.VARIABLE
        possible = self.regular & self.hard & (self.widths > 1) & ~any_by(self.owner[auxiliary], self.count)
        # A penalty that was lowered before its placeholders were bound may still hold further bits.
        found = self.widths == sum_by(groups.rows + 1, groups.sizes, self.count)
        if (possible & ~found).any():
            found |= has_one_hot_terms(self.slot, self.u == self.v, self.coef, self.widths, self.at_zero)
        return np.asarray(possible & found)

    def isolated(self, among: Array) -> Groups:
        """The one-hot penalties that share no bit with another of ``among``."""
        size, priced = self.compiled.layout.size, self.compiled.program.multipliers
        uses = np.bincount(self.bit[among[self.owner]], minlength=size)
        chosen = self.one_hot & among & ~any_by(self.owner[uses[self.bit] > 1], self.count)
        # Mending keeps a violation above the optimum, but a false slack must stay above the incumbent.
        chosen[priced.index[priced.may_undercut] + 1] = False
        # Wider indices would have SciPy copy those of every matrix that these multiply.
        bits = self.bit[chosen[self.owner]].astype(np.int32)
        starts = offsets(self.widths[chosen]).astype(np.int32)
        members = sparse.csr_array((np.ones(len(bits)), bits, starts), shape=(len(starts) - 1, size))
        return Groups(np.flatnonzero(chosen), members)

    def components(self, among: Array) -> Components:
        kept, size = among[self.owner], self.compiled.layout.size
        return Components.joined(self.bit[kept], size + self.owner[kept], size, self.count)

    @cached_property
    def reliance(self) -> tuple[Array, Array, Array]:
        """A product, a penalty that holds it, and how far a false product can take that penalty below 0."""
        program = self.compiled.program
        reliance = program.reliance
        if not len(reliance):
            return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64), np.zeros(0)
        slot = np.concatenate([block.slot for block in program.blocks])[reliance.row]
        gain = np.concatenate([np.abs(block.gain) * (not block.squared) for block in program.blocks])
        reach = gain[reliance.row] * reliance.coef.bounds(self.compiled.weights.box).magnitude
        return reliance.slot[self.live[slot]], slot[self.live[slot]], reach[self.live[slot]]

    @cached_property
    def essential(self) -> Array:
        """The penalties that must all be 0 for the bits to be feasible."""
        products = self.compiled.program.slots.purpose == Purpose.PRODUCT
        return np.asarray(self.live & (self.hard | (products & self.hard[self.reliance[1]].any())))

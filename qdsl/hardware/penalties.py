"""Each penalty on its own, at unit strength: its Ising coefficients, and their common unit."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl.hardware.residue import traced
from qdsl.ir.arrays import Array, any_by, max_by, row_of, run_starts, sum_by
from qdsl.ir.grids import spacing
from qdsl.ir.problem import Sense
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.ir.symbols import Code, Role
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.compiled import Compiled


class Penalties:
    """Term k is ``coef[k] · s[u[k]] · s[v[k]]`` in the penalty ``slot[k]``; a field has ``u == v``.

    A ``regular`` penalty is 0 on honest bits, and otherwise at least ``least``, given true products.
    """

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, program, weights = compiled, compiled.program, compiled.weights
        self.count, purpose = len(program.slots), program.slots.purpose
        self.strength, self.hard = weights.strength.upper, weights.hard
        self.live = (purpose != Purpose.FACTOR) & (self.strength > 0)
        self.is_product = purpose == Purpose.PRODUCT
        self.blocks = [
            replace(each, gain=each.gain / self.strength[each.slot], origin=each.slot)
            for each in self.parts(self.live).blocks
        ]
        shares = traced(Parts(self.blocks, []), compiled.expansion(True), np.arange(self.count))
        self.holder, self.held = shares.label, shares.bit  # each penalty beside each of its bits
        single, rows = np.flatnonzero(shares.linear), row_of(shares.upper)
        self.slot = shares.label[np.concatenate([single, rows])]
        self.u = shares.bit[np.concatenate([single, rows])]
        self.v = shares.bit[np.concatenate([single, shares.upper.indices])]
        self.coef = np.concatenate([shares.linear[single], shares.upper.data])
        self.live &= any_by(self.slot, self.count)

        self.least, self.regular = np.ones(self.count), self.live.copy()
        conditions = slice(1, len(program.enforcement) + 1)
        self.least[conditions] = program.enforcement.least
        self.regular[conditions] &= (program.enforcement.violation == 0) & self._never_negative()
        self.least[program.needs.slot] = program.needs.step**2
        self.regular[program.needs.slot] &= program.needs.on_grid
        self.regular &= self.least > 0

    def parts(self, chosen: Array) -> Parts:
        """The blocks of some slots, at their weights."""
        blocks = (
            each if chosen[each.slot].all() else each.take(np.flatnonzero(chosen[each.slot]))
            for each in self.compiled.parts.blocks
            if chosen[each.slot].any()
        )
        return Parts(list(blocks), [])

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
        """The largest number that divides all of a regular penalty's coefficients, or NaN."""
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
        return unit

    def _misfits(self, unit: Array) -> Array:
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = self.coef / unit[self.slot]
            size = max_by(self.slot, np.nan_to_num(np.abs(ratio)), self.count)[self.slot]
            fits = (np.abs(ratio - np.rint(ratio)) <= 1e-13 * size) & (size < 2.0**40)
        return any_by(self.slot[~fits], self.count)

    @cached_property
    def widths(self) -> Array:
        return np.bincount(self.holder, minlength=self.count)

    @cached_property
    def one_hot(self) -> Array:
        """The penalties that are a multiple of (Σx − 1)² over the user's bits, however they were written."""
        layout, widths, field = self.compiled.layout, self.widths, self.u == self.v
        coupling = self.at_zero / 2
        expected = coupling[self.slot] * np.where(field, widths[self.slot] - 2, 1)
        wrong = any_by(self.slot[np.abs(self.coef - expected) > 1e-12 * np.abs(expected)], self.count)
        terms = widths * (widths - 1) // 2 + np.where(widths > 2, widths, 0)
        auxiliary = self.compiled.program.symbols.role[layout.owner[self.held]] != Role.VARIABLE
        wrong |= any_by(self.holder[auxiliary], self.count)
        full = np.bincount(self.slot, minlength=self.count) == terms
        return np.asarray(self.regular & self.hard & (widths > 1) & (coupling > 0) & full & ~wrong)

    def isolated(self, among: Array) -> Array:
        """The one-hot penalties that share no bit with another of ``among``."""
        uses = np.bincount(self.held[among[self.holder]], minlength=self.compiled.layout.size)
        return np.asarray(self.one_hot & among & ~any_by(self.holder[uses[self.held] > 1], self.count))

    def components(self, among: Array) -> tuple[Array, Array]:
        """A number for each penalty and each bit, equal where shared bits join them."""
        kept, size = among[self.holder], self.count + self.compiled.layout.size
        links = (np.ones(np.count_nonzero(kept)), (self.holder[kept], self.count + self.held[kept]))
        _, component = connected_components(sparse.csr_array(links, shape=(size, size)), directed=False)
        return component[: self.count], component[self.count :]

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
    def guards(self) -> Array:
        """The penalties that must all be 0 for the bits to be feasible."""
        _, user, _ = self.reliance
        return np.asarray(self.live & (self.hard | (self.is_product & self.hard[user].any())))

"""All that is not an exact penalty, in the form in which it is rounded.

That form is a quadratic in y, where y = 2x for a bit of a one-hot group and y = s for any other. Its
couplings are the Ising ones, and a rounding error on a one-hot bit counts only while the bit is set. For a
machine that takes a QUBO every y is 2x, and the linear terms are rounded to even numbers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qdsl.analysis.groups import Groups, numbered_pairs
from qdsl.analysis.noise import RESIDUE
from qdsl.hardware.quantize.rounding import DependentRounding, alignment, stochastic
from qdsl.hardware.room import Room
from qdsl.ir.arrays import Array, Sparse, max_by, min_by, row_of, sum_by
from qdsl.ir.grids import spacing
from qdsl.ir.rows import Rows
from qdsl.targets.qubo.coefficients import Coefficients, in_bits, incident, largest, triangle, with_data
from qdsl.weights.one_hot import RepairCost

_SAMPLE = 200


@dataclass(frozen=True, eq=False)
class Rounded:
    """``ising`` is within ``error`` of ``scale`` times the objective wherever the groups are one-hot."""

    ising: Coefficients
    repair: RepairCost
    scale: float
    error: float
    shifts: list[Array]  # of the objective's values


class PottsTerms:
    """Costs for two groups of one size taking the same label, as in clustering and colouring.

    Each is rounded once for all labels, so that the labels stay interchangeable.
    """

    def __init__(self, groups: Array, bits: Array, costs: Sparse, spin: bool) -> None:
        self.groups, self.bits, self.costs, self.spin = groups, bits, costs, spin
        self.u, self.v, self.dependent = row_of(costs), costs.indices, DependentRounding(costs)

    def field(self) -> Array:
        """About the field that each group gets, with its penalty, at scale 1."""
        labels = self.bits.shape[1]
        return incident(abs(self.costs)) * ((0.5 if labels <= 3 else 2 - 3 / labels) if self.spin else 0.0)

    def spread(
        self, costs: Array, rng: np.random.Generator, size: int, count: int
    ) -> tuple[Sparse, float, RepairCost]:
        """Whole costs as couplings and a constant, and what they ask of the groups' penalties."""
        labels = self.bits.shape[1]
        # With three labels a reward for differing adds no field, so half of each cost is paid that way.
        rewards = (
            self.dependent.round(np.maximum(costs, 0.0) / 2, rng) if labels == 3 and self.spin else 0 * costs
        )
        same = costs - rewards
        u, v, values = [], [], []
        for weights, shifts in ((same, [0]), (-rewards, range(1, labels))):
            at = np.flatnonzero(weights)
            for shift in shifts if len(at) else ():
                u.append(self.bits[self.u[at]].ravel())
                v.append(np.roll(self.bits, shift, axis=1)[self.v[at]].ravel())
                values.append(np.repeat(weights[at], labels))
        upper = sparse.csr_array((size, size))
        if values:
            upper = triangle(np.concatenate(u), np.concatenate(v), np.concatenate(values), size)
        kinds = (np.maximum(same, 0.0), np.maximum(-same, 0.0), rewards)
        # Each product y·y is 4.
        totals = (4 * sum_by(self.groups, incident(with_data(self.costs, each)), count) for each in kinds)
        return upper, 4 * float(rewards.sum()), RepairCost.of_matches(labels, *totals)


class Objective:
    def __init__(self, ising: Coefficients, one_hot: Array, groups: Groups, room: Room) -> None:
        h, upper, offset = ising
        one_hot, self.room, self._step = one_hot | (not room.spin), room, 1 if room.spin else 2
        self.groups, self.size, self.lift = groups, len(h), one_hot.astype(float)  # y = s + lift
        along = upper @ self.lift
        self.offset = offset - float(h @ self.lift) + float(self.lift @ along)
        self.linear = h - along - self.lift @ upper
        self._added = np.abs(h) + incident(abs(upper))
        self.potts: list[PottsTerms] = []
        if len(groups):
            upper.data[groups.joins(upper)] = 0.0  # never both set
            upper.eliminate_zeros()
            # Potts terms move couplings to other pairs, for which a graph may have no coupler.
            for size in np.unique(groups.sizes).tolist() if room.is_complete else ():
                alike = np.flatnonzero(groups.sizes == size)
                self._take_potts_terms(upper, alike, groups.take(alike).ids.reshape(-1, size))
            ids, group = groups.ids, groups.owner
            least = min_by(group, self.linear[ids], len(groups))
            self.linear[ids] -= least[group]
            self._added[ids] = max_by(group, self._added[ids], len(groups))[group]
            self.offset += 2 * float(least.sum())
        self.linear[one_hot & (np.abs(self.linear) <= RESIDUE * self._added)] = 0.0
        self.upper, self.dependent = upper, DependentRounding(upper)
        self.values = [self.linear / self._step, upper.data, *(each.costs.data for each in self.potts)]
        self.matched = np.zeros(len(groups), dtype=bool)
        for each in self.potts:
            self.matched[each.groups[np.append(each.u, each.v)]] = True

    def _take_potts_terms(self, upper: Sparse, groups: Array, bits: Array) -> None:
        """Remove the blocks between groups that depend only on whether the labels are equal."""
        count, labels = bits.shape
        if count < 2 or not upper.nnz:
            return
        number, label = np.full(self.size, -1, dtype=np.int32), np.zeros(self.size, dtype=np.int32)
        number[bits], label[bits] = np.arange(count)[:, None], np.arange(labels)
        rows = row_of(upper)
        at = np.flatnonzero((number[rows] >= 0) & (number[upper.indices] >= 0))
        u, v, values = rows[at], upper.indices[at], upper.data[at]
        low, high = np.minimum(number[u], number[v]), np.maximum(number[u], number[v])
        first, second, keys = numbered_pairs(low, high, count)
        # Each pair of groups has two kinds of entry. A kind must be absent, or all there and all equal.
        kind = 2 * keys + (label[u] != label[v])
        level = np.zeros(2 * len(first))
        level[kind] = values
        found = np.bincount(kind, minlength=len(level)).reshape(-1, 2)
        fits = ((found == 0) | (found == [labels, labels * (labels - 1)])).all(axis=1)
        fits[keys[np.abs(values - level[kind]) > RESIDUE * np.abs(values)]] = False
        equal, unequal = level.reshape(-1, 2)[fits].T
        self.offset += 4 * float(unequal.sum())
        costs = triangle(first[fits], second[fits], equal - unequal, count)
        if costs.nnz:
            self.potts.append(PottsTerms(groups, bits, costs, self.room.spin))
        upper.data[at[fits[keys]]] = 0.0
        upper.eliminate_zeros()

    def size_hint(self) -> float:
        """Roughly the peak that rounding at scale 1 would give."""
        room, sums = self.room, [each.field() for each in self.potts]
        linear = room.linear(self._in_spins(self.linear, self.upper, 0.0).linear, self.upper)
        return max(
            largest(linear, self.values[0], *sums) * room.limit / room.field, largest(*self.values[1:])
        )

    def unit(self) -> float | None:
        """The largest number that divides every value, if there is one."""
        sample = np.concatenate([each[np.flatnonzero(each[:100_000])[:_SAMPLE]] for each in self.values])
        for _ in range(6):
            ids = np.arange(1, len(sample) + 1)[None]
            unit = float(spacing(Rows(1, 0 * ids[0], ids, sample))[0]) if len(sample) else 1.0
            if not unit > 0:
                return None
            noise = [self._added * self.lift + np.abs(self.linear), *map(np.abs, self.values[1:])]
            misfits = [
                values[np.abs(values - unit * np.rint(values / unit)) > RESIDUE * added][:_SAMPLE]
                for values, added in zip(self.values, noise, strict=True)
            ]
            if not any(map(len, misfits)):
                return unit
            sample = np.concatenate([sample, *misfits])
        return None

    def rounded(self, scale: float, seed: int | None, exact: bool) -> Rounded:
        """To nearest if there is no seed. With ``exact``, the scale is known to make every value whole."""
        rng, count = np.random.default_rng(seed or 0), len(self.groups)
        scaled = [values * scale for values in self.values]
        if exact or seed is None:
            whole = [np.rint(values) for values in scaled]
        else:
            rounders = [stochastic, self.dependent.round, *(each.dependent.round for each in self.potts)]
            whole = [rounder(values, rng) for values, rounder in zip(scaled, rounders, strict=True)]
        shifts = [] if exact else [new - old for new, old in zip(whole, scaled, strict=True)]
        whole[0] *= self._step
        upper = with_data(self.upper, whole[1]).copy()
        upper.eliminate_zeros()
        rest, offset = in_bits(self._in_spins(whole[0], upper, 0.0)), self.offset * scale
        repair = RepairCost.of_qubo(self.groups, rest.linear, rest.upper, self.matched)
        for each, costs in zip(self.potts, whole[2:], strict=True):
            couplings, constant, more = each.spread(costs, rng, self.size, count)
            upper, offset, repair = upper + couplings, offset + constant, repair + more
        return Rounded(
            self._in_spins(whole[0], upper, offset),
            repair,
            scale,
            self._error(shifts) if shifts else 0.0,
            shifts,
        )

    def _in_spins(self, linear: Array, upper: Sparse, offset: float) -> Coefficients:
        along = upper @ self.lift
        constant = offset + float(linear @ self.lift) + float(self.lift @ along)
        return Coefficients(linear + along + self.lift @ upper, upper, constant)

    def _error(self, shifts: list[Array]) -> float:
        reach = 1 + self.lift
        error = self._step * np.abs(shifts[0]) @ reach + reach @ (
            with_data(self.upper, np.abs(shifts[1])) @ reach
        )
        return float(error + sum(2 * (np.abs(each).sum() + abs(each.sum())) for each in shifts[2:]))

    def alignment(self, rounded: Rounded) -> float:
        """About how far the errors can move an energy together, in the model's units.

        Errors of one sign add up where independent ones cancel, which ``error`` does not tell apart.
        """
        if not rounded.error:
            return 0.0
        linear, couplings, *costs = rounded.shifts
        reach = 1 + self.lift
        couplings = couplings * reach[row_of(self.upper)] * reach[self.upper.indices]
        total = self._step * np.abs(linear) @ reach + alignment(with_data(self.upper, couplings))
        for each, shift in zip(self.potts, costs, strict=True):
            total += 2 * alignment(with_data(each.costs, shift))
        return float(total / rounded.scale)

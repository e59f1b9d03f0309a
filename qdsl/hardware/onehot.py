"""One-hot groups that share no bit with another penalty, and the least penalty that holds each.

Mend every group at once: an empty one takes a label at random, and a crowded one keeps one of its own.
If each invalid group's penalty is above its share of the mean cost, no ground state has one.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from qdsl.hardware.penalties import Penalties
from qdsl.ir.arrays import Array, Sparse, max_by, min_by, offsets, row_of, sum_by
from qdsl.targets.qubo.coefficients import incident, with_data


@dataclass(frozen=True, eq=False)
class Demand:
    """Mending a group with t bits set costs at most ``empty`` for t = 0, and for t > 1 at most
    ``linear · (t − 1) + square · (t² − 1) / 2``.
    """

    empty: Array
    linear: Array
    square: Array

    def __add__(self, other: Demand) -> Demand:
        return Demand(self.empty + other.empty, self.linear + other.linear, self.square + other.square)

    def least_coupling(self, reward: Array, sizes: Array) -> Array:
        """What μ must exceed in the penalty ``reward · (1 − t) + μ · t(t − 1)/2``."""
        # Divided by t − 1 both sides are linear in t, so the two ends decide.
        ends = [(2 * (reward + self.linear) + self.square * (t + 1)) / t for t in (2, sizes)]
        return np.asarray(np.maximum(*ends))

    def most_reward(self, coupling: Array, sizes: Array) -> Array:
        """The same inequality, solved for the reward."""
        ends = [(coupling * t - self.square * (t + 1)) / 2 - self.linear for t in (2, sizes)]
        return np.asarray(np.minimum(*ends))


class OneHots:
    """Group g is the penalty ``slots[g]``. ``bits`` lists the members; ``of_bit`` is −1 outside."""

    def __init__(self, penalties: Penalties, chosen: Array) -> None:
        self.slots, self.bits = np.flatnonzero(chosen), penalties.held[chosen[penalties.holder]]
        self.count, self.sizes = len(self.slots), penalties.widths[self.slots]
        self.group = np.repeat(np.arange(self.count), self.sizes)
        self.of_bit = np.full(penalties.compiled.layout.size, -1, dtype=np.int32)
        self.of_bit[self.bits] = self.group

    def table(self, size: int) -> tuple[Array, Array]:
        """The groups of one size, and a row of bits for each."""
        groups = np.flatnonzero(self.sizes == size)
        return groups, self.bits[offsets(self.sizes)[groups, None] + np.arange(size)]

    def within(self, upper: Sparse) -> Array:
        """Which stored couplings join two bits of one group."""
        first = np.repeat(self.of_bit, np.diff(upper.indptr))
        return np.asarray((first == self.of_bit[upper.indices]) & (first >= 0))

    def demand(self, linear: Array, upper: Sparse, coupled: Array | bool = False) -> Demand:
        """For a QUBO with no coupling inside a group. ``coupled`` groups have further terms elsewhere."""
        count, inside = self.count, self.of_bit >= 0
        if not count:
            return Demand(*np.zeros((3, 0)))
        low, high, empty, square = linear, linear, np.zeros(count), np.zeros(count)
        falls = upper.data.min(initial=0.0) < 0
        rising = with_data(upper, np.maximum(upper.data, 0.0)) if falls else upper
        if not inside.all():
            outside = (~inside).astype(float)
            gain = rising @ outside + outside @ rising
            high, low = linear + gain, linear + upper @ outside + outside @ upper - gain
        if upper.nnz:
            empty = self._insertion(rising)
        if falls:
            at = np.flatnonzero(upper.data < 0)
            first = self.of_bit[row_of(upper)[at]]
            at, first = at[first >= 0], first[first >= 0]
            row, column, most = self._by_pair(first, upper.indices[at], -upper.data[at])
            square = sum_by(row, most, count) + sum_by(column, most, count)
        removal = max_by(self.group, -low[self.bits], count, -np.inf)
        alone = sum_by(self.group, incident(abs(upper) if falls else upper)[self.bits], count) == 0
        empty += np.where(
            alone & np.logical_not(coupled), -removal, sum_by(self.group, high[self.bits], count) / self.sizes
        )
        return Demand(empty, removal, square)

    def _insertion(self, rising: Sparse) -> Array:
        """What other groups add to a random label's cost. Each ends with one label, so it adds one term."""
        count, size = self.count, rising.shape[0]
        entries = (1 / self.sizes[self.group], (self.group.astype(np.int32), self.bits.astype(np.int32)))
        mean = sparse.csr_array(entries, shape=(count, size))
        labels = int(self.sizes[0])
        in_order = count * labels == size and (self.sizes == labels).all() and (np.diff(self.bits) == 1).all()
        if in_order and count * size <= 4 * rising.nnz:  # dense clustering: slices are far quicker than lists
            sides = (mean @ rising).toarray().T + (rising @ mean.T).toarray()
            return np.asarray(sides.reshape(count, labels, count).max(axis=1).sum(axis=0))
        total = np.zeros(count)
        for side in (mean @ rising, mean @ rising.T):
            row, _, most = self._by_pair(row_of(side), side.indices, side.data)
            total += sum_by(row, most, count)
        return total

    def _by_pair(self, groups: Array, bits: Array, values: Array) -> tuple[Array, Array, Array]:
        """The largest value between each group and each other group."""
        others = self.of_bit[bits]
        if (others < 0).any():
            groups, others, values = groups[others >= 0], others[others >= 0], values[others >= 0]
        keys = groups.astype(np.int64) * self.count + others
        if self.count**2 <= 8 * len(keys):
            cells = np.arange(self.count**2)
        else:
            cells, keys = np.unique(keys, return_inverse=True)
        return *np.divmod(cells, self.count), max_by(keys, values, len(cells))

    def hold(self, linear: Array, upper: Sparse) -> Array:
        """For a whole QUBO, penalties included: which groups pay more for a violation than mending costs.

        It overwrites the couplings inside the groups.
        """
        within = np.flatnonzero(self.within(upper))
        group = self.of_bit[upper.indices[within]]
        coupling = min_by(group, upper.data[within], self.count)
        full = np.bincount(group, minlength=self.count) == self.sizes * (self.sizes - 1) // 2
        upper.data[within] = 0.0
        demand = self.demand(linear, upper)
        margin = 1e-11 * np.abs(linear[self.bits]).max()
        strong = coupling > demand.least_coupling(np.zeros(self.count), self.sizes) + margin
        return np.asarray(full & strong & (demand.empty < -margin))

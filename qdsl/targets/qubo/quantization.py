"""Coefficients that stand in for a model's own, and are whole in a machine's form."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array, any_by, row_of, sum_by
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.chains import Placement
from qdsl.targets.qubo.coefficients import (
    Coefficients,
    Provenance,
    added_up,
    evaluate,
    in_bits,
    incident,
    listed,
    triangle,
    with_data,
)
from qdsl.weights.derive import Weights
from qdsl.weights.guarantee import Guarantee


def in_spins(qubo: Coefficients) -> Coefficients:
    linear, upper, offset = qubo
    constant = float(offset + linear.sum() / 2 + upper.data.sum() / 4)
    return Coefficients(linear / 2 + incident(upper) / 4, with_data(upper, upper.data / 4), constant)


def shares_of(label: Array, u: Array, v: Array, values: Array, size: int) -> Provenance:
    """From listed terms, each with its label."""
    keys, count = np.append(label * size + u, label * size + v), (int(label.max(initial=0)) + 1) * size
    if count <= 8 * len(keys):  # marking spares a sort
        used = any_by(keys, count)
        copies, index = np.flatnonzero(used), (np.cumsum(used) - 1)[keys]
    else:
        copies, index = np.unique(keys, return_inverse=True)
    u, v = index.reshape(2, -1)
    return Provenance(*np.divmod(copies, max(size, 1)), *added_up(u, v, values, len(copies)))


@dataclass(frozen=True, eq=False)
class Quantization:
    """It gives coefficients and energies as ``Parts`` does, ``scale`` times as large."""

    bits: int
    scale: float
    size: int  # the number of spins
    shares: Provenance
    offset: float
    weights: Array  # by slot, in the original units, as is the guarantee's error
    too_wide: Array  # the slots whose penalties were rounded for want of bits
    guarantee: Guarantee
    placement: Placement | None = None  # then the spins are a machine's nodes

    def contracted(self) -> Quantization:
        """Over the model's own bits, with every chain whole."""
        if not self.placement:
            return self
        u, v, values = listed(self.shares.linear, self.shares.upper)
        bit, size = self.placement.bit[self.shares.bit], len(self.placement.heads)
        link = (u != v) & (bit[u] == bit[v])
        shares = shares_of(self.shares.label[u[~link]], bit[u[~link]], bit[v[~link]], values[~link], size)
        offset = self.offset + float(values[link].sum())
        return replace(self, size=size, shares=shares, offset=offset, placement=None)

    @cached_property
    def _ising(self) -> Coefficients:
        _, bit, linear, upper = self.shares
        pairs = triangle(bit[row_of(upper)], bit[upper.indices], upper.data, self.size)
        return Coefficients(sum_by(bit, linear, self.size), pairs, self.offset)

    def without_residue(self) -> Quantization:
        """Whole numbers cancel exactly."""
        return self

    def too_light(self, weights: Weights) -> Array:
        """Each weight was derived for these coefficients, unless its penalty was rounded."""
        return self.too_wide

    def assemble(self, expansion: Expansion) -> Coefficients:
        linear, upper, offset = self._ising if expansion.spin else in_bits(self._ising)
        return Coefficients(linear.copy(), upper.copy(), offset)

    def by_origin(self, expansion: Expansion, label_of: Array) -> Provenance:
        shares = Coefficients(self.shares.linear, self.shares.upper, 0.0)
        linear, upper, _ = shares if expansion.spin else in_bits(shares)
        return self.shares._replace(linear=linear.copy(), upper=upper.copy())

    def energies(self, expansion: Expansion, bits: Array) -> Array:
        return evaluate(self._ising, 2 * bits.astype(np.float64) - 1)

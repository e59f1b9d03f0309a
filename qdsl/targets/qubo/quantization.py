"""Whole Ising coefficients that stand in for a model's own."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array, row_of, sum_by
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, evaluate, in_bits, triangle
from qdsl.weights.derive import Weights
from qdsl.weights.guarantee import Guarantee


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

"""A compiled model whose Ising coefficients are small integers."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Sparse, row_of, sum_by
from qdsl.ir.intervals import Interval
from qdsl.precision.forms import evaluate, in_bits, triangle
from qdsl.qubo.assembly import Coefficients, Provenance
from qdsl.qubo.compiled import Compiled
from qdsl.weights.derive import Weights
from qdsl.weights.guarantee import Guarantee


@dataclass(frozen=True, eq=False)
class Quantized(Compiled):
    """The inherited fields are the model before rounding; ``label`` to ``upper`` are the Ising provenance."""

    bits: int
    scale: float
    label: Array
    bit: Array
    linear: Array
    upper: Sparse
    offset: float
    slot_weights: Array  # in the original units, as is ``error``
    cramped: Array  # the slots whose penalties were rounded for want of bits
    error: float
    proven: bool
    reasons: tuple[str, ...]

    @cached_property
    def original(self) -> Compiled:
        return Compiled(**{field.name: getattr(self, field.name) for field in fields(Compiled)})

    @cached_property
    def weights(self) -> Weights:
        before = self.original.weights
        strength = self.slot_weights * self.program.slots.factor.evaluate(self.known[:, None])[:, 0]
        given = before.given & (self.slot_weights == before.value)
        return replace(before, value=self.slot_weights, strength=Interval.point(strength), given=given)

    @cached_property
    def guarantee(self) -> Guarantee:
        return Guarantee(self.error, self.proven, self.reasons)

    def reweighted(self, overrides: Mapping[str, Array]) -> Compiled:
        raise QdslError(
            "a quantised model's weights were derived for its rounded coefficients: "
            "call reweight on the model from before quantize"
        )

    def fixed(self, ids: Array, values: Array) -> Compiled:
        raise QdslError(
            "fixing a value would move a quantised model's fields out of range: "
            "call fix or bind before quantize"
        )

    @cached_property
    def _ising(self) -> Coefficients:
        size, upper = self.layout.size, self.upper
        pairs = triangle(self.bit[row_of(upper)], self.bit[upper.indices], upper.data, size)
        return Coefficients(sum_by(self.bit, self.linear, size), pairs, self.offset)

    def coefficients(self, spin: bool) -> Coefficients:
        linear, upper, offset = self._ising if spin else in_bits(self._ising)
        return Coefficients(linear.copy(), upper.copy(), offset)

    def provenance(self, spin: bool) -> Provenance:
        shares = Coefficients(self.linear, self.upper, 0.0)
        linear, upper, _ = shares if spin else in_bits(shares)
        return Provenance(self.label, self.bit, linear.copy(), upper.copy())

    def energies(self, bits: Array) -> Array:
        return evaluate(self._ising, 2 * bits.astype(np.float64) - 1)

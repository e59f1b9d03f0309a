"""What a machine leaves room for: whole numbers of two widths, in its own form."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from qdsl.hardware.machines import Machine, top
from qdsl.hardware.penalties import MAX_USED, Penalties
from qdsl.ir.arrays import Array, Sparse, max_by
from qdsl.targets.qubo.coefficients import incident, largest

_SIGMAS = 3  # a step should stand clear of the noise


@dataclass(frozen=True, eq=False)
class Room:
    """``field`` and ``limit`` are the largest linear term and coupling.

    The quantiser works on Ising coefficients. For a machine that takes a QUBO they are four times as large
    as they will be in the end, so that each J is the QUBO's own coupling.
    """

    bits: int
    field: float
    limit: float
    spin: bool

    @staticmethod
    def of(machine: Machine) -> Room:
        if machine.h_range and machine.j_range:
            reach = (min(-lower, upper) for lower, upper in (machine.h_range, machine.j_range))
            step = _SIGMAS * machine.noise[1]
            field, limit = (max(1, math.floor(each / max(step, each / top(MAX_USED)))) for each in reach)
            return Room(limit.bit_length() + 1, field, limit, True)
        bits = machine.bits or (machine.float_bits or 0) + 1  # a significand has no sign
        field, limit = (top(min(each, MAX_USED)) for each in (machine.field_bits or bits, bits))  # type: ignore[assignment]
        return Room(bits, field, limit, machine.vartype == "SPIN")

    @property
    def grain(self) -> float:
        """What the Ising coefficients are multiplied by in the end."""
        return 1.0 if self.spin else 0.25

    @property
    def copies(self) -> int:
        """The most nodes that share one coefficient."""
        return 1

    @property
    def reach(self) -> float:
        """About the largest coefficient that fits."""
        return max(self.field, self.limit) * self.copies

    @property
    def is_complete(self) -> bool:
        """Whether any two bits may be coupled."""
        return True

    def holds_each(self, penalties: Penalties) -> Array:
        """Which penalties might fit by themselves, in their least whole forms."""
        field, count = penalties.u == penalties.v, penalties.count
        fields = (
            (penalties.slot[field], penalties.coef[field])
            if self.spin
            else (penalties.owner, penalties.slopes / 2)
        )
        sizes = (
            max_by(slot, np.abs(values), count)
            for slot, values in (fields, (penalties.slot[~field], penalties.coef[~field]))
        )
        linear, couplings = (np.rint(each / penalties.unit) / self.copies for each in sizes)
        return np.asarray((linear <= self.field) & (couplings <= self.limit))

    def linear(self, h: Array, upper: Sparse) -> Array:
        """The machine's own linear terms."""
        return h if self.spin else (h - incident(upper)) / 2

    def peak(self, h: Array, upper: Sparse) -> float:
        """The least ``limit`` that would hold the coefficients, if ``field`` kept in step with it."""
        return max(largest(self.linear(h, upper)) * self.limit / self.field, largest(upper.data))

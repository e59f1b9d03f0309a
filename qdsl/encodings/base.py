"""What an encoding provides."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.ir.arrays import Array


@dataclass(frozen=True)
class Encoding:
    """Bits are along the last axis."""

    steps: int
    parameter: int = 0

    @property
    def width(self) -> int:
        """The number of bits, known without allocating them."""
        raise NotImplementedError

    @property
    def weights(self) -> Array:
        raise NotImplementedError

    @property
    def start(self) -> int:
        """The index at which all bits are 0."""
        return 0

    def encode(self, index: Array) -> Array:
        raise NotImplementedError

    def valid(self, bits: Array) -> Array:
        return np.ones(bits.shape[:-1], dtype=bool)

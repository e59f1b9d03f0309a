"""Encodings by powers of two, in which every pattern is valid."""

from __future__ import annotations

import numpy as np

from qdsl.encodings.base import Encoding
from qdsl.ir.arrays import Array


class Binary(Encoding):
    """1, 2, 4, …, with the last weight cut so that they add up to ``steps``."""

    @property
    def width(self) -> int:
        return self.steps.bit_length()

    @property
    def weights(self) -> Array:
        powers = (1 << position for position in range(self.width))
        return np.array([min(power, self.steps + 1 - power) for power in powers], dtype=np.int64)

    def encode(self, index: Array) -> Array:
        # The weights before each one reach every number below it, so it is set only when they fall short.
        weights = self.weights
        bits = np.zeros((*index.shape, len(weights)), dtype=np.int8)
        for position, before in reversed(list(enumerate(np.cumsum(weights) - weights))):
            bits[..., position] = index > before
            index = index - weights[position] * (index > before)
        return bits


class Bounded(Binary):
    """Powers of two up to ``parameter``, then that weight repeated, then what is left."""

    @property
    def _powers(self) -> int:
        return min(self.parameter.bit_length(), (self.steps + 1).bit_length() - 1)

    @property
    def width(self) -> int:
        return self._powers + -(-(self.steps + 1 - (1 << self._powers)) // self.parameter)

    @property
    def weights(self) -> Array:
        weights = np.full(self.width, self.parameter)
        weights[: self._powers] = 1 << np.arange(self._powers)
        weights[-1:] = self.steps - weights[:-1].sum()
        return weights


class Split(Encoding):
    """``parameter - z1 + z2``, both in binary, so that a kink at that index is linear in the bits."""

    @property
    def sides(self) -> tuple[Binary, Binary]:
        return Binary(self.parameter), Binary(self.steps - self.parameter)

    @property
    def width(self) -> int:
        return sum(side.width for side in self.sides)

    @property
    def weights(self) -> Array:
        below, above = self.sides
        return np.concatenate([-below.weights, above.weights])

    @property
    def start(self) -> int:
        return self.parameter

    def encode(self, index: Array) -> Array:
        below, above = self.sides
        z1, z2 = np.maximum(self.parameter - index, 0), np.maximum(index - self.parameter, 0)
        return np.concatenate([below.encode(z1), above.encode(z2)], axis=-1)

"""Encodings with a bit for each step."""

from __future__ import annotations

import numpy as np

from qdsl.encodings.base import Encoding
from qdsl.ir.arrays import Array


class Unary(Encoding):
    """The number of ones."""

    @property
    def width(self) -> int:
        return self.steps

    @property
    def weights(self) -> Array:
        return np.ones(self.steps, dtype=np.int64)

    def encode(self, index: Array) -> Array:
        return np.asarray(index[..., None] > np.arange(self.steps), dtype=np.int8)


class DomainWall(Unary):
    """The number of ones, which must come first."""

    def valid(self, bits: Array) -> Array:
        return np.asarray((bits[..., 1:] <= bits[..., :-1]).all(axis=-1))


class OneHot(Encoding):
    """The position of the single one."""

    @property
    def width(self) -> int:
        return self.steps + 1

    @property
    def weights(self) -> Array:
        return np.arange(self.width)

    def encode(self, index: Array) -> Array:
        return np.asarray(index[..., None] == np.arange(self.width), dtype=np.int8)

    def valid(self, bits: Array) -> Array:
        return np.asarray(bits.sum(axis=-1) == 1)

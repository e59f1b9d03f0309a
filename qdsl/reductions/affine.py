"""The one map of points that narrowing, fixing and aggregating variables need."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.reductions.base import PointMap

_UNLIMITED = 2**53  # more steps than any number has


@dataclass(frozen=True, eq=False)
class Affine:
    """``written[i] = offset[i] + scale[i] · reduced[source[i]]``, for reduced indices in ``0…steps``.

    A symbol that survives is its own source, with scale 1. Any other has no steps left.
    Points may stop short of the atoms.
    """

    source: Array
    scale: Array
    offset: Array
    steps: Array

    @staticmethod
    def identity(count: int) -> Affine:
        zeros = np.zeros(count, dtype=np.int64)
        return Affine(np.arange(count), zeros + 1, zeros, zeros + _UNLIMITED)

    @staticmethod
    def between(lowest: Array, highest: Array) -> Affine:
        lowest, steps = lowest.astype(np.int64), (highest - lowest).astype(np.int64)
        return Affine(np.arange(len(steps)), np.sign(steps), lowest, steps)

    @staticmethod
    def of(maps: Iterable[PointMap], count: int) -> Affine:
        """A chain of affine maps over ``count`` symbols, as one."""
        chain = Affine.identity(count)
        for each in maps:
            chain = chain.then(cast(Affine, each))
        return chain

    def then(self, other: Affine) -> Affine:
        scale = self.scale * other.scale[self.source]
        return Affine(
            np.where(scale == 0, np.arange(len(scale)), other.source[self.source]),
            scale,
            self.offset + self.scale * other.offset[self.source],
            np.minimum(self.steps, other.steps),
        )

    def forward(self, points: Array) -> Array:
        known = slice(points.shape[-1])
        return np.asarray(np.clip(points - self.offset[known], 0, self.steps[known]))

    def back(self, points: Array) -> Array:
        known = slice(points.shape[-1])
        return np.asarray(self.offset[known] + self.scale[known] * points[..., self.source[known]])

"""Curves that jump: logic, look-ups and whole division.

The proofs reason with slopes. Those given here are of the line through the values at neighbouring grid
points, so they bound every change that the argument can really make.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.curves import Curve, Discrete, Pieces
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import Rows


@dataclass(frozen=True)
class Signum(Discrete):
    """A function of the sign of m, which is 0 to within a tolerance.

    The parameters are its three values, that tolerance, and the step between the values of m. Extraction
    adds whether m has such a grid: with none, the step is only the least change that could move the sign.
    """

    def levels(self, parameters: Array) -> Array:
        return parameters[:, :3]

    def tolerance(self, parameters: Array) -> Array:
        return parameters[:, 3]

    def step(self, parameters: Array) -> Array:
        return parameters[:, 4]

    def has_grid(self, parameters: Array) -> Array:
        return np.asarray(parameters[:, 5] > 0)

    def with_tolerance(self, parameters: Array, tolerance: Array) -> Array:
        return np.column_stack([self.levels(parameters), tolerance, parameters[:, 4:]])

    def side(self, m: Array, parameters: Array) -> Array:
        """0, 1 or 2 where m is below, at or above 0. There is a column for each sample."""
        tolerance = self.tolerance(parameters)[:, None]
        return np.asarray((m >= -tolerance).astype(np.intp) + (m > tolerance))

    def reached(self, m: Interval, parameters: Array) -> Array:
        """Which of the three sides m can be on."""
        first, last = self.side(np.stack([m.lower, m.upper], axis=1), parameters).T[..., None]
        return np.asarray((np.arange(3) >= first) & (np.arange(3) <= last))

    def pieces(self, parameters: Array) -> Pieces:
        tolerance = self.tolerance(parameters)
        return _flat(np.stack([np.nextafter(-tolerance, -np.inf), tolerance], 1), self.levels(parameters))

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        return np.take_along_axis(parameters, self.side(args[0], parameters), 1)

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        return _range(self.levels(parameters), self.reached(args[0], parameters))

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        reached = self.reached(args[0], parameters)
        jumps = np.diff(self.levels(parameters)) * reached[:, 1:] * reached[:, :-1]
        # If 0 is no grid point, one step passes both jumps.
        lower, upper = (side(jumps, 0.0).sum(axis=1) for side in (np.minimum, np.maximum))
        return [Interval(lower, upper) * (1 / self.step(parameters))]

    def heights(self, parameters: Array) -> Array:
        return self.levels(parameters)


@dataclass(frozen=True)
class Lookup(Discrete):
    """An entry of a table with these ``lengths``, at an index for each axis. The parameters are the table."""

    lengths: Sequence[int]

    def operand(self, args: Sequence[Rows]) -> Rows:
        """The flat index."""
        strides = (math.prod(self.lengths[axis + 1 :]) for axis in range(len(args)))
        return Rows.total([arg * float(n) for arg, n in zip(args, strides, strict=True)], args[0].count)

    @property
    def flat(self) -> Lookup:
        return Lookup((math.prod(self.lengths),))

    def pieces(self, parameters: Array) -> Pieces:
        breaks = np.arange(parameters.shape[1] - 1) + 0.5
        return _flat(np.broadcast_to(breaks, (len(parameters), len(breaks))), parameters)

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        index = [np.rint(arg).astype(np.intp) for arg in args]
        return np.take_along_axis(parameters, np.ravel_multi_index(index, self.lengths, mode="clip"), 1)

    def _reached(self, args: Sequence[Interval]) -> Array:
        """The entries that the indices can point to, with an axis for each after that of the uses."""
        reached = np.ones((1,) * (len(args) + 1), dtype=bool)
        for axis, (arg, length) in enumerate(zip(args, self.lengths, strict=True), 1):
            first, last = (np.clip(np.rint(end), 0, length - 1)[:, None] for end in (arg.lower, arg.upper))
            along = (np.arange(length) >= first) & (np.arange(length) <= last)
            reached = reached & np.expand_dims(along, [k for k in range(1, reached.ndim) if k != axis])
        return reached

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        return _range(parameters, self._reached(args).reshape(parameters.shape))

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        reached = self._reached(args)
        table, others, slopes = parameters.reshape(reached.shape), tuple(range(1, reached.ndim)), []
        for axis in others:
            both = np.delete(reached, 0, axis) & np.delete(reached, -1, axis)
            rises = np.diff(table, axis=axis) * both
            slopes.append(Interval(rises.min(others, initial=0.0), rises.max(others, initial=0.0)))
        return slopes

    def heights(self, parameters: Array) -> Array:
        return parameters


@dataclass(frozen=True)
class Division(Discrete):
    """m // k, or the ``remainder`` m % k, of whole numbers. The parameter is k."""

    remainder: bool

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        return np.asarray(np.divmod(np.rint(args[0]), parameters)[int(self.remainder)])

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        ends = np.stack([args[0].lower, args[0].upper], axis=1)
        quotients, remainders = np.divmod(np.rint(ends), parameters)
        if not self.remainder:
            return Interval(*quotients.T)
        wraps = quotients[:, 0] < quotients[:, 1]
        return Interval(remainders[:, 0] * ~wraps, np.where(wraps, parameters[:, 0] - 1, remainders[:, 1]))

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        return [Interval((1 - parameters[:, 0]) * self.remainder, np.ones(len(parameters)))]

    def heights(self, parameters: Array) -> Array:
        return np.ones_like(parameters)


@dataclass(frozen=True)
class Reciprocal(Curve):
    """1/m, until m's grid is known and it can be made a ``Lookup``."""

    divisor: str  # as it was written


def _flat(breaks: Array, heights: Array) -> Pieces:
    return Pieces(breaks, np.stack([heights, 0 * heights, 0 * heights], axis=-1))


def _range(values: Array, reached: Array) -> Interval:
    return Interval(
        values.min(1, where=reached, initial=np.inf), values.max(1, where=reached, initial=-np.inf)
    )

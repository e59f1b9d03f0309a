"""Interval arithmetic on arrays."""

from __future__ import annotations

from functools import reduce

import numpy as np

from qdsl.ir.arrays import Array, sum_by, times
from qdsl.ir.records import record


@record
class Interval:
    lower: Array
    upper: Array

    @staticmethod
    def point(values: Array) -> Interval:
        return Interval(values, values)

    @staticmethod
    def zeros(count: int) -> Interval:
        return Interval(np.zeros(count), np.zeros(count))

    @staticmethod
    def spanning(*values: Array) -> Interval:
        return Interval(reduce(np.minimum, values), reduce(np.maximum, values))

    @property
    def magnitude(self) -> Array:
        largest: Array = np.maximum(np.abs(self.lower), np.abs(self.upper))
        return largest

    @property
    def width(self) -> Array:
        width: Array = self.upper - self.lower
        return width

    def __getitem__(self, key: Array | slice) -> Interval:
        return Interval(self.lower[key], self.upper[key])

    def __setitem__(self, key: Array | slice, other: Interval) -> None:
        self.lower[key] = other.lower
        self.upper[key] = other.upper

    def __add__(self, other: Interval | Array) -> Interval:
        if isinstance(other, Interval):
            return Interval(self.lower + other.lower, self.upper + other.upper)
        return Interval(self.lower + other, self.upper + other)

    def __neg__(self) -> Interval:
        return Interval(-self.upper, -self.lower)

    @np.errstate(invalid="ignore", over="ignore")
    def __mul__(self, other: Interval | Array) -> Interval:
        if isinstance(other, Interval):
            return (
                self * other.lower
                if other.lower is other.upper
                else (self * other.lower).hull(self * other.upper)
            )
        ends = self.lower * other, self.upper * other
        if np.count_nonzero(np.isnan(lower := np.minimum(*ends))):
            return Interval.spanning(times(self.lower, other), times(self.upper, other))
        return Interval(lower, np.maximum(*ends))

    def copy(self) -> Interval:
        return Interval(self.lower.copy(), self.upper.copy())

    def squared(self) -> Interval:
        return Interval(np.clip(0.0, self.lower, self.upper) ** 2, self.magnitude**2)

    def widened(self, margin: Array) -> Interval:
        return Interval(self.lower - margin, self.upper + margin)

    def hull(self, other: Interval) -> Interval:
        return Interval(np.minimum(self.lower, other.lower), np.maximum(self.upper, other.upper))

    def summed(self, group: Array, count: int) -> Interval:
        return Interval(sum_by(group, self.lower, count), sum_by(group, self.upper, count))

    def extended(self, other: Interval) -> Interval:
        return Interval(np.concatenate([self.lower, other.lower]), np.concatenate([self.upper, other.upper]))

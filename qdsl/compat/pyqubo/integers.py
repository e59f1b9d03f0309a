"""Integers as sums of bits labelled ``label[0]``, ``label[1]``, …. ``subh[label]`` is the decoded value."""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import cast

from qdsl.compat.pyqubo.array import Array
from qdsl.compat.pyqubo.errors import Unfit
from qdsl.compat.pyqubo.expression import Base, Num, Scalar
from qdsl.compat.pyqubo.terms import Constraint, SubH, UserDefinedExpress, WithPenalty

Range = tuple[int, int]


def _span(label: str, value_range: Range) -> int:
    lower, upper = value_range
    if not (isinstance(lower, numbers.Integral) and isinstance(upper, numbers.Integral) and lower < upper):
        raise Unfit(f"the range of {label!r} must be two whole numbers, the lower first, not {value_range!r}")
    return int(upper) - int(lower)


def _value(label: str, value_range: Range, weights: Iterable[int], bits: Array) -> Base:
    return SubH(sum((w * bit for w, bit in zip(weights, bits, strict=True)), Num(value_range[0])), label)


class Integer(UserDefinedExpress):
    """The base for encodings in which every bit pattern is valid.

    >>> from qdsl.compat.pyqubo import Binary
    >>> Integer("n", (0, 2), Binary("a") + Binary("b"))
    Integer(n,value_range=(0, 2))
    """

    def __init__(self, label: str, value_range: Range, express: Scalar) -> None:
        super().__init__(express)
        self.label, self.value_range = label, value_range

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.label},value_range={self.value_range})"


class IntegerWithPenalty(WithPenalty):
    """The base for encodings that need a penalty.

    >>> from qdsl.compat.pyqubo import Binary
    >>> a, b = Binary("a"), Binary("b")
    >>> IntegerWithPenalty("n", (0, 2), a + 2 * b, 9 * a * b).compile().to_qubo()[0]["a", "b"]
    9.0
    """

    def __init__(self, label: str, value_range: Range, express: Scalar, penalty: Scalar) -> None:
        super().__init__(express, penalty, label)
        self.label, self.value_range = label, value_range

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.label},value_range={self.value_range})"

    def _bit(self, bits: Array, k: int, least: int, most: int) -> Base:
        if k not in range(least, most + 1):
            raise Unfit(
                f"{self.label!r} has the range {self.value_range}, so {k!r} must be in {least}…{most}"
            )
        return cast(Base, bits[int(k) - least])


class LogEncInteger(Integer):
    """Powers of two, the last cut to end at the upper bound.

    >>> LogEncInteger("n", (0, 5)).compile().to_qubo()[0]
    {('n[0]', 'n[0]'): 1.0, ('n[1]', 'n[1]'): 2.0, ('n[2]', 'n[2]'): 2.0}
    """

    def __init__(self, label: str, value_range: Range) -> None:
        span = _span(label, value_range)
        powers = [2**position for position in range(span.bit_length() - 1)]
        self.array = Array.create(label, span.bit_length(), "BINARY")
        value = _value(label, value_range, [*powers, span - sum(powers)], self.array)
        super().__init__(label, value_range, value)


class UnaryEncInteger(Integer):
    """The lower bound plus the number of ones.

    >>> UnaryEncInteger("n", (1, 3)).compile().decode_sample([0, 1], "BINARY").subh
    {'n': 2.0}
    """

    def __init__(self, label: str, value_range: Range) -> None:
        self.array = Array.create(label, _span(label, value_range), "BINARY")
        self.lower, self.upper = value_range
        super().__init__(label, value_range, _value(label, value_range, [1] * len(self.array), self.array))


class OneHotEncInteger(IntegerWithPenalty):
    """A bit for each value, of which the constraint ``<label>_const`` keeps one on.

    >>> OneHotEncInteger("n", (1, 3), strength=5).equal_to(2)
    Binary('n[1]')
    """

    def __init__(self, label: str, value_range: Range, strength: Scalar) -> None:
        self.array = Array.create(label, _span(label, value_range) + 1, "BINARY")
        self.constraint = Constraint((sum(self.array) - 1) ** 2, f"{label}_const")
        value = _value(label, value_range, range(len(self.array)), self.array)
        super().__init__(label, value_range, value, self.constraint * strength)

    def equal_to(self, k: int) -> Base:
        """The bit that is 1 where the value is ``k``."""
        return self._bit(self.array, k, *self.value_range)


class OrderEncInteger(IntegerWithPenalty):
    """A bit for each step, which the constraints ``<label>_order_<i>`` turn on in order.

    >>> OrderEncInteger("n", (0, 3), strength=5).more_than(1)
    Binary('n[1]')
    """

    def __init__(self, label: str, value_range: Range, strength: Scalar) -> None:
        self.array = x = Array.create(label, _span(label, value_range), "BINARY")
        steps = (Constraint(x[i + 1] - x[i] * x[i + 1], f"{label}_order_{i}") for i in range(len(x) - 1))
        self.constraint: Base = sum(steps, Num(0))
        value = _value(label, value_range, [1] * len(x), x)
        super().__init__(label, value_range, value, self.constraint * strength)

    def more_than(self, k: int) -> Base:
        """1 where the value is above ``k``."""
        return self._bit(self.array, k, self.value_range[0], self.value_range[1] - 1)

    def less_than(self, k: int) -> Base:
        """1 where the value is below ``k``."""
        return 1 - self._bit(self.array, k, self.value_range[0] + 1, self.value_range[1])

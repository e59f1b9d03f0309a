"""What "holds" means, in fractions. It is written apart from the compiler, so that each checks the other."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache, total_ordering
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.declaration import Declaration
from qdsl.ir.problem import Sense
from qdsl.language.atoms.function import Function
from qdsl.language.atoms.indicator import OfSign
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr, Restated, Sum
from qdsl.language.operations import SparseProduct
from qdsl.language.variables import Variables

_ULPS = 4
_DIGITS = 15
_MAX_DENOMINATOR = 1000
_CUT_OFF_PLACES = 9

# Shares of the terms that are present. Between the two, the verdict depends on the order of float operations.
_FORGIVEN = 2.0**-52
ROUNDING = 2.0**-48

_ALLOWED_SIGNS = {
    Sense.EQUAL: {0},
    Sense.PENALTY: {0},
    Sense.AT_MOST: {-1, 0},
    Sense.BELOW: {-1},
    Sense.UNEQUAL: {-1, 1},
}


@total_ordering
@dataclass(slots=True, eq=False)
class Number:
    """A fraction, and the ``size`` of the terms that it adds up. It is ``rough`` if one is irrational."""

    value: Fraction | int
    size: float
    rough: bool = False

    def __add__(self, other: Any) -> Number:
        if isinstance(other, np.ndarray):
            return NotImplemented
        other = read(other)
        return Number(self.value + other.value, self.size + other.size, self.rough or other.rough)

    def __mul__(self, other: Any) -> Number:
        if isinstance(other, np.ndarray):
            return NotImplemented
        other = read(other)
        if not (self.size or self.value) or not (other.size or other.value):
            return read(0)  # absent, so it makes nothing rough
        size = max(self.size * abs(float(other)), other.size * abs(float(self)))
        size = max(size, ROUNDING * self.size * other.size)  # two factors that cancel to 0 still round
        return Number(self.value * other.value, size, self.rough or other.rough)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Number:
        return Number(-self.value, self.size, self.rough)

    def __abs__(self) -> Number:
        return -self if self.value < 0 else self

    def __sub__(self, other: Any) -> Number:
        return self.__add__(-other)

    def __rsub__(self, other: Any) -> Number:
        return (-self).__add__(other)

    def __truediv__(self, count: int) -> Number:
        return Number(Fraction(self.value, count), self.size / count, self.rough)

    def __pow__(self, power: int) -> Number:
        if power == -1:
            return Number(1 / Fraction(self.value), self.size / float(self) ** 2, self.rough)
        return math.prod([self] * power, start=read(1))

    def __eq__(self, other: Any) -> bool:
        return self.value == read(other).value

    def __lt__(self, other: Any) -> bool:
        return self.value < read(other).value

    def __float__(self) -> float:
        return float(self.value)

    def signs(self) -> set[int]:
        """Its sign, and 0 where rounding may, or must, hide the sign."""
        sign, distance = (self.value > 0) - (self.value < 0), abs(float(self))
        if self.rough and distance <= _FORGIVEN * self.size:
            return {0}
        return {sign, 0} if distance <= ROUNDING * self.size else {sign}


def read(number: Any) -> Number:
    """The short decimal or simple fraction that a float stands for, or else the float itself.

    >>> [str(read(each).value) for each in (0.1 + 0.2, 0.6666666667, 0.6667)]
    ['3/10', '2/3', '6667/10000']
    """
    return number if isinstance(number, Number) else _read(float(number))


@lru_cache(maxsize=2**16)
def _read(number: float) -> Number:
    size = abs(number)
    if number.is_integer() and size <= 2**53:
        return Number(int(number), size)
    given, tolerance = Fraction(number), _ULPS * math.ulp(number)
    simple = given.limit_denominator(_MAX_DENOMINATOR)
    for digits in range(_DIGITS):
        text = f"{number:.{digits}e}"
        if abs((decimal := Fraction(text)) - given) <= tolerance:
            places = digits - Decimal(text).adjusted()
            cut_off = places >= _CUT_OFF_PLACES and abs(decimal - simple) * 10**places < 1
            if places < _CUT_OFF_PLACES and abs(decimal - simple) * 10**_CUT_OFF_PLACES < 1:
                size += 2 * float(abs(decimal - simple)) / ROUNDING  # its ninth place is 0: either will do
            return Number(simple if cut_off else decimal, size)
    return Number(simple, size) if abs(simple - given) <= tolerance else Number(given, size, rough=True)


def _numbers(values: Any) -> Array:
    return np.asarray(np.frompyfunc(read, 1, 1)(values), dtype=object)


def on_grid(declaration: Declaration, values: Array) -> Array:
    """The exact values that a declaration's floats stand for."""
    if declaration.kind != "Real":
        return _numbers(values)
    found = []
    grids = declaration.lower, declaration.upper, declaration.steps
    for value, lower, upper, steps in np.broadcast(values, *grids):
        index = round((value - lower) / (upper - lower) * steps) if steps else 0
        found.append((read(lower) * (steps - index) + read(upper) * index) / int(steps) if index else lower)
    return _numbers(found)


def evaluate(
    nodes: Sequence[Expr], values_of: Callable[[Declaration], Array], fitted: Sequence[Declaration] = ()
) -> dict[Expr, Array]:
    """The value of each node, which comes after its operands. A constraint is worth 0."""
    known: dict[Expr, Array] = {}
    declared: dict[Declaration, Array] = {}
    for node in nodes:
        value: Any = 0
        if isinstance(node, Variables):
            if node.declaration not in declared:
                grid = next((each for each in fitted if each.name == node.declaration.name), node.declaration)
                declared[node.declaration] = on_grid(grid, values_of(node.declaration))
            value = declared[node.declaration][node.places]
        elif not isinstance(node, Const):
            value = _computed(node, [known[operand] for operand in node._operands()])
        known[node] = _numbers(value)
    return known


def _computed(node: Expr, operands: list[Array]) -> Any:
    if isinstance(node, Sum):  # or its constants would be added up as floats
        return node._combine(list(_numbers(node.coefs)), operands, np.zeros(node.shape))
    if isinstance(node, Restated):
        return operands[-1]
    if isinstance(node, SparseProduct):
        return np.reshape(node.matrix.toarray() @ operands[0].ravel(), node.shape)
    if isinstance(node, OfSign):
        return np.frompyfunc(
            lambda m: node.parameters[0 if m.signs() == {-1} else 1 + (m.signs() == {1})], 1, 1
        )(operands[0])
    if isinstance(node, Function):
        heights = node._compute([operands[0].astype(float)])
        inexact = np.frompyfunc(lambda y, m: Number(Fraction(y), abs(y) + m.size, True), 2, 1)
        return inexact(heights, operands[0])
    return node._compute(operands)


def holds(const: Const, residuals: Array) -> tuple[bool, bool]:
    """Whether a constraint surely holds, and whether it may be said to."""
    allowed, signs = _ALLOWED_SIGNS[const.sense], [each.signs() for each in residuals.flat]
    return all(each <= allowed for each in signs), all(each & allowed for each in signs)

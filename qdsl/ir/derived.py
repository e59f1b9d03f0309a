"""Numbers that follow from placeholders, and the curves that wait for one as their parameter."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true, is_whole
from qdsl.ir.curves import Curve, Discrete, Pieces
from qdsl.ir.discrete import Division
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import Rows


class Domain(Enum):
    POSITIVE = "positive"
    AT_MOST_ZERO = "at most 0"
    NATURAL = "a whole number above 0"
    INVERTIBLE = "other than 0"  # and the number is its inverse


_RANGES = {Domain.POSITIVE: (0.0, np.inf), Domain.AT_MOST_ZERO: (-np.inf, 0.0), Domain.NATURAL: (1.0, np.inf)}


@dataclass(frozen=True)
class Formula(Curve):
    """A polynomial in placeholders, as it was ``written``, which ``serves`` as a weight or the like."""

    domain: Domain
    written: str
    serves: str

    @property
    def name(self) -> str:
        return f"1 / ({self.written})" if self.domain is Domain.INVERTIBLE else self.written

    def range(self, polynomial: Interval) -> Interval:
        """What the number can be, once it is valid."""
        lower, upper = polynomial.lower, polynomial.upper
        if self.domain is Domain.INVERTIBLE:
            with np.errstate(divide="ignore", over="ignore"):
                least = np.where((lower >= 0) | (upper < 0), 1 / upper, -np.inf)
                return Interval(least, np.where((lower > 0) | (upper <= 0), 1 / lower, np.inf))
        valid = Interval(*np.clip([lower, upper], *_RANGES[self.domain]))
        if (at := first_true(valid.lower == valid.upper)) is not None:
            raise QdslError(
                f"{self._demand}, and runs from {lower[at]:g} to {upper[at]:g}: "
                "declare its placeholders with other values for lower= and upper="
            )
        return valid

    def checked(self, values: Array) -> Array:
        """The number, from the polynomial's values."""
        with np.errstate(divide="ignore", over="ignore"):
            numbers = 1 / values if self.domain is Domain.INVERTIBLE else values
        valid = {
            Domain.POSITIVE: values > 0,
            Domain.AT_MOST_ZERO: values <= 0,
            Domain.NATURAL: (values > 0) & is_whole(values),
            Domain.INVERTIBLE: np.isfinite(numbers),
        }
        if (at := first_true(~(valid[self.domain] & np.isfinite(values)))) is not None:
            raise QdslError(f"{self._demand}, not {values[at]:g}")
        return numbers

    @property
    def _demand(self) -> str:
        return f"{self.serves}, {self.written}, must be {self.domain.value}"


@dataclass(frozen=True, eq=False)
class Derived:
    """The symbols ``ids`` are placeholders that nobody declared. Each is bound once its row is known."""

    formula: Formula
    ids: Array
    rows: Rows


@dataclass(frozen=True)
class Waiting(Curve):
    """``curve`` of the first argument, with the parameters ``offset + scale·k``, where k is the second.

    The value at each m must be monotone in k, and stop changing once |k| is past |m| + 1.
    """

    curve: Curve
    offset: Sequence[float] = (0.0,)
    scale: Sequence[float] = (1.0,)

    def at(self, k: Array) -> Array:
        return np.asarray(np.outer(k, self.scale) + self.offset)

    def _ends(self, args: Sequence[Interval]) -> list[Array]:
        k, reach = args[1], np.ceil(args[0].magnitude) + 2
        return [self.at(np.clip(end, -reach, reach)) for end in (k.lower, k.upper)]

    def pieces(self, parameters: Array) -> Pieces:
        return self.curve.pieces(self.at(np.zeros(len(parameters))))

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        """It has none yet."""
        return np.zeros(args[0].shape)

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        return Interval.hull(*(self.curve.bounds(args[:1], end) for end in self._ends(args)))

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        along_m = Interval.hull(*(self.curve.slopes(args[:1], end)[0] for end in self._ends(args)))
        return [along_m, Interval.zeros(len(parameters))]


@dataclass(frozen=True)
class WaitingDivision(Waiting, Discrete):
    """It is whole whatever k is. A remainder is not monotone, and has bounds of its own."""

    curve: Division

    def heights(self, parameters: Array) -> Array:
        return np.ones((len(parameters), 1))

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        if not self.curve.remainder:
            return super().bounds(args, parameters)
        m, k = args
        most = np.minimum(np.floor(k.upper) - 1, np.where(m.lower < 0, np.inf, m.upper))
        return Interval(np.zeros(len(most)), most)

"""The functions that atoms apply, as pieces of degree two or less."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, times
from qdsl.ir.intervals import Interval
from qdsl.ir.rows import Rows

_PROBES = 32
_UNCHANGED = 1e-12  # a function may round differently on a shorter array


class Pieces(NamedTuple):
    """Between ``breaks[:, k - 1]`` and ``breaks[:, k]``, f has ``coefs[:, k]``, constant first."""

    breaks: Array
    coefs: Array

    @property
    def is_curved(self) -> bool:
        return bool(np.count_nonzero(self.coefs[..., 2]))

    def __call__(self, m: Array) -> Array:
        piece = np.zeros(m.shape, dtype=np.intp)
        for point in self.breaks.T:
            piece += m > point[:, None]
        row = np.arange(len(self.coefs))[:, None]
        slope = self.coefs[row, piece, 1]
        if self.is_curved:
            slope += times(self.coefs[row, piece, 2], m)
        return np.asarray(self.coefs[row, piece, 0] + times(slope, m))


class Curve:
    """A function, applied to many rows at once with a row of parameters for each."""

    def pieces(self, parameters: Array) -> Pieces:
        raise NotImplementedError

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        return self.pieces(parameters)(args[0])

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        pieces, lower, upper = self.pieces(parameters), args[0].lower[:, None], args[0].upper[:, None]
        points = [lower, upper, pieces.breaks]
        if pieces.is_curved:
            curvature = 2 * pieces.coefs[..., 2]
            points.append(-pieces.coefs[..., 1] / np.where(curvature == 0, np.inf, curvature))
        values = pieces(np.minimum(np.maximum(np.concatenate(points, axis=1), lower), upper))
        return Interval(values.min(axis=1), values.max(axis=1))

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        """The range of the derivative along each argument."""
        breaks, coefs = self.pieces(parameters)
        outside = np.full((len(breaks), 1), np.inf)
        left = np.maximum(np.hstack([-outside, breaks]), args[0].lower[:, None])
        right = np.minimum(np.hstack([breaks, outside]), args[0].upper[:, None])
        ends = Interval.spanning(*(coefs[..., 1] + 2 * times(coefs[..., 2], end) for end in (left, right)))
        lower = np.where(left <= right, ends.lower, np.inf).min(axis=1)
        return [Interval(lower, np.where(left <= right, ends.upper, -np.inf).max(axis=1))]


@dataclass(frozen=True)
class Square(Curve):
    def pieces(self, parameters: Array) -> Pieces:
        return Pieces(np.zeros((len(parameters), 0)), np.tile([0.0, 0.0, 1.0], (len(parameters), 1, 1)))

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        return args[0] ** 2


@dataclass(frozen=True)
class Polyline(Curve):
    """The parameters are the height at the first breakpoint, k breakpoints, and k + 1 slopes."""

    error: ClassVar[float] = 0.0

    def outline(self, parameters: Array) -> tuple[Array, Array, Array]:
        kinks = parameters.shape[1] // 2 - 1
        return parameters[:, 0], parameters[:, 1 : kinks + 1], parameters[:, kinks + 1 :]

    def operands(self, args: Sequence[Rows]) -> tuple[Rows, Rows]:
        """``base`` and ``m``, where the atom's value is base + f(m)."""
        return Rows.zeros(args[0].count), args[0]

    def pieces(self, parameters: Array) -> Pieces:
        height, breaks, slopes = self.outline(parameters)
        first = (height - slopes[:, 0] * breaks[:, 0])[:, None]
        coefs = np.zeros((*slopes.shape, 3))
        coefs[:, :1, 0], coefs[..., 1] = first, slopes
        coefs[:, 1:, 0] = first - ((slopes[:, 1:] - slopes[:, :-1]) * breaks).cumsum(axis=1)
        return Pieces(breaks, coefs)

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        _, breaks, slopes = self.outline(parameters)
        reached = np.ones(slopes.shape, dtype=bool)
        reached[:, :-1] = args[0].lower[:, None] <= breaks
        reached[:, 1:] &= args[0].upper[:, None] >= breaks
        return [
            Interval(
                slopes.min(axis=1, where=reached, initial=np.inf),
                slopes.max(axis=1, where=reached, initial=-np.inf),
            )
        ]


@dataclass(frozen=True)
class Extremum(Polyline):
    """b + f(a − b), with slopes (0, 1) for the larger of a and b, and (1, 0) for the smaller."""

    pick: np.ufunc

    def operands(self, args: Sequence[Rows]) -> tuple[Rows, Rows]:
        return args[1], args[0] - args[1]

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        return np.asarray(self.pick(*args))

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        return Interval(self.pick(args[0].lower, args[1].lower), self.pick(args[0].upper, args[1].upper))

    def slopes(self, args: Sequence[Interval], parameters: Array) -> list[Interval]:
        return [Interval(np.zeros(len(parameters)), np.ones(len(parameters)))] * 2


@dataclass(frozen=True, eq=False)
class Sampled(Curve):
    """Any function, until its argument's range is known and it can be tabulated."""

    function: Callable[[Array], Array]
    tolerance: float


class Tabulated(Polyline):
    """A polyline within ``error`` of a function, which was sampled at ``xs``."""

    source: Sampled | None  # a private copy, kept in memory only, and only where the table may not do
    xs: Array
    ys: Array
    complete: bool  # whether the argument takes no value but these

    def __init__(self, source: Sampled | None, xs: Array, ys: Array, error: float, complete: bool) -> None:
        self.__dict__.update(source=source, xs=xs, ys=ys, error=error, complete=complete)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tabulated, (None, self.xs, self.ys, self.error, self.complete)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tabulated:
        return self

    def unchanged_source(self) -> Sampled | None:
        """The source, unless it reads something that could not be copied and has changed since."""
        if self.source is None:
            return None
        probes = slice(None, None, max(1, len(self.xs) // _PROBES))
        found = self.source.function(self.xs[probes])
        return self.source if np.allclose(found, self.ys[probes], rtol=_UNCHANGED, atol=0) else None

    def interpolated(self, m: Array) -> Array:
        return np.asarray(np.interp(m, self.xs, self.ys))

    def value(self, args: Sequence[Array], parameters: Array) -> Array:
        if self.complete or (source := self.unchanged_source()) is None:
            return self.interpolated(args[0])
        return source.function(np.clip(args[0], self.xs[0], self.xs[-1]))

    def bounds(self, args: Sequence[Interval], parameters: Array) -> Interval:
        return super().bounds(args, parameters).widened(np.asarray(self.error))


class Discrete(Curve):
    """A curve that jumps, and whose arguments lie on grids. ``discrete.py`` has each."""

    def operand(self, args: Sequence[Rows]) -> Rows:
        """The one argument of ``flat``."""
        return args[0]

    @property
    def flat(self) -> Discrete:
        """The same as a function of one argument."""
        return self

    def heights(self, parameters: Array) -> Array:
        """For each use, a row of numbers. Each of its values is a whole multiple of one of them."""
        raise NotImplementedError


class Smooth(Curve):
    """A curve with a penalty-free form that holds under a positive factor, and only there."""

    @staticmethod
    def definition(m: Any) -> Any:
        """Its curved part, in sympy."""
        raise NotImplementedError


@dataclass(frozen=True)
class HuberCurve(Smooth):
    """m²/2 within ±δ, and linear outside."""

    @staticmethod
    def definition(m: Any) -> Any:
        return m**2 / 2

    def pieces(self, parameters: Array) -> Pieces:
        delta = parameters[:, 0]
        zero, drop = np.zeros_like(delta), -(delta**2) / 2
        coefs = np.array([[drop, -delta, zero], [zero, zero, zero + 0.5], [drop, delta, zero]])
        return Pieces(np.stack([-delta, delta], axis=1), coefs.transpose(2, 0, 1))


@dataclass(frozen=True)
class QLossCurve(Smooth):
    """(1 − m)² from q to 1, and flat outside."""

    @staticmethod
    def definition(m: Any) -> Any:
        return (1 - m) ** 2

    def pieces(self, parameters: Array) -> Pieces:
        q = parameters[:, 0]
        zero, one = np.zeros_like(q), np.ones_like(q)
        coefs = np.array([[(1 - q) ** 2, zero, zero], [one, -2 * one, one], [zero, zero, zero]])
        return Pieces(np.stack([q, one], axis=1), coefs.transpose(2, 0, 1))

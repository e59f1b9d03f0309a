"""The Huber loss, whose Wolfe dual needs no penalty."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from qdsl.atoms.base import Atom, PiecewiseLinear
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.curves import Pieces, Slack, Smooth
from qdsl.ir.grids import steps_to_cover
from qdsl.ir.intervals import Interval
from qdsl.language.expression import Expr


@dataclass(frozen=True)
class HuberCurve(Smooth):
    """min over z of (m − z)²/2 + δ|z|, with z = z2 − z1."""

    route = "smooth"

    @staticmethod
    def definition(m: Any) -> Any:
        return m**2 / 2

    def pieces(self, parameters: Array) -> Pieces:
        delta = parameters[:, 0]
        zero, drop = np.zeros_like(delta), -(delta**2) / 2
        coefs = np.array([[drop, -delta, zero], [zero, zero, zero + 0.5], [drop, delta, zero]])
        return Pieces(np.stack([-delta, delta], axis=1), coefs.transpose(2, 0, 1))

    def knots(self, parameters: Array) -> Array:
        return parameters[:, :1] * [-1.0, 1.0]

    def reach(self, m: Interval, parameters: Array) -> Array:
        return np.asarray(m.magnitude - parameters[:, 0])

    def slacks(self, m: Interval, step: Array, parameters: Array) -> tuple[list[Slack], dict[str, Array]]:
        delta = parameters[:, 0]
        below = Slack("z1", step, steps_to_cover(-m.lower - delta, step), lambda known: -known["m"] - delta)
        above = Slack("z2", step, steps_to_cover(m.upper - delta, step), lambda known: known["m"] - delta)
        return [below, above], {"lo": -delta, "hi": delta}


class Huber(Atom):
    """``m**2 / 2`` within ``±delta``, and ``delta * (|m| - delta/2)`` outside.

    It takes the keywords of ``ReLU``.

    >>> from qdsl import Integer
    >>> Huber(Integer("n", 3, 5), 2).compile().solve(seed=0).best.objective
    4.0
    """

    __slots__ = ()

    def __init__(self, m: Any, delta: Any, **options: Any) -> None:
        super().__init__(HuberCurve(), (m,), (delta,), **options)
        if np.any(self.parameters[0] <= 0):
            raise QdslError("the delta of Huber must be positive")

    def _compute(self, values: list[Array]) -> Any:
        size, delta = np.abs(values[0]), self.parameters[0]
        return np.where(size <= delta, size**2 / 2, delta * (size - delta / 2))

    def _formula(self, *args: Any) -> Any:
        import sympy

        m, delta = args
        return sympy.Piecewise((m**2 / 2, abs(m) <= delta), (delta * (abs(m) - delta / 2), True))

    def _by_kinks(self) -> Expr:
        m, delta, options = self.args[0], self.parameters[0], self._options()
        clipped = PiecewiseLinear(m, breakpoints=(-delta, delta), slopes=(0, 1, 0), height=-delta, **options)
        return clipped * (m - clipped / 2)

"""The q-loss of Denchev et al., arXiv:1205.1148."""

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
class QLossCurve(Smooth):
    """min over t of (m − t)² + (1 − q)²·[t < 1], with t = 1 + z − R·b, so that the bit b pays for t < 1."""

    route = "capped"

    @staticmethod
    def definition(m: Any) -> Any:
        return (1 - m) ** 2

    def pieces(self, parameters: Array) -> Pieces:
        q = parameters[:, 0]
        zero, one = np.zeros_like(q), np.ones_like(q)
        coefs = np.array([[(1 - q) ** 2, zero, zero], [one, -2 * one, one], [zero, zero, zero]])
        return Pieces(np.stack([q, one], axis=1), coefs.transpose(2, 0, 1))

    def knots(self, parameters: Array) -> Array:
        return np.ones((len(parameters), 1))

    def reach(self, m: Interval, parameters: Array) -> Array:
        return np.asarray(np.maximum(m.upper - 1, np.where(m.lower < parameters[:, 0], 1 - m.lower, 0.0)))

    def slacks(self, m: Interval, step: Array, parameters: Array) -> tuple[list[Slack], dict[str, Array]]:
        q = parameters[:, 0]
        capped = m.lower < q
        drop = steps_to_cover(1 - m.lower, step) * step * capped
        steps = steps_to_cover(np.maximum(m.upper - 1, drop + q - 1), step)
        flag = Slack("b", np.ones_like(q), capped.astype(np.int64), lambda known: -known["m"] + q, sign=True)
        rest = Slack("z", step, steps, lambda known: known["m"] - 1.0 + known["b"] * drop)
        return [flag, rest], {"q": q, "R": drop}


class QLoss(Atom):
    """``min((1 - q)**2, max(0, 1 - m)**2)`` for q ≤ 0: a squared hinge that stops growing at m = q.

    It takes the keywords of ``ReLU``.

    >>> from qdsl import Integer
    >>> QLoss(Integer("n", -9, -5), -1).compile().solve(seed=0).best.objective
    4.0
    """

    __slots__ = ()

    def __init__(self, m: Any, q: Any, **options: Any) -> None:
        super().__init__(QLossCurve(), (m,), (q,), **options)
        if np.any(self.parameters[0] > 0):
            raise QdslError("the q of QLoss must be at most 0")

    def _compute(self, values: list[Array]) -> Any:
        return np.minimum((1 - self.parameters[0]) ** 2, np.maximum(0, 1 - values[0]) ** 2)

    def _formula(self, *args: Any) -> Any:
        import sympy

        m, q = args
        return sympy.Min((1 - q) ** 2, sympy.Max(0, 1 - m) ** 2)

    def _by_kinks(self) -> Expr:
        q, options = self.parameters[0], self._options()
        return (
            PiecewiseLinear(self.args[0], breakpoints=(q, 1), slopes=(0, -1, 0), height=1 - q, **options) ** 2
        )

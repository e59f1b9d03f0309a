"""The Huber loss, whose Wolfe dual needs no penalty."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.curves import HuberCurve, Polyline
from qdsl.ir.derived import Domain, Waiting
from qdsl.language.atoms.base import Atom, Parameter, PiecewiseLinear, takes_options
from qdsl.language.expression import Expr
from qdsl.typing import AtomOptions, Data, Operand

_CLIPPED = Waiting(Polyline(), offset=(0, 0, 0, 0, 1, 0), scale=(-1, -1, 1, 0, 0, 0))  # m within ±δ


class Huber(Atom):
    """``m**2 / 2`` within ``±delta``, and ``delta * (|m| - delta/2)`` outside.

    ``delta`` is positive, and may be an array or a placeholder.
    Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> Huber(Integer("n", 3, 5), 2).compile().solve(seed=0).best.objective
    4.0
    """

    __slots__ = ()

    @takes_options
    def __init__(self, m: Operand, delta: Expr | Data, **options: Unpack[AtomOptions]) -> None:
        if isinstance(delta, Expr):
            delta = Parameter(delta, Domain.POSITIVE, "the delta of Huber")
            super().__init__(Waiting(HuberCurve()), (m, delta), **options)
            return
        super().__init__(HuberCurve(), (m,), (delta,), **options)
        if np.any(self.parameters[0] <= 0):
            raise QdslError("the delta of Huber must be positive")

    def _compute(self, values: list[Array]) -> Any:
        size, delta = np.abs(values[0]), self.parameters[0] if self.parameters else values[1]
        return np.where(size <= delta, size**2 / 2, delta * (size - delta / 2))

    def _formula(self, *args: Any) -> Any:
        import sympy

        m, delta = args
        return sympy.Piecewise((m**2 / 2, abs(m) <= delta), (delta * (abs(m) - delta / 2), True))

    def _by_kinks(self) -> Expr:
        m, options = self.args[0], self._options()
        if self.parameters:
            (delta,) = self.parameters
            clipped: Atom = PiecewiseLinear(
                m, breakpoints=(-delta, delta), slopes=(0, 1, 0), height=-delta, **options
            )
        else:
            clipped = Atom(_CLIPPED, self.args, **options)
        return clipped * (m - clipped / 2)

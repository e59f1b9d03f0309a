"""The q-loss of Denchev et al., arXiv:1205.1148."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.curves import Polyline, QLossCurve
from qdsl.ir.derived import Domain, Waiting
from qdsl.language.atoms.base import Atom, Parameter, PiecewiseLinear, takes_options
from qdsl.language.expression import Expr
from qdsl.typing import AtomOptions, Data, Operand

_HINGE = Waiting(Polyline(), offset=(1, 0, 1, 0, -1, 0), scale=(-1, 1, 0, 0, 0, 0))  # 1 − m from q to 1


class QLoss(Atom):
    """``min((1 - q)**2, max(0, 1 - m)**2)`` for q ≤ 0: a squared hinge that stops growing at m = q.

    ``q`` may be an array or a placeholder. Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> QLoss(Integer("n", -9, -5), -1).compile().solve(seed=0).best.objective
    4.0
    """

    __slots__ = ()

    @takes_options
    def __init__(self, m: Operand, q: Expr | Data, **options: Unpack[AtomOptions]) -> None:
        if isinstance(q, Expr):
            q = Parameter(q, Domain.AT_MOST_ZERO, "the q of QLoss")
            super().__init__(Waiting(QLossCurve()), (m, q), **options)
            return
        super().__init__(QLossCurve(), (m,), (q,), **options)
        if np.any(self.parameters[0] > 0):
            raise QdslError("the q of QLoss must be at most 0")

    def _compute(self, values: list[Array]) -> Any:
        q = self.parameters[0] if self.parameters else values[1]
        return np.minimum((1 - q) ** 2, np.maximum(0, 1 - values[0]) ** 2)

    def _formula(self, *args: Any) -> Any:
        import sympy

        m, q = args
        return sympy.Min((1 - q) ** 2, sympy.Max(0, 1 - m) ** 2)

    def _by_kinks(self) -> Expr:
        if not self.parameters:
            return Atom(_HINGE, self.args, **self._options()) ** 2
        m, q, options = self.args[0], self.parameters[0], self._options()
        return PiecewiseLinear(m, breakpoints=(q, 1), slopes=(0, -1, 0), height=1 - q, **options) ** 2

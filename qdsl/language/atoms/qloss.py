"""The q-loss of Denchev et al., arXiv:1205.1148."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.curves import QLossCurve
from qdsl.language.atoms.base import Atom, PiecewiseLinear, takes_options
from qdsl.language.expression import Expr
from qdsl.typing import AtomOptions, Data, Operand


class QLoss(Atom):
    """``min((1 - q)**2, max(0, 1 - m)**2)`` for q ≤ 0: a squared hinge that stops growing at m = q.

    ``q`` may be an array. Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> QLoss(Integer("n", -9, -5), -1).compile().solve(seed=0).best.objective
    4.0
    """

    __slots__ = ()

    @takes_options
    def __init__(self, m: Operand, q: Data, **options: Unpack[AtomOptions]) -> None:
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
        m, q, options = self.args[0], self.parameters[0], self._options()
        return PiecewiseLinear(m, breakpoints=(q, 1), slopes=(0, -1, 0), height=1 - q, **options) ** 2

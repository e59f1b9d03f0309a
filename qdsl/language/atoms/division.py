"""``e // k``, ``e % k`` and ``a / e``."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir import discrete
from qdsl.ir.arrays import Array, is_whole
from qdsl.ir.grids import NEARLY
from qdsl.language import latex, text
from qdsl.language.atoms.base import Atom
from qdsl.language.dispatch import NUMPY
from qdsl.language.expression import Expr


class Division(Atom):
    __slots__ = ()
    curve: discrete.Division

    def __init__(self, m: Any, k: Any, remainder: bool) -> None:
        if isinstance(k, Expr):
            raise QdslError(
                f"// and % take a known divisor, not {k}: declare Integers q and r, and add "
                "Const(e == k * q + r) + Const(r < k)"
            )
        super().__init__(discrete.Division(remainder), (m,), (k,))
        if not np.all(is_whole(np.asarray(self.parameters[0])) & (self.parameters[0] > 0)):
            raise QdslError(f"the divisor in {self} must be a whole number above 0")

    @property
    def _kind(self) -> str:
        return "%" if self.curve.remainder else "//"

    def _compute(self, values: list[Array]) -> Any:
        m = values[0].astype(float)  # a fraction only if the expression is no part of H
        m = np.where(np.abs(m - np.rint(m)) <= NEARLY, np.rint(m), m)
        return np.asarray(np.divmod(m, self.parameters[0])[int(self.curve.remainder)])

    def _formula(self, *args: Any) -> Any:
        import sympy

        return sympy.Mod(*args) if self.curve.remainder else sympy.floor(args[0] / args[1])

    def _text(self, depth: int) -> str:
        return f"{text.as_factor(self.args[0], depth)} {self._kind} {self._shown()[0]}"

    def _latex(self, depth: int) -> str:
        m, k = latex.as_factor(self.args[0], depth), latex.as_text(self._shown()[0])
        return rf"{m} \bmod {k}" if self.curve.remainder else rf"\left\lfloor {m} / {k} \right\rfloor"


class Reciprocal(Atom):
    __slots__ = ()

    def __init__(self, m: Expr) -> None:
        super().__init__(discrete.Reciprocal(str(m)), (m,))

    def _compute(self, values: list[Array]) -> Any:
        return (values[0] if values[0].dtype == object else values[0].astype(float)) ** -1

    _symbolic = _compute

    def _text(self, depth: int) -> str:
        return f"1 / {text.as_factor(self.args[0], depth)}"

    def _latex(self, depth: int) -> str:
        return rf"\tfrac{{1}}{{{latex.part(self.args[0], depth)}}}"


NUMPY[np.floor_divide] = lambda m, k: Division(m, k, remainder=False)
NUMPY[np.remainder] = lambda m, k: Division(m, k, remainder=True)
NUMPY[np.divmod] = lambda m, k: (Division(m, k, remainder=False), Division(m, k, remainder=True))
NUMPY[np.reciprocal] = Reciprocal

"""``e // k``, ``e % k`` and ``a / e``."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir import discrete
from qdsl.ir.arrays import Array, is_whole
from qdsl.ir.derived import Domain, Formula, WaitingDivision
from qdsl.ir.grids import NEARLY
from qdsl.language import latex, text
from qdsl.language.atoms.base import Atom, Parameter, is_parameter
from qdsl.language.dispatch import NUMPY
from qdsl.language.expression import Expr


class Division(Atom):
    __slots__ = ()
    curve: discrete.Division | WaitingDivision

    def __init__(self, m: Any, k: Any, remainder: bool) -> None:
        if isinstance(k, Expr) and is_parameter(k):
            k = Parameter(k, Domain.NATURAL, f"the divisor of {'%' if remainder else '//'}")
            super().__init__(WaitingDivision(discrete.Division(remainder)), (m, k))
            return
        if isinstance(k, Expr):
            raise QdslError(
                f"// and % take a known divisor, not {k}: declare Integers q and r, and add "
                "Const(e == k * q + r) + Const(r < k)"
            )
        super().__init__(discrete.Division(remainder), (m,), (k,))
        if not np.all(is_whole(np.asarray(self.parameters[0])) & (self.parameters[0] > 0)):
            raise QdslError(f"the divisor in {self} must be a whole number above 0")

    @property
    def _is_remainder(self) -> bool:
        return (self.curve.curve if isinstance(self.curve, WaitingDivision) else self.curve).remainder

    @property
    def _kind(self) -> str:
        return "%" if self._is_remainder else "//"

    def _compute(self, values: list[Array]) -> Any:
        m = values[0].astype(float)  # a fraction only if the expression is no part of H
        m = np.where(np.abs(m - np.rint(m)) <= NEARLY, np.rint(m), m)
        k = self.parameters[0] if self.parameters else values[1].astype(float)
        return np.asarray(np.divmod(m, k)[int(self._is_remainder)])

    def _formula(self, *args: Any) -> Any:
        import sympy

        return sympy.Mod(*args) if self._is_remainder else sympy.floor(args[0] / args[1])

    def _text(self, depth: int) -> str:
        parts = [text.as_factor(arg, depth) for arg in self.args] + self._shown()
        return f" {self._kind} ".join(parts)

    def _latex(self, depth: int) -> str:
        m, k = *(latex.as_factor(arg, depth) for arg in self.args), *map(latex.as_text, self._shown())
        return rf"{m} \bmod {k}" if self._is_remainder else rf"\left\lfloor {m} / {k} \right\rfloor"


class Reciprocal(Atom):
    """That of placeholders is one more placeholder, so it may stand wherever they do."""

    __slots__ = ()

    def __init__(self, m: Expr) -> None:
        curve = Formula(Domain.INVERTIBLE, str(m), "the divisor") if is_parameter(m) else None
        super().__init__(curve or discrete.Reciprocal(str(m)), (m,))

    @property
    def _named(self) -> bool:  # type: ignore[override]
        return not isinstance(self.curve, Formula)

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

"""Conditions as numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.discrete import Signum
from qdsl.language import latex, text
from qdsl.language.atoms.base import Atom
from qdsl.language.conditions import Condition
from qdsl.language.constraints import residual_of, sense_of
from qdsl.language.dispatch import NUMPY
from qdsl.language.expression import Expr
from qdsl.language.literals import as_condition
from qdsl.typing import Operand, Truth

_SIGNUM, _SIDES = Signum(), np.array([-1.0, 0.0, 1.0])


class OfSign(Atom):
    """One of three ``levels``, where m is below, at or above 0. Extraction finds its tolerance and step."""

    __slots__ = ()
    _compares = True

    def __init__(self, m: Operand, levels: Array, label: str | None = None) -> None:
        super().__init__(_SIGNUM, (m,), (*levels.tolist(), 0.0, 1.0), label=label)

    def _compute(self, values: list[Array]) -> Any:
        return np.array(self.parameters[:3])[np.add(values[0] >= 0, values[0] > 0, dtype=np.intp)]

    def _judged(self, holds: Callable[[Condition], Array]) -> Array:
        """The value where rounding could decide it, from a judge of conditions."""
        raise NotImplementedError

    def _formula(self, *args: Any) -> Any:
        import sympy

        m, below, at, above = args[:4]
        return sympy.Piecewise((below, m < 0), (above, m > 0), (at, True))


class Indicator(OfSign):
    """1 where the condition holds, and 0 elsewhere. ``label`` names it in reports and in its bits' labels.

    >>> from qdsl import Integer
    >>> n = Integer("n", 0, 9)
    >>> int((n**2 - 14 * n + 20 * Indicator(n >= 5)).compile().solve(seed=0).best[n])
    4
    """

    __slots__ = ("condition",)
    _is_truth = True

    def __init__(self, condition: Truth, *, label: str | None = None) -> None:
        self.condition = condition = as_condition(condition, "Indicator")
        super().__init__(residual_of(condition), 1.0 * ~sense_of(condition).fails(_SIDES), label)
        if label is None and not hasattr(condition, "_indicator"):
            condition._indicator = self

    def _judged(self, holds: Callable[[Condition], Array]) -> Array:
        return np.asarray(holds(self.condition), dtype=float)

    def _text(self, depth: int) -> str:
        return f"Indicator({self.condition._text(depth)})"

    def _latex(self, depth: int) -> str:
        return rf"\left[{self.condition._latex(depth)}\right]"


def indicator(condition: Condition) -> Expr:
    """The one that the condition has already, so that its bits are paid for once."""
    return condition._indicator if hasattr(condition, "_indicator") else Indicator(condition)


class Sign(OfSign):
    __slots__ = ()

    def __init__(self, m: Operand) -> None:
        super().__init__(m, _SIDES)

    def _judged(self, holds: Callable[[Condition], Array]) -> Array:
        return np.subtract(holds(self.args[0] > 0), holds(self.args[0] < 0), dtype=float)

    def _text(self, depth: int) -> str:
        return f"sign({text.part(self.args[0], depth)})"

    def _latex(self, depth: int) -> str:
        return latex.call("sign", [latex.part(self.args[0], depth)])


NUMPY[np.sign] = Sign

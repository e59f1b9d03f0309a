"""Numbers and names into sympy, and sympy out as short text. Importing this module imports sympy."""

from __future__ import annotations

import math
from typing import Any

import sympy
from sympy.printing.str import StrPrinter

from qdsl.language import latex

_NEAR = 1e-14  # what a few float operations leave of a fraction


class TextSymbol(sympy.Symbol):  # type: ignore[misc]
    """A symbol that LaTeX prints as text, whatever a user put in its name."""

    def _latex(self, printer: Any) -> str:
        return latex.name(self.name)


def number(value: float) -> Any:
    """A short fraction where the number is one."""
    fraction = sympy.Rational(float(value)).limit_denominator(10_000)
    return fraction if math.isclose(fraction, value, rel_tol=_NEAR) else sympy.Float(value)


class _Plain(StrPrinter):  # type: ignore[misc]
    def _print_Sum(self, expr: Any) -> str:
        indices = (
            f"{index}<{end + 1}" if end.free_symbols else str(index) for index, _, end in expr.limits[::-1]
        )
        return f"sum_{{{','.join(indices)}}}({self._print(expr.function)})"

    def _print_Max(self, expr: Any) -> str:
        return f"max({', '.join(map(self._print, expr.args))})"


def typeset(expr: Any) -> tuple[str, str]:
    """Plain text and LaTeX, with six digits to a number."""
    short = expr.xreplace({each: sympy.Float(each, 6) for each in expr.atoms(sympy.Float)})
    return _Plain({"full_prec": False}).doprint(short), sympy.latex(short)

"""The scalar formulas that the symbolic passes rewrite, and how one is applied to whole arrays.

Importing this module does not import sympy.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.rows import Rows


def symbols(names: str) -> Any:
    import sympy

    return sympy.symbols(names)


@dataclass(frozen=True)
class Form:
    """A function of m: ``expr`` at its minimum over the symbols ``over``, where ``residual`` is 0."""

    value: Any
    over: tuple[str, ...] = ()
    slopes: tuple[Any, Any] | None = None  # the range of t
    conjugate: Any = None
    residual: Any = None
    squares: tuple[tuple[Any, Any], ...] = ()  # each a gain and what it multiplies the square of
    complement: Any = 0
    maximised: bool = False
    name: str = "definition"
    note: str = ""

    @property
    def expr(self) -> Any:
        return self.value + sum(gain * base**2 for gain, base in self.squares) + self.complement


def root(expr: Any, unknown: Any) -> Any:
    """Where an expression that is linear in ``unknown`` is 0."""
    return (-expr.subs(unknown, 0) / expr.diff(unknown)).cancel()


@cache
def _monomials(expr: Any) -> list[tuple[float, list[str]]]:
    import sympy

    terms = (term.as_coeff_Mul() for term in sympy.Add.make_args(sympy.expand(expr)))
    return [
        (
            float(coef),
            sorted(
                str(base) for base, power in rest.as_powers_dict().items() for _ in range(power) if base != 1
            ),
        )
        for coef, rest in terms
    ]


def instantiate(expr: Any, numbers: Mapping[str, Array], unknowns: Mapping[str, Rows], count: int) -> Rows:
    """A polynomial in sympy, with arrays and rows in place of its symbols."""
    parts = []
    for coef, names in _monomials(expr):
        scale = math.prod(
            (numbers[name] for name in names if name not in unknowns), start=np.full(count, coef)
        )
        first, *others = [unknowns[name] for name in names if name in unknowns] or [
            Rows.constant(np.ones(count))
        ]
        if scale.any():
            parts.append(math.prod(others, start=first * scale))
    return Rows.total(parts, count)

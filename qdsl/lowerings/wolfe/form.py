"""The scalar formulas that the symbolic passes rewrite, and how one is applied to whole arrays.

Importing this module does not import sympy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array, spread
from qdsl.ir.rows import Rows


@cache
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


Pass = Callable[[Form], Form]


def kink(m: Any) -> Any:
    """Slope ``lo`` up to ``v``, and the larger ``hi`` after it. Every polyline is a signed sum of these."""
    import sympy

    lo, hi, v = symbols("lo hi v")
    return sympy.Piecewise((lo * (m - v), m <= v), (hi * (m - v), True))


@cache
def derive(definition: Callable[[Any], Any], passes: tuple[Pass, ...]) -> tuple[Form, ...]:
    """The definition, and the form after each pass. They run once, on one scalar formula."""
    return tuple(
        accumulate(passes, lambda form, rewrite: rewrite(form), initial=Form(definition(symbols("m"))))
    )


def require(form: Form, holds: Any, fault: str) -> None:
    """A fault here is in a pass, and not in the user's model."""
    if not holds:
        raise RuntimeError(f"the form after the pass {form.name!r} {fault}, so nothing can be proven of it")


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


def evaluate(expr: Any, numbers: Mapping[str, Array]) -> Array:
    """A polynomial in sympy, with arrays in place of its symbols."""
    zeros = np.zeros(np.broadcast(*numbers.values()).shape)
    terms = (
        coef * np.asarray(math.prod(numbers[name] for name in names)) for coef, names in _monomials(expr)
    )
    return sum(terms, zeros)


def instantiate(expr: Any, numbers: Mapping[str, Array], unknowns: Mapping[str, Rows], count: int) -> Rows:
    """A polynomial in sympy, with arrays and rows in place of its symbols."""
    parts = []
    for coef, names in _monomials(expr):
        scale = math.prod(
            (numbers[name] for name in names if name not in unknowns), start=spread(coef, count, float)
        )
        if np.count_nonzero(scale):
            factors = [unknowns[name] for name in names if name in unknowns]
            parts.append(
                math.prod(factors[1:], start=factors[0] * scale) if factors else Rows.constant(scale)
            )
    return Rows.total(parts, count)

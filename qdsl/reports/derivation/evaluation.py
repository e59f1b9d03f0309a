"""Formulas into sympy, with every sum written out. Importing this module imports sympy."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
import sympy

from qdsl.language import latex
from qdsl.reports.derivation.formulas import (
    Add,
    Data,
    Family,
    Index,
    Mul,
    Node,
    Ref,
    Rest,
    Square,
    Sum,
    split,
)

_NEAR = 1e-15  # what a few float operations leave of a fraction
_MAX_SORTED = 5000  # terms; sympy takes far longer to sort more than to make them
_FEW_POINTS = 64

Leaf = Callable[[Family, tuple[int, ...]], Any]


class TextSymbol(sympy.Symbol):  # type: ignore[misc]
    """A symbol that LaTeX prints as text, whatever a user put in its name."""

    def _latex(self, printer: Any) -> str:
        return latex.name(self.name)


@lru_cache(maxsize=1024)
def number(value: float) -> Any:
    """A short fraction where the number is one."""
    fraction = Fraction(value).limit_denominator(10_000)
    is_short = math.isclose(fraction, value, rel_tol=_NEAR)
    return sympy.Rational(fraction.numerator, fraction.denominator) if is_short else sympy.Float(value)


def _product(coef: float, factors: tuple[Any, ...]) -> Any:
    """Different symbols are put in sympy's own order here, since its simplifying takes ten times as long."""
    if (
        number(coef) == 1
        or not factors
        or len({each for each in factors if type(each) is sympy.Symbol}) < len(factors)
    ):
        return sympy.Mul(number(coef), *factors)
    return sympy.Mul(number(coef), *sorted(factors, key=lambda each: each.name), evaluate=False)


def evaluate(node: Node, leaf: Leaf, at: Mapping[Index, int]) -> Any:
    """``leaf`` gives the unknown at a place in a family. Squares and products of sums stay as they are."""
    total: dict[tuple[Any, ...], float] = defaultdict(float)
    for coef, factors in _terms(node, leaf, at):
        total[tuple(sorted(factors, key=hash))] += coef
    terms = [_product(coef, factors) for factors, coef in total.items() if coef]
    return sympy.Add(*terms, evaluate=len(terms) <= _MAX_SORTED)


def _terms(node: Node, leaf: Leaf, at: Mapping[Index, int]) -> Iterator[tuple[float, tuple[Any, ...]]]:
    """Numbers are kept as floats for as long as can be, since sympy is slow."""
    match node:
        case float():
            yield node, ()
        case Ref(array):
            place = _place(node, at)
            yield (array.at(place), ()) if isinstance(array, Data) else (1.0, (leaf(array, place),))
        case Add(terms):
            for term in terms:
                yield from _terms(term, leaf, at)
        case Mul(coef, factors):
            values: tuple[Any, ...] = ()
            for position, factor in enumerate(factors, 1):
                if position == len(factors) and not values:
                    yield from ((coef * number, rest) for number, rest in _terms(factor, leaf, at))
                    return
                if not isinstance(factor, Ref):
                    values += (evaluate(factor, leaf, at),)
                    continue
                ((entry, symbols),) = _terms(factor, leaf, at)
                coef, values = coef * entry, values + symbols
                if not coef:
                    return
            yield coef, values
        case Square(base):
            yield 1.0, (evaluate(base, leaf, at) ** 2,)
        case Sum(indices, body):
            for point in _points(node, at):
                yield from _terms(body, leaf, {**at, **dict(zip(indices, point, strict=True))})
        case Rest(_, terms):
            yield from _terms(terms(), leaf, at)
        case _:
            raise TypeError(f"{node} is no polynomial")


def _place(ref: Ref, at: Mapping[Index, int]) -> tuple[int, ...]:
    def start(base: Index | Ref | None) -> int:
        if isinstance(base, Ref):
            assert isinstance(base.array, Data)
            return int(base.array.at(_place(base, at)))
        return 0 if base is None else at[base]

    return tuple(start(base) + offset for base, offset in ref.subscripts)


def _points(total: Sum, at: Mapping[Index, int]) -> Iterable[Iterable[int]]:
    """A long sum skips the zeros of a sparse coefficient."""
    if total.within and total.within.coords is not None:
        return list(total.within.coords.tolist())
    first = split(total.body)[1][0]
    if math.prod(len(each.values) for each in total.indices) > _FEW_POINTS and isinstance(first, Ref):
        bases = [
            base if isinstance(base, Index) and not offset else None for base, offset in first.subscripts
        ]
        if isinstance(first.array, Data) and first.array.coords is not None and {*total.indices} <= {*bases}:
            coords = first.array.coords
            for axis, base in enumerate(bases):
                if base is not None:
                    coords = coords[
                        np.isin(coords[:, axis], base.values if base in total.indices else at[base])
                    ]
            return list(np.unique(coords[:, [bases.index(each) for each in total.indices]], axis=0).tolist())
    return itertools.product(*(each.values.tolist() for each in total.indices))

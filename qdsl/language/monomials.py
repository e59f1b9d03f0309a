"""Monomials in one flat list, with three entries each: the coefficient, the first factor, and the rest.

The rest is the second factor, or a tuple if there are more. None stands for a factor that is not there.
So a quadratic sum holds no object for each term, which the garbage collector would visit again and again,
and slices of its list are the columns that extraction wants.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from qdsl.language.expression import Expr

Factors: TypeAlias = tuple["Expr", ...]
Rest: TypeAlias = "Expr | Factors | None"
Monomials: TypeAlias = list[Any]


def split(factors: Factors) -> tuple[Expr | None, Rest]:
    if len(factors) > 2:
        return factors[0], factors[1:]
    first, second, *_ = *factors, None, None
    return first, second


def joined(first: Expr | None, rest: Rest) -> Factors:
    if first is None:
        return ()
    return (first,) if rest is None else (first, *rest) if isinstance(rest, tuple) else (first, rest)


def packed(coefs: Iterable[float], terms: Iterable[Factors]) -> Monomials:
    return [entry for coef, term in zip(coefs, terms, strict=True) for entry in (coef, *split(term))]


def triples(monomials: Sequence[Any]) -> Iterator[tuple[float, Expr | None, Rest]]:
    entries = iter(monomials)
    return zip(entries, entries, entries)  # noqa: B905  (the keyword triples its time)


def terms_of(monomials: Monomials) -> list[Factors]:
    return list(map(joined, monomials[1::3], monomials[2::3]))


def entries_of(monomials: Monomials) -> list[Rest]:
    """Without the coefficients."""
    entries = monomials.copy()
    del entries[::3]
    return entries


def factors_among(entries: Iterable[Rest]) -> dict[Expr, None]:
    """Each once, in the order written."""
    distinct: dict[Any, None] = dict.fromkeys(entries)
    if tuple in map(type, distinct):
        distinct = dict.fromkeys(chain.from_iterable(e if type(e) is tuple else (e,) for e in distinct))
    distinct.pop(None, None)
    return distinct


def factors_in(monomials: Monomials) -> dict[Expr, None]:
    return factors_among(entries_of(monomials))


def scaled(monomials: Monomials, scale: float) -> Monomials:
    """It changes the list that it is given."""
    if scale != 1:
        for at in range(0, len(monomials), 3):
            monomials[at] *= scale
    return monomials


def multiplied(left: Monomials, right: Monomials) -> Monomials:
    product: Monomials = []
    for a, first, rest in triples(left):
        for b, second, more in triples(right):
            if first is None:
                product += a * b, second, more
            elif second is None:
                product += a * b, first, rest
            elif rest is more is None:
                product += a * b, first, second
            else:
                product += a * b, *split(joined(first, rest) + joined(second, more))
    return product

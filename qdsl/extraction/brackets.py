"""Finding the sums that must be added up before they are multiplied, such as t − T in (t − T)·(s − T)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntFlag, auto
from functools import reduce
from operator import or_

from qdsl.language import graph
from qdsl.language.atoms.base import Atom, PiecewiseLinear
from qdsl.language.atoms.distance import Distance
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr, Product, Sum
from qdsl.language.operations import Einsum, SparseProduct
from qdsl.language.variables import Variables


class Bracket(PiecewiseLinear):
    """Its argument, under a symbol of its own."""

    __slots__ = ()
    _named = False

    def __init__(self, m: Expr) -> None:
        super().__init__(m, breakpoints=(0.0,), slopes=(1.0, 1.0))


class _Has(IntFlag):
    VARIABLE = auto()
    FAR = auto()
    LONG = auto()
    SUM = auto()
    ATOM = auto()  # which loses its cheapest forms inside a bracket
    PART = auto()  # a constraint or a distance, which must stay a term of H


def find_brackets(root: Expr) -> dict[Expr, Expr]:
    has: dict[Expr, _Has] = {}
    brackets: dict[Expr, Expr] = {}
    for node in graph.postorder(root):
        has[node] = _contents(node, reduce(or_, map(has.__getitem__, node._operands()), _Has(0)))
        for factors in _products(node):
            curved = sum(_Has.VARIABLE in has[factor] for factor in factors) > 1
            risky, barred = (_Has.FAR | _Has.LONG, _Has.PART) if curved else (_Has.FAR, _Has.PART | _Has.ATOM)
            for factor in factors:
                if _Has.SUM in has[factor] and has[factor] & risky and not has[factor] & barred:
                    brackets.setdefault(factor, Bracket(factor))
    return brackets


def _contents(node: Expr, beneath: _Has) -> _Has:
    if isinstance(node, Variables):
        is_variable = node.declaration.kind != "Placeholder"
        return _Has(_Has.VARIABLE * is_variable | _Has.FAR * node._is_far | _Has.LONG * node._is_long)
    if isinstance(node, Atom):
        return beneath & ~_Has.SUM | _Has.ATOM
    if isinstance(node, Const | Distance):
        return _Has.PART
    return beneath | _Has.SUM if isinstance(node, Sum | Einsum | SparseProduct) else beneath


def _products(node: Expr) -> Iterator[Sequence[Expr]]:
    """The operands that the node multiplies together, or by a number."""
    if isinstance(node, Sum | Product):
        terms = (
            zip(node.coefs, node.terms, strict=True) if isinstance(node, Sum) else [(node.coef, node.factors)]
        )
        yield from (factors for coef, factors in terms if abs(coef) != 1 or len(factors) > 1)
    elif isinstance(node, SparseProduct) or (isinstance(node, Einsum) and len(node.operands) > 1):
        yield node.operands

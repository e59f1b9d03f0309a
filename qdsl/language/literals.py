"""What may stand for a condition in logic: binaries, and booleans that are known."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import positions
from qdsl.language import graph, latex, text
from qdsl.language.conditions import Condition, Incomparable, symbolic_items
from qdsl.language.dispatch import call
from qdsl.language.expression import Constant, Expr, Product, Sum, as_expr
from qdsl.language.operations import Join, Take

_BRACKETS = "Comparisons need parentheses, as in (n <= 2) | (n >= 7)"


class Literal(Condition):
    """The condition that something which is 0 or 1 is 1."""

    __slots__ = ()

    def __init__(self, bits: Expr) -> None:
        super().__init__(bits, "==", as_expr(1))

    def _text(self, depth: int) -> str:
        return text.part(self._left, depth)

    def _latex(self, depth: int) -> str:
        return latex.part(self._left, depth)


class _Bits(Take):
    """Its operand, which is 0 or 1 for a reason that its build does not show."""

    __slots__ = ()

    @property
    def _is_binary(self) -> bool:
        return True


def one_of(picked: Expr, candidates: Sequence[Expr], written: str) -> Expr:
    """``picked`` under another text. Each element is one of the candidates', so it is binary if they are."""
    kind = _Bits if all(map(is_binary, candidates)) else Take
    return kind(picked, positions(picked.shape), written.replace("{}", "{ }"), picked.shape)


def as_condition(value: Any, user: str) -> Condition:
    if isinstance(value, Condition):
        return value
    if isinstance(value, Expr | Incomparable):
        if not is_binary(expr := as_expr(value)):
            raise QdslError(
                f"{user} takes conditions or binaries, and {value} may be other than 0 or 1: compare it, as "
                f"in e >= 1. {_BRACKETS}"
            )
        return Literal(expr)
    if found := symbolic_items(value):
        if any(isinstance(item, Condition) for item in found[0]):
            stacked: Any = call(np.stack, found[0])
            return stacked.reshape(found[1] + stacked.shape[1:]) if len(found[1]) > 1 else stacked  # type: ignore[no-any-return]
        return as_condition(as_expr(value), user)
    if (given := np.asarray(value)).dtype != np.bool_:
        if given.ndim:
            raise QdslError(
                f"{user} takes data as True and False, not {given.dtype}: compare them, as in data == 1"
            )
        raise QdslError(f"{user} takes conditions or binaries, not {value!r:.60}. {_BRACKETS}")
    return Literal(as_expr(value))


def is_binary(root: Expr) -> bool:
    """Whether it is 0 or 1 by its build: from binaries and indicators, by selection, products and 1 − b."""
    return root._is_binary or all(map(_keeps_binary, graph.postorder(root, _bits)))


def _bits(node: Expr) -> Any:
    return node._operands() if not node._is_binary and _keeps_binary(node) else ()


def _keeps_binary(node: Expr) -> bool:
    if isinstance(node, Sum):
        terms = sorted(zip(node.coefs, map(bool, node.terms), strict=True)) if node.length <= 2 else None
        return terms in ([(1.0, True)], [(-1.0, True), (1.0, False)])
    if isinstance(node, Product):
        return node.coef in (0, 1)
    if isinstance(node, Constant):
        return bool(np.isin(node.numbers, (0, 1)).all())
    return node._is_binary or isinstance(node, Take | Join)

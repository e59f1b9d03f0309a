"""What an expression is worth, straight from its graph: as numbers, or in sympy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array
from qdsl.ir.catalog import Declaration
from qdsl.language import graph
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr
from qdsl.language.variables import Variables

_MAX_SYMPY_SIZE = 100_000


def evaluate(
    expr: Expr,
    values_of: Callable[[Declaration], Array],
    weight_of: Callable[[Const], Any],
) -> dict[Expr, Array]:
    """Every node's value, from each declaration's flat values and each constraint's weight in force."""
    known: dict[Expr, Array] = {}
    for node in graph.postorder(expr):
        if isinstance(node, Variables):
            value = values_of(node.declaration)[node.places]
        elif isinstance(node, Const):
            penalty = node._penalty(known[node.residual], None)
            value = (weight_of(node) * penalty).sum() if penalty.any() else 0.0
        else:
            value = node._compute([known[operand] for operand in node._operands()])
        known[node] = np.asarray(value)
    return known


def to_sympy(expr: Expr) -> Any:
    import sympy

    known: dict[Expr, Array] = {}
    for node in graph.postorder(expr):
        if node.size > _MAX_SYMPY_SIZE:
            raise SizeError(f"{node} has {node.size:,} elements; to_sympy stops at {_MAX_SYMPY_SIZE:,}")
        known[node] = np.asarray(node._symbolic([known[each] for each in node._operands()]), dtype=object)
    return sympy.Array(known[expr].tolist()) if expr.shape else sympy.sympify(known[expr][()], strict=True)

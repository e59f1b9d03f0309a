"""What an expression is worth, straight from its graph: as numbers, or in sympy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array
from qdsl.ir.declaration import Declaration
from qdsl.language import batches, graph
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr

_MAX_SYMPY_SIZE = 100_000


def evaluate(
    expr: Expr, values_of: Callable[[Declaration], Array], weight_of: Callable[[Const], Any]
) -> dict[Expr, Array]:
    """Every node's value at one point, from each declaration's flat values."""
    known = batches.evaluate(graph.postorder(expr), lambda each: values_of(each)[None], weight_of)
    return {node: value[0, ...] for node, value in known.items()}


def to_sympy(expr: Expr) -> Any:
    import sympy

    known: dict[Expr, Array] = {}
    for node in graph.postorder(expr):
        if node.size > _MAX_SYMPY_SIZE:
            raise SizeError(f"{node} has {node.size:,} elements; to_sympy stops at {_MAX_SYMPY_SIZE:,}")
        known[node] = np.asarray(node._symbolic([known[each] for each in node._operands()]), dtype=object)
    return sympy.Array(known[expr].tolist()) if expr.shape else sympy.sympify(known[expr][()], strict=True)

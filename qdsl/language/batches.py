"""What an expression is worth at many samples at once, in the NumPy calls that one sample takes.

A value has a first axis for the samples, of length 1 where they all agree, and then its node's shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array, is_whole
from qdsl.ir.declaration import Declaration
from qdsl.language.atoms.distance import Distance
from qdsl.language.atoms.indicator import OfSign
from qdsl.language.conditions import Condition
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr
from qdsl.language.operations import Einsum, Join, SparseProduct, Take
from qdsl.language.variables import Variables


def evaluate(
    nodes: Sequence[Expr],
    values_of: Callable[[Declaration], Array],
    weight_of: Callable[[Const], Any],
    holds: Callable[[Condition], Array] | None = None,
) -> dict[Expr, Array]:
    """Of nodes in postorder, from a row of each declaration's values a sample, and the weights in force."""
    known: dict[Expr, Array] = {}
    for node in nodes:
        if isinstance(node, Variables):
            value = values_of(node.declaration)[:, node.places if node.shape else int(node.places)]
        elif isinstance(node, Const):
            penalty = node._penalty(known[node.residual], holds)
            value = _flat(weight_of(node) * penalty).sum(axis=1) if penalty.any() else np.zeros(1)
        else:
            value = _computed(node, [known[operand] for operand in node._operands()])
            if isinstance(node, OfSign) and holds:
                is_exact = np.all(_flat(is_whole(known[node.args[0]])), axis=1)
                if not is_exact.all():
                    value = np.where(_spread(is_exact, node.ndim), value, node._judged(holds))
        if value.shape[1:] != node.shape:
            value = np.broadcast_to(value, (len(value), *node.shape))
        known[node] = value
    return known


def _flat(value: Array) -> Array:
    return value.reshape(len(value), value[0].size)


def _spread(value: Array, ndim: int) -> Array:
    """With the axes that broadcasting would put before its own."""
    missing = ndim + 1 - value.ndim
    return value.reshape(len(value), *[1] * missing, *value.shape[1:]) if missing else value


@singledispatch
def _computed(node: Expr, values: list[Array]) -> Array:
    """Any node with no rule below works elementwise."""
    ndim = node.ndim
    value = np.asarray(node._compute([_spread(each, ndim) for each in values]))
    return value if value.ndim > ndim else _spread(value[None], ndim)


@_computed.register
def _(node: Take, values: list[Array]) -> Array:
    return np.asarray(_flat(values[0])[:, node.places])


@_computed.register
def _(node: Join, values: list[Array]) -> Array:
    count = max(map(len, values))
    parts = [each if len(each) == count else each.repeat(count, axis=0) for each in map(_flat, values)]
    return np.concatenate(parts, axis=1)


@_computed.register
def _(node: Einsum, values: list[Array]) -> Array:
    if all(len(each) == 1 for each in values):
        return np.asarray(node._compute([each[0] for each in values]))[None]
    sample, terms = len(node.space), list[Any]()
    for value, axes in zip(values, node.inputs, strict=True):
        terms += (value[0], list(axes)) if len(value) == 1 else (value, [sample, *axes])
    kept = [sample, *range(sample - node.ndim, sample)]
    return np.asarray(np.einsum(*terms, kept, optimize=len(values) > 1))


@_computed.register
def _(node: SparseProduct, values: list[Array]) -> Array:
    return np.asarray((node.matrix @ _flat(values[0]).T).T.reshape(len(values[0]), *node.shape))


@_computed.register
def _(node: Distance, values: list[Array]) -> Array:
    q = np.moveaxis(values[0], 1, -1)
    return np.asarray(_flat(q * np.tensordot(q, node.distances, 1)).sum(axis=1) / 2)

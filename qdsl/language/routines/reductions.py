"""Sums, means and products along axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir.axes import rearranged
from qdsl.language.alignment import fitted
from qdsl.language.data import numbers_of
from qdsl.language.dispatch import NUMPY, call, implements
from qdsl.language.expression import Expr, as_expr
from qdsl.language.operations import Einsum, axes_of
from qdsl.language.selection import axis_number
from qdsl.typing import Axis


@implements(np.size)
def _count(expr: Expr, axis: Axis = None) -> int:
    """How many elements each result is reduced from."""
    return math.prod(expr.shape[each] for each in axes_of(expr, axis))


def _kept(expr: Expr, result: Expr, axes: tuple[int, ...], keepdims: bool) -> Expr:
    """The result of a reduction, under the labels of the other axes."""
    if type(expr.shape) is tuple and not keepdims:
        return result
    kept = [None if axis in axes else axis for axis in range(expr.ndim) if keepdims or axis not in axes]
    shape = rearranged(expr.shape, kept)
    return (result.reshape(shape) if keepdims else result)._relabelled(shape)


@implements(np.sum)
def _sum(expr: Expr, axis: Axis = None, *, keepdims: bool = False) -> Expr:
    axes = axes_of(expr, axis)
    kept = [each for each in range(expr.ndim) if each not in axes]
    written = "sum({})" if axis is None else f"sum({{}}, axis={axis})"
    return _kept(expr, Einsum([expr], [range(expr.ndim)], kept, written), axes, keepdims) if axes else expr


@implements(np.mean)
def _mean(expr: Expr, axis: Axis = None, *, keepdims: bool = False) -> Expr:
    if not (count := _count(expr, axis)):
        raise QdslError(f"{expr} has shape {expr.shape}, so there is nothing to average")
    return expr.sum(axis, keepdims=keepdims) / count


@implements(np.average)
def _average(values: Any, axis: Axis = None, weights: Any = None) -> Expr:
    expr = as_expr(values)
    if weights is None:
        return expr.mean(axis)
    along = axes_of(expr, axis if np.ndim(weights) < expr.ndim else None)
    axis = axis_number(expr, axis)
    weights = fitted(weights, rearranged(expr.shape, along), "the weights of np.average", numbers_of)
    if weights.shape == expr.shape:
        return as_expr((expr * weights).sum(axis) / weights.sum(axis))
    if not isinstance(axis, int):
        raise QdslError(f"weights of shape {weights.shape} need an axis of {expr}, of shape {expr.shape}")
    return as_expr(call(np.tensordot, expr, weights, (axis, 0)) / weights.sum())


def reduction(
    name: str, combine: Callable[[Expr, str], Expr], empty: float | None = None
) -> Callable[..., Expr]:
    """A NumPy-style reduction, from a function of all the slices along an axis and of the call's text."""

    def reduced(expr: Expr, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        axes, length = axes_of(expr, axis), _count(expr, axis)
        rest = tuple(n for a, n in enumerate(expr.shape) if a not in axes)
        if not length:
            if empty is None:
                raise QdslError(f"{expr} has shape {expr.shape}, so there is nothing to reduce")
            return _kept(expr, as_expr(np.full(rest, empty)), axes, keepdims)
        slices = expr._moved(lambda p: np.moveaxis(p, axes, range(len(axes))).reshape(length, *rest), "{}")
        written = f"{name}({expr}{'' if axis is None else f', axis={axis}'})"
        return _kept(expr, combine(slices, written), axes, keepdims)

    return reduced


@implements(np.var)
def _var(expr: Expr, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Expr:
    squares = (expr - expr.mean(axis, keepdims=True)) ** 2
    return squares.sum(axis, keepdims=keepdims) / max(_count(expr, axis) - ddof, 0)


@implements(np.linalg.norm)
def _norm(expr: Expr, ord: Any = None, axis: Axis = None, keepdims: bool = False) -> Expr:
    axes = axes_of(expr, axis)
    if ord not in (1, np.inf) or len(axes) not in (1, 2):
        raise QdslError(
            "np.linalg.norm takes ord=1 or ord=np.inf, over one axis or two: for the 2-norm write its "
            "square, (e**2).sum(), and for ord=0 write np.count_nonzero(e)"
        )
    if len(axes) == 1:
        return (abs(expr).sum if ord == 1 else abs(expr).max)(axis, keepdims=keepdims)
    summed = abs(expr).sum(axes[0 if ord == 1 else 1], keepdims=True)
    return summed.max(axes, keepdims=keepdims)


@implements(np.linalg.vector_norm)
def _vector_norm(expr: Expr, *, axis: Axis = None, keepdims: bool = False, ord: Any = 2) -> Expr:
    if ord not in (1, np.inf):
        return _norm(expr, ord)
    return (abs(expr).sum if ord == 1 else abs(expr).max)(axis, keepdims=keepdims)


@implements(np.diff)
def _diff(expr: Expr, n: int = 1, axis: int = -1) -> Expr:
    if n < 0:
        raise QdslError(f"the order of np.diff must be at least 0, not {n}")
    before = (slice(None),) * axes_of(expr, axis)[0]
    for _ in range(n):
        later, earlier = expr[(*before, slice(1, None))], expr[(*before, slice(None, -1))]
        expr = later - earlier._relabelled(later.shape)
    return expr


@implements(np.cumsum)
def _cumsum(expr: Expr, axis: int | None = None) -> Expr:
    expr, (along,) = (expr.ravel(), (0,)) if axis is None else (expr, axes_of(expr, axis))
    check_size(expr.shape[along] ** 2, "cumsum")
    output = ["k" if each == along else each for each in range(expr.ndim)]
    earlier = as_expr(np.tri(expr.shape[along]))
    inputs: list[Any] = [range(expr.ndim), ["k", along]]
    return Einsum([expr, earlier], inputs, output, f"cumsum({{}}, axis={along})")._relabelled(expr.shape)


NUMPY[np.prod] = reduction("prod", lambda slices, _: reduce(operator.mul, slices), empty=1.0)
NUMPY[np.trace] = lambda expr, *args, **options: np.diagonal(expr, *args, **options).sum(axis=-1)

"""NumPy's functions that need no node of their own: each is written with the array operations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.language.dispatch import NUMPY, check_dtype
from qdsl.language.expression import Axis, Expr, as_expr
from qdsl.language.operations import axes_of, implements


@implements(np.astype)
def _astype(expr: Expr, dtype: Any, *, copy: bool = True) -> Expr:
    check_dtype(dtype)
    return expr


@implements(np.var)
def _var(expr: Expr, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Expr:
    count = math.prod(expr.shape[each] for each in axes_of(expr, axis))
    return ((expr - expr.mean(axis, keepdims=True)) ** 2).sum(axis, keepdims=keepdims) / max(count - ddof, 0)


def _by_elements(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only moves, adds and multiplies: NumPy's own code, on arrays of elements."""

    def unpacked(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(unpacked, value))
        return np.asarray(value) if isinstance(value, Expr) else value

    def apply(*args: Any, **options: Any) -> Any:
        try:
            result = function(*unpacked(args), **{name: unpacked(each) for name, each in options.items()})
        except ValueError as error:
            raise QdslError(f"np.{function.__name__} cannot take that: {error}") from error
        return type(result)(map(as_expr, result)) if isinstance(result, list | tuple) else as_expr(result)

    return apply


_SPLITS = (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)
_POLYNOMIALS = (np.cumprod, np.convolve, np.correlate, np.cross, np.polyval, np.linalg.multi_dot)
NUMPY.update({each: _by_elements(each) for each in (*_SPLITS, *_POLYNOMIALS, np.block)})
NUMPY.update(dict.fromkeys((np.copy, np.real, np.conj), as_expr))

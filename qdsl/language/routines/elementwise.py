"""NumPy's names for the operators, and functions that NumPy's own loops can build from them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.language.dispatch import NUMPY, check_dtype, implements
from qdsl.language.expression import Expr, as_expr


@implements(np.astype)
def _astype(expr: Expr, dtype: Any, *, copy: bool = True) -> Expr:
    check_dtype(dtype)
    return expr


def _operator(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: function(as_expr(left), right)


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


_ARITHMETIC = {np.add: "add", np.subtract: "sub", np.divide: "truediv", np.power: "pow"}
_ORDERS = {np.less: "lt", np.less_equal: "le", np.greater: "gt", np.greater_equal: "ge"}
_OPERATORS = _ARITHMETIC | _ORDERS | {np.equal: "eq", np.not_equal: "ne"}
_SPLITS = (np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit)
_POLYNOMIALS = (np.cumprod, np.convolve, np.correlate, np.cross, np.polyval, np.linalg.multi_dot)
NUMPY.update({each: _by_elements(each) for each in (*_SPLITS, *_POLYNOMIALS, np.block)})
NUMPY.update(dict.fromkeys((np.copy, np.real, np.conj), as_expr))
NUMPY.update({each: _operator(getattr(operator, name)) for each, name in _OPERATORS.items()})
NUMPY.update({np.negative: operator.neg, np.positive: operator.pos, np.iscomplexobj: lambda expr: False})
NUMPY[np.multiply] = lambda a, b: as_expr(a) * b if isinstance(b, Expr) else as_expr(a)._by(b)

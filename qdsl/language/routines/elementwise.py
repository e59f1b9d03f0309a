"""NumPy's names for the operators, and functions that NumPy's own loops can build from them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.axes import LOST, is_declared, labelled
from qdsl.language.dispatch import NUMPY, check_dtype, implements
from qdsl.language.expression import Expr, as_expr
from qdsl.language.frames import is_pandas


@implements(np.astype)
def _astype(expr: Expr, dtype: Any, *, copy: bool = True) -> Expr:
    check_dtype(dtype)
    return expr


def _operator(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def apply(left: Any, right: Any) -> Any:
        if function in (operator.eq, operator.ne) and isinstance(right, Expr) and right._choices:
            return function(right, left)  # the left may be text
        return function(as_expr(left), right)

    return apply


def _expressions(value: Any) -> list[Any]:
    """The expressions and pandas objects in nested lists."""
    if type(value) in (list, tuple):
        return [found for item in value for found in _expressions(item)]
    return [value] if isinstance(value, Expr) or is_pandas(value) else []


def _refuse_labels(name: str, args: Any) -> None:
    found = [each for each in _expressions(args) if is_pandas(each) or type(each.shape) is not tuple]
    if len(found) > 1 and any(is_declared(each.shape) for each in found):
        raise QdslError(f"np.{name} goes by position, and its operands have labels: take .values of them")


def _packed(function: Any, elements: Any, given: list[Any]) -> Expr:
    """Only a function that is elementwise, or runs along an axis, can keep its one operand's labels."""
    expr, shapes = as_expr(elements), [each.shape for each in given]
    if function in (np.cumprod, np.polyval) and shapes == [expr.shape]:
        return expr._relabelled(shapes[0])
    if any(map(is_declared, shapes)):
        return expr._relabelled(labelled(expr.shape, [LOST] * expr.ndim, True))
    return expr


def _by_elements(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only moves, adds and multiplies: NumPy's own code, on arrays of elements."""

    def unpacked(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(unpacked, value))
        return np.asarray(value) if isinstance(value, Expr) else value

    def apply(*args: Any, **options: Any) -> Any:
        if function is np.linalg.multi_dot and any(is_declared(each.shape) for each in _expressions(args)):
            return reduce(operator.matmul, map(as_expr, args[0]))
        if function in (np.cross, np.convolve, np.correlate, np.block, np.polyval):
            _refuse_labels(function.__name__, args)
        try:
            result = function(*unpacked(args), **{name: unpacked(each) for name, each in options.items()})
        except ValueError as error:
            raise QdslError(f"np.{function.__name__} cannot take that: {error}") from error
        given = _expressions(args[-1:] if function is np.polyval else args)
        if isinstance(result, list | tuple):
            return type(result)(_packed(function, each, given) for each in result)
        return _packed(function, result, given)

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

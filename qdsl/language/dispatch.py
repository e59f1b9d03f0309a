"""How NumPy and SciPy reach an expression: their functions, and conversion to an array."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array
from qdsl.ir.axes import is_declared
from qdsl.language.data import numbers_of
from qdsl.language.frames import is_pandas
from qdsl.language.node import Node
from qdsl.language.refusals import check_caller, no_number, refuse_pandas, undefined

if TYPE_CHECKING:
    from qdsl.language.array_methods import ArrayMethods
    from qdsl.language.expression import Expr

_Function = TypeVar("_Function", bound=Callable[..., Any])

# The modules that define an operation register it here, which keeps imports running one way.
NUMPY: dict[Any, Callable[..., Any]] = {}

_OPERATOR = re.compile(r"__r?(add|sub|mul|matmul|truediv|eq|ne|lt|le|gt|ge)__")
_ELEMENT_COST = 100  # of an element as a Python object, in terms
_ITEMS_SEEN = 32  # NumPy converts each item of a list in turn, so a look at all would take quadratic time


def implements(*functions: Any) -> Callable[[_Function], _Function]:
    def register(implementation: _Function) -> _Function:
        NUMPY.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def call(function: Callable[..., Any], *args: Any, **options: Any) -> Expr:
    """NumPy's ``function``, where some argument is an expression."""
    name = function.__name__
    if function not in NUMPY:
        raise undefined(f"np.{name}" if getattr(np, name, None) is function else name)
    if options.pop("out", None) is not None:
        raise QdslError(f"np.{name} of an expression makes a new one: write `a = a + x`, not `+=` or out=")
    check_dtype(options.pop("dtype", None))
    try:
        return NUMPY[function](*args, **options)  # type: ignore[no-any-return]
    except QdslError:
        raise
    except TypeError as error:
        raise QdslError(f"np.{name} cannot take that with an expression: {error}") from error


def call_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    if method == "__call__":
        return call(ufunc, *inputs, **options)
    if method == "outer":
        left, right = inputs
        return call(ufunc, np.reshape(left, np.shape(left) + (1,) * np.ndim(right)), right, **options)
    reductions = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
    reductions |= {
        np.logical_or: np.any,
        np.bitwise_or: np.any,
        np.logical_and: np.all,
        np.bitwise_and: np.all,
    }
    running = {np.add: np.cumsum, np.multiply: np.cumprod}
    known: Any = {"reduce": reductions, "accumulate": running}.get(method, {})
    if ufunc not in known:
        raise undefined(f"np.{ufunc.__name__}.{method}")
    return call(known[ufunc], *inputs, **{"axis": 0} | options)


def check_dtype(dtype: Any) -> None:
    if dtype is not None and np.dtype(dtype) not in (float, object):
        raise QdslError(f"an expression cannot be cast to {np.dtype(dtype)}: leave the dtype out")


def _comparison(compare: Callable[[Any, Any], Any]) -> Any:
    return lambda self, other: compare(call(np.copy, self), other)


class Elements(np.ndarray[Any, Any]):
    """An array of scalar expressions that compares as an expression does, so ``A.dot(x) <= b`` works."""

    __array_priority__ = 1.0
    __eq__, __ne__, __lt__, __le__, __gt__, __ge__ = map(
        _comparison, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
    )

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(Elements) if array.ndim else array[()]


def to_array(expr: ArrayMethods, dtype: Any, caller: FrameType) -> Array:
    """The elements as scalar expressions, on which NumPy's own loops then do the right thing."""
    if dtype is not None and np.dtype(dtype) != object:
        raise no_number(expr)
    check_caller(expr, caller)
    if is_declared(expr.shape):
        refuse_pandas(expr, caller)
    _check_table(caller)
    if not expr.shape or _is_sparse_operand(expr, caller) or _is_summed_whole(caller):
        boxed = np.empty((), dtype=object)
        boxed[()] = expr
        return boxed
    check_size(_ELEMENT_COST * expr.size, f"a NumPy array of the elements of {expr}")
    elements = np.fromiter(map(expr.__getitem__, np.ndindex(expr.shape)), object, expr.size)
    # Masked arrays compare their data themselves, and expect booleans.
    kind = np.ndarray if caller.f_globals.get("__package__") == "numpy.ma" else Elements
    return elements.reshape(expr.shape).view(kind)


def _check_table(caller: FrameType) -> None:
    """``table @ x`` goes to ``np.dot``, which runs on past an element's error, and so garbles or loses it."""
    table = caller.f_locals.get("self") if caller.f_code.co_name == "dot" else None
    if table is not None and is_pandas(table):
        values = table.to_numpy()
        if values.dtype != object or not any(isinstance(each, Node) for each in values.flat):
            numbers_of(table, "a table in the expression")


def _is_sparse_operand(expr: Node, caller: FrameType) -> bool:
    """SciPy has no protocol for ``S @ x``: it defers only to what NumPy converts to one opaque object."""
    frame: FrameType | None = caller
    in_scipy = False
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(("scipy.", "numpy.")):
        if module.startswith("scipy.sparse._") and _OPERATOR.fullmatch(frame.f_code.co_name):
            return True
        in_scipy, frame = in_scipy or module.startswith("scipy."), frame.f_back
    if in_scipy:
        raise QdslError(
            f"SciPy computes on numbers, and {expr} has none yet: write S @ e for a matrix product, "
            "e * S.toarray() for an elementwise one, or pass np.asarray(e) to a function that takes objects"
        )
    return False


def _is_summed_whole(caller: FrameType) -> bool:
    """Whether this is ``np.sum([a, b], axis=0)``, or its mean or product, which NumPy does not dispatch.

    Taken whole, the items add up to one expression, which can be compared; an array of objects cannot.
    """
    if caller.f_code.co_name not in ("_wrapreduction", "_mean", "average"):
        return False
    given = caller.f_locals
    items = given.get("obj", given.get("a"))
    return (
        isinstance(items, list | tuple)
        and all(isinstance(item, Node) for item in items[:_ITEMS_SEEN])
        and given.get("axis") == 0
        and given.get("keepdims", given.get("kwargs", {}).get("keepdims")) is not True
    )

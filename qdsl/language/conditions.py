"""Comparisons of expressions, which refuse to be taken for numbers or for truth values."""

from __future__ import annotations

import numbers
from itertools import chain
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Shape
from qdsl.language import dispatch, latex, text
from qdsl.language.data import broadcast
from qdsl.language.node import Node

if TYPE_CHECKING:
    from qdsl.language.expression import Expr


class Condition:
    """An elementwise comparison of expressions. ``Const`` makes it a term of H.

    ``==``, ``!=``, ``<=``, ``>=``, ``<``, ``>`` and ``OneHot`` make one. It has a ``shape``, but is no
    number and has no truth value: ``solution[condition]`` says where it holds.

    >>> from qdsl import Binary
    >>> x = Binary("x", shape=3)
    >>> x[0] + x[1] <= 1
    x[0] + x[1] <= 1
    """

    __slots__ = ("_left", "_relation", "_right", "shape")

    def __init__(self, left: Expr, relation: str, right: Expr) -> None:
        self._left, self._relation, self._right = left, relation, right
        self.shape: Shape = left.shape if not right.shape else broadcast(left.shape, right.shape)

    def __bool__(self) -> bool:
        raise QdslError(
            f"the condition {self} has no truth value: pass it to Const. Write a chain such as "
            "0 <= x <= 1 as two conditions, and Max or Min for the builtin max or min. NumPy and pandas "
            "cannot compare an array a of expressions: compare np.stack(np.ravel(a)).reshape(a.shape)"
        )

    def _refuse(self, other: object) -> NoReturn:
        raise QdslError(f"the condition {self} is not a number: write Const({self}), and add such terms")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __and__ = __or__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        # Python would answer `c != 1` with True, which Const takes for a condition that always holds.
        if isinstance(other, numbers.Number):
            self._refuse(other)
        return NotImplemented

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return self.__array_function__(ufunc, (), inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim, np.size):
            return function(np.broadcast_to(False, self.shape), *args[1:], **options)
        if function in (np.stack, np.hstack, np.append, np.atleast_1d, np.ravel):  # they only collect it
            return np.empty(0).__array_function__(function, (np.ndarray,), args, options)
        if function is np.where:
            return dispatch.call(function, *args, **options)
        raise QdslError(
            f"np.{function.__name__} cannot take the condition {self}, which is not a number: "
            f"Const({self}) asks for it in every element"
        )

    def _text(self, depth: int) -> str:
        return f"{text.part(self._left, depth)} {self._relation} {text.part(self._right, depth)}"

    def _latex(self, depth: int) -> str:
        relation = latex.RELATIONS[self._relation]
        return f"{latex.part(self._left, depth)} {relation} {latex.part(self._right, depth)}"

    def __repr__(self) -> str:
        return self._text(text.DEPTH)

    def _repr_latex_(self) -> str:
        return latex.describe(self)


class Incomparable:
    """``e != None`` and its like: true to ``if``, as in Python, but no condition for ``Const`` to drop."""

    def __init__(self, left: Expr, right: object) -> None:
        self._left, self._right = left, right

    def __repr__(self) -> str:
        return f"{self._left} != {self._right!r:.60}"

    def __bool__(self) -> bool:
        return not self._left == self._right  # noqa: SIM201

    def _unwrapped(self) -> NoReturn:
        raise QdslError(f"{self} is no condition: compare with numbers, as in Const(e != 0) + Const(e != 1)")


SYMBOLIC = (Node, Condition)


def symbolic_items(value: Any) -> tuple[list[Any], Shape] | None:
    """The items of a container that holds expressions, which stay whole, and the shape that they fill."""
    items: list[Any] = [value]
    shape: Shape = ()
    while True:
        kinds = set(map(type, items))
        if any(issubclass(kind, SYMBOLIC) for kind in kinds):
            return items, shape
        if all(issubclass(kind, numbers.Number | str | bytes) for kind in kinds):
            return None
        if kinds <= {list, tuple} and len(set(map(len, items))) == 1:
            items, shape = list(chain.from_iterable(items)), (*shape, len(items[0]))
            continue
        try:
            array = np.asarray(value)
        except ValueError:  # ragged, which numbers_of reports
            return None
        holds_any = array.dtype == object and any(isinstance(item, SYMBOLIC) for item in array.flat)
        return (list(array.flat), array.shape) if holds_any else None

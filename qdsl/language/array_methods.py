"""The interface of ``ndarray`` on an expression: its shape, its indexing and its methods."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qdsl.errors import QdslError, QdslTypeError
from qdsl.ir.arrays import Shape
from qdsl.language import tracing
from qdsl.language.conditions import SYMBOLIC, symbolic_items
from qdsl.language.connectives import Connectives
from qdsl.language.dispatch import NUMPY, call, to_array
from qdsl.language.node import Node
from qdsl.language.refusals import check_pandas_caller, no_number
from qdsl.language.selection import Selection
from qdsl.language.table_methods import TableMethods
from qdsl.typing import Axis, Key, Operand, ShapeLike

if TYPE_CHECKING:
    from qdsl.language.expression import Expr
    from qdsl.typing import Element


def _method(function: Any) -> Callable[..., Expr]:
    def method(self: Expr, *args: object, **options: object) -> Expr:
        return call(function, self, *args, **options)

    method.__doc__ = f"``numpy.{function.__name__}``."
    return method


def _reflected(function: Any) -> Callable[[Expr, Operand], Expr]:
    return lambda self, other: call(function, other, self)


class ArrayMethods(Node, Connectives, Selection["Expr"], TableMethods):
    """Most of these are NumPy's functions under another spelling, and ``routines`` implements them."""

    __slots__ = ()

    def _moved(self, move: Callable[[Any], Any], written: str, shape: Shape | None = None) -> Expr:
        return NUMPY[ArrayMethods._moved](self, move, written, shape)  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).ndim
        2
        """
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).size
        6
        """
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            check_pandas_caller(self, sys._getframe(1))
            raise QdslTypeError(
                f"{self} is a scalar, and has no length: .size is 1, and .reshape(1) is an array"
            )
        return self.shape[0]

    def __iter__(self) -> Iterator[Expr]:
        check_pandas_caller(self, sys._getframe(1))
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Key) -> Expr:
        parts = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, SYMBOLIC) or (type(part) is list and symbolic_items(part)) for part in parts):
            return NUMPY[ArrayMethods.__getitem__](self, parts)  # type: ignore[no-any-return]
        return self._indexed(key)

    def transpose(self, *axes: ShapeLike | None) -> Expr:
        """With the axes in the order given, or reversed.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).transpose(1, 0).shape
        (3, 2)
        """
        move = operator.methodcaller("transpose", *axes)
        return self._rearranged(move, f"{{}}.transpose{axes}", tracing.permuted(move))

    def reshape(self, *shape: ShapeLike, order: str = "C") -> Expr:
        """The same elements, row by row, in another shape.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).reshape(3, -1)[1, 0]
        q[0][2]
        """
        if order != "C":
            return call(np.reshape, self, shape[0] if len(shape) == 1 else shape, order=order)
        written = f"{{}}.reshape({', '.join(map(str, shape))})"
        return self._rearranged(lambda positions: positions.reshape(*shape), written)

    def ravel(self, order: str = "C") -> Expr:
        """The elements along one axis; also ``flatten``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).ravel()[4]
        q[1][1]
        """
        if order != "C":
            return call(np.ravel, self, order)
        return self._rearranged(np.ravel, "{}.ravel()", tracing.raveled)

    flatten = ravel

    def dot(self, other: Operand) -> Expr:
        """The product with another expression or array, as ``numpy.dot``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).dot([1, 2, 3])
        q @ [1, 2, 3]
        """
        return call(np.dot, self, other)

    def sum(self, axis: Axis = None, *, keepdims: bool = False, **options: object) -> Expr:
        """The sum along the axes given, or all. ``keepdims`` leaves each of them, with length 1.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).sum(axis=1)
        sum(q, axis=1)
        """
        return call(np.sum, self, axis, keepdims=keepdims, **options)

    def mean(self, axis: Axis = None, *, keepdims: bool = False, **options: object) -> Expr:
        """The mean along the axes given, or all.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).mean(axis=0)
        0.5*sum(q, axis=0)
        """
        return call(np.mean, self, axis, keepdims=keepdims, **options)

    def prod(self, axis: Axis = None, *, keepdims: bool = False, **options: object) -> Expr:
        """The product along the axes given, or all. Past degree two it costs auxiliary bits.

        >>> from qdsl import Binary
        >>> Binary("x", shape=3).prod()
        x[0]*x[1]*x[2]
        """
        return call(np.prod, self, axis, keepdims=keepdims, **options)

    def max(self, axis: Axis = None, *, keepdims: bool = False, **options: object) -> Expr:
        """The largest element along the axes given, or all, as a tournament of ``Max``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).max(axis=1)
        max(q, axis=1)
        """
        return call(np.max, self, axis, keepdims=keepdims, **options)

    def min(self, axis: Axis = None, *, keepdims: bool = False, **options: object) -> Expr:
        """The smallest element along the axes given, or all, as a tournament of ``Min``.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).min()
        min(q)
        """
        return call(np.min, self, axis, keepdims=keepdims, **options)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Element]:
        return to_array(self, dtype, sys._getframe(1))

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return call(function, *args, **options)

    astype, clip, copy, cumprod, cumsum = map(_method, (np.astype, np.clip, np.copy, np.cumprod, np.cumsum))
    diagonal, repeat, squeeze, swapaxes = map(_method, (np.diagonal, np.repeat, np.squeeze, np.swapaxes))
    take, trace, var, conj, conjugate = map(_method, (np.take, np.trace, np.var, np.conj, np.conj))

    __floordiv__, __mod__, __divmod__ = map(_method, (np.floor_divide, np.remainder, np.divmod))
    __rfloordiv__, __rmod__, __rdivmod__ = map(_reflected, (np.floor_divide, np.remainder, np.divmod))

    # These say what to write instead.
    argmax, argmin, argsort = map(_method, (np.argmax, np.argmin, np.argsort))
    nonzero, round, sort, std, __round__ = map(_method, (np.nonzero, np.round, np.sort, np.std, np.round))
    argpartition, compress, searchsorted = map(_method, (np.argpartition, np.compress, np.searchsorted))

    __lshift__, __rshift__, __floor__, __ceil__, __trunc__ = map(
        _method, (np.left_shift, np.right_shift, np.floor, np.ceil, np.trunc)
    )
    __rlshift__, __rrshift__ = map(_reflected, (np.left_shift, np.right_shift))

    if not TYPE_CHECKING:  # or a checker would take an expression for a number

        def __float__(self) -> NoReturn:
            raise no_number(self)

        __int__ = __index__ = __float__

    def __format__(self, spec: str) -> str:
        if spec:
            raise no_number(self)
        return str(self)

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise QdslError(f"{self} cannot be changed: build a new array with np.where or np.concatenate")

    def tolist(self) -> Any:
        """The elements, as nested lists."""
        return np.asarray(self).tolist()

    def item(self, *index: ShapeLike) -> Expr:
        """One element, as ``ndarray.item`` picks it."""
        return np.asarray(self).item(*index)  # type: ignore[arg-type, no-any-return]

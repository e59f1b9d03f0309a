"""Arrays of expressions, held in nested lists as PyQUBO holds them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qdsl.compat.pyqubo.decoding import spin_named
from qdsl.compat.pyqubo.errors import BadKey, DividedByZero, Unfit, WrongType
from qdsl.compat.pyqubo.expression import Base
from qdsl.compat.pyqubo.terms import Binary, Spin, checked
from qdsl.errors import QdslError
from qdsl.ir import arrays
from qdsl.language.coefficients import vector
from qdsl.language.expression import Expr, as_expr
from qdsl.language.graph import collection_paused
from qdsl.language.operations import contraction_error
from qdsl.language.variables import Binary as NativeBinary
from qdsl.typing import Key, Operand, Vartype

_PLAIN = frozenset([int, np.int64, slice])  # keys that lists take as NumPy does


class Array:
    """An array of expressions or numbers, from nested lists or a NumPy array.

    >>> x = Array.create("x", (2, 2), "BINARY")
    >>> x[:, 1]
    Array([Binary('x[0][1]'), Binary('x[1][1]')])
    >>> x[0].dot([2, 3]).compile().to_qubo()
    ({('x[0][0]', 'x[0][0]'): 2.0, ('x[0][1]', 'x[0][1]'): 3.0}, 0.0)
    """

    def __init__(self, bit_list: list[Any] | arrays.Array) -> None:
        if not isinstance(bit_list, list | np.ndarray):
            raise TypeError(f"Array needs a list or a NumPy array, not {bit_list!r:.80}")
        ragged = QdslError("the nested lists of an Array must have equal lengths")
        try:
            items = np.array(bit_list, dtype=object)
        except ValueError:
            raise ragged from None
        if any(issubclass(kind, list | np.ndarray | Array) for kind in set(map(type, items.flat))):
            raise ragged
        self._shape, self._lists = items.shape, items.tolist()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_items" in state:  # as 0.1.0 pickled it
            state |= vars(Array(state.pop("_items")))
        vars(self).update(state)

    @staticmethod
    @collection_paused()
    def create(name: str, shape: int | arrays.Shape, vartype: Vartype) -> Array:
        """New variables, labelled ``name[i][j]``. ``vartype`` is "BINARY" or "SPIN"."""
        kind = Spin if spin_named(vartype) else Binary
        if np.asarray(shape).dtype.kind not in "iu" and np.size(shape):
            raise WrongType(f"the shape of {name!r} must be whole numbers, not {shape!r:.80}")
        declared = NativeBinary(checked(name), shape).declaration
        variables = map(kind._fresh, map(str, declared.labels()))
        return Array(np.fromiter(variables, object, declared.size).reshape(declared.shape))

    @staticmethod
    def fill(obj: object, shape: int | arrays.Shape) -> Array:
        """``obj`` in every place."""
        return Array(np.full(shape, obj, dtype=object))

    @property
    def shape(self) -> arrays.Shape:
        """The length of each axis."""
        return self._shape

    @property
    def bit_list(self) -> Any:
        """The elements, as nested lists. Assigning to one changes this array, and none made from it."""
        return self._lists

    @bit_list.setter
    def bit_list(self, bit_list: list[Any]) -> None:
        self._shape, self._lists = Array(bit_list).shape, bit_list

    @property
    def _items(self) -> arrays.Array:
        return np.array(self._lists, dtype=object).reshape(self.shape)

    @property
    def T(self) -> Array:
        """With the axes reversed."""
        return Array(self._items.T)

    def reshape(self, new_shape: int | arrays.Shape) -> Array:
        """The same elements, row by row, in another shape."""
        try:
            return Array(self._items.reshape(new_shape))
        except ValueError as error:
            raise Unfit(str(error)) from None

    def __len__(self) -> int:
        return len(self._lists)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._lists) if len(self.shape) == 1 else map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Key) -> Any:
        shape = self._shape
        try:
            if type(key) is int and len(shape) == 1:
                return self._lists[key]
            if type(key) is tuple and len(key) == len(shape) == 2 and type(key[0]) is type(key[1]) is int:
                return self._lists[key[0]][key[1]]
            if type(key) is int and len(shape) == 2:
                return _holding(self._lists[key][:], shape[1:])
            parts: tuple[Any, ...] = key if type(key) is tuple else (key,)
            if not 0 < len(parts) <= len(shape) or not _PLAIN.issuperset(map(type, parts)):
                return _wrapped(self._items[parts])
            parts += (slice(None),) * (len(shape) - len(parts))
            found = _picked(self._lists, *parts)
        except (IndexError, TypeError) as error:
            raise BadKey(f"{key!r:.80} is no index of an Array of shape {shape}: {error}") from None
        if type(found) is not list:
            return found
        kept = (len(range(length)[at]) for length, at in zip(shape, parts, strict=True) if type(at) is slice)
        return _holding(found, tuple(kept))

    def __array__(self, dtype: Any = None, copy: Any = None) -> arrays.Array:
        return np.asarray(self._items, dtype=dtype)

    def _unwrapped(self) -> Expr:
        return vector([as_expr(item) for item in self._items.flat]).reshape(self.shape)

    def __repr__(self) -> str:
        return f"Array({self._lists!r})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Array) or self.shape != other.shape:
            return False
        pairs = zip(self._items.flat, other._items.flat, strict=True)
        return all(isinstance(a, Base) == isinstance(b, Base) and a == b for a, b in pairs)

    def _elementwise(self, combine: Callable[[Any, Any], Any], other: Operand) -> Array:
        right = np.asarray(other, dtype=object)
        if isinstance(other, Array | np.ndarray | list) and right.ndim and right.shape != self.shape:
            raise QdslError(f"the shapes {self.shape} and {right.shape} differ, and Array does not broadcast")
        return Array(np.frompyfunc(combine, 2, 1)(self._items, right))

    def add(self, other: Operand) -> Array:
        """The elementwise sum; also ``+``. ``other`` is a scalar or has the same shape."""
        return self._elementwise(operator.add, other)

    def subtract(self, other: Operand) -> Array:
        """The elementwise difference; also ``-``. ``other`` is a scalar or has the same shape."""
        return self._elementwise(operator.sub, other)

    def mul(self, other: Operand) -> Array:
        """The elementwise product; also ``*``. ``other`` is a scalar or has the same shape."""
        return self._elementwise(operator.mul, other)

    def div(self, other: Operand) -> Array:
        """The elementwise quotient by numbers; also ``/``. ``other`` is a scalar or has the same shape."""
        if any(isinstance(each, Base) for each in np.asarray(other, dtype=object).flat):
            self.__rtruediv__(other)
        if np.any(np.asarray(other) == 0):
            raise DividedByZero("an Array is divided by zero")
        return self._elementwise(operator.truediv, other)

    def __rtruediv__(self, other: Operand) -> Array:
        raise WrongType("only numbers can be divisors, not expressions or an Array")

    def __rsub__(self, other: Operand) -> Array:
        return (-self).add(other)

    def __neg__(self) -> Array:
        return self.mul(-1)

    def dot(self, other: Operand) -> Any:
        """As ``numpy.dot``."""
        return self._contracted(np.dot, other)

    def matmul(self, other: Operand) -> Any:
        """As ``numpy.matmul``."""
        return self._contracted(np.matmul, other)

    def _contracted(self, contract: Callable[[Any, Any], Any], other: Operand) -> Any:
        right = np.asarray(other, dtype=object)
        if not right.ndim or self.shape[-1] != right.shape[-min(2, right.ndim)]:
            kind = WrongType if not right.ndim and contract is np.dot else Unfit
            raise kind(*contraction_error([self, right]).args)
        return _wrapped(contract(self._items, right))

    __add__ = __radd__ = add
    __mul__ = __rmul__ = mul
    __sub__, __truediv__, __matmul__ = subtract, div, matmul


def _picked(rows: list[Any], first: Any, *rest: Any) -> Any:
    """An element, or new lists."""
    if not rest:
        return rows[first]
    return (
        [_picked(row, *rest) for row in rows[first]] if type(first) is slice else _picked(rows[first], *rest)
    )


def _holding(lists: list[Any], shape: arrays.Shape) -> Array:
    array = object.__new__(Array)
    array._lists, array._shape = lists, shape
    return array


def _wrapped(found: Any) -> Any:
    return Array(found) if type(found) is np.ndarray else found

"""Arrays of expressions, held in NumPy arrays of objects."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qdsl.compat.pyqubo.expression import Base
from qdsl.compat.pyqubo.terms import Binary, Spin, checked
from qdsl.errors import QdslError
from qdsl.ir import arrays
from qdsl.language.coefficients import vector
from qdsl.language.expression import Expr, as_expr
from qdsl.language.graph import collection_paused
from qdsl.language.operations import contraction_error
from qdsl.language.variables import Binary as NativeBinary
from qdsl.results.samples import is_spin
from qdsl.typing import Key, Operand, Vartype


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
            self._items: arrays.Array = np.array(bit_list, dtype=object)
        except ValueError:
            raise ragged from None
        if any(isinstance(item, list | np.ndarray | Array) for item in self._items.flat):
            raise ragged

    @staticmethod
    @collection_paused()
    def create(name: str, shape: int | arrays.Shape, vartype: Vartype) -> Array:
        """New variables, labelled ``name[i][j]``. ``vartype`` is "BINARY" or "SPIN"."""
        kind = Spin if is_spin(vartype) else Binary
        declared = NativeBinary(checked(name), shape).declaration
        return Array([kind(str(label)) for label in declared.labels()]).reshape(declared.shape)

    @staticmethod
    def fill(obj: object, shape: int | arrays.Shape) -> Array:
        """``obj`` in every place."""
        return Array(np.full(shape, obj, dtype=object))

    @property
    def shape(self) -> arrays.Shape:
        """The length of each axis."""
        return self._items.shape

    @property
    def bit_list(self) -> Any:
        """The elements, as nested lists."""
        return self._items.tolist()

    @property
    def T(self) -> Array:
        """With the axes reversed."""
        return Array(self._items.T)

    def reshape(self, new_shape: int | arrays.Shape) -> Array:
        """The same elements, row by row, in another shape."""
        return Array(self._items.reshape(new_shape))

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return map(_wrapped, self._items)

    def __getitem__(self, key: Key) -> Any:
        found = self._items[key]  # type: ignore[index]
        return found if isinstance(found, Base) else _wrapped(found)

    def __array__(self, dtype: Any = None, copy: Any = None) -> arrays.Array:
        return np.array(self._items, dtype=dtype)

    def _unwrapped(self) -> Expr:
        return vector([as_expr(item) for item in self._items.flat]).reshape(self.shape)

    def __repr__(self) -> str:
        return f"Array({self.bit_list!r})"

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
        return self._elementwise(operator.truediv, other)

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
            raise contraction_error([self, right])
        return _wrapped(contract(self._items, right))

    __add__ = __radd__ = add
    __mul__ = __rmul__ = mul
    __sub__, __truediv__, __matmul__ = subtract, div, matmul


def _wrapped(found: Any) -> Any:
    if type(found) is not np.ndarray:
        return found
    array = object.__new__(Array)
    array._items = found
    return array

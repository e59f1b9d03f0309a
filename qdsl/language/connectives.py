"""The operators of logic, which conditions and binaries share. ``logic`` implements them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from qdsl.language.dispatch import NUMPY
from qdsl.typing import Axis

if TYPE_CHECKING:
    from qdsl.language.conditions import Condition
    from qdsl.typing import Truth


def _logic(function: Any, *args: Any, **options: Any) -> Condition:
    return NUMPY[function](*args, **options)  # type: ignore[no-any-return]


class Connectives:
    __slots__ = ()

    def __and__(self, other: Truth) -> Condition:
        return _logic(np.bitwise_and, self, other)

    def __rand__(self, other: Truth) -> Condition:
        return _logic(np.bitwise_and, other, self)

    def __or__(self, other: Truth) -> Condition:
        return _logic(np.bitwise_or, self, other)

    def __ror__(self, other: Truth) -> Condition:
        return _logic(np.bitwise_or, other, self)

    def __xor__(self, other: Truth) -> Condition:
        return _logic(np.bitwise_xor, self, other)

    def __rxor__(self, other: Truth) -> Condition:
        return _logic(np.bitwise_xor, other, self)

    def __invert__(self) -> Condition:
        return _logic(np.invert, self)

    def implies(self, other: Truth) -> Condition:
        """The condition that ``other`` holds wherever this does. Each is a condition or binaries.

        >>> from qdsl import Binary, Integer
        >>> Binary("open").implies(Integer("n", 0, 50) >= 10)
        open.implies(n >= 10)
        """
        return _logic(Connectives.implies, self, other)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Condition:
        """The condition that some element holds, or is 1, along the axes given or all.

        >>> from qdsl import Binary
        >>> Binary("q", shape=(2, 3)).any(axis=1).shape
        (2,)
        """
        return _logic(np.any, self, axis, keepdims=keepdims)

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Condition:
        """The condition that every element holds, or is 1, along the axes given or all.

        >>> from qdsl import Integer
        >>> (Integer("n", 0, 9, shape=3) <= 4).all()
        all(n <= 4)
        """
        return _logic(np.all, self, axis, keepdims=keepdims)

"""Comparisons of expressions, which refuse to be taken for numbers or for truth values."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from qdsl.errors import QdslError, QdslTypeError
from qdsl.ir.arrays import Array, Shape
from qdsl.language import dispatch, latex, text
from qdsl.language.alignment import met
from qdsl.language.connectives import Connectives
from qdsl.language.data import broadcast
from qdsl.language.node import Node
from qdsl.language.selection import Selection
from qdsl.typing import Key

if TYPE_CHECKING:
    from qdsl.language.expression import Expr


_LOGIC = (
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
    np.invert,
    np.any,
    np.all,
    np.where,
    np.count_nonzero,
)
_LOGIC += (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)  # type: ignore[assignment]
_MOVES = (np.transpose, np.reshape, np.roll, np.flip, np.swapaxes, np.moveaxis, np.broadcast_to, np.diagonal)


class Conjunct(NamedTuple):
    """A part of a condition, and the flat element of the whole that each of its own belongs to."""

    condition: Condition
    element: Array


class Condition(Connectives, Selection["Condition"]):
    """An elementwise statement about the variables. ``Const`` enforces it, and ``Indicator`` counts it.

    ``==``, ``!=``, ``<=``, ``>=``, ``<`` and ``>`` make one, and ``& | ^ ~``, ``==`` and ``!=`` join it to
    others. It has a ``shape`` and can be indexed, but is no number and has no truth value:
    ``solution[condition]`` says where it holds.

    >>> from qdsl import Binary
    >>> x = Binary("x", shape=3)
    >>> (x[0] + x[1] <= 1) | x[2]
    (x[0] + x[1] <= 1) | x[2]
    """

    __slots__ = ("_indicator", "_left", "_relation", "_right", "shape")

    _indicator: Expr

    def __init__(self, left: Expr, relation: str, right: Expr) -> None:
        if type(left.shape) is not tuple or type(right.shape) is not tuple:
            left, right = met(left, right)
        self._left, self._relation, self._right = left, relation, right
        self.shape: Shape = left.shape if not right.shape else broadcast(left.shape, right.shape)

    def __bool__(self) -> bool:
        raise QdslError(
            f"the condition {self} has no truth value: pass it to Const. Write &, | and ~ for and, or and "
            "not, with parentheses round each comparison, so 0 <= x <= 1 is (0 <= x) & (x <= 1). Write Max "
            "or Min for the builtin max or min. NumPy and pandas cannot compare an array a of expressions: "
            "compare np.stack(np.ravel(a)).reshape(a.shape)"
        )

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise QdslError(
            f"the condition {self} is not a number: write Const({self}) to enforce it, or Indicator({self}) "
            "for 1 where it holds and 0 elsewhere"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = _refuse
    __truediv__ = __rtruediv__ = __pow__ = __neg__ = __abs__ = __int__ = __float__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = sum = mean = astype = _refuse
    __hash__ = object.__hash__
    __pandas_priority__ = 5000

    def __eq__(self, other: object) -> Condition:  # type: ignore[override]
        return self._equivalence("==", other)

    def __ne__(self, other: object) -> Condition:  # type: ignore[override]
        return self._equivalence("!=", other)

    def _equivalence(self, relation: str, other: object) -> Condition:
        # Python would answer `c != 1` with True, which Const takes for a condition that always holds.
        if isinstance(other, numbers.Number):
            self._refuse()
        if not isinstance(other, SYMBOLIC) and not hasattr(other, "shape"):
            return NotImplemented  # type: ignore[no-any-return]
        return dispatch.NUMPY[Condition.__eq__](self, relation, other)  # type: ignore[no-any-return]

    @property
    def ndim(self) -> int:
        """The number of axes.

        >>> from qdsl import Binary
        >>> (Binary("q", shape=(2, 3)) == 1).ndim
        2
        """
        return len(self.shape)

    def _moved(self, move: Callable[[Any], Any], written: str, shape: Shape | None = None) -> Condition:
        return dispatch.NUMPY[Condition._moved](self, move, written, shape)  # type: ignore[no-any-return]

    def __getitem__(self, key: Key) -> Condition:
        if any(map(symbolic_items, key if isinstance(key, tuple) else (key,))):
            raise QdslError(f"cannot index {self} by a variable: write Indicator(condition)[index] == 1")
        return self._indexed(key)

    def __iter__(self) -> Iterator[Condition]:
        if not self.shape:
            raise QdslTypeError(f"{self} is a scalar, and has no elements: pass it to Const as it is")
        return map(self.__getitem__, range(self.shape[0]))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc in (np.equal, np.not_equal) and method == "__call__" and not options:
            other = inputs[inputs[0] is self]
            return self == other if ufunc is np.equal else self != other
        if ufunc in _LOGIC:
            return dispatch.call_ufunc(ufunc, method, *inputs, **options)
        self._refuse()

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in (np.shape, np.ndim, np.size):
            return function(np.broadcast_to(False, self.shape), *args[1:], **options)
        if function in (np.stack, np.hstack, np.append, np.atleast_1d, np.ravel):  # they only collect it
            return np.empty(0).__array_function__(function, (np.ndarray,), args, options)
        if function in _LOGIC:
            return dispatch.call(function, *args, **options)
        if function in _MOVES and args[0] is self:
            written = f"{function.__name__}({{}}{f', {text.CUT}' * bool(args[1:] or options)})"
            return self._moved_by(function, args[1:], options, written)
        self._refuse()

    def _conjuncts(self) -> list[Conjunct] | None:
        """The simpler conditions that a ``Const`` asks for in its place, if it is no plain comparison."""
        return None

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
    """``e != None`` and its like: an answer to ``if``, as in Python, but no condition for ``Const``."""

    def __init__(self, left: Expr | Condition, right: object, relation: str = "!=", cause: str = "") -> None:
        self._left, self._right, self._relation, self._cause = left, right, relation, cause

    def __repr__(self) -> str:
        return f"{self._left} {self._relation} {self._right!r:.60}"

    def __bool__(self) -> bool:
        return self._relation == "!=" if self._cause else not self._left == self._right  # noqa: SIM201

    def _unwrapped(self) -> NoReturn:
        advice = "compare with numbers, as in Const(e != 0) + Const(e != 1), or write ~np.isin(e, values)"
        raise QdslError(f"{self} is no condition: {self._cause or advice}")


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

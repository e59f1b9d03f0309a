"""Comparisons of expressions, which refuse to be taken for numbers or for truth values."""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from qdsl.errors import QdslError, QdslTypeError
from qdsl.ir.arrays import Array, Shape
from qdsl.language import dispatch, graph, latex, text, tracing
from qdsl.language.alignment import met
from qdsl.language.connectives import Connectives
from qdsl.language.data import broadcast
from qdsl.language.node import Node
from qdsl.language.refusals import check_caller, check_pandas_caller
from qdsl.language.selection import Selection
from qdsl.language.table_methods import Lacking, TableMethods
from qdsl.typing import Key, ShapeLike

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
    np.select,
)
_LOGIC += (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)  # type: ignore[assignment]
_MOVES = (np.transpose, np.reshape, np.roll, np.flip, np.swapaxes, np.moveaxis, np.broadcast_to, np.diagonal)
_PICKS = (np.ravel, np.squeeze, np.expand_dims, np.take, np.delete, np.repeat, np.tile)
STACKING = (np.stack, np.concatenate, np.hstack, np.vstack, np.dstack, np.column_stack)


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

    def __reduce__(self) -> tuple[Any, ...]:
        return graph.rebuild, (graph.records(self),)

    def __bool__(self) -> bool:
        raise QdslError(
            f"the condition {self} has no truth value: pass it to Const. Write &, | and ~ for and, or and "
            "not, with parentheses round each comparison, so 0 <= x <= 1 is (0 <= x) & (x <= 1). Write "
            "np.where for if, np.isin for in, Max or Min for the builtin max or min, and "
            "np.stack(conditions).any(axis=0) or .all for any or all of a list. NumPy and pandas cannot "
            "compare an array a of expressions: compare np.stack(np.ravel(a)).reshape(a.shape)"
        )

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        raise QdslTypeError(
            f"the condition {self} is not a number: write Const({self}) to enforce it, or Indicator({self}) "
            "for 1 where it holds and 0 elsewhere"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = __rmatmul__ = _refuse
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __neg__ = __pos__ = __abs__ = __round__ = _refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __lshift__ = __rlshift__ = __int__ = __float__ = (
        _refuse
    )
    __lt__ = __le__ = __gt__ = __ge__ = sum = mean = astype = max = min = prod = cumsum = dot = _refuse
    __index__ = _refuse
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

    @property
    def size(self) -> int:
        """The number of elements.

        >>> from qdsl import Binary
        >>> (Binary("q", shape=(2, 3)) == 1).size
        6
        """
        return math.prod(self.shape)

    def reshape(self, *shape: ShapeLike) -> Condition:
        """The same elements, row by row, in another shape.

        >>> from qdsl import Binary
        >>> (Binary("q", shape=(2, 3)) == 1).reshape(-1).shape
        (6,)
        """
        return self._rearranged(lambda positions: positions.reshape(*shape), f"{{}}.reshape{shape}")

    def ravel(self) -> Condition:
        """The elements along one axis; also ``flatten``.

        >>> from qdsl import Binary
        >>> (Binary("q", shape=(2, 3)) == 1).ravel().shape
        (6,)
        """
        return self._rearranged(np.ravel, "{}.ravel()", tracing.raveled)

    flatten = ravel

    groupby, rolling = TableMethods.groupby, TableMethods.rolling
    transpose = take = squeeze = swapaxes = diagonal = Lacking("call NumPy's function of that name on it")
    stack = unstack = reindex = where = Lacking("do it to the expressions, and compare them afterwards")

    def shift(self, periods: int = 1, *, axis: int | str = 0, fill_value: bool = False) -> Condition:
        """Each element moved ``periods`` labels on. ``fill_value`` takes the places that are left empty.

        >>> from qdsl import Choice
        >>> duty = Choice("duty", ["day", "night"], index=["mon", "tue"])
        >>> (duty == "night").shift().implies(duty != "day")
        (duty == 'night').shift(1).implies(duty != 'day')
        """
        return dispatch.NUMPY[TableMethods.shift](self, periods, axis, fill_value)  # type: ignore[no-any-return]

    def tolist(self) -> list[Any] | Condition:
        """The elements, as nested lists."""
        return [each.tolist() for each in self] if self.shape else self

    def __len__(self) -> int:
        check_pandas_caller(self, sys._getframe(1))
        # With a length, NumPy would take a list of conditions apart.
        raise QdslTypeError(f"the condition {self} has no len: read its .shape or .size")

    def __rshift__(self, other: object) -> NoReturn:
        raise QdslTypeError(f">> is not defined on {self}: for if and then, write a.implies(b)")

    __rrshift__ = __rshift__

    def __setitem__(self, key: object, value: object) -> NoReturn:
        raise QdslTypeError(f"{self} cannot be changed: build another with &, | or np.stack")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        check_caller(self, sys._getframe(1))
        boxed = np.empty((), dtype=object)
        boxed[()] = self
        return boxed

    def _moved(self, move: Callable[[Any], Any], written: str, shape: Shape | None = None) -> Condition:
        return dispatch.NUMPY[Condition._moved](self, move, written, shape)  # type: ignore[no-any-return]

    def __getitem__(self, key: Key) -> Condition:
        if any(map(symbolic_items, key if isinstance(key, tuple) else (key,))):
            raise QdslError(f"cannot index {self} by a variable: write Indicator(condition)[index] == 1")
        return self._indexed(key)

    def __iter__(self) -> Iterator[Condition]:
        check_pandas_caller(self, sys._getframe(1))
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
        # These only collect conditions in an array of objects, as stacking does where their shapes differ.
        if function in (np.append, np.atleast_1d):
            return function(*map(np.asarray, args[:2]), *args[2:], **options)
        if function is np.stack and len(set(map(np.shape, args[0]))) > 1:
            return np.array(args[0], dtype=object)
        if function in _LOGIC or function in STACKING:
            return dispatch.call(function, *args, **options)
        if function in _MOVES + _PICKS and args[0] is self:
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
        if self._cause or self._relation == "==":
            return self._relation == "!="
        return not self._left == self._right  # noqa: SIM201

    def _unwrapped(self) -> NoReturn:
        membership = "~" * (self._relation == "!=") + "np.isin(e, values)"
        advice = f"compare with numbers, as in Const(e {self._relation} 0), or write {membership}"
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

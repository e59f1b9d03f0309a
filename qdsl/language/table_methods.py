"""The methods that an expression shares with a DataFrame. ``routines.labelled`` implements them."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from qdsl.errors import QdslAttributeError, QdslTypeError
from qdsl.language.dispatch import NUMPY
from qdsl.typing import Labels, Operand

if TYPE_CHECKING:
    from qdsl.language.conditions import Condition
    from qdsl.language.expression import Expr
    from qdsl.language.routines.labelled import Groups, Windows


_Method = TypeVar("_Method", bound=Callable[..., Any])


def _or_else(advice: str) -> Callable[[_Method], _Method]:
    """What to say of a keyword that pandas' method has and ours lacks."""

    def decorate(method: _Method) -> _Method:
        known = inspect.signature(method).parameters.keys()

        @wraps(method)
        def checked(*args: Any, **options: Any) -> Any:
            if unknown := options.keys() - known:
                raise QdslTypeError(f"an expression's method takes no {min(unknown)}=: {advice}")
            return method(*args, **options)

        return cast(_Method, checked)

    return decorate


def _arithmetic(function: Callable[[Any, Any], Any], sign: str) -> Callable[..., Expr]:
    @_or_else("fill in missing labels with .reindex, and meet a level by giving an index its name")
    def method(self: Expr, other: Operand, axis: int | str = -1) -> Expr:
        return NUMPY[_arithmetic](function, self, other, axis)  # type: ignore[no-any-return]

    method.__doc__ = (
        f"``self {sign} other``, where an ``other`` of one axis runs along ``axis``, as in pandas."
    )
    return method


def _comparison(function: Callable[[Any, Any], Any], sign: str) -> Callable[..., Condition]:
    return _arithmetic(function, sign)  # type: ignore[return-value]


class Lacking:
    """A name that pandas or NumPy has, and what to write for it."""

    def __init__(self, advice: str) -> None:
        self._advice = advice

    def __get__(self, instance: object, owner: type) -> Lacking:
        if instance is None:
            return self
        raise QdslAttributeError(f"that is not defined on {instance}: {self._advice}")


class TableMethods:
    __slots__ = ()

    add, sub = _arithmetic(operator.add, "+"), _arithmetic(operator.sub, "-")
    mul, div = _arithmetic(operator.mul, "*"), _arithmetic(operator.truediv, "/")
    eq, ne = _comparison(operator.eq, "=="), _comparison(operator.ne, "!=")
    le, lt = _comparison(operator.le, "<="), _comparison(operator.lt, "<")
    ge, gt = _comparison(operator.ge, ">="), _comparison(operator.gt, ">")

    def groupby(self, by: object = None, level: object = None, *, axis: int | str | None = None) -> Groups:
        """Groups of labels, as pandas forms them, with ``.sum() .mean() .any() .all()`` and iteration.

        ``axis`` is by default the one that has the level, or else the first. Every label needs a group.

        >>> from qdsl import Binary
        >>> flow = Binary("flow", index=[("a", "b"), ("a", "c"), ("b", "c")])
        >>> flow.groupby(level=0).sum().index.tolist()
        ['a', 'b']
        """
        return NUMPY[TableMethods.groupby](self, by, level, axis)  # type: ignore[no-any-return]

    @_or_else("windows count labels and are full, so add up .shift(k) for others")
    def rolling(self, window: int, *, axis: int | str = 0) -> Windows:
        """Each full run of ``window`` neighbours, under its last label, with the methods of a group.

        >>> from qdsl import Binary
        >>> Binary("x", index=["mon", "tue", "wed"]).rolling(2).sum().index.tolist()
        ['tue', 'wed']
        """
        return NUMPY[TableMethods.rolling](self, window, axis)  # type: ignore[no-any-return]

    @_or_else("shift counts labels, so .reindex first if some are missing")
    def shift(self, periods: int = 1, *, axis: int | str = 0, fill_value: Operand = 0) -> Expr:
        """Each element moved ``periods`` labels on. ``fill_value`` takes the places that are left empty.

        >>> from qdsl import Binary, Const
        >>> x = Binary("x", index=["mon", "tue", "wed"])
        >>> (Const(x + x.shift() <= 1) - x.sum()).compile().solve(seed=0).best[x].tolist()
        [1, 0, 1]
        """
        return NUMPY[TableMethods.shift](self, periods, axis, fill_value)  # type: ignore[no-any-return]

    def diff(self, periods: int = 1, *, axis: int | str = 0) -> Expr:
        """Each element less the one ``periods`` before it. Those that have none are left out.

        >>> from qdsl import Integer
        >>> Integer("n", 0, 9, index=["mon", "tue", "wed"]).diff().index.tolist()
        ['tue', 'wed']
        """
        return NUMPY[TableMethods.diff](self, periods, axis)  # type: ignore[no-any-return]

    def reindex(self, index: Labels = None, columns: Labels = None, *, fill_value: float = 0) -> Expr:
        """Under these labels, with ``fill_value`` for those that it lacks.

        >>> from qdsl import Binary
        >>> Binary("x", index=["a", "b"]).reindex(["b", "c"]).index.tolist()
        ['b', 'c']
        """
        return NUMPY[TableMethods.reindex](self, index, columns, fill_value)  # type: ignore[no-any-return]

    def stack(self) -> Expr:
        """A table along one axis, whose labels are the pairs of its rows' and its columns'.

        >>> from qdsl import Binary
        >>> Binary("x", index=["a"], columns=[7, 9]).stack().index.tolist()
        [('a', 7), ('a', 9)]
        """
        return NUMPY[TableMethods.stack](self)  # type: ignore[no-any-return]

    def unstack(self, level: Hashable = -1, fill_value: float = 0) -> Expr:
        """With a level of the index as columns, and ``fill_value`` for the pairs that it lacks.

        >>> from qdsl import Binary
        >>> Binary("flow", index=[("a", "b"), ("a", "c"), ("b", "c")]).unstack().columns.tolist()
        ['b', 'c']
        """
        return NUMPY[TableMethods.unstack](self, level, fill_value)  # type: ignore[no-any-return]

    def where(self, condition: Condition | Operand, other: Operand = 0) -> Expr:
        """Itself where the condition or mask holds, and ``other`` elsewhere.

        >>> from qdsl import Integer
        >>> Integer("n", 1, 9, shape=2).where([True, False]).sum().compile().solve(seed=0).best.objective
        1.0
        """
        return NUMPY[TableMethods.where](condition, self, other)  # type: ignore[no-any-return]

    def isin(self, values: object) -> Condition:
        """``np.isin(self, values)``.

        >>> from qdsl import Integer
        >>> Integer("n", 0, 9).isin([2, 7])
        isin(n, [2, 7])
        """
        return NUMPY[TableMethods.isin](self, values)  # type: ignore[no-any-return]

    @_or_else("write (e > left) & (e < right)")
    def between(self, left: Operand, right: Operand) -> Condition:
        """The condition that it is at least ``left`` and at most ``right``.

        >>> from qdsl import Integer
        >>> Integer("n", 0, 9).between(2, 7)
        (n >= 2) & (n <= 7)
        """
        return self.ge(left) & self.le(right)

    value_counts = nunique = Lacking("count each value, as in Indicator(e == value).sum()")
    resample = Lacking("write .groupby(pd.Grouper(freq=...))")
    sel = isel = Lacking("write .loc[...], .xs(label, axis, level) or .iloc[...]")
    apply = map = Lacking("write Lookup(table, e) or Function(e, f, tolerance)")
    fillna = dropna = Lacking("it has no gaps, and .shift, .reindex and .unstack take fill_value=")
    sort_index = drop = head = tail = get = Lacking("pick the labels that you want, in order, with .loc[...]")
    rename = set_axis = droplevel = swaplevel = Lacking("take .values, which meets other labels by position")
    items = iterrows = to_frame = to_dict = idxmax = idxmin = Lacking("read .index, or ask it of solution[e]")
    mask = Lacking("write np.where(condition, other, e)")
    flat = Lacking("write .ravel()")

    def abs(self) -> Expr:
        """``Abs(self)``."""
        return abs(self)  # type: ignore[arg-type]

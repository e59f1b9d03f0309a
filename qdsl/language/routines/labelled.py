"""pandas' methods on expressions. pandas itself works out the labels, on a table of positions."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np
import scipy

from qdsl.errors import QdslAttributeError, QdslError, check_size, require
from qdsl.ir.arrays import Sparse, positions
from qdsl.ir.axes import has_labels, is_declared, labels_in, quoted, replaced
from qdsl.language import table_methods, text, tracing
from qdsl.language.conditions import Condition
from qdsl.language.dispatch import call, implements
from qdsl.language.expression import Expr, as_expr
from qdsl.language.formulas import Junction, Taken, count
from qdsl.language.frames import as_index, is_pandas
from qdsl.language.literals import as_condition
from qdsl.language.operations import SparseProduct, axes_of, shown_as
from qdsl.language.selection import places_by
from qdsl.language.table_methods import TableMethods
from qdsl.language.variables import positive_integer


@implements(table_methods._arithmetic)
def _along(function: Callable[[Any, Any], Any], expr: Expr, other: Any, axis: Any) -> Any:
    later = expr.ndim - 1 - axes_of(expr, axis)[0] if expr.shape else 0
    if not later or np.ndim(other) != 1:
        return function(expr, other)
    if expr._choices and not isinstance(other, Expr):  # the other may be text, which is no expression
        if expr.ndim == 2:
            return function(expr.T, other).T
        return np.moveaxis(function(call(np.moveaxis, expr, -1 - later, -1), other), -1, -1 - later)
    return function(expr, as_expr(other)[(slice(None), *[None] * later)])


class _Sums:
    """Sets of elements along one axis of an expression or a condition."""

    def __init__(self, expr: Any, axis: int, members: Sparse, labels: Any, shown: str) -> None:
        self._expr, self._axis, self._members, self._shown = expr, axis, members, shown.replace("{}", "{ }")
        self._shape = replaced(expr.shape, axis, members.shape[0], labels)

    def __repr__(self) -> str:
        return f"{text.bracketed(str(self._expr))}.{self._shown}"

    def sum(self) -> Expr:
        """The total of each."""
        return self._totals(as_expr(self._expr))

    def any(self) -> Condition:
        """The condition that some element of each holds, or is 1."""
        return self._junction("any")

    def all(self) -> Condition:
        """The condition that every element of each holds, or is 1."""
        return self._junction("all")

    def _junction(self, name: str) -> Condition:
        operand, decisive = as_condition(self._expr, name), name == "any"
        totals = self._totals(count(operand, decisive))
        return Junction(decisive, totals).shown_as(f"{{}}.{self._shown}.{name}()", operand)

    def _totals(self, expr: Expr) -> Expr:
        axis = self._axis
        before, after = (
            scipy.sparse.eye_array(math.prod(part)) for part in (expr.shape[:axis], expr.shape[axis + 1 :])
        )
        matrix = scipy.sparse.csr_array(
            scipy.sparse.kron(scipy.sparse.kron(before, self._members, "csr"), after, "csr")
        )
        return SparseProduct(matrix, expr, self._shape, f"{{}}.{self._shown}.sum()")

    def mean(self) -> Expr:
        """The mean of each."""
        counts = self._members.sum(axis=1)
        return self.sum() / counts.reshape(-1, *[1] * (self._expr.ndim - 1 - self._axis))  # type: ignore[no-any-return]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise QdslAttributeError(
            f"{self} has .sum(), .mean(), .any() and .all(), but no .{name}: loop over it"
        )

    def __iter__(self) -> Iterator[tuple[Hashable, Expr]]:
        """Each one's label, and its elements."""
        labels: Any = labels_in(self._shape)[self._axis]
        members, starts = self._members.indices, self._members.indptr
        for at, label in enumerate(labels.tolist() if has_labels(labels) else range(len(starts) - 1)):
            yield label, self._expr[(*[slice(None)] * self._axis, members[starts[at] : starts[at + 1]])]


class Groups(_Sums):
    """What ``groupby`` gives."""


class Windows(_Sums):
    """What ``rolling`` gives."""


@implements(TableMethods.groupby)
def _groupby(expr: Expr, by: Any, level: Any, axis: Any) -> Groups:
    if by is None and level is None:
        raise QdslError("groupby needs by=, such as a Series from labels to groups, or level=")
    keys = [
        each
        for given in (by, level)
        for each in (given if isinstance(given, list) else [given])
        if each is not None
    ]
    if any(isinstance(key, Expr) for key in keys):
        raise QdslError(
            "groupby takes known groups: for those of a variable c, write x @ Indicator(c[:, None] == groups)"
        )
    along = _axis_with(expr, keys) if axis is None else axes_of(expr, axis)[0]
    index: Any = labels_in(expr.shape)[along] if expr.shape else None
    if not is_declared(expr.shape) or not has_labels(index):
        raise QdslError(f"{expr} has no labels to group: declare its variables with index=")
    for key in filter(is_pandas, keys):
        if not key.index.is_unique and not key.index.equals(index):
            twice = quoted(key.index[key.index.duplicated()].tolist()[0])
            raise QdslError(f"the groups of {expr} have the label {twice} twice")
    places = require("pandas", "pandas").Series(np.arange(len(index)), index)
    try:
        grouped = places.groupby(by, level=level, observed=True)
        firsts, own_first = grouped.min(), grouped.transform("min")
    except (KeyError, ValueError, TypeError, IndexError, AssertionError) as error:
        raise QdslError(
            f"{expr}, whose levels are {list(index.names)}, cannot be grouped so: {error}"
        ) from None
    if not own_first.index.equals(index):  # a Grouper sorts by time
        own_first = own_first.reindex(index)
    own_first = own_first.to_numpy(float, na_value=np.nan)
    if (alone := np.isnan(own_first)).any():
        raise QdslError(f"the label {quoted(index[alone].tolist()[0])} of {expr} is in no group")
    group_of = np.zeros(len(index), dtype=np.int64)
    group_of[firsts.dropna().to_numpy(np.int64)] = np.flatnonzero(firsts.notna())
    cells = group_of[own_first.astype(np.int64)], np.arange(len(index))
    members = scipy.sparse.csr_array((np.ones(len(index)), cells), shape=(len(firsts), len(index)))
    are_levels = by is None or all(isinstance(key, str) and key in index.names for key in keys)
    shown = list(map(quoted, keys)) if are_levels else [text.CUT]
    shown += [f"axis={along}"] * bool(along)
    return Groups(expr, along, members, firsts.index, f"groupby({'level=' * (by is None)}{', '.join(shown)})")


def _axis_with(expr: Expr, keys: list[Any]) -> int:
    """The first axis that has a level which the first key names."""
    name = keys[0].index.name if keys and is_pandas(keys[0]) else next(iter(keys), None)
    has_level = (
        isinstance(name, str) and name in getattr(each, "names", ()) for each in labels_in(expr.shape)
    )
    return next((axis for axis, found in enumerate(has_level) if found), 0)


@implements(TableMethods.rolling)
def _rolling(expr: Expr, window: Any, axis: Any) -> Windows:
    (along,), width = axes_of(expr, axis), positive_integer(window, "the window of rolling")
    length, labels = expr.shape[along], labels_in(expr.shape)[along]
    runs = max(length - width + 1, 0)
    check_size(runs * width * expr.size / max(length, 1), "rolling")
    columns = (np.arange(runs)[:, None] + np.arange(min(width, length))).ravel()
    members = scipy.sparse.csr_array(
        (np.ones(len(columns)), columns, np.arange(runs + 1) * width), (runs, length)
    )
    shown = f"rolling({width}{f', axis={along}' * bool(along)})"
    return Windows(expr, along, members, labels[width - 1 :] if has_labels(labels) else labels, shown)


@implements(TableMethods.shift)
def _shift(expr: Any, periods: Any, axis: Any, fill_value: Any) -> Any:
    (along,) = axes_of(expr, axis)
    if not isinstance(periods, int | np.integer):
        raise QdslError(f"shift moves by a whole number of labels, not {periods!r}")
    source = np.arange(expr.shape[along]) - periods
    is_kept = ((source >= 0) & (source < len(source))).reshape(-1, *[1] * (expr.ndim - 1 - along))
    rolled = expr._rearranged(lambda at: np.roll(at, periods, along), "{}", tracing.in_place)
    if isinstance(expr, Condition):
        if not isinstance(fill_value, bool | np.bool_):
            raise QdslError(f"the fill_value of a condition is True or False, not {fill_value!r:.60}")
        shown = f"{periods}{f', axis={along}' * bool(along)}{', fill_value=True' * bool(fill_value)}"
        moved = Taken(
            rolled | ~is_kept if fill_value else rolled & is_kept, positions(expr.shape), expr.shape
        )
        return moved.shown_as(f"{{}}.shift({shown})", expr)
    if not expr._choices and (fill := as_expr(fill_value)).ndim == expr.ndim - 1 > 0:
        fill_value = call(np.expand_dims, fill, along)  # such as each row's opening stock
    is_zero = isinstance(fill_value, int | float) and fill_value == 0
    shown = f"{periods}{f', axis={along}' * bool(along)}{f', {text.CUT}' * (not is_zero)}"
    return shown_as(
        call(np.where, is_kept, rolled, fill_value), f"{text.as_factor(expr, text.DEPTH)}.shift({shown})"
    )


@implements(TableMethods.diff)
def _diff(expr: Expr, periods: Any, axis: Any) -> Expr:
    before, lag = (slice(None),) * axes_of(expr, axis)[0], positive_integer(periods, "the periods of diff")
    return expr[(*before, slice(lag, None))] - expr[(*before, slice(None, -lag))].to_numpy()


@implements(TableMethods.reindex)
def _reindex(expr: Expr, index: Any, columns: Any, fill_value: Any) -> Expr:
    given = {"index": index, "columns": columns}
    wanted = {
        side: as_index(labels, f"{side}= of reindex") for side, labels in given.items() if labels is not None
    }
    for axis, labels in zip(
        labels_in(expr.shape), (wanted.get("index"), wanted.get("columns")), strict=False
    ):
        if (
            labels is not None
            and has_labels(axis)
            and not any(labels.names)
            and labels.nlevels == axis.nlevels
        ):
            labels.names = axis.names
    return _filled(
        expr, lambda places: places.reindex(**wanted, fill_value=-1), fill_value, f"reindex({text.CUT})"
    )


@implements(TableMethods.unstack)
def _unstack(expr: Expr, level: Any, fill_value: Any) -> Expr:
    shown = f"unstack({quoted(level) * (level != -1)}{f', {text.CUT}' * (fill_value != 0)})"
    return _filled(expr, lambda places: places.unstack(level, fill_value=-1), fill_value, shown)


def _filled(expr: Expr, pick: Callable[[Any], Any], fill_value: Any, shown: str) -> Expr:
    """``pick`` gives −1 for an element that is missing."""
    places, shape = places_by(expr, pick, shown)
    found = (
        expr._fitted(np.maximum(places, 0), shape, f"{{}}.{shown.replace('{}', '{ }')}")
        if expr.size
        else None
    )
    if found is not None and (places >= 0).all():
        return found
    filled = call(np.where, places >= 0, 0 if found is None else found, fill_value)._relabelled(shape)
    return shown_as(filled, f"{text.as_factor(expr, text.DEPTH)}.{shown}")


@implements(TableMethods.stack)
def _stack(expr: Expr) -> Expr:
    if expr.ndim != 2:
        raise QdslError(f"stack needs a table, and {expr} has shape {expr.shape}")
    return expr._rearranged(np.ravel, "{}.stack()", tracing.raveled)


@implements(TableMethods.where)
def _where(condition: Any, expr: Expr, other: Any) -> Expr:
    is_labelled = is_pandas(condition) or is_declared(getattr(condition, "shape", ()))
    if is_labelled and is_declared(expr.shape) and (condition.ndim, expr.ndim) == (1, 2):
        # Unlike its operators, pandas runs this along the rows.
        condition = as_condition(condition, "where")[:, None]
    return call(np.where, condition, expr, other)


@implements(TableMethods.isin)
def _isin(expr: Expr, values: Any) -> Expr:
    if is_pandas(values) and expr.ndim == 2 and is_declared(expr.shape):
        raise QdslError(
            f"pandas would match {expr} with these values label by label: write == or .eq(s, axis=0) for "
            "that, or pass their .values"
        )
    return call(np.isin, expr, values)

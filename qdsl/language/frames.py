"""Where pandas objects come in. Nothing here imports pandas before the user asks for labels."""

from __future__ import annotations

import itertools
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, wraps
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from qdsl.errors import QdslError, require
from qdsl.ir.arrays import Shape
from qdsl.ir.axes import LabelledShape, is_declared, quoted, subscripts_of
from qdsl.language.node import Node

if TYPE_CHECKING:
    from pandas import Index

# Operations pass an axis's labels on as one object, so its identity tells where its order came from.
_DATA_AXES: WeakValueDictionary[int, Index] = WeakValueDictionary()


def is_pandas(value: object) -> bool:
    """Whether it is a Series or a DataFrame."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, (pandas.Series, pandas.DataFrame))


def shape_of(data: Any) -> Shape:
    if not is_pandas(data):
        return tuple(np.shape(data))
    _DATA_AXES.update({id(axis): axis for axis in data.axes})
    return LabelledShape(data.shape, data.axes, False)


def is_from_data(labels: object) -> bool:
    """Whether an axis has the order of some data, as that of ``x @ table`` does, and not a variable's."""
    return id(labels) in _DATA_AXES


def as_table(value: Any) -> Any:
    """A dict as a Series, a dict of dicts as a DataFrame with a row for each, and anything else as it is."""
    if not isinstance(value, Mapping):
        return value
    pandas = require("pandas", "pandas")
    if value and all(isinstance(row, Mapping) for row in value.values()):
        return pandas.DataFrame(list(map(dict, value.values())), index=as_index(value, "a dict's keys"))
    items = np.fromiter(value.values(), object, len(value))
    return pandas.Series(items, index=as_index(value, "a dict's keys"))


def as_index(labels: Any, what: str) -> Index:
    """A private copy. Tuples of one length make a MultiIndex, as in pandas."""
    pandas = require("pandas", "pandas")
    if isinstance(labels, pandas.Index):
        is_single = isinstance(labels, pandas.MultiIndex) and labels.nlevels == 1
        return (labels.get_level_values(0) if is_single else labels).copy(deep=True)
    if isinstance(labels, set | frozenset):
        raise QdslError(f"{what} is a set, which has no order: pass sorted(labels)")
    if isinstance(labels, str | bytes | Node) or not isinstance(labels, Iterable):
        raise QdslError(f"{what} must be a list of labels or a pandas Index, not {labels!r:.80}")
    if isinstance(labels, pandas.DataFrame):
        return as_index(pandas.MultiIndex.from_frame(labels), what)
    items: Any = labels if hasattr(labels, "dtype") or isinstance(labels, range) else list(labels)
    if getattr(items, "ndim", 1) != 1 or not all(isinstance(item, Hashable) for item in items):
        raise QdslError(f"{what} must hold strings, numbers, tuples or timestamps, not {labels!r:.80}")
    lengths = {len(item) if isinstance(item, tuple) else 0 for item in items}
    index = pandas.Index(items, tupleize_cols=len(lengths) == 1 and min(lengths) > 1, copy=True)
    return index.set_names(items[0]._fields) if index.nlevels > 1 and hasattr(items[0], "_fields") else index


def declared_shape(name: str, index: Any, columns: Any) -> LabelledShape:
    if index is None:
        raise QdslError(f"{name!r} has columns= but no index=: for one axis, pass the labels as index=")
    given = {"index": index} | ({} if columns is None else {"columns": columns})
    axes = [_distinct(labels, f"{side}= of {name!r}") for side, labels in given.items()]
    shape = LabelledShape(map(len, axes), axes, True)
    if len(axes) > 1 and all(any("][" in text for text in texts) for texts in shape.subscripts):
        counts = Counter(map("".join, itertools.product(*shape.subscripts)))
        if twice := [text for text, count in counts.items() if count > 1]:
            raise QdslError(f"two elements of {name!r} print alike, as {name}{twice[0]}: rename a label")
    _defer_products()
    return shape


def _distinct(labels: Any, what: str) -> Index:
    index = as_index(labels, what)
    if any(index.get_level_values(level).hasnans for level in range(index.nlevels)):
        raise QdslError(f"{what} has a label that is None or NaN: drop it, or fill it in")
    if not index.is_unique:
        raise QdslError(f"{what} has the label {quoted(index[index.duplicated()].tolist()[0])} twice")
    seen: dict[str, int] = {}
    for at, text in enumerate(subscripts_of(index)):
        if (first := seen.setdefault(text, at)) != at:
            a, b = index[[first, at]].tolist()
            raise QdslError(f"{what} has the labels {a!r} and {b!r}, which print alike: rename one")
    return index


@cache
def _defer_products() -> None:
    """Make ``table @ x`` reach a labelled x. pandas defers in every other operator, but not in this one."""
    pandas = sys.modules["pandas"]
    for kind in (pandas.Series, pandas.DataFrame):
        kind.dot = _deferring(kind.dot)


def _deferring(dot: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    @wraps(dot)
    def deferring(self: Any, other: Any) -> Any:
        is_ours = hasattr(other, "_relabelled") and is_declared(other.shape)
        return other.__rmatmul__(self) if is_ours else dot(self, other)

    return deferring

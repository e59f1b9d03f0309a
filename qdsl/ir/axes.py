"""Shapes that know the labels along their axes.

The labels travel in the shape, so whatever passes a shape on passes them on, and a plain tuple costs nothing.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Hashable, Iterable, Sequence
from datetime import datetime, time
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from qdsl.errors import require

if TYPE_CHECKING:
    from pandas import DataFrame, Index, Series


class Unlabelled(Enum):
    PLAIN = "plain"  # it never had labels, and meets any axis by position
    LOST = "lost"  # an operation could not keep them, so it refuses to meet labels


PLAIN, LOST = Unlabelled.PLAIN, Unlabelled.LOST
AxisLabels: TypeAlias = Any  # a pandas Index, or Unlabelled


class LabelledShape(tuple[int, ...]):
    """The labels are ``declared`` if a labelled variable is involved.

    Otherwise they came from pandas data alone, which meet by position and give arrays. They are kept for when
    a labelled variable joins in.
    """

    axes: tuple[AxisLabels, ...]
    declared: bool

    def __new__(cls, lengths: Iterable[int], axes: Iterable[AxisLabels], declared: bool) -> Self:
        shape = super().__new__(cls, lengths)
        shape.axes, shape.declared = tuple(axes), declared
        return shape

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelledShape, (tuple(self), self.axes, self.declared)

    @cached_property
    def subscripts(self) -> list[list[str]]:
        """``[north]`` for each place on each axis, or its position where the labels would not tell it."""
        found = []
        for length, axis in zip(self, self.axes, strict=True):
            texts = subscripts_of(axis) if has_labels(axis) else []
            found.append(texts if len(set(texts)) == length else [f"[{at}]" for at in range(length)])
        return found

    def label(self, axis: int, position: int) -> Hashable:
        return position if (labels := self._listed[axis]) is None else labels[position]

    @cached_property
    def _listed(self) -> list[list[Hashable] | None]:
        return [axis.tolist() if has_labels(axis) else None for axis in self.axes]

    def position(self, key: Any) -> tuple[int, ...] | None:
        """Of the one element that has exactly these labels. In a loop, pandas would be slow."""
        try:
            return tuple(map(operator.getitem, self._by_label, key if len(self) > 1 else (key,)))
        except (KeyError, TypeError):
            return None

    @cached_property
    def _by_label(self) -> list[dict[Hashable, int]]:
        found = [{label: at for at, label in enumerate(labels or ())} for labels in self._listed]
        return [each if len(each) == length else {} for each, length in zip(found, self, strict=True)]

    @cached_property
    def places(self) -> Series | DataFrame:
        """Each element's flat position, for pandas to pick from. An axis with no labels is named for why."""
        return self._table(np.arange(math.prod(self)).reshape(self), named=True)

    def holding(self, values: Any) -> Any:
        """The values as a Series or DataFrame, or as they are if neither fits."""
        return (
            self._table(values, named=False) if len(self) <= 2 and any(map(has_labels, self.axes)) else values
        )

    def _table(self, values: Any, named: bool) -> Series | DataFrame:
        pandas = require("pandas", "pandas")
        axes = [
            axis.copy() if has_labels(axis) else pandas.RangeIndex(length, name=axis if named else None)
            for length, axis in zip(self, self.axes, strict=True)
        ]
        return (pandas.Series if len(self) == 1 else pandas.DataFrame)(values, *axes)


def has_labels(axis: AxisLabels) -> bool:
    return not isinstance(axis, Unlabelled)


def is_declared(shape: tuple[int, ...]) -> bool:
    return isinstance(shape, LabelledShape) and shape.declared


def labels_in(shape: tuple[int, ...]) -> tuple[AxisLabels, ...]:
    return shape.axes if isinstance(shape, LabelledShape) else (PLAIN,) * len(shape)


def labelled(lengths: Iterable[int], axes: Sequence[AxisLabels], declared: bool) -> tuple[int, ...]:
    return tuple(lengths) if all(axis is PLAIN for axis in axes) else LabelledShape(lengths, axes, declared)


def rearranged(shape: tuple[int, ...], axes: Sequence[int | None]) -> tuple[int, ...]:
    """The shape with these of its axes. None is a new one, of length 1."""
    own = labels_in(shape)
    lengths = (1 if axis is None else shape[axis] for axis in axes)
    return labelled(lengths, [PLAIN if axis is None else own[axis] for axis in axes], is_declared(shape))


def replaced(shape: tuple[int, ...], axis: int, length: int, labels: AxisLabels) -> tuple[int, ...]:
    lengths, axes = list(shape), list(labels_in(shape))
    lengths[axis], axes[axis] = length, labels
    return labelled(lengths, axes, is_declared(shape))


def as_reported(shape: tuple[int, ...]) -> tuple[int, ...]:
    """Without labels that came from data alone."""
    return shape if is_declared(shape) else tuple(shape)


def holding(values: Any, shape: tuple[int, ...]) -> Any:
    """An array of this shape as the user gets it."""
    return shape.holding(values) if isinstance(shape, LabelledShape) and shape.declared else values


def key_at(flat: int, shape: tuple[int, ...]) -> Hashable:
    """What picks an element: its label or position, a tuple for two or more axes, and ``()`` for a scalar."""
    key: Sequence[Hashable] = (position := [int(each) for each in np.unravel_index(flat, shape)])
    if isinstance(shape, LabelledShape):
        key = [shape.label(axis, at) for axis, at in enumerate(position)]
    return key[0] if len(shape) == 1 else tuple(key)


def chained(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """The elements of all along one axis, under their own labels if those tell them apart."""
    size = sum(map(math.prod, shapes))
    if not all(isinstance(shape, LabelledShape) and all(map(has_labels, shape.axes)) for shape in shapes):
        return (size,)
    parts = []
    for shape in shapes:
        places = np.unravel_index(np.arange(math.prod(shape)), shape)
        parts.append(zipped([axis.take(at) for axis, at in zip(labels_in(shape), places, strict=True)]))
    if len({part.nlevels for part in parts}) > 1 or not (joined := parts[0].append(parts[1:])).is_unique:
        return (size,)
    return LabelledShape((size,), (joined,), True)


def zipped(indexes: Sequence[Index]) -> Index:
    """Labels of equal length, as the levels of one index."""
    if len(indexes) == 1:
        return indexes[0]
    levels = [index.get_level_values(level) for index in indexes for level in range(index.nlevels)]
    return require("pandas", "pandas").MultiIndex.from_arrays(levels)


def subscripts_of(index: Index) -> list[str]:
    """Each level of a MultiIndex has its own brackets, so a table and its stack name their elements alike."""
    if index.nlevels > 1:
        return [f"[{']['.join(map(label_text, labels))}]" for labels in index.tolist()]
    return [f"[{label_text(label)}]" for label in index.tolist()]


def label_text(label: object) -> str:
    if isinstance(label, tuple):
        return f"({', '.join(map(label_text, label))})"
    if isinstance(label, frozenset):
        return f"{{{', '.join(sorted(map(label_text, label)))}}}"
    if isinstance(label, datetime) and label == label and label.tzinfo is None:
        is_day = label.time() == time() and not getattr(label, "nanosecond", 0)
        return str(label.date() if is_day else label)
    return str(label)


def quoted(label: object) -> str:
    """For a message or a formula, where "1" and 1 must differ."""
    if isinstance(label, tuple):
        return f"({', '.join(map(quoted, label))})"
    return repr(str(label)) if isinstance(label, str) else label_text(label)


def listed(labels: Sequence[object], most: int = 6) -> str:
    return f"[{', '.join([*map(quoted, labels[:most]), *['...'] * (len(labels) > most)])}]"

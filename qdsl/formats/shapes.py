"""Shapes as a file holds them: each axis is its length, or a record with its labels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from qdsl.formats.labels import needed_pandas
from qdsl.ir.arrays import Shape
from qdsl.ir.axes import LOST, PLAIN, has_labels, labelled, labels_in


class StoredAxis(NamedTuple):
    """One that lost its labels has no levels."""

    length: int
    levels: Sequence[Sequence[Hashable]]
    names: Sequence[Hashable]


def stored_axes(shape: Shape) -> list[int | StoredAxis]:
    return [
        length if axis is PLAIN else _stored(length, axis)
        for length, axis in zip(shape, labels_in(shape), strict=True)
    ]


def _stored(length: int, axis: Any) -> StoredAxis:
    if not has_labels(axis):
        return StoredAxis(length, (), ())
    return StoredAxis(length, [axis.get_level_values(at).tolist() for at in range(axis.nlevels)], axis.names)


def shape_from(axes: Sequence[int | StoredAxis]) -> Shape:
    lengths = [axis if isinstance(axis, int) else axis.length for axis in axes]
    return labelled(lengths, [PLAIN if isinstance(axis, int) else _index(axis) for axis in axes], True)


def _index(axis: StoredAxis) -> Any:
    if len(axis.names) != len(axis.levels) or any(len(level) != axis.length for level in axis.levels):
        raise ValueError("an axis does not have a label for each element")
    if not axis.levels:
        return LOST
    pandas = needed_pandas()
    levels = []
    for labels, name in zip(axis.levels, axis.names, strict=True):
        kinds = set(map(type, labels))  # left to itself, pandas would turn the 1 in [1, 2.5] into 1.0
        levels.append(
            pandas.Index(list(labels), object if len(kinds) > 1 else None, name=name, tupleize_cols=False)
        )
    return levels[0] if len(levels) == 1 else pandas.MultiIndex.from_arrays(levels)

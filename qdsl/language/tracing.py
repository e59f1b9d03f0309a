"""Where the labels go when elements are moved or picked.

Each rule takes the old shape and the old flat position of each new element, and gives the new shape.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, Shape
from qdsl.ir.axes import LOST, PLAIN, AxisLabels, has_labels, is_declared, labelled, labels_in, zipped

Trace = Callable[[Shape, Array], Shape]
Sources = tuple[int, ...] | None  # the old axes that a new one runs along, or None if that has no answer


def followed(shape: Shape, places: Array) -> Shape:
    """Each label stays with its elements. Axes that are merged give a MultiIndex, and a split one is lost."""
    sources: list[Sources] = [()] * places.ndim
    for old, along in enumerate(np.unravel_index(places, shape) if places.size else ()):
        varying = [new for new in range(places.ndim) if np.diff(along, axis=new).any()]
        for new in varying:
            sources[new] = (
                (*known, old) if len(varying) == 1 and (known := sources[new]) is not None else None
            )
    return _traced(shape, places, sources)


def raveled(shape: Shape, places: Array) -> Shape:
    return _traced(shape, places, [tuple(range(len(shape)))])


def in_place(shape: Shape, places: Array) -> Shape:
    """The labels stay, and other elements come under them."""
    return shape


def unless_moved(shape: Shape, places: Array) -> Shape:
    """An axis loses its labels if its order changes, since a meeting by label would undo the change."""
    moved = followed(shape, places)
    kept = [
        new if new is PLAIN or any(new is old for old in labels_in(shape)) else LOST
        for new in labels_in(moved)
    ]
    return labelled(moved, kept, is_declared(shape))


def on_diagonal(shape: Shape, places: Array) -> Shape:
    """Where both axes have the same labels, the diagonal has them once."""
    moved = followed(shape, places)
    *others, last = labels_in(moved)
    pairs: Any = last
    if has_labels(pairs) and pairs.nlevels % 2 == 0:
        half = pairs.nlevels // 2
        rows, columns = (pairs.droplevel([*range(start, start + half)]) for start in (half, 0))
        last = rows if rows.equals(columns) else last
    return labelled(moved, [*others, last], is_declared(shape))


def permuted(move: Callable[[Array], Any]) -> Trace:
    """For a move of whole axes, which a probe shows even where they have length 1."""

    def trace(shape: Shape, places: Array) -> Shape:
        probe = np.shape(move(np.broadcast_to(0, range(2, len(shape) + 2))))
        own = labels_in(shape)
        return labelled(places.shape, [own[at - 2] if at > 1 else PLAIN for at in probe], is_declared(shape))

    return trace


def indexed(key: Sequence[Any]) -> Trace:
    def trace(shape: Shape, places: Array) -> Shape:
        sliced, picked, start = layout(len(shape), key)
        if (count := places.ndim - len(sliced)) > 1:
            return followed(shape, places)
        return _traced(shape, places, [*sliced[:start], *[picked] * count, *sliced[start:]])

    return trace


def rule_for(function: Any, move: Callable[[Array], Any]) -> Trace:
    """For one of NumPy's functions, which ``move`` calls."""
    if function in (np.transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.matrix_transpose, np.expand_dims):
        return permuted(move)
    if function in (np.flip, np.fliplr, np.flipud, np.rot90, np.take_along_axis):
        return unless_moved
    rules: dict[Any, Trace] = {np.roll: in_place, np.ravel: raveled, np.diagonal: on_diagonal}
    return rules.get(function, followed)


class Layout(NamedTuple):
    """What NumPy makes of a key. Its index arrays' axes go before the ``start``-th of the ``sliced``."""

    sliced: list[tuple[int, ...]]  # the old axis of each slice, and none for a new axis
    picked: tuple[int, ...]  # the old axes that arrays index
    start: int


def layout(ndim: int, key: Sequence[Any]) -> Layout:
    sliced: list[tuple[int, ...]] = []
    picked: list[int] = []
    spots: dict[int, int] = {}
    for at, (part, axes) in enumerate(zip(key, axes_taken(ndim, key), strict=True)):
        if part is None:
            sliced.append(())
        elif part is Ellipsis or isinstance(part, slice):
            sliced += [(axis,) for axis in axes]
        else:
            spots[at] = len(sliced)
            picked += axes if np.ndim(part) else ()
    taken = sum(map(len, axes_taken(ndim, key)))
    is_adjacent = bool(spots) and max(spots) - min(spots) < len(spots)
    sliced += [(axis,) for axis in range(taken, ndim)]
    return Layout(sliced, tuple(picked), spots[min(spots)] if is_adjacent else 0)


def axes_taken(ndim: int, key: Sequence[Any]) -> list[range]:
    """The axes that each part of a key indexes."""
    counts = list(map(_count, key))
    counts = [
        ndim - sum(counts) if part is Ellipsis else count for part, count in zip(key, counts, strict=True)
    ]
    return [range(sum(counts[:at]), sum(counts[: at + 1])) for at in range(len(key))]


def _count(part: Any) -> int:
    if part is None or part is Ellipsis:
        return 0
    is_mask = (
        not isinstance(part, slice) and not hasattr(part, "_text") and np.asarray(part).dtype == np.bool_
    )
    return int(np.ndim(part)) if is_mask else 1


def _traced(shape: Shape, places: Array, sources: Sequence[Sources]) -> Shape:
    axes = [_along(shape, places, new, old) for new, old in enumerate(sources)]
    return labelled(places.shape, axes, is_declared(shape))


def _along(shape: Shape, places: Array, new: int, sources: Sources) -> AxisLabels:
    if sources is None:
        return LOST
    own: list[Any] = [labels_in(shape)[old] for old in sources]
    if all(each is PLAIN for each in own):
        return PLAIN
    if not all(map(has_labels, own)):
        return LOST
    if not (length := places.shape[new]):
        return zipped([each[:0] for each in own])
    if not places.size:
        return own[0] if [length] == list(map(len, own)) else LOST
    line = np.unravel_index(np.moveaxis(places, new, -1)[(0,) * (places.ndim - 1)], shape)
    if len(own) == 1 and np.array_equal(line[sources[0]], np.arange(len(own[0]))):
        return own[0]
    return zipped([each.take(line[old]) for each, old in zip(own, sources, strict=True)])

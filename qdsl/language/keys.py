"""How the table of a look-up and its indices meet by label."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from qdsl.errors import QdslError, QdslIndexError, require
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.axes import LOST, PLAIN, has_labels, is_declared, labelled, labels_in, listed, quoted, replaced
from qdsl.language.alignment import met, places_of
from qdsl.language.data import broadcast
from qdsl.language.expression import Constant, Expr
from qdsl.language.frames import is_from_data, is_pandas, shape_of
from qdsl.language.tracing import axes_taken, layout


def met_with_keys(table: Expr, parts: list[Any]) -> tuple[Expr, list[Any], Shape]:
    """The table and the key, ready to go by position, and the shape of the result."""
    if any(
        isinstance(each, str) or getattr(getattr(each, "dtype", None), "kind", "i") in "OUMT"
        for each in parts
    ):
        raise QdslIndexError("the known parts of an index are positions: pick by label first, with .loc[...]")
    positions(table.shape)[
        tuple(np.zeros((), int) if isinstance(each, Expr) else each for each in parts)
    ]  # or raise
    parts = list(table._with_masks_met(parts))
    for at, axes in enumerate(axes_taken(table.ndim, parts)):
        if isinstance(part := parts[at], Expr):
            table = _in_order_of(table, axes.start, part)
            parts[at] = getattr(part, "_position", part)
    arrays = [
        at
        for at, part in enumerate(parts)
        if isinstance(part, Expr) or (is_pandas(part) and part.to_numpy().dtype != bool)
    ]
    given = [
        each if isinstance(each := parts[at], Expr) else Constant(each.to_numpy(), shape_of(each))
        for at in arrays
    ]
    found = met(*given)
    for at, each in zip(arrays, found, strict=True):
        parts[at] = each if isinstance(parts[at], Expr) else each.numbers
    return table, parts, _result_shape(table.shape, parts, [each.shape for each in found])


def listed_by_value(table: Mapping[Any, Any], choices: list[Any]) -> Any:
    """A dict as nested lists in the order of the choices' values, if they are all that its keys stand for."""
    depth, inner = 0, table
    while isinstance(inner, Mapping) and inner:
        key, inner = next(iter(inner.items()))
        depth += len(key) if isinstance(key, tuple) else 1
    if depth != len(choices) or not all(getattr(each, "_choices", ()) for each in choices):
        return table

    def entries(part: Any, key: tuple[Any, ...], rest: list[Any]) -> Any:
        if key and (found := key if len(key) > 1 else key[0]) in part:
            part, key = part[found], ()
        if rest:
            return [entries(part, (*key, value), rest[1:]) for value in rest[0]._choices]
        if key:
            shown = key if isinstance(next(iter(part), None), tuple) else key[0]
            raise QdslError(f"the table lacks the label {quoted(shown)}: it has {listed(list(part))}")
        return part

    return entries(table, (), choices)


def own_entries(table: Shape, choice: Any) -> list[Any] | None:
    """The key by which each element of a choice picks from its own row, or its own column.

    It is None unless one axis of the table has the choice's values, and the other has its labels.
    """
    if not (getattr(choice, "_choices", ()) and is_declared(choice.shape) and len(table) == 2):
        return None
    if not all(map(has_labels, sides := labels_in(table))):
        return None
    values = _as_labels(choice)
    own_axes = list(filter(has_labels, labels_in(choice.shape)))

    def fit(side: int) -> tuple[int, bool, bool]:
        """Rows and columns may both be numbered 0, 1, …, and then their names or their lengths decide."""
        others = sides[1 - side]
        is_named = any(others.names) and any(each.names == others.names for each in own_axes)
        return values.isin(sides[side]).sum(), is_named, len(others) in map(len, own_axes)

    for of_values in sorted((1, 0), key=fit, reverse=True):
        others = sides[1 - of_values]
        if values.isin(sides[of_values]).any() and (axis := _axis_like(others, choice)) is not None:
            places = _places(labels_in(choice.shape)[axis], others, f"of {choice}")
            own = places.reshape(-1, *[1] * (choice.ndim - 1 - axis))
            return [own, choice] if of_values else [choice, own]
    return None


def _axis_like(labels: Any, choice: Expr) -> int | None:
    """The axis of the choice that shares some of these labels. Names settle a tie."""
    own = labels_in(choice.shape)
    found = [
        at
        for at, each in enumerate(own)
        if has_labels(each) and each.to_flat_index().isin(labels.to_flat_index()).any()
    ]
    if len(found) > 1 and len(found := [at for at in found if own[at].names == labels.names]) != 1:
        raise QdslError(f"the table's labels fit two axes of {choice}: give its index the name of one")
    return found[0] if found else None


def _in_order_of(table: Expr, axis: int, index: Expr) -> Expr:
    """With the entry for each position of the index at that position."""
    labels: Any = labels_in(table.shape)[axis]
    if labels is LOST and index._choices:
        raise QdslError(
            f"{table} lost its labels, so {index} cannot pick by value: take .values of the table"
        )
    if not index._choices:
        is_data = isinstance(table, Constant) or (is_declared(table.shape) and is_from_data(labels))
        keys = labels.tolist() if has_labels(labels) and is_data else []
        if not all(isinstance(key, numbers.Real) for key in keys) or keys == list(range(len(keys))):
            return table
        if sorted(keys) != list(range(len(keys))):
            raise QdslError(
                f"{index} is a position, and the table has the labels {listed(labels[:7].tolist())}: take "
                ".values of the table, or declare a Choice of its labels"
            )
        order = np.argsort(keys)
    elif has_labels(labels) and (is_declared(table.shape) or isinstance(table, Constant)):
        order = _places(_as_labels(index), labels, f"that {index} may be")
    elif table.shape[axis] != len(index._choices):
        raise QdslError(
            f"{index} has {len(index._choices)} values, and the table {table.shape[axis]} entries"
        )
    else:
        return table
    return table._fitted(
        positions(table.shape).take(order, axis), replaced(table.shape, axis, len(order), PLAIN)
    )


def _as_labels(choice: Expr) -> Any:
    return require("pandas", "pandas").Index(list(choice._choices))


def _places(wanted: Any, labels: Any, whose: str) -> Array:
    if not labels.is_unique:
        raise QdslError(f"the table has the label {quoted(labels[labels.duplicated()].tolist()[0])} twice")
    if ((order := places_of(wanted, labels)) < 0).any():
        raise QdslError(
            f"the table lacks the label {quoted(wanted[order < 0].tolist()[0])} {whose}: it has "
            f"{listed(labels[:7].tolist())}. To go by position, take .values of it"
        )
    return order


def _result_shape(table: Shape, parts: list[Any], indices: list[Shape]) -> Shape:
    key = [np.zeros(each.shape, dtype=np.intp) if isinstance(each, Expr) else each for each in parts]
    lengths = np.broadcast_to(0, table)[tuple(key)].shape
    sliced, _, start = layout(len(table), key)
    block = lengths[start : start + len(lengths) - len(sliced)]
    own, slices = (
        labels_in(table),
        dict(zip((axes.start for axes in axes_taken(len(table), key)), key, strict=True)),
    )
    axes: list[Any] = []
    for sources in sliced:
        labels: Any = own[sources[0]] if sources else PLAIN
        is_cut = has_labels(labels) and isinstance(part := slices.get(sources[0]), slice)
        axes.append(labels[part] if is_cut else labels)
    axes[start:start] = labels_in(broadcast(block, *indices))
    return labelled(lengths, axes, any(map(is_declared, (table, *indices))))

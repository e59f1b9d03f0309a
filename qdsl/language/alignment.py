"""How operands meet by label. It is worked out on their shapes, and then their elements are put in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.axes import (
    LOST,
    PLAIN,
    AxisLabels,
    LabelledShape,
    has_labels,
    is_declared,
    labelled,
    labels_in,
    listed,
    quoted,
)
from qdsl.language import graph
from qdsl.language.frames import as_table, is_from_data, is_pandas, shape_of

if TYPE_CHECKING:
    from pandas import Index

Names = Sequence[Sequence[Hashable]]  # of each operand's axes; those with one name meet

_BY_POSITION = "To go by position, take .values of one"
_ALONG_ROWS = (
    "One axis meets a table's columns: for its rows, write x.mul(s, axis=0), or .add, .le, .eq, …",
    "A Series meets a table's columns: for its rows, pass s.loc[index].values[:, None]",
)


class Fit(NamedTuple):
    """The flat positions of an operand's elements in the order that they meet in, and its shape then."""

    places: Array
    shape: Shape


class _Member(NamedTuple):
    operand: int
    axis: int
    labels: Any


def met(*operands: Any, names: Names | None = None, first_leads: bool = False) -> Sequence[Any]:
    """Expressions or conditions, with equal labels at equal positions. By default they meet elementwise."""
    for each in operands:
        if type(each.shape) is not tuple:
            return _met(operands, names, first_leads)
    return operands


def _met(operands: Sequence[Any], names: Names | None, first_leads: bool) -> Sequence[Any]:
    shapes = [each.shape for each in operands]
    if not any(map(is_declared, shapes)):
        # An element of a labelled variable is a scalar, so its shape cannot say where it came from.
        matters = _disagree(shapes, names)
        if not any(_holds_labelled(each) for each in operands if matters or type(each.shape) is tuple):
            return operands
        operands = tuple(each._relabelled(_declared(each.shape)) for each in operands)
    try:
        found = fits([each.shape for each in operands], names, first_leads)
    except Mismatch as error:
        raise error.between(*map(_named, operands)) from None
    return [each if fit is None else each._fitted(*fit) for each, fit in zip(operands, found, strict=True)]


def squared_up(table: Any, first: int, second: int) -> Any:
    """Two axes that have the same labels, in one order, so that the diagonal pairs equal ones."""
    names, axes = list(range(table.ndim)), labels_in(table.shape)
    if not is_declared(table.shape) or not all(-table.ndim <= axis < table.ndim for axis in (first, second)):
        return table
    names[second], a, b = names[first], axes[first], axes[second]
    if has_labels(a) and has_labels(b) and len(a) == len(b) == len(set(a) & set(b)):
        return met(table, names=[names])[0]
    return table


def fitted(data: Any, shape: Shape, what: str, read: Callable[[Any, str], Array]) -> Array:
    """Numbers that are given for the elements of a shape, in its order."""
    if not is_declared(shape):
        return read(data, what)
    data = as_table(data)
    values = read(data, what)
    if not is_pandas(data) or data.ndim > len(shape):
        return values
    try:
        fit = fits([shape, shape_of(data)], None, first_leads=True)[1]
    except Mismatch as error:
        raise error.between("the elements that it is for", what) from None
    return values if fit is None else values.ravel()[fit.places]


def merged(shapes: Sequence[Shape], lengths: Shape, names: Names | None = None, kept: Any = None) -> Shape:
    """The result's shape, with the labels of operands that have met. ``kept`` names its axes."""
    members, declared = _members(shapes, names), any(map(is_declared, shapes))
    axes: list[AxisLabels] = []
    for name, length in zip(range(-len(lengths), 0) if kept is None else kept, lengths, strict=True):
        found = [each.labels for each in members[name] if shapes[each.operand][each.axis] == length]
        first, *others = sorted(found, key=is_from_data) or [PLAIN]
        axes.append(first if declared or all(_same(first, other) for other in others) else LOST)
    return labelled(lengths, axes, declared)


def fits(shapes: Sequence[Shape], names: Names | None, first_leads: bool) -> list[Fit | None]:
    """None for an operand that needs no change."""
    orders: dict[int, dict[int, tuple[Array, Index]]] = defaultdict(dict)
    for group in _members(shapes, names).values():
        if len(group) < 2 or all(each.labels is LOST for each in group):
            continue
        lead = _lead(group, shapes, first_leads)
        for each in group:
            if each is not lead and each.labels is not lead.labels:
                try:
                    _check_direction(lead, each, shapes, is_elementwise=names is None)
                    order = _order(lead, each)
                except Mismatch as error:
                    if names is None and _is_for_rows(shapes[lead.operand], shapes[each.operand]):
                        error.advice = _ALONG_ROWS[first_leads]
                    raise
                if order is not None:
                    orders[each.operand][each.axis] = order, lead.labels
    return [_fit(shape, orders[at]) if at in orders else None for at, shape in enumerate(shapes)]


class Mismatch(Exception):
    """``fault`` has ``{0}`` and ``{1}`` for two operands, and ``{2}`` for the ``detail``."""

    def __init__(
        self, fault: str, a: _Member, b: _Member, detail: str = "", advice: str = _BY_POSITION
    ) -> None:
        self.fault, self.operands, self.detail, self.advice = fault, (a.operand, b.operand), detail, advice

    def between(self, *texts: str) -> QdslError:
        return QdslError(
            f"{self.fault.format(*(texts[at] for at in self.operands), self.detail)}. {self.advice}"
        )


def _members(shapes: Sequence[Shape], names: Names | None) -> dict[Hashable, list[_Member]]:
    found = defaultdict(list)
    for operand, shape in enumerate(shapes):
        for axis, labels in enumerate(labels_in(shape)):
            if labels is not PLAIN:
                name = axis - len(shape) if names is None else names[operand][axis]
                found[name].append(_Member(operand, axis, labels))
    return found


def _lead(group: list[_Member], shapes: Sequence[Shape], first_leads: bool) -> _Member:
    """Whose order the others take: the one with the most levels, and a variable's before the data's."""
    with_labels = [each for each in group if has_labels(each.labels)]
    if lost := [each for each in group if each.labels is LOST]:
        fault = "{0} lost its labels when its elements were moved or joined, so it cannot meet those of {1}"
        raise Mismatch(fault, lost[0], with_labels[0])
    if first_leads and group[0].operand == 0:
        return group[0]

    def rank(each: _Member) -> tuple[int, bool, bool]:
        return each.labels.nlevels, is_declared(shapes[each.operand]), not is_from_data(each.labels)

    return max(group, key=rank)


def _check_direction(a: _Member, b: _Member, shapes: Sequence[Shape], is_elementwise: bool) -> None:
    """Rows and columns may both be numbered 0, 1, …, and then only their names tell them apart."""
    vector, table = sorted((a, b), key=lambda each: len(shapes[each.operand]))
    if is_elementwise and (len(shapes[vector.operand]), len(shapes[table.operand])) == (1, 2):
        rows, name = labels_in(shapes[table.operand])[0], vector.labels.name
        if (
            name is not None
            and table.labels.name not in (name, None)
            and getattr(rows, "names", ()) == [name]
        ):
            raise Mismatch("{0} runs along {2}, which the columns of {1} do not", vector, table, quoted(name))


def _order(lead: _Member, other: _Member) -> Array | None:
    """Where the other has each of the lead's labels, or None if they are in order."""
    wanted, own = lead.labels, other.labels
    levels = _shared_levels(wanted, own)
    if levels is None and wanted.nlevels != own.nlevels and wanted.dtype == own.dtype == object:
        wanted, own = wanted.to_flat_index(), own.to_flat_index()
    elif levels is not None:
        rest = [name for name in wanted.names if name not in levels]
        wanted = wanted.droplevel(rest) if rest else wanted
        own = own.reorder_levels(wanted.names) if own.nlevels > 1 else own
    is_part = wanted.nlevels < lead.labels.nlevels and levels is not None
    if own is other.labels and not is_part and _same(wanted, own):
        return None
    for member, index in ((other, own), (lead, lead.labels))[: 1 if is_part else 2]:
        if not index.is_unique:
            twice = quoted(index[index.duplicated()].tolist()[0])
            raise Mismatch(
                "{0} has the label {2} twice, so it cannot meet {1}",
                member,
                lead if member is other else other,
                twice,
            )
    order = places_of(wanted, own)
    advice = _BY_POSITION + _other_ways(lead.labels, other.labels)
    if (order < 0).any():
        raise Mismatch("{0} lacks the label {2} of {1}", other, lead, _some(wanted[order < 0]), advice)
    if not is_part and (extra := ~np.isin(np.arange(len(own)), order)).any():
        raise Mismatch("{0} lacks the label {2} of {1}", lead, other, _some(own[extra]), advice)
    return order


def places_of(wanted: Index, own: Index) -> Array:
    """Where an index that has no label twice has each of these, or −1."""
    if wanted.nlevels != own.nlevels:
        wanted, own = wanted.to_flat_index(), own.to_flat_index()
    try:
        return np.asarray(own.get_indexer(wanted))
    except (TypeError, ValueError):  # labels that pandas cannot compare
        return np.full(len(wanted), -1)


def _shared_levels(wanted: Index, own: Index) -> list[Hashable] | None:
    """The levels that ``own`` stands for, if their names say that it is some of them, or another order."""
    mine, theirs = list(own.names), list(wanted.names)
    is_named = None not in mine and len(set(mine)) == len(mine) and len(set(theirs)) == len(theirs)
    return mine if is_named and mine != theirs and set(mine) <= set(theirs) else None


def _some(labels: Index) -> str:
    first, *rest = labels.unique().tolist()
    return quoted(first) + f" (and {len(rest):,} more: {listed(rest, 3)[1:-1]})" * bool(rest)


def _other_ways(a: Index, b: Index) -> str:
    if a.nlevels != b.nlevels:
        return "; to meet one level of a MultiIndex, give the other index that level's name"
    return (
        "; for neighbours, use .shift() or .rolling()" if len(a) == len(b) else "; to pick labels, use .loc"
    )


def _is_for_rows(a: Shape, b: Shape) -> bool:
    """Whether one is a table, and the other has one axis with labels of the table's rows."""
    vector, table = map(labels_in, sorted((a, b), key=len))
    if (len(vector), len(table)) != (1, 2) or not (has_labels(vector[0]) and has_labels(table[0])):
        return False
    return bool(vector[0].to_flat_index().isin(table[0].to_flat_index()).any())


def _same(a: Any, b: Any) -> bool:
    return a is b or (has_labels(a) and has_labels(b) and bool(a.equals(b)))


def _disagree(shapes: Sequence[Shape], names: Names | None) -> bool:
    groups = (
        [each.labels for each in group if has_labels(each.labels)]
        for group in _members(shapes, names).values()
    )
    return any(not _same(labels[0], other) for labels in groups for other in labels[1:])


def _fit(shape: Shape, orders: dict[int, tuple[Array, Index]]) -> Fit:
    places, axes = positions(shape), list(labels_in(shape))
    for axis, (order, labels) in orders.items():
        places, axes[axis] = places.take(order, axis), labels
    return Fit(places, LabelledShape(places.shape, axes, True))


def _named(operand: Any) -> str:
    if hasattr(operand, "numbers"):
        return "the Series" if operand.ndim == 1 else "the DataFrame"
    return f"{operand!s:.80}"


def _declared(shape: Shape) -> Shape:
    return labelled(shape, labels_in(shape), True)


def _holds_labelled(operand: Any) -> bool:
    roots = (operand._left, operand._right) if hasattr(operand, "_relation") else (operand,)
    nodes = (node for root in roots for node in graph.postorder(root))
    return any(is_declared(node.declaration.shape) for node in nodes if node._is_leaf)  # type: ignore[attr-defined]

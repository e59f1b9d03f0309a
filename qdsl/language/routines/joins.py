"""Functions that make one array of several. NumPy's own code runs on arrays of their positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.axes import LOST, PLAIN, LabelledShape, is_declared, labelled, labels_in
from qdsl.language import text
from qdsl.language.alignment import Names, merged, met, squared_up
from qdsl.language.conditions import STACKING, SYMBOLIC, Condition, Incomparable
from qdsl.language.data import broadcast, refuse_masked
from qdsl.language.dispatch import NUMPY, implements
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.frames import shape_of
from qdsl.language.operations import Join, Take
from qdsl.language.selection import axis_number


def _joined(items: Sequence[Any], arrange: Callable[[list[Array]], Any], name: str) -> Expr:
    """The items in one array with no labels, laid out as ``arrange`` lays out arrays of their shapes."""
    exprs = [as_expr(item) for item in items]
    for expr in exprs:
        expr._require_number()
    starts = np.cumsum([0] + [expr.size for expr in exprs]).tolist()
    blocks = [positions(expr.shape) + start for expr, start in zip(exprs, starts, strict=False)]
    try:
        return Take(Join(exprs), np.asarray(arrange(blocks)), f"{name}({{}})")
    except ValueError as error:
        shapes = list(dict.fromkeys(expr.shape for expr in exprs))[:6]
        raise QdslError(f"cannot {name} shapes {shapes}: {error}") from None


def _joining(function: Callable[..., Any]) -> Callable[..., Any]:
    def join(items: Any, *args: Any, **options: Any) -> Any:
        def again(others: list[Any]) -> Any:
            return join(others, *args, **options)

        items = list(items)
        if any(isinstance(item, Condition) for item in items):
            return NUMPY[STACKING](again, items, function.__name__)
        if (choice := _as_choice(items, again)) is not None:
            return choice
        exprs, name = list(map(as_expr, items)), _called(function, args or options)
        if LabelledShape in (type(expr.shape) for expr in exprs):
            return _by_label(function, exprs, name, *args, **options)
        return _joined(exprs, lambda blocks: function(blocks, *args, **options), name)

    return join


def _by_label(function: Any, exprs: Sequence[Expr], name: str, axis: Any = 0, **options: Any) -> Expr:
    """The items meet along every axis but the one that they follow each other on."""
    if function in (np.stack, np.concatenate):
        options["axis"] = axis = axis_number(exprs[0], axis)
    along, places = _placement(function, [expr.ndim for expr in exprs], axis)
    names: Names = [
        [(at, k) if to == along else to for k, to in enumerate(own)] for at, own in enumerate(places)
    ]
    exprs = met(*exprs, names=names)
    joined = _joined(exprs, lambda blocks: function(blocks, **options), name)
    return joined._relabelled(_joined_shape([expr.shape for expr in exprs], names, joined.shape, along))


def _placement(function: Any, ndims: list[int], axis: Any) -> tuple[int, list[list[int]]]:
    """The axis of the result that the items follow each other on, and the one that each of theirs becomes."""
    if axis is None:
        return 0, [[0] * ndim for ndim in ndims]
    if function is np.stack:
        along = axis % (ndims[0] + 1)
        return along, [[each + (each >= along) for each in range(ndim)] for ndim in ndims]
    along, vector = {
        np.concatenate: (axis % max(ndims[0], 1), 0),
        np.hstack: (int(ndims[0] > 1), 0),
        np.vstack: (0, 1),
        np.column_stack: (1, 0),
        np.dstack: (2, 1),
    }[function]
    return along, [[vector] if ndim == 1 else list(range(ndim)) for ndim in ndims]


def _joined_shape(shapes: list[Shape], names: Names, lengths: Shape, along: int) -> Shape:
    """The joined axis loses its labels, since a meeting by label would undo the order that was asked for."""
    axes = list(labels_in(merged(shapes, lengths, names, range(len(lengths)))))
    for shape, own in zip(shapes, names, strict=True):
        if any(
            isinstance(name, tuple) and each is not PLAIN
            for name, each in zip(own, labels_in(shape), strict=True)
        ):
            axes[along] = LOST
    return labelled(lengths, axes, any(map(is_declared, shapes)))


def _as_choice(items: Sequence[Any], arrange: Callable[[list[Any]], Expr]) -> Expr | None:
    """Choices that are only moved are still one."""
    first: Any = next((item for item in items if isinstance(item, Expr)), None)
    return first._arranged_with(items, arrange) if first is not None and first._choices else None


def _padding(function: Callable[..., Any]) -> Callable[..., Expr]:
    """For a function that fills with zeros: position 0 of the joined array is a zero."""

    def pad(expr: Expr, k: int = 0) -> Expr:
        expr = squared_up(expr, -2, -1)
        padded = _joined([0, expr], lambda blocks: function(blocks[1], k), _called(function, k))
        if type(expr.shape) is tuple:
            return padded
        if function in (np.triu, np.tril) and expr.ndim > 1:
            return padded._relabelled(expr.shape)
        if function is np.diag and expr.ndim == 2:
            return padded._relabelled(expr.diagonal(k).shape)
        own = labels_in(expr.shape)[0] if expr.ndim == 1 and not k else LOST
        return padded._relabelled(labelled(padded.shape, [own, own], is_declared(expr.shape)))

    return pad


def _called(function: Callable[..., Any], has_arguments: object) -> str:
    return function.__name__ + text.CUT * bool(has_arguments)


@implements(np.where)
def _where(mask: Any, if_true: Any = None, if_false: Any = None) -> Expr:
    if if_true is None or if_false is None:
        raise QdslError("np.where needs the values of both sides: for positions, take np.where(solution[e])")
    if (choice := _as_choice([if_true, if_false], lambda positions: _where(mask, *positions))) is not None:
        return choice
    if isinstance(mask, (*SYMBOLIC, Incomparable)):
        return NUMPY[Condition](mask, if_true, if_false)  # type: ignore[no-any-return]
    refuse_masked(mask, "the mask of np.where")
    known, *sides = met(
        Constant(np.asarray(mask, dtype=bool), shape_of(mask)), as_expr(if_true), as_expr(if_false)
    )
    shape = broadcast(known.shape, *(side.shape for side in sides))
    picked = _joined(sides, lambda blocks: np.where(known.numbers, *blocks), f"where{text.CUT}")
    return picked._relabelled(shape)


NUMPY.update({each: _joining(each) for each in STACKING})
NUMPY.update({each: _padding(each) for each in (np.triu, np.tril, np.diag, np.diagflat)})
NUMPY[np.append] = lambda a, b, axis=None: NUMPY[np.concatenate]([a, b], axis=axis)

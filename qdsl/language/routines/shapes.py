"""Functions that move, pick or join elements. NumPy's own code runs on an array of their positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape, positions
from qdsl.ir.axes import LOST, PLAIN, LabelledShape, is_declared, labelled, labels_in
from qdsl.language import text
from qdsl.language.alignment import Names, merged, met
from qdsl.language.conditions import STACKING, SYMBOLIC, Condition
from qdsl.language.data import broadcast, refuse_masked
from qdsl.language.dispatch import NUMPY, implements
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.frames import shape_of
from qdsl.language.operations import Join, Take, axes_of

_JOINS = (np.stack, np.concatenate, np.hstack, np.vstack, np.dstack, np.column_stack)
_MOVES = (np.roll, np.transpose, np.reshape, np.ravel, np.flip, np.swapaxes, np.moveaxis, np.squeeze)
_PICKS = (np.expand_dims, np.broadcast_to, np.diagonal, np.take, np.repeat, np.tile, np.delete)
_TURNS = (np.fliplr, np.flipud, np.rot90, np.rollaxis, np.matrix_transpose, np.take_along_axis)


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


def _joining(function: Callable[..., Any]) -> Callable[..., Expr]:
    def join(items: Any, *args: Any, **options: Any) -> Expr:
        items = list(items)
        if any(isinstance(item, Condition) for item in items):
            stacked = NUMPY[STACKING]
            return stacked(lambda numbers: join(numbers, *args, **options), items, function.__name__)  # type: ignore[no-any-return]
        if (choice := _as_choice(items, lambda positions: join(positions, *args, **options))) is not None:
            return choice
        exprs, name = list(map(as_expr, items)), _called(function, args or options)
        if LabelledShape not in (type(expr.shape) for expr in exprs):
            return _joined(exprs, lambda blocks: function(blocks, *args, **options), name)
        if (
            isinstance(axis := args[0] if args else options.get("axis", 0), str)
            and function is np.concatenate
        ):
            args, options = (), options | {"axis": (axis := axes_of(exprs[0], axis)[0])}
        along, places = _placement(function, [expr.ndim for expr in exprs], axis)
        # What lies along the joined axis meets nothing, so each has a name of its own.
        names: Names = [
            [(at, k) if to == along else to for k, to in enumerate(own)] for at, own in enumerate(places)
        ]
        exprs = list(met(*exprs, names=names))
        joined = _joined(exprs, lambda blocks: function(blocks, *args, **options), name)
        return joined._relabelled(_joined_shape([expr.shape for expr in exprs], names, joined.shape, along))

    return join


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


def _moving(function: Callable[..., Any]) -> Callable[..., Expr]:
    def move(expr: Expr, *args: Any, **options: Any) -> Expr:
        given = [*args, *options.values()]
        if not isinstance(expr, Expr) or any(isinstance(each, SYMBOLIC) for each in given):
            raise QdslError(
                f"np.{function.__name__} needs known positions: to pick by a variable, write "
                "Lookup(table, index), or multiply by a one-hot array and sum"
            )
        if any(isinstance(each, str) and each.upper() in ("A", "K") for each in given):
            raise QdslError('an expression has no layout in memory: the order is "C" or "F"')
        shown = [*map(text.key, args), *(f"{name}={text.key(value)}" for name, value in options.items())]
        written = f"{function.__name__}({', '.join(['{}', *shown])})"
        return expr._moved_by(function, args, options, written)

    return move


def _padding(function: Callable[..., Any]) -> Callable[..., Expr]:
    """For a function that fills with zeros: position 0 of the joined array is a zero."""

    def pad(expr: Expr, k: int = 0) -> Expr:
        padded = _joined([0, expr], lambda blocks: function(blocks[1], k), _called(function, k))
        if function in (np.triu, np.tril) and expr.ndim > 1:
            return padded._relabelled(expr.shape)
        if function is np.diag and expr.ndim == 2:
            return padded._relabelled(expr.diagonal(k).shape)
        own = labels_in(expr.shape)[0] if expr.ndim == 1 and (not k or type(expr.shape) is tuple) else LOST
        return (
            padded
            if type(expr.shape) is tuple
            else padded._relabelled(labelled(padded.shape, [own] * 2, is_declared(expr.shape)))
        )

    return pad


def _called(function: Callable[..., Any], has_arguments: object) -> str:
    return function.__name__ + text.CUT * bool(has_arguments)


@implements(np.where)
def _where(mask: Any, if_true: Any = None, if_false: Any = None) -> Expr:
    if if_true is None or if_false is None:
        raise QdslError("np.where needs the values of both sides: for positions, take np.where(solution[e])")
    if (choice := _as_choice([if_true, if_false], lambda positions: _where(mask, *positions))) is not None:
        return choice
    if isinstance(mask, SYMBOLIC):
        return NUMPY[Condition](mask, if_true, if_false)  # type: ignore[no-any-return]
    refuse_masked(mask, "the mask of np.where")
    known, *sides = met(
        Constant(np.asarray(mask, dtype=bool), shape_of(mask)), as_expr(if_true), as_expr(if_false)
    )
    shape = broadcast(known.shape, *(side.shape for side in sides))
    return _joined(sides, lambda blocks: np.where(known.numbers, *blocks), f"where{text.CUT}")._relabelled(
        shape
    )


NUMPY.update({each: _joining(each) for each in _JOINS})
NUMPY.update({each: _padding(each) for each in (np.triu, np.tril, np.diag, np.diagflat)})
NUMPY.update({each: _moving(each) for each in _MOVES + _PICKS + _TURNS})
NUMPY[np.append] = lambda a, b, axis=None: NUMPY[np.concatenate]([a, b], axis=axis)
NUMPY[np.shape], NUMPY[np.ndim] = lambda expr: expr.shape, lambda expr: expr.ndim

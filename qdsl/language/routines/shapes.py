"""Functions that move, pick or join elements. NumPy's own code runs on an array of their positions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.language import text
from qdsl.language.conditions import SYMBOLIC, Condition
from qdsl.language.data import broadcast, refuse_masked
from qdsl.language.dispatch import NUMPY, implements
from qdsl.language.expression import Expr, as_expr
from qdsl.language.operations import Join, Take, positions

_JOINS = (np.stack, np.concatenate, np.hstack, np.vstack, np.dstack, np.column_stack)
_MOVES = (np.roll, np.transpose, np.reshape, np.ravel, np.flip, np.swapaxes, np.moveaxis, np.squeeze)
_PICKS = (np.expand_dims, np.broadcast_to, np.diagonal, np.take, np.repeat, np.tile, np.delete)
_TURNS = (np.fliplr, np.flipud, np.rot90, np.rollaxis, np.matrix_transpose, np.take_along_axis)


def _joined(items: Sequence[Any], arrange: Callable[[list[Array]], Any], name: str) -> Expr:
    """The items in one array, laid out as ``arrange`` lays out arrays of their shapes."""
    exprs = [as_expr(item) for item in items]
    starts = np.cumsum([0] + [expr.size for expr in exprs]).tolist()
    blocks = [positions(expr.shape) + start for expr, start in zip(exprs, starts, strict=False)]
    try:
        return Take(Join(exprs), np.asarray(arrange(blocks)), f"{name}({{}})")
    except ValueError as error:
        shapes = list(dict.fromkeys(expr.shape for expr in exprs))[:6]
        raise QdslError(f"cannot {name} shapes {shapes}: {error}") from None


def _joining(function: Callable[..., Any]) -> Callable[..., Expr]:
    def join(items: Any, *args: Any, **options: Any) -> Expr:
        name = _called(function, args or options)
        return _joined(list(items), lambda blocks: function(blocks, *args, **options), name)

    return join


def _moving(function: Callable[..., Any]) -> Callable[..., Expr]:
    def move(expr: Expr, *args: Any, **options: Any) -> Expr:
        given = [*args, *options.values()]
        if not isinstance(expr, Expr) or any(isinstance(each, Expr) for each in given):
            raise QdslError(
                f"np.{function.__name__} needs known positions: to pick by a variable, multiply by a "
                "one-hot array and sum"
            )
        if any(isinstance(each, str) and each.upper() in ("A", "K") for each in given):
            raise QdslError('an expression has no layout in memory: the order is "C" or "F"')
        shown = [*map(text.key, args), *(f"{name}={text.key(value)}" for name, value in options.items())]
        written = f"{function.__name__}({', '.join(['{}', *shown])})"
        return expr._rearranged(lambda index: function(index, *args, **options), written)

    return move


def _padding(function: Callable[..., Any]) -> Callable[..., Expr]:
    """For a function that fills with zeros: position 0 of the joined array is a zero."""

    def pad(expr: Expr, k: int = 0) -> Expr:
        return _joined([0, expr], lambda blocks: function(blocks[1], k), _called(function, k))

    return pad


def _called(function: Callable[..., Any], has_arguments: object) -> str:
    return function.__name__ + text.CUT * bool(has_arguments)


@implements(np.where)
def _where(mask: Any, if_true: Any, if_false: Any) -> Expr:
    if isinstance(mask, SYMBOLIC):
        return NUMPY[Condition](mask, if_true, if_false)  # type: ignore[no-any-return]
    refuse_masked(mask, "the mask of np.where")
    broadcast(np.shape(mask), as_expr(if_true).shape, as_expr(if_false).shape)
    return _joined([if_true, if_false], lambda blocks: np.where(mask, *blocks), f"where{text.CUT}")


NUMPY.update({each: _joining(each) for each in _JOINS})
NUMPY.update({each: _padding(each) for each in (np.triu, np.tril, np.diag, np.diagflat)})
NUMPY.update({each: _moving(each) for each in _MOVES + _PICKS + _TURNS})
NUMPY[np.append] = lambda a, b, axis=None: NUMPY[np.concatenate]([a, b], axis=axis)
NUMPY[np.shape], NUMPY[np.ndim] = lambda expr: expr.shape, lambda expr: expr.ndim

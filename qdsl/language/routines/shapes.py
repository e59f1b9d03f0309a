"""Functions that move or pick elements. NumPy's own code runs on an array of their positions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.language import text
from qdsl.language.conditions import SYMBOLIC
from qdsl.language.dispatch import NUMPY
from qdsl.language.expression import Expr

_MOVES = (np.roll, np.transpose, np.reshape, np.ravel, np.flip, np.swapaxes, np.moveaxis, np.squeeze)
_PICKS = (np.expand_dims, np.broadcast_to, np.diagonal, np.take, np.repeat, np.tile, np.delete)
_TURNS = (np.fliplr, np.flipud, np.rot90, np.rollaxis, np.matrix_transpose, np.take_along_axis)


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


NUMPY.update({each: _moving(each) for each in _MOVES + _PICKS + _TURNS})
NUMPY[np.shape], NUMPY[np.ndim] = lambda expr: expr.shape, lambda expr: expr.ndim

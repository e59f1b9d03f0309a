"""A line through given points."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.language import text
from qdsl.language.atoms.base import PiecewiseLinear, takes_options
from qdsl.language.data import numbers_of
from qdsl.typing import AtomOptions, Data, Operand


class Piecewise(PiecewiseLinear):
    """The line through the points ``(xs, ys)``, continued at its end slopes. It need not be convex.

    ``xs`` strictly increase. Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> n = Integer("n", 0, 6)
    >>> int(Piecewise(n, [0, 2, 4, 6], [1, 3, 0, 2]).compile().solve(seed=0).best[n])
    4
    """

    __slots__ = ("_points",)

    @takes_options
    def __init__(self, m: Operand, xs: Data, ys: Data, **options: Unpack[AtomOptions]) -> None:
        xs, ys = numbers_of(xs, "xs of Piecewise"), numbers_of(ys, "ys of Piecewise")
        if xs.ndim != 1 or xs.shape != ys.shape or len(xs) < 2:
            raise QdslError(
                f"Piecewise needs two or more points, not xs of shape {xs.shape} and ys of {ys.shape}"
            )
        if (np.diff(xs) <= 0).any():
            raise QdslError("the xs of Piecewise must strictly increase")
        slopes = (np.diff(ys) / np.diff(xs)).tolist()
        bends = xs[1 : max(2, len(xs) - 1)].tolist()
        super().__init__(m, breakpoints=bends, slopes=slopes * (1 + (len(xs) == 2)), height=ys[1], **options)
        self._points = (xs, ys)

    def _shown(self) -> list[str]:
        return list(map(text.array, self._points))

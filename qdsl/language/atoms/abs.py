"""The absolute value."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.language import latex
from qdsl.language.atoms.base import PiecewiseLinear, takes_options
from qdsl.language.dispatch import NUMPY
from qdsl.typing import KinkOptions, Operand


class Abs(PiecewiseLinear):
    """``|m|``, elementwise; also ``abs(m)`` and ``np.abs(m)``.

    Its keywords are as in ``ReLU``.

    >>> from qdsl import Binary
    >>> Abs(3 * Binary("a") - 2).compile().solve(seed=0).best.objective
    1.0
    """

    __slots__ = ()

    @takes_options
    def __init__(self, m: Operand, **options: Unpack[KinkOptions]) -> None:
        super().__init__(m, breakpoints=(0.0,), slopes=(-1.0, 1.0), **options)

    def _compute(self, values: list[Array]) -> Any:
        return self.parameters[0] + np.abs(values[0])

    def _formula(self, *args: Any) -> Any:
        return args[1] + abs(args[0])

    def _latex(self, depth: int) -> str:
        return rf"\left|{latex.part(self.args[0], depth)}\right|"

    def _shown(self) -> list[str]:
        return []


NUMPY[np.absolute] = NUMPY[np.fabs] = Abs

"""``m ** 2``, kept whole so that its sign is known and a sum of squares is one Gram matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.ir import curves
from qdsl.ir.arrays import Array
from qdsl.language import latex, text
from qdsl.language.atoms.base import Atom
from qdsl.language.dispatch import NUMPY

_SQUARE = curves.Square()


class Square(Atom):
    __slots__ = ()
    _named = False

    def __init__(self, m: Any) -> None:
        super().__init__(_SQUARE, (m,))

    def _compute(self, values: list[Array]) -> Any:
        return values[0] ** 2

    _symbolic = _compute

    def _text(self, depth: int) -> str:
        return f"{text.as_factor(self.args[0], depth)}**2"

    def _latex(self, depth: int) -> str:
        return f"{{{latex.as_factor(self.args[0], depth)}}}^{{2}}"


NUMPY[np.square] = Square

"""The rectifier of Sato et al., arXiv:1811.03829."""

from __future__ import annotations

from typing import Any, Unpack

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.language import text
from qdsl.language.atoms.base import PiecewiseLinear, takes_options
from qdsl.language.expression import Expr, as_expr
from qdsl.typing import Data, KinkOptions, Operand


class ReLU(PiecewiseLinear):
    """``slope * max(0, m - threshold)``, elementwise. The paper's mirrored function is ``ReLU(-m)``.

    ``slope`` is a number or an array, and ``threshold`` may also be an expression. Every elementwise atom
    takes these keywords, each of which is derived if it is left out:

    - ``label``: its name in reports and in its bits' labels.
    - ``bits``: a cap on each slack's bits.
    - ``weight``: the M of its penalty: a number, or a placeholder.
    - ``method``: "auto" is the cheapest sound form, and "wolfe" is the paper's, which keeps t.
    - ``encoding``: that of its slacks: "binary", "unary", "one_hot" or "domain_wall".
    - ``t_bits``, ``z_max``: in the paper's form, t has 2^t_bits levels, and the slacks z1 and z2 run from 0
      to ``z_max``. The guarantee says what too small a range costs.

    >>> from qdsl import Binary
    >>> x = Binary("x", shape=4)
    >>> ReLU(x.sum(), threshold=3, label="over").compile().variables[4:]
    ['over.z1.bit0', 'over.z1.bit1', 'over.z2.bit0']
    """

    __slots__ = ()

    @takes_options
    def __init__(
        self, m: Operand, slope: Data = 1.0, threshold: Expr | Data = 0.0, **options: Unpack[KinkOptions]
    ) -> None:
        if isinstance(slope, Expr):
            raise QdslError(f"the slope of ReLU must be numbers: write {slope} * ReLU(m)")
        if isinstance(threshold, Expr):
            m, threshold = as_expr(m) - threshold, 0.0
        super().__init__(m, breakpoints=(threshold,), slopes=(0.0, slope), **options)

    def _compute(self, values: list[Array]) -> Any:
        height, threshold, _, slope = self.parameters
        return height + slope * np.maximum(0, values[0] - threshold)

    def _shown(self) -> list[str]:
        _, threshold, _, slope = self._cast
        given = [("slope", slope, 1), ("threshold", threshold, 0)]
        return [
            f"{name}={text.array(np.asarray(value))}"
            for name, value, default in given
            if type(value) is not float or value != default
        ]

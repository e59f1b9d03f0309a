"""qdsl's rectifier and absolute value, on PyQUBO's expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from qdsl.compat.pyqubo.array import Array
from qdsl.compat.pyqubo.expression import expression, made, text_key
from qdsl.language.atoms import abs as absolute
from qdsl.language.atoms import relu
from qdsl.language.atoms.base import takes_options
from qdsl.language.expression import Expr
from qdsl.typing import KinkOptions, Operand


@takes_options
def ReLU(m: Operand, slope: float = 1.0, threshold: Operand = 0.0, **options: Unpack[KinkOptions]) -> Any:
    """``slope * max(0, m - threshold)``, of an expression or of each in an ``Array``. See ``qdsl.ReLU``.

    >>> from qdsl.compat.pyqubo import Binary
    >>> ReLU(Binary("a") + Binary("b") + Binary("c") - 1, label="over").compile().variables[:4]
    ['a', 'b', 'c', 'over.t.bit0']
    """
    if isinstance(threshold, int | float):
        return _applied(relu.ReLU, m, slope=slope, threshold=threshold, **options)
    return _applied(relu.ReLU, operator.sub(m, threshold), slope=slope, **options)


@takes_options
def Abs(m: Operand, **options: Unpack[KinkOptions]) -> Any:
    """``|m|``, of an expression or of each in an ``Array``. See ``qdsl.Abs``.

    >>> import dimod
    >>> from qdsl.compat.pyqubo import Binary
    >>> float(dimod.ExactSolver().sample(Abs(3 * Binary("a") - 2).compile().to_bqm()).first.energy)
    1.0
    """
    return _applied(absolute.Abs, m, **options)


def _applied(atom: Callable[..., Expr], m: object, **options: object) -> Any:
    if isinstance(m, Array | np.ndarray | list):
        return Array([_applied(atom, each, **options) for each in m])
    inner = expression(m, f"the argument of {atom.__name__}")
    value = atom(inner._expr, **options)
    if value.shape:
        raise TypeError(f"the parameters of {atom.__name__} must be single numbers here")
    return made(value, text_key(atom.__name__, inner._key, sorted(options.items())), inner._notes)

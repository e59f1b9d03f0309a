"""Maxima and minima, as tournaments of pairs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, ClassVar, Unpack

import numpy as np

from qdsl.errors import QdslError, QdslTypeError
from qdsl.ir.arrays import Array
from qdsl.ir.curves import Extremum
from qdsl.language import text
from qdsl.language.atoms.base import Atom, takes_options
from qdsl.language.dispatch import NUMPY, call, implements
from qdsl.language.expression import Expr, as_expr
from qdsl.language.operations import shown_as
from qdsl.language.routines.reductions import reduction
from qdsl.typing import AtomOptions, Operand


class _Extremum(Atom):
    __slots__ = ()
    _curve: ClassVar[Extremum]
    _slopes: ClassVar[tuple[float, float]]

    @takes_options
    def __init__(self, *args: Operand | Iterable[Operand], **options: Unpack[AtomOptions]) -> None:
        if "axis" in options:
            raise QdslTypeError(f"{self._kind} is elementwise: write e.{self._kind.lower()}(axis)")
        is_list = len(args) == 1 and not isinstance(args[0], Expr)
        items: tuple[Any, ...] = tuple(args[0]) if is_list and np.iterable(args[0]) else args
        if len(items) < 2:
            raise QdslError(
                f"{self._kind} needs two or more arguments; over one array, use .{self._kind.lower()}()"
            )
        halves = (items[: len(items) // 2], items[len(items) // 2 :])
        pair = [half[0] if len(half) == 1 else type(self)(*half, **options) for half in halves]
        super().__init__(self._curve, pair, (0.0, 0.0, *self._slopes), **options)

    @classmethod
    def _along_first_axis(cls, slices: Expr, written: str) -> Expr:
        label = text.label(written, slices, {})  # one for all rounds, so reports show one part
        while (length := len(slices)) > 1:
            half = length // 2
            winners = cls(slices[:half], slices[half : 2 * half], label=label)
            slices = call(np.concatenate, [winners, slices[-1:]]) if length % 2 else winners
        return shown_as(slices[0], written)

    def _compute(self, values: list[Array]) -> Any:
        return self._curve.pick(*values[:2])

    def _formula(self, *args: Any) -> Any:
        import sympy

        return (sympy.Max if self._curve.pick is np.maximum else sympy.Min)(*args[:2])

    def _shown(self) -> list[str]:
        return []


class Max(_Extremum):
    """The largest of the arguments, elementwise; also ``np.maximum`` and ``.max(axis)``.

    It takes two or more, or one list of them.
    Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> n = Integer("n", 0, 9)
    >>> int(Max(n, 8 - n).compile().solve(seed=0).best[n])
    4
    """

    __slots__ = ()
    _curve, _slopes = Extremum(np.maximum), (0.0, 1.0)


class Min(_Extremum):
    """The smallest of the arguments, elementwise; also ``np.minimum`` and ``.min(axis)``.

    It takes two or more, or one list of them.
    Its keywords are as in ``ReLU``.

    >>> from qdsl import Integer
    >>> n = Integer("n", 0, 9)
    >>> int((-Min(n, 8 - n)).compile().solve(seed=0).best[n])
    4
    """

    __slots__ = ()
    _curve, _slopes = Extremum(np.minimum), (1.0, 0.0)


@implements(np.clip)
def _clip(
    m: Any,
    a_min: Any = None,
    a_max: Any = None,
    *,
    min: Any = None,
    max: Any = None,
    lower: Any = None,
    upper: Any = None,
) -> Expr:
    """Each end has two names in NumPy, and a third in pandas."""
    ends = (a_min, min, lower), (a_max, max, upper)
    a_min, a_max = (next((each for each in names if each is not None), None) for names in ends)
    raised = as_expr(m) if a_min is None else Max(m, a_min)
    return raised if a_max is None else Min(raised, a_max)


NUMPY[np.maximum], NUMPY[np.minimum] = Max, Min
NUMPY[np.max] = NUMPY[np.amax] = reduction("max", Max._along_first_axis)
NUMPY[np.min] = NUMPY[np.amin] = reduction("min", Min._along_first_axis)

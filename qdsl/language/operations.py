"""The four nodes that every array operation reduces to: take, join, einsum and a sparse product."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array, Shape, Sparse, positions
from qdsl.ir.axes import LabelledShape
from qdsl.language import latex, text
from qdsl.language.alignment import merged, met
from qdsl.language.conditions import Condition
from qdsl.language.data import shape_error
from qdsl.language.dispatch import implements
from qdsl.language.expression import Expr
from qdsl.language.selection import axis_number
from qdsl.typing import Axis


class Operation(Expr):
    """``written`` has ``{}`` where each operand goes."""

    __slots__ = ("operands", "written")
    _is_copyable = True

    operands: tuple[Expr, ...]
    written: str

    def _operands(self) -> Sequence[Expr]:
        return self.operands

    def _text(self, depth: int) -> str:
        pieces = self.written.split("{}")
        written = pieces[0]
        for operand, piece in zip(self.operands, pieces[1:], strict=False):
            enclosed = written[-1:] in ("(", "[") or written.endswith(", ")
            written += (text.part if enclosed else text.as_factor)(operand, depth) + piece
        return written

    def _latex(self, depth: int) -> str:
        return latex.operation(self.written, self.operands, depth)


class Take(Operation):
    __slots__ = ("places",)

    def __init__(self, operand: Expr, places: Array, written: str, shape: Shape | None = None) -> None:
        self.operands, self.places, self.written, self.shape = (
            (operand,),
            places,
            written,
            shape or places.shape,
        )

    def _compute(self, values: list[Array]) -> Any:
        return np.broadcast_to(values[0], self.operands[0].shape).ravel()[self.places]

    def _content(self) -> tuple[Any, ...]:
        return "take", self.places


class Join(Operation):
    """The operands flattened, one after another."""

    __slots__ = ()

    def __init__(self, operands: Sequence[Expr]) -> None:
        self.operands, self.shape = tuple(operands), (sum(operand.size for operand in operands),)
        shown = ["{}"] * len(operands) if len(operands) <= 4 else ["{}", "{}", text.CUT]
        self.written = f"[{', '.join(shown)}]"

    def _compute(self, values: list[Array]) -> Any:
        return np.concatenate([value.ravel() for value in values])

    def _content(self) -> tuple[Any, ...]:
        return ("join",)


class Einsum(Operation):
    """Axis names are numbers. The last ``ndim`` of the ``space`` are kept, and the others summed."""

    __slots__ = ("inputs", "space")

    def __init__(
        self, operands: Sequence[Expr], inputs: Sequence[Sequence[Any]], output: Sequence[Any], written: str
    ) -> None:
        operands = met(*operands, names=inputs)
        lengths: dict[Any, int] = {}
        for operand, names in zip(operands, inputs, strict=True):
            operand._require_number()
            for name, length in zip(names, operand.shape, strict=True):
                if lengths.setdefault(name, length) == 1:
                    lengths[name] = length
                elif length not in (1, lengths[name]):
                    raise contraction_error(operands)
        order = [name for name in lengths if name not in output] + list(output)
        self.operands, self.written = tuple(operands), written
        self.inputs = tuple([tuple(map(order.index, names)) for names in inputs])
        self.space = tuple(map(lengths.__getitem__, order))
        self.shape = self.space[len(order) - len(output) :]
        if output and LabelledShape in map(type, shapes := [operand.shape for operand in operands]):
            self.shape = merged(shapes, self.shape, inputs, output)

    def _contract(self, values: list[Array], optimize: bool) -> Any:
        interleaved = [item for pair in zip(values, map(list, self.inputs), strict=True) for item in pair]
        kept = list(range(len(self.space) - self.ndim, len(self.space)))
        return np.einsum(*interleaved, kept, optimize=optimize)

    def _compute(self, values: list[Array]) -> Any:
        return self._contract(values, len(values) > 1)

    def _symbolic(self, values: list[Array]) -> Any:
        check_size(100 * math.prod(self.space), "to_sympy")
        return self._contract(values, False)

    def _content(self) -> tuple[Any, ...]:
        return self.inputs, self.space


class SparseProduct(Operation):
    """A sparse matrix times the flattened operand."""

    __slots__ = ("matrix",)

    def __init__(self, matrix: Sparse, operand: Expr, shape: Shape, written: str) -> None:
        operand._require_number()
        self.matrix, self.operands, self.shape, self.written = matrix, (operand,), shape, written

    def _compute(self, values: list[Array]) -> Any:
        return (self.matrix @ values[0].ravel()).reshape(self.shape)

    def _symbolic(self, values: list[Array]) -> Any:
        check_size(100 * math.prod(self.matrix.shape), "to_sympy")
        return (text.exact(self.matrix.toarray()) @ values[0].ravel()).reshape(self.shape)

    def _content(self) -> tuple[Any, ...]:
        return self.matrix.data, self.matrix.indices, self.matrix.indptr


def contraction_error(operands: Sequence[Any]) -> QdslError:
    shapes = " and ".join(str(operand.shape) for operand in operands)
    return QdslError(f"shapes {shapes} do not agree along the axis that is summed")


@implements(Expr._moved)
def _take(operand: Expr, move: Callable[[Array], Any], written: str, shape: Shape | None) -> Expr:
    everywhere = positions(operand.shape)
    try:
        return Take(operand, np.asarray(move(everywhere)), written, shape)
    except (IndexError, ValueError) as error:
        raise shape_error(operand, error) from None


def picked(expr: Expr, index: Array, shape: Shape | None = None) -> Expr:
    """The elements at some flat positions, with no labels but those of ``shape``."""
    return expr._moved(lambda at: at.ravel()[index], "{}", shape)


def shown_as(expr: Expr, written: str) -> Expr:
    """The same values under another text, for an operation that is built from many nodes."""
    if expr._choices:
        return expr._shown_as(written)  # type: ignore[attr-defined, no-any-return]
    return Take(expr, positions(expr.shape), written.replace("{}", "{ }"), expr.shape)


def axes_of(expr: Expr | Condition, axis: Axis) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(len(expr.shape)))
    numbers = axis_number(expr, axis)
    try:
        return normalize_axis_tuple(numbers, expr.ndim)
    except (ValueError, TypeError):
        raise QdslError(f"{expr} has shape {expr.shape}, and no axis {axis}") from None

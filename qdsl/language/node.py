"""What each kind of expression tells the code that evaluates, prints and hashes it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from qdsl.ir.arrays import Array, Shape
from qdsl.language import latex

if TYPE_CHECKING:
    from qdsl.language.expression import Expr


class Node:
    """One step of an expression's graph."""

    __slots__ = ("__weakref__", "shape")

    shape: Shape
    """The length of each axis, and ``()`` for a scalar."""

    _only_consts = False  # whether it is a Const, or a sum of nothing else
    _is_leaf: ClassVar[bool] = False
    _is_const: ClassVar[bool] = False
    _is_truth: ClassVar[bool] = False  # whether it is an Indicator
    _choices: Any = ()  # its values, if it is a Choice
    _compares: ClassVar[bool] = False  # whether it reads its operands as a condition does

    @property
    def _is_binary(self) -> bool:
        """Whether it is 0 or 1 whatever its operands are."""
        return self._is_truth

    @property
    def _is_far(self) -> bool:
        """Whether it is a variable whose range lies far from 0."""
        return False

    @property
    def _is_long(self) -> bool:
        """Whether it is a variable with very many steps."""
        return False

    def _require_number(self) -> None:
        """Refuse arithmetic, if it stands for text."""

    def _operands(self) -> Sequence[Expr]:
        return ()

    def _compute(self, values: list[Array]) -> Any:
        """The value, from the operands' values."""
        raise NotImplementedError

    def _symbolic(self, values: list[Array]) -> Any:
        """The same in sympy."""
        return self._compute(values)

    def _text(self, depth: int) -> str:
        raise NotImplementedError

    def _latex(self, depth: int) -> str:
        return latex.as_text(self._text(depth))

    def _content(self) -> tuple[Any, ...]:
        """What, besides its operands, tells this node from another of its class."""
        return ()

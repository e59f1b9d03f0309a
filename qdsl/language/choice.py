"""Variables that take one of some given numbers or strings."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Shape
from qdsl.ir.axes import listed, quoted
from qdsl.ir.declaration import Choices, Declaration
from qdsl.language import latex, text
from qdsl.language.alignment import met
from qdsl.language.atoms.lookup import by_position
from qdsl.language.conditions import Condition, symbolic_items
from qdsl.language.data import decimals_of
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.frames import shape_of
from qdsl.language.operations import shown_as
from qdsl.language.variables import Variables, checked_shape, encoding_code
from qdsl.typing import Labels, Operand, ShapeLike

_VALUES: tuple[type, ...] = (str, numbers.Real, np.bool_)


class Choice(Expr):
    """Variables that each take one of ``values``, which are numbers or strings.

    ``==``, ``!=``, ``np.isin`` and ``AllDifferent`` make conditions of it, and ``Lookup`` finds what goes
    with its value. One of numbers is also a number. K values take K bits as "one_hot", and K − 1 as
    "domain_wall". ``index`` and ``columns`` are as in ``Binary``.

    >>> from qdsl import Const, Lookup
    >>> paint = Choice("paint", ["red", "green", "blue"])
    >>> H = Lookup({"red": 1, "green": 3, "blue": 2}, paint) + Const(paint != "red")
    >>> H.compile().solve(seed=0).best[paint]
    'blue'
    >>> size = Choice("size", [10, 22, 47, 100])
    >>> ((size - 30) ** 2).compile().solve(seed=0).best.objective
    64.0
    """

    __slots__ = ("_choices", "_number", "_position")
    __hash__ = Expr.__hash__

    def __init__(
        self,
        name: Hashable,
        values: Iterable[str | float],
        shape: ShapeLike = (),
        encoding: Literal["one_hot", "domain_wall"] | str = "one_hot",
        *,
        index: Labels = None,
        columns: Labels = None,
    ) -> None:
        shape, choices = checked_shape(name, shape, index, columns), _checked(name, values)
        code, last = encoding_code(repr(name), encoding, ("one_hot", "domain_wall")), len(choices) - 1
        declaration = Declaration(
            name, shape, "Integer", np.float64(0), np.float64(last), last, code, 0, choices
        )
        self._hold(Variables(declaration), choices)

    def _hold(self, position: Expr, choices: Choices) -> None:
        self._position, self._choices, self.shape = position, choices, position.shape
        self._number: Expr | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return choice_at, (self._position, self._choices)

    def _moved(self, move: Callable[[Any], Any], written: str, shape: Shape | None = None) -> Expr:
        return choice_at(self._position._moved(move, written, shape), self._choices)

    def _shown_as(self, written: str) -> Expr:
        return choice_at(shown_as(self._position, written), self._choices)

    def _arranged_with(self, items: Sequence[Any], arrange: Callable[[list[Any]], Expr]) -> Expr | None:
        """What ``arrange`` makes of choices and values. None leaves it to their numbers."""
        others = [item for item in items if isinstance(item, Expr)]
        if not all(isinstance(item, Choice) for item in others):
            return None
        given = [
            value
            for item in items
            for value in (item._choices if isinstance(item, Choice) else np.ravel(np.asarray(item, object)))
        ]
        if not all(isinstance(value, str | numbers.Real) for value in given):
            return None
        union = Choices(dict.fromkeys(given))
        if not union.has_text and any(getattr(item, "_choices", None) != union for item in items):
            return None
        return choice_at(arrange([_positions(item, union) for item in items]), union)

    # As a number

    def _require_number(self) -> None:
        if self._choices.has_text:
            first, name = quoted(self._choices[0]), f"{self!s:.60}"
            raise QdslError(
                f"{name} is one of {listed(self._choices)}, which are no numbers: compare it, as in "
                f"Indicator({name} == {first}), or look one up, as in Lookup({{{first}: 1, ...}}, {name})"
            )

    def _operands(self) -> Sequence[Expr]:
        self._require_number()
        if self._number is None:
            values = np.array(self._choices, dtype=float)
            steps = np.diff(values, append=[] if len(values) > 1 else values)
            is_even = (steps == steps[0]).all()
            self._number = (
                values[0] + steps[0] * self._position if is_even else by_position(values, self._position)
            )
        return (self._number,)

    def _compute(self, values: list[Array]) -> Any:
        return values[0]

    def _text(self, depth: int) -> str:
        return self._position._text(depth)

    def _latex(self, depth: int) -> str:
        return self._position._latex(depth)

    def _content(self) -> tuple[Any, ...]:
        return ("choice",)

    # Conditions

    def __eq__(self, other: Operand | str) -> Condition:  # type: ignore[override]
        return self._matches("==", other) if _is_comparable(other) else super().__eq__(other)

    def __ne__(self, other: Operand | str) -> Condition:  # type: ignore[override]
        return self._matches("!=", other) if _is_comparable(other) else super().__ne__(other)

    def _matches(self, relation: str, other: Any) -> Condition:
        if not isinstance(other, Choice):
            wanted = self._choices.positions(other, str(self))
            right = Constant(wanted.astype(float), shape_of(other)) if wanted.ndim else as_expr(wanted)
            shown = (
                quoted(self._choices[wanted])
                if not wanted.ndim
                else f"[{'x'.join(map(str, wanted.shape))}{text.CUT}]"
            )
            return _Match(self._position, relation, right, self, shown)
        if set(self._choices).isdisjoint(other._choices):
            raise QdslError(
                f"{self} and {other} have no value in common: they are one of {listed(self._choices)} and of "
                f"{listed(other._choices)}"
            )
        if self._choices == other._choices:
            return _Match(self._position, relation, other._position, self, str(other))
        same = np.array([[a == b for b in other._choices] for a in self._choices], dtype=float)
        is_equal = by_position(same, *met(self._position, other._position))
        return _Match(is_equal, "==", as_expr(int(relation == "==")), self, str(other), relation)


def choice_at(position: Expr, choices: Choices) -> Choice:
    choice = object.__new__(Choice)
    choice._hold(position, choices)
    return choice


def as_declared(variables: Variables) -> Expr:
    """The elements of a declaration as the user knows them."""
    return choice_at(variables, choices) if (choices := variables.declaration.choices) else variables


class _Match(Condition):
    """A comparison of positions, shown as one of values."""

    __slots__ = ("_written",)

    def __init__(
        self, left: Expr, relation: str, right: Expr, choice: Choice, other: str, shown: str = ""
    ) -> None:
        super().__init__(left, relation, right)
        self._written = f"{choice} {shown or relation} {other}"

    def _text(self, depth: int) -> str:
        return self._written

    def _latex(self, depth: int) -> str:
        return latex.as_text(self._written)


def _is_comparable(other: Any) -> bool:
    """Whether it is a choice, or values that are known."""
    is_data = isinstance(other, str | numbers.Number | Sequence) or hasattr(other, "shape")
    return isinstance(other, Choice) or (is_data and symbolic_items(other) is None)


def _positions(item: Any, union: Choices) -> Expr:
    if not isinstance(item, Choice):
        places = union.positions(item, "the choices").astype(float)
        return Constant(places, shape_of(item)) if places.ndim else as_expr(places)
    if item._choices == union[: len(item._choices)]:
        return item._position
    return by_position(union.positions(list(item._choices), str(item)), item._position)


def _checked(name: Hashable, values: Any) -> Choices:
    what = f"the values of {name!r}"
    if isinstance(values, set | frozenset):
        raise QdslError(f"{what} are a set, which has no order: pass sorted(values)")
    if (
        isinstance(values, str | bytes | Expr)
        or not isinstance(values, Iterable)
        or not (given := list(values))
    ):
        raise QdslError(f"{what} must be a list of one or more numbers or strings, not {values!r:.80}")
    found: dict[str | float, None] = {}
    for each in given:
        if not isinstance(each, _VALUES):
            raise QdslError(f"{what} must be numbers or strings, not {each!r:.80}")
        plain: Any = each
        is_whole = isinstance(each, numbers.Integral | np.bool_)
        value = (
            str(each) if isinstance(each, str) else int(plain) if is_whole else float(decimals_of(each, what))
        )
        if value in found:
            raise QdslError(f"{what} have {quoted(value)} twice")
        found[value] = None
    return Choices(found)

"""Conditions made of others.

Each is still one comparison of numbers: "any" is a count of at least 1, over its operands' indicators. It
also knows the simpler conditions that a ``Const`` can ask for in its place, which need fewer indicators.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Self

import numpy as np

from qdsl.ir.arrays import Array, Shape, offsets, positions, ranges
from qdsl.language import text
from qdsl.language.alignment import met
from qdsl.language.atoms.indicator import indicator
from qdsl.language.conditions import Condition, Conjunct
from qdsl.language.expression import Expr, as_expr
from qdsl.language.literals import Literal
from qdsl.language.operations import Join, picked

_OPPOSITES = {"==": "!=", "!=": "==", "<=": ">", ">": "<=", ">=": "<", "<": ">="}
_MAX_DEPTH = 12  # deeper logic is left to its indicators, which keeps recursion and growth in check


class Formula(Condition):
    """``written`` has ``{}`` where each of the things ``shown`` goes."""

    __slots__ = ("_shown", "_written")

    def shown_as(self, written: str, *shown: Condition | Expr) -> Self:
        self._written, self._shown = written, shown
        return self

    def _text(self, depth: int) -> str:
        written, *pieces = self._written.split("{}")
        for operand, piece in zip(self._shown, pieces, strict=False):
            inner = operand._text(depth - 1) if depth > 0 else text.CUT
            is_enclosed = written.endswith(("(", "[", ", ")) and piece.startswith((")", "]", ","))
            written += (inner if is_enclosed else text.bracketed(inner)) + piece
        return written

    def _latex(self, depth: int) -> str:
        return Expr._latex(self, depth)  # type: ignore[arg-type]

    def _conjuncts(self) -> list[Conjunct]:
        return conjuncts(self, True, _MAX_DEPTH)

    def _count(self, wanted: bool) -> Expr:
        """Whole numbers that are positive where its truth is ``wanted``, and 0 elsewhere."""
        return _truth(self, wanted)

    def _split(self, wanted: bool, depth: int) -> list[Conjunct] | None:
        """Simpler conditions that all hold just where its truth is ``wanted``, if there are any."""
        return None

    def _opposite(self) -> Condition:
        return Condition(self._left, _OPPOSITES[self._relation], self._right)


class Not(Formula):
    __slots__ = ("operand",)

    def __init__(self, operand: Condition) -> None:
        opposite = _opposite(operand)
        super().__init__(opposite._left, opposite._relation, opposite._right)
        self.operand = operand
        self.shown_as("~{}", operand)

    def _count(self, wanted: bool) -> Expr:
        return count(self.operand, not wanted)

    def _split(self, wanted: bool, depth: int) -> list[Conjunct]:
        return conjuncts(self.operand, not wanted, depth)

    def _opposite(self) -> Condition:
        return self.operand


class Taken(Formula):
    """The elements of a condition at some flat positions."""

    __slots__ = ("operand", "places")

    def __init__(self, operand: Condition, places: Array, shape: Shape | None = None) -> None:
        self.operand, self.places = operand, places
        super().__init__(picked(operand._left - operand._right, places, shape), operand._relation, as_expr(0))
        self.shown_as("{}", operand)

    def _count(self, wanted: bool) -> Expr:
        return picked(count(self.operand, wanted), self.places, self.shape)

    def _split(self, wanted: bool, depth: int) -> list[Conjunct]:
        found, index = [], self.places.ravel()
        for part, element in conjuncts(self.operand, wanted, depth):
            counts = np.bincount(element.ravel(), minlength=math.prod(self.operand.shape))
            source = np.argsort(element, None, "stable")[ranges(offsets(counts)[index], counts[index])]
            found.append(Conjunct(Taken(part, source), np.repeat(np.arange(len(index)), counts[index])))
        return found


class Stacked(Formula):
    """Conditions in one array. ``places`` counts through the elements of each operand in turn."""

    __slots__ = ("operands", "places", "starts")

    def __init__(self, operands: Sequence[Condition], places: Array, shape: Shape) -> None:
        self.operands, self.places = operands, places
        self.starts = offsets(np.array([each.size for each in operands]))
        super().__init__(picked(Join(list(map(truth, operands))), places, shape), "==", as_expr(1))

    def __len__(self) -> int:
        return self.shape[0]

    def _moved(self, move: Callable[[Any], Any], written: str, shape: Shape | None = None) -> Condition:
        """The very operand, if that is what is picked."""
        with suppress(IndexError, ValueError):
            places = np.asarray(move(self.places))
            at = int(np.searchsorted(self.starts, places.flat[0], side="right")) - 1
            own = self.operands[at]
            if (
                shape is None
                and type(own.shape) is tuple
                and np.array_equal(places, positions(own.shape) + self.starts[at])
            ):
                return own
        return super()._moved(move, written, shape)

    def _count(self, wanted: bool) -> Expr:
        return picked(Join([count(each, wanted) for each in self.operands]), self.places, self.shape)

    def _split(self, wanted: bool, depth: int) -> list[Conjunct] | None:
        if self.places.size != self.starts[-1]:  # an operand was spread over the labels of another
            return None
        owner = np.argsort(self.places, axis=None)
        return [
            Conjunct(part, np.asarray(owner[start + element]))
            for operand, start in zip(self.operands, self.starts, strict=False)
            for part, element in conjuncts(operand, wanted, depth)
        ]


class Junction(Formula):
    """ "Any" if one true operand is ``decisive``, and "all" if one false one is. It counts those."""

    __slots__ = ("decisive",)

    def __init__(self, decisive: bool, total: Expr) -> None:
        super().__init__(total, ">=" if decisive else "<=", as_expr(int(decisive)))
        self.decisive = decisive

    def _count(self, wanted: bool) -> Expr:
        return self._left if wanted == self.decisive else _truth(self, wanted)


class Joined(Junction):
    """Of operands that broadcast together. A chain such as a | b | c is one junction."""

    __slots__ = ("operands",)

    def __init__(self, decisive: bool, left: Condition, right: Condition) -> None:
        left, right = met(left, right)
        super().__init__(decisive, count(left, decisive) + count(right, decisive))
        self.operands: tuple[Condition, ...] = self._flat(left) + self._flat(right)
        self.shown_as(*chain(" | " if decisive else " & ", self.operands))

    def _flat(self, operand: Condition) -> tuple[Condition, ...]:
        return (
            operand.operands if type(operand) is Joined and operand.decisive == self.decisive else (operand,)
        )

    def _split(self, wanted: bool, depth: int) -> list[Conjunct] | None:
        operands = [broadcast_to(each, self.shape) for each in self.operands]
        if wanted != self.decisive:
            return [part for each in operands for part in conjuncts(each, wanted, depth)]
        # a | (b & c) is (a | b) & (a | c). With two such operands the clauses would multiply.
        long = [k for k, each in enumerate(self.operands) if _is_conjunction(each, wanted)]
        if len(long) != 1:
            return None
        parts = conjuncts(operands.pop(long[0]), wanted, depth)
        excuses: Expr = sum((count(each, wanted) for each in operands), as_expr(0))
        return [
            Conjunct(count(part, True) + picked(excuses, element) >= 1, element) for part, element in parts
        ]


class Along(Junction):
    """Of the elements along some axes."""

    __slots__ = ("axes", "operand")

    def __init__(
        self, decisive: bool, operand: Condition, axes: tuple[int, ...], keepdims: bool = False
    ) -> None:
        super().__init__(decisive, count(operand, decisive).sum(axes, keepdims=keepdims))
        self.operand, self.axes = operand, axes

    def _split(self, wanted: bool, depth: int) -> list[Conjunct] | None:
        if wanted == self.decisive:
            return None
        shape = self.operand.shape
        kept = tuple(1 if axis in self.axes else length for axis, length in enumerate(shape))
        owner = np.broadcast_to(positions(kept), shape).ravel()
        return [Conjunct(part, owner[element]) for part, element in conjuncts(self.operand, wanted, depth)]


class Parity(Formula):
    """Whether the number of true operands is ``odd``, or even."""

    __slots__ = ("odd", "truths")

    def __init__(self, truths: tuple[Expr, ...], odd: bool) -> None:
        self.truths, self.odd = truths, odd
        if len(truths) > 2:
            super().__init__(sum(truths[1:], truths[0]) % 2, "==", as_expr(int(odd)))
        else:
            super().__init__(truths[0], "==", 1 - truths[1] if odd else truths[1])

    @classmethod
    def of(cls, left: Condition, right: Condition, odd: bool) -> Self:
        truths: tuple[Expr, ...] = ()
        for operand in met(left, right):
            if isinstance(operand, Parity):
                truths, odd = truths + operand.truths, odd == operand.odd
            else:
                truths += (truth(operand),)
        return cls(truths, odd)

    def _opposite(self) -> Condition:
        return Parity(self.truths, not self.odd)


def truth(condition: Condition) -> Expr:
    """1 where it holds, and 0 elsewhere."""
    return _truth(condition, True)


def _truth(condition: Condition, wanted: bool) -> Expr:
    while isinstance(condition, Not):
        condition, wanted = condition.operand, not wanted
    holds = condition._left if isinstance(condition, Literal | Stacked) else indicator(condition)
    return holds if wanted else 1 - holds


def count(condition: Condition, wanted: bool) -> Expr:
    return condition._count(wanted) if isinstance(condition, Formula) else _truth(condition, wanted)


def conjuncts(condition: Condition, wanted: bool, depth: int) -> list[Conjunct]:
    found = condition._split(wanted, depth - 1) if depth and isinstance(condition, Formula) else None
    if found is None:
        return [Conjunct(condition if wanted else Not(condition), positions(condition.shape))]
    return found


def broadcast_to(condition: Condition, shape: tuple[int, ...]) -> Condition:
    if condition.shape == shape:
        return condition
    return Taken(condition, np.broadcast_to(positions(condition.shape), shape))


def chain(operator: str, operands: Sequence[Condition | Expr]) -> tuple[str, *tuple[Condition | Expr, ...]]:
    """One more than is shown is kept, which tells a longer chain that this one was cut short."""
    shown = ["{}"] * min(len(operands), text.MAX_TERMS) + [text.CUT] * (len(operands) > text.MAX_TERMS)
    return operator.join(shown), *operands[: text.MAX_TERMS + 1]


def _opposite(condition: Condition) -> Condition:
    if isinstance(condition, Literal):
        return Condition(condition._left, "==", as_expr(0))
    return condition._opposite() if isinstance(condition, Formula) else Formula._opposite(condition)  # type: ignore[arg-type]


def _is_conjunction(condition: Condition, wanted: bool) -> bool:
    while isinstance(condition, Not | Taken):
        condition, wanted = condition.operand, wanted != isinstance(condition, Not)
    return isinstance(condition, Junction) and condition.decisive != wanted

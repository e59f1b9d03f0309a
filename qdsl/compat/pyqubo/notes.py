"""What a PyQUBO expression carries beside its value: labelled parts, and penalties that no factor scales.

Arithmetic joins two expressions' notes in a tuple, and only compiling reads them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.language import graph
from qdsl.language.constraints import Const
from qdsl.language.expression import Expr, Sum
from qdsl.language.operations import Take

Predicate: TypeAlias = Callable[[float], object]


@dataclass(frozen=True, eq=False, slots=True)
class Part:
    """A ``SubH``, or with a condition a ``Constraint``."""

    label: str
    expr: Expr
    condition: Predicate | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Penalty:
    expr: Expr


@dataclass(frozen=True, eq=False, slots=True)
class Native:
    """An operand written with qdsl itself, which may hold a ``Const`` or a ``Carrier``."""

    expr: Expr


Note: TypeAlias = Part | Penalty | Native
Notes: TypeAlias = "Note | tuple[Notes, ...] | None"


class Carrier(Take):
    """Its operand unchanged, keeping the labelled parts of an expression that is inside a qdsl atom."""

    __slots__ = ("parts",)

    def __init__(self, operand: Expr, parts: list[Part]) -> None:
        super().__init__(operand, np.zeros((), dtype=np.int64), "{}")
        self.parts = parts

    def _compute(self, values: list[Array]) -> Any:
        return values[0]


def is_zero(value: float) -> bool:
    return value == 0


def _distinct(notes: Notes) -> list[Note]:
    """From left to right, visiting a shared tuple once."""
    found, seen, stack = [], set(), [notes]
    while stack:
        if (node := stack.pop()) is not None and (key := id(node)) not in seen:
            seen.add(key)
            if isinstance(node, tuple):
                stack += node[::-1]
            else:
                found.append(node)
    return found


def _paths(notes: Notes) -> dict[int, int]:
    """How many lead to each note, by its id."""
    order: list[tuple[Notes, ...]] = []
    seen, stack = set(), [(notes, False)]
    while stack:
        node, finished = stack.pop()
        if isinstance(node, tuple) and finished:
            order.append(node)
        elif isinstance(node, tuple) and id(node) not in seen:
            seen.add(id(node))
            stack += [(node, True), *((child, False) for child in node)]
    counts = {id(notes): 1}
    for node in reversed(order):
        for child in node:
            counts[id(child)] = counts.get(id(child), 0) + counts[id(node)]
    return counts


def gather(notes: Notes) -> tuple[list[Part], list[Expr]]:
    """The labelled parts, and the penalties. As in PyQUBO, a penalty counts once for each use."""
    parts: dict[Part, None] = {}
    penalties = []
    seen: set[Expr] = set()
    paths: dict[int, int] = {}
    for note in _distinct(notes):
        if isinstance(note, Part):
            parts[note] = None
        elif isinstance(note, Penalty):
            paths = paths or _paths(notes)
            penalties.append(note.expr if (count := paths[id(note)]) == 1 else count * note.expr)
        elif note.expr not in seen:
            nodes = graph.postorder(note.expr, skip=seen)
            seen.update(nodes)
            for node in nodes:
                if isinstance(node, Carrier):
                    parts |= dict.fromkeys(node.parts)
                elif isinstance(node, Const):
                    parts[Part(node._name({}), node, is_zero)] = None
    return list(parts), penalties


def total(terms: list[Expr]) -> Expr:
    """A sum in which each term stays a node of its own."""
    return terms[0] if len(terms) == 1 else Sum.of([1.0] * len(terms), [(term,) for term in terms])

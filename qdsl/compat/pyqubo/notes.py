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


def _occurrences(notes: Notes) -> list[tuple[Note, int]]:
    """Each note with the number of paths to it, visiting a shared tuple once."""
    order: list[Notes] = []
    seen, stack = set(), [(notes, False)]
    while stack:
        node, finished = stack.pop()
        if finished:
            order.append(node)
        elif node is not None and id(node) not in seen:
            seen.add(id(node))
            stack.append((node, True))
            if isinstance(node, tuple):
                stack += [(child, False) for child in reversed(node)]
    counts = {id(notes): 1}
    for node in reversed(order):
        for child in node if isinstance(node, tuple) else ():
            counts[id(child)] = counts.get(id(child), 0) + counts[id(node)]
    return [(node, counts[id(node)]) for node in order if isinstance(node, Note)]


def gather(notes: Notes) -> tuple[list[Part], list[Expr]]:
    """The labelled parts, and the penalties. As in PyQUBO, a penalty counts once for each use."""
    parts: dict[Part, None] = {}
    penalties = []
    seen: set[Expr] = set()
    for note, count in _occurrences(notes):
        if isinstance(note, Part):
            parts[note] = None
        elif isinstance(note, Penalty):
            penalties.append(note.expr if count == 1 else count * note.expr)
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
    return terms[0] if len(terms) == 1 else Sum([1.0] * len(terms), [(term,) for term in terms], (), False)

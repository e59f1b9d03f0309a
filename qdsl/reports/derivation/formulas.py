"""Formulas with indices. The same tree is printed as text, printed as LaTeX, and evaluated by sympy."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from qdsl.ir.arrays import Array


class Name(NamedTuple):
    """In plain text, and in LaTeX as a base with scripts."""

    text: str
    base: str
    sub: str = ""
    sup: str = ""


@dataclass(frozen=True)
class Axis:
    length: int
    labels: tuple[str, ...] = ()
    of_bits: bool = False


@dataclass(eq=False)
class Named:
    """It takes a name when it is first printed, so that a formula that is discarded uses up no letter."""

    naming: Callable[[], Name]

    @cached_property
    def name(self) -> Name:
        return self.naming()


@dataclass(eq=False)
class Index(Named):
    """It runs over the same places of one axis, wherever it stands."""

    axis: Axis
    values: Array
    order: int


@dataclass(eq=False)
class Family(Named):
    """An array of unknowns. Those of the program are ``ids``, each at its row of ``coords``."""

    axes: tuple[Axis, ...] = ()
    meaning: Callable[[], list[Any]] = list  # what to say where it is first used
    ids: Array = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    coords: Array = field(default_factory=lambda: np.zeros((0, 0), dtype=np.int64))
    bits_of: Family | None = None
    spins_of: Family | None = None

    def id_at(self, place: tuple[int, ...]) -> int:
        return int(self.ids[(self.coords == place).all(axis=1)][0])


@dataclass(eq=False)
class Data(Named):
    """Known numbers: a whole array, or ``values`` at ``coords`` and 0 elsewhere."""

    axes: tuple[Axis, ...]
    values: Array
    coords: Array | None = None
    points_into: Axis | None = None  # if its values are subscripts
    is_set: bool = False
    is_sparse: bool = False  # whether a sum runs over its zeros
    is_doubling: bool = False  # 1, 2, 4, …, which needs no name

    @cached_property
    def _entries(self) -> dict[tuple[int, ...], float]:
        assert self.coords is not None
        return dict(zip(map(tuple, self.coords.tolist()), self.values.tolist(), strict=True))

    def at(self, place: tuple[int, ...]) -> float:
        return float(self.values[place] if self.coords is None else self._entries.get(place, 0.0))


class Subscript(NamedTuple):
    base: Index | Ref | None
    offset: int = 0


@dataclass(frozen=True)
class Ref:
    array: Family | Data
    subscripts: tuple[Subscript, ...] = ()

    @property
    def place(self) -> tuple[int, ...] | None:
        """Of the one element that it names, if it has no index."""
        is_fixed = all(each.base is None for each in self.subscripts)
        return tuple(each.offset for each in self.subscripts) if is_fixed else None


@dataclass(frozen=True)
class Add:
    terms: tuple[Node, ...]


@dataclass(frozen=True)
class Mul:
    coef: float
    factors: tuple[Node, ...]


@dataclass(frozen=True)
class Square:
    base: Node


@dataclass(frozen=True)
class Sum:
    indices: tuple[Index, ...]
    body: Node
    within: Data | None = None


@dataclass(frozen=True)
class Call:
    function: str
    args: tuple[Node, ...]


@dataclass(frozen=True)
class Rest:
    """Terms that are too many to print, and are worked out only for sympy."""

    count: int
    terms: Callable[[], Node]


Node: TypeAlias = float | Ref | Add | Mul | Square | Sum | Call | Rest


def split(node: Node) -> tuple[float, tuple[Node, ...]]:
    """A number, and the other factors."""
    if isinstance(node, Mul):
        return node.coef, node.factors
    return (node, ()) if isinstance(node, float) else (1.0, (node,))


def mul(*nodes: Node) -> Node:
    parts = [split(each) for each in nodes]
    coef = float(math.prod(number for number, _ in parts))
    factors = sorted((each for _, rest in parts for each in rest), key=_factor_order)
    if not coef or not factors:
        return coef
    if len(factors) == 2 and factors[0] == factors[1]:
        factors = [Square(factors[0])]
    return factors[0] if coef == 1 and len(factors) == 1 else Mul(coef, tuple(factors))


def _factor_order(node: Node) -> int:
    """Data comes first, since its zeros stand for elements that do not exist."""
    if isinstance(node, Ref):
        return int(not isinstance(node.array, Data))
    return 3 if isinstance(node, Sum) else 2


def add(*nodes: Node) -> Node:
    """Flat, with like terms added and the constant last."""
    total: dict[tuple[Node, ...], float] = {}
    for node in nodes:
        coef, factors = split(node)
        inner = factors[0].terms if len(factors) == 1 and isinstance(factors[0], Add) else None
        for number, rest in map(split, inner) if inner else [(1.0, factors)]:
            total[rest] = total.get(rest, 0.0) + coef * number
    total[()] = total.pop((), 0.0)
    terms = tuple(mul(coef, *factors) for factors, coef in total.items() if coef)
    return Add(terms) if len(terms) > 1 else terms[0] if terms else 0.0


def square(base: Node) -> Node:
    coef, factors = split(base)
    return mul(coef**2, Square(mul(*factors))) if factors else coef**2


def summed(indices: tuple[Index, ...], body: Node, within: Data | None = None) -> Node:
    coef, factors = split(body)
    if not indices or not coef:
        return body
    if not factors:
        return coef * (len(within.values) if within else math.prod(len(each.values) for each in indices))
    if len(factors) == 1 and isinstance(inner := factors[0], Add) and isinstance(inner.terms[-1], float):
        parts = add(*inner.terms[:-1]), inner.terms[-1]
        return add(*(summed(indices, mul(coef, each), within) for each in parts))
    if len(factors) == 1 and isinstance(inner := factors[0], Sum) and not (within or inner.within):
        return mul(coef, Sum(indices + inner.indices, inner.body))
    return mul(coef, Sum(indices, mul(*factors), within))


def rewritten(node: Node, change: Callable[[Ref], Node]) -> Node:
    """With ``change`` applied to each reference."""
    match node:
        case Ref():
            return change(node)
        case Add(terms):
            return add(*(rewritten(each, change) for each in terms))
        case Mul(coef, factors):
            return mul(coef, *(rewritten(each, change) for each in factors))
        case Square(base):
            return square(rewritten(base, change))
        case Sum(indices, body, within):
            return summed(indices, rewritten(body, change), within)
        case Call(function, args):
            return Call(function, tuple(rewritten(each, change) for each in args))
        case Rest(count, terms):
            return Rest(count, lambda: rewritten(terms(), change))
    return node


def reindexed(node: Node, new: Mapping[Index, Subscript]) -> Node:
    def moved(subscript: Subscript) -> Subscript:
        base, offset = subscript
        if isinstance(base, Ref):
            return Subscript(replace(base, subscripts=tuple(map(moved, base.subscripts))), offset)
        return new[base]._replace(offset=new[base].offset + offset) if base and base in new else subscript

    return rewritten(node, lambda ref: replace(ref, subscripts=tuple(map(moved, ref.subscripts))))


def references(node: Node) -> Iterator[Ref]:
    found: list[Ref] = []

    def note(ref: Ref) -> Ref:
        found.append(ref)
        found.extend(each.base for each in ref.subscripts if isinstance(each.base, Ref))
        return ref

    rewritten(node, note)
    return iter(found)


def tables(node: Node) -> list[Data]:
    return [ref.array for ref in references(node) if isinstance(ref.array, Data)]

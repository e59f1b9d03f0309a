"""PyQUBO's arithmetic, around a qdsl expression."""

from __future__ import annotations

import hashlib
import math
import numbers
import operator
from typing import Any, SupportsFloat, TypeAlias

import numpy as np

from qdsl.compat.pyqubo.errors import Refused, WrongType
from qdsl.compat.pyqubo.model import Model
from qdsl.compat.pyqubo.notes import Carrier, Native, Notes, Penalty, gather, total
from qdsl.errors import QdslError
from qdsl.language import graph
from qdsl.language.expression import Expr, as_expr

Scalar: TypeAlias = "Base | Expr | SupportsFloat"

_SUM, _PRODUCT = 1, 2

_new = object.__new__


class Base:
    """Any expression. ``==`` says whether two were written alike, and builds no condition.

    >>> from qdsl.compat.pyqubo import Binary
    >>> a, b = Binary("a"), Binary("b")
    >>> a + b == a + b, a + b == b + a
    (True, False)
    """

    # ``_key`` is a hash of how it was written, which qdsl's flat sums do not remember.
    __slots__ = ("__weakref__", "_expr", "_key", "_notes")

    _expr: Expr
    _key: int
    _notes: Notes

    def __init__(self) -> None:
        raise TypeError(f"{type(self).__name__} has no constructor: subclass UserDefinedExpress")

    def _set(self, expr: Expr, key: int, notes: Notes = None) -> None:
        self._expr, self._key, self._notes = expr, key, notes

    @graph.collection_paused()
    def compile(self, strength: Scalar | None = None) -> Model:
        """The QUBO. ``strength`` weighs the bits that stand for products; left out, a safe one is derived.

        >>> from qdsl.compat.pyqubo import Binary
        >>> (100 * Binary("a") * Binary("b") * Binary("c")).compile().to_qubo()[0]["a", "b"]
        101.0
        """
        parts, penalties = gather(self._notes)
        weight = None if strength is None else expression(strength, "strength")._expr
        return Model(total([self._expr, *penalties]), parts, weight)

    def _hamiltonian(self) -> Expr:
        return total([self._expr, *gather(self._notes)[1]])

    def _unwrapped(self) -> Expr:
        """For qdsl's own atoms, which have nowhere to put a penalty."""
        parts, penalties = gather(self._notes)
        if penalties:
            raise QdslError(
                f"{self!r} carries a penalty, which a qdsl atom would drop: import ReLU and Abs from "
                "qdsl.compat.pyqubo"
            )
        return Carrier(self._expr, parts) if parts else self._expr

    def __getstate__(self) -> Any:
        parts, penalties = gather(self._notes)  # flat, since pickle recurses
        slots = {"_expr": self._expr, "_key": self._key, "_notes": (*parts, *map(Penalty, penalties)) or None}
        return getattr(self, "__dict__", None) or None, slots

    def __repr__(self) -> str:
        return repr(self._expr)

    def __hash__(self) -> int:
        return self._key

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Base):
            return self._key == other._key
        if isinstance(other, numbers.Number):  # False would pass for a constraint that always holds
            raise TypeError(f"== compares expressions here; for a constraint, square {self!r} - {other!r}")
        return NotImplemented

    def __add__(self, other: Scalar) -> Base:
        if not isinstance(other, Base):
            if isinstance(other, (float, int)):
                return self._shifted(float(other))
            return NotImplemented if (right := _operand(other)) is None else self + right
        new, mine, theirs = _new(Add), self._notes, other._notes
        new._expr, new._key = self._expr + other._expr, hash((_SUM, self._key, other._key))
        new._notes = mine if theirs is None else theirs if mine is None else (mine, theirs)
        return new

    def _shifted(self, value: float) -> Base:
        new = _new(Add)
        new._expr, new._notes = self._expr + value, self._notes
        new._key = hash((_SUM, self._key, _number_key(value)))
        return new

    def __mul__(self, other: Scalar) -> Base:
        if not isinstance(other, Base):
            return self._scaled(other, on_left=False)
        new, mine, theirs = _new(Base), self._notes, other._notes
        new._expr, new._key = self._expr * other._expr, hash((_PRODUCT, self._key, other._key))
        new._notes = mine if theirs is None else theirs if mine is None else (mine, theirs)
        return new

    def _scaled(self, other: Scalar, on_left: bool = True) -> Base:
        if not isinstance(other, (float, int)):
            if (factor := _operand(other)) is None:
                return NotImplemented  # type: ignore[no-any-return]
            return factor * self if on_left else self * factor
        new, value = _new(Base), float(other)
        key = _number_key(value)
        new._key = hash((_PRODUCT, key, self._key) if on_left else (_PRODUCT, self._key, key))
        new._expr, new._notes = self._expr.__rmul__(value), self._notes
        return new

    __rmul__ = _scaled

    def __radd__(self, other: Scalar) -> Base:
        return NotImplemented if (left := _operand(other)) is None else left + self

    def __neg__(self) -> Base:
        return self._scaled(-1.0)

    def __sub__(self, other: Scalar) -> Base:
        if not isinstance(other, Base) and isinstance(other, (int, float, numbers.Real)):
            return self._shifted(-float(other))
        return NotImplemented if (right := _operand(other)) is None else self + -right

    def __rsub__(self, other: Scalar) -> Base:
        return NotImplemented if (left := _operand(other)) is None else left - self

    def __truediv__(self, other: Scalar) -> Base:
        if not isinstance(other, numbers.Real):
            return NotImplemented
        if not other:
            raise Refused(f"{self!r} is divided by zero")
        return self * (1 / float(other))

    def __pow__(self, exponent: int) -> Base:
        if not (is_whole := isinstance(exponent, (int, numbers.Integral))) or exponent < 1:
            kind = Refused if is_whole else WrongType
            raise kind(f"the power {exponent!r} of {self!r} is not a whole number of at least 1")
        power, key = operator.index(exponent), self._key
        for _ in range(power - 1):
            key = hash((_PRODUCT, key, self._key))
        return made(self._expr**power, key, None if self._notes is None else (self._notes,) * power)


class Add(Base):
    """The class of a sum.

    >>> isinstance(Num(1) + Num(2), Add)
    True
    """

    __slots__ = ()


class Num(Base):
    """A number as an expression.

    >>> Num(2).compile().to_qubo()
    ({}, 2.0)
    """

    __slots__ = ()

    def __init__(self, value: float) -> None:
        if isinstance(value, str):
            raise TypeError(f"Num needs a number, not {value!r}")
        self._set(as_expr(float(value)), _number_key(float(value)))


def _number_key(value: float) -> int:
    return hash((value, 2 * math.frexp(value)[1]))  # Python hashes −1 and −2 alike


def text_key(*words: object) -> int:
    """The same in every process, unlike a string's own hash."""
    return hash(int.from_bytes(hashlib.blake2b(ascii(words).encode(), digest_size=8).digest()))


def made(expr: Expr, key: int, notes: Notes) -> Base:
    new = _new(Base)
    new._expr, new._key, new._notes = expr, key, notes
    return new


def _operand(value: object) -> Base | None:
    if isinstance(value, Base):
        return value
    if isinstance(value, (float, int, numbers.Real, np.bool_)):
        return Num(float(value))
    if isinstance(value, Expr) and not value.shape:
        return made(value, text_key(graph.digest(value, {})), Native(value))
    if type(value) is np.ndarray and not value.ndim:
        return _operand(value.item())
    return None


def expression(value: object, what: str) -> Base:
    if (found := _operand(value)) is None:
        raise TypeError(f"{what} must be one expression or number, not {value!r:.80}")
    return found

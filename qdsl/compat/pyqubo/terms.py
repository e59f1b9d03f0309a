"""Variables, placeholders, and the expressions that give another a label or a penalty."""

from __future__ import annotations

from typing import ClassVar
from weakref import WeakValueDictionary

from qdsl.compat.pyqubo.expression import Base, Scalar, expression, text_key
from qdsl.compat.pyqubo.notes import Part, Penalty, Predicate, is_zero
from qdsl.language import variables
from qdsl.language.expression import Expr

# Scripts often declare a variable at each use, and one shared declaration compiles faster.
_declared: WeakValueDictionary[tuple[type, str], Expr] = WeakValueDictionary()


def checked(label: object) -> str:
    if not isinstance(label, str):
        raise TypeError(f"a label is a string, not {label!r:.80}")
    return str(label)


class _Variable(Base):
    __slots__ = ()
    _kind: ClassVar[type[variables.Binary | variables.Spin]]

    def __init__(self, label: str) -> None:
        kind, label = type(self)._kind, checked(label)
        expr = _declared.get((kind, label))
        if expr is None:
            expr = _declared[kind, label] = kind(label)
        self._set(expr, text_key(kind.__name__, label))

    @classmethod
    def _fresh(cls, label: str) -> Base:
        """An element of an array, which is seldom declared again."""
        new = object.__new__(cls)
        new._expr, new._key, new._notes = cls._kind(label), text_key(cls._kind.__name__, label), None
        return new

    def __repr__(self) -> str:
        return f"{self._kind.__name__}('{self._expr}')"


class Binary(_Variable):
    """A variable that is 0 or 1.

    >>> (2 * Binary("a")).compile().to_qubo()
    ({('a', 'a'): 2.0}, 0.0)
    """

    __slots__ = ()
    _kind = variables.Binary


class Spin(_Variable):
    """A variable that is −1 or 1.

    >>> (Spin("s") * Spin("t")).compile().to_ising()
    ({}, {('s', 't'): 1.0}, 0.0)
    """

    __slots__ = ()
    _kind = variables.Spin


class Placeholder(Base):
    """A number that ``feed_dict`` supplies. Inside ``ReLU`` or ``Abs`` it needs ``lower`` and ``upper``.

    >>> (Placeholder("p") * Binary("a")).compile().to_qubo(feed_dict={"p": -3})
    ({('a', 'a'): -3.0}, 0.0)
    """

    __slots__ = ()

    def __init__(self, label: str, *, lower: float | None = None, upper: float | None = None) -> None:
        self._set(variables.Placeholder(checked(label), (), lower, upper), text_key("Placeholder", label))

    def __repr__(self) -> str:
        return f"Placeholder('{self._expr}')"


class UserDefinedExpress(Base):
    """The base for expressions of your own.

    >>> class Nand(UserDefinedExpress):
    ...     def __init__(self, a, b):
    ...         super().__init__(1 - a * b)
    >>> Nand(Binary("a"), Binary("b")).compile().to_qubo()
    ({('a', 'b'): -1.0}, 1.0)
    """

    def __init__(self, express: Scalar) -> None:
        inner = expression(express, "express")
        self._set(inner._expr, inner._key, inner._notes)


class SubH(Base):
    """A part of H, whose value a decoded sample gives under ``label``.

    >>> (3 * SubH(2 * Binary("a"), "part")).compile().decode_sample({"a": 1}, "BINARY").subh
    {'part': 2.0}
    """

    def __init__(self, hamiltonian: Scalar, label: str) -> None:
        self._label_part(hamiltonian, label, None)

    def _label_part(self, hamiltonian: Scalar, label: str, condition: Predicate | None) -> None:
        inner = expression(hamiltonian, "hamiltonian")
        key = text_key("SubH", condition is None, inner._key, checked(label))
        part = Part(label, inner._expr, condition)
        self._set(inner._expr, key, part if inner._notes is None else (inner._notes, part))


class Constraint(SubH):
    """A penalty, which holds where ``condition(value)`` is true: by default, where it is exactly 0.

    >>> a, b = Binary("a"), Binary("b")
    >>> Constraint(a * b, "apart").compile().decode_sample({"a": 1, "b": 1}, "BINARY").constraints()
    {'apart': (False, 1.0)}
    """

    def __init__(self, hamiltonian: Scalar, label: str, condition: Predicate = is_zero) -> None:
        if not callable(condition):
            raise TypeError(
                f"the condition of {label!r} must be a function of its value, not {condition!r:.80}"
            )
        self._label_part(hamiltonian, label, condition)


class WithPenalty(Base):
    """``express``, which adds ``penalty`` to H each time that it is used, whatever multiplies it.

    >>> (3 * WithPenalty(Binary("a"), Binary("b"), "w")).compile().to_qubo()
    ({('a', 'a'): 3.0, ('b', 'b'): 1.0}, 0.0)
    """

    def __init__(self, express: Scalar, penalty: Scalar, label: str) -> None:
        value, cost = expression(express, "express"), expression(penalty, "penalty")
        self.express, self.penalty = value, cost
        key = text_key("WithPenalty", value._key, cost._key, checked(label))
        self._set(value._expr, key, (value._notes, cost._notes, Penalty(cost._expr)))

"""Logic gates on bits, as values and as penalties."""

from __future__ import annotations

from qdsl.compat.pyqubo.expression import Base
from qdsl.compat.pyqubo.terms import Binary, SubH, UserDefinedExpress


class Not(UserDefinedExpress):
    """1 where the bit is 0.

    >>> Not(Binary("a")).compile().energy({"a": 0}, "BINARY")
    1.0
    """

    def __init__(self, bit: Base) -> None:
        super().__init__(1 - bit)


class And(UserDefinedExpress):
    """1 where both bits are 1.

    >>> And(Binary("a"), Binary("b")).compile().energy({"a": 1, "b": 0}, "BINARY")
    0.0
    """

    def __init__(self, bit_a: Base, bit_b: Base) -> None:
        super().__init__(bit_a * bit_b)


class Or(UserDefinedExpress):
    """1 where either bit is 1.

    >>> Or(Binary("a"), Binary("b")).compile().energy({"a": 1, "b": 1}, "BINARY")
    1.0
    """

    def __init__(self, bit_a: Base, bit_b: Base) -> None:
        super().__init__(1 - (1 - bit_a) * (1 - bit_b))


class Xor(UserDefinedExpress):
    """1 where the bits differ.

    >>> Xor(Binary("a"), Binary("b")).compile().energy({"a": 1, "b": 1}, "BINARY")
    0.0
    """

    def __init__(self, bit_a: Base, bit_b: Base) -> None:
        super().__init__(bit_a + bit_b - 2 * bit_a * bit_b)


class NotConst(SubH):
    """0 where b is not a, and 1 elsewhere. Like its siblings, it is listed in ``subh``.

    >>> NotConst(Binary("a"), Binary("b"), "not").compile().energy({"a": 1, "b": 1}, "BINARY")
    1.0
    """

    def __init__(self, a: Base, b: Base, label: str) -> None:
        super().__init__(2 * a * b - a - b + 1, label)


class AndConst(SubH):
    """0 where c is a and b, and at least 1 elsewhere.

    >>> AndConst(*map(Binary, "abc"), "and").compile().energy({"a": 1, "b": 1, "c": 0}, "BINARY")
    1.0
    """

    def __init__(self, a: Base, b: Base, c: Base, label: str) -> None:
        super().__init__(a * b - 2 * (a + b) * c + 3 * c, label)


class OrConst(SubH):
    """0 where c is a or b, and at least 1 elsewhere.

    >>> OrConst(*map(Binary, "abc"), "or").compile().energy({"a": 1, "b": 0, "c": 1}, "BINARY")
    0.0
    """

    def __init__(self, a: Base, b: Base, c: Base, label: str) -> None:
        super().__init__(a * b + (a + b) * (1 - 2 * c) + c, label)


class XorConst(SubH):
    """0 where c is a xor b and the new bit ``aux_<label>`` is their carry, and at least 1 elsewhere.

    >>> model = XorConst(*map(Binary, "abc"), "xor").compile()
    >>> model.energy({"a": 1, "b": 1, "c": 0, "aux_xor": 1}, "BINARY")
    0.0
    """

    def __init__(self, a: Base, b: Base, c: Base, label: str) -> None:
        super().__init__((a + b - c - 2 * Binary(f"aux_{label}")) ** 2, label)

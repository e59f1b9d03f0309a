"""Errors of two types: qdsl's own, and the one that a script expects from PyQUBO."""

from qdsl.errors import QdslError


class WrongType(QdslError, TypeError):
    pass


class Refused(QdslError, RuntimeError):
    """PyQUBO's C++ raises this."""


class Unfit(QdslError, AssertionError):
    """PyQUBO's Python checks shapes and ranges with ``assert``."""


class DividedByZero(QdslError, ZeroDivisionError):
    pass


class BadKey(IndexError, TypeError):
    """PyQUBO raises the first for a position out of range, and the second for any other key."""

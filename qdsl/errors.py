"""What qdsl raises and warns, and the guards that every layer shares."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FrameType
from typing import Any

DEFAULT_MAX_TERMS = 200_000_000
DEFAULT_MAX_BYTES = 2**34

_max_terms: ContextVar[int] = ContextVar("max_terms", default=DEFAULT_MAX_TERMS)
_silenced: ContextVar[bool] = ContextVar("silenced", default=False)


class QdslError(ValueError):
    """A model, or an input to it, that qdsl cannot accept.

    >>> from qdsl import Integer
    >>> Integer("n", 3, 1)
    Traceback (most recent call last):
    qdsl.errors.QdslError: the lower bound of 'n' is above its upper bound
    """


class SizeError(QdslError):
    """A model with more terms than ``max_terms`` allows.

    >>> from qdsl import Binary
    >>> (Binary("x", shape=100).sum() ** 2).compile(max_terms=1000)
    Traceback (most recent call last):
    qdsl.errors.SizeError: the QUBO needs about 4,950 terms, ...
    """


class InfeasibleError(QdslError):
    """A proof that no assignment is feasible. The message names conditions that cannot all hold.

    >>> from qdsl import Binary, Const
    >>> x = Binary("x", shape=3)
    >>> H = Const(x.sum() >= 2, "two") + Const(x[0] <= x[1], "order") + Const(x @ [2, 3, 4] <= 4, "cap")
    >>> H.compile().solve("highs")
    Traceback (most recent call last):
    qdsl.errors.InfeasibleError: no assignment is feasible: 'two', 'cap' cannot all hold
    """


# Where Python or NumPy would raise a built-in error, code that catches that one keeps working.


class QdslTypeError(QdslError, TypeError):
    pass


class QdslIndexError(QdslError, IndexError):
    pass


class QdslAttributeError(QdslError, AttributeError):
    pass


class QdslKeyError(QdslError, KeyError):
    __str__ = QdslError.__str__  # KeyError's would quote the message


class QdslWarning(UserWarning):
    """A model that compiles, or a result that stands, but may not be what was meant.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", QdslWarning)  # refuse anything approximate
    """


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause was found."""
    if _silenced.get():
        return
    package = os.path.dirname(__file__) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, QdslWarning, stacklevel=level)


class _Setting(AbstractContextManager[None]):
    def __init__(self, variable: ContextVar[Any], value: object) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *error: object) -> None:
        self._variable.reset(self._token)


def silenced() -> AbstractContextManager[None]:
    """Without qdsl's warnings, in this thread alone: ``warnings.catch_warnings`` would silence them all."""
    return _Setting(_silenced, True)


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ImportError(
            f'this needs {module.partition(".")[0]}: run `pip install ".[{extra}]"` in a clone of '
            f'qubo-dsl, or `pip install "qubo-dsl[{extra}] @ git+<its URL>"`'
        ) from error


def term_limit(max_terms: int) -> AbstractContextManager[None]:
    return _Setting(_max_terms, max_terms)


def too_large(terms: float, what: str) -> SizeError:
    return SizeError(
        f"{what} needs about {int(terms):,} terms, and max_terms is {_max_terms.get():,}: "
        "make the model smaller, or pass a larger max_terms to compile()"
    )


def check_terms(terms: float, what: str) -> None:
    """Refuse a part that is known to have this many couplings, before it is built."""
    if terms > _max_terms.get():
        raise too_large(terms, what)


def check_size(terms: float, what: str) -> None:
    """Refuse a working array before it is allocated.

    It may list each pair in both orders, and terms that later merge, so it gets some headroom.
    """
    if terms > 2 * _max_terms.get() + 1_000_000:
        raise too_large(terms, what)

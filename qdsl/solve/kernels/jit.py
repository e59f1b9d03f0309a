"""Compiling kernels with Numba, and keeping them on disk where that is possible."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, and counting references to their fifty arrays would take most of the time.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Cache(FunctionCache):  # type: ignore[misc]
    """A full disk, or another user's files, cost only the time to compile."""

    def load_overload(self, *args: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*args)

    def save_overload(self, *args: Any) -> None:
        with suppress(OSError):
            super().save_overload(*args)


def kernel(function: Function) -> Function:
    # Numba watches only the kernel's own file. It names the cache's files after the kernel, so this
    # name makes it watch the helpers and constants beside it too.
    sources = sorted(Path(function.__code__.co_filename).parent.glob("*.py"))
    function.__qualname__ += "_" + hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba found no folder that it can write to
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """For kernels to call. Python cannot."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def called(function: Function) -> Function:
    """The same for a long one, which would take seconds to compile into each of its callers."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def spliced(function: Function) -> Function:
    """The same for one with a single caller. It is compiled only as part of that, which saves seconds."""
    return cast(Function, numba.njit(inline="always", no_cpython_wrapper=True, **_OPTIONS)(function))

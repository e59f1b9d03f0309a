"""Naming a linearisation's new variables and rows. Names are made only if they are wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from qdsl.ir.arrays import Array

Names = Callable[[], Iterable[str]]


def suffixed(names: Names, suffix: str) -> Names:
    return lambda: (name + suffix for name in names())


def selected(names: Names, which: Array) -> Names:
    return lambda: map(list(names()).__getitem__, which.tolist())


def numbered(stems: Names, which: Array, suffix: str, place: Array) -> Names:
    return lambda: (
        f"{stem}{suffix}{k}" for stem, k in zip(selected(stems, which)(), place.tolist(), strict=True)
    )

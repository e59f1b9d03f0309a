"""Numbering and naming a linearisation's new variables and rows. Names are made only if they are wanted."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from qdsl.errors import check_size
from qdsl.ir.arrays import Array, ranges

Names = Callable[[], Iterable[str]]


def suffixed(names: Names, suffix: str) -> Names:
    return lambda: (name + suffix for name in names())


def selected(names: Names, which: Array) -> Names:
    return lambda: map(list(names()).__getitem__, which.tolist())


def numbered(stems: Names, which: Array, suffix: str, place: Array) -> Names:
    return lambda: (
        f"{stem}{suffix}{k}" for stem, k in zip(selected(stems, which)(), place.tolist(), strict=True)
    )


def counting(counts: Array) -> tuple[Array, Array]:
    """Each position as often as its count, and beside it 0, 1, 2, …"""
    check_size(counts.sum(dtype=float), "linearising the atoms")
    return np.repeat(np.arange(len(counts)), counts), ranges(0 * counts, counts)

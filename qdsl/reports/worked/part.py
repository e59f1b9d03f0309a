"""What a worked example is made of. Nothing in it is computed until it is asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qdsl.errors import SizeError
from qdsl.ir.arrays import Array
from qdsl.reports.worked.lines import Line

_MAX_VALUES = 10_000_000


@dataclass(frozen=True)
class Formula:
    """A formula in full, in sympy. ``over`` maps each auxiliary to its two ends and its steps."""

    expr: Any
    over: dict[Any, tuple[float, float, int]] = field(default_factory=dict)
    subject_to: Any = None
    maximised: bool = False

    def values(self) -> dict[Any, Array]:
        for symbol, (_, _, steps) in self.over.items():
            if steps > _MAX_VALUES:
                raise SizeError(f"{symbol} takes {steps + 1:,} values, which are too many to list")
        return {
            symbol: np.linspace(start, end, steps + 1) for symbol, (start, end, steps) in self.over.items()
        }


@dataclass(frozen=True)
class Stage:
    """The part after one pass: exactly, and as a note and a few short lines for a reader."""

    formula: Callable[[], Formula]
    shown: Callable[[], tuple[str, list[Line]]]


@dataclass(frozen=True)
class Part:
    label: str
    heading: Callable[[], list[Line]]
    stages: dict[str, Stage]

"""What ``tune`` leaves beside a model's bits: the weights that it chose, and the calls that chose them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qdsl.ir.arrays import Array

if TYPE_CHECKING:
    from qdsl.results.history import Call


@dataclass(frozen=True, eq=False)
class Tuning:
    """``weights`` stand in for the derived ones, by slot. ``chosen`` is a call's number."""

    weights: Array
    calls: tuple[Call, ...] = ()
    chosen: int = 0

"""What a reduction gives: a problem, the maps between its points and the source's, and its claim.

A point has a grid index for each declared symbol, along its last axis.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from typing import Protocol

from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem


class Keeps(IntEnum):
    """Which of the source's points survive, weakest claim first."""

    POINT = 0  # the one that it was made around
    OPTIMUM = 1  # at least one optimum
    FEASIBLE = 2  # every feasible point


class PointMap(Protocol):
    def forward(self, points: Array) -> Array: ...

    def back(self, points: Array) -> Array: ...


@dataclass(frozen=True, eq=False)
class Reduced:
    """Every point maps back to one that is as feasible, and has its objective to within ``error``.

    Float64 cannot tell the smallest terms of the ``unresolved`` conditions from rounding.
    """

    problem: Problem
    keeps: Keeps = Keeps.FEASIBLE
    maps: tuple[PointMap, ...] = ()
    error: float = 0.0
    unresolved: Array | bool = False

    def forward(self, points: Array) -> Array:
        """A point that did not survive goes to one that did."""
        return reduce(lambda points, each: each.forward(points), self.maps, points)

    def back(self, points: Array) -> Array:
        return reduce(lambda points, each: each.back(points), reversed(self.maps), points)

    def then(self, reduction: Reduction) -> Reduced:
        return self.followed_by(reduction(self.problem))

    def followed_by(self, step: Reduced) -> Reduced:
        """A chain keeps what its weakest link does."""
        return Reduced(
            step.problem,
            min(self.keeps, step.keeps),
            self.maps + step.maps,
            self.error + step.error,
            self.unresolved | step.unresolved,
        )


Reduction = Callable[[Problem], Reduced]

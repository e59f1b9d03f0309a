"""How often a read reaches a target, and how long it takes to be nearly sure of one that does."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.problem import Problem
from qdsl.tables import counted
from qdsl.weights.rounding import resolution

_TAIL = 0.025  # at either end of the interval
_MISS = 0.01  # the chance that a run as long as the time to solution fails
_SAME = 1e-9  # of the objective's size: ten printed digits name a value


class Trials(NamedTuple):
    """What a solver knows of the reads behind its samples."""

    seconds: float = math.nan  # for all of them
    obstacle: str = ""  # why the samples are not every one of some independent reads
    suspicion: str = ""  # why they may not be
    order: Array | None = None  # each read's sample, where equal ones were merged


def checked_target(target: Any) -> float:
    if isinstance(target, bool) or not isinstance(target, numbers.Real) or math.isnan(target):
        raise QdslError(f"target is a value of the objective, such as best.objective, not {target!r:.80}")
    return float(target)


def reaching(problem: Problem, objectives: Array, target: float) -> Array:
    """Up to rounding, but never by as much as the objective's own steps."""
    if not math.isfinite(target):
        return np.asarray(objectives <= target)
    size = max(abs(target), *map(abs, problem.objective_bounds(problem.ranges)))
    tolerance = max(min(_SAME * size, resolution(problem)), 2 * math.ulp(target))
    return np.asarray(objectives - target <= tolerance)


@dataclass(frozen=True)
class Success:
    """Of ``num_reads`` independent reads, ``hits`` were feasible with an objective of ``target`` or less.

    ``seconds_per_read`` is NaN for samples that were only decoded.

    >>> from qdsl import Binary
    >>> success = Binary("x").compile().decode([[0], [1], [1], [1]]).success()
    >>> success.hits, success.num_reads, success.target
    (1, 4, 0.0)
    """

    hits: int
    num_reads: int
    target: float
    seconds_per_read: float

    @property
    def probability(self) -> float:
        """The share of the reads that are hits.

        >>> Success(1, 4, 0.0, 0.5).probability
        0.25
        """
        return self.hits / self.num_reads

    @property
    def interval(self) -> tuple[float, float]:
        """Clopper and Pearson's, which holds the true probability at least 95% of the time.

        >>> np.round(Success(0, 100, 0.0, 0.5).interval, 3).tolist()
        [0.0, 0.036]
        """
        from scipy.special import betaincinv

        hits, misses = self.hits, self.num_reads - self.hits
        return (
            float(betaincinv(hits, misses + 1, _TAIL)) if hits else 0.0,
            float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses else 1.0,
        )

    @property
    def reads_to_solution(self) -> float:
        """For a 99% chance of a hit: ln 0.01 / ln(1 − p), and at least 1. It is infinite with no hits.

        >>> round(Success(9, 10, 0.0, 0.5).reads_to_solution, 6)
        2.0
        """
        if not self.hits:
            return math.inf
        return math.log(_MISS) / math.log1p(-self.probability) if self.probability < 1 - _MISS else 1.0

    @property
    def time_to_solution(self) -> float:
        """The seconds that ``reads_to_solution`` take.

        >>> round(Success(9, 10, 0.0, 0.5).time_to_solution, 6)
        1.0
        """
        return self.reads_to_solution * self.seconds_per_read if self.hits else math.inf

    def __repr__(self) -> str:
        low, high = self.interval
        goal = f"reach {self.target:.10g}" if self.target < math.inf else "are feasible"
        text = (
            f"Success: {self.hits:,} of {counted(self.num_reads, 'read')} {goal}, "
            f"p = {self.probability:.3g} (95%: {low:.3g} to {high:.3g})"
        )
        if not self.hits:
            return text
        time = (
            "of unknown length" if math.isnan(self.seconds_per_read) else f"or {self.time_to_solution:.3g} s"
        )
        return f"{text}; 99% takes {self.reads_to_solution:,.1f} reads, {time}"

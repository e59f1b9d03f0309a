"""Which QUBO did best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.tuning.reads import Reads

_HORIZON = 5  # calls, whose best read is what a QUBO is judged by
_RANKS = 64  # of the best reads: many more reads would hardly miss all of these
_TIE = 1e-12  # of an objective


class Outcome(NamedTuple):
    """The reads of one QUBO. ``lowest`` has the objectives of the best feasible ones, in order."""

    lowest: Array
    worst: float  # of any read, feasible or not
    reads: int
    faults: float  # the penalties that a read pays, on average
    calls: int = 1

    @staticmethod
    def of(reads: Reads) -> Outcome:
        values, counts = reads.objectives[reads.feasible], reads.occurrences[reads.feasible]
        order = np.argsort(values)[:_RANKS]
        lowest = values[order].repeat(np.minimum(counts[order], _RANKS))[:_RANKS]
        faults = reads.broken.sum(axis=0) @ reads.shares if len(reads.shares) else np.inf
        return Outcome(lowest, reads.objectives.max(initial=-np.inf), int(reads.occurrences.sum()), faults)

    def joined(self, other: Outcome) -> Outcome:
        lowest, calls = np.sort(np.append(self.lowest, other.lowest))[:_RANKS], self.calls + other.calls
        faults = (self.faults * self.calls + other.faults * other.calls) / calls
        return Outcome(lowest, max(self.worst, other.worst), self.reads + other.reads, faults, calls)

    def expected(self, failure: float) -> float:
        """The best of a few more calls, by the Bayesian bootstrap, which doubts one lucky read."""
        left = self.reads - np.arange(len(self.lowest))
        missed = np.cumprod(left / (left + _HORIZON * self.reads / self.calls))  # the first k, for each k
        return float(self.lowest[0] + missed @ np.diff(self.lowest, append=failure))

    def reaching(self, objective: float) -> float:
        """The share of the reads that are as good."""
        return np.count_nonzero(self.lowest <= objective + _TIE * abs(objective)) / max(self.reads, 1)

    @property
    def median(self) -> float:
        return float(np.median(self.lowest))


def ranked(outcomes: Sequence[Outcome]) -> list[int]:
    """Positions, the best first. Those with nothing feasible come last, by how much they break."""
    failure = max(each.worst for each in outcomes)  # what it counts as to find nothing feasible

    def rank(at: int) -> tuple[bool, float, float]:
        each = outcomes[at]
        if not len(each.lowest):
            return True, each.faults, 0.0
        return False, each.expected(failure), -each.reaching(each.lowest[0])

    return sorted(range(len(outcomes)), key=rank)


def finalists(outcomes: Sequence[Outcome], count: int) -> list[int]:
    """The best few. The first QUBO had one chance where the others had many, so it is in if it came near."""
    order = [at for at in ranked(outcomes) if len(outcomes[at].lowest)]
    if order and outcomes[0].reaching(outcomes[order[0]].median):
        order = list(dict.fromkeys([order[0], 0, *order]))
    return order[:count]


def winner(outcomes: Sequence[Outcome]) -> int:
    """The first QUBO has the better guarantee, so it stays unless another did better."""
    first, best = outcomes[0], outcomes[at := ranked(outcomes)[0]]
    if not len(best.lowest) or not (share := first.reaching(best.lowest[0])):
        return at
    # As good a read, though a rarer one, is enough if the other's reads break more.
    return 0 if share >= best.reaching(best.lowest[0]) or first.faults < best.faults else at

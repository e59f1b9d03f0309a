"""Which call did best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.tuning.reads import Reads

_HORIZON = 10  # times a call's reads
_RANKS = 16  # so many more reads would hardly miss all of these
_TIE = 1e-12  # of an objective


class Outcome(NamedTuple):
    """``lowest`` has the objectives of the best feasible reads, in order. ``faults`` is a mean per read."""

    lowest: Array
    worst: float
    reads: int
    hits: int  # of the best
    faults: float

    @staticmethod
    def of(reads: Reads) -> Outcome:
        order = np.argsort(reads.objectives[reads.feasible])
        values, counts = reads.objectives[reads.feasible][order], reads.occurrences[reads.feasible][order]
        lowest = values[:_RANKS].repeat(np.minimum(counts[:_RANKS], _RANKS))[:_RANKS]
        hits = counts[values <= lowest[0] + _TIE * abs(lowest[0])].sum() if len(lowest) else 0
        faults = reads.broken.sum(axis=0) @ reads.shares if len(reads.shares) else np.inf
        return Outcome(lowest, values.max(initial=-np.inf), int(reads.occurrences.sum()), int(hits), faults)

    def expected(self, failure: float) -> float:
        """The best of more reads, where nothing feasible counts as ``failure``. One lucky read is doubted."""
        left = self.reads - np.arange(len(self.lowest))
        missed = np.cumprod(left / (left + _HORIZON * self.reads))  # the first k, for each k
        return float(self.lowest[0] + missed @ np.diff(self.lowest, append=failure))


def best_of(outcomes: Sequence[Outcome]) -> int:
    """A position. The first stays unless another did better. With nothing feasible, the least broken wins."""
    found = [at for at, each in enumerate(outcomes) if len(each.lowest)]
    if not found:
        return int(np.argmin([each.faults for each in outcomes]))
    failure = max(each.worst for each in outcomes)
    at = min(found, key=lambda at: (outcomes[at].expected(failure), -outcomes[at].hits / outcomes[at].reads))
    first, best = outcomes[0], outcomes[at]
    as_low = found[0] == 0 and first.lowest[0] <= best.lowest[0] + _TIE * abs(best.lowest[0])
    return 0 if as_low and first.hits * best.reads >= best.hits * first.reads else at

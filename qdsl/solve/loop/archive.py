"""The best distinct points that the sampler has returned."""

from __future__ import annotations

from collections import Counter

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.solve.loop.space import Found

_MAX_KEPT = 100
_MAX_VALUES = 10**7  # of all the points together


class Archive:
    def __init__(self, size: int, wanted: int = 1) -> None:
        self.size, self.room = size, max(wanted, min(_MAX_VALUES // size, _MAX_KEPT))
        self.scores: dict[bytes, tuple[int, float]] = {}
        self.counts: Counter[bytes] = Counter()

    @property
    def feasible(self) -> int:
        return sum(not faults for faults, _ in self.scores.values())

    def add(self, found: Found, occurrences: Array) -> None:
        for row in np.lexsort((found.objectives, found.faults))[: self.room]:
            key = (found.points[row] + 0.0).tobytes()  # −0 has other bytes
            self.scores[key] = found.faults[row], found.objectives[row]
            self.counts[key] += int(occurrences[row])
        for key in sorted(self.scores, key=self.scores.__getitem__)[self.room :]:
            del self.scores[key], self.counts[key]

    def kept(self) -> tuple[Array, Array]:
        """The points, and how often each came. Infeasible ones stay only if nothing is feasible."""
        keys = [key for key, (faults, _) in self.scores.items() if not faults] or list(self.scores)
        points = np.frombuffer(b"".join(keys)).reshape(len(keys), self.size)
        return points, np.array([self.counts[key] for key in keys], dtype=np.int64)

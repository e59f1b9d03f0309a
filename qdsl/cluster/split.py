"""Cut a cluster in two with the binary QUBO of Kumar et al."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl import Distance, Placeholder, Spin
from qdsl.cluster.geometry import Points, inertia, largest, means, squared
from qdsl.cluster.reweight import reweight
from qdsl.cluster.solver import Solver
from qdsl.ir.arrays import Array

MAX_SPINS = 1000  # of an inertia split; a larger cluster is sampled
_SHARES = (0.5, 0.2, 0.05)
_DRIFT = 0.15  # the share of a cluster's points that may change before it is cut anew


class Cut(NamedTuple):
    """A 0 or 1 for each member, and by how much that lowers the objective."""

    sides: Array
    gain: float


def _peeled(count: int) -> Array:
    return np.asarray(np.arange(count) == count - 1, dtype=np.int64)


class PairwiseSplitter:
    def __init__(self, distances: Array, solver: Solver) -> None:
        self.distances, self.solver = distances, solver

    def cost(self, members: Array) -> float:
        return float(self.distances[np.ix_(members, members)].sum() / 2)

    def cut(self, members: Array) -> Cut:
        distances, sides = self.distances[np.ix_(members, members)], _peeled(len(members))
        if distances.any():
            s = Spin("s", shape=len(members))
            spins = self.solver.solve(Distance(distances, s, "precomputed", normalize=True).compile(), s)
            if spins is not None and np.ptp(spins):
                sides = (spins != spins[0]).astype(np.int64)
        return Cut(sides, float(sides @ distances @ (1 - sides)))


class InertiaSplitter:
    """Remembers its cuts, since a move changes only a few clusters by much."""

    def __init__(self, points: Points, solver: Solver) -> None:
        self.points, self.solver = points, solver
        self._known: list[tuple[Array, Array]] = []  # members and their sides

    def cost(self, members: Array) -> float:
        return inertia(self.points[members], np.zeros(len(members), dtype=np.int64))

    def cut(self, members: Array) -> Cut:
        points = self.points[members]
        if len(members) == 2 or not np.ptp(points.at, axis=0).any():
            sides = _peeled(len(members))
        elif (recalled := self._recalled(members)) is not None:
            sides = recalled
        else:
            sides = self._annealed(points)
            self._known.append((members, sides))
        return Cut(sides, self.cost(members) - inertia(points, sides))

    def _recalled(self, members: Array) -> Array | None:
        position = np.full(len(self.points), -1)
        position[members] = np.arange(len(members))
        for earlier, sides in reversed(self._known):
            kept = position[earlier] >= 0
            changed = len(earlier) + len(members) - 2 * np.count_nonzero(kept)
            if changed <= _DRIFT * len(members) and np.ptp(sides[kept]):
                points = self.points[members]
                sides = _extended(points, position[earlier[kept]], sides[kept])
                return reweight(points, sides, self.solver, one_hot=False)[0] if changed else sides
        return None

    def _annealed(self, points: Points) -> Array:
        """With W the sums of squared distances, W₁/p + W₂/(1 − p) is the paper's form plus a field."""
        sample = np.sort(self.solver.rng.permutation(len(points))[:MAX_SPINS])
        at, weights = points.at[sample], points.weights[sample]
        distances = squared(at, at) * np.outer(weights, weights)
        distances /= largest(distances)
        s, tilt = Spin("s", shape=len(sample)), Placeholder("tilt")
        model = (Distance(distances, s, "precomputed") + tilt * (distances.sum(axis=1) @ s)).compile()
        # A lone outlier is a share that no QUBO here aims at, and a sample may miss it.
        centre, _ = means(points, np.zeros(len(points), dtype=np.int64))
        farthest = (squared(points.at, centre)[:, 0] * points.weights).argmax()
        starts = [(np.arange(len(points)) == farthest).astype(np.int64)]
        for share in _SHARES:
            if share == _SHARES[0] or share * weights.sum() > weights.min():
                spins = self.solver.solve(model.bind(tilt=1 - 2 * share), s, sweeps=50, num_reads=2)
                if spins is not None and np.ptp(spins):
                    starts.append(_extended(points, sample, (spins != spins[0]).astype(np.int64)))
        best: Array = starts[0]
        least = np.inf
        for start in sorted(starts, key=lambda sides: inertia(points, sides)):
            sides, cost = reweight(points, start, self.solver, one_hot=False, cutoff=least)
            if cost < least:
                best, least = sides, cost
        return best


def _extended(points: Points, known: Array, sides: Array) -> Array:
    """Points that the QUBO did not hold start on the side of the nearer mean."""
    extended: Array = squared(points.at, means(points[known], sides)[0]).argmin(axis=1)
    extended[known] = sides
    return extended

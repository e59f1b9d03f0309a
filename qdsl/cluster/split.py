"""Cut a cluster in two with the binary QUBO of Kumar et al."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl import Distance, Spin
from qdsl.cluster.geometry import Points, inertia, largest, means, squared
from qdsl.cluster.qubo import Qubo
from qdsl.cluster.reweight import reweight
from qdsl.cluster.solver import Solver
from qdsl.ir.arrays import Array

_FEW_SPINS, MAX_SPINS = 80, 200  # of an inertia split, ours or a sampler's; a larger cluster is sampled
_SHARES = (0.5, 0.2, 0.05)
_SWEEPS = 20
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
        """With W the sums of squared distances, W₁/p + W₂/(1 − p) is the paper's form plus a field.

        In bits x it is, but for a factor and a constant, Σ_{i<j} d_ij x_i x_j − p Σ_ij d_ij x_i.
        """
        centre, _ = means(points, np.zeros(len(points), dtype=np.int64))
        spread = squared(centre, points.at)[0] * points.weights
        sample, weights = self._sampled(points.weights, spread)
        cross = squared(points.at[sample], points.at[sample]) * np.outer(weights, weights)
        cross /= largest(cross.sum(axis=1))
        # A lone outlier is a share that no QUBO here aims at.
        starts = [(np.arange(len(points)) == spread.argmax()).astype(np.int64)]
        for share in _SHARES:
            if share == _SHARES[0] or share * weights.sum() > weights.min():
                qubo = Qubo(-2 * share * cross.sum(axis=1, keepdims=True), cross)
                sides = self.solver.options(qubo, sweeps=_SWEEPS, num_reads=2, fresh=True)
                if np.ptp(sides):
                    starts.append(_extended(points, sample, sides ^ sides[0]))
        best: Array = starts[0]
        least = np.inf
        for start in sorted(starts, key=lambda sides: inertia(points, sides)):
            sides, cost = reweight(points, start, self.solver, one_hot=False, cutoff=least)
            if cost < least:
                best, least = sides, cost
        return best

    def _sampled(self, weights: Array, spread: Array) -> tuple[Array, Array]:
        """Some rows, and weights with which they stand for all. Heavy and far points are the likeliest."""
        most = _FEW_SPINS if self.solver.is_ours else MAX_SPINS
        if len(weights) <= most:
            return np.arange(len(weights)), weights
        odds = weights / weights.sum() + spread / (spread.sum() or 1.0)
        keys = odds / (1 - self.solver.rng.random(len(odds)))  # priority sampling
        first_out, *rest = np.argsort(keys)[-most - 1 :]
        rows = np.sort(rest)
        return rows, weights[rows] * np.maximum(1.0, keys[first_out] / odds[rows])


def _extended(points: Points, known: Array, sides: Array) -> Array:
    """Points that the QUBO did not hold start on the side of the nearer mean."""
    extended: Array = squared(means(points[known], sides)[0], points.at).argmin(axis=0)
    extended[known] = sides
    return extended

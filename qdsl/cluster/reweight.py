"""Lower the inertia by a sequence of QUBOs, each weighted by the current clusters' sizes.

Let δ_i be the weight of a point that joins a cluster of mean μ, negated if it leaves, and v_i = x_i − μ. The
cluster's inertia changes by exactly Σ δ_i |v_i|² − |Σ δ_i v_i|² / n, with n its new size. Holding n fixed in
the cross terms leaves a QUBO that is exact for any one move, and rewards neighbours that move together.
"""

from __future__ import annotations

import numpy as np

from qdsl import Binary, Const, OneHot
from qdsl.cluster.geometry import ROUNDING, Points, improves, inertia, largest, means, squared
from qdsl.cluster.solver import Solver
from qdsl.ir.arrays import Array

CHOICES = 3  # clusters offered to a point in a one-hot QUBO, its own included
MAX_BITS = 600
_MIN_POINTS = 48
_PATIENCE = 4  # a trial ends when this many more steps like its last would not reach the cutoff


class _Offers:
    """For each point its own cluster and the cheapest others, and the exact change from each lone move."""

    def __init__(self, points: Points, labels: Array, choices: int) -> None:
        self.points, self.labels = points, labels
        self.centres, self.sizes = means(points, labels)
        sizes, own = self.sizes, (np.arange(len(points)), labels)
        weights = points.weights
        radii, rest = squared(points.at, self.centres) * weights[:, None], sizes[labels] - weights
        can_leave = (np.bincount(labels)[labels] > 1) & (rest > 0)
        stay = radii[own] * (sizes[labels] / np.where(can_leave, rest, sizes[labels]))
        self.costs = radii * (sizes / (sizes + weights[:, None])) - stay[:, None]
        self.costs[own] = np.inf
        self.margin = np.where(can_leave, self.costs.min(axis=1), np.inf)
        self.choices = min(choices, len(sizes))

    def window(self, count: int) -> tuple[Array, Array, Array, Array]:
        """The points that are cheapest to move, their choices, and the QUBO's terms in the moves."""
        moving = np.argsort(self.margin, kind="stable")[:count]
        moving = moving[np.isfinite(self.margin[moving])]
        others = np.argsort(self.costs[moving], axis=1, kind="stable")[:, : self.choices - 1]
        mover, target = np.repeat(moving, others.shape[1]), others.ravel()
        source = self.labels[mover]
        # The size after the step is unknown. Too small a guess would reward a stampede into a small cluster.
        size = (
            self.sizes + np.bincount(others[:, 0], self.points.weights[moving], minlength=len(self.sizes)) / 2
        )
        cross = np.zeros((len(mover), len(mover)))
        for cluster in np.union1d(source, target):
            sign = (target == cluster).astype(float) - (source == cluster)
            touched = np.flatnonzero(sign)
            points = self.points[mover[touched]]
            shifts = (sign[touched] * points.weights)[:, None] * (points.at - self.centres[cluster])
            cross[np.ix_(touched, touched)] -= shifts @ shifts.T / size[cluster]
        cross[mover[:, None] == mover] = 0.0
        linear = self.costs[mover, target]
        scale = largest(linear, cross)
        return moving, np.column_stack([self.labels[moving], others]), linear / scale, cross / scale


def reweight(
    points: Points, labels: Array, solver: Solver, one_hot: bool, cutoff: float = np.inf, anneal: bool = False
) -> tuple[Array, float]:
    """Labels that are no worse, and their inertia. It gives up on labels that seem unable to pass ``cutoff``.

    Each QUBO is descended from the current labels. With ``anneal``, one with no single gain is annealed.
    """
    cost, gain = inertia(points, labels), 0.0
    limit = most = MAX_BITS // (CHOICES if one_hot else 1)
    while cost > 0:
        offers = _Offers(points, labels, CHOICES if one_hot else 2)
        gains = -offers.margin[offers.margin < -ROUNDING * cost]
        if not (len(gains) or anneal) or cost - _PATIENCE * max(gain, gains.sum()) > cutoff:
            break
        count = min(limit, max(_MIN_POINTS, 3 * len(gains)), len(points))
        effort = {"sweeps": 0, "num_reads": 1} if len(gains) else {"sweeps": 100, "num_reads": 2}
        proposed = _step(offers, count, solver, one_hot, effort)
        filled = np.bincount(proposed, minlength=len(offers.sizes)).all()
        if filled and improves(lower := inertia(points, proposed), cost):
            labels, cost, gain, limit = proposed, lower, cost - lower, min(most, 4 * count)
        elif count > 1 and len(gains):
            limit = max(1, count // 4)  # the fewer points move, the truer the QUBO
        else:
            break
    return labels, cost


def _step(offers: _Offers, count: int, solver: Solver, one_hot: bool, effort: dict[str, int]) -> Array:
    moving, choices, linear, cross = offers.window(count)
    labels = offers.labels.copy()
    if not len(moving):
        return labels
    if one_hot:
        bits = Binary("q", shape=choices.shape)
        moves, start = bits[:, 1:].reshape(-1), (choices == choices[:, :1]).astype(int)
    else:
        moves = bits = Binary("move", shape=len(moving))
        start = np.zeros(len(moving), dtype=int)
    H = (moves * (cross @ moves)).sum() + linear @ moves
    found = solver.solve((H + Const(OneHot(bits)) if one_hot else H).compile(), bits, start, **effort)
    if found is not None:
        labels[moving] = choices[np.arange(len(moving)), found.argmax(axis=1) if one_hot else found]
    return labels

"""Lower the inertia by a sequence of QUBOs, each weighted by the current clusters' sizes.

Let δ_i be the weight of a point that joins a cluster of mean μ, negated if it leaves, and v_i = x_i − μ. The
cluster's inertia changes by exactly Σ δ_i |v_i|² − |Σ δ_i v_i|² / n, with n its new size. Holding n fixed in
the cross terms leaves a QUBO that is exact for any one move, and rewards neighbours that move together.
"""

from __future__ import annotations

import math

import numpy as np

from qdsl.cluster.geometry import ROUNDING, Points, improves, largest, means, squared
from qdsl.cluster.qubo import Qubo
from qdsl.cluster.solver import Solver
from qdsl.ir.arrays import Array

CHOICES = 3  # clusters offered to a point in a one-hot QUBO, its own included
_FEW_BITS, MAX_BITS = 150, 600
_MIN_POINTS = 48
_PATIENCE = 4  # a trial ends when this many more steps like its last would not reach the cutoff


class _Offers:
    """For each cluster and point, the exact change in inertia if that point alone moves there."""

    def __init__(self, points: Points, labels: Array) -> None:
        self.points, self.labels = points, labels
        centres, self.sizes = means(points, labels)
        self.radii = squared(centres, points.at)
        weights, sizes, own = points.weights, self.sizes[:, None], (labels, np.arange(len(labels)))
        radius, size = self.radii[own], self.sizes[labels]
        can_leave = (np.bincount(labels)[labels] > 1) & (size > weights)
        saving = np.divide(radius * size, size - weights, out=np.full(len(labels), -np.inf), where=can_leave)
        self.costs = self.radii * (sizes / (sizes + weights))
        self.costs -= saving
        self.costs *= weights
        self.costs[own] = np.inf
        self.margin, self.inertia = self.costs.min(axis=0), float(weights @ radius)

    def window(self, count: int, one_hot: bool) -> tuple[Array, Array, Qubo]:
        """The points that are cheapest to move, their clusters by option, and the QUBO in the moves."""
        moving = np.argpartition(self.margin, count - 1)[:count]
        moving = moving[np.argsort(self.margin[moving], kind="stable")]
        width, points = min(CHOICES if one_hot else 2, len(self.sizes)) - 1, self.points[moving]
        others = np.argsort(self.costs[:, moving].T, axis=1, kind="stable")[:, :width]
        linear, choices = self.costs[others, moving[:, None]], np.column_stack([self.labels[moving], others])
        # The size after the step is unknown. Too small a guess would reward a stampede into a small cluster.
        sizes = self.sizes + np.bincount(others[:, 0], points.weights, minlength=len(self.sizes)) / 2
        mover = moving.repeat(width)
        movers, ends = self.points[mover], np.array([self.labels[mover], others.ravel()])
        shifts = np.zeros((len(sizes), len(mover)))
        shifts[ends, np.arange(len(mover))] = [[-1], [1]] * movers.weights / np.sqrt(2 * sizes[ends])
        # Moves meet in each cluster that both leave or join, by 2 v_a·v_b = |v_a|² + |v_b|² − |x_a − x_b|².
        cross, radial = shifts.T @ shifts, shifts * self.radii.take(mover, axis=1)
        cross *= squared(points.at, points.at).repeat(width, axis=0).repeat(width, axis=1)
        cross -= np.vstack([radial, shifts]).T @ np.vstack([shifts, radial])
        each = np.arange(len(moving))
        cross.reshape(len(moving), width, len(moving), width)[each, :, each] = 0.0
        scale = largest(linear, cross)
        cross *= 1 / scale
        return moving, choices, Qubo(linear / scale, cross, one_hot)


def reweight(
    points: Points, labels: Array, solver: Solver, one_hot: bool, cutoff: float = np.inf, anneal: bool = False
) -> tuple[Array, float]:
    """Labels that are no worse, and their inertia. It gives up on labels that seem unable to pass ``cutoff``.

    Each QUBO is descended from the current labels. With ``anneal``, one with no single gain is annealed.
    """
    offers, gain = _Offers(points, labels), 0.0
    # Where calls are free, a QUBO should cost about what its offers do.
    bits = min(max(2 * math.isqrt(offers.costs.size), _FEW_BITS), MAX_BITS) if solver.is_ours else MAX_BITS
    limit = most = bits // (CHOICES if one_hot else 1)
    while (cost := offers.inertia) > 0:
        gains = -offers.margin[offers.margin < -ROUNDING * cost]
        movable = int(np.isfinite(offers.margin).sum())
        if not (len(gains) or (anneal and movable)) or cost - _PATIENCE * max(gain, gains.sum()) > cutoff:
            break
        count = min(limit, max(_MIN_POINTS, 3 * len(gains)), movable)
        moving, choices, qubo = offers.window(count, one_hot)
        options = solver.options(qubo) if len(gains) else solver.options(qubo, sweeps=100, num_reads=2)
        proposed = offers.labels.copy()
        proposed[moving] = choices[np.arange(len(moving)), options]
        filled = np.bincount(proposed, minlength=len(offers.sizes)).all()
        if filled and improves((after := _Offers(points, proposed)).inertia, cost):
            offers, gain, limit = after, cost - after.inertia, min(most, 4 * count)
        elif count > 1 and len(gains):
            limit = max(1, count // 4)  # the fewer points move, the truer the QUBO
        else:
            break
    return offers.labels, offers.inertia

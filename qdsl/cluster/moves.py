"""Leave a local minimum of the inertia by splitting one cluster and merging two."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from qdsl.cluster.geometry import improves, means, squared
from qdsl.cluster.split import InertiaSplitter
from qdsl.ir.arrays import Array

Refine = Callable[[Array, float], tuple[Array, float]]  # labels and the inertia to beat → labels, inertia


def merge_and_split(
    splitter: InertiaSplitter, labels: Array, cost: float, refine: Refine, trials: int
) -> tuple[Array, float]:
    """Take the first move that is better once refined, until none of the ``trials`` likeliest is."""
    while cost > 0:
        for proposal in _proposals(splitter, labels, trials):
            refined, lower = refine(proposal, cost)
            if improves(lower, cost):
                labels, cost = refined, lower
                break
        else:
            break
    return labels, cost


def _proposals(splitter: InertiaSplitter, labels: Array, trials: int) -> Iterator[Array]:
    """Ranked by the merger's cost (Ward's) less the split's gain. A half may merge with another cluster."""
    points = splitter.points
    centres, sizes = means(points, labels)
    count = len(sizes)
    first, second = np.triu_indices(count, 1)
    ward = _ward(centres, sizes, centres, sizes)[first, second]
    cheapest = np.argsort(ward, kind="stable")[:trials]
    moves: list[tuple[float, int, int, int]] = []
    halves = {}
    for cut in np.flatnonzero(np.bincount(labels) > 1).tolist():
        members = np.flatnonzero(labels == cut)
        sides, gain = splitter.cut(members)
        halves[cut] = members[sides == 1]
        pairs = [(ward[at], first[at], second[at]) for at in cheapest if cut not in (first[at], second[at])]
        of_halves = _ward(*means(points[members], sides), centres, sizes)
        for half, row in zip((cut, count), of_halves, strict=True):
            pairs += [(row[other], other, half) for other in np.argsort(row)[:trials] if other != cut]
        moves += [(merger - gain, cut, int(kept), int(gone)) for merger, kept, gone in pairs]
    for _, cut, kept, gone in sorted(moves)[:trials]:
        proposal = labels.copy()
        proposal[halves[cut]] = count
        proposal[proposal == gone] = kept
        proposal[proposal == count] = gone
        yield proposal


def _ward(centres: Array, sizes: Array, others: Array, other_sizes: Array) -> Array:
    return np.asarray(squared(centres, others) / (1 / sizes[:, None] + 1 / other_sizes))

"""The whole search for low inertia: split, re-weight, then merge and split."""

from __future__ import annotations

import numpy as np

from qdsl.cluster.geometry import Points, squared
from qdsl.cluster.moves import merge_and_split
from qdsl.cluster.one_hot import OneHotQubo
from qdsl.cluster.reweight import reweight
from qdsl.cluster.rules import Rules
from qdsl.cluster.solver import Solver
from qdsl.cluster.split import InertiaSplitter
from qdsl.cluster.tree import ClusterTree, grow, leaf_labels
from qdsl.ir.arrays import Array

_TRIALS = 60
_RULED_TRIALS = 6  # each of these takes QUBOs over all the points


def minimise_inertia(
    points: Points, rules: Rules, solver: Solver, one_hot: bool
) -> tuple[Array | None, ClusterTree]:
    """The labels, or None if no sample obeyed the rules, and the tree of splits that they started from."""
    splitter = InertiaSplitter(points, solver)
    tree = grow(splitter, len(points), rules.count)
    labels = leaf_labels(tree)
    if rules.count == 1:
        return labels, tree

    def refine(labels: Array, cutoff: float) -> tuple[Array, float]:
        return reweight(points, labels, solver, one_hot, cutoff)

    labels, _ = merge_and_split(splitter, *refine(labels, np.inf), refine, _TRIALS)
    labels, _ = reweight(points, labels, solver, one_hot, anneal=True)
    if rules.hold(labels):
        return labels, tree

    # Rules can put the best clusters far from the free ones, so the paper's QUBO gives a second start.
    weights = points.weights
    qubo = OneHotQubo(squared(points.at, points.at) * np.outer(weights, weights), weights, rules, solver)
    starts = [labels, qubo.pairwise(sweeps=200, num_reads=2)]
    labels, cost = min((qubo.reweight(start) for start in starts if start is not None), key=lambda r: r[1])
    if cost == np.inf:
        if (start := qubo.pairwise()) is None:
            return None, tree
        labels, cost = qubo.reweight(start)
    return merge_and_split(splitter, labels, cost, qubo.reweight, _RULED_TRIALS)[0], tree

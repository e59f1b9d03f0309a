"""Hierarchical splitting, and its record."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qdsl.cluster.split import Cut, InertiaSplitter, PairwiseSplitter
from qdsl.ir.arrays import Array
from qdsl.tables import counted


@dataclass(eq=False)
class ClusterTree:
    """A cluster: ``points`` as row numbers, ``cost`` under the objective, and none or two ``children``.

    >>> from qdsl.cluster import QuboClustering
    >>> tree = QuboClustering(3, method="binary", random_state=0).fit([[0], [1], [5], [6], [20]]).tree_
    >>> tree
    5 points, cost 257.2
      4 points, cost 26
        2 points, cost 0.5
        2 points, cost 0.5
      1 point, cost 0
    >>> [leaf.points.tolist() for leaf in tree.leaves]
    [[0, 1], [2, 3], [4]]
    """

    points: Array
    cost: float
    children: tuple[ClusterTree, ...] = ()

    @property
    def leaves(self) -> list[ClusterTree]:
        """The clusters that were not split, in the order printed."""
        return [node for node, _ in self._walk() if not node.children]

    def _walk(self) -> Iterator[tuple[ClusterTree, int]]:
        stack = [(self, 0)]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            stack += [(child, depth + 1) for child in reversed(node.children)]

    def __repr__(self) -> str:
        return "\n".join(
            f"{'  ' * depth}{counted(len(node.points), 'point')}, cost {node.cost:.6g}"
            for node, depth in self._walk()
        )


def grow(splitter: InertiaSplitter | PairwiseSplitter, size: int, count: int) -> ClusterTree:
    """Split the leaf that gains most until there are ``count``."""
    root = ClusterTree(np.arange(size), splitter.cost(np.arange(size)))
    leaves = [root]
    cuts: dict[ClusterTree, Cut] = {}
    while len(leaves) < count:
        best, most = root, -np.inf
        for leaf in sorted(leaves, key=lambda leaf: -leaf.cost):
            if len(leaf.points) > 1 and leaf.cost > most:  # no cut gains more than the whole cost
                if leaf not in cuts:
                    cuts[leaf] = splitter.cut(leaf.points)
                if cuts[leaf].gain > most:
                    best, most = leaf, cuts[leaf].gain
        first = cuts[best].sides == cuts[best].sides[0]
        halves = best.points[first], best.points[~first]
        best.children = tuple(ClusterTree(half, splitter.cost(half)) for half in halves)
        leaves.remove(best)
        leaves += best.children
    return root


def restate(tree: ClusterTree, rows: Array, unit: float) -> None:
    """In the user's row numbers and units of weight."""
    for node, _ in tree._walk():
        node.points, node.cost = rows[node.points], float(node.cost * unit)


def leaf_labels(tree: ClusterTree) -> Array:
    labels = np.empty(len(tree.points), dtype=np.int64)
    for label, leaf in enumerate(tree.leaves):
        labels[leaf.points] = label
    return labels


def route(tree: ClusterTree, distances: Array) -> Array:
    """The leaf of each new point, which at every split takes the half that it adds least to."""
    labels = np.empty(len(distances), dtype=np.int64)
    number = {leaf: label for label, leaf in enumerate(tree.leaves)}
    stack = [(tree, np.arange(len(distances)))]
    while stack:
        node, rows = stack.pop()
        if node.children:
            sums = [distances[np.ix_(rows, child.points)].sum(axis=1) for child in node.children]
            stack += zip(node.children, (rows[sums[0] <= sums[1]], rows[sums[0] > sums[1]]), strict=True)
        else:
            labels[rows] = number[node]
    return labels

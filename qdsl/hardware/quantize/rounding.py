"""Unbiased rounding: each value goes to a neighbouring integer, and its mean is the value itself."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl.ir.arrays import Array, Sparse, row_of, run_starts

_MAX_BALANCED = 3_000_000  # edges; more are rounded independently
_LARGE = 500_000
_MAX_ORDERED = 5_000  # nodes
_FEATURES = 12
_POWERS = 12


def stochastic(values: Array, rng: np.random.Generator) -> Array:
    below = np.floor(values)
    return np.asarray(below + (rng.random(len(values)) < values - below))


def alignment(upper: Sparse) -> float:
    """About the most that sᵀ·upper·s can be, over spins: by a few steps of power iteration."""
    vector, norm = np.random.default_rng(0).normal(size=upper.shape[0]), 0.0
    for _ in range(_POWERS if upper.data.any() else 0):
        vector /= np.linalg.norm(vector)
        vector = upper @ vector + upper.T @ vector
        norm = float(np.linalg.norm(vector))
    return norm * len(vector) / 2


class DependentRounding:
    """Rounds the edges of a graph so that each node's sum barely moves.

    The fractions are cleared one binary digit at a time, from the lowest. At each node the edges that
    have the digit are paired off, and of each pair one goes up and the other down. The pairs link up
    into alternating trails, and a coin decides each trail. Partners lead to similar nodes, so a node
    also keeps its sum towards each group of like nodes: for distances, towards each cluster.
    """

    def __init__(self, upper: Sparse) -> None:
        self.upper = upper

    @cached_property
    def _ends(self) -> tuple[Array, Array, int]:
        """The edge and the node of each end, in the order of the nodes, and how many digits to clear."""
        upper = self.upper
        rank, edge = _similar_ranks(upper), np.arange(upper.nnz, dtype=np.int32)
        u, v = rank[row_of(upper)], rank[upper.indices]
        ends = sparse.csr_array((np.tile(edge, 2), (np.append(u, v), np.append(v, u))), shape=upper.shape)
        # Below these digits rounding is independent, which leaves a sum's deviation under 1.
        digits = int(np.ceil(np.log2(np.diff(ends.indptr).max()) / 2)) - (upper.nnz > _LARGE)
        return ends.data, row_of(ends), digits

    def round(self, values: Array, rng: np.random.Generator) -> Array:
        if not 0 < self.upper.nnz <= _MAX_BALANCED:
            return stochastic(values, rng)
        edge, node, digits = self._ends
        whole = np.floor(values)
        open_ = whole != values
        fraction = stochastic((values[open_] - whole[open_]) * 2**digits, rng).astype(np.int32)
        edge, node = _only(open_, edge, node)
        for digit in range(digits):
            odd = (fraction >> digit & 1).astype(bool)
            if odd.any():
                up = self._alternate(*_only(odd, edge, node), rng)
                fraction[odd] += np.where(up, 1 << digit, -1 << digit)
        whole[open_] += fraction >> digits
        return np.asarray(whole)

    @staticmethod
    def _alternate(edge: Array, node: Array, rng: np.random.Generator) -> Array:
        """Which edges go up, from their ends in the order of the nodes."""
        count = len(edge) // 2
        starts = run_starts(node)
        place = np.arange(len(node)) - np.repeat(starts, np.diff(starts, append=len(node)))
        second = np.flatnonzero(place & 1)
        a, b = edge[second - 1], edge[second]
        up, down = _sides(a, b, count)
        closed = np.flatnonzero(up[a] == down[a])
        if len(closed):  # a cycle of odd length cannot alternate until it is cut
            kept = np.delete(closed, np.unique(up[a[closed]], return_index=True)[1])
            edges = np.flatnonzero(up == down)
            sides = _sides(np.searchsorted(edges, a[kept]), np.searchsorted(edges, b[kept]), len(edges))
            taken = max(up.max(), down.max()) + 1
            up[edges], down[edges] = (side + taken for side in sides)
        coin = rng.random(max(up.max(), down.max()) + 1)
        return np.asarray(coin[up] > coin[down])


def _only(chosen: Array, edge: Array, node: Array) -> tuple[Array, Array]:
    """The ends of the chosen edges, with those edges numbered afresh."""
    ends = np.flatnonzero(chosen[edge])
    return (np.cumsum(chosen, dtype=np.int32) - 1)[edge[ends]], node[ends]


def _sides(a: Array, b: Array, count: int) -> tuple[Array, Array]:
    """Numbers for "this edge goes up" and "this edge goes down", equal where one implies the other."""
    links = (np.ones(2 * len(a)), (np.append(a, a + count), np.append(b + count, b)))
    _, side = connected_components(sparse.csr_array(links, shape=(2 * count,) * 2), directed=False)
    return side[:count], side[count:]


def _similar_ranks(upper: Sparse) -> Array:
    """A numbering of the nodes in which those with like rows of weights are close."""
    size = upper.shape[0]
    if size > _MAX_ORDERED or upper.nnz < 8 * size:
        return np.arange(size, dtype=np.int32)
    from scipy.cluster.hierarchy import leaves_list, linkage

    features = np.random.default_rng(0).normal(size=(size, _FEATURES))
    for _ in range(3):
        basis = np.linalg.qr(features)[0]
        features = upper @ basis + upper.T @ basis
    return np.argsort(leaves_list(linkage(features / np.abs(features).max(), "ward"))).astype(np.int32)

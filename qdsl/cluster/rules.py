"""Must-link and cannot-link pairs and bounds on sizes: checked, and written as constraints."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from qdsl import Const, Expr
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.typing import Data

Links = Iterable[Data] | None  # pairs of row numbers


class Rules:
    """Points that must be together form a group, which has one row of bits: that rule needs no penalty."""

    def __init__(
        self, size: int, count: int, must_link: Links, cannot_link: Links, least: int | None, most: int | None
    ) -> None:
        together, apart = _pairs(must_link, size, "must_link"), _pairs(cannot_link, size, "cannot_link")
        graph = sparse.coo_matrix((np.ones(len(together)), tuple(together.T)), shape=(size, size))
        self.group: Array = connected_components(graph, directed=False)[1]
        self.weights = np.bincount(self.group)
        self.apart = np.unique(np.sort(self.group[apart], axis=1), axis=0)
        self.count, self.least, self.most = count, int(least or 1), int(most or size)
        if len(joined := apart[self.group[apart[:, 0]] == self.group[apart[:, 1]]]):
            i, j = joined[0]
            cause = "they are one point" if i == j else "must_link joins them"
            raise QdslError(f"cannot_link parts points {i} and {j}, but {cause}")
        if count * self.least > size:
            raise QdslError(f"{count} clusters of min_cluster_size={least} need more than the {size} points")
        if count * self.most < size:
            raise QdslError(f"{count} clusters of max_cluster_size={most} cannot hold the {size} points")
        if len(self.weights) < count:
            raise QdslError(f"must_link leaves {len(self.weights)} groups, too few for {count} clusters")
        if self.weights.max() > self.most:
            raise QdslError(f"must_link joins {self.weights.max()} points, over max_cluster_size={most}")
        if count == 1 and len(apart):
            raise QdslError("cannot_link needs at least two clusters")
        self.capped = self.most < size - (count - 1) * self.least
        self.floored = self.least > 1 and (self.least > size - (count - 1) * self.most or not self.capped)
        self.binding = bool(len(self.weights) < size or len(apart) or self.capped or self.floored)

    def constraints(self, q: Expr) -> list[Const]:
        sizes, total, terms = self.weights @ q, self.weights.sum(), []
        if len(self.apart):
            terms.append(Const(q[self.apart[:, 0]] + q[self.apart[:, 1]] <= 1, "cannot_link"))
        if total in (self.count * self.least, self.count * self.most):
            return [*terms, Const(sizes == total // self.count, "cluster_size")]  # no slack bits
        if self.floored:
            terms.append(Const(sizes >= self.least, "min_cluster_size"))
        if self.capped:
            terms.append(Const(sizes <= self.most, "max_cluster_size"))
        return terms

    def hold(self, labels: Array) -> bool:
        """Whether these labels of the points obey every rule."""
        of_group, sizes = self.of_groups(labels), np.bincount(labels, minlength=self.count)
        return bool(
            (of_group[self.group] == labels).all()
            and (of_group[self.apart[:, 0]] != of_group[self.apart[:, 1]]).all()
            and self.least <= sizes.min() <= sizes.max() <= self.most
        )

    def of_groups(self, labels: Array) -> Array:
        """Each group takes the label of its first point."""
        return np.asarray(labels[np.unique(self.group, return_index=True)[1]])

    def summed(self, distances: Array) -> Array:
        """The distances between groups, each the sum over their points' pairs."""
        size = len(self.group)
        if len(self.weights) == size:
            return distances
        members = sparse.csr_array((np.ones(size), (self.group, np.arange(size))))
        return np.asarray(members @ (members @ distances).T)


def _pairs(pairs: Links, size: int, name: str) -> Array:
    try:
        array = np.asarray([] if pairs is None else list(pairs) if not hasattr(pairs, "shape") else pairs)
    except (TypeError, ValueError) as error:
        raise QdslError(f"{name} must be pairs of row numbers, such as [(0, 5), (2, 3)]") from error
    if not array.size:
        return np.zeros((0, 2), dtype=np.int64)
    if array.ndim != 2 or array.shape[1] != 2 or array.dtype.kind not in "iu":
        raise QdslError(f"{name} must be pairs of row numbers, such as [(0, 5), (2, 3)]")
    if len(outside := array[(array < 0) | (array >= size)]):
        raise QdslError(f"{name} names row {outside[0]}, and the rows are 0 to {size - 1}")
    return array.astype(np.int64)

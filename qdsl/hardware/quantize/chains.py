"""Whole coefficients spread over chains, and whole couplings that hold those together.

Each chain is a tree that hangs from its centre. Turning the nodes below a broken link to the centre's value
costs at most their load, the sum of their terms' sizes. So no ground state breaks a chain if each link is
stronger than the load below it, and terms are put as near the centres as they fit.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra

from qdsl.hardware.embedding import Embedding
from qdsl.hardware.room import Room
from qdsl.ir.arrays import Array, Sparse, max_by, offsets, ranges, row_of, sum_by
from qdsl.targets.qubo.chains import Placement
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, added_up, largest, listed
from qdsl.targets.qubo.quantization import in_spins, shares_of


class Forest:
    """``parent`` is negative at the roots."""

    def __init__(self, links: Sparse, roots: Array) -> None:
        depth, self.parent, _ = dijkstra(
            links, directed=False, indices=roots, return_predecessors=True, unweighted=True, min_only=True
        )
        self.depth = depth.astype(np.int64)
        self._levels = np.split(np.argsort(self.depth), np.cumsum(np.bincount(self.depth))[:-1])

    def below(self, load: Array) -> Array:
        """Each node's load, with that of all that hang from it."""
        total = load.copy()
        for level in self._levels[:0:-1]:
            np.add.at(total, self.parent[level], total[level])
        return total


class Spread(NamedTuple):
    """Terms on nodes, in the machine's form. Each is a part of the bits' listed ``term``."""

    term: Array
    u: Array
    v: Array
    values: Array
    first: Array  # by listed term: its first part
    needed: float  # the least limit at which every term has room
    load: Array  # below each link


class ChainTrees:
    """``sizes`` has a positive entry for each pair of bits that may be coupled."""

    def __init__(self, embedding: Embedding, sizes: Sparse) -> None:
        self.embedding, bit, count = embedding, embedding.bit, len(embedding.nodes)
        first, counts = embedding.couplers(row_of(sizes), sizes.indices)
        ends = embedding.bridges[:, ranges(first, counts)]
        links, heads = embedding.on(embedding.links, 1.0), np.unique(bit, return_index=True)[1]
        forest = Forest(links, heads)
        below = forest.below(sum_by(ends.ravel(), np.tile(np.repeat(sizes.data / counts, counts), 2), count))
        # The centre is the deepest node with more than half of the chain's load below it.
        order = np.lexsort((np.where(2 * below > below[heads][bit], -forest.depth, 1), bit))
        self._starts = offsets(embedding.lengths)[:-1]
        self.forest = Forest(links, order[self._starts])
        self.children = np.flatnonzero(self.forest.parent >= 0)
        self._nodes = np.lexsort((self.forest.depth, bit))
        pairs = np.sort(bit[embedding.bridges], axis=0)
        nearest = np.lexsort((self.forest.depth[embedding.bridges].sum(axis=0), pairs[1], pairs[0]))
        self._bridges = embedding.bridges[:, nearest]

    def spread(self, linear: Array, upper: Sparse, room: Room) -> Spread:
        u, v, values = listed(linear, upper)
        fields = np.count_nonzero(linear)
        first, counts = self.embedding.couplers(u[fields:], v[fields:])
        lengths = self.embedding.lengths[u[:fields]]
        nodes = self._nodes[ranges(self._starts[u[:fields]], lengths)]
        ends = np.hstack([np.stack([nodes, nodes]), self._bridges[:, ranges(first, counts)]])
        counts = np.append(lengths, counts)
        most = np.where(u == v, room.field, room.limit)
        term, rank = np.repeat(np.arange(len(u)), counts), ranges(0 * counts, counts)
        sizes = np.clip(np.abs(values)[term] - rank * most[term], 0, most[term])
        shared = sizes * (ends[0] != ends[1])
        load = sum_by(ends.ravel(), np.append(sizes, shared), len(self._nodes))
        needed = largest(np.abs(values) / counts * room.limit / most)
        parts = sizes * np.sign(values)[term]
        return Spread(
            term,
            ends[0],
            ends[1],
            parts,
            offsets(counts)[:-1],
            needed,
            self.forest.below(load)[self.children],
        )


@dataclass(frozen=True, eq=False)
class ChainedRoom(Room):
    """A link may bear up to ``strain`` times the load that it is proven to hold."""

    trees: ChainTrees
    strain: float = 1.0

    @property
    def copies(self) -> int:
        return int(self.trees.embedding.lengths.max())

    @property
    def is_complete(self) -> bool:
        return False

    def peak(self, h: Array, upper: Sparse) -> float:
        spread = self.trees.spread(self.linear(h, upper), upper, self)
        needed = max(spread.needed, self._cost * largest(np.ceil((spread.load + 1) / self.strain)))
        if self.spin:
            return needed
        u, v, values = map(np.append, spread[1:4], self._links(self._strengths(spread)))
        return max(needed, largest(sum_by(u[u == v], values[u == v], 0)) * self.limit / self.field)

    @property
    def _cost(self) -> int:
        """The coupling that a link of strength 1 takes."""
        return 1 if self.spin else 2

    def _strengths(self, spread: Spread) -> Array:
        return np.asarray(np.minimum(spread.load + 1, max(self.limit // self._cost, 1)))

    def _links(self, strength: Array) -> tuple[Array, Array, Array]:
        """As listed terms: −c·s·t, or c·(x − y)²."""
        u = self.trees.children
        v = self.trees.forest.parent[u]
        if self.spin:
            return u, v, -strength
        return np.r_[u, u, v], np.r_[v, u, v], np.r_[-2 * strength, strength, strength]

    def placed(self, shares: Provenance, label: int, scale: float) -> tuple[Provenance, float, Placement]:
        """Ising shares on the nodes, with the links under ``label``, and what that adds to the offset.

        Every share lies whole on its coefficient's first node or coupler. The largest passes on the rest.
        """
        embedding = self.trees.embedding
        row, column, parts = listed(self.linear(shares.linear, shares.upper), shares.upper)
        pairs = np.sort(shares.bit[[row, column]], axis=0)
        # In the order of listed terms: fields first.
        keys, term = np.unique(np.vstack([pairs[0] != pairs[1], pairs]), axis=1, return_inverse=True)
        totals = sum_by(term := term.ravel(), parts, keys.shape[1])
        kept = totals[term] != 0  # shares that cancel have no place
        term, parts, labels = np.cumsum(totals != 0)[term[kept]] - 1, parts[kept], shares.label[row[kept]]
        _, u, v = keys[:, totals != 0]
        totals = totals[totals != 0]
        spread = self.trees.spread(*added_up(u, v, totals, embedding.size), self)
        main, order = np.zeros(len(totals), dtype=np.int64), np.argsort(np.abs(parts), kind="stable")
        main[term[order]] = labels[order]  # the last to be written stays
        passed = spread.values.copy()
        passed[spread.first] -= totals
        strength, at = self._strengths(spread), spread.first[term]
        links = self._links(strength)
        native = shares_of(
            np.r_[labels, main[spread.term], np.full(len(links[0]), label)],
            np.r_[spread.u[at], spread.u, links[0]],
            np.r_[spread.v[at], spread.v, links[1]],
            np.r_[parts, passed, links[2]],
            len(embedding.nodes),
        )
        form = Coefficients(native.linear, native.upper, 0.0)
        linear, upper, _ = form if self.spin else in_spins(form)
        owner, unit = embedding.bit[self.trees.children], self._cost * scale
        strongest, safe = (max_by(owner, each, embedding.size) / unit for each in (strength, spread.load))
        placement = Placement(embedding.nodes, embedding.bit, strongest, safe)
        return native._replace(linear=linear, upper=upper), float(strength.sum()) / self._cost, placement

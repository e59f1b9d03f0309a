"""A machine's couplers, and the search for chains in them."""

from __future__ import annotations

import bisect
import math
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from qdsl.errors import QdslError, require
from qdsl.ir.arrays import Array, Sparse, row_of

DWAVE_FAMILIES = ("chimera", "pegasus", "zephyr")
SEARCH_SECONDS = 30

Found = dict[int, Any]  # each column's nodes; empty where there is no embedding

_TRIES = 3  # of minorminer, on each part of the graph
_MAX_SEARCHED_CLIQUE = 32


def find_embedding(bits: Iterable[Any], pairs: Iterable[Any], edges: Any, **options: Any) -> dict[Any, Any]:
    """minorminer's chains. They are repeatable unless its time runs out."""
    options = {"random_seed": 0, "timeout": SEARCH_SECONDS, **options}
    source = [*pairs, *((bit, bit) for bit in bits)]  # a loop keeps a bit that has no coupling
    return dict(require("minorminer", "dwave").find_embedding(source, edges, **options))


def published_clique(topology: tuple[Any, ...]) -> int:
    """A complete graph of this many bits is known to embed, without a look at the graph."""
    match topology:
        case ("king", *sides) if sides:
            return int(min(sides))
        case ("pegasus", side):
            return int(12 * (side - 1))
        case ("zephyr", side) | ("zephyr", side, 4):
            return int(16 * side - 8)
    return 0


class Graph:
    """Any NetworkX graph."""

    def __init__(self, networkx: Any) -> None:
        self.networkx = networkx

    @staticmethod
    def of(networkx: Any) -> Graph:
        """A king's graph is recognised by its nodes and edges, since more is known of it."""
        if not all(isinstance(node, tuple) and [*map(type, node)] == [int, int] for node in networkx):
            return Graph(networkx)
        kings = KingsGraph(*(max(axis) + 1 for axis in zip(*networkx, strict=True)))
        same = kings.counts == (len(networkx), networkx.number_of_edges())
        return kings if same and all(kings.joins(*edge) for edge in networkx.edges) else Graph(networkx)

    @staticmethod
    @cache
    def published(topology: tuple[Any, ...]) -> Graph | None:
        """Of a family and its shape, with every node working."""
        if len(topology) > 1 and topology[0] == "king":
            return KingsGraph(topology[1], topology[-1])
        return dwave_graph(topology) if len(topology) > 1 and topology[0] in DWAVE_FAMILIES else None

    @cached_property
    def counts(self) -> tuple[int, int]:
        """Of its nodes and its edges."""
        return len(self.networkx), self.networkx.number_of_edges()

    def __contains__(self, node: object) -> bool:
        return node in self.networkx

    def joins(self, u: Any, v: Any) -> bool:
        return bool(self.networkx.has_edge(u, v))

    def edges_among(self, nodes: Sequence[Any]) -> Array:
        """Two rows of positions, with the lesser in the first."""
        position = {node: at for at, node in enumerate(nodes)}
        pairs = [
            (at, position[other])
            for node, at in position.items()
            for other in self.networkx[node]
            if position.get(other, -1) > at
        ]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2).T

    def holds_as_named(self, labels: Sequence[Hashable], upper: Sparse) -> bool:
        """Whether the bits are named as nodes, and coupled only where those are."""
        return all(label in self for label in labels) and all(
            self.joins(labels[u], labels[v]) for u, v in _pairs(upper)
        )

    def search(self, labels: Sequence[Hashable], upper: Sparse) -> Found:
        """The shorter of minorminer's chains and a clique's."""
        if self.holds_as_named(labels, upper):
            return {bit: (label,) for bit, label in enumerate(labels)}
        size = len(labels)
        if not upper.nnz or self._is_complete:
            return self._first_nodes(size)
        clique = self.clique(size) if self._has_cliques else {}
        if self._has_cliques and self._is_tangled(upper):
            return clique
        found: Found = {}
        deadline = time.monotonic() + SEARCH_SECONDS
        for part in islice(self._parts(size + upper.nnz), 1 if clique else None):
            if not found and (left := deadline - time.monotonic()) > 0:
                found = find_embedding(range(size), _pairs(upper), part, tries=_TRIES, timeout=left)
        options = filter(None, (found, clique))
        return min(options, key=lambda chains: sum(map(len, chains.values())), default={})

    def _is_tangled(self, upper: Sparse) -> bool:
        """Denser than the graph, and not in blocks or a narrow band: minorminer then loses to a clique."""
        size, (nodes, edges) = upper.shape[0], self.counts
        if upper.nnz / size <= edges / nodes:
            return False
        rank = np.argsort(reverse_cuthill_mckee(upper))
        band = int(np.abs(rank[row_of(upper)] - rank[upper.indices]).max()) + 1
        return 2 * band > size or not self.clique(band)

    def _first_nodes(self, size: int) -> Found:
        return {bit: (node,) for bit, node in enumerate(islice(self.networkx, size))}

    @cached_property
    def _is_complete(self) -> bool:
        nodes, edges = self.counts
        return 2 * edges >= nodes * (nodes - 1) and all(
            len(near) - (node in near) == nodes - 1 for node, near in self.networkx.adjacency()
        )

    def _parts(self, terms: int) -> Iterator[Any]:
        """Ever larger ones to search in."""
        yield self.networkx

    @property
    def _has_cliques(self) -> bool:
        return self.networkx.graph.get("family") in DWAVE_FAMILIES

    def clique(self, size: int) -> Found:
        """Chains that all meet."""
        if self._is_complete:
            return self._first_nodes(size) if size <= self.counts[0] else {}
        if not self._has_cliques:
            pairs = ((u, v) for v in range(size) for u in range(v))
            fits = size <= _MAX_SEARCHED_CLIQUE and size * (size - 1) <= 2 * self.counts[1]
            return find_embedding(range(size), pairs, self.networkx, tries=1, timeout=2) if fits else {}
        search = require("minorminer.busclique", "dwave").find_clique_embedding
        # On Zephyr, minorminer never returns from a search for 5 to 8 chains.
        asked = 9 if 4 < size < 9 and self.networkx.graph["family"] == "zephyr" else size
        chains = search(asked, self.networkx, seed=0, use_cache=False)
        return {bit: chain for bit, chain in chains.items() if bit < size}

    def largest_clique(self, size: int) -> int:
        """The most bits, up to ``size``, for which such chains are found."""
        size = min(size, self.counts[0], math.isqrt(2 * self.counts[1]) + 1)
        if self.clique(size):
            return size
        return bisect.bisect(range(1, size), False, key=lambda each: not self.clique(each))


class KingsGraph(Graph):
    """Its nodes are (row, column). It may have millions of edges, so they are listed only on demand."""

    def __init__(self, rows: int, columns: int) -> None:
        self.rows, self.columns = rows, columns

    @cached_property
    def networkx(self) -> Any:
        import networkx  # type: ignore[import-untyped]

        graph = networkx.empty_graph(np.ndindex(self.rows, self.columns))
        graph.add_edges_from(self._edges())
        return graph

    def _edges(self) -> list[tuple[Any, Any]]:
        nodes = list(np.ndindex(self.rows, self.columns))
        return [(nodes[u], nodes[v]) for u, v in zip(*self.edges_among(nodes).tolist(), strict=True)]

    @cached_property
    def counts(self) -> tuple[int, int]:
        nodes = self.rows * self.columns
        return nodes, 4 * nodes - 3 * (self.rows + self.columns) + 2

    def __contains__(self, node: object) -> bool:
        is_pair = isinstance(node, tuple) and len(node) == 2
        return is_pair and node[0] in range(self.rows) and node[1] in range(self.columns)  # type: ignore[index]

    def joins(self, u: Any, v: Any) -> bool:
        return u in self and v in self and max(abs(u[0] - v[0]), abs(u[1] - v[1])) == 1

    def edges_among(self, nodes: Sequence[Any]) -> Array:
        width = self.columns + 2  # spare columns, so that no step wraps round
        keys = np.array(nodes, dtype=np.int64).reshape(-1, 2) @ (width, 1)
        steps = [
            np.intersect1d(keys + step, keys, assume_unique=True, return_indices=True)[1:]
            for step in (1, width - 1, width, width + 1)
        ]
        return np.sort(np.hstack(steps), axis=0)

    def search(self, labels: Sequence[Hashable], upper: Sparse) -> Found:
        """A model on a lattice lies on the graph row by row, however large it is."""
        reach, size = int((upper.indices - row_of(upper)).max(initial=1)), len(labels)
        for width in (
            () if self.holds_as_named(labels, upper) else (reach - 1, reach, reach + 1, self.columns)
        ):
            if width and self.holds_as_named(cells := [divmod(bit, width) for bit in range(size)], upper):
                return {bit: (cell,) for bit, cell in enumerate(cells)}
        return super().search(labels, upper)

    def _parts(self, terms: int) -> Iterator[Any]:
        for side in math.ceil(2 * math.sqrt(terms)) * np.array([1, 2, 4]):
            yield KingsGraph(min(int(side), self.rows), min(int(side), self.columns))._edges()
            if side >= max(self.rows, self.columns):
                return

    @property
    def _has_cliques(self) -> bool:
        return True

    def clique(self, size: int) -> Found:
        """Each chain runs down the rows. Neighbours swap places, at even and odd columns in turn."""
        if size > min(self.rows, self.columns):
            return {}
        order, chains = np.arange(size), {bit: [] for bit in range(size)}  # type: ignore[var-annotated]
        for row in range(max(size - 1, 1)):
            for column, bit in enumerate(order.tolist()):
                chains[bit].append((row, column))
            left = np.arange(row % 2, size - 1, 2)
            order[left], order[left + 1] = order[left + 1], order[left]
        return chains

    def largest_clique(self, size: int) -> int:
        return min(size, self.rows, self.columns)


def dwave_graph(topology: tuple[Any, ...], nodes: Any = None, edges: Any = None) -> Graph:
    if topology[0] not in DWAVE_FAMILIES:
        raise QdslError(f"a D-Wave graph is one of {DWAVE_FAMILIES}, not {topology[0]!r}")
    samplers = require("dwave.system.samplers.dwave_sampler", "dwave")
    return Graph(samplers.qpu_graph(topology[0], topology[1:], nodes, edges))


def _pairs(upper: Sparse) -> Iterator[tuple[int, int]]:
    return zip(row_of(upper).tolist(), upper.indices.tolist(), strict=True)

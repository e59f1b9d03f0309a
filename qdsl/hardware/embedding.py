"""Chains on a graph: checked, as arrays, and with a model spread evenly over them."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from qdsl.errors import QdslError
from qdsl.hardware.graphs import Graph
from qdsl.ir.arrays import Array, Sparse, first_true, min_by, ranges, row_of, sum_by
from qdsl.targets.qubo.bqm import as_bqm
from qdsl.targets.qubo.chains import Placement
from qdsl.targets.qubo.coefficients import Coefficients, incident, lookup, triangle


@dataclass(frozen=True, eq=False)
class Chains:
    """An embedding. ``strength`` is in the model's units, and any above ``safe_strength`` keeps the chains
    whole in every ground state. Where each chain was given its own, ``strength`` is a dict by label.
    """

    embedding: dict[Hashable, tuple[Any, ...]]
    strength: float | dict[Hashable, float]
    safe_strength: float
    hold: bool

    @staticmethod
    def of(placement: Placement, labels: Sequence[Hashable]) -> Chains:
        """Those that ``quantize`` made."""
        embedding: dict[Hashable, tuple[Any, ...]] = dict.fromkeys(labels, ())
        for node, bit in zip(placement.nodes, placement.bit.tolist(), strict=True):
            embedding[labels[bit]] += (node,)
        strength = {
            label: each for label, each in zip(labels, placement.strength.tolist(), strict=True) if each
        }
        return Chains(embedding, strength, float(placement.safe.max(initial=0.0)), placement.hold)

    @property
    def qubits(self) -> int:
        return sum(map(len, self.embedding.values()))

    @property
    def longest(self) -> int:
        return max(map(len, self.embedding.values()), default=0)

    def __repr__(self) -> str:
        if self.longest <= 1:
            return f"{self.qubits:,} qubits, one for each bit"
        strengths = self.strength.values() if isinstance(self.strength, dict) else [self.strength]
        least, most = f"{min(strengths):.4g}", f"{max(strengths):.4g}"
        reach = least if least == most else f"{least} to {most}"
        return f"{self.qubits:,} qubits in chains of up to {self.longest}, at strength {reach}"


class Embedding:
    """``nodes[k]`` is in the chain of ``bit[k]``. Edges are pairs of such positions.

    ``links`` are the edges within chains. ``bridges`` are those between them, sorted by the bits they join.
    """

    def __init__(self, given: Any, labels: Sequence[Hashable], graph: Graph) -> None:
        self.labels, self.chains, self.size = labels, _by_label(given, labels, graph), len(labels)
        bit_of = {node: bit for bit, chain in enumerate(self.chains.values()) for node in chain}
        self.nodes = list(bit_of)
        with suppress(TypeError):  # so that nodes named 0, 1, … are their own columns
            self.nodes = sorted(bit_of)
        self.bit = np.array([bit_of[node] for node in self.nodes], dtype=np.int64)
        self.lengths = np.bincount(self.bit, minlength=self.size)
        edges = graph.edges_among(self.nodes)
        edges = edges[:, np.lexsort(edges[::-1])]
        inside = self.bit[edges[0]] == self.bit[edges[1]]
        self.links, bridges = edges[:, inside], edges[:, ~inside]
        self.bridges = bridges[:, np.argsort(self._keys(*self.bit[bridges]), kind="stable")]
        pieces = connected_components(self.on(self.links, 1.0), directed=False)[1]
        counts = np.bincount(self.bit[np.unique(pieces, return_index=True)[1]], minlength=self.size)
        if (bit := first_true(counts != 1)) is not None:
            raise QdslError(f"the embedding's chain for {labels[bit]!r} is empty or not connected")

    def _keys(self, u: Array, v: Array) -> Array:
        return np.asarray(np.minimum(u, v).astype(np.int64) * self.size + np.maximum(u, v))

    def on(self, edges: Array, values: Array | float) -> Sparse:
        """Couplings of the nodes."""
        return triangle(edges[0], edges[1], np.broadcast_to(values, edges.shape[1]), len(self.nodes))

    def couplers(self, u: Array, v: Array) -> tuple[Array, Array]:
        """For pairs of bits: their first bridge, and how many they have."""
        keys, wanted = self._keys(*self.bit[self.bridges]), self._keys(u, v)
        first = np.searchsorted(keys, wanted)
        counts = np.searchsorted(keys, wanted, side="right") - first
        if (at := first_true(counts == 0)) is not None:
            pair = f"{self.labels[u[at]]!r} and {self.labels[v[at]]!r}"
            raise QdslError(f"no coupler joins the chains of {pair} in the embedding")
        return first, counts


class Embedded:
    """An Ising model with each bias split evenly, and every link coupled, as ``EmbeddingComposite`` does it.

    ``strength`` is a number, a dict of them, or a function of the BQM and the chains that gives either.
    """

    def __init__(self, ising: Coefficients, embedding: Embedding, strength: Any) -> None:
        self.ising, self.embedding, labels = ising, embedding, embedding.labels
        first, self.couplers = embedding.couplers(row_of(ising.upper), ising.upper.indices)
        self.qubits, self._used = embedding.lengths, embedding.bridges[:, ranges(first, self.couplers)]
        if callable(strength):
            strength = strength(as_bqm(ising, spin=True, labels=labels), embedding.chains)
        self.strength = _strengths(strength, labels)

    @cached_property
    def physical(self) -> Coefficients:
        embedding, strength = self.embedding, self.strength
        by_bit = np.broadcast_to(
            [*strength.values()] if isinstance(strength, dict) else strength, embedding.size
        )
        upper = embedding.on(self._used, np.repeat(self.ising.upper.data / self.couplers, self.couplers))
        upper += embedding.on(embedding.links, -by_bit[embedding.bit[embedding.links[0]]])
        return Coefficients((self.ising.linear / self.qubits)[embedding.bit], upper, 0.0)

    def contracted(self, physical: Coefficients) -> Coefficients:
        """What other Ising coefficients on the same edges come to, while the chains are whole."""
        upper, count = self.ising.upper.copy(), len(self.couplers)
        coupling = np.repeat(np.arange(count), self.couplers)
        upper.data = sum_by(coupling, lookup(physical.upper, *self._used), count)
        return Coefficients(sum_by(self.embedding.bit, physical.linear, self.embedding.size), upper, 0.0)

    def chains(self, physical: Coefficients) -> Chains:
        """As they hold under these coefficients."""
        embedding, bit = self.embedding, self.embedding.bit
        outside = embedding.on(self._used, np.abs(lookup(physical.upper, *self._used)))
        # A broken chain is mended by flipping its lighter side, which bears at most half of the load.
        safe = sum_by(bit, np.abs(physical.linear) + incident(outside), embedding.size) / 2
        weakest = min_by(bit[embedding.links[0]], -lookup(physical.upper, *embedding.links), embedding.size)
        long = self.qubits > 1
        hold = bool((weakest > safe)[long].all())
        return Chains(embedding.chains, self.strength, float(safe[long].max(initial=0.0)), hold)


def _strengths(given: Any, labels: Sequence[Hashable]) -> float | dict[Hashable, float]:
    def checked(value: Any, what: str) -> float:
        if not isinstance(value, numbers.Real) or not 0 < float(value) < np.inf:
            raise QdslError(
                "chain_strength is a positive number, a dict of one for each bit, or a function that "
                f"gives either; {what} is {value!r:.80}"
            )
        return float(value)

    if not isinstance(given, Mapping):
        return checked(given, "this")
    return {label: checked(value, f"that of {label!r}") for label, value in _entries(given, labels).items()}


def _entries(given: Mapping[Any, Any], labels: Sequence[Hashable]) -> dict[Hashable, Any]:
    """By label, from a mapping by label or by column. What it lacks is None."""
    indexed = not all(label in given for label in labels) and all(bit in given for bit in range(len(labels)))
    return {label: given.get(bit if indexed else label) for bit, label in enumerate(labels)}


def _by_label(given: Any, labels: Sequence[Hashable], graph: Graph) -> dict[Hashable, tuple[Any, ...]]:
    if not isinstance(given, Mapping):
        raise QdslError(f"an embedding maps each bit's label to its qubits, and this is {given!r:.80}")
    chains: dict[Hashable, tuple[Any, ...]] = {}
    taken: set[Any] = set()
    for label, chain in _entries(given, labels).items():
        if not np.iterable(chain):
            raise QdslError(f"the embedding has no chain of qubits for {label!r}")
        chains[label] = tuple(chain)
        for qubit in chains[label]:
            if qubit not in graph or qubit in taken:
                fault = "the machine lacks" if qubit not in graph else "another chain has too"
                raise QdslError(f"the chain for {label!r} has the qubit {qubit!r}, which {fault}")
            taken.add(qubit)
    return chains

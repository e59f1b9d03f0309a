"""Bits that are the nodes of a machine's graph, where a chain of them stands for each of the model's own."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse
from qdsl.ir.origins import Origin
from qdsl.targets.labels import unused
from qdsl.targets.qubo.layout import Layout


@dataclass(frozen=True, eq=False)
class Placement:
    """``nodes[k]`` is in the chain of ``bit[k]``.

    By bit, and before scaling: ``strength`` is the chain's strongest Ising coupling, and ``safe`` what that
    must exceed for no ground state to break the chain. Both are 0 for a lone node.
    """

    nodes: list[Hashable]
    bit: Array
    strength: Array
    safe: Array

    @property
    def hold(self) -> bool:
        return bool(((self.strength > self.safe) | (self.safe == 0)).all())

    @cached_property
    def heads(self) -> Array:
        """The first node of each chain."""
        return np.unique(self.bit, return_index=True)[1]

    @cached_property
    def members(self) -> Sparse:
        """A row for each node, with a 1 at its bit."""
        count = len(self.bit)
        entries = np.ones(count), self.bit, np.arange(count + 1)
        return sparse.csr_array(entries, shape=(count, len(self.heads)))

    def are_whole(self, bits: Array) -> Array:
        """By sample: whether no chain is broken."""
        return np.asarray((bits == bits[:, self.heads[self.bit]]).all(axis=1))

    def majority(self, bits: Array) -> Array:
        """Each chain's bit, a row per sample. Its first node breaks a tie."""
        votes = (2 * bits - 1) @ self.members
        return np.where(votes, votes > 0, bits[:, self.heads]).astype(np.int8)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainedLayout(Layout):
    """Its program has one more origin, the chains. ``first`` and ``widths`` count the bits of ``source``."""

    source: Layout
    placement: Placement

    @staticmethod
    def over(source: Layout, placement: Placement) -> ChainedLayout:
        program, matrix, nodes = source.program, source.expansion.matrix, placement.nodes
        distinct = len(set(nodes)) == len(nodes) == len(placement.bit)
        whole = placement.strength.shape == placement.safe.shape == (source.size,)
        if not (distinct and whole) or not np.array_equal(np.unique(placement.bit), np.arange(source.size)):
            raise ValueError("its chains do not give each bit nodes of its own")
        chains = Origin("encoding", str(unused("chains", set(program.labels.names))), (source.size,))
        entries = matrix.data, placement.heads[matrix.indices], matrix.indptr
        return ChainedLayout(
            replace(program, origins=(*program.origins, chains)),
            replace(source.expansion, matrix=sparse.csr_array(entries, shape=(matrix.shape[0], len(nodes)))),
            nodes,
            source=source,
            placement=placement,
        )

    @property
    def unchained(self) -> Layout:
        return self.source

    def holding(self, bits: Array) -> Array:
        return np.flatnonzero(np.isin(self.placement.bit, bits))

    @cached_property
    def owner(self) -> Array:
        return np.asarray(self.source.owner[self.placement.bit])

    def encode(self, index: Array) -> Array:
        return self.source.encode(index)[:, self.placement.bit]

    def decode(self, bits: Array) -> tuple[Array, Array]:
        return self.source.decode(self.placement.majority(bits))

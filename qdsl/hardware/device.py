"""What a model is to run on, and whether it fits there."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.hardware import dwave
from qdsl.hardware.embedding import Embedded, Embedding
from qdsl.hardware.graphs import Graph, published_clique
from qdsl.hardware.machines import NOISE_SOURCE, Machine, changed, checked_bits, graph_of
from qdsl.tables import counted
from qdsl.targets.qubo.bqm import as_bqm
from qdsl.targets.qubo.coefficients import Coefficients, incident

_SPARE = 1.1  # of the safe chain strength, so that rounding seldom takes it below


class Misfit(QdslError):
    """The machine is too small for the model, or no chains were found for it."""


@dataclass(frozen=True, eq=False)
class Device:
    """A machine, with its graph where chains are to be counted."""

    machine: Machine
    graph: Graph | None = None
    embedding: Any = None  # chains, or a sampler's search for them
    chain_strength: Any = None
    unchecked: str = ""  # why its graph is unknown

    @staticmethod
    def of(target: Any, bits: Any, embedding: Any, chain_strength: Any = None, noise: Any = None) -> Device:
        if (target is None) == (bits is None):
            raise QdslError(
                'precision takes a target or a width: precision("advantage") or precision(bits=6)'
            )
        if callable(embedding):
            raise QdslError("embedding= takes chains; give a function to EmbeddingComposite(find_embedding=)")
        graph, unchecked = None, ""
        if target is None:
            machine = Machine(f"{checked_bits(bits)} bits", bits=bits, source="")
        elif isinstance(target, str | Machine):
            machine = Machine.named(target) if isinstance(target, str) else target
            try:
                graph = graph_of(machine)
            except ImportError as error:  # the rest of a report needs no extra
                unchecked = str(error)
        else:
            machine, graph, search = dwave.read_sampler(target)
            embedding = search if embedding is None else embedding
        if noise is not None:
            if not machine.analog:
                raise QdslError(f"noise is for an analog machine, and {machine.name!r} is digital")
            second_hand = tuple(name for name in machine.second_hand if name != "noise")
            source = machine.source.replace(NOISE_SOURCE, "noise as given")
            machine = changed(machine, noise=noise, second_hand=second_hand, source=source)
        if graph is None and not unchecked and (embedding is not None or chain_strength is not None):
            what = "an embedding needs a graph" if chain_strength is None else "chain_strength needs chains"
            raise QdslError(
                f"{what}, and {machine.name!r} couples every pair: pass a Machine with graph=, "
                "or a name or a sampler that has a king's or a D-Wave graph"
            )
        return Device(machine, graph, embedding, chain_strength, unchecked)

    @property
    def spin(self) -> bool:
        return self.machine.vartype == "SPIN"

    def place(self, ising: Coefficients, labels: Sequence[Hashable]) -> Embedding | None:
        """None where every pair is coupled. It raises ``Misfit``, or ``ImportError`` for want of an extra."""
        graph, size, given = self.graph, len(ising.linear), self.embedding
        self.require_size(size)
        if self.unchecked:
            raise ImportError(self.unchecked)
        if graph is None:
            return None
        if given is None or callable(given):
            self._require(ising.upper.nnz, "couplings", graph.counts[1])
            if given is None:
                given = {labels[bit]: chain for bit, chain in graph.search(labels, ising.upper).items()}
            else:
                given = given(as_bqm(ising, spin=True, labels=labels), graph)
            if size and not given:
                raise Misfit("no embedding in the machine's graph was found")
        embedding = Embedding(given, labels, graph)
        self._require(len(embedding.nodes), "bits in its chains", self.machine.size or np.inf)
        return embedding

    def require_size(self, size: int) -> None:
        self._require(
            size, "bits", min(self.graph.counts[0] if self.graph else size, self.machine.size or size)
        )

    def _require(self, count: int, what: str, most: float) -> None:
        if count > most:
            cause = "no embedding fits" if self.graph else "it does not fit"
            raise Misfit(f"{cause}: the model has {count:,} {what}, and the machine holds {most:,}")

    def embed(self, ising: Coefficients, labels: Sequence[Hashable]) -> Embedded | None:
        """By default an analog machine's chains are as strong as Ocean makes them, and others are safe."""
        if (embedding := self.place(ising, labels)) is None:
            return None
        strength = self.chain_strength
        if strength is None and self.machine.analog:
            strength = dwave.torque_compensation(ising)
        elif strength is None:
            load = np.abs(ising.linear) + incident(abs(ising.upper))
            safe = float(load[embedding.lengths > 1].max(initial=0.0)) / 2
            strength = np.floor(safe) + 1 if ising.is_whole else _SPARE * safe or ising.peak
        return Embedded(ising, embedding, strength)

    def in_parts(self, size: int) -> str:
        """How to run a model that does not fit, if any part is known to."""
        if not (most := self.most_bits(size)):
            return ""
        holds = "has chains for" if self.graph or self.unchecked else "holds"
        return (
            f"solve(sampler, calls=n, max_bits={most}) sends it in parts: "
            f"the machine {holds} any {counted(most, 'bit')}"
        )

    def most_bits(self, size: int) -> int:
        """Of up to ``size`` bits, how many it is known to hold however they are coupled."""
        most = self.machine.size or size
        if self.graph is None:
            return min(size, most, published_clique(self.machine.topology) if self.unchecked else most)
        try:
            size = self.graph.largest_clique(min(size, most))
        except ImportError:
            return 0
        while self.machine.size and sum(map(len, self.graph.clique(size).values())) > most:
            size -= 1
        return size

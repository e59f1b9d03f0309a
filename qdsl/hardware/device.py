"""What a model is to run on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from qdsl.errors import QdslError
from qdsl.hardware import dwave
from qdsl.hardware.machines import NOISE_SOURCE, Machine, checked_bits
from qdsl.targets.qubo.coefficients import Coefficients


@dataclass(frozen=True, eq=False)
class Device:
    """A machine, with its graph where chains are to be counted."""

    machine: Machine
    graph: Any = None
    embedding: Any = None  # chains, or a sampler's search for them
    chain_strength: Any = None

    @staticmethod
    def of(target: Any, bits: Any, embedding: Any, chain_strength: Any, noise: Any) -> Device:
        if (target is None) == (bits is None):
            raise QdslError(
                'precision takes a target or a width: precision("advantage") or precision(bits=6)'
            )
        if callable(embedding):
            raise QdslError("embedding= takes chains; give a function to EmbeddingComposite(find_embedding=)")
        graph = None
        if target is None:
            machine = Machine(f"{checked_bits(bits)} bits", bits=bits, source="")
        elif isinstance(target, str | Machine):
            machine = Machine.named(target) if isinstance(target, str) else target
        else:
            machine, graph, search = dwave.read_sampler(target)
            embedding = search if embedding is None else embedding
        if noise is not None:
            if not machine.analog:
                raise QdslError(f"noise is for an analog machine, and {machine.name!r} is digital")
            unchecked = tuple(name for name in machine.second_hand if name != "noise")
            source = machine.source.replace(NOISE_SOURCE, "noise as given")
            machine = replace(machine, noise=noise, second_hand=unchecked, source=source)
        if graph is None and embedding is not None:
            graph = dwave.graph_of(machine)
        if graph is None and chain_strength is not None:
            raise QdslError("chain_strength needs chains: pass a D-Wave sampler or an embedding")
        return Device(machine, graph, embedding, chain_strength)

    @property
    def spin(self) -> bool:
        return self.machine.vartype == "SPIN"

    def embed(self, ising: Coefficients, labels: Any) -> dwave.Embedded | None:
        """None if there is no graph, or if a search finds no chains."""
        if self.graph is None:
            return None
        return dwave.embed(ising, labels, self.machine, self.graph, self.embedding, self.chain_strength)

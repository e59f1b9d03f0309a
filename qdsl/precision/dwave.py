"""D-Wave's side: a sampler's ranges, chains as ``EmbeddingComposite`` makes them, and ``auto_scale``."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dimod
import numpy as np

from qdsl.errors import QdslError, require
from qdsl.ir.arrays import Array, row_of
from qdsl.precision.forms import incident
from qdsl.precision.machines import NOISE, NOISE_SOURCE, Machine, Range
from qdsl.qubo.assembly import Coefficients

_SEARCH_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Chains:
    """An embedding. ``strength`` is in the model's units, and any above ``safe_strength`` keeps the chains
    whole in every ground state.
    """

    embedding: dict[Hashable, tuple[Any, ...]]
    strength: float
    safe_strength: float

    @property
    def qubits(self) -> int:
        return sum(map(len, self.embedding.values()))

    @property
    def longest(self) -> int:
        return max(map(len, self.embedding.values()), default=0)

    @property
    def hold(self) -> bool:
        return self.longest <= 1 or self.strength > self.safe_strength

    def __repr__(self) -> str:
        if self.longest <= 1:
            return f"{self.qubits:,} qubits, one for each bit"
        return f"{self.qubits:,} qubits in chains of up to {self.longest}, at strength {self.strength:.4g}"


@dataclass(frozen=True, eq=False)
class Embedded:
    """``divisors`` are what each limit asks of ``auto_scale``; the counts are by field and by coupling."""

    chains: Chains
    divisors: dict[str, float]
    qubits: Array
    couplers: Array


def read_sampler(sampler: Any) -> tuple[Machine, Any, Any]:
    """The machine under any composites, its graph, and the embedding that a composite has fixed."""
    embedding, inner = None, sampler
    while "h_range" not in getattr(inner, "properties", {}):
        embedding = embedding or getattr(inner, "embedding", None)
        inner = getattr(inner, "child", None)
        if inner is None:
            raise QdslError(
                f"the target is a machine's name, a Machine or a D-Wave sampler, not {sampler!r:.80}; "
                "for a width, write precision(bits=n)"
            )
    properties = inner.properties
    per_group = "per_group_coupling_range" in properties
    topology = properties["topology"]
    machine = Machine(
        str(properties.get("chip_id", type(inner).__name__)),
        h_range=properties["h_range"],
        j_range=properties.get("extended_j_range") or properties["j_range"],
        coupling_range=properties.get(f"per_{'group' if per_group else 'qubit'}_coupling_range"),
        per_group=per_group,
        noise=NOISE,
        topology=(topology["type"], *topology["shape"]),
        source=f"ranges from the sampler's properties; {NOISE_SOURCE}",
        second_hand=("noise",),
    )
    return machine, graph_of(machine, inner.nodelist, inner.edgelist), embedding


def graph_of(machine: Machine, nodes: Any = None, edges: Any = None) -> Any:
    if (
        not machine.analog
        or not machine.topology
        or machine.topology[0] not in ("chimera", "pegasus", "zephyr")
    ):
        raise QdslError(
            f"an embedding needs a D-Wave graph, and {machine.name!r} has none: pass a sampler, "
            'or an analog Machine with a topology such as ("pegasus", 16)'
        )
    samplers = require("dwave.system.samplers.dwave_sampler", "dwave")
    return samplers.qpu_graph(machine.topology[0], machine.topology[1:], nodes, edges)


def _divisor(values: Array, limits: Range | None) -> float:
    if limits is None:
        return 0.0
    return float(max(values.max(initial=0.0) / limits[1], values.min(initial=0.0) / limits[0]))


def unembedded_divisors(ising: Coefficients, machine: Machine) -> dict[str, float]:
    """As if each bit were one qubit. Which couplers share a group is then unknown."""
    sums = 0.0 if machine.per_group else _divisor(incident(ising.upper), machine.coupling_range)
    return {
        "field": _divisor(ising.linear, machine.h_range),
        "coupling": _divisor(ising.upper.data, machine.j_range),
        "sum": sums,
    }


def embed(
    ising: Coefficients, labels: Sequence[Hashable], machine: Machine, graph: Any, given: Any, strength: Any
) -> Embedded | None:
    """The model on the graph, or None if no embedding was given and none is found."""
    size, upper = len(labels), ising.upper
    if given is None and (size > len(graph) or upper.nnz > graph.number_of_edges()):
        return None
    tools, rows = require("dwave.embedding", "dwave"), row_of(upper)
    pairs = list(zip(rows.tolist(), upper.indices.tolist(), strict=True))
    if given is None:
        chains = require("minorminer", "dwave").find_embedding(
            pairs + [(bit, bit) for bit in range(size)],
            list(graph.edges),
            random_seed=0,
            timeout=_SEARCH_SECONDS,
        )
        if len(chains) < size:
            return None
    else:
        chains = _by_column(given, labels, graph)
    source = dimod.BQM.from_numpy_vectors(ising.linear, (rows, upper.indices, upper.data), 0.0, "SPIN")
    chosen = tools.chain_strength.uniform_torque_compensation if strength is None else strength
    value = chosen(source, chains) if callable(chosen) else chosen
    if not isinstance(value, numbers.Real) or not 0 < float(value) < np.inf:
        raise QdslError(
            f"chain_strength is a positive number, or a function that gives one, not {value!r:.80}"
        )
    try:
        structure = tools.EmbeddedStructure(graph.edges, chains)
        couplers = np.array([len(list(structure.interaction_edges(*pair))) for pair in pairs], dtype=int)
        for position in np.flatnonzero(couplers == 0)[:1]:
            u, v = pairs[position]
            raise QdslError(
                f"no coupler joins the chains of {labels[u]!r} and {labels[v]!r} in the embedding"
            )
        target = structure.embed_bqm(source, chain_strength=float(value), smear_vartype=dimod.SPIN)
    except tools.exceptions.EmbeddingError as error:
        raise QdslError(
            f"the embedding's chain for {labels[error.source_node]!r} is empty or not connected"
        ) from error

    qubits = np.array([len(chains[bit]) for bit in range(size)], dtype=int)
    # A broken chain is mended by flipping its lighter side, which bears at most half of the load.
    load = np.abs(ising.linear) + incident(abs(upper))
    embedding = {label: tuple(chains[bit]) for bit, label in enumerate(labels)}
    fields, (_, _, couplings), _ = target.to_numpy_vectors()
    divisors = {
        "field": _divisor(fields, machine.h_range),
        "coupling": _divisor(upper.data / couplers, machine.j_range),
        "chain": _divisor(couplings, machine.j_range),
        "sum": _divisor(_coupling_sums(target, machine, graph), machine.coupling_range),
    }
    safe = float(load[qubits > 1].max(initial=0.0)) / 2
    return Embedded(Chains(embedding, float(value), safe), divisors, qubits, couplers)


def _by_column(given: Any, labels: Sequence[Hashable], graph: Any) -> dict[int, tuple[Any, ...]]:
    if not isinstance(given, Mapping):
        raise QdslError(f"an embedding maps each bit's label to its qubits, and this is {given!r:.80}")
    indexed = not all(label in given for label in labels) and all(bit in given for bit in range(len(labels)))
    chains: dict[int, tuple[Any, ...]] = {}
    taken: set[Any] = set()
    for bit, label in enumerate(labels):
        chain = given.get(bit if indexed else label)
        if not np.iterable(chain):
            raise QdslError(f"the embedding has no chain of qubits for {label!r}")
        chains[bit] = tuple(chain)
        for qubit in chains[bit]:
            if qubit not in graph or qubit in taken:
                fault = "another chain has too" if qubit in taken else "the machine lacks"
                raise QdslError(f"the chain for {label!r} has the qubit {qubit!r}, which {fault}")
            taken.add(qubit)
    return chains


def _coupling_sums(target: dimod.BQM, machine: Machine, graph: Any) -> Array:
    if machine.per_group and machine.topology[0] == "zephyr":
        groups = require("dwave.system.coupling_groups", "dwave").coupling_groups(graph)
        couplings = {frozenset(pair): bias for pair, bias in target.quadratic.items()}
        return np.array([sum(couplings.get(frozenset(pair), 0.0) for pair in group) for group in groups])
    return np.array([sum(target.adj[qubit].values()) for qubit in target.variables], dtype=float)

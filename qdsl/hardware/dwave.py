"""D-Wave's side: a sampler's ranges, chains as ``EmbeddingComposite`` makes them, and ``auto_scale``."""

from __future__ import annotations

import bisect
import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dimod
import numpy as np

from qdsl.errors import QdslError, require
from qdsl.hardware.machines import NOISE, NOISE_SOURCE, Machine, Range
from qdsl.ir.arrays import Array, first_true, row_of
from qdsl.targets.qubo.coefficients import Coefficients, incident

_SEARCH_SECONDS = 30


@dataclass(frozen=True, eq=False)
class Chains:
    """An embedding. ``strength`` is in the model's units, and any above ``safe_strength`` keeps the chains
    whole in every ground state. Where each chain was given its own, ``strength`` is a dict by label.
    """

    embedding: dict[Hashable, tuple[Any, ...]]
    strength: float | dict[Hashable, float]
    safe_strength: float
    hold: bool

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


@dataclass(frozen=True, eq=False)
class Embedded:
    """``divisors`` are what each limit asks of ``auto_scale``; the counts are by field and by coupling."""

    chains: Chains
    divisors: dict[str, float]
    qubits: Array
    couplers: Array


def read_sampler(sampler: Any) -> tuple[Machine, Any, Any]:
    """The machine under any composites, its graph, and their chains: fixed ones, or else their search."""
    layers, inner = [], sampler
    while "h_range" not in getattr(inner, "properties", {}):
        layers.append(inner)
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
    usable = next((each for each in layers if isinstance(each, dimod.StructureComposite)), inner)
    fixed = next((each.embedding for each in layers if getattr(each, "embedding", None)), None)
    return machine, graph_of(machine, usable.nodelist, usable.edgelist), fixed or partial(_search, layers)


def _search(layers: Sequence[Any], source: dimod.BQM, graph: Any) -> Any:
    """The chains of the outermost layer that makes any. With none, those of an ``AutoEmbeddingComposite``."""
    system, minorminer = require("dwave.system", "dwave"), require("minorminer", "dwave")
    kinds = (system.DWaveCliqueSampler, system.EmbeddingComposite)
    layer: Any = next((each for each in layers if isinstance(each, kinds)), None)
    if isinstance(layer, system.DWaveCliqueSampler):
        return layer.clique(source.variables)
    named = all(bit in graph for bit in source.variables)
    direct = named and all(graph.has_edge(*pair) for pair in source.quadratic)
    if direct and (layer is None or isinstance(layer, system.AutoEmbeddingComposite)):
        return {bit: (bit,) for bit in source.variables}
    find, options = minorminer.find_embedding, {}
    if layer is not None:
        find, options = layer.find_embedding, layer.embedding_parameters
    if find is minorminer.find_embedding:
        options = {"random_seed": 0, "timeout": _SEARCH_SECONDS, **options}
    edges = list(graph.edges) if layer is None else layer.target_structure.edgelist
    return find([*source.quadratic, *((bit, bit) for bit in source.variables)], edges, **options)


def graph_of(machine: Machine, nodes: Any = None, edges: Any = None) -> Any:
    if not (machine.analog and machine.topology and machine.topology[0] in ("chimera", "pegasus", "zephyr")):
        raise QdslError(
            f"an embedding needs a D-Wave graph, and {machine.name!r} has none: pass a sampler, "
            'or an analog Machine with a topology such as ("pegasus", 16)'
        )
    samplers = require("dwave.system.samplers.dwave_sampler", "dwave")
    return samplers.qpu_graph(machine.topology[0], machine.topology[1:], nodes, edges)


def clique(graph: Any, size: int) -> dict[int, Any]:
    """Chains for so many bits that all meet, or for as many as the graph holds."""
    search = require("minorminer.busclique", "dwave").find_clique_embedding

    def find(bits: int) -> dict[int, Any]:
        # On Zephyr, minorminer never returns from a search for 5 to 8 chains.
        asked = 9 if 4 < bits < 9 and graph.graph["family"] == "zephyr" else bits
        return {
            bit: chain for bit, chain in search(asked, graph, seed=0, use_cache=False).items() if bit < bits
        }

    size = min(size, len(graph))
    chains = find(size) or find(bisect.bisect(range(1, size), False, key=lambda each: not find(each)))
    if not chains:
        raise QdslError("the machine has no working qubits to embed a QUBO in")
    return chains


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
    """The model on the graph, or None if ``given`` is a search that finds no chains."""
    size, upper = len(labels), ising.upper
    if callable(given) and (size > len(graph) or upper.nnz > graph.number_of_edges()):
        return None
    tools, rows = require("dwave.embedding", "dwave"), row_of(upper)
    source = dimod.BQM.from_numpy_vectors(
        ising.linear, (rows, upper.indices, upper.data), 0.0, "SPIN", variable_order=labels
    )
    if callable(given) and not (given := given(source, graph)) and size:
        return None
    chains = _by_label(given, labels, graph)
    pairs = [(labels[u], labels[v]) for u, v in zip(rows.tolist(), upper.indices.tolist(), strict=True)]
    try:
        structure = tools.EmbeddedStructure(graph.edges, chains)
    except tools.exceptions.EmbeddingError as error:
        raise QdslError(
            f"the embedding's chain for {error.source_node!r} is empty or not connected"
        ) from error
    couplers = np.array([len(list(structure.interaction_edges(*pair))) for pair in pairs], dtype=int)
    if (position := first_true(couplers == 0)) is not None:
        u, v = pairs[position]
        raise QdslError(f"no coupler joins the chains of {u!r} and {v!r} in the embedding")
    chosen = tools.chain_strength.uniform_torque_compensation if strength is None else strength
    value = _strengths(chosen(source, structure) if callable(chosen) else chosen, labels)
    target = structure.embed_bqm(source, chain_strength=value, smear_vartype=dimod.SPIN) if size else source

    qubits = np.array([len(chains[label]) for label in labels], dtype=int)
    # A broken chain is mended by flipping its lighter side, which bears at most half of the load.
    safe = (np.abs(ising.linear) + incident(abs(upper))) / 2
    hold = (np.array(list(value.values())) if isinstance(value, dict) else value) > safe
    fields, (_, _, couplings), _ = target.to_numpy_vectors()
    divisors = {
        "field": _divisor(fields, machine.h_range),
        "coupling": _divisor(upper.data / couplers, machine.j_range),
        "chain": _divisor(couplings, machine.j_range),
        "sum": _divisor(_coupling_sums(target, machine, graph), machine.coupling_range),
    }
    found = Chains(chains, value, float(safe[qubits > 1].max(initial=0.0)), bool(hold[qubits > 1].all()))
    return Embedded(found, divisors, qubits, couplers)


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


def _by_label(given: Any, labels: Sequence[Hashable], graph: Any) -> dict[Hashable, tuple[Any, ...]]:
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

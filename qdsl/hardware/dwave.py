"""D-Wave's side: a sampler's ranges and chains, and ``auto_scale``."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import dimod
import numpy as np

from qdsl.errors import QdslError, require
from qdsl.hardware.embedding import Embedded
from qdsl.hardware.graphs import Graph, dwave_graph, find_embedding
from qdsl.hardware.machines import NOISE, NOISE_SOURCE, Machine, Range
from qdsl.ir.arrays import Array
from qdsl.targets.qubo.coefficients import Coefficients, incident, lookup


def read_sampler(sampler: Any) -> tuple[Machine, Graph, Any]:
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
    graph = dwave_graph(machine.topology, usable.nodelist, usable.edgelist)
    return machine, graph, fixed or partial(_search, layers)


def _search(layers: Sequence[Any], source: dimod.BQM, graph: Graph) -> Any:
    """The chains of the outermost layer that makes any. With none, those of an ``AutoEmbeddingComposite``."""
    system, minorminer = require("dwave.system", "dwave"), require("minorminer", "dwave")
    kinds = (system.DWaveCliqueSampler, system.EmbeddingComposite)
    layer: Any = next((each for each in layers if isinstance(each, kinds)), None)
    if isinstance(layer, system.DWaveCliqueSampler):
        return layer.clique(source.variables)
    named = all(bit in graph for bit in source.variables)
    direct = named and all(graph.joins(*pair) for pair in source.quadratic)
    if direct and (layer is None or isinstance(layer, system.AutoEmbeddingComposite)):
        return {bit: (bit,) for bit in source.variables}
    if layer is None:
        return find_embedding(source.variables, source.quadratic, list(graph.networkx.edges))
    edges, options = layer.target_structure.edgelist, layer.embedding_parameters
    if layer.find_embedding is minorminer.find_embedding:
        return find_embedding(source.variables, source.quadratic, edges, **options)
    pairs = [*source.quadratic, *((bit, bit) for bit in source.variables)]
    return layer.find_embedding(pairs, edges, **options)


def torque_compensation(ising: Coefficients) -> float:
    """Ocean's default chain strength: 1.414 · RMS(J) · √(mean degree)."""
    couplings = ising.upper.data
    return float(1.414 * np.sqrt(2 * (couplings @ couplings) / len(ising.linear))) if len(couplings) else 1.0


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


def divisors(embedded: Embedded, machine: Machine, graph: Graph | None) -> dict[str, float]:
    """What each limit asks of ``auto_scale``."""
    fields, upper, _ = embedded.physical
    sums = incident(upper)
    if machine.per_group and graph and graph.networkx.graph.get("family") == "zephyr":
        position = {node: at for at, node in enumerate(embedded.embedding.nodes)}
        groups = require("dwave.system.coupling_groups", "dwave").coupling_groups(graph.networkx)
        used = [
            (number, position[u], position[v])
            for number, group in enumerate(groups)
            for u, v in group
            if u in position and v in position
        ]
        number, u, v = np.array(used, dtype=np.int64).reshape(-1, 3).T
        sums = np.bincount(number, lookup(upper + upper.T, u, v))
    return {
        "field": _divisor(fields, machine.h_range),
        "coupling": _divisor(embedded.ising.upper.data / embedded.couplers, machine.j_range),
        "chain": _divisor(upper.data, machine.j_range),
        "sum": _divisor(sums, machine.coupling_range),
    }

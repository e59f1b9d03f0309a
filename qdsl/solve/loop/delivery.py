"""The form in which a QUBO reaches the sampler: its size, its width, and a D-Wave machine's chains."""

from __future__ import annotations

import math
import numbers
from typing import Any, NamedTuple

import dimod
from numpy.random import Generator

from qdsl.errors import QdslError, require
from qdsl.hardware import dwave
from qdsl.hardware.machines import top
from qdsl.ir.arrays import Array, Sparse, row_of
from qdsl.solve.loop.qubo import Qubo
from qdsl.solve.loop.rounding import rounded
from qdsl.solve.options import Loop
from qdsl.solve.parameters import Parameters
from qdsl.targets.qubo.coefficients import Coefficients

_ENUMERATED_BITS = 12  # for a sampler that lists every pattern
_RIVALS_PRECISION = 8  # on fewer bits, the penalties between rival moves would drown their gains
_ANALOG_PRECISION = 7  # finer steps are lost in a QPU's noise
_WHOLE_PRECISION = 40  # sums of wider numbers would round in float64


class Limits(NamedTuple):
    """``rivals``: whether the machine is fine enough for the penalties that keep rival moves apart."""

    bits: float
    rivals: bool


class Delivery:
    """``sampler`` is the one to call. A QPU gets the chains of one clique, which fit any QUBO that small."""

    def __init__(self, sampler: Any, loop: Loop, sites: int, chain_strength: Any) -> None:
        takes = Parameters(sampler)
        self.sampler, self._loop, self._strength = sampler, loop, chain_strength
        self._precision = loop.precision or (_ANALOG_PRECISION if takes.is_qpu else None)
        self._chains: dict[int, Any] = {}
        self._sends_chains = False
        bits = loop.max_bits or (_ENUMERATED_BITS if takes.ends_in("ExactSolver") else math.inf)
        if cliques := [each for each in takes.layers if hasattr(each, "largest_clique_size")]:
            bits = min(bits, cliques[0].largest_clique_size)
        elif "h_range" in getattr(takes.layers[-1], "properties", {}):
            self._machine, self._graph, _ = dwave.read_sampler(sampler)
            self._chains = dwave.clique(self._graph, int(min(bits, sites)))
            bits = len(self._chains)
            self._hand_over_chains(takes.layers)
        self.limits = Limits(bits, (self._precision or math.inf) >= _RIVALS_PRECISION)

    def _hand_over_chains(self, layers: list[Any]) -> None:
        system = require("dwave.system", "dwave")
        embedder = next((each for each in layers if isinstance(each, system.EmbeddingComposite)), None)
        if embedder is None:
            self.sampler = system.FixedEmbeddingComposite(self.sampler, self._chains)
        elif embedder is self.sampler and type(embedder).__module__.startswith("dwave."):
            self.sampler = system.FixedEmbeddingComposite(embedder.child, self._chains)
        elif isinstance(embedder, system.LazyFixedEmbeddingComposite) or embedder.embedding_parameters:
            raise QdslError(
                f"each call gets another QUBO, so {type(embedder).__name__} cannot keep its own chains or "
                "embedding_parameters: put a plain EmbeddingComposite in its place"
            )
        else:  # it is inside the user's own composite, which must see every call
            self._sends_chains = True

    def arguments(self, bqm: dimod.BQM) -> dict[str, Any]:
        if not self._sends_chains:
            return {}
        return {"embedding_parameters": {"fixed_chains": {bit: self._chains[bit] for bit in bqm.variables}}}

    def bqm(self, qubo: Qubo, rng: Generator) -> dimod.BQM:
        if not (qubo.linear.any() or qubo.upper.data.any()):  # every sample ties, which neal warns of
            qubo = Qubo(rng.choice([-1.0, 1.0], len(qubo.linear)), qubo.upper)
        if self._precision is None:
            return _bqm(*qubo, "BINARY")
        ising = rounded(qubo, top(min(self._precision, _WHOLE_PRECISION)), rng)
        bqm = _bqm(ising.linear, ising.upper, "SPIN")
        if self._chains and not self._loop.precision:
            bqm.scale(1 / self._divisor(ising))
        return bqm

    def _divisor(self, ising: Coefficients) -> float:
        """What brings it within the machine's ranges. A chain strength that does not scale is left out."""
        labels = range(len(ising.linear))
        found = dwave.embed(ising, labels, self._machine, self._graph, self._chains, self._strength)
        assert found is not None
        scales = ising.upper.nnz and not isinstance(self._strength, numbers.Real)
        return max(found.divisors[each] for each in (found.divisors if scales else ("field", "coupling")))


def _bqm(linear: Array, upper: Sparse, vartype: str) -> dimod.BQM:
    kept = upper.data != 0
    couplings = row_of(upper)[kept], upper.indices[kept], upper.data[kept]
    return dimod.BQM.from_numpy_vectors(linear, couplings, 0.0, vartype)

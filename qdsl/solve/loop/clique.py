"""One embedding for every call of a QPU: the chains of a clique, which fit any QUBO that small."""

from __future__ import annotations

import numbers
from functools import partial
from typing import Any

import dimod
import numpy as np

from qdsl.errors import QdslError, require
from qdsl.hardware import dwave
from qdsl.hardware.device import Device
from qdsl.solve.budget import Answer
from qdsl.solve.parameters import Parameters
from qdsl.targets.qubo.coefficients import Coefficients

_FEW_BROKEN, _MANY_BROKEN = 0.03, 0.12  # chains that never break are stiffer than they need be
_PREFACTORS = 0.25, 3.0  # of Ocean's uniform torque compensation


class Clique:
    """``sampler`` is the one to call. Unless the user gave a chain strength, it follows the broken chains."""

    def __init__(self, layers: list[Any], bits: int, arguments: dict[str, Any]) -> None:
        if "embedding_parameters" in arguments:
            raise QdslError("every call gets the chains of one clique, so embedding_parameters= has no use")
        system, outer = require("dwave.system", "dwave"), layers[0]
        self._machine, self._graph, _ = dwave.read_sampler(outer)
        self.sampler, self.chains = outer, self._graph.clique(self._graph.largest_clique(bits))
        if not self.chains:
            raise QdslError("the machine has no working qubits to embed a QUBO in")
        embedder = next((each for each in layers if isinstance(each, system.EmbeddingComposite)), None)
        if embedder is None:
            self.sampler = system.FixedEmbeddingComposite(outer, self.chains)
        elif embedder is outer and type(outer).__module__.startswith("dwave."):
            self.sampler = system.FixedEmbeddingComposite(outer.child, self.chains)
        elif isinstance(embedder, system.LazyFixedEmbeddingComposite) or embedder.embedding_parameters:
            raise QdslError(
                f"each call gets another QUBO, so {type(embedder).__name__} cannot keep its own chains or "
                "embedding_parameters: put a plain EmbeddingComposite in its place"
            )
        # The user's own composite must see every call, so the chains go through it.
        self._sends_chains, self._takes = self.sampler is outer, Parameters(self.sampler)
        self._given, self._prefactor = arguments.get("chain_strength"), 0.6

    @property
    def _strength(self) -> Any:
        if self._given is not None or "chain_strength" not in self._takes:
            return self._given
        torque = require("dwave.embedding.chain_strength", "dwave").uniform_torque_compensation
        return partial(torque, prefactor=self._prefactor)

    def arguments(self, bqm: dimod.BQM) -> dict[str, Any]:
        arguments = {} if self._strength is None else {"chain_strength": self._strength}
        if self._sends_chains and "embedding_parameters" in self._takes:
            arguments["embedding_parameters"] = {
                "fixed_chains": {bit: self.chains[bit] for bit in bqm.variables}
            }
        return arguments

    def divisor(self, ising: Coefficients) -> float:
        """What brings it within the machine's ranges. A chain strength that does not scale is left out."""
        device = Device(self._machine, self._graph, self.chains, self._strength)
        embedded = device.embed(ising, range(len(ising.linear)))
        assert embedded is not None
        found = dwave.divisors(embedded, self._machine, self._graph)
        scales = ising.upper.nnz and not isinstance(self._given, numbers.Real)
        return max(found[each] for each in (found if scales else ("field", "coupling")))

    def learn(self, answer: Answer) -> None:
        if answer.couplings and len(shares := answer.info.get("chain_break_fraction", ())):
            broken = np.mean(shares)
            factor = 0.8 if broken < _FEW_BROKEN else 1.25 if broken > _MANY_BROKEN else 1.0
            self._prefactor = float(np.clip(self._prefactor * factor, *_PREFACTORS))

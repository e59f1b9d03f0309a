"""The form in which a QUBO reaches the sampler: its size, its width and its scale."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import dimod
from numpy.random import Generator

from qdsl.errors import QdslError
from qdsl.hardware.machines import top
from qdsl.ir.arrays import Array, Sparse, row_of
from qdsl.solve.loop.clique import Clique
from qdsl.solve.loop.qubo import Qubo
from qdsl.solve.loop.rounding import rounded
from qdsl.solve.options import Loop
from qdsl.solve.parameters import STARTS, Parameters

_ENUMERATED_BITS = 12  # for a sampler that lists every pattern
_RIVALS_PRECISION = 8  # on fewer bits, the penalties between rival moves would drown their gains
_ANALOG_PRECISION = 7  # finer steps are lost in a QPU's noise
_WHOLE_PRECISION = 40  # sums of wider numbers would round in float64


class Limits(NamedTuple):
    """``rivals``: whether the machine is fine enough for the penalties that keep rival moves apart."""

    bits: float
    rivals: bool


class Delivery:
    """``sampler`` is the one to call."""

    def __init__(self, sampler: Any, loop: Loop, sites: int, arguments: dict[str, Any]) -> None:
        takes, self._is_whole = Parameters(sampler), loop.precision is not None
        self._precision = loop.precision or (_ANALOG_PRECISION if takes.is_qpu else None)
        self.sampler, self.clique = sampler, None
        if starts := [name for name in STARTS if name in arguments]:
            raise QdslError(f"each call gets another QUBO, so {starts[0]}= fits none of them: use initial=")
        bits = loop.max_bits or (_ENUMERATED_BITS if takes.ends_in("ExactSolver") else math.inf)
        if own := [each for each in takes.layers if hasattr(each, "largest_clique_size")]:
            bits = min(bits, own[0].largest_clique_size)
        elif "h_range" in getattr(takes.layers[-1], "properties", {}):
            self.clique = Clique(takes.layers, int(min(bits, sites)), arguments)
            self.sampler, bits = self.clique.sampler, len(self.clique.chains)
        self.limits = Limits(bits, (self._precision or math.inf) >= _RIVALS_PRECISION)

    def arguments(self, bqm: dimod.BQM) -> dict[str, Any]:
        return self.clique.arguments(bqm) if self.clique else {}

    def bqm(self, qubo: Qubo, rng: Generator) -> dimod.BQM:
        if not (qubo.linear.any() or qubo.upper.data.any()):  # every sample ties, which neal warns of
            qubo = Qubo(rng.choice([-1.0, 1.0], len(qubo.linear)), qubo.upper)
        if self._precision is None:
            return _bqm(*qubo, "BINARY")
        ising = rounded(qubo, top(min(self._precision, _WHOLE_PRECISION)), rng)
        bqm = _bqm(ising.linear, ising.upper, "SPIN")
        if self.clique and not self._is_whole:
            bqm.scale(1 / self.clique.divisor(ising))
        return bqm


def _bqm(linear: Array, upper: Sparse, vartype: str) -> dimod.BQM:
    kept = upper.data != 0
    couplings = row_of(upper)[kept], upper.indices[kept], upper.data[kept]
    return dimod.BQM.from_numpy_vectors(linear, couplings, 0.0, vartype)

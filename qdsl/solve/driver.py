"""``Model.solve``."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.interop.exports import to_bqm
from qdsl.qubo.compiled import Compiled
from qdsl.qubo.result import Result


def solve(compiled: Compiled, sampler: Any, seed: int | None, *rest: Any) -> Result:
    import neal

    if not compiled.layout.size:
        return Result(compiled, np.zeros((1, 0), dtype=np.int8))
    bqm = to_bqm(compiled, False, False)
    if sampler is None:
        return Result.of_samples(compiled, neal.SimulatedAnnealingSampler().sample(bqm, seed=seed, num_reads=30))
    return Result.of_samples(compiled, sampler.sample(bqm, **rest[-1]))

"""The one door through which every QUBO of a fit is solved."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from qdsl import Expr, Model
from qdsl.cluster.qubo import Qubo
from qdsl.ir.arrays import Array
from qdsl.solve.parameters import Parameters
from qdsl.typing import Sampler


class Solver:
    """Sends QUBOs to the user's sampler or to ours, counts them and keeps the last model."""

    def __init__(self, sampler: Sampler | None, arguments: Mapping[str, Any], rng: Generator) -> None:
        self.sampler, self.arguments, self.rng = sampler, arguments, rng
        self.model: Model | None = None
        self.count = 0
        self.is_ours = sampler is None and not arguments  # then a QUBO costs only its size, and no call

    def options(self, qubo: Qubo, sweeps: int = 0, num_reads: int = 1, fresh: bool = False) -> Array:
        """Each point's option. Unless the search is ``fresh``, it starts from where all stay."""
        if self.is_ours and (fresh or not sweeps):
            self.count += 1
            return qubo.annealed(self.rng, sweeps, num_reads) if fresh else qubo.descended()
        H, bits = qubo.expression()
        stay = np.zeros(bits.shape, dtype=np.int64)
        stay[..., :1] = qubo.one_hot
        found = self.solve(H.compile(), bits, None if fresh else stay, sweeps=sweeps, num_reads=num_reads)
        found = stay if found is None else found
        return np.asarray(found.argmax(axis=1) if qubo.one_hot else found)

    def solve(self, model: Model, variable: Expr, start: Array | None = None, **effort: int) -> Array | None:
        """The variable in the best feasible sample, if any. ``effort`` is for the built-in annealer alone."""
        self.model, self.count = model, self.count + 1
        arguments: dict[str, Any] = {"seed": int(self.rng.integers(2**31))}
        if self.sampler is None:
            arguments |= effort if start is None else {**effort, "initial": {variable: start}}
        else:
            arguments["polish"] = True
            takes = Parameters(self.sampler)  # its own starts may be costly, and the loop's are free
            if start is not None and not takes.gets_whole(self.arguments, model.num_variables):
                arguments["initial"] = {variable: start}
        result = model.solve(self.sampler, **{**arguments, **self.arguments})
        if result.info.get("interrupted"):  # solve() absorbs Ctrl-C, and the fit would go on to its next QUBO
            raise KeyboardInterrupt
        if "failure" in result.info:  # likewise
            raise result.info["failure"]
        return np.asarray(result[0][variable]) if len(result) and result[0].feasible else None

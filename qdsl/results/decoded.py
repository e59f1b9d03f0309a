"""Bit patterns as the user's variables, judged by the objective and the conditions as they were written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.targets.qubo.compiled import Compiled

_MAX_HELD = 1 << 22  # values at once


def chunks(samples: int, values_each: int) -> Iterator[slice]:
    step = max(1, _MAX_HELD // max(values_each, 1))
    return (slice(start, start + step) for start in range(0, samples, step))


class Decoded:
    """``bits`` has a row for each sample. ``index`` and ``valid`` have one for each written variable.

    ``refined`` grid indices have fractions, which the bits lack. ``order`` ranks the samples: feasible ones
    first, and then by objective.
    """

    def __init__(self, compiled: Compiled, bits: Array, refined: Array | None = None) -> None:
        compiled.require_bound()
        self.compiled, self.written, self.bits = compiled, compiled.written, bits
        index, self.valid = compiled.decode(bits)
        self.index, self.is_refined = index if refined is None else refined, refined is not None
        self.objectives = np.empty(len(bits))
        self.feasible: Array = np.asarray(self.valid.all(axis=0))
        problem = self.written.centred
        for part in chunks(len(bits), len(compiled.problem.symbols)):
            values = self.centred_values(part)
            self.objectives[part] = problem.evaluate_objective(values)
            self.feasible[part] &= ~problem.broken(values).any(axis=0)
        self.order = np.lexsort((self.objectives, ~self.feasible))

    def centred_values(self, samples: slice | Array) -> Array:
        return self.written.centred.values_at(self.written.layout.variables, self.index[:, samples])

    @property
    def least(self) -> float:
        """The best objective of a feasible sample, or +∞."""
        return float(self.objectives[self.feasible].min(initial=np.inf))

    @cached_property
    def energies(self) -> Array:
        parts = chunks(len(self.bits), len(self.compiled.program.symbols))
        return np.concatenate([np.zeros(0), *(self.compiled.energies(self.bits[part]) for part in parts)])

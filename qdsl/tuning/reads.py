"""What one call's samples say about the QUBO that they came from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.hardware.penalties import least_costs
from qdsl.ir.arrays import Array
from qdsl.ir.program import Purpose
from qdsl.results.decoded import Decoded
from qdsl.solve.budget import Answer
from qdsl.targets.qubo.compiled import Compiled

_MAX_READS = 100  # more would steer no better


@dataclass(frozen=True, eq=False)
class Reads:
    """``feasible`` and ``objectives`` cover every sample. The rest has a column for each of the lowest few.

    ``index`` has each of the problem's symbols as a grid index, and ``broken`` a row for each slot.
    """

    feasible: Array
    objectives: Array
    occurrences: Array
    shares: Array
    index: Array
    broken: Array

    @staticmethod
    def of(model: Compiled, answer: Answer) -> Reads:
        decoded, counts = Decoded(model, answer.bits), answer.occurrences
        kept = np.argsort(decoded.energies, kind="stable")[:_MAX_READS] if len(counts) > _MAX_READS else ...
        bits, problem, ids = answer.bits[kept], model.centred, model.layout.variables
        index = np.zeros((len(problem.symbols), len(bits)), dtype=np.int64)
        index[0], index[ids] = 1, model.layout.decode(bits)[0]
        broken = _false(model, bits)
        broken[1 : len(problem.conditions) + 1] = problem.broken(problem.values_at(ids, index[ids]))
        shares = counts[kept] / counts[kept].sum()
        return Reads(decoded.feasible, decoded.objectives, counts, shares, index, broken)

    @property
    def typical(self) -> float:
        """The mean objective of the better half of the feasible reads."""
        found = np.sort(self.objectives[self.feasible])
        return float(found[: (len(found) + 1) // 2].mean()) if len(found) else np.inf


def _false(model: Compiled, bits: Array) -> Array:
    """By slot and sample: whether an encoding is invalid, or an auxiliary is a step or more from true."""
    program, expansion = model.program, model.layout.expansion
    paid = np.zeros((len(program.slots), len(bits)))
    values = expansion.matrix @ bits.T.astype(float) + expansion.constant[:, None]
    values[program.symbols.is_open] = model.known[program.symbols.is_open, None]
    for block in program.blocks:
        if len(rows := np.flatnonzero(program.slots.purpose[block.slot] > Purpose.CONDITION)):
            own = block.take(rows)
            np.add.at(paid, own.slot, own.gain[:, None] * own.rows.evaluate(values) ** (1 + own.squared))
    return np.asarray(paid > least_costs(model)[:, None] / 2)

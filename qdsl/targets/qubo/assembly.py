"""Adding up the blocks into coefficients, as one QUBO or kept apart by origin."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from qdsl.analysis.noise import SAME_RATIO
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, any_by, row_of, run_starts, sum_by
from qdsl.ir.problem import Pairwise
from qdsl.ir.program import Block, Program
from qdsl.ir.quadratic import LONG_SUM, Quadratic
from qdsl.ir.rows import ONE, Rows
from qdsl.targets.qubo.binary_expansion import Expansion, substitute
from qdsl.targets.qubo.coefficients import Coefficients, Provenance
from qdsl.targets.qubo.residue import drop_residue
from qdsl.weights.derive import Weights

_FAR = 100.0


@dataclass(frozen=True, eq=False)
class Parts:
    """The energy, with the weights and placeholders multiplied into each ``gain`` and ``scale``."""

    blocks: Sequence[Block]
    pairwise: Sequence[Pairwise]
    drops_residue: bool = False

    def without_residue(self) -> Parts:
        """The same, with zero for a coefficient that is only the residue of a float cancellation."""
        return replace(self, drops_residue=True)

    def too_light(self, weights: Weights) -> Array:
        """The slots whose penalties, as they are here, may fall short of their need."""
        return np.flatnonzero(weights.value < weights.needed * (1 - SAME_RATIO))

    def energies(self, expansion: Expansion, bits: Array) -> Array:
        """Of each row of bits."""
        return self._at(expansion.matrix @ bits.T.astype(float) + expansion.constant[:, None])

    def _at(self, values: Array) -> Array:
        """From every symbol's value, a column per sample."""
        total = np.zeros(values.shape[1])
        for block in self.blocks:
            rows = block.rows.evaluate(values)
            total += block.gain @ (rows**2 if block.squared else rows)
        return sum((block.evaluate(values) for block in self.pairwise), total)

    def quadratic(self, size: int) -> Quadratic:
        plain = (each for each in self.blocks if not each.squared)
        sums = [each.rows * each.gain if np.count_nonzero(each.gain != 1) else each.rows for each in plain]
        # A large sum is converted by itself, since joining it to the others would copy it.
        large = [rows for rows in sums if len(rows.coef) > LONG_SUM]
        if small := [rows for rows in sums if len(rows.coef) <= LONG_SUM]:
            large.append(Rows.total(small, max(rows.count for rows in small)))
        forms = [Quadratic.of_sum(rows, size) for rows in large]
        forms += [Quadratic.of_squares(each.rows, each.gain, size) for each in self.blocks if each.squared]
        forms += [Quadratic.of_blocks(self.pairwise, size)] if self.pairwise else []
        return Quadratic.total(forms, size)

    def assemble(self, expansion: Expansion) -> Coefficients:
        constant = expansion.constant
        # Multiplied out, the square of a number far from 0 would cancel away the offset's digits.
        cancels = any(each.squared for each in self.blocks) and np.abs(constant).max() > _FAR
        offset = float(self._at(constant[:, None])[0]) if cancels else None
        with np.errstate(over="ignore", invalid="ignore"):
            linear, upper, offset = substitute(self.quadratic(len(constant)), expansion, offset)
            require_finite(linear.sum() + upper.data.sum() + offset)
        if self.drops_residue:
            drop_residue(linear, upper, lambda: self._unsigned(expansion))
        return Coefficients(linear, upper, offset)

    def _unsigned(self, expansion: Expansion) -> Coefficients:
        blocks = [
            replace(each, rows=replace(each.rows, coef=abs(each.rows.coef)), gain=abs(each.gain))
            for each in self.blocks
        ]
        pairwise = [replace(each, matrix=abs(each.matrix), scale=abs(each.scale)) for each in self.pairwise]
        outward = replace(expansion, matrix=abs(expansion.matrix), constant=abs(expansion.constant))
        return Parts(blocks, pairwise).assemble(outward)

    def by_origin(self, expansion: Expansion, label_of: Array) -> Provenance:
        """Each label gets a copy of the symbols and bits that it touches, so one assembly serves all."""
        size, bits = expansion.matrix.shape
        keys = [
            np.where(each.rows.ids == ONE, ONE, label_of[each.origin][each.rows.row] * size + each.rows.ids)
            for each in self.blocks
        ]
        keys += [label_of[block.origin] * size + block.ids for block in self.pairwise]
        copies = np.sort(np.concatenate([[ONE], *(key.ravel() for key in keys)]))
        copies = copies[run_starts(copies)]  # np.unique hashes, which is far slower on many distinct keys
        ids = [np.searchsorted(copies, key) for key in keys]
        blocks = [
            replace(each, rows=replace(each.rows, ids=new))
            for each, new in zip(self.blocks, ids, strict=False)
        ]
        pairwise = [
            replace(each, ids=new) for each, new in zip(self.pairwise, ids[len(blocks) :], strict=True)
        ]

        label, symbol = np.divmod(copies, size)
        rows = expansion.matrix[symbol]
        columns, indices = np.unique(label[row_of(rows)] * bits + rows.indices, return_inverse=True)
        matrix = sparse.csr_array((rows.data, indices, rows.indptr), shape=(len(copies), len(columns)))
        apart = Expansion(matrix, expansion.constant[symbol], expansion.is_view[symbol], expansion.spin)
        linear, upper, _ = Parts(blocks, pairwise, self.drops_residue).assemble(apart)
        return Provenance(*np.divmod(columns, max(bits, 1)), linear, upper)


def require_finite(total: float) -> None:
    if not math.isfinite(total):
        raise QdslError("a coefficient of the QUBO overflows the scale of float64: rescale the data")


def estimate_terms(program: Program, widths: Array) -> float:
    """An upper bound on the couplings, from the shape of the blocks alone."""
    total = 0.0
    for block in program.blocks:
        rows = block.rows
        if block.squared:
            lengths = sum_by(rows.row, widths[rows.ids].sum(axis=0), rows.count)
            span = float(widths[any_by(rows.ids, len(widths))].sum())
            total += min((lengths * (lengths - 1) / 2).sum(), span * (span - 1) / 2)
        elif rows.degree > 1:
            total += (
                len(rows.coef) if widths.max() <= 1 else np.maximum(widths, 1.0)[rows.ids].prod(axis=0).sum()
            )
    for each in program.problem.pairwise:
        lengths = widths[each.ids].astype(float)
        total += ((lengths.sum(axis=1) ** 2 - (lengths**2).sum(axis=1)) / 2).sum()
    bits = float(widths.sum())
    return float(min(total, bits * (bits - 1) / 2))

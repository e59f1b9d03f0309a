"""H as a polynomial of any degree: the QUBO's energy where every product bit is true.

Each weight's proof takes the products to be true, so the weights and the guarantee carry over as they are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dimod
import numpy as np

from qdsl.errors import QdslError, check_size
from qdsl.ir.arrays import Array, any_by, offsets, row_of
from qdsl.ir.program import Block, Program, Purpose
from qdsl.ir.rows import ONE, Rows
from qdsl.targets.base import Target
from qdsl.targets.qubo.assembly import require_finite
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.coefficients import Coefficients
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.products import is_product, product_rules


@dataclass(frozen=True)
class Polynomial(Target[dimod.BinaryPolynomial]):
    spin: bool = False

    def _write(self, compiled: Compiled) -> dimod.BinaryPolynomial:
        added = is_product(compiled.layout)
        # As a symbol, a bit is its column plus 1.
        terms = self._restored(compiled) if added.any() else _as_row(compiled.coefficients(self.spin))
        require_finite(np.abs(terms.coef).sum())
        terms = terms.merged()
        # A polynomial's variables are those of its terms, and a sample must have every bit.
        idle = np.flatnonzero(~added & ~any_by(terms.ids, len(added) + 1)[1:]) + 1
        terms = Rows.stack([terms, Rows.of(idle, 0.0)])
        labels = compiled.layout.labels
        keys = (frozenset(labels[bit - 1] for bit in ids if bit != ONE) for ids in terms.ids.T.tolist())
        vartype = "SPIN" if self.spin else "BINARY"
        return dimod.BinaryPolynomial(zip(keys, terms.coef.tolist(), strict=True), vartype)

    def _restored(self, compiled: Compiled) -> Rows:
        if compiled.quantization:
            raise QdslError(
                "quantize rounded this model's QUBO, product bits and all: "
                "take the polynomial of the model from before quantize"
            )
        program, expansion, parts = compiled.program, compiled.expansion(self.spin), compiled.parts
        marked = any_by(compiled.layout.owner[is_product(compiled.layout)], len(program.symbols))
        low, high = [], []
        for block in parts.blocks:
            block = block.take(np.flatnonzero(program.slots.purpose[block.slot] != Purpose.PRODUCT))
            rows = block.rows
            uses = rows.touching(marked)[rows.row] if block.squared else rows.holding(marked) > 0
            low.append(replace(block, rows=rows.only(~uses)))
            if uses.any():
                high.append(_without_products(program, replace(block, rows=rows.only(uses))))
        quadratic = replace(parts, blocks=low).without_residue().assemble(expansion)
        return _total([_as_row(quadratic), *(_expanded(rows, expansion) for rows in high)])


def _total(parts: Sequence[Rows]) -> Rows:
    return Rows.total([part.as_one() for part in parts], 1)


def _as_row(coefficients: Coefficients) -> Rows:
    linear, upper, offset = coefficients
    pairs = Rows.of(np.stack([row_of(upper), upper.indices]).astype(np.int64) + 1, upper.data)
    return _total([Rows.constant(np.array([offset])), Rows.of(np.arange(len(linear)) + 1, linear), pairs])


def _without_products(program: Program, block: Block) -> Rows:
    rows, symbols, start = block.rows, program.symbols, len(program.problem.symbols)
    if (program.added.name[rows.ids[rows.ids >= start] - start] == "parity").any():
        return _parities(rows, symbols.is_spin) * block.gain
    for rule in reversed(product_rules(program)):
        rows = symbols.simplify(rows.substitute(rule.ids, rule.rows))
    return (symbols.simplify(rows * rows) if block.squared else rows) * block.gain


def _parities(rows: Rows, is_spin: Array) -> Rows:
    """A row is y − 2k, and y counts the spins at −1, perhaps less 1. At the best k its square is y mod 2."""
    spins = rows.only(rows.holding(is_spin) > 0).merged()
    ids = np.zeros((spins.lengths.max(), rows.count), dtype=np.int64)
    ids[np.arange(len(spins.row)) - offsets(spins.lengths)[spins.row], spins.row] = spins.ids[0]
    is_less = rows.constants() < spins.lengths / 2
    return Rows.of(ids, np.where(is_less, 0.5, -0.5)) + 0.5


def _expanded(rows: Rows, expansion: Expansion) -> Rows:
    """Over the bits, with a row for each monomial, so that like terms are added only once."""
    matrix, count = expansion.matrix, len(expansion.constant)
    in_bits = Rows(count, row_of(matrix), matrix.indices[None].astype(np.int64) + 1, matrix.data)
    factors = (in_bits + expansion.constant).merged()
    with np.errstate(over="ignore"):
        terms = factors.lengths.astype(float)[rows.ids].prod(axis=0).sum()
    check_size(min(rows.degree * terms, 1e300), f"the polynomial in {'spins' if expansion.spin else 'bits'}")
    is_spin = np.full(matrix.shape[1] + 1, expansion.spin)
    product = Rows.constant(rows.coef)
    for ids in rows.ids:
        product = (product * factors.take(ids)).without_powers(~is_spin, is_spin).merged()
    return product

"""How much of a sample's energy each part of H contributes."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array
from qdsl.results.decoded import Decoded, chunks
from qdsl.targets.qubo.compiled import Compiled


def energy_by_label(decoded: Decoded) -> Array:
    """A row for each label and a column for each sample. A column adds up to the energy.

    Rounding pools the constants. Each label gets back the one that gives the best sample its unrounded
    energy, so a penalty that holds is 0, and the objective takes the rest.
    """
    compiled, bits = decoded.compiled, decoded.bits
    if not compiled.quantization or not len(bits):
        return _unrounded(compiled, bits)
    # Encoded afresh, so that no false slack or broken chain is taken for the level to count from.
    level = compiled.complete(compiled.layout.decode(bits[decoded.order[:1]])[0])
    whole = compiled.scale * _unrounded(compiled, level)
    whole[0] += compiled.energies(level) - whole.sum()
    found = _rounded(compiled, np.vstack([bits, level]))
    return np.asarray(found[:, :-1] - found[:, -1:] + whole)


def _adding(label: Array, gain: Array, count: int) -> sparse.csr_array:
    return sparse.csr_array((gain, (label, np.arange(len(label)))), shape=(count, len(label)))


def _unrounded(compiled: Compiled, bits: Array) -> Array:
    parts, expansion, labels = compiled.parts, compiled.layout.expansion, compiled.program.labels
    found = np.zeros((len(labels.names), len(bits)))
    adding = [_adding(labels.of_origin[each.origin], each.gain, len(found)) for each in parts.blocks]
    for part in chunks(len(bits), len(expansion.constant) + sum(len(each.gain) for each in parts.blocks)):
        values = expansion.matrix @ bits[part].T.astype(float) + expansion.constant[:, None]
        for block, add in zip(parts.blocks, adding, strict=True):
            found[:, part] += add @ block.rows.evaluate(values) ** (1 + block.squared)
        for dense in parts.pairwise:
            found[labels.of_origin[dense.origin], part] += dense.evaluate(values)
    return found


def _rounded(compiled: Compiled, bits: Array) -> Array:
    """Without the constants."""
    label, bit, linear, upper = compiled.provenance(spin=True)
    found = np.zeros((len(compiled.program.labels.names), len(bits)))
    add = _adding(label, np.ones(len(label)), len(found))
    for part in chunks(len(bits), len(bit)):
        spins = 2.0 * bits[part].T[bit] - 1
        found[:, part] = add @ (spins * (linear[:, None] + upper @ spins))
    return found

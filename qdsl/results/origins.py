"""How much of a sample's energy each part of H contributes."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array
from qdsl.targets.qubo.compiled import Compiled

_CHUNK = 1 << 22  # values held at once


def energy_by_label(compiled: Compiled, bits: Array, anchor: int) -> Array:
    """A row for each label and a column for each row of ``bits``. A column adds up to the energy.

    Rounding pools the constants. Each label gets back the one that gives sample ``anchor`` its unrounded
    energy, so a penalty that holds is 0, and the objective takes the rest.
    """
    if not compiled.quantization or not len(bits):
        return _unrounded(compiled, bits)
    # Encoded afresh, so that no false slack or broken chain is taken for the level to count from.
    level = compiled.complete(compiled.layout.decode(bits[anchor, None])[0])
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
    chunk = max(1, _CHUNK // (len(expansion.constant) + sum(len(each.gain) for each in parts.blocks)))
    for start in range(0, len(bits), chunk):
        part = slice(start, start + chunk)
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
    add, chunk = _adding(label, np.ones(len(label)), len(found)), max(1, _CHUNK // (1 + len(bit)))
    for start in range(0, len(bits), chunk):
        spins = 2.0 * bits[start : start + chunk].T[bit] - 1
        found[:, start : start + chunk] = add @ (spins * (linear[:, None] + upper @ spins))
    return found

"""Each part's terms, beside the coefficients that they add up to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qdsl.ir.arrays import Array, any_by, row_of, sum_by
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, lookup, with_data


class Shares(NamedTuple):
    """Terms of the fields, or of the couplings: ``label[k]`` adds ``value[k]`` to that at ``position[k]``."""

    label: Array
    position: Array
    value: Array

    def take(self, index: Array) -> Shares:
        return Shares(*(column[index] for column in self))


def main_label(parts: Provenance) -> int:
    """The one with most couplings."""
    return int(sum_by(parts.label, np.diff(parts.upper.indptr) + 1e-9, 1).argmax())


def shares_of(parts: Provenance, form: Coefficients) -> tuple[Shares, Shares]:
    """Of every field, and of every coupling but those that are the main label's alone, which may be millions.

    Terms that cancel to no coefficient are left out.
    """
    single = np.flatnonzero((parts.linear != 0) & (form.linear[parts.bit] != 0))
    fields = Shares(parts.label[single], parts.bit[single], parts.linear[single])
    main, total = main_label(parts), form.upper
    label, u, v, value = minor_entries(parts, main)
    if not len(label):
        return fields, Shares(label, label, value)
    position = lookup(with_data(total, np.arange(1, total.nnz + 1, dtype=total.indices.dtype)), u, v) - 1
    minor = Shares(label, position, value).take(position >= 0)
    met = np.flatnonzero(any_by(minor.position, total.nnz))
    rows = np.searchsorted(total.indptr, met, side="right") - 1
    own = couplings_of(parts, main, rows, total.indices[met], total.shape[0])
    major = Shares(np.full(len(met), main), met, own).take(own != 0)
    return fields, Shares(*map(np.append, minor, major))


def minor_entries(parts: Provenance, main: int) -> tuple[Array, Array, Array, Array]:
    """The label, two bits and value of each coupling outside the label ``main``."""
    rows = np.flatnonzero(parts.label != main)
    minor = parts.upper[rows]
    row = rows[row_of(minor)]
    return parts.label[row], parts.bit[row], parts.bit[minor.indices], minor.data


def couplings_of(parts: Provenance, label: int, u: Array, v: Array, size: int) -> Array:
    """One label's terms between some pairs of bits, or 0."""
    copy, own = np.full(size, -1), np.flatnonzero(parts.label == label)
    copy[parts.bit[own]] = own
    return np.where((copy[u] >= 0) & (copy[v] >= 0), lookup(parts.upper, copy[u], copy[v]), 0.0)

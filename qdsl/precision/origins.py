"""The loss, traced to the parts of H."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.ir.arrays import Array, any_by, max_by, row_of, sum_by
from qdsl.precision.forms import lookup, with_data
from qdsl.precision.loading import Loaded
from qdsl.qubo.assembly import Provenance


@dataclass(frozen=True)
class OriginLoss:
    """One part of H on a machine.

    ``terms``, ``smallest`` and ``largest`` describe its own shares of the coefficients. ``lost`` and
    ``error`` are those of the coefficients that it has a share in, so parts may count one twice.
    ``holds`` is None where it has no penalty, or where nothing is shown.
    """

    terms: int
    smallest: float
    largest: float
    lost: int
    error: float
    sets_scale: bool
    holds: bool | None


def tally(shares: Provenance, loaded: Loaded, count: int) -> tuple[Array, ...]:
    """By label: terms, the smallest and largest share, lost coefficients, and the error."""
    label, bit, linear, upper = shares
    single = np.flatnonzero(linear)
    starts = upper.indptr[np.searchsorted(label, np.arange(count + 1))]
    pairs, sizes = np.diff(starts), np.abs(linear[single])
    smallest, biggest = -max_by(label[single], -sizes, count, -np.inf), max_by(label[single], sizes, count)
    lost = sum_by(label[single], loaded.vanished[0][bit[single]], count)
    costs = sum_by(label[single], loaded.costs[0][bit[single]], count)
    if upper.nnz:
        sizes, used = upper.data if upper.data.min() >= 0 else np.abs(upper.data), np.flatnonzero(pairs)
        smallest[used] = np.minimum(smallest[used], np.minimum.reduceat(sizes, starts[used]))
        biggest[used] = np.maximum(biggest[used], np.maximum.reduceat(sizes, starts[used]))
        main = int(pairs.argmax())
        owner, position, alone = _minor_terms(shares, main, loaded)
        # The part with most terms is never looked up: it has every coupling that is not the others' alone.
        for total, values in ((lost, loaded.vanished[1]), (costs, loaded.costs[1])):
            total += sum_by(owner, values[position], count)
            total[main] += (np.count_nonzero(values) if values.dtype == bool else values.sum()) - values[
                alone
            ].sum()
    terms = pairs + np.bincount(label[single], minlength=count)
    return terms, smallest, biggest, lost, loaded.total(costs)


def minor_entries(shares: Provenance, main: int) -> tuple[Array, Array, Array, Array]:
    """The label, two bits and value of each coupling outside the label ``main``."""
    rows = np.flatnonzero(shares.label != main)
    minor = shares.upper[rows]
    row = rows[row_of(minor)]
    return shares.label[row], shares.bit[row], shares.bit[minor.indices], minor.data


def _minor_terms(shares: Provenance, main: int, loaded: Loaded) -> tuple[Array, Array, Array]:
    """The other labels' couplings as positions in the total, and those in which ``main`` has no share."""
    total = loaded.form.upper
    owner, u, v, _ = minor_entries(shares, main)
    if not len(owner):
        return owner, owner, owner
    numbered = with_data(total, np.arange(1, total.nnz + 1, dtype=total.indices.dtype))
    position = lookup(numbered, u, v) - 1
    copy, own = np.full(total.shape[0], -1), np.flatnonzero(shares.label == main)
    copy[shares.bit[own]] = own
    both = np.flatnonzero((copy[u] >= 0) & (copy[v] >= 0))
    shared = any_by(both[lookup(shares.upper, copy[u[both]], copy[v[both]]) != 0], len(u))
    found = position >= 0
    return owner[found], position[found], np.unique(position[found & ~shared])


def scale_setter(shares: Provenance, kind: str, u: int, v: int) -> int:
    """The label with the largest share of the coefficient or sum of couplings that sets the scale."""
    copies = np.flatnonzero(shares.bit == u)
    if kind == "field":
        share = shares.linear[copies]
    elif kind == "coupling":
        share = shares.upper[copies] @ (shares.bit == v).astype(float)
    else:
        ones = np.ones(len(shares.bit))
        share = (shares.upper @ ones + ones @ shares.upper)[copies]
    return int(shares.label[copies[np.abs(share).argmax()]])

"""The loss, traced to the parts of H."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.ir.arrays import Array, any_by, max_by, min_by, sum_by
from qdsl.reports.precision.programmed import Programmed
from qdsl.targets.qubo.coefficients import Provenance


@dataclass(frozen=True)
class OriginLoss:
    """One part of H on a machine.

    ``terms``, ``smallest`` and ``largest`` describe its own shares of the coefficients. ``lost`` counts those
    that go with their coefficient, or vanish under a larger term in it. ``error`` is that of the coefficients
    that it has a share in, so parts may count one twice.
    ``holds`` is None where it has no penalty, or where nothing is shown.
    """

    terms: int
    smallest: float
    largest: float
    lost: int
    error: float
    sets_scale: bool
    holds: bool | None


def tally(actual: Programmed, count: int) -> tuple[Array, ...]:
    """By label: terms, the smallest and largest of them, how many are lost, and the error."""
    label, _, linear, upper = actual.parts
    single = np.flatnonzero(linear)
    starts = upper.indptr[np.searchsorted(label, np.arange(count + 1))]
    pairs, sizes = np.diff(starts), np.abs(linear[single])
    smallest, biggest = min_by(label[single], sizes, count), max_by(label[single], sizes, count)
    if upper.nnz:
        sizes, used = upper.data if upper.data.min() >= 0 else np.abs(upper.data), np.flatnonzero(pairs)
        smallest[used] = np.minimum(smallest[used], np.minimum.reduceat(sizes, starts[used]))
        biggest[used] = np.maximum(biggest[used], np.maximum.reduceat(sizes, starts[used]))
    lost = _by_label(actual, actual.vanished, count) + _swamped(actual, count)
    terms = pairs + np.bincount(label[single], minlength=count)
    return terms, smallest, biggest, lost, actual.total(_by_label(actual, actual.costs, count))


def _by_label(actual: Programmed, values: tuple[Array, ...], count: int) -> Array:
    """The sum of a value for each coefficient, over those that each label has a share in."""
    fields, couplings = actual.shares
    total = sum_by(fields.label, values[0][fields.position], count)
    total += sum_by(couplings.label, values[1][couplings.position], count)
    total[actual.parts.main_label] += values[1].sum(where=~any_by(couplings.position, len(values[1])))
    return total


def _swamped(actual: Programmed, count: int) -> Array:
    return np.bincount(np.concatenate([each.label for each in actual.swamped]), minlength=count)


def swampings(actual: Programmed, count: int, limit: int) -> list[tuple[int, int, int]]:
    """The labels with most swamped terms: each with their number, and the label that most often does it."""
    swamped, found = _swamped(actual, count), []
    for label in np.argsort(-swamped, kind="stable")[: min(limit, np.count_nonzero(swamped))].tolist():
        rivals = np.zeros(count)
        for shares, small, values in zip(actual.shares, actual.swamped, actual.values, strict=True):
            beside = any_by(small.position[small.label == label], len(values))[shares.position]
            others = shares.take(beside & (shares.label != label))
            rivals += sum_by(others.label, np.abs(others.value / values[others.position]), count)
        found.append((label, int(swamped[label]), int(rivals.argmax())))
    return found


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

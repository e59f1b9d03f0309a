"""Which polynomials in whole numbers are never negative, whatever the bits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, sum_by
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Code, Role, Symbols

_MAX_CAPACITY = 2**29  # SciPy's flows are in int32


def never_negative(n: Rows, symbols: Symbols) -> Array:
    """By the terms' ranges; or, for a quadratic in bits, as a sum of products such as (1 − x)(1 − y)."""
    sure = n.bounds(symbols.relaxed_index_box).lower >= 0
    if n.degree == 1:
        return np.asarray(sure)
    other = ((symbols.steps != 1) | (symbols.code == Code.ONE_HOT)) & (symbols.role != Role.ONE)
    degree = np.count_nonzero(n.ids, axis=0)
    # One that is negative at the origin, or on average, is not worth a flow.
    tried = (
        ~sure & ~n.touching(other) & (n.constants() >= 0) & (sum_by(n.row, n.coef / 2.0**degree, n.count) > 0)
    )
    tried &= (sum_by(n.row, degree > 2, n.count) == 0) & (n.mass(np.ones(len(symbols))) < _MAX_CAPACITY)
    if tried.any():
        sure[tried] = _roof_dual(n.take(np.flatnonzero(tried)), len(symbols)) > -1
    return np.asarray(sure)


def _roof_dual(n: Rows, size: int) -> Array:
    """The largest c for which each row is c plus products of bits and their complements, none subtracted.

    It is a maximum flow through the network of implications (Boros and Hammer), one for all the rows.
    """
    n = replace(n, ids=np.vstack([n.ids, 0 * n.ids[:1]])).packed()
    terms = n.varying
    pair = terms.ids[1] != ONE
    keys, bit = np.unique(
        np.append(terms.row * size + terms.ids[0], (terms.row * size + terms.ids[1])[pair]),
        return_inverse=True,
    )
    first, second, coef = bit[: len(pair)], bit[len(pair) :], terms.coef[pair]
    # −xy is x(1 − y) − x, and −x is (1 − x) − 1.
    field = sum_by(first, np.where(pair, np.minimum(terms.coef, 0.0), terms.coef), len(keys))
    lowest = n.constants() + sum_by(keys // size, np.minimum(field, 0.0), n.count)

    # Node 2k + 2 is bit k, and node 0 is the constant 1. Each is followed by its complement.
    alone = 2 * np.arange(len(keys)) + 2 + (field < 0)
    u = np.append(0 * alone, 2 * first[pair] + 2)
    v = np.append(alone, 2 * second + 2 + (coef < 0))
    capacity = np.tile(np.abs(np.append(field, coef)), 2).astype(np.int32)
    ends = np.append(u, v).astype(np.int32), (np.append(v, u) ^ 1).astype(np.int32)
    network = sparse.csr_array((capacity, ends), shape=(2 * len(keys) + 2,) * 2)
    sent = sparse.csr_array(sparse.csgraph.maximum_flow(network, 0, 1).flow)[[0]].toarray()[0, alone ^ 1]
    return np.asarray(lowest + sum_by(keys // size, sent, n.count) / 2)

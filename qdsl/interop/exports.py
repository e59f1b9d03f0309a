"""The coefficients as a dimod model, or as dictionaries."""

from __future__ import annotations

from typing import Any

import dimod
import numpy as np

from qdsl.qubo.compiled import Compiled


def to_bqm(compiled: Compiled, spin: bool, index_label: bool) -> dimod.BQM:
    linear, upper, offset = compiled.coefficients(spin)
    rows = np.repeat(np.arange(len(linear), dtype=upper.indices.dtype), np.diff(upper.indptr))
    labels = None if index_label else compiled.layout.labels
    couplings = (rows, upper.indices, upper.data)
    return dimod.BQM.from_numpy_vectors(
        linear, couplings, offset, "SPIN" if spin else "BINARY", variable_order=labels
    )


def to_dicts(
    compiled: Compiled, spin: bool, index_label: bool
) -> tuple[dict[Any, float], dict[Any, float], float]:
    linear, upper, offset = compiled.coefficients(spin)
    labels = list(range(len(linear))) if index_label else compiled.layout.labels
    rows, columns = (map(labels.__getitem__, axis.tolist()) for axis in upper.tocoo(copy=False).coords)
    couplings = dict(zip(zip(rows, columns, strict=True), upper.data.tolist(), strict=True))
    return dict(zip(labels, linear.tolist(), strict=True)), couplings, offset

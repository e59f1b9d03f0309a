"""A QUBO of moves as whole Ising h and J of a few bits.

What matters is the sign of what each flip gains, so large terms are clipped to make room for small ones.
"""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from qdsl.solve.loop.qubo import Qubo
from qdsl.targets.qubo.coefficients import Coefficients, incident

_RUNGS = 2.0 ** np.arange(7)  # over the scale at which nothing that matters is clipped
_DENSITIES = np.array([0.0, 0.05, 0.1, 0.25, 0.5, 0.5, 0.75, 1.0])


def rounded(qubo: Qubo, top: float, rng: Generator) -> Coefficients:
    """Within ±``top``, at the scale that misleads least about the flips from some likely samples."""
    linear, upper = qubo

    def at(scale: float) -> Coefficients:
        couplings = upper.copy()
        couplings.data = np.clip(np.rint(scale * upper.data / 4), -top, top)
        # Rounded away from 0, the least gain at the centre still shows. The fields make up for the couplings.
        halves = np.sign(linear) * np.maximum(np.rint(scale * np.abs(linear) / 2), 1)
        return Coefficients(np.clip(halves + incident(couplings), -top, top), couplings, 0.0)

    # A field beyond the sum of its couplings settles its spin, however far beyond.
    fields = np.minimum(np.abs(linear / 2 + incident(upper) / 4), incident(abs(upper)) / 4)
    peak = max(fields.max(), np.abs(upper.data).max(initial=0.0) / 4) or np.abs(linear).max() or 1.0
    likely = np.where(linear < 0, 1.0, 0.1)[:, None] * _DENSITIES
    bits = (rng.random(likely.shape) < likely).astype(float)
    gains, spins = linear[:, None] + upper @ bits + upper.T @ bits, 2 * bits - 1

    def loss(ising: Coefficients) -> float:
        shown = ising.linear[:, None] + ising.upper @ spins + ising.upper.T @ spins
        return float((np.abs(gains) - gains * np.sign(shown)).sum())

    best = min(map(at, max(top - 1, 1) / peak * _RUNGS), key=loss)
    best.upper.eliminate_zeros()
    best.upper.sort_indices()
    return best

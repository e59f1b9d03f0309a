"""PyQUBO's deprecated calls of neal."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dimod


def solve_qubo(
    qubo: Mapping[Any, float],
    num_reads: int = 10,
    sweeps: int = 1000,
    beta_range: Sequence[float] = (1.0, 50.0),
) -> dict[Any, int]:
    """The best sample that neal finds. Deprecated, as in PyQUBO.

    >>> with warnings.catch_warnings(action="ignore"):
    ...     int(solve_qubo({("a", "a"): -1})["a"])
    1
    """
    return _annealed(dimod.BQM.from_qubo(qubo), num_reads, sweeps, beta_range)


def solve_ising(
    linear: Mapping[Any, float] | Sequence[float],
    quad: Mapping[Any, float],
    num_reads: int = 10,
    sweeps: int = 1000,
    beta_range: Sequence[float] = (1.0, 50.0),
) -> dict[Any, int]:
    """The best sample that neal finds, as spins. Deprecated, as in PyQUBO.

    >>> with warnings.catch_warnings(action="ignore"):
    ...     int(solve_ising({"s": 1}, {})["s"])
    -1
    """
    return _annealed(dimod.BQM.from_ising(linear, quad), num_reads, sweeps, beta_range)


def _annealed(bqm: dimod.BQM, num_reads: int, sweeps: int, beta_range: Sequence[float]) -> dict[Any, int]:
    import neal

    warnings.warn("solve_qubo and solve_ising are deprecated: call neal", DeprecationWarning, stacklevel=3)
    bqm.normalize()  # the default temperatures suit coefficients up to 1
    sampler = neal.SimulatedAnnealingSampler()
    samples = sampler.sample(bqm, num_reads=num_reads, num_sweeps=sweeps, beta_range=beta_range)
    return dict(samples.first.sample)

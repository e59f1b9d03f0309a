"""The small dense QUBOs of an inertia fit.

A fit solves hundreds, and making a ``Model`` of one takes many times as long as descending it.
"""

from __future__ import annotations

from typing import NamedTuple

import dimod
import numpy as np
from dwave.samplers import SimulatedAnnealingSampler
from numpy.random import Generator

from qdsl import Binary, Const, Expr, OneHot
from qdsl.ir.arrays import Array

_HOT, _COLD = 0.7, 0.05  # of a move's mean cost at a local minimum
_NOISE = 1e-12  # of the largest coefficient: a smaller gain may be rounding


class Qubo(NamedTuple):
    """``linear·m + mᵀ·cross·m`` in bits m, a row of moves for each point, with coefficients up to 1.

    A point takes option 0, which is to stay, or one of its moves. ``cross`` is symmetric, and 0 between a
    point's own moves. As an expression, a ``one_hot`` QUBO has a bit for staying too.
    """

    linear: Array
    cross: Array
    one_hot: bool = False

    def expression(self) -> tuple[Expr, Expr]:
        """H and its bits."""
        count, width = self.linear.shape
        bits = Binary("q", shape=(count, width + 1)) if self.one_hot else Binary("move", shape=count)
        moves = bits[:, 1:].reshape(-1) if self.one_hot else bits
        H = (moves * (self.cross @ moves)).sum() + self.linear.ravel() @ moves
        return H + Const(OneHot(bits)) if self.one_hot else H, bits

    def descended(self) -> Array:
        """Each point's option at a local minimum, from where all stay."""
        return self._descent().options

    def annealed(self, rng: Generator, sweeps: int, num_reads: int) -> Array:
        """The best of that and of some of neal's anneals. Each point must have one move."""
        low, ising = self._descent(), dimod.BQM(dimod.SPIN)
        ising.add_quadratic_from_dense(self.cross / 4)
        ising.add_linear_from_array((self.linear.ravel() + self.cross.sum(axis=1)) / 2)
        cost = np.abs(low.fields[:, 1]).mean() or 1.0
        samples = SimulatedAnnealingSampler().sample(
            ising,
            beta_range=(1 / (_HOT * cost), 1 / (_COLD * cost)),
            num_sweeps=sweeps,
            num_reads=num_reads,
            seed=int(rng.integers(2**31)),
        )
        reads = (self._at((spins > 0).astype(np.intp)) for spins in samples.record.sample)
        return min(low, *reads, key=lambda each: each.energy).options

    def _at(self, options: Array) -> _State:
        moves = (options[:, None] == np.arange(1, self.linear.shape[1] + 1)).ravel().astype(float)
        coupled, fields = self.cross @ moves, np.zeros((len(options), self.linear.shape[1] + 1))
        fields[:, 1:] = self.linear + 2 * coupled.reshape(self.linear.shape)
        return _State(options, float((self.linear.ravel() + coupled) @ moves), fields)

    def _descent(self) -> _State:
        """All the points that gain move at once, or else the better half of them, down to one."""
        points = np.arange(len(self.linear))
        state = self._at(np.zeros_like(points))
        while True:
            best = state.fields.argmin(axis=1)
            changes = state.fields[points, best] - state.fields[points, state.options]
            count, ranked = np.count_nonzero(changes < -_NOISE), changes.argsort(kind="stable")
            while count:
                options = state.options.copy()
                options[ranked[:count]] = best[ranked[:count]]
                if (moved := self._at(options)).energy < state.energy:
                    break
                count //= 2
            if not count:
                return state
            state = moved


class _State(NamedTuple):
    options: Array
    energy: float
    fields: Array  # by point and option: what taking it, and not staying, adds to the energy

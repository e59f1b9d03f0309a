"""The small dense QUBOs of an inertia fit, and an annealer for them.

A fit solves hundreds, and making a ``Model`` of one takes many times as long as solving it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from qdsl import Binary, Const, Expr, OneHot
from qdsl.ir.arrays import Array
from qdsl.solve.kernels.jit import kernel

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
        return self._settled().options

    def annealed(self, rng: Generator, sweeps: int, num_reads: int) -> Array:
        """The best of that and of some anneals, each from random options."""
        best, (count, width) = self._settled(), self.linear.shape
        cost = np.abs(best.fields).mean()
        temperatures = cost * np.geomspace(_HOT, _COLD, sweeps)
        temperatures[0] *= 100  # to forget the start
        for _ in range(num_reads):
            # The least of the energies less Gumbel noise is a draw from the Boltzmann distribution.
            noise = rng.gumbel(size=(sweeps, count, width + 1)) * temperatures[:, None, None]
            best = min(best, self._settled(noise), key=lambda each: each.energy)
        return best.options

    def _settled(self, noise: Array | None = None) -> _State:
        options, fields = np.zeros(len(self.linear), dtype=np.int64), self.linear.flatten()
        noise = np.zeros((0, 0, self.linear.shape[1] + 1)) if noise is None else noise
        return _State(_settle(self.cross, fields, options, noise), options, fields)


class _State(NamedTuple):
    energy: float
    options: Array
    fields: Array  # what each move would add to the energy


@kernel
def _settle(cross: Array, fields: Array, options: Array, noise: Array) -> float:
    """A sweep for each row of noise, and then greedy ones until nothing moves. It returns the change."""
    width, sweep, moved, change = noise.shape[2] - 1, 0, True, 0.0
    while sweep <= len(noise) or moved:
        moved = False
        for point in range(len(options)):
            before, old = point * width - 1, options[point]
            new, least = old, np.inf
            for option in range(width + 1):
                energy = fields[before + option] if option else 0.0
                energy -= noise[sweep, point, option] if sweep < len(noise) else _NOISE * (option == old)
                if energy < least:
                    new, least = option, energy
            if new != old:
                options[point], moved = new, True
                for option, sign in ((old, -1.0), (new, 1.0)):
                    if option:
                        change += sign * fields[before + option]
                        row = cross[before + option]
                        for other in range(len(fields)):
                            fields[other] += 2 * sign * row[other]
        sweep += 1
    return change

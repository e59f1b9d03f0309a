"""The ground states of some forms over one model's bits: all of them, or the best that a search finds."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from qdsl.hardware.search import distinct, low_states, noise_of
from qdsl.ir.arrays import Array
from qdsl.results.decoded import Decoded
from qdsl.targets.qubo.coefficients import Coefficients, added_up, evaluate, listed
from qdsl.targets.qubo.compiled import Compiled

MAX_ENUMERATED = 24  # bits

_MAX_ENERGIES = 2**25  # of all the forms together
_MAX_TIES = 2**16
_BLOCK = 2**18  # energies held at once


def is_enumerable(size: int, forms: int) -> bool:
    return size <= MAX_ENUMERATED and forms * 2**size <= _MAX_ENERGIES


def contracted(qubo: Coefficients, bit: Array, size: int) -> Coefficients:
    """With node k standing for ``bit[k]``."""
    u, v, values = listed(qubo.linear, qubo.upper)
    return Coefficients(*added_up(bit[u], bit[v], values, size), qubo.offset)


class States:
    """One pool of patterns for all the QUBOs, so that a lucky search for one of them is no difference.

    If ``complete``, it holds every ground state of each.
    """

    bits: Array

    def __init__(self, compiled: Compiled, qubos: Sequence[Coefficients]) -> None:
        self.compiled, size = compiled, compiled.layout.size
        self.enumerated = is_enumerable(size, len(qubos))
        found = [np.zeros((0, size), dtype=np.int8)]
        if placement := compiled.placement:
            # Single flips seldom turn a chain, so the model's own bits are searched too.
            whole = [contracted(each, placement.bit, len(placement.heads)) for each in qubos]
            found.append(States(compiled.unquantized, whole).bits[:, placement.bit])
        if self.enumerated:
            ties, complete = zip(*map(_every_ground_state, qubos), strict=True)
            self.bits, self.complete = distinct([*found, *ties]), all(complete)
        else:
            self.bits, self.complete = low_states(compiled, qubos, found), False

    @cached_property
    def decoded(self) -> Decoded:
        return Decoded(self.compiled, self.bits)

    def joined(self, other: States) -> States:
        """With the states of another search over the same bits."""
        both = copy.copy(self)
        both.bits = distinct([self.bits, other.bits])
        vars(both).pop("decoded", None)
        return both

    def plausible(self, proven: bool) -> Array | bool:
        """Where ground states are ``proven`` feasible, any other best state is a failure of the search."""
        return self.decoded.feasible if proven and not self.enumerated else True

    def lowest(self, qubo: Coefficients, among: Array | bool = True) -> Array:
        """The rows that tie for the least energy."""
        energies = np.where(among, evaluate(qubo._replace(offset=0.0), self.bits), np.inf)
        return np.flatnonzero((energies <= energies.min() + noise_of(qubo)) & among)


def _patterns(numbers: Array, size: int) -> Array:
    return np.asarray(numbers[:, None] >> np.arange(size) & 1)


def _every_ground_state(qubo: Coefficients) -> tuple[Array, bool]:
    """Or an even sample of them, and then False. A matrix product pairs the halves of the bits."""
    linear, dense, size = qubo.linear, qubo.upper.toarray(), len(qubo.linear)
    half = size // 2
    low, high = (_patterns(np.arange(2**width), width).astype(float) for width in (half, size - half))

    def alone(bits: Array, own: slice) -> Array:
        return np.asarray(((bits @ dense[own, own] + linear[own]) * bits).sum(axis=1))

    left = np.column_stack([high @ dense[:half, half:].T, alone(high, slice(half, None)), np.ones(len(high))])
    right = np.vstack([low.T, np.ones(len(low)), alone(low, slice(half))])
    step = max(1, _BLOCK // len(low))
    least = np.array([(left[at : at + step] @ right).min() for at in range(0, len(left), step)])
    bar = least.min() + noise_of(qubo)
    starts = (np.flatnonzero(least <= bar) * step).tolist()
    numbers = np.concatenate(
        [np.flatnonzero(left[at : at + step] @ right <= bar) + at * len(low) for at in starts]
    )
    stride = (
        1 if len(numbers) <= _MAX_TIES else len(numbers) // _MAX_TIES + 1 | 1
    )  # odd, so no bit is constant
    return _patterns(numbers[::stride], size), stride == 1

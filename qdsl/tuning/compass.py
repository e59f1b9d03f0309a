"""The weights that only the objective can judge, such as an atom's M: a compass search, in doublings."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array

_FIRST_STRIDE, _LEAST_STRIDE = 3.0, 0.25  # doublings
_LOWEST, _HIGHEST = -30.0, 2.0


class Compass:
    """It moves all the groups together, and then each alone. A move that helps is made again."""

    def __init__(self, derived: Array, group: Array, score: float) -> None:
        """``score`` is that of the ``derived`` weights."""
        count = int(group.max(initial=-1)) + 1
        axes = np.vstack([np.ones(count), *(np.eye(count) if count > 1 else ())])
        self._moves = [sign * axis for axis in axes for sign in (-1, 1)]
        self._derived, self._group, self._score = derived, group, score
        self._best, self._stride, self._move = np.zeros(count), _FIRST_STRIDE, 0
        self._tried = {self._best.tobytes()}
        self._next = self._proposed()

    @property
    def weights(self) -> Array:
        return np.asarray(self._derived * 2 ** self._next[self._group])

    def update(self, score: float) -> None:
        if score < self._score:
            self._best, self._score = self._next, score
        self._next = self._proposed()

    def _proposed(self) -> Array:
        """The next point round the best that is new. Where none is left, the best is sampled again."""
        while self._stride >= _LEAST_STRIDE:
            for _ in self._moves:
                point = np.clip(self._best + self._stride * self._moves[self._move], _LOWEST, _HIGHEST) + 0.0
                if point.tobytes() not in self._tried:
                    self._tried.add(point.tobytes())
                    return np.asarray(point)
                self._move = (self._move + 1) % len(self._moves)
            self._stride, self._move = self._stride / 2, 0
        return self._best

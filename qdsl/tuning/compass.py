"""The weights that only the objective can judge, such as an atom's M: a compass search, in doublings."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array

_RUNG, _RUNGS = 3.0, 3  # the first descent goes so far past the best, as a plateau's noise may hide a fall
_FIRST_STRIDE, _LEAST_STRIDE = 1.5, 0.25
_LOWEST, _HIGHEST = -30.0, 2.0


class Compass:
    """It lowers all the groups, and then moves them together and alone. A move that helps is made again."""

    def __init__(self, derived: Array, group: Array, score: float) -> None:
        """``score`` is that of the ``derived`` weights."""
        count = int(group.max(initial=-1)) + 1
        axes = np.vstack([np.ones(count), *(np.eye(count) if count > 1 else ())])
        self._moves = [sign * axis for axis in axes for sign in (-1, 1)]
        self._derived, self._group, self._score = derived, group, score
        self._best, self._stride, self._move = np.zeros(count), _FIRST_STRIDE, 0
        self._next, self._rungs, self._tried = self._best - _RUNG, _RUNGS, {self._best.tobytes()}

    @property
    def weights(self) -> Array:
        return np.asarray(self._derived * 2 ** self._next[self._group])

    def update(self, score: float) -> None:
        self._tried.add(self._next.tobytes())
        better = score < self._score
        if better:
            self._best, self._score = self._next, score
        if self._rungs:
            self._rungs = (_RUNGS if better else self._rungs - 1) * bool((self._next > _LOWEST).all())
        self._next = self._next - _RUNG if self._rungs else self._nearby()

    def _nearby(self) -> Array:
        """The next point round the best that is new. Where none is left, the best is sampled again."""
        while self._stride >= _LEAST_STRIDE:
            for _ in self._moves:
                point = np.clip(self._best + self._stride * self._moves[self._move], _LOWEST, _HIGHEST)
                if point.tobytes() not in self._tried:
                    return np.asarray(point)
                self._move = (self._move + 1) % len(self._moves)
            self._stride, self._move = self._stride / 2, 0
        return self._best

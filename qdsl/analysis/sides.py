"""Which steps of which variables work against each side of each limit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qdsl.analysis.limits import Limits
from qdsl.ir.arrays import Array, any_by, min_by, offsets, ranges
from qdsl.ir.records import cached_property


@dataclass(frozen=True, eq=False)
class Sides:
    """Each time that ``move`` is made, ``side`` takes ``stride`` more load, and past ``room`` it is broken.

    Side 2i is the upper one of limit i, and move 2v counts variable v up. ``^ 1`` gives the opposite of
    either. There is an entry for each variable of each side that can be broken, in order of side.
    """

    side: Array
    move: Array
    stride: Array
    steps: Array  # of each move: how often it can be made
    room: Array
    excess: Array  # the most by which each side can be broken
    whole: Array

    @staticmethod
    def of(limits: Limits) -> Sides:
        sums, room = limits.sums, limits.room.T.ravel()
        lengths = sums.lengths.repeat(2) * (room < np.inf)
        side, term = (
            np.arange(len(room)).repeat(lengths),
            ranges(offsets(sums.lengths)[:-1].repeat(2), lengths),
        )
        move = 2 * sums.ids[0].take(term) + ((sums.coef < 0).take(term) ^ (side & 1))
        excess = (limits.reach - limits.ends).T.ravel()
        stride, steps = np.abs(sums.coef[term]), limits.steps.repeat(2)
        return Sides(side, move, stride, steps, room, excess, limits.whole.repeat(2))

    def __len__(self) -> int:
        return len(self.room)

    @cached_property
    def load(self) -> Array:
        """The most that each entry can add to its side."""
        return np.asarray(self.stride * self.steps[self.move])

    @cached_property
    def lengths(self) -> Array:
        return np.bincount(self.side, minlength=len(self))

    @cached_property
    def finest(self) -> Array:
        """Each side's least stride."""
        return min_by(self.side, self.stride, len(self))

    @cached_property
    def is_clause(self) -> Array:
        """The sides that only every variable at its worst can break, so any one step mends them."""
        return np.asarray(self.whole & (self.excess <= self.finest))

    @cached_property
    def is_count(self) -> Array:
        """The sides that only count bits."""
        return np.asarray(self.whole & (self.room < np.inf) & ~any_by(self.side[self.load != 1], len(self)))

    @cached_property
    def is_cover(self) -> Array:
        """The sides that want at least one of some bits set, as a one-hot group's lower side does."""
        return np.asarray(self.is_count & self.is_clause & ~any_by(self.side[self.move & 1 == 0], len(self)))

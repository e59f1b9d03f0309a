"""Sharing turns among rival ways to search."""

from __future__ import annotations

import numpy as np


class Turns:
    """A rival that has lately won gets most of the turns. The others get some.

    Its share is ``least`` plus a credit of up to 1, of which ``memory`` is kept at each verdict.
    """

    def __init__(self, rivals: int, least: float, memory: float) -> None:
        self._least, self._memory = least, memory
        self._credit, self._owed = np.zeros((2, rivals))

    def offer(self) -> list[int]:
        """One more turn: the rivals, the one that is owed most first."""
        shares = self._credit + self._least
        self._owed += shares / shares.sum()
        return sorted(range(len(shares)), key=lambda rival: -self._owed[rival])

    def take(self, rival: int) -> None:
        self._owed[rival] -= 1

    def reward(self, rival: int, has_won: bool) -> None:
        self._credit[rival] = self._memory * self._credit[rival] + (1 - self._memory) * has_won

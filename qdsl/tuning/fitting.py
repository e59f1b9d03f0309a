"""The next weights and multipliers to try, from the samples of the last."""

from __future__ import annotations

import numpy as np

from qdsl.ir.program import Purpose
from qdsl.tuning.choice import Outcome, ranked
from qdsl.tuning.compass import Compass
from qdsl.tuning.family import Family, Setting
from qdsl.tuning.feedback import Feedback, groups
from qdsl.tuning.reads import Reads
from qdsl.tuning.start import start

_PATIENCE = 6  # calls


class Fitting:
    """A weight that feasibility rests on follows what the samples break, and any other the objective."""

    def __init__(self, family: Family, own: Reads, seconds: float) -> None:
        """``own`` are samples of the model's own QUBO, and ``seconds`` limits the linear relaxation."""
        model, free = family.lowered, family.free
        hard = free & model.weights.hard
        if hard.any():  # a false product or the like may hide a violation
            hard |= free & (model.program.slots.purpose != Purpose.RESIDUAL)
        self._derived, self._soft = model.weights.value, np.flatnonzero(free & ~hard)
        self._feedback = Feedback.of(model, np.flatnonzero(hard), *start(model, own.index, seconds))
        self._compass = Compass(self._derived[self._soft], groups(model.program, self._soft), own.typical)
        self._outcomes: list[Outcome] = []
        self._best, self._since, self._retreats = (self._feedback, own), 0, 0

    @property
    def setting(self) -> Setting:
        weights, feedback = self._derived.copy(), self._feedback
        weights[feedback.slots], weights[self._soft] = feedback.weights, self._compass.weights
        return Setting(weights, feedback.multipliers)

    def update(self, reads: Reads) -> None:
        """With the samples of ``setting``. Where the last few have not helped, it goes back to the best."""
        if reads.feasible.any():
            self._compass.update(reads.typical)
        self._outcomes.append(Outcome.of(reads))
        self._since, best, feedback = self._since + 1, ranked(self._outcomes)[0], self._feedback
        if best == len(self._outcomes) - 1:
            self._best, self._since = (feedback, reads), 0
        elif self._since >= _PATIENCE and len(self._outcomes[best].lowest):
            self._since, self._retreats = 0, self._retreats + 1
            feedback, reads = self._best[0].slowed(0.5**self._retreats), self._best[1]
        self._feedback = feedback.after(reads)

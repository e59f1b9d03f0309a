"""Which of several roundings serves a model best."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qdsl.hardware.states import States, is_searchable, noise_of, typical_objective
from qdsl.targets.qubo.compiled import Compiled

MAX_SEARCHED = 300_000  # couplings; a search of more is too short to rank two roundings
# A search's luck, as a share of the way from the best objective to a typical one: for each bit, and at most.
_LUCK, _MOST_LUCK = 2e-4, 0.03


class Option(NamedTuple):
    model: Compiled
    warning: str
    doubt: tuple[float, float]  # the strain on its chains, and how far its errors line up


def best(options: Sequence[Option]) -> Option:
    """One that needs no warning; then by the objective of its ground states; and then the least in doubt."""
    options = sorted([each for each in options if not each.warning] or options, key=lambda each: each.doubt)
    if len(options) == 1:
        return options[0]
    qubos = [each.model.coefficients(spin=False) for each in options]
    if any(each.upper.nnz > MAX_SEARCHED or not is_searchable(each, len(qubos)) for each in qubos):
        return options[0]
    states, costs = States(options[0].model, qubos), []
    feasible, objectives = states.result._feasible, states.result._objectives
    for option, qubo in zip(options, qubos, strict=True):
        rows = states.lowest(qubo, feasible if option.model.guarantee.proven and feasible.any() else True)
        costs.append((float(np.mean(~feasible[rows])), float(objectives[rows].mean())))
    broken, least = min(costs)
    margin = noise_of(qubos[0]) / options[0].model.scale
    if not states.enumerated:
        luck = min(_LUCK * states.bits.shape[1], _MOST_LUCK)
        margin = np.fmax(margin, luck * (typical_objective(options[0].model) - least))
    bar = broken, least + margin
    return next(option for option, cost in zip(options, costs, strict=True) if cost <= bar)

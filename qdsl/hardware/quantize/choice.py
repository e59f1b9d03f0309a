"""Which of several roundings serves a model best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from qdsl.hardware.search import is_searchable, noise_of, typical_objective
from qdsl.hardware.states import States, is_enumerable
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.guarantee import Guarantee

MAX_SEARCHED = 300_000  # couplings; a search of more is too short to rank two roundings
# A search's luck, as a share of the way from the best objective to a typical one: for each bit, and at most.
_LUCK, _MOST_LUCK = 2e-4, 0.03


class Option(NamedTuple):
    model: Compiled
    warning: str
    doubt: tuple[float, float]  # the strain on its chains, and how far its errors line up
    gives_up: bool  # whether it rounds constraints' penalties that would all have fitted


def best(options: Sequence[Option]) -> Option:
    """One that needs no warning; then by the objective of its ground states; and then the least in doubt.

    One that gives up a proof needs a warning, unless enumeration gives the proof back.
    """
    if any(not each.warning for each in options):
        is_small = is_enumerable(options[0].model.layout.size, len(options))
        options = [each for each in options if not each.warning or (each.gives_up and is_small)]
    options = sorted(options, key=lambda each: (each.gives_up, each.doubt))
    if len(options) == 1:
        return options[0]
    qubos = [each.model.coefficients(spin=False) for each in options]
    if any(each.upper.nnz > MAX_SEARCHED or not is_searchable(each, len(qubos)) for each in qubos):
        return options[0]
    states, costs = States(options[0].model, qubos), []
    feasible, objectives = states.decoded.feasible, states.decoded.objectives
    provable = states.complete and any(each.model.guarantee.proven for each in options)
    for at, (option, qubo) in enumerate(zip(options, qubos, strict=True)):
        rows = states.lowest(qubo, feasible if option.model.guarantee.proven and feasible.any() else True)
        costs.append((float(np.mean(~feasible[rows])), float(objectives[rows].mean())))
        if option.gives_up and provable and feasible[rows].all():
            options[at] = _proven(option)
    ranked = list(zip(options, costs, strict=True))
    ranked = [each for each in ranked if not each[0].warning] or ranked
    broken, least = min(cost for _, cost in ranked)
    margin = noise_of(qubos[0]) / options[0].model.scale
    if not states.enumerated:
        luck = min(_LUCK * states.bits.shape[1], _MOST_LUCK)
        margin = np.fmax(margin, luck * (typical_objective(options[0].model) - least))
    return next(option for option, cost in ranked if cost <= (broken, least + margin))


def _proven(option: Option) -> Option:
    rounded = option.model.quantization
    assert rounded
    reasons = ["every ground state was listed, and is feasible", *rounded.guarantee.reasons]
    guarantee = Guarantee(rounded.guarantee.error, True, reasons)
    return option._replace(model=option.model.quantized(replace(rounded, guarantee=guarantee)), warning="")

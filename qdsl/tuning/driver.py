"""The calls of ``tune`` in order, and the choice among them."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.program import Purpose
from qdsl.language.variables import positive_integer
from qdsl.solve.budget import Budget
from qdsl.solve.options import Options
from qdsl.solve.parameters import Parameters
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.exports import Bqm
from qdsl.targets.qubo.tuned import Tuning
from qdsl.tuning.choice import Outcome, best_of
from qdsl.tuning.compass import Compass
from qdsl.tuning.family import Family
from qdsl.tuning.feedback import Feedback, P, groups
from qdsl.tuning.reads import Reads
from qdsl.tuning.start import start

_READS = 10
_LP_SECONDS = 20.0


class _Trial(NamedTuple):
    model: Compiled
    reads: Reads
    call: int


def tune(model: Compiled, sampler: Any, calls: Any, seed: Any, arguments: dict[str, Any]) -> Compiled:
    if model.quantization:
        raise QdslError("a quantised model's coefficients are final: call tune before quantize")
    model.require_bound()
    calls, arguments = positive_integer(calls, "calls"), dict(arguments)
    reads = arguments.pop("num_reads", _READS if "num_reads" in Parameters(sampler) else None)
    options = Options.checked(seed, reads, arguments.pop("time_limit", None), None, None, model.layout.size)
    own = replace(model, tuning=Tuning(model.weights.value))
    own = replace(own, factor=1.0)
    with Budget("tune", sampler, calls, options, arguments) as budget:
        best = first = _Trial(own, _sampled(own, "own", budget), 1)
        family = Family.of(model)
        trials, outcomes, states, since, retreats = [first], [Outcome.of(first.reads)], [], 0, 0
        lowered, free = family.lowered, family.free
        purpose = lowered.program.slots.purpose
        hard = free & lowered.weights.hard
        if hard.any():
            hard |= free & (purpose != Purpose.RESIDUAL)
        hard, soft = np.flatnonzero(hard), np.flatnonzero(free & ~hard)
        feedback = Feedback(lowered, hard, *start(lowered, first.reads.index, _LP_SECONDS))
        compass = Compass(lowered.weights.value[soft], groups(lowered.program, soft), first.reads.typical)
        while budget.left and free.any():
            weights = np.zeros(len(free))
            weights[hard], weights[soft] = feedback.weights, compass.weights
            member = family.member(weights, feedback.multipliers)
            reads = _sampled(member, "fitted", budget)
            trials.append(_Trial(member, reads, budget.made))
            outcomes.append(Outcome.of(reads))
            states.append(copy.copy(feedback))
            at = best_of(outcomes[1:])
            since = 0 if at == len(states) - 1 else since + 1
            if since >= P["patience"]:
                since, retreats = 0, retreats + 1
                feedback, reads = copy.copy(states[at]), trials[at + 1].reads
                feedback.retreat(retreats)
            feedback.update(reads)
            if reads.feasible.any():
                compass.update(reads.typical)
    best = trials[best_of(outcomes)]
    return replace(best.model, tuning=replace(best.model.tuning, calls=tuple(budget.rows), chosen=best.call))


def _sampled(model: Compiled, name: str, budget: Budget) -> Reads:
    (answer,) = budget.sample([Bqm().write(model)])
    reads = Reads.of(model, answer)
    budget.record(name, answer, reads.feasible, reads.objectives)
    return reads

"""The calls of ``tune`` in order: the model's own QUBO, fitted ones, and then the best few again."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from qdsl.errors import QdslError, term_limit, warn
from qdsl.language.variables import positive_integer
from qdsl.solve.budget import Answer, Budget
from qdsl.solve.options import Options
from qdsl.solve.parameters import Parameters
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.exports import Bqm
from qdsl.targets.qubo.tuned import Tuning
from qdsl.tuning.choice import Outcome, finalists, winner
from qdsl.tuning.family import Family
from qdsl.tuning.fitting import Fitting
from qdsl.tuning.reads import Reads

_READS = 10
_SPARE, _FINALISTS = 5, 3  # one call in so many tries the best few again
_LP_SECONDS = 20.0


def tune(model: Compiled, sampler: Any, calls: Any, seed: Any, arguments: dict[str, Any]) -> Compiled:
    if model.quantization:
        raise QdslError("a quantised model's coefficients are final: call tune before quantize")
    model.require_bound()
    calls, arguments = positive_integer(calls, "calls"), dict(arguments)
    reads = arguments.pop("num_reads", _READS if "num_reads" in Parameters(sampler) else None)
    time_limit, executor = arguments.pop("time_limit", None), arguments.pop("executor", None)
    options = Options.checked(seed, reads, time_limit, None, executor, model.layout.size)
    Parameters(sampler).check(arguments, ("calls", "time_limit", "executor"))
    run = _Run(model, Budget("tune", sampler, calls, options, arguments))
    if not model.layout.size:
        return run.own(None)
    with term_limit(model.max_terms), run.budget:
        run.fit(spare=calls // _SPARE)
        run.confirm()
    return run.result()


@dataclass
class _Trial:
    """``build`` makes its model from an incumbent's objective. Keeping each model would take much memory."""

    build: Callable[[float | None], Compiled]
    call: int
    outcome: Outcome


class _Run:
    def __init__(self, model: Compiled, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self.trials: list[_Trial] = []

    def own(self, incumbent: float | None) -> Compiled:
        return replace(self.model, factor=1.0, tuning=Tuning(self.model.weights.value))

    @property
    def outcomes(self) -> list[Outcome]:
        return [each.outcome for each in self.trials]

    def fit(self, spare: int) -> None:
        """It keeps ``spare`` calls back, once there are feasible samples to compare."""
        budget, reads = self.budget, self._tried(self.own, "own")
        if not budget.left or not len(reads.shares) or not (family := Family.of(self.model)).free.any():
            return
        fitting = Fitting(family, reads, min(_LP_SECONDS, max(budget.deadline - time.time(), 0.0) / 4))
        while budget.left > (0 if math.isnan(budget.best) else spare):
            reads = self._tried(partial(family.member, fitting.setting), "fitted")
            if len(reads.shares):
                fitting.update(reads)

    def _tried(self, build: Callable[[float | None], Compiled], name: str) -> Reads:
        model = build(None)
        ((_, answer),) = self.budget.sample([Bqm().write(model)])
        reads = Reads.of(model, answer)
        self.trials.append(_Trial(build, self.budget.made, Outcome.of(reads)))
        self.budget.record(name, answer, reads.feasible, reads.objectives)
        return reads

    def confirm(self) -> None:
        """The best of many small samples is partly luck. These calls do not depend on each other."""
        budget = self.budget
        while budget.left and len(self.trials) > 1:
            chosen = [self.trials[at] for at in finalists(self.outcomes, min(budget.left, _FINALISTS))]
            if not chosen:
                return
            for batch in [chosen] if budget.executor else [[each] for each in chosen]:
                models = [each.build(None) for each in batch[: budget.left]]
                for at, answer in budget.sample(list(map(Bqm().write, models))):
                    self._confirmed(batch[at], models[at], answer)

    def _confirmed(self, trial: _Trial, model: Compiled, answer: Answer) -> None:
        reads = Reads.of(model, answer)
        trial.outcome = trial.outcome.joined(Outcome.of(reads))
        self.budget.record(f"as call {trial.call}", answer, reads.feasible, reads.objectives)

    def result(self) -> Compiled:
        best, found = self.trials[winner(self.outcomes)], not math.isnan(self.budget.best)
        if not found:
            warn("no sample was feasible, so tune chose the QUBO whose samples broke the fewest constraints")
        model = best.build(self.budget.best if found else None)
        return replace(model, tuning=Tuning(model.weights.value, tuple(self.budget.rows), best.call))

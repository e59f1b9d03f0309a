"""The steps of ``tighten`` in order, and the retreat from any that would weaken the guarantee."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from qdsl.errors import QdslError, silenced, term_limit, warn
from qdsl.ir.program import NO_MULTIPLIERS, Multipliers
from qdsl.reductions.base import Keeps, Reduced
from qdsl.reductions.centring import centre
from qdsl.results.result import Result
from qdsl.solve.driver import solve
from qdsl.solve.options import Options
from qdsl.solve.starts import initial_bits
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.tightened import Saving, Tightening
from qdsl.tightening.chain import Chain
from qdsl.tightening.multipliers import price
from qdsl.tightening.relaxation import Incumbent, NoBound
from qdsl.weights.duality import GapProof
from qdsl.weights.reasons import partly_sampled

_KEEPS = {"optimum": Keeps.OPTIMUM, "feasible": Keeps.FEASIBLE}
_SEARCHING, _REDUCING = 0.5, 0.7  # of the time limit: when each must be over, so that the rest has its turn
_NO_INCUMBENT = "the built-in solver found nothing feasible, so tighten only presolved: pass incumbent="


def tighten(compiled: Compiled, keep: Any, incumbent: Any, time_limit: Any, seed: Any) -> Compiled:
    if not isinstance(keep, str) or keep not in _KEEPS:
        raise QdslError(f'keep is "optimum" or "feasible", not {keep!r}')
    if compiled.quantization:
        raise QdslError("a quantised model's coefficients are final: call tighten before quantize")
    compiled.require_bound()
    options = Options.checked(seed, None, time_limit, None, None, 0)
    source = compiled.written.reweighted(compiled.overrides) if compiled.tightening else compiled.untuned
    run = _Run(source, _KEEPS[keep], options)
    if incumbent is not None:
        run.incumbent = _judged(source, incumbent)
    with term_limit(source.max_terms), silenced():
        tightened = next(filter(run.is_as_sound, run.attempts()), None) or run.unchanged()
    if run.warning:
        warn(run.warning)
    return tightened


def _judged(source: Compiled, incumbent: Any) -> Incumbent:
    try:
        result = Result(source, initial_bits(source, incumbent, partial=False))
    except QdslError as error:
        raise QdslError(f"the incumbent is no solution of this model: {error}") from None
    if not result[0].feasible:
        raise QdslError(f"the incumbent is infeasible: it breaks {list(result[0].broken)!r:.200}")
    return _best(source, result)


def _best(compiled: Compiled, result: Result) -> Incumbent:
    point = np.zeros(len(compiled.problem.symbols), dtype=np.int64)
    point[compiled.layout.variables] = result._decoded.index[:, result._decoded.order[0]]
    return Incumbent(point, result[0].objective)


class _Run:
    """``incumbent`` is a point of the source."""

    def __init__(self, source: Compiled, keeps: Keeps, options: Options) -> None:
        self.source, self.keeps, self.seed = source, keeps, options.seed
        self.started, self.seconds = time.monotonic(), options.time_limit or math.inf
        given = source.weights.given[1 : len(source.problem.conditions) + 1]
        self.untouched = Chain(Reduced(source.centred), keeps, given)
        self.incumbent: Incumbent | None = None
        self.notes: list[str] = []
        self.warning = ""

    def _deadline(self, share: float) -> float:
        return self.started + share * self.seconds

    def is_as_sound(self, tightened: Compiled) -> bool:
        before, after = self.source.guarantee, tightened.guarantee
        return after.proven >= before.proven and after.exact >= before.exact

    def attempts(self) -> Iterator[Compiled]:
        """Each does less than the one before. A given weight may rest on structure that a step changes."""
        try:
            chain = self.untouched.presolved(self._deadline(_SEARCHING))
            self._find_incumbent(chain)
            yield from self._weighted(self._narrowed(chain))
            self.notes.append("the reductions were left out, as they would have weakened the guarantee")
            yield from self._weighted(self.untouched)
        except QdslError as error:
            self.warning = f"tighten left the model as it was: {error}"
            self.notes.append(self.warning)

    def unchanged(self) -> Compiled:
        return self._finished(self.source, self.untouched, None)

    def _find_incumbent(self, chain: Chain) -> None:
        if self.incumbent:
            return
        left = self._deadline(_SEARCHING) - time.monotonic()
        limit = None if math.isinf(left) else max(left, self.seconds / 10)
        reduced = self._lowered(chain)
        result = solve(reduced, None, self.seed, None, limit, None, None, None, {})
        if result[0].feasible:
            self.incumbent = Incumbent.at(self.source.centred, chain.map.back(_best(reduced, result).point))
        if not self.incumbent:
            self.warning = _NO_INCUMBENT
            self.notes.append(_NO_INCUMBENT)

    def _carried(self, chain: Chain) -> Incumbent | None:
        """A bound on a function that was only sampled would prove nothing."""
        if not self.incumbent or partly_sampled(self.source.program):
            return None
        return Incumbent.at(chain.problem, chain.map.forward(self.incumbent.point))

    def _narrowed(self, chain: Chain) -> Chain:
        deadline = self._deadline(_REDUCING)
        try:
            while self.keeps == Keeps.OPTIMUM and (incumbent := self._carried(chain)):
                if not (narrowed := chain.by_reduced_costs(incumbent, deadline)):
                    break
                chain = narrowed.presolved(deadline)
        except NoBound as error:
            self.notes.append(f"reduced costs fixed no more: {error}")
        return chain

    def _weighted(self, chain: Chain) -> Iterator[Compiled]:
        """With multipliers where they help, and then with none."""
        lowered, incumbent = self._lowered(chain), self._carried(chain)
        proof = incumbent and GapProof.of_objective(incumbent.objective, len(chain.problem.conditions))
        plain = self._finished(lowered, chain, proof)
        if incumbent and self.incumbent and lowered.program.enforcement.least.any():
            try:
                multipliers, by_gap = price(
                    plain, incumbent, self.incumbent.objective, self.keeps, self._deadline(1.0)
                )
                yield self._finished(
                    self._lowered(chain, multipliers) if len(multipliers) else lowered, chain, by_gap
                )
            except NoBound as error:
                self.notes.append(f"no multipliers were found: {error}")
        yield self._finished(lowered, chain, proof)

    def _lowered(self, chain: Chain, multipliers: Multipliers = NO_MULTIPLIERS) -> Compiled:
        source = self.source
        if not chain.steps and not len(multipliers):
            return source
        return Compiled.of(
            chain.problem, source.max_terms, source.overrides, source.held, multipliers, rounded=True
        )

    def _finished(self, lowered: Compiled, chain: Chain, proof: GapProof | None) -> Compiled:
        savings = chain.savings()
        if rest := self.source.layout.size - lowered.layout.size - sum(each.bits for each in savings):
            savings.append(Saving("slacks and other auxiliaries", 0, 0, rest))
        objective = self.incumbent.objective if self.incumbent else None
        centring = 0.0 if lowered is self.source else centre(self.source.problem).error
        found = Tightening(
            self.source,
            chain.map,
            self.keeps,
            chain.reduced.error + centring,
            objective,
            proof,
            tuple(savings),
            tuple(self.notes),
        )
        return replace(lowered, tightening=found)

"""The QUBOs that ``tune`` chooses among: one lowering, whose weights and multipliers are left open."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qdsl.errors import SizeError, silenced
from qdsl.ir.arrays import Array, any_by
from qdsl.ir.program import Multipliers, Program, Purpose
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps
from qdsl.reductions.centring import centre
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.tightened import Tightening
from qdsl.targets.qubo.tuned import Tuning
from qdsl.tuning.pricing import priceable
from qdsl.weights.duality import GapProof, lagrangian_floor


class Setting(NamedTuple):
    """A weight for each slot, and a value for each of the program's multipliers."""

    weights: Array
    multipliers: Array


@dataclass(frozen=True, eq=False)
class Family:
    """``lowered`` has multipliers of 0, and the weights that are derived for those."""

    lowered: Compiled

    @staticmethod
    def of(model: Compiled) -> Family:
        """Where no condition can take a multiplier, it has the model's own bits."""
        model = model.untuned
        rows, missed = priceable(model)
        if not len(rows):
            return Family(model)
        try:
            return Family(_with_proof(_lowered(model, rows, missed), None))
        except SizeError:  # full slacks may pass max_terms
            return Family(model)

    @cached_property
    def free(self) -> Array:
        """The slots that have terms, and whose weights are ours to choose."""
        program, weights = self.lowered.program, self.lowered.weights
        used = np.concatenate([[0], *(block.slot for block in program.blocks)])
        ours = (program.slots.purpose != Purpose.FACTOR) & ~weights.given & (weights.value > 0)
        return np.asarray(ours & any_by(used, len(ours)))

    def member(self, setting: Setting, incumbent: float | None = None) -> Compiled:
        """``incumbent`` is the objective at some feasible point. It changes only the guarantee."""
        member = replace(self.lowered, tuning=Tuning(setting.weights))
        if not len(setting.multipliers):
            return member
        return _with_proof(_running(member, member.program.with_multipliers(setting.multipliers)), incumbent)


def _running(model: Compiled, program: Program) -> Compiled:
    """With another program over the same bits."""
    return replace(model, layout=replace(model.layout, program=program, given_labels=model.layout.labels))


def _lowered(model: Compiled, rows: Multipliers, missed: Array) -> Compiled:
    """As if by ``tighten``, whose promise is the one that holds once a multiplier has a term."""
    with silenced():
        lowered = Compiled.of(model.centred, model.max_terms, model.overrides, model.held, rows, rounded=True)
    enforcement = lowered.program.enforcement.copy()
    enforcement.violation[rows.index] += missed[rows.index]
    lowered = _running(lowered, replace(lowered.program, enforcement=enforcement))
    identity = Affine.identity(len(model.problem.symbols))
    before = model.tightening or Tightening(model, identity, Keeps.FEASIBLE, 0.0, None, None, (), ())
    return replace(lowered, tightening=replace(before, error=before.error + centre(model.problem).error))


def _with_proof(priced: Compiled, incumbent: float | None) -> Compiled:
    """Any residual must cost more than the gap that these multipliers leave, since no local repair counts."""
    assert priced.tightening
    problem, count, before = priced.centred, len(priced.problem.conditions), priced.tightening
    known = [each for each in (incumbent, before.incumbent) if each is not None]
    attained = min(known) + before.error if known else problem.objective_bounds(problem.ranges)[1]
    rows = priced.program.multipliers
    gap = max(0.0, attained - lagrangian_floor(problem, rows.terms(problem.symbols)))
    proof = GapProof(attained, np.full(count, gap), np.ones(count, dtype=bool), np.zeros(count))
    return replace(priced, tightening=replace(before, incumbent=min(known, default=None), proof=proof))

"""The QUBOs that ``tune`` chooses among: one lowering, whose weights and multipliers are left open."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qdsl.errors import QdslError, silenced
from qdsl.ir.arrays import Array, any_by
from qdsl.ir.program import Multipliers, Program, Purpose
from qdsl.ir.symbols import Role
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps
from qdsl.reductions.centring import centre
from qdsl.reductions.whole import Whole
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.tightened import Tightening
from qdsl.targets.qubo.tuned import Tuning
from qdsl.tightening.multipliers import linear_rows
from qdsl.weights.duality import GapProof, lagrangian_floor


@dataclass(frozen=True, eq=False)
class Family:
    """``lowered`` has multipliers of 0, and the weights that are derived for those."""

    lowered: Compiled

    @staticmethod
    def of(model: Compiled) -> Family:
        """Where no condition can take a multiplier, it has the model's own bits."""
        model = model.untuned
        if not len(rows := _priceable(model)):
            return Family(model)
        try:
            lowered = _lowered(model, rows)
        except QdslError:  # full slacks may pass max_terms
            return Family(model)
        return Family(_with_proof(lowered, None))

    @cached_property
    def free(self) -> Array:
        """The slots that have terms, and whose weights are ours to choose."""
        program = self.lowered.program
        used = np.concatenate([[0], *(block.slot for block in program.blocks)])
        weights = self.lowered.weights
        ours = (program.slots.purpose != Purpose.FACTOR) & ~weights.given & (weights.value > 0)
        return np.asarray(ours & any_by(used, len(ours)))

    def member(self, weights: Array, multipliers: Array, incumbent: float | None = None) -> Compiled:
        """``weights`` are by slot, and ``incumbent`` is the objective at some feasible point."""
        lowered = replace(self.lowered, tuning=Tuning(np.where(self.free, weights, np.nan)))
        if not len(multipliers):
            return lowered
        layout, program = self.lowered.layout, lowered.program.with_multipliers(multipliers)
        layout = replace(layout, program=program, given_labels=layout.labels)
        return _with_proof(replace(lowered, layout=layout), incumbent)


def _priceable(model: Compiled) -> Multipliers:
    """The linear equalities, and the linear inequalities that need a slack anyway, each with 0.

    A form with no slack is already as easy as it can be. A slack that ``tighten`` cut stays so.
    """
    program, before = model.program, model.program.multipliers
    enforcement, given = program.enforcement, model.weights.given[1 : len(program.enforcement) + 1]
    rows = linear_rows(Whole.of(model.centred, given), enforcement.least > 0)
    has_slack = _has_slack(program) & ~enforcement.restated & ~enforcement.merged
    rows = rows.take(
        (rows.equal | (has_slack[rows.index] & rows.has_slack)) & ~np.isin(rows.index, before.index)
    )
    rows = Multipliers.joined([before, rows])
    return replace(rows, value=np.zeros(len(rows))).take(np.argsort(rows.index))


def _has_slack(program: Program) -> Array:
    """By condition."""
    is_auxiliary, found = program.symbols.role == Role.AUXILIARY, np.zeros(len(program.slots), dtype=bool)
    for block in program.blocks:
        found[block.slot[block.rows.touching(is_auxiliary)]] = True
    return found[1 : len(program.enforcement) + 1]


def _lowered(model: Compiled, rows: Multipliers) -> Compiled:
    """As if by ``tighten``, whose promise is the one that holds once a multiplier has a term."""
    with silenced():
        lowered = Compiled.of(model.centred, model.max_terms, model.overrides, model.held, rows, rounded=True)
    identity = Affine.identity(len(model.problem.symbols))
    before = model.tightening or Tightening(model, identity, Keeps.FEASIBLE, 0.0, None, None, (), ())
    return replace(lowered, tightening=replace(before, error=before.error + centre(model.problem).error))


def _with_proof(priced: Compiled, incumbent: float | None) -> Compiled:
    """Any residual must cost more than the gap that these multipliers leave, since no local repair counts."""
    assert priced.tightening
    problem, count, before = priced.centred, len(priced.problem.conditions), priced.tightening
    known = [each for each in (incumbent, before.incumbent) if each is not None]
    attained = min(known) + before.error if known else problem.objective_bounds(problem.ranges)[1]
    gap = max(0.0, attained - lagrangian_floor(problem, priced.program.multipliers.terms(problem.symbols)))
    proof = GapProof(attained, np.full(count, gap), np.ones(count, dtype=bool), np.zeros(count))
    return replace(priced, tightening=replace(before, incumbent=min(known, default=None), proof=proof))

"""What ``tighten`` leaves beside a model's bits: the way back to the model as it was written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true
from qdsl.ir.program import Program
from qdsl.reductions.affine import Affine
from qdsl.reductions.base import Keeps
from qdsl.targets.qubo.layout import Layout
from qdsl.weights.derive import Weights
from qdsl.weights.duality import GapProof
from qdsl.weights.reasons import too_weak

if TYPE_CHECKING:
    from qdsl.targets.qubo.compiled import Compiled


class Saving(NamedTuple):
    """What one step took out of the model."""

    step: str
    variables: int
    conditions: int
    bits: int


def undercut(program: Program, weights: Weights) -> float | None:
    """How far false slacks can lower a feasible point's energy; None if they stay above the incumbent's."""
    rows = program.multipliers.take(program.multipliers.may_undercut)
    if not too_weak(weights)[rows.index + 1].any():
        return None
    curvature = weights.strength.lower[rows.index + 1] * rows.step**2
    short = np.divide(rows.value, 2 * curvature, out=np.full(len(rows), np.inf), where=curvature > 0)
    short = np.minimum(np.rint(short), rows.room)
    return float((short * (rows.value - curvature * short)).sum())


@dataclass(frozen=True, eq=False)
class Tightening:
    """``incumbent`` is the objective that it was given or found. Indices have a column per sample."""

    source: Compiled
    map: Affine
    keeps: Keeps
    error: float  # how far centring the source, and the reductions, may have rounded the objective
    incumbent: float | None
    proof: GapProof | None
    savings: tuple[Saving, ...]
    notes: tuple[str, ...]

    @property
    def reduced(self) -> bool:
        """Whether ``tighten`` has anything to report. ``tune`` keeps its source here too."""
        return bool(self.savings or self.notes or self.keeps < Keeps.FEASIBLE)

    def promises(self, program: Program, weights: Weights, step: str) -> list[str]:
        """How the spectrum differs from that of the model as written. ``step`` set the multipliers."""
        found, rows = [], program.multipliers
        bar = "the optimum" if self.incumbent is None else f"the incumbent's, {self.incumbent:.10g}"
        if rows.may_undercut.any():
            floor = f"though never to {bar}"
            if (depth := undercut(program, weights)) is not None:
                floor = f"at these weights by up to {depth:.3g}"
            found.append(
                f"{step}: with true slacks, which encode gives, a feasible assignment's energy is its "
                f"objective. False ones may take it lower, {floor}"
            )
        elif self.proof and self.incumbent is not None:
            found.append(
                f"{step}: a feasible assignment's energy is its objective, and the weights rest on the "
                f"incumbent's, {self.incumbent:.10g}"
            )
        if self.keeps < Keeps.FEASIBLE:
            found.append("tightened: some feasible assignments may be gone, but an optimum remains")
        return found

    def back(self, layout: Layout, index: Array) -> Array:
        """The grid indices of the source's variables, from those of the layout's."""
        return self.map.back(self._points(layout, index))[:, self.source.layout.variables].T

    def forward(self, layout: Layout, index: Array) -> Array:
        """The other way. An assignment that was removed goes to one that was not."""
        return self.map.forward(self._points(self.source.layout, index))[:, layout.variables].T

    def _points(self, layout: Layout, index: Array) -> Array:
        points = np.zeros((index.shape[1], len(self.source.problem.symbols)), dtype=np.int64)
        points[:, layout.variables] = index.T
        return points

    def removed(self, layout: Layout, index: Array) -> Array:
        """Which assignments of the source's variables have no bits."""
        moved, cramped = self._lost(layout, index)
        return np.asarray(moved.any(axis=0) | cramped.any(axis=0))

    def require_kept(self, layout: Layout, index: Array) -> None:
        moved, cramped = self._lost(layout, index)
        problem, ids = self.source.problem, self.source.layout.variables
        if (at := first_true(np.any(moved, axis=0))) is not None:
            which = np.flatnonzero(moved[:, at])[:1]
            value = problem.symbols.value_at(ids[which], index[which, at, None])[0, 0]
            fault = f"{problem.catalog.label(ids[which[0]])!r} cannot be {value:.12g} in it"
        elif (at := first_true(np.any(cramped, axis=0))) is not None:
            row = layout.program.multipliers.index[cramped[:, at].argmax()]
            name = layout.program.labels.describe(
                problem.conditions.origin[row], problem.conditions.element[row]
            )
            fault = f"it leaves too much room in {layout.program.labels.titles.shown(name)!r}"
        else:
            return
        centred = self.source.centred
        if centred.broken(centred.values_at(ids, index[:, at, None])).any():
            why = "because it breaks a constraint"
        else:
            why = 'because it cannot beat one that remains, though keep="feasible" would keep it'
        raise QdslError(
            f"tighten removed this assignment, {why}: {fault}. The model from before tighten takes it"
        )

    def _lost(self, layout: Layout, index: Array) -> tuple[Array, Array]:
        """The variables that cannot have their values, and the slacks that were cut too short for them."""
        kept, rows = self.forward(layout, index), layout.program.multipliers
        points = self._points(layout, kept).T.astype(float)
        points[0] = 1.0
        return self.back(layout, kept) != index, (
            rows.n.evaluate(points) < -rows.room[:, None]
        ) & ~rows.equal[:, None]

"""What printing a tightened or tuned model adds: what each step saved, and which call was chosen."""

from __future__ import annotations

import numpy as np

from qdsl.reductions.base import Keeps
from qdsl.results.history import Call
from qdsl.tables import counted
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.reasons import span


def savings(compiled: Compiled) -> list[tuple[str, ...]]:
    found = compiled.tightening.savings if compiled.tightening else ()
    return [(step, *(f"{count:,}" for count in counts)) for step, *counts in found]


def outcome(compiled: Compiled) -> list[str]:
    """A headline, and a line for the weights and for whatever was left undone."""
    if not (tightening := compiled.tightening) or (compiled.tuning and not tightening.reduced):
        return []
    kept = "every feasible assignment" if tightening.keeps == Keeps.FEASIBLE else "an optimum"
    lines = [f"Tightened from {counted(compiled.written.layout.size, 'bit')}, keeping {kept}"]
    if compiled.tuning:  # the incumbent, the multipliers and the weights may no longer be those of tighten
        return [*lines, *tightening.notes]
    if tightening.incumbent is not None:
        lines.append(f"the incumbent's objective is {tightening.incumbent:.10g}")
    if priced := len(compiled.program.multipliers):
        lines.append(f"the linear relaxation gave multipliers to {counted(priced, 'condition')}")
    before, after = _least_costs(compiled.written), _least_costs(compiled)
    if before and after and before != after:
        lines.append(f"the least violation of a condition costs {after}, and cost {before} before")
    if not compiled.layout.size and compiled.written.layout.size:
        lines.append("every variable is fixed, so nothing is left for a sampler to find")
    return [*lines, *tightening.notes]


def tuning_outcome(compiled: Compiled) -> list[str]:
    if not (tuning := compiled.tuning) or not tuning.calls:
        return []
    chosen, first = tuning.calls[tuning.chosen - 1], tuning.calls[0]
    which = "the model's own" if tuning.chosen == 1 else f"that of call {tuning.chosen}"
    lines = [f"Tuned in {counted(len(tuning.calls), 'call')}: the QUBO is {which}", _found(chosen)]
    if tuning.chosen > 1:
        lines.append(f"on the model's own, {_found(first)}")
        if priced := int(np.count_nonzero(compiled.program.multipliers.value)):
            lines.append(f"it has multipliers on {counted(priced, 'condition')}")
    return lines


def _found(call: Call) -> str:
    if not call.feasible:
        return "no read was feasible"
    return f"{call.feasible:.0%} of the reads were feasible, and the best objective was {call.objective:.10g}"


def _least_costs(compiled: Compiled) -> str:
    least = compiled.program.enforcement.least
    live = np.flatnonzero(least)
    return span(compiled.weights.value[live + 1] * least[live]) if len(live) else ""

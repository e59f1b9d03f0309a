"""The words in which a guarantee explains itself, one or two lines for each label."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from qdsl.ir.arrays import Array, any_by, max_by, sum_by
from qdsl.ir.curves import Tabulated
from qdsl.ir.problem import Node, Sense
from qdsl.ir.program import Program
from qdsl.reductions.settling import waiting
from qdsl.weights.atoms import overshoot
from qdsl.weights.derive import Weights
from qdsl.weights.keys import SUFFIXES
from qdsl.weights.local import Argument

ARGUMENTS = {
    Argument.GENERAL: "the objective's range",
    Argument.ONE_HOT: "the cost of mending a one-hot group",
    Argument.PERMUTATION: "the cost of mending a permutation",
    Argument.KNAPSACK: "the cost of dropping an item",
    Argument.COUNT: "the cost of one step towards the total",
    Argument.CHAIN: "the cost of one step and of mending what that breaks",
    Argument.VACANCY: "the cost of a choice that nothing blocks",
    Argument.OPENING: "the cost of opening an unused choice",
    Argument.IMPLIED: "its following from another constraint",
    Argument.COMPONENT: "the cost of resetting the variables that constraints tie to it",
    Argument.GUARD: "the objective's range, as a constraint reads its value",
    Argument.PATTERNS: "the objective's range over all bit patterns, valid or not",
    Argument.DOMAIN_WALL: "the energy's error, as an invalid pattern gains nothing else",
    Argument.DUALITY: "the gap between the incumbent and the linear relaxation",
}

_UNWEIGHTED = {
    "atom": "its least energy is its true value at every grid point",
    "constraint": "it always holds, so it has no terms",
    "product": "each product outweighs the terms that use it",
}


def too_weak(weights: Weights) -> Array:
    """The slots on which feasibility rests, and whose weight is not shown to be enough."""
    return np.asarray(weights.hard & ~(weights.value > weights.needed * (1 + 1e-13)))


def partly_sampled(program: Program) -> list[tuple[Node, int]]:
    """Each ``Function`` whose argument has more values than were tried, with the number tried."""
    curves = ((node, node.curve) for node in program.problem.nodes)
    return [(node, len(f.xs)) for node, f in curves if isinstance(f, Tabulated) and not f.complete]


def formless(program: Program) -> set[int]:
    """The positions of the labels whose atoms get their terms only from ``bind``."""
    waits = waiting(program.problem)
    origins = (node.uses.origin[waits[node.uses.ids]] for node in program.problem.nodes)
    return {position for each in origins for position in program.labels.of_origin[each].tolist()} - {0}


def span(values: Array) -> str:
    least, most = f"{values.min():.6g}", f"{values.max():.6g}"
    return least if least == most else f"{values.min():.4g} to {values.max():.4g}"


def slots_by_label(program: Program) -> list[Array]:
    label = program.labels.of_origin[program.slots.origin]
    order = np.argsort(label, kind="stable")
    return np.split(order, np.searchsorted(label[order], np.arange(1, len(program.labels.names))))


def reasons_by_label(program: Program, weights: Weights) -> list[str]:
    """What stands in the way of each part, and then why each of the others is sound."""
    labels, findings = program.labels, _Findings(program, weights)
    obstacles: list[str] = []
    grounds: list[str] = []
    unweighted: list[str] = []  # these say the least, and a summary shows only the first few
    in_doubt = {each.label for each in program.problem.caveats}
    for position, slots in enumerate(slots_by_label(program)):
        name = labels.names[position]
        if found := list(findings.obstacles(position, slots)):
            obstacles += (f"{name!r}: {each}" for each in found)
        elif name not in in_doubt and (ground := findings.ground(position, slots)):
            (unweighted if ground in _UNWEIGHTED.values() else grounds).append(f"{name!r}: {ground}")
    return obstacles + grounds + unweighted


class _Findings:
    def __init__(self, program: Program, weights: Weights) -> None:
        labels, conditions, violation = (
            program.labels,
            program.problem.conditions,
            program.enforcement.violation,
        )
        count, of_condition = len(labels.names), labels.of_origin[conditions.origin]
        self.weights, self.kinds, self.weak = weights, labels.kinds, too_weak(weights)
        self.purposes = program.slots.purpose
        self.errors = sum_by(labels.of_origin, weights.errors, count)
        self.violations = max_by(of_condition, violation, count)
        self.written = set(of_condition[conditions.sense == Sense.PENALTY].tolist())
        is_capped = (conditions.bits > 0) & (program.enforcement.feasible_cost > 0)
        self.capped = set(of_condition[is_capped & (conditions.sense != Sense.EQUAL)].tolist())
        needs, self.formless = program.needs, formless(program)
        costly = overshoot(needs, weights.value[needs.slot]) > 0
        self.overruns = max_by(needs.slot, needs.overrun * costly, len(program.slots))
        self.is_coarse = any_by(needs.slot[~needs.on_grid], len(program.slots))
        self.samples = {
            position: samples
            for node, samples in partly_sampled(program)
            for position in np.unique(labels.of_origin[node.uses.origin]).tolist()
        }

    def obstacles(self, position: int, slots: Array) -> Iterator[str]:
        weights, violation, error = self.weights, self.violations[position], self.errors[position]
        if position in self.formless:
            yield "its terms and its bits wait for a placeholder"
        if np.isinf(violation):
            negative = "the penalty may be negative, or as near 0 as it likes"
            yield negative if position in self.written else "its penalty waits for a placeholder"
        elif violation:
            cause = "its slack has too few bits" if position in self.capped else "it has no usable grid"
            yield f"{cause}, so it is enforced only to within {violation:.3g}"
        if (weights.pending[slots] & weights.hard[slots]).any():
            yield "its weight waits for a placeholder"
        elif error and self.kinds[position] == "atom" and weights.pending[slots].any():
            yield "its weight waits for a placeholder, and so does its error"
            return
        elif len(low := slots[self.weak[slots]]):
            suffixes = np.array([SUFFIXES.get(purpose, "") for purpose in self.purposes[low].tolist()])
            for suffix in np.unique(suffixes).tolist():
                own, name = low[suffixes == suffix], f"its {suffix} weight" if suffix else "weight"
                enough = weights.needed[own].max()
                yield f"{name} {span(weights.value[own])} is not proven; any above {enough:.6g} is"
        if np.isinf(error):
            yield "false auxiliary bits may move the energy by any amount"
        elif error:
            yield f"{self._cause(position, slots)}, which moves the energy by at most {error:.3g}"
        if position in self.samples:
            yield (
                f"its argument has too many values to try, so its bound holds only if the function is "
                f"smooth between {self.samples[position]:,} samples"
            )

    def _cause(self, position: int, slots: Array) -> str:
        if self.kinds[position] == "constraint":
            return "a feasible point may pay a little of its penalty"
        low = slots[self.weights.value[slots] < self.weights.needed[slots]]
        causes = [f"M is below {self.weights.needed[low].max():.6g}"] if len(low) else []
        if overrun := self.overruns[slots].max(initial=0.0):
            causes.append(f"its argument passes the range that z_max gives by up to {overrun:.6g}")
        if not causes or self.is_coarse[slots].any():
            causes.append("it is approximated on a grid")
        return " and ".join(causes)

    def ground(self, position: int, slots: Array) -> str | None:
        weights, hard = self.weights, slots[self.weights.hard[slots]]
        if not len(hard):
            return _UNWEIGHTED.get(self.kinds[position])
        if (weights.argument[hard] == Argument.DOMAIN_WALL).all() and not weights.needed[hard].any():
            return "any positive weight is enough, as an invalid pattern still counts to a number in range"
        why = " and ".join(ARGUMENTS[argument] for argument in np.unique(weights.argument[hard]))
        weight, needed = span(weights.value[hard]), span(weights.needed[hard])
        return f"weight {weight} is {'just ' * (weight == needed)}above {needed}, from {why}"

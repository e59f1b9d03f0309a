"""Whether a model's constraints, slacks and optimum survive on a machine."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qdsl.hardware.penalties import Penalties
from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.program import Purpose
from qdsl.reports.precision.ground_states import GroundStates
from qdsl.reports.precision.programmed import Programmed
from qdsl.results.violations import Violations
from qdsl.targets.qubo.coefficients import incident, with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.one_hot import stay_one_hot
from qdsl.weights.reasons import too_weak

TOLERANCE = 0.001  # of the objective's range, where the bits are too many to enumerate
_MARGIN = 1e-9  # far more than the rounding in the bounds that a weight must beat
MAX_TRIED = 1_000_000  # couplings; a larger model that already loses terms gets no costly check


class Verdicts:
    """A verdict is True where shown, False where a ground state refutes it, and None where neither."""

    def __init__(self, compiled: Compiled, actual: Programmed) -> None:
        self.compiled, self.actual = compiled, actual
        self.ground = GroundStates(compiled, actual)
        program = compiled.program
        self._label = program.labels.of_origin[program.slots.origin]
        self._names = program.labels.names

    @cached_property
    def excess(self) -> float:
        return self.ground.excess(self.feasible)

    def against(self, other: Verdicts) -> tuple[float, float]:
        """The objective that each reaches on its machine."""
        ours, theirs = self.ground, other.ground
        return ours.reached(self.feasible, theirs), theirs.reached(other.feasible, ours)

    @property
    def exhaustive(self) -> bool:
        """Whether every ground state on the machine was looked at."""
        return self.ground.enumerated and self.ground.states.complete

    @cached_property
    def objective_range(self) -> float:
        """From its bounds. Where the objective is constant, any error that keeps feasibility is harmless."""
        compiled = self.compiled
        lowest, highest = compiled.centred.objective_bounds(compiled.centred.ranges)
        return (highest - lowest) * compiled.scale or np.inf

    @cached_property
    def constraints(self) -> dict[str, bool | None]:
        """By label: whether every ground state on the machine satisfies it."""
        compiled, hard = self.compiled, self.compiled.weights.hard
        purpose = compiled.program.slots.purpose
        own = hard & np.isin(purpose, (Purpose.CONDITION, Purpose.ONE_HOT, Purpose.DOMAIN_WALL))
        names = [self._names[label] for label in np.unique(self._label[own])]
        if not names:
            return {}
        if self.ground.unchanged and compiled.guarantee.proven:
            return dict.fromkeys(names, True)
        if self.ground.enumerated and ((broken := self.broken()) or self.exhaustive):
            holds = self.exhaustive or None
            return {name: name not in broken and holds for name in dict.fromkeys([*names, *broken])}
        # The arguments below start from the penalties as compiled, which quantising replaces.
        if compiled.quantization or (self.actual.losses and self.actual.form.upper.nnz > MAX_TRIED):
            return dict.fromkeys(names)
        unproven = any_by(self._label[self._unproven()], len(self._names))
        return {name: None if unproven[compiled.program.labels.position(name)] else True for name in names}

    def broken(self) -> list[str]:
        """The labels that fail in the best states on the machine."""
        states, rows = self.ground.states, self.ground.on_machine()
        tally = Violations(self.compiled.written)
        tally.add(states.decoded.index[:, rows], np.ones(len(rows)), states.decoded.valid[:, rows])
        return sorted(name for name, share in tally.shares.items() if share)

    @property
    def feasible(self) -> bool:
        return all(self.constraints.values())

    def _unproven(self) -> Array:
        """The slots for which no argument is found."""
        compiled, weights, actual = self.compiled, self.compiled.weights, self.actual
        penalties = Penalties(compiled)
        groups, (_, user, reach) = penalties.isolated(penalties.live), penalties.reliance
        isolated = any_by(groups.rows, penalties.count)
        others = (penalties.essential | weights.hard) & ~isolated
        # What a weight has beyond its need must pay for all that rounding can give a violation.
        with np.errstate(invalid="ignore", divide="ignore"):
            spare = (1 - weights.needed / weights.value) * penalties.strength * penalties.least
        sound = (penalties.regular & ~too_weak(weights))[others].all() and not reach[weights.hard[user]].any()
        sound = sound and not (compiled.program.enforcement.violation > 0).any()
        mended, analog = True, actual.machine.analog
        for shift in actual.shifts():
            moved = np.abs(shift.linear).sum() + np.abs(shift.upper.data).sum() if analog else actual.error
            swing = moved * (1 + actual.device.spin)
            enough = spare > (swing + 2 * compiled.guarantee.error) * (1 + _MARGIN)
            if sound and compiled.guarantee.proven and enough[others | isolated].all():
                continue
            if len(groups) and not stay_one_hot(groups, *actual.as_qubo(shift)[:2]):
                return np.asarray(weights.hard)
            mended = mended and bool(sound and enough[others].all())
        return np.asarray(others & (not mended))

    @cached_property
    def slacks(self) -> dict[str, bool | None]:
        """By label: whether the errors on an atom's slack bits are worth less than one step of each slack."""
        compiled, actual, layout = self.compiled, self.actual, self.compiled.layout
        program, count = compiled.program, len(self._names)
        worth, label_of_symbol = np.zeros(count), np.full(len(program.symbols), count)
        factor = program.slots.factor.bounds(compiled.weights.box).magnitude
        for kinks in program.applications:
            if "M" in kinks.slots:
                label, slot = program.labels.of_origin[kinks.origin], kinks.slots["M"]
                bend = (kinks.constants["hi"] - kinks.constants["lo"]) * factor[slot]
                worth += sum_by(label, bend * kinks.constants["step"], count)
                for ids in kinks.numbers.values():
                    label_of_symbol[ids] = label
        if (label_of_symbol == count).all():
            return {}
        weak = any_by(self._label[compiled.energy.too_light(compiled.weights)], count)
        by_bit = actual.costs[0] + incident(with_data(actual.form.upper, actual.costs[1]))
        errors = actual.total(sum_by(label_of_symbol[layout.owner], by_bit, count + 1))
        worth *= compiled.scale
        return {
            self._names[label]: bool(errors[label] <= worth[label] / 2 and not weak[label]) or None
            for label in np.unique(label_of_symbol[label_of_symbol < count])
        }

"""Whether a model's constraints, slacks and optimum survive on a machine."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qdsl.hardware.loading import Loaded
from qdsl.hardware.onehot import OneHots
from qdsl.hardware.penalties import Penalties
from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.program import Purpose
from qdsl.results.result import Result
from qdsl.targets.qubo.coefficients import Coefficients, in_bits, incident, with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.reasons import too_weak

MAX_ENUMERATED = 16  # bits
TOLERANCE = 0.001  # of the objective's range, where the bits are too many to enumerate
MAX_TRIED = 1_000_000  # couplings; a larger model that already loses terms gets no costly check


def every_energy(form: Coefficients, spin: bool) -> Array:
    """Pattern k has bit i set where k does."""
    linear, upper, _ = in_bits(form) if spin else form
    dense, energies = upper.toarray(), np.zeros(1)
    for bit in range(len(linear)):
        field = linear[bit : bit + 1]
        for coupling in dense[:bit, bit]:
            field = np.concatenate([field, field + coupling])
        energies = np.concatenate([energies, energies + field])
    return energies


class Survival:
    """A verdict is True where shown, False where a ground state refutes it, and None where neither."""

    def __init__(self, compiled: Compiled, loaded: Loaded) -> None:
        self.compiled, self.loaded = compiled, loaded
        self.enumerated = compiled.layout.size <= MAX_ENUMERATED
        program = compiled.program
        self._label = program.labels.of_origin[program.slots.origin]
        self._names = program.labels.names

    @cached_property
    def _ground(self) -> tuple[Array, float]:
        """The machine's ground states, and how far above the model's own the worst of them is."""
        form, spin = self.loaded.form, self.loaded.spin
        exact, found = every_energy(form, spin), np.zeros(2**self.compiled.layout.size, dtype=bool)
        noise = 1e-14 * (np.abs(form.linear).sum() + np.abs(form.upper.data).sum())
        for shift in self.loaded.shifts():
            energies = exact + every_energy(shift, spin)
            found |= energies <= energies.min() + noise
        regret = float(exact[found].max() - exact.min())
        patterns = np.flatnonzero(found)[:, None] >> np.arange(self.compiled.layout.size) & 1
        return patterns.astype(np.int8), regret if regret > noise else 0.0

    @property
    def regret(self) -> float:
        return self._ground[1]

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
        if self.enumerated:
            result = Result(compiled, self._ground[0])
            if result._feasible.all():
                return dict.fromkeys(names, True)
            labels, problem = compiled.program.labels, compiled.centred
            failing = problem.broken(result._centred(slice(None))).any(axis=1)
            broken = {self._names[label] for label in labels.of_origin[problem.conditions.origin[failing]]}
            for row in np.unique(result._valid.argmin(axis=1)):
                broken |= set(Result(compiled, self._ground[0][row : row + 1])[0].broken)
            return {name: name not in broken for name in dict.fromkeys([*names, *sorted(broken)])}
        if not self.loaded.error and compiled.guarantee.proven:
            return dict.fromkeys(names, True)
        if compiled.quantization or (self.loaded.losses and self.loaded.form.upper.nnz > MAX_TRIED):
            return dict.fromkeys(names)
        doubtful = any_by(self._label[self._unproven()], len(self._names))
        return {name: None if doubtful[compiled.program.labels.position(name)] else True for name in names}

    def _unproven(self) -> Array:
        """The slots for which no argument is found."""
        compiled, weights, loaded = self.compiled, self.compiled.weights, self.loaded
        penalties = Penalties(compiled)
        isolated = penalties.isolated(penalties.live)
        groups, (_, user, reach) = OneHots(penalties, isolated), penalties.reliance
        others = (penalties.guards | weights.hard) & ~isolated
        # What a weight has beyond its need must pay for all that rounding can give a violation.
        with np.errstate(invalid="ignore", divide="ignore"):
            spare = (1 - weights.needed / weights.value) * penalties.strength * penalties.least
        sound = (penalties.regular & ~too_weak(weights))[others].all() and not reach[weights.hard[user]].any()
        sound = sound and not (compiled.program.enforcement.violation > 0).any()
        grouped = mended = True
        analog = loaded.machine.analog
        for shift in loaded.shifts():
            moved = np.abs(shift.linear).sum() + np.abs(shift.upper.data).sum() if analog else loaded.error
            swing = moved * (1 + loaded.spin)
            enough = spare > (swing + 2 * compiled.guarantee.error) * (1 + 1e-9)
            if sound and compiled.guarantee.proven and enough[others | isolated].all():
                continue
            if groups.count:
                upper = with_data(shift.upper, shift.upper.data + loaded.form.upper.data)
                held = Coefficients(loaded.form.linear + shift.linear, upper, 0.0)
                grouped = bool(groups.hold(*(in_bits(held) if loaded.spin else held)[:2]).all())
            mended = mended and bool(sound and enough[others].all())
            if not grouped:
                return np.asarray(weights.hard)
        return np.asarray(others & (not mended))

    @cached_property
    def slacks(self) -> dict[str, bool | None]:
        """By label: whether the errors on an atom's slack bits are worth less than one step of each slack."""
        compiled, loaded, layout = self.compiled, self.loaded, self.compiled.layout
        program, count = compiled.program, len(self._names)
        worth, label_of_symbol = np.zeros(count), np.full(len(program.symbols), count)
        value, weak = compiled.weights, np.zeros(count, dtype=bool)
        factor = program.slots.factor.bounds(value.box).magnitude
        for kinks in program.applications:
            if "M" in kinks.slots:
                label, slot = program.labels.of_origin[kinks.origin], kinks.slots["M"]
                bend = (kinks.constants["hi"] - kinks.constants["lo"]) * factor[slot]
                worth += sum_by(label, bend * kinks.constants["step"], count)
                weak[label[(value.value < value.needed * (1 - 1e-12))[slot]]] = True
                for ids in kinks.numbers.values():
                    label_of_symbol[ids] = label
        if (label_of_symbol == count).all():
            return {}
        if compiled.quantization:  # its weights were derived afresh, but some may have been rounded
            weak[:] = False
            weak[self._label[compiled.quantization.too_wide]] = True
        by_bit = loaded.costs[0] + incident(with_data(loaded.form.upper, loaded.costs[1]))
        errors = loaded.total(sum_by(label_of_symbol[layout.owner], by_bit, count + 1))
        worth *= compiled.scale
        return {
            self._names[label]: bool(errors[label] <= worth[label] / 2 and not weak[label]) or None
            for label in np.unique(label_of_symbol[label_of_symbol < count])
        }

"""What rounding does to a model's best states, in the terms of its own objective."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from qdsl.hardware.search import is_searchable, noise_of
from qdsl.hardware.states import States, is_enumerable
from qdsl.ir.arrays import Array
from qdsl.reports.precision.programmed import DRAWS, Programmed
from qdsl.targets.qubo.coefficients import Coefficients
from qdsl.targets.qubo.compiled import Compiled


class GroundStates:
    """Where states tie, the worst of them counts, since a machine may return any. So does the worst draw."""

    def __init__(self, compiled: Compiled, actual: Programmed) -> None:
        self.compiled, self.actual = compiled, actual
        self.placement = compiled.placement
        self.unchanged = not actual.error and (not self.placement or self.placement.hold)
        forms = 1 + (DRAWS if actual.machine.analog else 1)
        self.enumerated = is_enumerable(compiled.layout.size, forms)
        self.is_known = self.enumerated or is_searchable(actual.form, forms)

    @cached_property
    def _qubos(self) -> list[Coefficients]:
        """The model's own, and then the machine's."""
        return [self.actual.as_qubo(), *map(self.actual.as_qubo, self.actual.shifts())]

    @cached_property
    def states(self) -> States:
        return States(self.compiled, self._qubos)

    def on_machine(self, proven: bool = False, states: States | None = None) -> Array:
        """Rows of ``states``. ``proven`` says that the ground states there are known to be feasible."""
        states = states or self.states
        among = states.plausible(proven)
        return np.unique(np.concatenate([states.lowest(each, among) for each in self._qubos[1:]]))

    def reached(self, proven: bool, rival: GroundStates) -> float:
        """The objective on the machine: inf if that state is infeasible, and NaN if none was found.

        Where the model that it is compared with has the same bits, it also sees what that one's search found.
        """
        if not (self.is_known and rival.is_known):
            return np.nan
        shares = not self.enumerated and rival.compiled.layout is self.compiled.layout
        states = self.states.joined(rival.states) if shares else self.states
        return worst(states, self.on_machine(proven, states))

    def excess(self, proven: bool) -> float:
        if self.unchanged or not self.is_known:
            return 0.0 if self.unchanged else np.nan
        states, among = self.states, self.states.plausible(self.compiled.guarantee.proven)
        if self.placement:
            among = among & self.placement.are_whole(states.bits)
        rows = self.on_machine(proven), states.lowest(self._qubos[0], among)
        reached, own = (worst(states, each) for each in rows)
        if own == np.inf:  # the model is at fault, and rounding is not
            reached, own = (float(states.decoded.objectives[each].max(initial=-np.inf)) for each in rows)
        return 0.0 if abs(reached - own) <= self.noise else reached - own

    @cached_property
    def noise(self) -> float:
        """Objectives that are this close are equal."""
        return noise_of(self.actual.form) * 4 / self.compiled.scale


def worst(states: States, rows: Array) -> float:
    if not len(rows):
        return np.nan
    return float(states.decoded.objectives[rows].max()) if states.decoded.feasible[rows].all() else np.inf


def quantizing_cost(compiled: Compiled) -> float:
    """The excess of a quantised model, with any chains whole, over the model that it was made from."""
    source = compiled.unquantized
    if compiled.quantization is None or compiled.guarantee.error == source.guarantee.error:
        return 0.0
    models = source.quantized(compiled.quantization.contracted()), source
    qubos = [each.coefficients(spin=False) for each in models]
    if not all(is_searchable(each, len(qubos)) for each in qubos):
        return np.nan
    states = States(source, qubos)
    reached, own = (
        worst(states, states.lowest(qubo, states.plausible(model.guarantee.proven)))
        for model, qubo in zip(models, qubos, strict=True)
    )
    return 0.0 if abs(reached - own) <= noise_of(qubos[1]) else reached - own

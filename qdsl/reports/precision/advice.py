"""Remedies for a model that does not survive a machine.

Each is tried. It is shown only if it helped, and if the best state on the machine is no worse for it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from scipy import sparse

from qdsl.analysis.noise import SAME_RATIO
from qdsl.errors import QdslError
from qdsl.hardware.device import Device
from qdsl.hardware.machines import MACHINES, changed
from qdsl.hardware.penalties import Penalties, with_derived_weights
from qdsl.hardware.quantize import attempt, least_bits
from qdsl.hardware.room import Room
from qdsl.hardware.search import typical_objective
from qdsl.hardware.states import States
from qdsl.ir.arrays import Array, any_by, max_by, row_of, sum_by
from qdsl.ir.problem import Node, Problem
from qdsl.ir.symbols import Code, Role
from qdsl.reports.precision.ground_states import quantizing_cost, worst
from qdsl.reports.precision.programmed import Programmed
from qdsl.reports.precision.verdicts import MAX_TRIED, Verdicts
from qdsl.tables import counted
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, in_bits, triangle
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.derive import ADJUSTABLE
from qdsl.weights.reasons import slots_by_label, span

_EACH = 3  # labels or variables tried for each kind of remedy
_TRIES = 6
_MAX_LINKS = 6000  # in chains; a search of more is slow, and too short to show that they hold
_LAST_DIGIT = 1e-15  # a number that has three digits already must not be rounded up for float64's last one
_CANCELLED = 1e-13  # of two spins' fields, each a long sum: a smaller difference between them is residue
# Of the objective's range, and of the way from its best value to a typical one. Terms far below a step come
# out with an error of 1/2 or more.
_MAX_BLUR = 1 / 3
_LESS = 0.9  # a weight or an error must fall below this share of itself to be worth a line


def _rounded_up(value: float) -> float:
    """To three digits, so that the number printed is the number tried."""
    digits = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return float(f"{math.ceil(value * 10.0**digits * (1 - _LAST_DIGIT)) / 10.0**digits:.3g}")


class Adviser:
    """``ok`` says whether another model or device would be trusted."""

    def __init__(self, verdicts: Verdicts, ok: Callable[[Compiled, Device], bool]) -> None:
        self.compiled, self.actual, self.verdicts, self.ok = verdicts.compiled, verdicts.actual, verdicts, ok
        actual, self.machine = self.actual, self.actual.machine
        self.large = actual.form.upper.nnz > MAX_TRIED
        self.choosing = self.machine.bits is not None and not self.machine.source  # given as a bare width
        # A change of weights keeps the graph, and so the chains. Other changes are compared without chains.
        self.bare, chains = Device(self.machine), actual.chains
        self.chained = replace(actual.device, embedding=chains.embedding) if chains else self.bare
        self.unchained = Programmed(actual.form, actual.parts, self.bare) if chains else actual
        self._verdicts = {
            actual: verdicts,
            self.unchained: Verdicts(self.compiled, self.unchained) if chains else verdicts,
        }

    def remedies(self) -> Iterator[str]:
        if self.actual.misfit:  # the other remedies are for the coefficients
            yield from filter(None, [self.actual.device.in_parts(self.compiled.layout.size)])
            return
        if not self.compiled.quantization:  # which refuses new weights, and would not be lowered again
            yield from self._weights()
            if not self.large and not self.compiled.finished_by:
                yield from chain(self._slacks(), self._variables(), self._two_labels())
        yield from chain(self._chains(), self._quantize(), self._width())

    def _is_worse(self, after: Verdicts, before: Programmed) -> bool:
        """Whether the best state on the machine is, where both are known."""
        old = self._verdicts[before]
        if old.feasible and after.ground.enumerated and not after.feasible:
            return True
        new, was = after.against(old)
        return new > was + old.ground.noise

    def _gain(self, before: Programmed, after: Programmed) -> str | None:
        """Fewer losses. Needing fewer bits is a gain by itself only to someone who is choosing a width."""
        saved, fewer = before.bits_needed - after.bits_needed, after.losses < before.losses
        worse = saved < 0 or after.losses > before.losses
        if worse or not (fewer or (saved and before.losses and self.choosing)):
            return None
        gains = [f"saves {counted(saved, 'bit')}"] * (saved > 0)
        return " and ".join(gains + [f"loses {after.losses:,} terms, not {before.losses:,}"] * fewer)

    def _tried(self, other: Compiled, device: Device, before: Programmed) -> tuple[Programmed, str | None]:
        """Another model on the machine, and what it gains, unless it gives up more."""
        after, old, new = Programmed.of(other, device), self.compiled.guarantee, other.guarantee
        if new.proven < old.proven or new.error > old.error + before.error:
            return after, None
        if before.losses:
            gain = self._gain(before, after)
        else:
            gain = "makes the model ok" if device is self.chained and self.ok(other, device) else None
        helps = gain and not after.misfit and not self._is_worse(Verdicts(other, after), before)
        return after, gain if helps else None

    def _weights(self) -> Iterator[str]:
        compiled, program, weights = self.compiled, self.compiled.program, self.compiled.weights
        adjustable = np.isin(program.slots.purpose, ADJUSTABLE)
        derived = with_derived_weights(compiled.untuned)
        by_label = zip(program.labels.names, slots_by_label(program), strict=True)
        labelled = [(name, slots[adjustable[slots]]) for name, slots in by_label if adjustable[slots].any()]
        labelled.sort(key=lambda pair: -weights.strength.upper[pair[1]].max())
        enough = {name: _rounded_up(derived.weights.value[slots].max()) for name, slots in labelled}
        now = {name: weights.value[slots] for name, slots in labelled}
        heavy = [name for name in now if 0 < enough[name] < _LESS * now[name].max()]
        # One weight often sets the scale as soon as another is lowered, so they are also tried together.
        for names in [[name] for name in heavy[:_EACH]] + [heavy] * (1 < len(heavy) <= _EACH):
            other = self._reweighted({name: enough[name] for name in names})
            if gain := self._tried(other, self.chained, self.actual)[1]:
                changes = (f"weight {span(now[name])} on {name!r} can be {enough[name]:g}" for name in names)
                yield f"{', and '.join(changes)}: {gain}"
        failing = [name for name, holds in self.verdicts.constraints.items() if not holds and name in now]
        if failing and len(failing) <= _EACH and not self.large:
            for factor in (1.0, 1.25, 2.0):
                raised = {name: _rounded_up(factor * max(enough[name], now[name].max())) for name in failing}
                actual = Programmed.of(other := self._reweighted(raised), self.chained)
                after = Verdicts(other, actual)
                if (
                    actual.losses <= self.actual.losses
                    and after.feasible
                    and not self._is_worse(after, self.actual)
                ):
                    changes = (f"weight {span(now[name])} on {name!r} to {raised[name]:g}" for name in raised)
                    yield f"raise {', and '.join(changes)}: the constraints then hold"
                    break

    def _reweighted(self, values: dict[str, float]) -> Compiled:
        labels = self.compiled.program.labels
        sizes = {name: math.prod(labels.shapes[labels.position(name)]) for name in values}
        return self.compiled.reweighted({name: np.full(sizes[name], value) for name, value in values.items()})

    def _best(self, change: Callable[[int], Problem], choices: list[int]) -> tuple[int, str, Compiled] | None:
        """The first choice that loses nothing, or else the first that needs fewest bits."""
        compiled, found = self.compiled, []
        for choice in choices[:_TRIES]:
            try:
                other = Compiled.of(
                    change(choice),
                    compiled.max_terms,
                    compiled.overrides,
                    compiled.held,
                    factor=compiled.factor,
                )
            except QdslError:  # too many terms, or a grid that a constraint misses
                continue
            actual, gain = self._tried(other, self.bare, self.unchained)
            if gain:
                found.append((actual.losses > 0, actual.bits_needed, -choice, gain, other))
                if not actual.losses:
                    break
        if not found:
            return None
        _, _, negated, gain, other = min(found, key=lambda each: each[:3])
        return -negated, gain, other

    def _slacks(self) -> Iterator[str]:
        program, problem, labels = self.compiled.program, self.compiled.problem, self.compiled.program.labels
        added = self.compiled.layout.widths[len(program.problem.symbols) :]
        widest = max_by(labels.of_origin[program.added.origin], added, len(labels.names))
        widest[np.array(labels.kinds) != "atom"] = 0

        def capped(label: int, bits: int) -> Problem:
            def cap(node: Node) -> Node:
                caps = np.where(labels.of_origin[node.uses.origin] == label, bits, node.uses.bits)
                return replace(node, uses=replace(node.uses, bits=caps))

            return replace(problem, nodes=tuple(map(cap, problem.nodes)))

        for label in np.argsort(-widest, kind="stable")[:_EACH].tolist():
            choices = list(range(int(widest[label]) - 1, 1, -1))[-_TRIES:]
            if best := self._best(partial(capped, label), choices):
                bits, gain, other = best
                yield (
                    f"a coarser slack, bits={bits} on {labels.names[label]!r}, {gain}; "
                    f"the energy is then within {other.guarantee.error:.3g} of the objective"
                )

    def _variables(self) -> Iterator[str]:
        problem, catalog = self.compiled.problem, self.compiled.problem.catalog
        symbols = problem.symbols
        wide = (symbols.role == Role.VARIABLE) & (symbols.code == Code.BINARY) & (symbols.steps > 3)
        owners = catalog.owner(np.flatnonzero(wide))
        steps = max_by(owners, symbols.steps[wide], len(catalog.declarations))

        def changed(chosen: Array, column: str, value: int) -> Problem:
            new = {column: np.where(chosen, value, getattr(symbols, column))}
            if column == "parameter":
                new["code"] = np.where(chosen, Code.BOUNDED, symbols.code).astype(symbols.code.dtype)
            return replace(problem, symbols=replace(symbols, **new))

        for owner in np.argsort(-steps, kind="stable")[: min(_EACH, np.count_nonzero(steps))].tolist():
            declared, most = catalog.declarations[owner], int(steps[owner])
            chosen = any_by(np.flatnonzero(wide)[owners == owner], len(wide))
            if declared.kind == "Integer":
                caps = [2**power for power in range(most.bit_length() - 2, -1, -1) if most < 33 * 2**power]
                if best := self._best(partial(changed, chosen, "parameter"), caps):
                    cap, gain, other = best
                    yield (
                        f'encoding="bounded", max_coefficient={cap} on {declared.name!r} {gain}, '
                        f"with {other.layout.size - self.compiled.layout.size:,} more variables"
                    )
            else:
                coarser = [most >> power for power in range(1, most.bit_length() - 2)][-_TRIES:]
                if best := self._best(partial(changed, chosen, "steps"), coarser):
                    yield f"a coarser grid, steps={best[0]} on {declared.name!r}, {best[1]}"

    def _two_labels(self) -> Iterator[str]:
        """Where every constraint picks one of two spins, the second is minus the first: no penalty."""
        compiled = self.compiled
        shapes = [(origin.detail or {}).get("shape", ()) for origin in compiled.program.origins]
        if not any(shape[1:] == (2,) for shape in shapes) or not self.actual.device.spin:
            return
        penalties = Penalties(compiled)
        count = len(groups := penalties.isolated(penalties.live))
        # Every group has two bits or more.
        if count != penalties.live.sum() or not 2 * count == len(groups.ids) == compiled.layout.size:
            return
        h, upper, _ = penalties.without(penalties.live).without_residue().assemble(compiled.expansion(True))
        sign = np.ones(len(h))
        sign[groups.ids[1::2]] = -1
        fields = sum_by(groups.of_variable, sign * h, count)
        fields[np.abs(fields) <= _CANCELLED * sum_by(groups.of_variable, np.abs(h), count)] = 0.0
        u, v = row_of(upper), upper.indices
        pairs = triangle(groups.of_variable[u], groups.of_variable[v], upper.data * sign[u] * sign[v], count)
        spins = Coefficients(fields, sparse.csr_array(sparse.triu(pairs, 1)), 0.0)
        one_part = Provenance(np.zeros(count, dtype=np.int64), np.arange(count), *spins[:2])
        after = Programmed(spins, one_part, self.bare)
        if (gain := self._gain(self.unchained, after)) and not self._pairs_are_worse(after, groups.ids):
            yield (
                f"with two clusters, Distance(points, Spin(name, shape={count})) needs no constraint "
                f"and half the variables: it {gain}"
            )

    def _pairs_are_worse(self, after: Programmed, bits: Array) -> bool:
        """To judge the spins as this model's bits, each gets a second that merely opposes it."""
        old, size, qubos = self._verdicts[self.unchained], len(bits), []
        if not old.ground.is_known:
            return False
        first, (h, upper, _) = bits[::2], after.form
        opposed = triangle(first, bits[1::2], np.full(len(first), after.form.peak or 1.0), size)
        for shift in after.shifts():
            pairs = triangle(first[row_of(upper)], first[upper.indices], upper.data + shift.upper.data, size)
            qubos.append(in_bits(Coefficients(sum_by(first, h + shift.linear, size), pairs + opposed, 0.0)))
        states = States(self.compiled, qubos)
        reached = max(worst(states, states.lowest(each, states.plausible(True))) for each in qubos)
        return reached > old.against(old)[0] + old.ground.noise

    def _chains(self) -> Iterator[str]:
        chains = self.actual.chains
        if chains and not chains.hold:
            strength = _rounded_up(chains.safe_strength * 1.001)
            after = Programmed.of(self.compiled, replace(self.chained, chain_strength=strength))
            # With more lost, whole chains would hold little.
            helps = after.losses <= max(self.actual.losses, after.count // 2)
            if (
                helps
                and after.chains
                and after.chains.hold
                and not self._is_worse(Verdicts(self.compiled, after), self.actual)
            ):
                yield (
                    f"chain_strength={strength:g} keeps the chains whole in every ground state; "
                    f"{after.losses:,} terms are then lost, against {self.actual.losses:,}"
                )

    def _quantize(self) -> Iterator[str]:
        machine, device, chains = self.machine, self.actual.device, self.actual.chains
        links = chains.qubits - len(chains.embedding) if chains else 0
        if self.large or machine.float_bits or links > _MAX_LINKS:
            return
        if machine.bits and not self.choosing:
            name = repr(machine.name) if MACHINES.get(machine.name) == machine else "machine"
            fields = f" and {machine.field_bits}-bit {'fields' if device.spin else 'linear terms'}"
            uses = f"uses its {machine.bits}-bit couplings{fields * bool(machine.field_bits)}"
            given = ", embedding=embedding" * (device.embedding is not None)
            plain = replace(device, embedding=None, chain_strength=None)
            for rounding, asked in ((None, ""), ("nearest", ', rounding="nearest"')):
                if result := self._quantized(device, plain, rounding):
                    yield f"quantize({name}, seed=0{asked}{given}) {uses}, {result}"
                    break
            return
        bits, enough = machine.bits or Room.of(machine).bits, least_bits(self.compiled.unquantized)
        if enough is None or (enough > bits and not self.choosing):
            return
        for more in (0, 1, 2, 4) if self.choosing and not self.verdicts.feasible else (0,):
            wider = (width := max(bits, enough) + more) > bits
            if result := self._quantized(width, Device(changed(machine, bits=width)) if wider else device):
                yield f"quantize({width}, seed=0) fits{f' {width} bits' * wider}, {result}"
                return

    @cached_property
    def _typical(self) -> float:
        return typical_objective(self.compiled)

    def _quantized(self, target: int | Device, device: Device, rounding: str | None = None) -> str | None:
        """It must keep most of the objective, and either mend the constraints or err no more."""
        old, scale = self.verdicts, self.compiled.scale
        try:
            small, warning = attempt(self.compiled, target, 0, rounding)
            actual = Programmed.of(small, device)
        except (QdslError, ImportError):  # its couplings fit no given chains, or none can be sought
            return None
        error, new = small.guarantee.error, Verdicts(small, actual)
        if warning or actual.misfit or actual.losses or error > _MAX_BLUR * old.objective_range / scale:
            return None
        if not new.feasible or self._is_worse(new, self.actual):
            return None
        after = error + actual.error / small.scale
        before = self.compiled.guarantee.error + self.actual.error / scale
        reached, was = new.against(old)
        better = reached < was - old.ground.noise
        # Rounding as the machine would is worth a line only where that is seen to do no harm, or to say
        # how to use both widths.
        level = after <= before * (1 + SAME_RATIO) and (better or old.excess == 0 or self.machine.field_bits)
        if old.feasible and not level and after >= _LESS * before:
            return None
        if (cost := quantizing_cost(small)) > 0 and cost > _MAX_BLUR * (self._typical - reached + cost):
            return None
        held = "with the constraints proven; " * (bool(old.constraints) and small.guarantee.proven)
        moves = f"it moves the energy by at most {error:.3g}" if error else "it rounds nothing"
        if error and not better and abs(after - before) <= SAME_RATIO * before:
            moves += ", as the machine's own rounding does"
        beaten = "an infeasible state" if was == np.inf else f"{was:,.6g}"
        return f"{held or 'and '}{moves}" + f", and reaches {reached:,.6g} against {beaten}" * better

    def _width(self) -> Iterator[str]:
        if self.machine.bits is None or not self.choosing or self.large:
            return
        start = max(self.actual.bits_needed, self.machine.bits + 1)
        for bits in (start + more for more in (0, 1, 2, 4, 8, 16) if start + more <= 53):
            if self.ok(self.compiled, Device(changed(self.machine, bits=bits))):
                yield f"at {bits} bits the model is ok as it stands"
                return

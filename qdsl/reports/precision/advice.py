"""Remedies for a model that does not survive a machine. Each is tried, and shown only if it helped."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError
from qdsl.hardware.device import Device
from qdsl.hardware.penalties import Penalties
from qdsl.hardware.quantize import attempt, least_bits, with_derived_weights
from qdsl.ir.arrays import Array, any_by, max_by, row_of, sum_by
from qdsl.ir.problem import Node, Problem
from qdsl.ir.symbols import Code, Role
from qdsl.reports.precision.programmed import Programmed
from qdsl.reports.precision.verdicts import MAX_ENUMERATED, MAX_TRIED, Verdicts
from qdsl.tables import counted
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, triangle
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.derive import ADJUSTABLE
from qdsl.weights.reasons import slots_by_label, span

_EACH = 3  # labels or variables tried for each kind of remedy
_TRIES = 6
_LAST_DIGIT = 1e-15  # a number that has three digits already must not be rounded up for float64's last one
_CANCELLED = 1e-13  # of two spins' fields, each a long sum: a smaller difference between them is residue
_MAX_BLUR = 1 / 3  # of the objective's range; terms far below a step come out with an error of 1/2 or more
_LESS = 0.9  # a weight or an error must fall below this share of itself to be worth a line


def _rounded_up(value: float) -> float:
    """To three digits, so that the number printed is the number tried."""
    digits = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return float(f"{math.ceil(value * 10.0**digits * (1 - _LAST_DIGIT)) / 10.0**digits:.3g}")


class Adviser:
    """``ok`` says whether another model or device would be trusted."""

    def __init__(self, verdicts: Verdicts, ok: Callable[[Compiled, Device], bool]) -> None:
        self.compiled, self.actual, self.verdicts, self.ok = verdicts.compiled, verdicts.actual, verdicts, ok
        actual, self.machine, self.held = self.actual, self.actual.machine, verdicts.feasible
        self.large = actual.form.upper.nnz > MAX_TRIED
        self.choosing = self.machine.bits is not None and not self.machine.source  # given as a bare width
        # A change of weights keeps the graph, and so the chains. Other changes are compared without chains.
        self.bare, chains = Device(self.machine), actual.chains
        self.chained = replace(actual.device, embedding=chains.embedding) if chains else self.bare
        self.unchained = Programmed(actual.form, actual.parts, self.bare) if chains else actual

    def remedies(self) -> Iterator[str]:
        if not self.actual.fits:  # these remedies are for the coefficients, and not for the graph
            return
        if not self.compiled.quantization:  # which refuses new weights, and would not be lowered again
            yield from self._weights()
            if not self.large and not self.compiled.finished_by:
                yield from chain(self._slacks(), self._variables(), self._two_labels())
        yield from chain(self._chains(), self._quantize(), self._width())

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
        if not before.losses:
            return after, "makes the model ok" if device is self.chained and self.ok(other, device) else None
        breaks = self.held and other.layout.size <= MAX_ENUMERATED and not Verdicts(other, after).feasible
        return after, None if breaks else self._gain(before, after)

    def _weights(self) -> Iterator[str]:
        compiled, program, weights = self.compiled, self.compiled.program, self.compiled.weights
        adjustable, derived = (
            np.isin(program.slots.purpose, ADJUSTABLE),
            with_derived_weights(compiled.untuned),
        )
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
                if actual.losses <= self.actual.losses and Verdicts(other, actual).feasible:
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
        if gain := self._gain(self.unchained, Programmed(spins, one_part, self.bare)):
            yield (
                f"with two clusters, Distance(points, Spin(name, shape={count})) needs no constraint "
                f"and half the variables: it {gain}"
            )

    def _chains(self) -> Iterator[str]:
        chains = self.actual.chains
        if chains and not chains.hold:
            strength = _rounded_up(chains.safe_strength * 1.001)
            after = Programmed.of(self.compiled, replace(self.chained, chain_strength=strength))
            if after.losses <= max(self.actual.losses, after.count // 2):  # or whole chains would hold little
                yield (
                    f"chain_strength={strength:g} keeps the chains whole in every ground state; "
                    f"{after.losses:,} terms are then lost, against {self.actual.losses:,}"
                )

    def _quantize(self) -> Iterator[str]:
        bits = self.machine.bits
        if self.machine.analog:  # a step should stand clear of the noise
            room = min(self.machine.j_range[1] if self.machine.j_range else 1, 1e6 * self.machine.noise[1])
            bits = max(2, int(math.log2(room / (3 * self.machine.noise[1]) + 1)) + 1) if room else None
        elif bits and not self.actual.device.spin:  # a QUBO coupling is four times the Ising one
            bits = max(2, bits - 2)
        if bits is None:
            return
        source = self.compiled.unquantized
        enough = least_bits(source)
        if enough is None or (enough > bits and not self.choosing):
            return
        least = max(bits, enough)
        if self.large:
            if not self.held and source.guarantee.proven:
                yield f"quantize({least}) holds the constraints exactly (not tried: the model is large)"
            return
        for more in (0, 1, 2, 4) if self.choosing and not self.held else (0,):
            if line := self._quantized(least + more, wider=least + more > bits):
                yield line
                return

    def _quantized(self, bits: int, wider: bool) -> str | None:
        """It must keep most of the objective, and either mend the constraints or move the energy less."""
        small, warning = attempt(self.compiled, bits, 0)
        if warning or not small.guarantee.proven:
            return None
        try:
            actual = Programmed.of(small, Device(replace(self.machine, bits=bits)) if wider else self.chained)
        except QdslError:  # its new couplings do not fit the chains
            if not callable(self.actual.device.embedding):  # which are fixed
                return None
            actual = Programmed.of(small, self.actual.device)
        if not actual.fits or actual.losses or not Verdicts(small, actual).feasible:
            return None
        scale, error = self.compiled.scale, small.guarantee.error
        before = self.compiled.guarantee.error + self.actual.error / scale
        after = error + actual.error / small.scale
        if error > _MAX_BLUR * self.verdicts.objective_range / scale:
            return None
        if self.held and after >= _LESS * before:
            return None
        held = "with the constraints proven" if self.verdicts.constraints else "without bias"
        moves = f"it moves the energy by at most {error:.3g}" if error else "it is exact"
        return f"quantize({bits}, seed=0) fits{f' {bits} bits' * wider}, {held}; {moves}"

    def _width(self) -> Iterator[str]:
        if self.machine.bits is None or not self.choosing or self.large:
            return
        start = max(self.actual.bits_needed, self.machine.bits + 1)
        for bits in (start + more for more in (0, 1, 2, 4, 8, 16) if start + more <= 53):
            if self.ok(self.compiled, Device(replace(self.machine, bits=bits))):
                yield f"at {bits} bits the model is ok as it stands"
                return

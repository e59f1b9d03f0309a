"""Remedies for a model that does not survive a machine. Each is tried, and shown only if it helped."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError, silenced
from qdsl.hardware.loading import Loaded, Target
from qdsl.hardware.onehot import OneHots
from qdsl.hardware.penalties import Penalties
from qdsl.hardware.quantize import attempt, least_bits, with_derived_weights
from qdsl.hardware.residue import assembled
from qdsl.ir.arrays import Array, max_by, row_of, sum_by
from qdsl.ir.problem import Problem
from qdsl.ir.symbols import Code, Role
from qdsl.reports.precision.survival import MAX_ENUMERATED, MAX_TRIED, Survival
from qdsl.tables import counted
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, triangle
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.derive import ADJUSTABLE
from qdsl.weights.reasons import slots_by_label, span

_EACH = 3  # labels or variables tried for each kind of remedy
_TRIES = 6
_MAX_BLUR = 1 / 3  # of the objective's range; terms far below a step come out with an error of 1/2 or more
_LESS = 0.9  # a weight or an error must fall below this share of itself to be worth a line


def advise(
    compiled: Compiled, target: Target, loaded: Loaded, survival: Survival, ok: Callable[..., bool]
) -> list[str]:
    """``ok`` says whether another model or target would be trusted."""
    with silenced():  # about models that the user has not asked for
        return list(_Adviser(compiled, target, loaded, survival, ok).run())


def _rounded_up(value: float) -> float:
    """To three digits, so that the number printed is the number tried."""
    digits = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return float(f"{math.ceil(value * 10.0**digits * (1 - 1e-15)) / 10.0**digits:.3g}")


def _holds(compiled: Compiled, loaded: Loaded) -> bool:
    return all(Survival(compiled, loaded).constraints.values())


class _Adviser:
    def __init__(
        self, compiled: Compiled, target: Target, loaded: Loaded, survival: Survival, ok: Callable[..., bool]
    ) -> None:
        self.compiled, self.loaded, self.survival, self.ok = compiled, loaded, survival, ok
        self.target, self.machine = target, target.machine
        self.large = loaded.form.upper.nnz > MAX_TRIED
        self.choosing = (
            self.machine.bits is not None and not self.machine.source
        )  # the user gave a bare width
        self.held = all(survival.constraints.values())
        # A change of weights keeps the graph, and so the chains. Other changes are compared without chains.
        chains = loaded.embedded.chains if loaded.embedded else None
        self.bare = Target(target.machine)
        self.chained = replace(target, embedding=chains.embedding) if chains else self.bare
        self.unchained = Loaded(loaded.form, loaded.parts, self.bare) if chains else loaded

    def run(self) -> Iterator[str]:
        if not self.loaded.fits:  # these remedies are for the coefficients, and not for the graph
            return
        if not self.compiled.quantization:
            yield from self._weights()
            if not self.large:
                yield from self._slacks()
                yield from self._variables()
                yield from self._two_labels()
        yield from self._chains()
        yield from self._quantize()
        yield from self._width()

    def _gain(self, before: Loaded, after: Loaded) -> str | None:
        """Fewer losses. Needing fewer bits is a gain by itself only to someone who is choosing a width."""
        saved, fewer = before.bits_needed - after.bits_needed, after.losses < before.losses
        if (
            saved < 0
            or after.losses > before.losses
            or not (fewer or (saved and before.losses and self.choosing))
        ):
            return None
        gains = [f"saves {counted(saved, 'bit')}"] * (saved > 0)
        return " and ".join(gains + [f"loses {after.losses:,} terms, not {before.losses:,}"] * fewer)

    def _tried(self, other: Compiled, target: Target, before: Loaded) -> tuple[Loaded, str | None]:
        """Another model on the machine, and what it gains, unless it gives up more."""
        after, guarantee = Loaded.of(other, target), self.compiled.guarantee
        if (
            other.guarantee.proven < guarantee.proven
            or other.guarantee.error > guarantee.error + before.error
        ):
            return after, None
        if not before.losses:
            return after, "makes the model ok" if target is self.chained and self.ok(other, target) else None
        breaks = self.held and other.layout.size <= MAX_ENUMERATED and not _holds(other, after)
        return after, None if breaks else self._gain(before, after)

    def _weights(self) -> Iterator[str]:
        compiled, program, weights = self.compiled, self.compiled.program, self.compiled.weights
        adjustable, derived = np.isin(program.slots.purpose, ADJUSTABLE), with_derived_weights(compiled)
        groups = [slots[adjustable[slots]] for slots in slots_by_label(program)]
        labelled = [
            (name, slots) for name, slots in zip(program.labels.names, groups, strict=True) if len(slots)
        ]
        labelled.sort(key=lambda pair: -weights.strength.upper[pair[1]].max())
        enough = {name: _rounded_up(derived.weights.value[slots].max()) for name, slots in labelled}
        now = {name: weights.value[slots] for name, slots in labelled}
        heavy = [name for name in now if 0 < enough[name] < _LESS * now[name].max()]
        # One weight often sets the scale as soon as another is lowered, so they are also tried together.
        for names in [[name] for name in heavy[:_EACH]] + [heavy] * (1 < len(heavy) <= _EACH):
            other = self._reweighted({name: enough[name] for name in names})
            if gain := self._tried(other, self.chained, self.loaded)[1]:
                changes = (f"weight {span(now[name])} on {name!r} can be {enough[name]:g}" for name in names)
                yield f"{', and '.join(changes)}: {gain}"
        failing = [name for name, holds in self.survival.constraints.items() if not holds and name in now]
        if failing and len(failing) <= _EACH and not self.large:
            for factor in (1.0, 1.25, 2.0):
                raised = {name: _rounded_up(factor * max(enough[name], now[name].max())) for name in failing}
                loaded = Loaded.of(other := self._reweighted(raised), self.chained)
                if loaded.losses <= self.loaded.losses and _holds(other, loaded):
                    changes = (
                        f"weight {span(now[name])} on {name!r} to {raised[name]:g}" for name in failing
                    )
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
                other = Compiled.of(change(choice), compiled.max_terms, compiled.overrides, compiled.held)
            except QdslError:  # too many terms, or a grid that a constraint misses
                continue
            loaded, gain = self._tried(other, self.bare, self.unchained)
            if gain:
                found.append((loaded.losses > 0, loaded.bits_needed, -choice, gain, other))
                if not loaded.losses:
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
            uses = [node.uses for node in problem.nodes]
            caps = [np.where(labels.of_origin[each.origin] == label, bits, each.bits) for each in uses]
            nodes = zip(problem.nodes, caps, strict=True)
            return replace(
                problem, nodes=tuple(replace(n, uses=replace(n.uses, bits=cap)) for n, cap in nodes)
            )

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
        symbols, starts = problem.symbols, catalog.starts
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
            chosen = (
                wide & (np.arange(len(wide)) >= starts[owner]) & (np.arange(len(wide)) < starts[owner + 1])
            )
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
        if not any(shape[1:] == (2,) for shape in shapes) or not self.loaded.spin:
            return
        penalties = Penalties(compiled)
        groups = OneHots(penalties, penalties.isolated(penalties.live))
        if groups.count != np.count_nonzero(penalties.live) or 2 * groups.count != compiled.layout.size:
            return
        if (groups.sizes != 2).any():
            return
        parts = Parts(penalties.parts(~penalties.live).blocks, compiled.parts.pairwise)
        h, upper, _ = assembled(parts, compiled.expansion(True))
        sign = np.ones(len(h))
        sign[groups.bits[1::2]] = -1
        fields = sum_by(groups.of_bit, sign * h, groups.count)
        fields[np.abs(fields) <= 1e-13 * sum_by(groups.of_bit, np.abs(h), groups.count)] = 0.0
        u, v = row_of(upper), upper.indices
        pairs = triangle(groups.of_bit[u], groups.of_bit[v], upper.data * sign[u] * sign[v], groups.count)
        spins = Coefficients(fields, sparse.csr_array(sparse.triu(pairs, 1)), 0.0)
        one_part = Provenance(np.zeros(groups.count, dtype=np.int64), np.arange(groups.count), *spins[:2])
        if gain := self._gain(self.unchained, Loaded(spins, one_part, self.bare)):
            yield (
                f"with two clusters, Distance(points, Spin(name, shape={groups.count})) needs no constraint "
                f"and half the variables: it {gain}"
            )

    def _chains(self) -> Iterator[str]:
        chains = self.loaded.embedded.chains if self.loaded.embedded else None
        if chains and not chains.hold:
            strength = _rounded_up(chains.safe_strength * 1.001)
            after = Loaded.of(self.compiled, replace(self.chained, chain_strength=strength))
            if after.losses <= max(self.loaded.losses, after.count // 2):  # or whole chains would hold little
                yield (
                    f"chain_strength={strength:g} keeps the chains whole in every ground state; "
                    f"{after.losses:,} terms are then lost, against {self.loaded.losses:,}"
                )

    def _quantize(self) -> Iterator[str]:
        bits = self.machine.bits
        if self.machine.analog:  # a step should stand clear of the noise
            room = min(self.machine.j_range[1] if self.machine.j_range else 1, 1e6 * self.machine.noise[1])
            bits = max(2, int(math.log2(room / (3 * self.machine.noise[1]) + 1)) + 1) if room else None
        elif bits and not self.loaded.spin:  # a QUBO coupling is four times the Ising one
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
        small, complaint = attempt(self.compiled, bits, 0)
        if complaint or not small.guarantee.proven:
            return None
        try:
            loaded = Loaded.of(small, Target(replace(self.machine, bits=bits)) if wider else self.chained)
        except QdslError:  # its new couplings do not fit the chains
            if not callable(self.target.embedding):  # which are fixed
                return None
            loaded = Loaded.of(small, self.target)
        if not loaded.fits or loaded.losses or not _holds(small, loaded):
            return None
        scale = self.compiled.scale
        before = self.compiled.guarantee.error + self.loaded.error / scale
        after = small.guarantee.error + loaded.error / small.scale
        if small.guarantee.error > _MAX_BLUR * self.survival.objective_range / scale:
            return None
        if self.held and after >= _LESS * before:
            return None
        held = "with the constraints proven" if self.survival.constraints else "without bias"
        moves = (
            f"it moves the energy by at most {small.guarantee.error:.3g}"
            if small.guarantee.error
            else "it is exact"
        )
        return f"quantize({bits}, seed=0) fits{f' {bits} bits' * wider}, {held}; {moves}"

    def _width(self) -> Iterator[str]:
        if self.machine.bits is None or not self.choosing or self.large:
            return
        start = max(self.loaded.bits_needed, self.machine.bits + 1)
        for bits in (start + more for more in (0, 1, 2, 4, 8, 16) if start + more <= 53):
            if self.ok(self.compiled, Target(replace(self.machine, bits=bits))):
                yield f"at {bits} bits the model is ok as it stands"
                return

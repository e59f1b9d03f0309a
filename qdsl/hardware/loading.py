"""A model as a machine holds it: scaled, and then rounded or blurred."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qdsl.errors import QdslError, term_limit
from qdsl.hardware import dwave
from qdsl.hardware.machines import NOISE_SOURCE, Machine, checked_bits, top
from qdsl.hardware.residue import assembled, traced
from qdsl.hardware.shares import Shares, shares_of
from qdsl.ir.arrays import Array, is_whole
from qdsl.targets.qubo.coefficients import Coefficients, Provenance, incident, largest, with_data
from qdsl.targets.qubo.compiled import Compiled

DRAWS = 20  # of an analog machine's noise
SIGMAS = 3

_FLOAT_NOISE = 4e-15  # a coefficient that moves by less than this share of itself has not been rounded
_MAX_WIDTH = 1023


@dataclass(frozen=True, eq=False)
class Target:
    """A machine, with its graph where chains are to be counted."""

    machine: Machine
    graph: Any = None
    embedding: Any = None  # chains, or a sampler's search for them
    chain_strength: Any = None

    @staticmethod
    def of(target: Any, bits: Any, embedding: Any, chain_strength: Any, noise: Any) -> Target:
        if (target is None) == (bits is None):
            raise QdslError(
                'precision takes a target or a width: precision("advantage") or precision(bits=6)'
            )
        if callable(embedding):
            raise QdslError("embedding= takes chains; give a function to EmbeddingComposite(find_embedding=)")
        graph = None
        if target is None:
            machine = Machine(f"{checked_bits(bits)} bits", bits=bits, source="")
        elif isinstance(target, str | Machine):
            machine = Machine.named(target) if isinstance(target, str) else target
        else:
            machine, graph, search = dwave.read_sampler(target)
            embedding = search if embedding is None else embedding
        if noise is not None:
            if not machine.analog:
                raise QdslError(f"noise is for an analog machine, and {machine.name!r} is digital")
            unchecked = tuple(name for name in machine.second_hand if name != "noise")
            source = machine.source.replace(NOISE_SOURCE, "noise as given")
            machine = replace(machine, noise=noise, second_hand=unchecked, source=source)
        if graph is None and embedding is not None:
            graph = dwave.graph_of(machine)
        if graph is None and chain_strength is not None:
            raise QdslError("chain_strength needs chains: pass a D-Wave sampler or an embedding")
        return Target(machine, graph, embedding, chain_strength)


def coefficients(compiled: Compiled, spin: bool) -> Coefficients:
    """Without float residue."""
    if compiled.quantization:
        return compiled.coefficients(spin)
    with term_limit(compiled.max_terms):
        return assembled(compiled.parts, compiled.expansion(spin))


def provenance(compiled: Compiled, spin: bool) -> Provenance:
    if compiled.quantization:
        return compiled.provenance(spin)
    with term_limit(compiled.max_terms):
        return traced(compiled.parts, compiled.expansion(spin), compiled.program.labels.of_origin)


def bits_for(smallest: float, biggest: float) -> int:
    """The least width at which the smallest coefficient does not round to 0."""
    bits = 2
    while biggest and bits < _MAX_WIDTH and np.rint(smallest * (top(bits) / biggest)) == 0:
        bits += 1
    return bits


class Loaded:
    """Each pair of arrays is for the fields and for the stored couplings, in the model's units.

    ``shift`` is what rounding adds to each coefficient, or on an analog machine the deviation of its noise.
    ``divisors`` say how far each of the machine's limits needs the model shrunk. ``vanished`` marks the
    coefficients that are lost whole, and ``parts`` has the terms that each label adds to them.
    """

    def __init__(self, form: Coefficients, parts: Provenance, target: Target, labels: Any = None) -> None:
        self.form, self.parts, self.machine = form, parts, target.machine
        self.values = (form.linear, form.upper.data)
        self.embedded = None
        if target.graph is not None:
            self.embedded = dwave.embed(
                form, labels, self.machine, target.graph, target.embedding, target.chain_strength
            )
        self.fits = target.graph is None or self.embedded is not None
        self.divisors: dict[str, float] = {}
        self.scale, self.resolution = 1.0, (0.0, 0.0)
        self.shift: tuple[Array, ...]
        self.vanished: tuple[Array, ...]
        if self.machine.analog:
            self._blur()
        elif self.machine.bits is not None:
            self._round(top(self.machine.field_bits or self.machine.bits), top(self.machine.bits))
        else:
            self._shorten(self.machine.float_bits or 0)

    @staticmethod
    def of(compiled: Compiled, target: Target) -> Loaded:
        labels = None if target.graph is None else compiled.layout.labels
        spin = target.machine.vartype == "SPIN"
        return Loaded(coefficients(compiled, spin), provenance(compiled, spin), target, labels)

    def _round(self, *limits: float) -> None:
        sizes = [largest(values) for values in self.values]
        self.divisors = {"field": sizes[0] / limits[0], "coupling": sizes[1] / limits[1]}
        if max(self.divisors.values()) > 1 or not all_whole(*self.values):
            self.scale = min(limit / size for limit, size in zip(limits, sizes, strict=True) if size)
        self.resolution = (0.5 / self.scale, 0.5 / self.scale)
        steps = [values * self.scale for values in self.values]
        for each in steps:
            np.rint(each, out=each)
        self.vanished = ((steps[0] == 0) & (self.values[0] != 0), steps[1] == 0)
        for each, values, size in zip(steps, self.values, sizes, strict=True):
            each /= self.scale
            each -= values
            if largest(each) <= _FLOAT_NOISE * size:
                each[np.abs(each) <= _FLOAT_NOISE * np.abs(values)] = 0.0
        self.shift = tuple(steps)

    def _shorten(self, bits: int) -> None:
        parts: list[tuple[Array, Array]] = [np.frexp(values) for values in self.values]
        kept = [np.ldexp(np.rint(np.ldexp(digits, bits)), power - bits) for digits, power in parts]
        self.shift = tuple(new - old for new, old in zip(kept, self.values, strict=True))
        self.vanished = tuple(np.zeros(len(values), dtype=bool) for values in self.values)

    def _blur(self) -> None:
        embedded = self.embedded
        self.divisors = embedded.divisors if embedded else dwave.unembedded_divisors(self.form, self.machine)
        self.scale = 1 / (max(self.divisors.values()) or 1.0)
        self.resolution = (self.machine.noise[0] / self.scale, self.machine.noise[1] / self.scale)
        # A coefficient that is spread over several qubits or couplers gets the noise of each.
        counts: tuple[Any, Any] = (embedded.qubits, embedded.couplers) if embedded else (1, 1)
        self.shift = tuple(
            np.broadcast_to(sigma * np.sqrt(count), len(values))
            for sigma, count, values in zip(self.resolution, counts, self.values, strict=True)
        )
        self.vanished = tuple(
            (np.abs(values) < sigma) & (values != 0)
            for values, sigma in zip(self.values, self.shift, strict=True)
        )

    @property
    def spin(self) -> bool:
        return self.machine.vartype == "SPIN"

    @cached_property
    def shares(self) -> tuple[Shares, ...]:
        return shares_of(self.parts, self.form)

    @cached_property
    def swamped(self) -> tuple[Shares, ...]:
        """The terms that the machine cannot resolve, in coefficients that it keeps but not exactly."""
        found = []
        for kind, shares in enumerate(self.shares):
            total, shift = self.values[kind][shares.position], self.shift[kind][shares.position]
            if self.machine.float_bits:
                finest = np.ldexp(0.5, np.frexp(total)[1] - self.machine.float_bits)
            else:
                finest = shift if self.machine.analog else self.resolution[kind]
            kept = ~self.vanished[kind][shares.position]
            found.append(shares.take((np.abs(shares.value) <= finest) & _moves(shift, total) & kept))
        return tuple(found)

    @cached_property
    def lost(self) -> int:
        return sum(int(np.count_nonzero(mask)) for mask in self.vanished)

    @property
    def losses(self) -> int:
        """The coefficients that vanish, and the swamped terms."""
        return self.lost + sum(len(each.value) for each in self.swamped)

    @cached_property
    def count(self) -> int:
        """The coefficients that are not zero."""
        return int(np.count_nonzero(self.values[0])) + len(self.values[1])

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The least and the greatest non-zero magnitude."""
        linear, data = self.values
        sizes = (np.abs(linear[linear != 0]), data if data.min(initial=0.0) >= 0 else np.abs(data))
        biggest = float(max(each.max(initial=0.0) for each in sizes))
        return float(min(each.min(initial=biggest) for each in sizes)), biggest

    @cached_property
    def bits_needed(self) -> int:
        """The least width at which no coefficient vanishes and no term is swamped."""
        bits, biggest, whole = bits_for(*self.extremes), self.extremes[1], all_whole(*self.values)
        sizes = np.abs(np.concatenate([each.value for each in self.shares]))
        totals = np.concatenate([self.values[kind][each.position] for kind, each in enumerate(self.shares)])
        while biggest and bits < _MAX_WIDTH and not (whole and biggest <= top(bits)):
            scale = top(bits) / biggest
            small = sizes <= 0.5 / scale
            sizes, totals = sizes[small], totals[small]
            if not _moves(np.rint(totals * scale) / scale - totals, totals).any():
                break
            bits += 1
        return bits

    @cached_property
    def costs(self) -> tuple[Array, ...]:
        """What each coefficient adds to the energy error, before ``total``."""
        return tuple(np.square(each) if self.machine.analog else np.abs(each) for each in self.shift)

    def total(self, costs: Any) -> Any:
        return SIGMAS * np.sqrt(np.maximum(costs, 0.0)) if self.machine.analog else np.maximum(costs, 0.0)

    @cached_property
    def error(self) -> float:
        return float(self.total(sum(each.sum() for each in self.costs)))

    def shifts(self) -> Iterator[Coefficients]:
        """The rounding, or some seeded draws of the noise."""
        linear, data = self.shift
        rng = np.random.default_rng(0)
        for _ in range(DRAWS if self.machine.analog else 1):
            if self.machine.analog:
                linear, data = (rng.normal(0.0, sigma) for sigma in self.shift)
            yield Coefficients(linear, with_data(self.form.upper, data), 0.0)

    def limiting(self) -> tuple[str, int, int]:
        """The kind of limit that sets the scale, and the two bits of the coefficient that meets it."""
        kind = max(self.divisors, key=self.divisors.__getitem__)
        upper, machine, embedded = self.form.upper, self.machine, self.embedded
        if kind == "chain":
            return kind, 0, 0
        if kind == "field":
            values, limits = self.values[0] / (embedded.qubits if embedded else 1), machine.h_range
        elif kind == "coupling":
            values, limits = upper.data / embedded.couplers if embedded else upper.data, machine.j_range
        else:
            values, limits = incident(upper), machine.coupling_range
        lower, higher = limits or (-1.0, 1.0)
        low, high = int(values.argmin()), int(values.argmax())
        at = low if values[low] / lower > values[high] / higher else high
        if kind == "coupling":
            return kind, int(np.searchsorted(upper.indptr, at, side="right")) - 1, int(upper.indices[at])
        return kind, at, at


def _moves(shift: Array, values: Array) -> Array:
    return np.asarray(np.abs(shift) > _FLOAT_NOISE * np.abs(values))


def all_whole(*arrays: Array) -> bool:
    return all(is_whole(part).all() for each in arrays for part in (each[:1000], each))

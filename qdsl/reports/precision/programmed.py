"""A model as it is programmed into a machine: scaled, and then rounded or blurred."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qdsl.analysis.noise import SAME_RATIO
from qdsl.errors import term_limit
from qdsl.hardware import dwave
from qdsl.hardware.device import Device, Misfit
from qdsl.hardware.embedding import Chains, Embedded
from qdsl.hardware.machines import top
from qdsl.ir.arrays import Array
from qdsl.targets.qubo.coefficients import (
    Coefficients,
    Provenance,
    Shares,
    ends,
    in_bits,
    incident,
    largest,
    with_data,
)
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import in_spins

DRAWS = 20  # of an analog machine's noise
SIGMAS = 3

_FLOAT_NOISE = 4e-15  # a coefficient that moves by less than this share of itself has not been rounded
_MAX_WIDTH = 1023


class Programmed:
    """Each pair of arrays is for the fields and for the stored couplings, in the model's units.

    ``shift`` is what rounding adds to each coefficient, or on an analog machine the deviation of its noise.
    ``divisors`` say how far each of the machine's limits needs the model shrunk. ``vanished`` marks the
    coefficients that are lost whole, and ``parts`` has the terms that each label adds to them.
    ``misfit`` says why the machine cannot take the model, if it cannot. ``unchecked`` says why its chains
    are left out.
    """

    def __init__(self, form: Coefficients, parts: Provenance, device: Device, labels: Any = None) -> None:
        self.form, self.parts, self.device, self.machine = form, parts, device, device.machine
        self.values = (form.linear, form.upper.data)
        self.embedded: Embedded | None = None
        self.chains: Chains | None = None
        self.misfit = self.unchecked = ""
        try:
            self.embedded = device.embed(self._as_ising(form) if device.graph else form, labels)
        except Misfit as error:
            self.misfit = str(error)
        except ImportError as error:
            self.unchecked = str(error)
            if device.most_bits(len(form.linear)) < len(form.linear):
                self.misfit = f"whether it embeds is unknown, since {error}"
        self.divisors: dict[str, float] = {}
        self.scale, self.resolution = 1.0, (0.0, 0.0)
        self.shift: tuple[Array, ...]
        self.vanished: tuple[Array, ...]
        if self.machine.analog:
            self._blur()
            return
        sent = self._as_sent(self.embedded.physical) if self.embedded else form
        if self.machine.bits is not None:
            self._round(sent, top(self.machine.field_bits or self.machine.bits), top(self.machine.bits))
        else:
            self._shorten(sent, self.machine.float_bits or 0)
        if self.embedded:
            self._contract(self.embedded, sent)

    @staticmethod
    def of(compiled: Compiled, device: Device) -> Programmed:
        labels = None if device.graph is None else compiled.layout.labels
        energy, expansion = compiled.energy.without_residue(), compiled.expansion(device.spin)
        with term_limit(compiled.max_terms):
            form = energy.assemble(expansion)
            parts = energy.by_origin(expansion, compiled.program.labels.of_origin)
        return Programmed(form, parts, device, labels)

    def _as_ising(self, form: Coefficients) -> Coefficients:
        return form if self.device.spin else in_spins(form)

    def _as_sent(self, ising: Coefficients) -> Coefficients:
        return ising if self.device.spin else in_bits(ising)

    def _round(self, form: Coefficients, *limits: float) -> None:
        sent = form.linear, form.upper.data
        sizes = [largest(values) for values in sent]
        self.divisors = {"field": sizes[0] / limits[0], "coupling": sizes[1] / limits[1]}
        if max(self.divisors.values()) > 1 or not form.is_whole:
            self.scale = min(limit / size for limit, size in zip(limits, sizes, strict=True) if size)
        self.resolution = (0.5 / self.scale, 0.5 / self.scale)
        steps = [values * self.scale for values in sent]
        for each in steps:
            np.rint(each, out=each)
        self.vanished = ((steps[0] == 0) & (sent[0] != 0), steps[1] == 0)
        for each, values, size in zip(steps, sent, sizes, strict=True):
            each /= self.scale
            each -= values
            if largest(each) <= _FLOAT_NOISE * size:
                each[np.abs(each) <= _FLOAT_NOISE * np.abs(values)] = 0.0
        self.shift = tuple(steps)

    def _shorten(self, form: Coefficients, bits: int) -> None:
        sent = form.linear, form.upper.data
        parts: list[tuple[Array, Array]] = [np.frexp(values) for values in sent]
        kept = [np.ldexp(np.rint(np.ldexp(digits, bits)), power - bits) for digits, power in parts]
        self.shift = tuple(new - old for new, old in zip(kept, sent, strict=True))
        self.vanished = tuple(np.zeros(len(values), dtype=bool) for values in sent)

    def _contract(self, embedded: Embedded, sent: Coefficients) -> None:
        """From what rounding did on the machine's graph, to what it does to the model."""
        shift = self._as_ising(Coefficients(self.shift[0], with_data(sent.upper, self.shift[1]), 0.0))
        physical = embedded.physical
        self.chains = embedded.chains(
            Coefficients(physical.linear + shift.linear, physical.upper + shift.upper, 0.0)
        )
        linear, upper, _ = self._as_sent(embedded.contracted(shift))
        self.shift = linear, upper.data
        self.vanished = tuple(
            (np.abs(values + moved) <= SAME_RATIO * np.abs(values)) & (values != 0)
            for values, moved in zip(self.values, self.shift, strict=True)
        )
        if self.divisors and largest(physical.upper.data) > largest(
            embedded.ising.upper.data / embedded.couplers
        ):
            self.divisors["chain"] = self.divisors.pop("coupling")

    def _blur(self) -> None:
        if embedded := self.embedded:
            self.chains = embedded.chains(embedded.physical)
            self.divisors = dwave.divisors(embedded, self.machine, self.device.graph)
        else:
            self.divisors = dwave.unembedded_divisors(self.form, self.machine)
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

    @cached_property
    def shares(self) -> tuple[Shares, ...]:
        """Of the fields and of the couplings. Terms that cancel to no coefficient are left out."""
        label, bit, linear, _ = self.parts
        fields = Shares(label, bit, linear).take((linear != 0) & (self.form.linear[bit] != 0))
        return fields, self.parts.shares_in(self.form.upper)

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
        bits, (smallest, biggest), whole = 2, self.extremes, self.form.is_whole
        while biggest and bits < _MAX_WIDTH and np.rint(smallest * (top(bits) / biggest)) == 0:
            bits += 1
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

    def as_qubo(self, shift: Coefficients | None = None) -> Coefficients:
        """The model's coefficients, or the machine's under one of its ``shifts``."""
        linear, upper, _ = form = self.form
        if shift:
            form = Coefficients(linear + shift.linear, with_data(upper, upper.data + shift.upper.data), 0.0)
        return in_bits(form) if self.device.spin else form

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
        u, v = ends(upper, np.asarray(at)) if kind == "coupling" else (at, at)
        return kind, int(u), int(v)


def _moves(shift: Array, values: Array) -> Array:
    return np.asarray(np.abs(shift) > _FLOAT_NOISE * np.abs(values))

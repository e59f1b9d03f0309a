"""``Model.quantize``: round the objective, then derive whole weights, at the largest scale that fits.

The functions here are the whole interface. The modules of this package are private to it.
"""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from qdsl.errors import QdslError, term_limit, warn
from qdsl.hardware.device import Device, Misfit
from qdsl.hardware.machines import checked_bits
from qdsl.hardware.penalties import MAX_USED, Penalties, with_derived_weights
from qdsl.hardware.quantize.chains import ChainedRoom, ChainTrees
from qdsl.hardware.quantize.choice import best
from qdsl.hardware.quantize.exact import ExactPenalties
from qdsl.hardware.quantize.options import ROUNDINGS, roundings
from qdsl.hardware.room import Room
from qdsl.ir.arrays import row_of
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import Coefficients, triangle
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import Quantization

__all__ = ["attempt", "least_bits", "quantize"]


def quantize(compiled: Compiled, target: Any, seed: int | None, rounding: Any, embedding: Any) -> Compiled:
    """With a warning if the result cannot keep its penalties or its objective."""
    if target is None or isinstance(target, numbers.Number) or (isinstance(target, str) and target.isdigit()):
        device = Device.of(None, checked_bits(target), embedding)
    else:
        device = Device.of(target, None, embedding)
    try:
        quantized, warning = attempt(compiled, device, seed, rounding)
    except Misfit as misfit:
        remedy = device.in_parts(compiled.layout.unchained.size)
        raise QdslError(f"on {device.machine.name}, {misfit}. {remedy}".strip()) from None
    if warning:
        warn(warning)
    return quantized


def attempt(
    compiled: Compiled, target: int | Device, seed: int | None, rounding: str | None = None
) -> tuple[Compiled, str]:
    """The same, with the warning's text or an empty one."""
    device = target if isinstance(target, Device) else Device.of(None, target, None)
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise QdslError(f"seed must be None or a whole number from 0 up, not {seed!r}")
    if rounding is not None and not (isinstance(rounding, str) and rounding in ROUNDINGS):
        raise QdslError(f'rounding is "nearest", "unbiased" or None, not {rounding!r:.80}')
    compiled.require_bound()
    with term_limit(compiled.max_terms):
        room = _room(compiled.unquantized, device)
        may_stay = room.is_complete and not (rounding and compiled.quantization)
        if may_stay and (same := _as_it_stands(compiled, room, device.machine.size)):
            return replace(compiled, quantization=same), ""
        if compiled.quantization and room.is_complete:  # rounding twice would err twice
            return attempt(compiled.unquantized, device, seed, rounding)
        seed = int(np.random.default_rng(seed).integers(2**63))
        options = []
        for option in roundings(compiled.unquantized, room, seed, rounding):
            options.append(option)
            if not option.warning and option.doubt == (1, 0):  # nothing was rounded, and any chains hold
                return option[:2]
        return best(options)[:2]


def least_bits(compiled: Compiled) -> int | None:
    """The width that the constraints' penalties need by themselves, or None if no width holds them."""
    with term_limit(compiled.max_terms):
        penalties = Penalties(with_derived_weights(compiled))
        if np.isnan(penalties.unit[penalties.essential]).any():
            return None
        bits = ExactPenalties(penalties, penalties.essential, Room(2, 1, 1, True)).least_bits
    return bits if bits <= MAX_USED else None


def _room(compiled: Compiled, device: Device) -> Room:
    room, size = Room.of(device.machine), compiled.layout.size
    device.require_size(size)
    if not size or (device.graph is None and not device.unchecked):
        return room
    # Terms that cancel at these weights may not at the next, so each penalty's pairs get a coupler.
    derived = with_derived_weights(compiled)
    blocks = [replace(each, origin=each.slot) for each in derived.parts.blocks]
    parts = Parts(blocks, [replace(each, origin=0) for each in derived.parts.pairwise]).without_residue()
    _, bit, _, upper = parts.by_origin(derived.expansion(True), np.arange(len(derived.program.slots)))
    sizes = triangle(bit[row_of(upper)], bit[upper.indices], np.abs(upper.data), size)
    embedding = device.place(Coefficients(np.zeros(size), sizes, 0.0), compiled.layout.labels)
    assert embedding is not None
    return ChainedRoom(**vars(room), trees=ChainTrees(embedding, sizes))


def _as_it_stands(compiled: Compiled, room: Room, most: int | None) -> Quantization | None:
    """Where the coefficients fit already, and quantising afresh could do no better."""
    energy, before, size = compiled.energy.without_residue(), compiled.quantization, compiled.layout.size
    if size > (most or size) or not (room.bits <= before.bits if before else compiled.guarantee.proven):
        return None
    form = energy.assemble(compiled.expansion(room.spin))
    if replace(room, spin=True).peak(form.linear, form.upper) > room.limit or not form.is_whole:
        return None
    if before:
        return replace(before, bits=room.bits)
    spins = compiled.expansion(True)
    shares, offset = energy.by_origin(spins, compiled.program.labels.of_origin), energy.assemble(spins).offset
    weights, guarantee = compiled.weights.value, compiled.guarantee
    return Quantization(room.bits, 1.0, size, shares, offset, weights, np.zeros(0, int), guarantee)

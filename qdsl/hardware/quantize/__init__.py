"""``Model.quantize``: round the objective, then derive whole weights, at the largest scale that fits.

The functions here are the whole interface. The modules of this package are private to it.
"""

from __future__ import annotations

import numbers
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from qdsl.errors import QdslError, term_limit, warn
from qdsl.hardware.device import Device, Misfit
from qdsl.hardware.machines import checked_bits
from qdsl.hardware.penalties import MAX_USED, Penalties
from qdsl.hardware.quantize.attribution import attributed
from qdsl.hardware.quantize.choice import MAX_SEARCHED, Option, best
from qdsl.hardware.quantize.exact import Candidate, ExactPenalties
from qdsl.hardware.quantize.guarantee import assess, with_chains
from qdsl.hardware.quantize.objective import Objective
from qdsl.hardware.quantize.scale import largest_scale
from qdsl.hardware.quantize.wiring import ChainedRoom, Wiring
from qdsl.hardware.room import Room
from qdsl.ir.arrays import Array, any_by, row_of
from qdsl.ir.program import Purpose
from qdsl.ir.rows import Rows
from qdsl.targets.qubo.assembly import Parts
from qdsl.targets.qubo.coefficients import Coefficients, triangle, with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import Quantization

__all__ = ["attempt", "least_bits", "quantize", "with_derived_weights"]

_ROUNDINGS = ("nearest", "unbiased")
_STRAINS = (1.0, 1.5, 2.5, 4.0, np.inf)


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
    if rounding is not None and not (isinstance(rounding, str) and rounding in _ROUNDINGS):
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
        for option in _options(compiled.unquantized, room, seed, rounding):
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


def with_derived_weights(compiled: Compiled) -> Compiled:
    """The user's weights stay only where no weight can be proven."""
    program, weights = compiled.program, compiled.weights
    kept = program.slots.purpose == Purpose.FACTOR
    kept[1 : len(program.enforcement) + 1] = program.enforcement.violation > 0
    if compiled.is_fitted or not (weights.given & ~kept).any():
        return compiled
    return replace(compiled.with_given(weights.given & kept, Rows.constant(weights.value)), overrides={})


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
    return ChainedRoom(**vars(room), wiring=Wiring(embedding, sizes))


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


def _options(compiled: Compiled, room: Room, seed: int, rounding: str | None) -> Iterator[Option]:
    """For each way to round, and on a graph for ever more load on the chains."""
    penalties = Penalties(with_derived_weights(compiled), room.spin)
    chained = isinstance(room, ChainedRoom) and len(room.wiring.children) > 0
    for strain in _STRAINS if chained else _STRAINS[:1]:
        room = replace(room, strain=strain) if isinstance(room, ChainedRoom) else room
        fitting, scale = ExactPenalties.within(penalties, room), 0.0
        for exact, objective, draw, is_usual in _ways(compiled, fitting, seed, rounding):
            found = largest_scale(objective, exact, draw)
            scale = max(scale, found.rounded.scale * is_usual)
            gives_up = bool((fitting.chosen & ~exact.chosen & penalties.essential).any())
            if gives_up and found.rounded.scale <= scale:  # the proof took no room
                continue
            quantization, warning = _quantization(exact, found, fitting.chosen)
            holds = not quantization.placement or quantization.placement.hold
            doubt = 1.0 if holds else strain, objective.alignment(found.rounded) if is_usual else np.inf
            optional = gives_up and bool(fitting.chosen[penalties.essential].all())
            yield Option(compiled.quantized(quantization), warning, doubt, optional)
            if not found.rounded.error:
                break


def _ways(
    given: Compiled, exact: ExactPenalties, seed: int, rounding: str | None
) -> Iterator[tuple[ExactPenalties, Objective, int | None, bool]]:
    """The penalties to keep, the rest, and any seed. One that is not usual must win by its ground states."""
    penalties, room = exact.penalties, exact.room
    compiled, layout = penalties.compiled, penalties.compiled.layout

    def rest(kept: ExactPenalties, lifted: Array) -> Objective:
        parts = kept.penalties.without(kept.chosen).without_residue()
        return Objective(parts.assemble(compiled.expansion(True)), lifted, kept.groups, room)

    one_hot = any_by(penalties.bit[penalties.one_hot[penalties.owner]], layout.size)
    objective = rest(exact, one_hot)
    for name, draw in zip(_ROUNDINGS, (None, seed), strict=True):
        if rounding in (None, name):
            yield exact, objective, draw, True
    if rounding or objective.upper.nnz > MAX_SEARCHED:
        return
    # Where few bits are set, few errors count if it is the QUBO's terms that are rounded.
    binary = one_hot | ~compiled.program.symbols.is_spin[layout.owner]
    if room.spin and (binary != one_hot).any():
        yield exact, rest(exact, binary), None, False
    # An exact penalty may take more room than it is worth. No proof rests on an atom's.
    if (exact.chosen & ~penalties.essential).any():
        fewer = ExactPenalties(penalties, exact.chosen & penalties.essential, room)
        yield fewer, rest(fewer, one_hot), None, False
    if room.is_complete and penalties.essential.any():
        wholes = [penalties] * bool((exact.chosen & penalties.essential).any())
        if not given.tightening and (given.weights.value < compiled.weights.value).any():
            wholes.append(Penalties(given, room.spin))
        for each in wholes:  # as the machine would round the model by itself
            plain = ExactPenalties(each, np.zeros_like(exact.chosen), room)
            yield plain, rest(plain, np.zeros_like(one_hot)), None, False


def _quantization(exact: ExactPenalties, found: Candidate, fitting: Array) -> tuple[Quantization, str]:
    penalties, kept, room = exact.penalties, exact.chosen, exact.room
    compiled, scale = penalties.compiled, float(found.rounded.scale) * room.grain
    weights = compiled.weights.value.copy()
    weights[kept] *= found.strength[kept] / found.rounded.scale / penalties.strength[kept]
    guarantee, warning = assess(exact, found, weights, fitting)
    shares, offset, placement = (
        attributed(compiled, penalties.without(kept), found),
        found.offset * room.grain,
        None,
    )
    if isinstance(room, ChainedRoom):
        shares, more, placement = room.placed(shares, len(compiled.program.labels.names), scale)
        offset += more
        guarantee, warning = with_chains(guarantee, warning, placement, bool(penalties.essential.any()))
    elif not room.spin:
        upper = with_data(shares.upper, shares.upper.data * room.grain)
        shares = shares._replace(linear=shares.linear * room.grain, upper=upper)
    rounded = np.flatnonzero((penalties.whole | (penalties.live & compiled.weights.given)) & ~kept)
    size = compiled.layout.size
    return Quantization(
        room.bits, scale, size, shares, offset, weights, rounded, guarantee, placement
    ), warning

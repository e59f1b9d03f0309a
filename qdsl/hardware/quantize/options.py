"""The ways to round a model, each at the largest scale that fits."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from qdsl.hardware.penalties import Penalties, with_derived_weights
from qdsl.hardware.quantize.attribution import attributed
from qdsl.hardware.quantize.chains import ChainedRoom
from qdsl.hardware.quantize.choice import MAX_SEARCHED, Option
from qdsl.hardware.quantize.exact import Candidate, ExactPenalties
from qdsl.hardware.quantize.guarantee import assess, with_chains
from qdsl.hardware.quantize.objective import Objective
from qdsl.hardware.quantize.scale import largest_scale
from qdsl.hardware.room import Room
from qdsl.ir.arrays import Array, any_by
from qdsl.targets.qubo.coefficients import with_data
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.quantization import Quantization

ROUNDINGS = ("nearest", "unbiased")
_STRAINS = (1.0, 1.5, 2.5, 4.0, np.inf)


def roundings(compiled: Compiled, room: Room, seed: int, rounding: str | None) -> Iterator[Option]:
    """On a graph, each comes for ever more load on the chains."""
    penalties = Penalties(with_derived_weights(compiled), room.spin)
    chained = isinstance(room, ChainedRoom) and len(room.trees.children) > 0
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
    for name, draw in zip(ROUNDINGS, (None, seed), strict=True):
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
    shares = attributed(compiled, penalties.without(kept), found)
    offset = found.offset * room.grain
    placement = None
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

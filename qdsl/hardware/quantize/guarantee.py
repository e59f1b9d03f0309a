"""What can be said for certain of a quantised model."""

from __future__ import annotations

from qdsl.hardware.penalties import MAX_USED
from qdsl.hardware.quantize.exact import Candidate, ExactPenalties
from qdsl.hardware.quantize.scale import MAX_ENERGY
from qdsl.ir.arrays import Array
from qdsl.targets.qubo.chains import Placement
from qdsl.weights.guarantee import Guarantee
from qdsl.weights.reasons import slots_by_label, span


def assess(exact: ExactPenalties, found: Candidate, weights: Array, fitting: Array) -> tuple[Guarantee, str]:
    """Its guarantee, and any warning. The ``fitting`` penalties could have been kept exact."""
    penalties, kept, scale = exact.penalties, exact.chosen, found.rounded.scale
    room, bits = exact.room, exact.room.bits
    program, before = penalties.compiled.program, penalties.compiled.guarantee
    essential, whole, error = penalties.essential, penalties.whole, found.rounded.error / scale
    wanted = whole & essential
    enough = ExactPenalties(penalties, wanted, room).least_bits if (wanted & ~fitting).any() else 0
    warnings: list[str] = []
    obstacles, grounds, lost = [], [], ""
    titles = map(program.labels.titles.shown, program.labels.names)
    for name, slots in zip(titles, slots_by_label(program), strict=True):
        slots = slots[penalties.live[slots]]
        too_wide = slots[~fitting[slots] & whole[slots]]
        if essential[too_wide].any():
            remedy = f"{enough} would" if enough <= MAX_USED else f"it uses {MAX_USED} at most"
            warnings.insert(0, f"{name!r}: {bits} bits cannot hold the constraints exactly; {remedy}")
        elif len(too_wide):
            need = ExactPenalties(penalties, whole, room).least_bits if not warnings else 0
            remedy = f"; {need} would keep every penalty exact" if 0 < need <= MAX_USED else ""
            warnings.append(f"{name!r}: its penalty does not fit {bits} bits, and was rounded{remedy}")
        elif len(by_choice := slots[fitting[slots] & ~kept[slots]]):
            obstacles.append(
                f"{name!r}: its penalty was rounded with the objective, for better ground states"
            )
            lost = lost or f"{obstacles[-1]}: name a rounding to keep its proof" * bool(
                essential[by_choice].any()
            )
        elif not kept[slots].all():
            obstacles.append(f"{name!r}: its penalty has no whole form, and was rounded with the objective")
        elif len(slots):
            why = found.argument if exact.others[slots].any() else "the cost of mending a one-hot group"
            grounds.append(f"{name!r}: exact, at weight {span(weights[slots])}, from {why}")
    shown = f"{scale * room.grain:.4g}"
    if error:
        rounding = f"rounding to {bits} bits at scale {shown} moves the energy by at most {error:.3g}"
    else:
        rounding = f"at scale {shown} the model fits {bits} bits with no rounding"
    reasons = [*warnings, *([] if before.exact else before.reasons[:1]), *obstacles, rounding, *grounds]
    if found.rounded.error and not found.rounded.ising.peak:
        cause = f"at {bits} bits the penalties leave no room"
        if abs(found.rounded.ising.offset) > MAX_ENERGY / 2:
            cause = "float64 cannot hold the other terms beside the constant"
        warnings.append(f"{cause}: the whole objective rounds to 0")
    proven = before.proven and bool(kept[essential].all())
    return Guarantee(float(before.error + error), proven, reasons), warnings[0] if warnings else lost


def with_chains(
    before: Guarantee, warning: str, placement: Placement, constrained: bool
) -> tuple[Guarantee, str]:
    """The error is that of whole chains. A proof needs every ground state to have them."""
    if not placement.strength.any():
        return before, warning
    weight = span(placement.strength[placement.strength > 0])
    if placement.hold:
        reason = f"chains: at weight {weight}, each link outweighs the terms that hang from it"
        return Guarantee(before.error, before.proven, [*before.reasons, reason]), warning
    weak = int((placement.strength <= placement.safe)[placement.safe > 0].sum())
    reason = (
        f"chains: {weak:,} of them may break in a ground state, at weight {weight}, "
        f"where any above {placement.safe.max():.4g} is proven"
    )
    lost = f"{reason}, so the constraints are not" if constrained and before.proven else ""
    return Guarantee(before.error, False, [reason, *before.reasons]), warning or lost

"""The weights that hold each atom's slacks at their honest values, and the error that remains."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, times
from qdsl.ir.intervals import Interval
from qdsl.ir.program import UNIT, Application
from qdsl.lowerings.atoms import hard_slopes, soft_slopes
from qdsl.weights.ledger import Ledger
from qdsl.weights.local import Argument


def weigh_atoms(ledger: Ledger) -> None:
    program, source = ledger.program, ledger.program.problem
    if not source.nodes:
        return
    soft = soft_slopes(source, ledger.box, ledger.condition_weights)
    for node in source.nodes:
        ids = node.uses.ids
        ledger.add_errors(node.uses.origin, times(soft[ids].magnitude, program.rounding[ids]))
    for kinks in program.applications:
        if kinks.route in ("wolfe", "midpoint"):
            _weigh_terms(ledger, kinks)
        elif kinks.route == "value":
            _weigh_values(ledger, kinks, soft[kinks.atom] * kinks.sign)
    values = [kinks for kinks in program.applications if kinks.route == "value"]
    if values:
        hard = hard_slopes(source, ledger.box)
        for kinks in values:
            _guard_values(ledger, kinks, hard[kinks.atom] * kinks.sign)


def _weigh_terms(ledger: Ledger, kinks: Application) -> None:
    """Convex kinks that are simply added to H, whose M depends on nothing else in it."""
    assert kinks.step is not None and kinks.on_grid is not None
    slot, step = kinks.slots["M"], kinks.step
    pull = (kinks.constants["hi"] - kinks.constants["lo"]) / (1 if kinks.route == "wolfe" else 2)
    ledger.settle(slot, pull / step, pull / step)
    weight = ledger.weight.upper[slot]
    under = _undershoot(pull, weight, step, kinks.on_grid)
    over = np.where(~kinks.on_grid & (weight > pull / step * (1 + 1e-12)), weight * step**2 / 4, 0.0)
    ledger.add_errors(kinks.origin, times(ledger.factor.upper[slot], np.maximum(under, over)))


def _weigh_values(ledger: Ledger, kinks: Application, slope: Interval) -> None:
    """Kinks whose value other terms use, with H changing by ``slope`` per unit of it."""
    assert kinks.step is not None and kinks.on_grid is not None
    lo, hi, step, slot = kinks.constants["lo"], kinks.constants["hi"], kinks.step, kinks.slots["M"]
    pull = times(slope.magnitude, np.maximum(-lo, hi))
    ledger.settle(slot, pull / step, pull / step)
    ledger.add_errors(kinks.origin, _undershoot(pull, ledger.weight.upper[slot], step, kinks.on_grid))
    pinned = kinks.slots["C"] != UNIT
    needed = (np.maximum(-slope.lower, 0.0) * (hi - lo) / step)[pinned]
    ledger.settle(kinks.slots["C"][pinned], needed, needed)


def _guard_values(ledger: Ledger, kinks: Application, slope: Interval) -> None:
    """A false value that a condition reads must cost more than any violation could gain."""
    assert kinks.step is not None
    for slots, exposed in ((kinks.slots["M"], slope.magnitude > 0), (kinks.slots["C"], slope.lower < 0)):
        if exposed.any():
            slot, least = slots[exposed], kinks.step[exposed] ** 2
            soft, cost = ledger.needed[slot], np.full(len(slot), ledger.gap)
            ledger.settle(slot, soft + cost / least, soft + ledger.above(cost) / least)
            ledger.rely_on(slot, Argument.GUARD)


def _undershoot(pull: Array, weight: Array, step: Array, on_grid: Array) -> Array:
    """The most of pull·r − weight·r² over the residuals r that can occur."""
    with np.errstate(invalid="ignore", divide="ignore"):
        peak = pull / (2 * weight)
        r = np.where(on_grid, np.maximum(1.0, np.rint(peak / step)) * step, peak)
        gain = np.nan_to_num(r * (pull - weight * r), nan=np.inf, posinf=np.inf)
    return np.where((pull == 0) | (on_grid & (weight * step >= pull * (1 - 1e-12))), 0.0, gain)

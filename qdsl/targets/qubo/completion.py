"""From values of the user's variables to all the bits, with the auxiliaries at their best."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.program import Rule
from qdsl.ir.symbols import Role
from qdsl.targets.qubo.layout import Layout

_TIE = 1e-9  # of a step
_TINY = 1e-300  # a weight of 0 would be divided by


def complete(layout: Layout, known: Array, weights: Array, chosen: Array) -> Array:
    """``chosen`` has a row of grid indices per variable; ``known`` is each fixed symbol's value."""
    program, symbols = layout.program, layout.program.symbols
    index = np.zeros((len(symbols), chosen.shape[1]), dtype=np.int64)
    index[layout.variables] = chosen
    if program.rules:
        values = np.tile(known[:, None], chosen.shape[1])
        values[layout.variables] = symbols.value_at(layout.variables, chosen)
        is_view = symbols.role == Role.VIEW
        for rule in program.rules:
            if is_view[rule.rows.ids].any():
                values[is_view] = layout.expansion.matrix[np.flatnonzero(is_view)] @ layout.encode(index).T
            index[rule.ids] = _best(rule, rule.rows.evaluate(values), symbols.step, symbols.steps, weights)
            values[rule.ids] = symbols.value_at(rule.ids, index[rule.ids])
    return layout.encode(index)


def _best(rule: Rule, target: Array, step: Array, steps: Array, weights: Array) -> Array:
    most = steps[rule.ids, None]
    if rule.sign:
        return np.asarray((target > 0) * most)
    step = np.where(most > 0, step[rule.ids, None], 1.0)
    nearest: Array = np.clip(np.rint(target / step), 0, most)
    if rule.saving is None or rule.cost is None:
        return nearest
    saving, price = rule.saving[:, None], rule.cost[:, None]
    weight = np.maximum(weights[rule.slot, None], _TINY)
    above = np.clip(np.ceil(target / step - _TIE), 0, most)
    below = np.minimum(np.floor(target / step + _TIE), np.rint((target - saving / (2 * weight)) / step))
    below = np.clip(below, 0, most)

    def cost(index: Array) -> Array:
        excess = index * step - target
        return np.asarray(np.where(excess > 0, price, saving) * excess + weight * excess**2)

    # At the least sound M a step short ties with the true value, which is the one to show.
    best = np.where(cost(below) < cost(above), below, above)
    return np.where(cost(best) < cost(nearest) - _TIE * saving * step, best, nearest)

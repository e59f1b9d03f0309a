"""The bits that degree reduction added, which the other bits determine."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.program import Program, Rule
from qdsl.targets.qubo.layout import Layout


def product_rules(program: Program) -> list[Rule]:
    """In the order that they were made, so a rule reads only the bits of those before it."""
    origin, start = program.added.origin, len(program.problem.symbols)
    added = (rule for rule in program.rules if rule.ids[0] >= start)
    return [rule for rule in added if program.origins[origin[rule.ids[0] - start]].kind == "product"]


def is_product(layout: Layout) -> Array:
    """For each column."""
    marked = np.zeros(len(layout.program.symbols), dtype=bool)
    for rule in product_rules(layout.program):
        marked[rule.ids] = True
    return np.asarray(marked[layout.owner])


def with_true_products(layout: Layout, bits: Array) -> Array:
    """The same samples, with each product set from its factors. Slacks stay as they are."""
    symbols, expansion = layout.program.symbols, layout.expansion
    for rule in product_rules(layout.program):
        values = expansion.matrix @ bits.T + expansion.constant[:, None]
        index = np.zeros(values.shape, dtype=np.int64)
        index[rule.ids] = np.rint(rule.rows.evaluate(values)).clip(0, symbols.steps[rule.ids, None])
        bits = np.where(np.isin(layout.owner, rule.ids), layout.encode(index), bits)
    return bits

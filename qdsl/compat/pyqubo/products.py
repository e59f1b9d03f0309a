"""PyQUBO's view of degree reduction: bits labelled ``a * b``, and one strength for them all."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from qdsl.errors import QdslError, warn
from qdsl.ir.program import Purpose
from qdsl.targets.labels import unused
from qdsl.targets.qubo.compiled import Compiled


def with_product_labels(compiled: Compiled) -> Compiled:
    program = compiled.program
    products = np.flatnonzero(np.isin(program.added.name, ("product", "all"))) + len(program.problem.symbols)
    if not len(products):
        return compiled
    layout = compiled.layout
    labels, taken = list(layout.labels), set(layout.labels)
    for symbol in products.tolist():
        label = " * ".join(str(labels[bit]) for bit in sorted(map(layout.column, layout.factors(symbol))))
        labels[layout.column(symbol)] = unused(label, taken)
    return replace(compiled, layout=replace(layout, given_labels=labels))


def with_strength(compiled: Compiled, strength: float) -> Compiled:
    is_product = compiled.program.slots.purpose == Purpose.PRODUCT
    if not is_product.any():
        return compiled
    if strength < 0:
        raise QdslError(f"the strength {strength:g} is negative, which would reward a false product")
    needed = compiled.weights.needed[is_product].max()
    if strength < needed:
        warn(
            f"strength={strength:g} may let a false product lower the energy: {needed:g} is safe, and "
            "compile() with no strength derives one"
        )
    return compiled.pinned(is_product, strength)

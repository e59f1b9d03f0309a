"""What ``print(model)`` shows: sizes, weights and why, and the guarantee."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from qdsl.diagnostics.tables import clipped, table
from qdsl.ir.arrays import Array, max_by, sum_by
from qdsl.ir.symbols import Role
from qdsl.qubo.assembly import estimate_terms
from qdsl.qubo.compiled import Compiled
from qdsl.weights.derive import ADJUSTABLE
from qdsl.weights.guarantee import slots_by_label, span

_SHOWN = 10
_MAX_COUNTED = 2_000_000  # past this, printing gives a bound and does not assemble the QUBO


def weights_by_label(compiled: Compiled) -> dict[str, Any]:
    """An atom with several kinks shows the largest M of each element, and 0 for one that needs none."""
    program, weights, labels = compiled.program, compiled.weights, compiled.program.labels
    values = np.where(weights.pending, np.nan, weights.value)
    adjustable = np.isin(program.slots.purpose, ADJUSTABLE)
    element = labels.element(program.slots.origin, program.slots.element)
    found: dict[str, Any] = {}
    for name, shape, slots in zip(labels.names, labels.shapes, slots_by_label(program), strict=True):
        slots = slots[adjustable[slots]]
        if len(slots) == 1 or (
            len(slots) and np.array_equal(values[slots[1:]], values[slots[:-1]], equal_nan=True)
        ):
            found[name] = float(values[slots[0]])
        elif len(slots):
            with np.errstate(invalid="ignore"):
                found[name] = max_by(element[slots], values[slots], math.prod(shape)).reshape(shape)
    return found


def size_line(compiled: Compiled) -> str:
    layout = compiled.layout
    terms = estimate_terms(compiled.program, np.diff(layout.expansion.matrix.indptr))
    counted = terms <= _MAX_COUNTED
    couplings = compiled.at_typical_values().coefficients(spin=False).upper.nnz if counted else int(terms)
    auxiliary = layout.size - int(layout.widths[layout.variables].sum())
    bound = "" if counted else "up to "
    return f"Model: {layout.size:,} bits ({auxiliary:,} auxiliary), {bound}{couplings:,} couplings"


def variable_rows(compiled: Compiled) -> list[tuple[str, ...]]:
    catalog, layout, symbols = compiled.problem.catalog, compiled.layout, compiled.problem.symbols
    bits = np.diff(layout.first[catalog.starts])
    rows = []
    for declared, start, count in zip(catalog.declarations[:_SHOWN], catalog.starts, bits, strict=False):
        waiting = symbols.is_open[start : start + declared.size].any()
        state = f"{count:,}" if declared.kind != "Placeholder" else "unbound" if waiting else "bound"
        rows.append((str(declared), state))
    return rows + _more(len(catalog.declarations), 2)


def part_rows(compiled: Compiled) -> list[tuple[str, ...]]:
    program, weights, labels = compiled.program, compiled.weights, compiled.program.labels
    start = len(program.problem.symbols)
    widths = compiled.layout.widths[start:] * (program.symbols.role[start:] == Role.AUXILIARY)
    bits = sum_by(labels.of_origin[program.added.origin], widths, len(labels.names))
    has_objective = program.problem.objective.lengths[0] or any(
        block.origin == 0 for block in program.problem.pairwise
    )
    shown = list(range(0 if has_objective else 1, len(labels.names)))
    by_label = slots_by_label(program)

    def weight(slots: Array) -> str:
        slots = slots[
            (program.slots.purpose[slots] > 0) & (weights.given[slots] | (weights.value[slots] > 0))
        ]
        if not len(slots) or weights.pending[slots].any():
            return "unbound" if len(slots) else ""
        return f"{span(weights.value[slots])} ({'given' if weights.given[slots].any() else 'derived'})"

    rows = [
        (
            labels.names[at],
            labels.kinds[at],
            f"{math.prod(labels.shapes[at]):,}",
            f"{int(bits[at]):,}",
            weight(by_label[at]),
        )
        for at in shown[:_SHOWN]
    ]
    return [*rows, *_more(len(shown), 5)]


def _more(count: int, columns: int) -> list[tuple[str, ...]]:
    return [(f"... and {count - _SHOWN:,} more", *[""] * (columns - 1))] * (count > _SHOWN)


VARIABLE_HEADER = ("variable", "bits")
PART_HEADER = ("part", "kind", "elements", "extra bits", "weight")


def summary(compiled: Compiled) -> str:
    sections = [size_line(compiled)]
    if variables := variable_rows(compiled):
        sections.append(table(VARIABLE_HEADER, variables, right=(1,)))
    if parts := part_rows(compiled):
        sections.append(table(PART_HEADER, parts, right=(2, 3)))
    sections.append("\n".join(clipped(line, 200) for line in f"Guarantee: {compiled.guarantee}".splitlines()))
    return "\n\n".join(sections)

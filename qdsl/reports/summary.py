"""What ``print(model)`` shows: sizes, weights and why, and the guarantee."""

from __future__ import annotations

import math
import re
from textwrap import fill
from typing import Any

import numpy as np

from qdsl.ir.arrays import Array, max_by, sum_by
from qdsl.ir.axes import holding
from qdsl.ir.symbols import Role
from qdsl.reports.kinks import missed_kinks
from qdsl.reports.tightening import outcome, savings, tuning_outcome
from qdsl.tables import MAX_CELL, clipped, counted, html_lines, html_paragraph, html_table, table
from qdsl.targets.qubo.assembly import estimate_terms
from qdsl.targets.qubo.compiled import Compiled
from qdsl.weights.guarantee import slots_by_label, span
from qdsl.weights.keys import inner_keys, own_key
from qdsl.weights.reasons import formless

Row = tuple[str, ...]

_SHOWN = 8
_WIDTH = 110
_RESIDUE = 1e-14  # of the largest coefficient: what a float cancellation leaves behind
_MAX_COUNTED = 2_000_000  # past this, printing gives a bound and does not assemble the QUBO


def weights_by_label(compiled: Compiled) -> dict[str, Any]:
    """An atom with several kinks shows the largest M of each element, and 0 for one that needs none.

    An inner weight is listed once it is given. Until then it must follow the others, which a user may set.
    """
    program, weights = compiled.program, compiled.weights
    values = np.where(weights.pending, np.nan, weights.value)
    keys = [own_key(program, position, slots) for position, slots in enumerate(slots_by_label(program))]
    keys += [key for name, key in inner_keys(program).items() if name in compiled.overrides]
    found: dict[str, Any] = {}
    for key in filter(lambda key: len(key.slots), keys):
        if len(own := values[key.slots]) == 1 or np.array_equal(own[1:], own[:-1], equal_nan=True):
            found[key.name(program)] = float(own[0])
        else:
            with np.errstate(invalid="ignore"):
                largest = max_by(key.elements, own, math.prod(key.shape))
            found[key.name(program)] = holding(largest.reshape(key.shape), key.shape)
    if compiled.placement and compiled.placement.strength.any():
        found[program.labels.names[-1]] = compiled.placement.strength.copy()
    return found


def summary(compiled: Compiled) -> str:
    sections = [_size_line(compiled)]
    sections += [table(*each) for each in _tables(compiled)]
    sections += map(_wrapped, _lists(compiled))
    notes = [
        fill(f"Note: {each}", _WIDTH, subsequent_indent="  ")
        for each in missed_kinks(compiled.written.problem)
    ]
    return "\n\n".join([*sections, *notes])


def _wrapped(lines: list[str]) -> str:
    items = (
        fill(clipped(each, 200), _WIDTH, initial_indent="  ", subsequent_indent="    ") for each in lines[1:]
    )
    return "\n".join([lines[0], *items])


def _lists(compiled: Compiled) -> list[list[str]]:
    found = outcome(compiled), tuning_outcome(compiled), _guarantee_lines(compiled)
    return [list(map(compiled.program.labels.titles.shown, lines)) for lines in found if lines]


def html_summary(compiled: Compiled) -> str:
    sections = [html_paragraph(_size_line(compiled)), *(html_table(*each) for each in _tables(compiled))]
    notes = [html_paragraph(f"Note: {each}") for each in missed_kinks(compiled.written.problem)]
    return "".join([*sections, *map(html_lines, _lists(compiled)), *notes])


def _size_line(compiled: Compiled) -> str:
    layout = compiled.layout
    auxiliary = layout.size - int(layout.widths[layout.variables].sum())
    bits = f"Model: {counted(layout.size, 'bit')} ({auxiliary:,} auxiliary)"
    terms = estimate_terms(compiled.program, np.diff(layout.expansion.matrix.indptr))
    if terms > _MAX_COUNTED:
        return f"{bits}, up to {int(terms):,} couplings"
    linear, upper, _ = compiled.at_typical_values().coefficients(spin=False)
    sizes = np.abs(np.concatenate([linear, upper.data]))
    sizes = sizes[sizes > _RESIDUE * sizes.max(initial=0.0)]
    reach = (
        f", coefficients of size {span(sizes)}" if len(sizes) and not len(compiled.problem.unbound) else ""
    )
    return f"{bits}, {counted(upper.nnz, 'coupling')}{reach}"


def _tables(compiled: Compiled) -> list[tuple[Row, list[Row], tuple[int, ...]]]:
    """The header, the rows and the numeric columns of each table that has rows."""
    tables: list[tuple[Row, list[Row], tuple[int, ...]]] = [
        (("variable", "bits"), _variable_rows(compiled), (1,)),
        (("part", "kind", "elements", "extra bits", "weight"), _part_rows(compiled), (2, 3)),
        (("saved by", "variables", "conditions", "bits"), savings(compiled), (1, 2, 3)),
    ]
    return [each for each in tables if each[1]]


def _guarantee_lines(compiled: Compiled) -> list[str]:
    guarantee = compiled.guarantee
    more = len(guarantee.reasons) - _SHOWN
    omitted = [f"... and {more:,} more in guarantee.reasons"] * (more > 0)
    return [f"Guarantee: {guarantee._headline()}", *guarantee.reasons[:_SHOWN], *omitted]


def _variable_rows(compiled: Compiled) -> list[Row]:
    catalog, layout, symbols = compiled.problem.catalog, compiled.layout, compiled.problem.symbols
    bits = np.diff(layout.first[catalog.starts])
    rows: list[Row] = []
    for declared, start, count in zip(catalog.declarations[:_SHOWN], catalog.starts, bits, strict=False):
        waiting = symbols.is_open[start : start + declared.size].any()
        state = f"{count:,}" if declared.kind != "Placeholder" else "unbound" if waiting else "bound"
        rows.append((_fitted(str(declared)), state))
    return rows + [(f"... and {len(bits) - _SHOWN:,} more", f"{bits[_SHOWN:].sum():,}")] * (
        len(bits) > _SHOWN
    )


def _fitted(declaration: str) -> str:
    """Without its last arguments, if they would not fit a cell."""
    if len(declaration) <= MAX_CELL:
        return declaration
    ends = [found.start() for found in re.finditer(r", \w+=", declaration) if found.start() <= MAX_CELL - 6]
    return f"{declaration[: ends[-1]]}, ...)" if ends else declaration


def _part_rows(compiled: Compiled) -> list[Row]:
    """The first parts one by one, and the others added up by kind."""
    program, labels = compiled.program, compiled.program.labels
    start = len(program.problem.symbols)
    widths = compiled.layout.widths[start:] * (program.symbols.role[start:] == Role.AUXILIARY)
    bits = sum_by(labels.of_origin[program.added.origin], widths, len(labels.names))
    problem, slots, waiting = program.problem, slots_by_label(program), formless(program)
    has_objective = problem.objective.lengths[0] or any(block.origin == 0 for block in problem.pairwise)
    positions = range(0 if has_objective else 1, len(labels.names))

    second = [key for key in inner_keys(program).values() if key.suffix]

    def rows_of(at: int) -> list[Row]:
        """A part, and a row for each of its weights that has a name of its own."""
        name, keys = labels.names[at], [key for key in second if key.position == at]
        for key in keys:
            slots[at] = np.setdiff1d(slots[at], key.slots)
        more = [
            (labels.titles.shown(name) + k.suffix, "atom", "", "", _weight(compiled, k.slots)) for k in keys
        ]
        return [row(name, [at]), *(each for each in more if each[-1])]

    def row(name: str, parts: list[int]) -> Row:
        kind, elements = labels.kinds[parts[0]], sum(math.prod(labels.shapes[at]) for at in parts)
        weight = _weight(compiled, np.concatenate([slots[at] for at in parts]))
        if (chains := compiled.placement) and parts == [len(labels.names) - 1] and chains.strength.any():
            bits[-1] = len(chains.nodes) - elements
            weight = f"{span(chains.strength[chains.strength > 0])} (derived)"
        has_elements = kind in ("constraint", "atom", "encoding")
        return (
            labels.titles.shown(name),
            kind,
            f"{elements:,}" * has_elements,
            f"{int(bits[parts].sum()):,}" if waiting.isdisjoint(parts) else "unbound",
            weight,
        )

    # If there are too many, constraints come before the atoms, and those before the atoms that cost nothing.
    ranked = sorted(positions, key=lambda at: (labels.kinds[at] == "atom") * (1 + (not bits[at])))
    rest: dict[str, list[int]] = {}
    for at in sorted(ranked[_SHOWN:]):
        rest.setdefault(labels.kinds[at], []).append(at)
    rows = [each for at in sorted(ranked[:_SHOWN]) for each in rows_of(at)]
    for parts in rest.values():
        rows += [row(f"... and {len(parts):,} more", parts)] if parts[1:] else rows_of(parts[0])
    return rows


def _weight(compiled: Compiled, slots: Array) -> str:
    weights = compiled.weights
    chosen = (compiled.program.slots.purpose[slots] > 0) & (weights.given[slots] | (weights.value[slots] > 0))
    slots = slots[chosen]
    if not len(slots) or weights.pending[slots].any():
        return "unbound" if len(slots) else ""
    given = weights.given[slots]
    ours = "tuned" if compiled.tuning and compiled.tuning.chosen > 1 else "derived"
    ours += f", times {compiled.factor:g}" * (compiled.factor != 1)
    source = "given" if given.all() else "some given" if given.any() else ours
    return f"{span(weights.value[slots])} ({source})"

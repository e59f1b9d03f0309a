"""What was done to the problem before the passes: by ``fix``, by centring, by ``tighten`` and by ``tune``."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.rows import ONE, Rows
from qdsl.ir.symbols import Role
from qdsl.reports.derivation.indexing import groups
from qdsl.reports.derivation.lines import Line, for_each
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.printing import EQUALS
from qdsl.reports.tightening import outcome, tuning_outcome
from qdsl.tables import counted


def reductions(notation: Notation) -> Iterator[Line]:
    compiled = notation.compiled
    yield from (Line([each]) for each in outcome(compiled)[:1])
    for step, *counts in compiled.tightening.savings if compiled.tightening else ():
        saved = [
            counted(n, noun)
            for n, noun in zip(counts, ("variable", "condition", "bit"), strict=True)
            if n > 0
        ]
        yield from [Line([f"{step} took out {', '.join(saved)}"])] * bool(saved)
    yield from (Line([each], is_working=True) for each in outcome(compiled)[1:])
    yield from (Line([each], is_working=at > 0) for at, each in enumerate(tuning_outcome(compiled)))


def substitutions(notation: Notation) -> Iterator[Line]:
    """The variables that are fixed, tied to others, or counted from a new origin."""
    compiled, symbols, indexer = notation.compiled, notation.program.symbols, notation.indexer
    ids = np.flatnonzero(symbols.role == Role.VARIABLE)
    is_shifted = np.isin(notation.key[ids], notation.key[ids[compiled.shift[ids] != 0]])
    had_bits = compiled.written.problem.symbols.is_number[ids] | np.isin(ids, compiled.written.held)
    ids = ids[had_bits & (is_shifted | ~symbols.is_number[ids])]  # an element that H never uses had none
    defined, definitions = notation.problem.catalog.definitions
    read = np.unique(definitions.ids[definitions.ids != ONE])
    rows = Rows.stack([_as_written(notation, ids), definitions.substitute(read, _as_written(notation, read))])
    ids = np.append(ids, defined)
    for group in groups(notation.key[ids], rows.touching(symbols.is_number)):
        key = int(notation.key[ids[group[0]]])
        variable, own = notation.declared(key), rows.take(group)
        coords = variable.coords[notation.member[ids[group]]]
        for index, run in indexer.runs(own, indexer.domain(variable.axes, coords)):
            left, right = indexer.each(variable, coords[index], run), notation.formula(own.take(index), run)
            yield Line([left, EQUALS, right, for_each(run)], (notation.family(key),))


def narrowings(notation: Notation) -> Iterator[Line]:
    """The variables that ``tighten`` left fewer values."""
    compiled, symbols, indexer = notation.compiled, notation.program.symbols, notation.indexer
    ids = notation.layout.variables
    ids = ids[symbols.steps[ids] < compiled.written.problem.symbols.steps[ids]]
    for group in groups(notation.key[ids]):
        own = ids[group]
        variable = notation.declared(int(notation.key[own[0]]))
        coords = variable.coords[notation.member[own]]
        domain = indexer.domain(variable.axes, coords)
        ends = (end[own] + compiled.shift[own] for end in (symbols.lower, symbols.upper))
        lower, upper = (indexer.numbers(each, domain, "uvLU") for each in ends)
        left = indexer.each(variable, coords, domain)
        yield Line([left, " now runs from ", lower, " to ", upper, for_each(domain)])


def _as_written(notation: Notation, ids: Array) -> Rows:
    """Each variable in the program's."""
    compiled, symbols = notation.compiled, notation.program.symbols
    written, source, scale, offset = compiled.written.problem.symbols, ids, np.ones(len(ids)), 0 * ids
    if compiled.tightening:
        tied = compiled.tightening.map
        source, scale, offset = tied.source[ids], tied.scale[ids], tied.offset[ids]
    is_free = symbols.is_number[source]
    slope = np.divide(written.step[ids] * scale, symbols.step[source], out=np.zeros(len(ids)), where=is_free)
    start = written.value_at(ids, offset[:, None])[:, 0]
    return (Rows.of(source, slope) + np.asarray(start - slope * symbols.lower[source])).merged()

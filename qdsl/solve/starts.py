"""Reading ``initial``, which may hold solutions of another model."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, first_true
from qdsl.ir.catalog import Catalog
from qdsl.results.reader import IndexReader, Reader
from qdsl.results.result import Result
from qdsl.results.samples import grid_index
from qdsl.results.solution import Solution
from qdsl.targets.qubo.compiled import Compiled


def initial_bits(compiled: Compiled, initial: Any, *, partial: bool = True, written: bool = False) -> Array:
    """The model's bits, or those of the model as it was ``written``.

    If ``partial``, a variable that another model's solution lacks takes its lowest value.
    """
    target = compiled.written if written else compiled
    if isinstance(initial, Result | Solution):
        bits = target.encode(carried(compiled.written, initial, partial), nearest=True)
    elif isinstance(initial, list | tuple) and any(isinstance(each, Solution) for each in initial):
        bits = np.concatenate([initial_bits(compiled, s, partial=partial, written=written) for s in initial])
    elif target is not compiled:
        bits = target.complete(IndexReader(compiled).read(initial).bits.T)
    else:
        bits = Reader(compiled, nearest=True).read(initial).bits
    if not len(bits):
        raise QdslError("initial holds no samples")
    return bits


def carried(written: Compiled, given: Result | Solution, partial: bool) -> Array:
    """The variables' grid indices, a column per solution. By value, since another model has other bits."""
    catalog, ids = written.problem.catalog, written.layout.variables
    values = values_in(given, catalog, ids)
    if not partial and (at := first_true(np.any(np.isnan(values), axis=1))) is not None:
        raise QdslError(f"{catalog.label(ids[at])!r} is given no value")
    return grid_index(catalog, ids, np.where(np.isnan(values), catalog.symbols().lower[ids, None], values))


def values_in(given: Result | Solution, catalog: Catalog, ids: Array) -> Array:
    """Of a catalog's variables ``ids``, with NaN for those that the solutions lack."""
    decoded, written = given._decoded, given._decoded.written
    rows, theirs = decoded.order if isinstance(given, Result) else [given._row], written.problem.catalog
    values = written.problem.values_at(written.layout.variables, np.rint(decoded.index[:, rows]))
    located = [
        np.full(each.size, -1) if each.kind == "Placeholder" else theirs.locate(each)
        for each in catalog.declarations
    ]
    source = np.concatenate([[-1], *located])[ids]
    return np.where(source[:, None] < 0, np.nan, values[source])

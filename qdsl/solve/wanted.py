"""Which solutions the user wants: how many different ones, and which not."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.symbols import Role
from qdsl.language.variables import positive_integer
from qdsl.results.reader import IndexReader
from qdsl.results.result import Result
from qdsl.results.solution import Solution
from qdsl.solve.options import MAX_STORED
from qdsl.solve.starts import carried, values_in
from qdsl.targets.qubo.compiled import Compiled


@dataclass(frozen=True, eq=False)
class Wanted:
    """A row of ``excluded`` has a grid index for each variable of the model as it was written."""

    distinct: int | None
    excluded: Array

    @staticmethod
    def checked(compiled: Compiled, distinct: Any = None, exclude: Any = ()) -> Wanted:
        count = None if distinct is None else positive_integer(distinct, "distinct")
        if count and count * max(size := compiled.written.layout.size, 100) > MAX_STORED:
            raise QdslError(f"{count:,} solutions of {size:,} bits are too many to hold: lower distinct")
        try:
            return Wanted(count, _assignments(compiled, exclude).astype(np.int64))
        except QdslError as error:
            raise QdslError(f"exclude takes whole assignments of this model: {error}") from None

    def __bool__(self) -> bool:
        return bool(self.distinct or len(self.excluded))

    @property
    def count(self) -> int:
        return self.distinct or 1

    def allows(self, index: Array) -> Array:
        excluded = {row.tobytes() for row in self.excluded}
        return np.array([row.tobytes() not in excluded for row in index.astype(np.int64)], dtype=bool)

    def reported(self, result: Result, complete: bool) -> Result:
        """With the reason in its ``info`` if it has too few. A ``complete`` search has shown them all."""
        if self and (found := int(result._decoded.feasible.sum())) < self.count:
            other = " that are not excluded" * bool(len(self.excluded))
            text = f"only {found:,} of {self.count:,} distinct" if found else "no"
            text += f" feasible solutions{other} " + ("exist" if complete else "were found")
            unmet = result.info.get("unmet", {}) | {"distinct" if self.distinct else "exclude": text}
            result.info = result.info | {"unmet": unmet}
        return result


def _assignments(compiled: Compiled, given: Any) -> Array:
    written, is_list = compiled.written, isinstance(given, list | tuple)
    ids = written.layout.variables
    if is_list and (not given or any(map(_holds_solutions, given))):
        return np.concatenate([np.zeros((0, len(ids))), *(_assignments(compiled, each) for each in given)])
    if not isinstance(given, Result | Solution):
        return IndexReader(compiled).read(given).bits
    # A solution of another model may differ in a variable that this one holds, and so be none of its points.
    symbols, catalog = written.problem.symbols, written.problem.catalog
    held = written.held[symbols.role[written.held] == Role.VARIABLE]
    values = values_in(given, catalog, held)
    differs = np.abs(values - symbols.lower[held, None]) > catalog.symbols().step[held, None] / 4
    return carried(written, given, partial=False)[:, ~differs.any(axis=0)].T


def _holds_solutions(given: Any) -> bool:
    """As a slice of a result does."""
    return isinstance(given[0] if isinstance(given, list) and given else given, Result | Solution)

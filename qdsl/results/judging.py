"""Judging a condition that is no part of a model, as it would be judged as a constraint."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from qdsl.extraction.extract import extract
from qdsl.extraction.jumps import calibrated
from qdsl.ir.arrays import Array
from qdsl.ir.declaration import Declaration
from qdsl.language.conditions import Condition
from qdsl.language.constraints import Const
from qdsl.reductions.centring import centre
from qdsl.reductions.fixing import fix

_CHUNK = 1 << 22  # values held at once


class Judge:
    """``values_of`` gives a row of a declaration's values for each sample. Placeholders never differ."""

    def __init__(
        self, condition: Condition, values_of: Callable[[Declaration], Array], fitted: Sequence[Declaration]
    ) -> None:
        self.condition = condition
        self.written = extract(Const(condition), fitted, lambda declaration: values_of(declaration)[0])
        placeholders = np.flatnonzero(self.written.symbols.is_open[: self.written.catalog.starts[-1]])
        given = self._values(lambda declaration: values_of(declaration)[:1])[placeholders, 0]
        problem = fix(self.written, placeholders, given, lambda each: each).then(centre).problem
        self.problem = calibrated(problem.covering(problem.conditions.rows))
        self.ids = np.flatnonzero(self.written.symbols.is_number & self.written.mentioned())
        element = self.problem.conditions.element
        self._of_element = sparse.csr_array(
            (np.ones(len(element), dtype=bool), (element, np.arange(len(element)))),
            shape=(math.prod(condition.shape), len(element)),
        )

    def _values(self, values_of: Callable[[Declaration], Array]) -> Array:
        """A row for each declared symbol."""
        parts = [values_of(declaration).T for declaration in self.written.catalog.declarations]
        return np.concatenate([np.ones((1, parts[0].shape[1] if parts else 1)), *parts])

    def holds(self, values_of: Callable[[Declaration], Array], on_grid: bool) -> Array:
        """By sample and element."""
        problem, symbols, ids = self.problem, self.written.symbols, self.ids
        values = self._values(values_of)[ids]
        exact = values - symbols.lower[ids, None]
        exact /= symbols.step[ids, None]
        index = np.rint(exact, out=exact if on_grid else None)
        if not on_grid:
            index = np.where(symbols.value_at(ids, index) == values, index, exact)
        found = np.ones((index.shape[1], math.prod(self.condition.shape)), dtype=bool)
        chunk = max(1, _CHUNK // (len(problem.symbols) + len(problem.conditions)))
        for start in range(0, len(found), chunk):
            part = slice(start, start + chunk)
            found[part] = (self._of_element @ problem.broken(problem.values_at(ids, index[:, part]))).T == 0
        return found.reshape(len(found), *self.condition.shape)

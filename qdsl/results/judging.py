"""Judging a condition that is no part of a model, as it would be judged as a constraint."""

from __future__ import annotations

import math
from collections.abc import Callable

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
from qdsl.results.decoded import chunks
from qdsl.targets.qubo.compiled import Compiled


class Judge:
    """``values_of`` gives a declaration's values in one sample, for those that never differ."""

    def __init__(
        self, condition: Condition, written: Compiled, values_of: Callable[[Declaration], Array]
    ) -> None:
        self.condition, model = condition, written.problem
        stated = extract(Const(condition), model.catalog.fitted, values_of)
        symbols, declarations = stated.symbols, stated.catalog.declarations
        given = np.concatenate([[1.0], *map(values_of, declarations)])
        placeholders = np.flatnonzero(symbols.is_open[: len(given)])
        problem = fix(stated, placeholders, given[placeholders], lambda each: each).then(centre).problem
        self.problem = calibrated(problem.covering(problem.conditions.rows))
        element = self.problem.conditions.element
        self._of_element = sparse.csr_array(
            (np.ones(len(element), dtype=bool), (element, np.arange(len(element)))),
            shape=(math.prod(condition.shape), len(element)),
        )
        # Its own grid indices are the model's, unless a variable is fixed there or has another grid.
        self._ids = ids = np.flatnonzero(symbols.is_number & stated.mentioned())
        source = np.concatenate([[-1], *map(model.catalog.locate, declarations)])[ids]
        self._is_free = is_free = (source >= 0) & model.symbols.is_number[source]
        self._rows = np.searchsorted(written.layout.variables, source[is_free])
        self._scale = model.symbols.step[source] / symbols.step[ids] * is_free
        start = np.where(is_free, model.symbols.lower[source], given[ids])
        self._shift = (start - symbols.lower[ids]) / symbols.step[ids]
        self._shift[~is_free] = np.rint(self._shift[~is_free])

    def holds(self, index: Array) -> Array:
        """By sample and element, from a column of the model's grid indices for each sample."""
        problem, count = self.problem, index.shape[1]
        found = np.empty((count, self._of_element.shape[0]), dtype=bool)
        for part in chunks(count, len(problem.symbols) + len(problem.conditions)):
            broken = problem.broken(problem.values_at(self._ids, self._own(index[self._rows, part])))
            found[part] = ~(self._of_element @ broken).T
        return found.reshape(count, *self.condition.shape)

    def _own(self, index: Array) -> Array:
        if (self._scale == 1).all() and not self._shift.any():
            return index
        own: Array = self._shift[:, None].repeat(index.shape[1], axis=1)
        own[self._is_free] += self._scale[self._is_free, None] * index
        return own

"""The true value of a variable, an expression or a condition, at each of some samples."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.declaration import Declaration
from qdsl.ir.program import Purpose
from qdsl.language import graph
from qdsl.language.batches import evaluate
from qdsl.language.choice import Choice, as_declared
from qdsl.language.conditions import Condition
from qdsl.language.constraints import Const
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.language.variables import Variables
from qdsl.results.judging import Judge
from qdsl.results.samples import variable_named
from qdsl.targets.qubo.compiled import Compiled

_CHUNK = 1 << 22  # values held at once
_CACHED = 1 << 16  # as many for each NumPy call stay in the processor's cache

Declared = Callable[[Declaration], Array]


def as_key(compiled: Compiled, key: Any) -> Expr | Condition:
    if isinstance(key, Condition):
        return key
    if not isinstance(key, str):
        return as_expr(key)
    if (named := variable_named(compiled.problem.catalog, key)) is None:
        raise QdslError(f"the model has no variable named {key!r}")
    return as_declared(named)


class Values:
    """``index`` has a row for each written variable and a column for each of one or more samples."""

    def __init__(self, compiled: Compiled, index: Array, on_grid: bool) -> None:
        self.compiled, self.index, self.on_grid = compiled, index, on_grid
        self._judges: dict[int, Judge] = {}  # by id, since == makes a condition

    def of(self, key: Expr | Condition) -> Array:
        """With a first axis for the samples."""
        if isinstance(key, Choice):
            return key._choices.at(self.of(key._position))  # type: ignore[no-any-return]
        if isinstance(key, Condition):
            return self._gathered(
                key, bool, math.prod(key.shape), 2, lambda declared: self._holds(key, declared)
            )
        nodes = graph.postorder(key)
        held = sum(
            node.size for node in nodes if type(node) is not Constant and (node.shape or not node._is_leaf)
        )
        is_whole = isinstance(key, Variables) and key.declaration.kind in ("Binary", "Spin", "Integer")

        def value(declared: Declared) -> Array:
            return evaluate(nodes, declared, self._weight, lambda each: self._holds(each, declared))[key]

        return self._gathered(key, np.int64 if is_whole else float, held, len(nodes), value)

    def _gathered(
        self, key: Expr | Condition, dtype: type, held: int, calls: int, value: Callable[[Declared], Array]
    ) -> Array:
        """``held`` is how many numbers one sample needs meanwhile, in about so many ``calls``."""
        found: Array = np.empty((self.index.shape[1], *key.shape), dtype)
        chunk = max(
            1, min(_CHUNK, calls * _CACHED) // (1 + held + len(self.compiled.written.problem.symbols))
        )
        for start in range(0, len(found), chunk):
            part = slice(start, start + chunk)
            found[part] = value(self._declared(self.index[:, part]))
        return found

    def _declared(self, index: Array) -> Declared:
        problem, variables = self.compiled.written.problem, self.compiled.written.layout.variables
        symbols, everything = problem.symbols, cache(lambda: problem.values_at(variables, index))

        @cache
        def declared(declaration: Declaration) -> Array:
            ids = problem.catalog.locate(declaration)
            if declaration.kind == "Placeholder" and (ids < 0).any():
                raise QdslError(f"the placeholder {declaration.name!r} has no value in this model")
            if len(ids) and (ids < 0).all():
                raise QdslError(f"the model has no variable named {declaration.name!r}")
            if (ids >= 0).all() and symbols.is_number[ids].all():  # then the model's atoms need no values
                return symbols.value_at(ids, index[np.searchsorted(variables, ids)]).T
            return np.where(ids >= 0, everything()[ids].T, declaration.lower)

        return declared

    def _holds(self, condition: Condition, declared: Declared) -> Array:
        if id(condition) not in self._judges:
            self._judges[id(condition)] = Judge(condition, declared, self.compiled.problem.catalog.fitted)
        return self._judges[id(condition)].holds(declared, self.on_grid)

    def _weight(self, const: Const) -> Any:
        program, name = self.compiled.program, const._name({})
        slots, labels = program.slots, program.labels
        if const.weight is not None and name not in self.compiled.overrides:
            return Values(self.compiled, self.index[:, :1], self.on_grid).of(const.weight)[0]
        is_own = labels.of_origin[slots.origin] == labels.position(name)
        weights = self.compiled.weights.value[is_own & (slots.purpose == Purpose.CONDITION)]
        return weights.reshape(const.residual.shape) if len(weights) == const.residual.size else weights.max()

"""The true value of a variable, an expression or a condition, at each of some samples."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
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
from qdsl.results.decoded import Decoded, chunks
from qdsl.results.judging import Judge
from qdsl.results.samples import variable_named
from qdsl.targets.qubo.compiled import Compiled

Declared = Callable[[Declaration], Array]


def as_key(compiled: Compiled, key: Any) -> Expr | Condition:
    if isinstance(key, Condition):
        return key
    if not isinstance(key, str):
        if isinstance(key, int | np.integer | tuple | frozenset) and not isinstance(key, bool):
            with suppress(TypeError):  # dimod has such labels, but a tuple of arrays is none
                if declaration := compiled.problem.catalog.named(key):
                    return as_declared(Variables(declaration))
        return as_expr(key)
    if (named := variable_named(compiled.problem.catalog, key)) is None:
        raise QdslError(f"the model has no variable named {key!r}")
    return as_declared(named)


class Values:
    """At some ``rows`` of the samples, in that order."""

    def __init__(self, decoded: Decoded, rows: Array) -> None:
        self.compiled, self.rows = decoded.compiled, rows
        if len(rows) == 1:
            self.index, self.rows = decoded.index[:, rows], np.zeros(1, dtype=np.intp)
        else:  # with no sample, any point still gives the type, and the errors
            self.index = decoded.index if len(rows) else np.zeros((len(decoded.index), 1), dtype=np.int64)
        self._judges: dict[int, Judge] = {}  # by id, since == makes a condition

    def of(self, key: Expr | Condition) -> Array:
        """With a first axis for the samples."""
        if isinstance(key, Choice):
            return key._choices.at(self.of(key._position))  # type: ignore[no-any-return]
        index = self.index
        found = self._holds(key, index) if isinstance(key, Condition) else self._computed(key, index)
        return found.take(self.rows, axis=0)

    def _computed(self, key: Expr, index: Array) -> Array:
        nodes = graph.postorder(key)
        held = sum(
            node.size for node in nodes if type(node) is not Constant and (node.shape or not node._is_leaf)
        )
        held += len(self.compiled.written.problem.symbols)
        is_whole = isinstance(key, Variables) and key.declaration.kind in ("Binary", "Spin", "Integer")
        found = np.empty((index.shape[1], *key.shape), np.int64 if is_whole else float)
        for part in chunks(len(found), held):
            declared, holds = self._declared(index[:, part]), partial(self._holds, index=index[:, part])
            found[part] = evaluate(nodes, declared, self._weight, holds)[key]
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

    def _holds(self, condition: Condition, index: Array) -> Array:
        if id(condition) not in self._judges:
            first = self._declared(index[:, :1])
            self._judges[id(condition)] = Judge(condition, self.compiled.written, lambda each: first(each)[0])
        return self._judges[id(condition)].holds(index)

    def _weight(self, const: Const) -> Any:
        program, name = self.compiled.program, const._name({})
        slots, labels = program.slots, program.labels
        if const.weight is not None and name not in self.compiled.overrides:
            return self._computed(const.weight, self.index[:, :1])[0]
        is_own = labels.of_origin[slots.origin] == labels.position(name)
        weights = self.compiled.weights.value[is_own & (slots.purpose == Purpose.CONDITION)]
        return weights.reshape(const.residual.shape) if len(weights) == const.residual.size else weights.max()

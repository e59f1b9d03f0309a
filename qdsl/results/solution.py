"""One sample of a result, read through the user's own variables."""

from __future__ import annotations

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, NoReturn, overload

import numpy as np
from numpy.typing import NDArray

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, subscript
from qdsl.ir.axes import holding, key_at
from qdsl.ir.declaration import Declaration
from qdsl.language.choice import as_declared
from qdsl.language.conditions import Condition
from qdsl.language.expression import Expr
from qdsl.language.variables import Variables
from qdsl.lowerings.validity import encoding_label
from qdsl.results.values import Values, as_key
from qdsl.results.violations import elements_by_label
from qdsl.tables import clipped, html_paragraph, html_table
from qdsl.typing import Operand

if TYPE_CHECKING:
    from qdsl.results.result import Result
    from qdsl.typing import Value

SHOWN = 8  # items of a list, in a message or a table


class Solution:
    """One sample. Index it with any variable, name, expression or condition to get its true value.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=3)
    >>> solution = (2 * ReLU(x.sum() - 2) - x @ [3, 1, 4]).compile().solve(seed=0).best
    >>> solution[x], solution.objective
    (array([1, 0, 1]), -7.0)
    """

    def __init__(self, result: Result, row: int) -> None:
        self._result, self._row = result, row
        self._decoded, self._compiled = result._decoded, result._compiled

    @property
    def objective(self) -> float:
        """H without its constraints, computed from the user's variables.

        >>> from qdsl import Binary, Const, OneHot
        >>> q = Binary("q", shape=(2, 2))
        >>> (q.sum() + Const(OneHot(q), weight=5)).compile().decode([1, 1, 0, 1])[0].objective
        3.0
        """
        return float(self._decoded.objectives[self._row])

    @property
    def energy(self) -> float:
        """The QUBO's energy of the bits.

        >>> from qdsl import Binary, Const, OneHot
        >>> q = Binary("q", shape=(2, 2))
        >>> (q.sum() + Const(OneHot(q), weight=5)).compile().decode([1, 1, 0, 1])[0].energy
        8.0
        """
        return float(self._decoded.energies[self._row])

    @property
    def feasible(self) -> bool:
        """Whether every condition holds as it was written, and every encoded number is valid.

        >>> from qdsl import Binary, Const, OneHot
        >>> q = Binary("q", shape=(2, 2))
        >>> Const(OneHot(q)).compile().decode([1, 0, 0, 1])[0].feasible
        True
        """
        return bool(self._decoded.feasible[self._row])

    @property
    def num_occurrences(self) -> int:
        """How often the sampler returned these bits.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> x.sum().compile().decode([0, 1])[0].num_occurrences
        1
        """
        return int(self._result._occurrences[self._row])

    @property
    def sample(self) -> dict[Hashable, int]:
        """Each bit, as 0 or 1.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> x.sum().compile().decode([-1, 1])[0].sample
        {'x[0]': 0, 'x[1]': 1}
        """
        return dict(zip(self._compiled.layout.labels, self._decoded.bits[self._row].tolist(), strict=True))

    @property
    def broken(self) -> dict[str, list[Any]]:
        """The elements that fail under each label, by position or, where they have labels, by those.

        Each is a tuple for two or more axes, and ``()`` for a scalar.

        >>> from qdsl import Binary, Const, OneHot
        >>> q = Binary("q", shape=(2, 2))
        >>> Const(OneHot(q)).compile().decode([1, 0, 1, 1])[0].broken
        {'OneHot(q)': [1]}
        """
        if self.feasible:
            return {}
        written = self._decoded.written
        problem, labels = written.centred, written.program.labels
        values = self._decoded.centred_values(slice(self._row, self._row + 1))
        broken = elements_by_label(labels, problem.conditions.take(problem.broken(values)[:, 0]))
        invalid = written.layout.variables[~self._decoded.valid[:, self._row]]
        for symbol, owner in zip(invalid, problem.catalog.owner(invalid), strict=True):
            declared, start = problem.catalog.declarations[owner], problem.catalog.starts[owner]
            elements = broken.setdefault(encoding_label(declared.name), [])
            elements.append(key_at(symbol - start, declared.shape))
        return broken

    def __iter__(self) -> NoReturn:
        # Without this, Python would ask for solution[0], solution[1], … for ever.
        raise QdslError("a Solution is not a collection: index it with a variable, or read its .sample")

    @overload
    def __getitem__(self, key: Condition) -> NDArray[np.bool_]: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: str | Operand) -> Value: ...
    def __getitem__(self, key: Condition | str | Operand) -> Value | NDArray[np.bool_]:
        """The value of a variable, of its name or of an expression, or where a condition holds.

        It is an array of the key's shape, or a NumPy scalar: integers for binaries, spins and integers.
        Where the key has labels, it is a Series or DataFrame.
        """
        asked = as_key(self._compiled, key)
        return holding(self._value(asked)[()], asked.shape)  # type: ignore[no-any-return]

    def _value(self, key: Expr | Condition) -> Array:
        return Values(self._decoded, np.array([self._row])).of(key)[0, ...]

    def __repr__(self) -> str:
        return f"Solution(objective={self.objective:.10g}, energy={self.energy:.10g}, {self._status()})"

    def _repr_html_(self) -> str:
        catalog = self._compiled.problem.catalog
        declared = [each for each in catalog.declarations if each.kind != "Placeholder"]
        rows = [(each.name, self._shown(each)) for each in declared[: 2 * SHOWN]]
        rows += [("...", "")] * (len(declared) > len(rows))
        return html_paragraph(repr(self)) + html_table(("variable", "value"), rows)

    def _shown(self, declaration: Declaration) -> str:
        values = self._value(as_declared(Variables(declaration)))
        if not declaration.is_labelled:
            return np.array2string(values, threshold=24, precision=6)
        first = enumerate(values.ravel()[:SHOWN].tolist())
        items = [
            f"{subscript(at, declaration.shape)} {value:{'.6g' * isinstance(value, float)}}"
            for at, value in first
        ]
        return ", ".join(items + ["..."] * (values.size > SHOWN))

    def _titles(self) -> list[str]:
        """Those of the broken constraints."""
        return list(map(self._decoded.written.program.labels.titles.shown, self.broken))

    def _status(self) -> str:
        if self.feasible:
            return "feasible"
        labels = self._titles()
        return f"breaks {clipped(labels[0])!r}" + f" and {len(labels) - 1:,} more" * (len(labels) > 1)

"""The formulas that the passes went through, in sympy, with one element's numbers filled in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qdsl.diagnostics.tables import clipped
from qdsl.diagnostics.worked import ORDER, Formula, Worked, worked_parts
from qdsl.qubo.compiled import Compiled

_SHOWN_PARTS = 4


class Step:
    """The formula for the part ``label`` after the pass ``name``.

    An atom's value at m is the least ``expr`` over the symbols in ``over``, which maps each to the values
    that it takes, where ``subject_to`` is 0. After ``inverse_legendre`` it is the greatest.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=3)
    >>> step = ReLU(x.sum() - 1).compile().derivation().steps[2]
    >>> step.name, step.subject_to
    ('wolfe_dual', -m - z1 + z2)
    """

    def __init__(self, name: str, label: str, work: Callable[[], Formula]) -> None:
        self.name, self.label, self._work = name, label, work

    @cached_property
    def _formula(self) -> Formula:
        return self._work()

    @property
    def expr(self) -> Any:
        return self._formula.expr

    @property
    def over(self) -> dict[Any, np.ndarray]:
        return self._formula.over

    @property
    def subject_to(self) -> Any:
        return self._formula.subject_to

    @property
    def note(self) -> str:
        return self._formula.note

    def __repr__(self) -> str:
        condition = "" if self.subject_to is None else f"   where {self.subject_to} = 0"
        return f"{self.name}: {self.note}\n    {clipped(self.expr, 300)}{condition}"


class Derivation:
    """The ``steps`` of each part of H, in the order that the passes ran.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=3)
    >>> [step.name for step in ReLU(x.sum() - 1, method="wolfe").compile().derivation().steps]
    ['legendre', 'inverse_legendre', 'wolfe_dual', 'penalty', 'binary_expansion', 'spin_substitution']
    """

    def __init__(self, compiled: Compiled, label: str | None) -> None:
        wanted = None if label is None else compiled.program.labels.position(label)
        self._parts: list[Worked] = list(worked_parts(compiled, wanted))

    @staticmethod
    def _steps(part: Worked) -> list[Step]:
        return [Step(name, part.label, work) for name, work in part.steps.items()]

    @cached_property
    def steps(self) -> list[Step]:
        return sorted(
            (step for part in self._parts for step in self._steps(part)),
            key=lambda step: ORDER.index(step.name),
        )

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    def _omitted(self) -> list[str]:
        more = len(self._parts) - _SHOWN_PARTS
        return [f"... and {more:,} more parts: pass a label to derivation()"] * (more > 0)

    def __repr__(self) -> str:
        sections = [
            "\n  ".join([f"{clipped(part.label, 80)}: {part.heading()}", *map(repr, self._steps(part))])
            for part in self._parts[:_SHOWN_PARTS]
        ]
        return (
            "\n\n".join(sections + self._omitted()) or "H is a polynomial in bits already: no pass changed it"
        )

    def to_latex(self) -> str:
        """An ``aligned`` environment, for use in maths mode. It shows the same parts as ``print``."""
        import sympy

        from qdsl.language.latex import as_text

        lines = []
        for part in self._parts[:_SHOWN_PARTS]:
            lines.append(f"& {as_text(f'{part.label}: {part.heading()}')}")
            for step in self._steps(part):
                condition = (
                    ""
                    if step.subject_to is None
                    else rf" \quad \text{{where }} {sympy.latex(step.subject_to)} = 0"
                )
                lines.append(
                    rf"{as_text(step.name.replace('_', ' '))} \quad & {sympy.latex(step.expr)}{condition}"
                )
        lines += [f"& {as_text(line)}" for line in self._omitted()]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

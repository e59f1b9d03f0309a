"""The formulas that the passes went through, with one element's numbers filled in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array
from qdsl.ir.curves import Discrete
from qdsl.ir.program import Application
from qdsl.language.latex import as_text
from qdsl.reports.worked.atoms import Kink, atom, worked
from qdsl.reports.worked.clustering import distance, one_hot
from qdsl.reports.worked.conditions import condition
from qdsl.reports.worked.jumps import Jump
from qdsl.reports.worked.lines import Line
from qdsl.reports.worked.part import Formula, Part, Stage
from qdsl.tables import clipped, counted
from qdsl.targets.qubo.compiled import Compiled

_FIRST = ("objective", "legendre", "inverse_legendre", "wolfe_dual", "solve_for_t", "split_variable", "cap")
_THEN = ("penalty", "drop_t", "take_value", "complementarity", "binary_expansion", "spin_substitution")
_ORDER = defaultdict(int, {name: position for position, name in enumerate(_FIRST + _THEN)})  # others first

_MAX_LINES = 44
_NOTHING = "Nothing to derive: no distance, binding constraint or bent atom. terms() lists the coefficients"


class Step:
    """The formula for the part ``label`` after the pass ``name``.

    An atom's value at m is the least ``expr`` over the symbols in ``over``, where ``subject_to`` is 0; or the
    greatest, if ``maximised``. (After ``take_value``, M is weighed against the terms that use the atom.)
    Printing a step abridges it, and ``expr`` never does.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=4)
    >>> step = ReLU(x.sum() - 1).compile().derivation().steps[2]
    >>> step
    wolfe_dual: minus the Lagrangian, where its slope along t is 0
        min_{t,z1,z2} t*(m + z1 - z2) + z2, where -m - z1 + z2 = 0
    >>> step.expr, step.subject_to, step.maximised
    (t*(m + z1 - z2) + z2, -m - z1 + z2, False)
    >>> step.over
    {t: array([0. , 0.5, 1. ]), z1: array([0., 1.]), z2: array([0., 1., 2., 3.])}
    """

    def __init__(self, name: str, label: str, stage: Stage) -> None:
        self.name, self.label, self._stage = name, label, stage

    @cached_property
    def _formula(self) -> Formula:
        return self._stage.formula()

    @cached_property
    def _shown(self) -> tuple[str, list[Line]]:
        return self._stage.shown()

    @property
    def expr(self) -> Any:
        """The formula in sympy, without the factor that H puts on the part."""
        return self._formula.expr

    @property
    def over(self) -> dict[Any, Array]:
        """The values of each auxiliary. A t that never gets bits shows its two ends and its middle."""
        return self._formula.values()

    @property
    def subject_to(self) -> Any:
        """What must be 0, or None."""
        return self._formula.subject_to

    @property
    def maximised(self) -> bool:
        """Whether the auxiliaries maximise ``expr``, as t does after ``inverse_legendre``."""
        return self._formula.maximised

    @property
    def note(self) -> str:
        """What the pass did, in words."""
        return self._shown[0]

    def _text(self) -> list[str]:
        return [f"{self.name}: {self.note}", *(f"    {clipped(each.text, 160)}" for each in self._shown[1])]

    def _latex(self) -> list[str]:
        name = as_text(self.name.replace("_", " "))
        return [rf"{name * (at == 0)} \quad & {each.latex}" for at, each in enumerate(self._shown[1])]

    def __repr__(self) -> str:
        return "\n".join(self._text())

    def _repr_latex_(self) -> str:
        return f"$${_aligned(self._latex())}$$"


class Derivation:
    """The ``steps`` of each part of H. Printed, it shows as many parts as fit a screen.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=3)
    >>> derivation = ReLU(x.sum() - 1, method="wolfe").compile().derivation()
    >>> [step.name for step in derivation.steps]
    ['legendre', 'inverse_legendre', 'wolfe_dual', 'penalty', 'binary_expansion', 'spin_substitution']
    """

    def __init__(self, compiled: Compiled, label: str | None) -> None:
        wanted = None if label is None else compiled.program.labels.position(label)
        self._parts, self._shown = list(_parts(compiled, wanted)), compiled.program.labels.titles.shown

    @cached_property
    def steps(self) -> list[Step]:
        """A step for each pass and each part that it touched, in the order that the passes ran."""
        steps = (step for part in self._parts for step in _steps(part))
        return sorted(steps, key=lambda step: _ORDER[step.name])

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @cached_property
    def _sections(self) -> list[tuple[str, list[Line], list[Step]]]:
        sections: list[tuple[str, list[Line], list[Step]]] = []
        height = 0
        for part in self._parts:
            heading, steps = part.heading(), _steps(part)
            height += len(heading) + sum(len(step._text()) for step in steps) + 1
            if sections and height > _MAX_LINES:
                break
            sections.append((clipped(self._shown(part.label)), heading, steps))
        return sections

    def _omitted(self) -> list[str]:
        rest = self._parts[len(self._sections) :]
        if not rest:
            return [] if self._parts else [_NOTHING]
        title = self._shown(rest[0].label)
        return [f"... and {counted(len(rest), 'more part')}, such as derivation({title!r:.60})"]

    def __repr__(self) -> str:
        sections = []
        for label, (title, *more), steps in self._sections:
            lines = [f"{label}: {title.text}", *(f"    {each.text}" for each in more)]
            sections.append("\n  ".join(lines + [each for step in steps for each in step._text()]))
        return self._shown("\n\n".join(sections + self._omitted()))

    def to_latex(self) -> str:
        r"""An ``aligned`` environment, for use in maths mode. It shows the same parts as ``print``.

        >>> from qdsl import Integer, ReLU
        >>> print(ReLU(Integer("n", -2, 2)).compile().derivation().to_latex())
        \begin{aligned}
        ...
        \text{legendre} \quad & f^*(t) = 0\text{, for t from }0\text{ to }1 \\
        ...
        """
        rows = []
        for label, (title, *more), steps in self._sections:
            rows += [f"& {as_text(f'{label}: ')}{title.latex}", *(f"& {each.latex}" for each in more)]
            rows += [each for step in steps for each in step._latex()]
        return _aligned(rows + [f"& {as_text(each)}" for each in self._omitted()])

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"


def _aligned(rows: list[str]) -> str:
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _steps(part: Part) -> list[Step]:
    return [Step(name, part.label, part.stages[name]) for name in sorted(part.stages, key=_ORDER.__getitem__)]


def _parts(compiled: Compiled, wanted: int | None) -> Iterator[Part]:
    program, labels = compiled.program, compiled.program.labels
    kinks, rows = _kinks(compiled), _binding_rows(compiled)
    groups, sizes = Analysis(program.problem).groups, np.zeros(len(program.enforcement), dtype=np.int64)
    sizes[groups.rows] = groups.sizes
    for position, label in enumerate(labels.names):
        if wanted not in (None, position):
            continue
        if position in kinks:
            yield atom(label, kinks[position])
        elif position in rows:
            own = rows[position]
            alike = not np.ptp(sizes[own]) and not np.ptp(program.enforcement.least[own])
            if len(own) > 1 and sizes[own[0]] and alike and not np.isin(own, program.multipliers.index).any():
                yield one_hot(compiled, label, own, int(sizes[own[0]]))
            else:
                yield condition(compiled, label, int(own[0]))
        elif labels.kinds[position] == "distance":
            origin = program.origins[int(np.argmax(labels.of_origin == position))]
            yield distance(label, (origin.detail or {})["shape"])


def _kinks(compiled: Compiled) -> dict[int, list[Kink]]:
    """For each label, its first kink in each form."""
    program, found = compiled.program, dict[int, list[Kink]]()
    for application in program.applications:
        positions, first = np.unique(program.labels.of_origin[application.origin], return_index=True)
        for position, at in zip(positions.tolist(), first.tolist(), strict=True):
            found.setdefault(position, []).append(_worked(compiled, application, at))
    return found


def _worked(compiled: Compiled, application: Application, at: int) -> Kink:
    kink = worked(compiled, application, at)
    return Jump(compiled, application, at) if isinstance(kink.node.curve, Discrete) else kink


def _binding_rows(compiled: Compiled) -> dict[int, Array]:
    """For each label, its conditions that do not always hold."""
    program = compiled.program
    live = np.flatnonzero(program.enforcement.least > 0)
    owner = program.labels.of_origin[program.problem.conditions.origin[live]]
    order = np.argsort(owner, kind="stable")
    positions, starts = np.unique(owner[order], return_index=True)
    return dict(zip(positions.tolist(), np.split(live[order], starts[1:]), strict=False))

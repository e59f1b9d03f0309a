"""How a model became its QUBO, written from the program that was compiled.

``indexing`` finds the indices in its rows, ``document`` puts the formulas in order, and ``page`` sets them.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np

from qdsl.errors import QdslError, SizeError
from qdsl.ir.arrays import Array
from qdsl.ir.declaration import printable
from qdsl.language import latex
from qdsl.reports.derivation.document import Document
from qdsl.reports.derivation.formulas import Family
from qdsl.reports.derivation.lines import Line
from qdsl.reports.derivation.page import FONTS, Block, Paragraph, aligned, font_for, in_text, over_pages
from qdsl.reports.derivation.parts import Part
from qdsl.reports.derivation.printing import Printer
from qdsl.reports.derivation.steps import Formula, Stage, Stages
from qdsl.reports.derivation.writer import Detail, Writer
from qdsl.targets.qubo.compiled import Compiled

MAX_BITS = 400  # of a model whose H is given in sympy

_FIRST = ("objective", "legendre", "inverse_legendre", "wolfe_dual", "solve_for_t", "split_variable", "cap")
_THEN = ("penalty", "drop_t", "take_value", "complementarity", "binary_expansion", "spin_substitution")
_ORDER = defaultdict(int, {name: position for position, name in enumerate(_FIRST + _THEN)})  # others first

_MAX_VALUES = 10_000_000
_SCREEN = 48  # lines
_NOTEBOOK = 11_500  # characters of markup

_FULL, _WHOLE = Detail(100, 200, 400), Detail(20, 200, 64)
_PRINTED, _STEP = Detail(12, 30, 64), Detail(1, 12, 6)
_SHORTER = (
    Detail(12, 30, 8),
    Detail(12, 30, 8, False),
    *(Detail(parts, 12, 8, False) for parts in (12, 8, 6, 5, 4, 3, 2)),
    *(Detail(parts, 5, 4, False) for parts in (2, 1, 0)),
)
_ABRIDGED = Paragraph(
    0, list(Printer(0, 0).pieces("(Abridged to fit: print() and to_latex(full=True) give more.)"))
)


class Step:
    """The formula for the part ``label`` after the pass ``name``, which ``note`` puts in words.

    An atom's value at m is the least ``expr`` over the symbols in ``over``, where ``subject_to`` is 0; or the
    greatest, if ``maximised``. (After ``take_value``, M is weighed against the terms that use the atom.)
    A step prints as it does in the derivation. ``expr`` is for one element, and is never abridged.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=4)
    >>> step = ReLU(x.sum() - 1).compile().derivation().steps[2]
    >>> step.name, step.note
    ('wolfe_dual', 'minus the Lagrangian, where its slope along t is 0')
    >>> step.expr, step.subject_to, step.maximised
    (t*(m + z1 - z2) + z2, -m - z1 + z2, False)
    >>> step.over
    {t: array([0. , 0.5, 1. ]), z1: array([0., 1.]), z2: array([0., 1., 2., 3.])}
    """

    def __init__(self, document: Document, part: Part, stage: Stage) -> None:
        self.name, self.note = stage.name, stage.note
        self.label = document.notation.program.labels.names[part.label]
        self._document, self._part, self._stage = document, part, stage

    @cached_property
    def _formula(self) -> Formula:
        return self._stage.formula()

    @property
    def expr(self) -> Any:
        """The formula in sympy, without the factor that H puts on the part."""
        return self._formula.expr

    @property
    def over(self) -> dict[Any, Array]:
        """The values of each auxiliary. A t that never gets bits shows its two ends and its middle."""
        for symbol, (_, _, steps) in self._formula.over.items():
            if steps > _MAX_VALUES:
                raise SizeError(f"{symbol} takes {steps + 1:,} values, which are too many to list")
        return {
            name: np.linspace(low, high, steps + 1) for name, (low, high, steps) in self._formula.over.items()
        }

    @property
    def subject_to(self) -> Any:
        """What must be 0, or None."""
        return self._formula.subject_to

    @property
    def maximised(self) -> bool:
        """Whether the auxiliaries maximise ``expr``, as t does after ``inverse_legendre``."""
        return self._formula.maximised

    def _blocks(self) -> list[Block]:
        part, bits = self._part, self._document.bits
        lines = [each for each in part.lines if each.step == self.name and each.items]
        if not lines:
            formulas = [each for each in part.lines if each.step == "value"] or [Line([part.energy])]
            if self.name in ("binary_expansion", "spin_substitution") and part.share:
                formulas = [Line([bits.substituted(part.energy, self.name == "spin_substitution")])]
            lines = [formulas[0]._replace(step=self.name, note=self.note), *formulas[1:]]
        return Writer(self._document.notation, _STEP).excerpt(lines)

    def __repr__(self) -> str:
        return "\n".join(line.removeprefix("  ") for line in in_text(self._blocks()))

    def _repr_latex_(self) -> str:
        return f"$${aligned(self._blocks())}$$"


class Derivation:
    """From the model as it was written to its whole H, in bits and in spins, with a table of its weights.

    ``print`` shows it as text, and a prompt as much as fits a screen. Iterating gives its ``steps``.

    >>> from qdsl import Binary, ReLU
    >>> x = Binary("x", shape=3)
    >>> derivation = ReLU(x.sum() - 1, method="wolfe").compile().derivation()
    >>> [step.name for step in derivation.steps]
    ['legendre', 'inverse_legendre', 'wolfe_dual', 'penalty', 'binary_expansion', 'spin_substitution']
    """

    def __init__(self, compiled: Compiled, label: str | None) -> None:
        self._compiled = compiled
        self._wanted = None if label is None else compiled.program.labels.position(label)

    def __reduce__(self) -> tuple[Any, ...]:
        label = None if self._wanted is None else self._compiled.program.labels.names[self._wanted]
        return Derivation, (self._compiled, label)

    @cached_property
    def _document(self) -> Document:
        return Document(self._compiled, self._wanted)

    @cached_property
    def steps(self) -> list[Step]:
        """A step for each pass and each part that it touched, in the order that the passes ran."""
        document = Document(self._compiled, self._wanted)
        stages, parts = Stages(document), sorted(document.parts, key=lambda part: part.label)
        steps = (Step(document, part, stage) for part in parts for stage in stages.of(part))
        return sorted(steps, key=lambda step: _ORDER[step.name])

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps)

    @cached_property
    def hamiltonian(self) -> Any:
        """The whole H in sympy: the formula in bits that is printed, with its sums written out.

        Each symbol is 0 or 1, and is named as its bit is in ``model.variables``. Squares are left
        unexpanded. The model may have at most 400 bits, and no unbound placeholder.

        >>> from qdsl import Binary, Const
        >>> a, b = Binary("a"), Binary("b")
        >>> (2 * a + Const(a + b == 1, weight=3)).compile().derivation().hamiltonian
        2*a + 3*(a + b - 1)**2
        """
        return self._in_sympy(spin=False)

    def _in_sympy(self, spin: bool) -> Any:
        compiled = self._compiled
        if compiled.layout.size > MAX_BITS:
            raise SizeError(
                f"hamiltonian is for models of up to {MAX_BITS} bits, and this one has "
                f"{compiled.layout.size:,}: to_qubo() and to_arrays() give its coefficients"
            )
        compiled.require_bound()
        names = [str(printable(each)) for each in compiled.layout.labels]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise QdslError(
                f"two bits are both written {twice[0]!r:.80}, so sympy cannot tell them apart: rename one"
            )
        import sympy

        from qdsl.reports.derivation.evaluation import evaluate

        document = self._document if self._wanted is None else Document(compiled, None)

        @cache
        def bit(family: Family, place: tuple[int, ...]) -> Any:
            return sympy.Symbol(names[document.column(family, place)])

        return evaluate(document.energy(spin), bit, {})

    def _fitted(self, fits: Callable[[list[Block]], bool]) -> list[Block]:
        """With the most detail that fits."""
        count, tried = len(self._document.parts), set()
        blocks = self._printed
        for detail in _SHORTER:
            if fits(blocks):
                break
            if (detail := detail._replace(parts=min(detail.parts, count))) not in tried:
                tried.add(detail)
                blocks = [*self._document.blocks(detail), _ABRIDGED]
        while not fits(blocks):
            del blocks[-2]
        return blocks

    @cached_property
    def _printed(self) -> list[Block]:
        is_long = len(self._document.parts) > _PRINTED.parts
        return self._document.blocks(_PRINTED._replace(parts=_PRINTED.parts // 2) if is_long else _PRINTED)

    def __str__(self) -> str:
        return "\n".join(in_text(self._printed))

    def __repr__(self) -> str:
        return "\n".join(in_text(self._fitted(lambda blocks: len(in_text(blocks)) <= _SCREEN)))

    def to_latex(self, *, full: bool = False) -> str:
        r"""For LaTeX with ``amsmath``, at the width of the ``article`` class.

        By default it is an ``aligned`` environment, for use in maths mode. It fits one page, in smaller type
        if need be, and is abridged only past that. ``full`` gives an ``align*`` that stands by itself and
        runs over pages, with up to 100 parts.

        >>> from qdsl import Integer, ReLU
        >>> print(ReLU(Integer("n", -2, 2)).compile().derivation().to_latex())
        \begin{aligned}
        ...
        \end{aligned}
        """
        document = self._document
        if full:
            return latex.portable(over_pages(document.blocks(_FULL)))
        is_modest = len(document.parts) <= _WHOLE.parts
        if not (is_modest and font_for(blocks := document.blocks(_WHOLE))):
            blocks = self._fitted(lambda blocks: bool(font_for(blocks)))
        font = font_for(blocks) or FONTS[-1]
        body = aligned(blocks, font.gap, font)
        return latex.portable(f"\\mbox{{{font.command}${body}$}}" if font.command else body)

    def _repr_latex_(self) -> str:
        return f"$${aligned(self._fitted(lambda blocks: len(aligned(blocks)) <= _NOTEBOOK))}$$"

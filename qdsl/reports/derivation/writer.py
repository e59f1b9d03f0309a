"""Writing sections out, with each symbol defined once, where it is first needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from qdsl.reports.derivation import weights
from qdsl.reports.derivation.formulas import Data, Family, Index, Named
from qdsl.reports.derivation.lines import Line, bold, named_pass
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.page import Block, Paragraph, Table
from qdsl.reports.derivation.printing import IN, Piece, Printer, joined, separated, symbol


class Detail(NamedTuple):
    """The most parts, terms of a sum and entries of a table to show, and whether to show the working."""

    parts: int
    terms: int
    entries: int
    working: bool = True


class Section(NamedTuple):
    heading: Line | None
    lines: Sequence[Line]


class Writer:
    """It keeps track of the symbols that have been used, and of those that have been defined."""

    def __init__(self, notation: Notation, detail: Detail) -> None:
        self._notation, self._detail = notation, detail
        self._printer = Printer(detail.terms, detail.entries)
        self._used: dict[Named, None] = {}
        self._defined: set[Named] = set()
        self._ranges: dict[Hashable, Index] = {}

    def _run(self, items: Any) -> list[Piece]:
        run = [each for each in self._printer.pieces(items) if each.text or each.latex]
        self._used |= dict.fromkeys(named for each in run for named in each.uses)
        return run

    def written(self, sections: Sequence[Section]) -> Iterator[Block]:
        """The user's variables come first."""
        ahead = Writer(self._notation, self._detail)
        for each in sections:
            list(ahead._paragraphs(each))
        yield from self._variables([each for each in ahead._used if self._notation.is_declared(each)])
        for section in sections:
            yield from (*self._paragraphs(section), *self._where())

    def excerpt(self, lines: Sequence[Line]) -> list[Block]:
        """Only the numbers in it are given."""
        blocks: list[Block] = list(self._paragraphs(Section(None, lines)))
        self._defined |= {each for each in self._used if not isinstance(each, Data)}
        return [*blocks, *self._where(list(self._used))]

    def _paragraphs(self, section: Section) -> Iterator[Paragraph]:
        if section.heading:
            self._defined |= {*section.heading.defines}
            yield Paragraph(0, self._run(section.heading.items))
        skipped: list[str] = []
        for line in section.lines:
            if line.is_working and not self._detail.working:
                skipped += [line.step] * bool(line.step)
                continue
            self._defined |= {*line.defines}
            if line.note and self._detail.working:
                yield Paragraph(1, self._run([named_pass(line.step), " ", line.note]))
            passes = [[named_pass(each, ","), " "] for each in skipped] + [[named_pass(line.step), " "]]
            lead, skipped = passes if line.note and not self._detail.working else [], []
            if line.items or lead:
                is_under = bool(line.note) and self._detail.working
                yield Paragraph(1 + is_under, self._run([lead, line.items or line.note]))

    def _variables(self, variables: list[Any]) -> Iterator[Paragraph]:
        """Those with the same values share a phrase."""
        notation, alike = self._notation, defaultdict(list)
        self._defined |= {*variables}
        for each in sorted(variables, key=lambda family: family.ids[0]):
            alike[joined(self._printer.pieces(notation.values_of(each))).text].append(each)
        phrases = [
            [separated(notation.whole(each)[0] for each in families), notation.values_of(families[0])]
            for families in alike.values()
        ]
        if phrases:
            yield Paragraph(0, self._run([bold("Variables"), " ", separated(phrases, "; ")]))
            yield from self._where()

    def _where(self, also: Sequence[Named] = ()) -> Iterator[Paragraph]:
        """Weights wait for their table."""
        run: list[Piece] = []
        while True:
            waiting = [
                each
                for each in self._used
                if each not in self._defined and (each in also or each not in self._notation.weights)
            ]
            if not waiting:
                break
            self._defined |= {*waiting}
            for phrase in filter(None, map(self._meaning, waiting)):
                first, *others = self._run(["; " if run else "where ", phrase])
                run += [first, others[0]._replace(bond=0), *others[1:]]
        if run:
            yield Paragraph(1, run)

    def weights(self) -> Iterator[Block]:
        if used := [each for each in self._used if each in self._notation.weights]:
            rows = [weights.HEADER, *(weights.row(self._notation, each) for each in used)]
            yield Paragraph(0, self._run(bold("Weights")))
            yield Table([list(map(self._run, row)) for row in rows])
            arrays = [each for each in used if isinstance(each, Data) and each.axes]
            yield from self._where(arrays if self._detail.working else ())

    def _meaning(self, named: Named) -> Any:
        if isinstance(named, Index):
            twin = self._ranges.setdefault((named.axis, named.values.tobytes()), named)
            is_repeated = twin is not named and named.axis.labels
            return [symbol(named), [" ranges as ", symbol(twin), " does"] if is_repeated else [IN, named]]
        return named.meaning() if isinstance(named, Family) else isinstance(named, Data) and [named]

"""Putting the parts in order, with each symbol defined once, where it is first needed."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

from qdsl.reports.derivation import history, weights
from qdsl.reports.derivation.bits import Bits
from qdsl.reports.derivation.formulas import Add, Data, Family, Index, Named, Node, Ref, Rest, add, references
from qdsl.reports.derivation.lines import Line, bold, named_pass
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.page import Block, Paragraph, Table
from qdsl.reports.derivation.parts import Part, parts_of
from qdsl.reports.derivation.printing import EQUALS, IN, Piece, Printer, joined, separated, symbol
from qdsl.reports.derivation.quantized import on_chains, rounded_energy
from qdsl.reports.derivation.terms import Terms
from qdsl.tables import counted
from qdsl.targets.qubo.compiled import Compiled

_MAX_MULTIPLIED = 6  # bits of a model whose every coefficient is shown


class Detail(NamedTuple):
    """The most parts, terms of a sum and entries of a table to show, and whether to show the working."""

    parts: int
    terms: int
    entries: int
    working: bool = True


class Section(NamedTuple):
    heading: Line | None
    lines: Sequence[Line]


class Document:
    """Nothing is worked out for a part until it is shown."""

    def __init__(self, compiled: Compiled, wanted: int | None) -> None:
        if wanted is not None and wanted >= len(compiled.unquantized.program.labels.names):
            wanted = None  # a part that quantize added is only in the rounded coefficients
        self.compiled, self.notation, self._wanted = compiled, Notation(compiled, wanted is None), wanted
        self.terms, self.bits = Terms(self.notation), Bits(self.notation)
        self.parts = parts_of(self.terms, wanted)
        self._sharing = [each for each in self.parts if each.share]
        sole = self._sharing[0].share if len(self._sharing) == 1 else None
        self._total = sole or Family(partial(self.notation.names.fresh, "H"))
        self.expanded = cache(lambda part, spin: self.bits.substituted(part.energy, spin))
        self._rounded = Family(lambda: self.notation.names.primed(self._total.name))

    def energy(self, spin: bool) -> Node:
        """The last formula in bits or in spins, with no part left out."""
        if self.compiled.quantization:
            return self._quantized[spin]
        return self._substituted(self._sharing, spin)

    def _substituted(self, parts: Sequence[Part], spin: bool) -> Node:
        return add(*(self.expanded(each, spin) for each in parts), *self._others(parts))

    def _others(self, shown: Sequence[Part]) -> list[Node]:
        count = len(self._sharing) - len(shown)
        return [Rest(count, float)] * bool(count)

    @cached_property
    def _multiplied_out(self) -> list[Node]:
        return [self.bits.multiplied_out(spin) for spin in (False, True)]

    @cached_property
    def _quantized(self) -> list[Node]:
        notation = self.notation
        return [
            rounded_energy(self.compiled, notation.names, notation.indexer, spin) for spin in (False, True)
        ]

    def column(self, family: Family, place: tuple[int, ...]) -> int:
        """Of a bit or a spin in the last formulas."""
        return place[0] if self.compiled.quantization else self.notation.column(family.id_at(place))

    def blocks(self, detail: Detail) -> list[Block]:
        parts, writer = self.parts[: detail.parts], Writer(self.notation, detail)
        sections = [*self._history(detail), *(Section(each.heading, each.lines) for each in parts)]
        if rest := self.parts[detail.parts :]:
            example = f"derivation({self.notation.title(rest[0].label)!r})"
            sections.append(
                Section(Line([f"... and {counted(len(rest), 'more part')}, such as {example}"]), [])
            )
        sections += self._ending([each for each in parts if each.share])
        return [*writer.written(sections), *writer.weights(), *writer.written([self._verdict])]

    def _history(self, detail: Detail) -> Iterator[Section]:
        if self._wanted is None:
            lines = list(history.reductions(self.notation))
            changes = list(itertools.islice(history.substitutions(self.notation), detail.terms + 1))
        else:
            used = {ref.array for ref in references(self.parts[0].energy)}
            lines, changes = (
                [],
                [each for each in history.substitutions(self.notation) if used & {*each.defines}],
            )
        lines += [*changes[: detail.terms], *[Line(["and so on"])] * (len(changes) > detail.terms)]
        if lines:
            yield Section(Line([bold("Reductions")]), lines)

    def _ending(self, parts: list[Part]) -> Iterator[Section]:
        notation, total = self.notation, Ref(self._total)
        if self._wanted is not None and not parts:
            return
        if len(self._sharing) != 1:
            shares = add(*(Ref(each.share) for each in parts if each.share), *self._others(parts))
            yield Section(Line([bold("The energy"), " ", total, EQUALS, shares], (self._total,)), [])
        arrays = dict.fromkeys(ref.array for each in parts for ref in references(each.energy))
        numbers = dict.fromkeys(each.bits_of or each for each in arrays if isinstance(each, Family))
        if notation.layout.size and numbers:
            yield from self._expansions(parts, numbers)
        if (rounded := self.compiled.quantization) and self._wanted is None:
            how = [
                ": ",
                rounded.scale,
                " times ",
                total,
                f", with its coefficients rounded to {rounded.bits} bits",
            ]
            lines = [Line([Ref(self._rounded), EQUALS, each]) for each in self._quantized]
            if placement := self.compiled.placement:
                lines.insert(0, Line(on_chains(placement)))
            yield Section(Line([bold("quantize"), how], (self._rounded,)), lines)

    def _expansions(self, parts: list[Part], numbers: Iterable[Family]) -> Iterator[Section]:
        notation = self.notation
        encodings = [line for each in numbers for line in self.bits.encoding(each)]
        note = [
            ": each bit",
            joined([Piece("", r"\;"), symbol(notation.bit)])._replace(text=""),
            " is 0 or 1, and bears its number's name",
        ] * bool(encodings)
        heading = Line([bold("binary_expansion" if encodings else "In bits"), note], (notation.bit,))
        yield Section(heading, [*encodings, *self._final(parts, False)])
        half: Any = [Piece("(", "("), symbol(notation.spin), Piece(" + 1)/2", "+1)/2")]
        note = [
            ": each bit is ",
            half,
            ", with its spin ",
            symbol(notation.spin),
            Piece(" = +-1", r" = \pm 1"),
        ]
        is_own = (notation.spin_ids == notation.layout.owner).all()
        heading = Line([bold("In spins")] if is_own else [bold("spin_substitution"), note], (notation.spin,))
        yield Section(heading, list(self._final(parts, True)))

    def _final(self, parts: list[Part], spin: bool) -> Iterator[Line]:
        compiled, formula = self.compiled, self._substituted(parts, spin)
        yield Line([Ref(self._total), EQUALS, formula])
        is_small = compiled.layout.size <= _MAX_MULTIPLIED and compiled.is_bound and not compiled.quantization
        is_whole = self._wanted is None and len(parts) == len(self._sharing)
        if is_small and is_whole and _terms_of(self._multiplied_out[spin]) != _terms_of(formula):
            yield Line([Ref(self._total), EQUALS, self._multiplied_out[spin]], is_working=True)

    @cached_property
    def _verdict(self) -> Section:
        headline = repr(self.compiled.guarantee).partition("\n")[0]
        return Section(Line([bold("Guarantee"), f" {headline}"]) if self._wanted is None else None, [])


def _terms_of(node: Node) -> set[Node]:
    return set(node.terms) if isinstance(node, Add) else {node}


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

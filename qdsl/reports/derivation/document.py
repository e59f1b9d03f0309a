"""The sections of a derivation: the reductions, the parts, and then the whole H."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import Any

from qdsl.reports.derivation import history
from qdsl.reports.derivation.bits import Bits
from qdsl.reports.derivation.formulas import Add, Family, Node, Ref, Rest, add, references
from qdsl.reports.derivation.lines import Line, bold
from qdsl.reports.derivation.notation import Notation
from qdsl.reports.derivation.page import Block
from qdsl.reports.derivation.parts import Part, parts_of
from qdsl.reports.derivation.printing import EQUALS, Piece, joined, symbol
from qdsl.reports.derivation.quantized import on_chains, rounded_energy
from qdsl.reports.derivation.terms import Terms
from qdsl.reports.derivation.writer import Detail, Section, Writer
from qdsl.tables import counted
from qdsl.targets.qubo.compiled import Compiled

_MAX_MULTIPLIED = 6  # bits of a model whose every coefficient is shown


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
        sections += self._ending([each for each in parts if each.share], detail)
        return [*writer.written(sections), *writer.weights(), *writer.written([self._verdict])]

    def _history(self, detail: Detail) -> Iterator[Section]:
        if self._wanted is None:
            lines = list(history.reductions(self.notation))
            changes: Iterable[Line] = itertools.chain(
                history.substitutions(self.notation), history.narrowings(self.notation)
            )
        else:
            used = {ref.array for ref in references(self.parts[0].energy)}
            lines = []
            changes = [each for each in history.substitutions(self.notation) if used & {*each.defines}]
        if lines := lines + _first(detail.terms, changes):
            yield Section(Line([bold("Reductions")]), lines)

    def _ending(self, parts: list[Part], detail: Detail) -> Iterator[Section]:
        notation, total = self.notation, Ref(self._total)
        if self._wanted is not None and not parts:
            return
        if len(self._sharing) != 1:
            shares = add(*(Ref(each.share) for each in parts if each.share), *self._others(parts))
            yield Section(Line([bold("The energy"), " ", total, EQUALS, shares], (self._total,)), [])
        arrays = dict.fromkeys(ref.array for each in parts for ref in references(each.energy))
        numbers = dict.fromkeys(each.bits_of or each for each in arrays if isinstance(each, Family))
        if notation.layout.size and numbers:
            yield from self._expansions(parts, numbers, detail)
        if (rounded := self.compiled.quantization) and self._wanted is None:
            how = [
                ": ",
                rounded.scale,
                " times ",
                total,
                f", its coefficients rounded to {rounded.bits} bits",
            ]
            lines = [Line([Ref(self._rounded), EQUALS, each]) for each in self._quantized]
            if placement := self.compiled.placement:
                lines.insert(0, Line(on_chains(placement)))
            yield Section(Line([bold("quantize"), how], (self._rounded,)), lines)

    def _expansions(self, parts: list[Part], numbers: Iterable[Family], detail: Detail) -> Iterator[Section]:
        notation = self.notation
        encodings = _first(detail.terms, (line for each in numbers for line in self.bits.encoding(each)))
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


def _first(count: int, lines: Iterable[Line]) -> list[Line]:
    found = list(itertools.islice(lines, count + 1))
    return [*found[:count], *[Line(["and so on"])] * (len(found) > count)]


def _terms_of(node: Node) -> set[Node]:
    return set(node.terms) if isinstance(node, Add) else {node}

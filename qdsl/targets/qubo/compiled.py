"""A lowered program with its placeholders and weights settled: everything behind a ``Model``."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qdsl.analysis.facts import Analysis
from qdsl.errors import QdslError, term_limit, too_large, warn
from qdsl.extraction.clauses import without_needless_indicators
from qdsl.extraction.tabulate import tabulate
from qdsl.ir.arrays import Array, first_true, row_lengths
from qdsl.ir.intervals import Interval
from qdsl.ir.problem import Problem
from qdsl.ir.program import NO_MULTIPLIERS, Block, Multipliers, Program
from qdsl.ir.records import cached_property, record
from qdsl.ir.rows import Rows
from qdsl.lowerings.pipeline import lower, serves_any_values, still_serves
from qdsl.reductions.centring import centre
from qdsl.reductions.fixing import Binding, fix
from qdsl.reductions.settling import waiting
from qdsl.targets.qubo.assembly import Parts, estimate_terms
from qdsl.targets.qubo.binary_expansion import Expansion
from qdsl.targets.qubo.chains import ChainedLayout, Placement
from qdsl.targets.qubo.coefficient_map import CoefficientMap, coefficient_map
from qdsl.targets.qubo.coefficients import Coefficients, Provenance
from qdsl.targets.qubo.completion import complete
from qdsl.targets.qubo.layout import Layout
from qdsl.targets.qubo.quantization import Quantization
from qdsl.targets.qubo.spin_substitution import substitute_spins
from qdsl.targets.qubo.tightened import Tightening, undercut
from qdsl.targets.qubo.tuned import Tuning
from qdsl.weights.derive import Weights, derive_weights
from qdsl.weights.given import Given, given_weights
from qdsl.weights.guarantee import Guarantee, assess
from qdsl.weights.rounding import energy_rounding, resolution
from qdsl.weights.swamping import is_clear, swamping

_MAX_COUNTED = 5_000_000  # an estimate over max_terms but under this is checked by counting


@record
class Compiled:
    """``overrides`` are flat weights by label, and ``factor`` multiplies those that nobody gave.

    ``problem`` is over the variables as they were declared, with placeholders bound. The program's own
    differs from it if it is ill-conditioned. After ``tighten`` it is the reduced problem, and solutions are
    decoded and judged by ``written``.
    """

    layout: Layout
    stated: Problem | Binding
    max_terms: int
    overrides: Mapping[str, Array]
    held: Array  # the variables that the user fixed
    quantization: Quantization | None = None
    tightening: Tightening | None = None
    factor: float = 1.0
    tuning: Tuning | None = None

    @staticmethod
    def of(
        problem: Problem,
        max_terms: int,
        overrides: Mapping[str, Array],
        held: Array,
        multipliers: Multipliers = NO_MULTIPLIERS,
        rounded: bool = False,
        factor: float = 1.0,
    ) -> Compiled:
        with term_limit(max_terms):
            program = lower(problem, multipliers, rounded)
            kept = problem if Analysis(problem).ill_conditioned else program.problem
            compiled = Compiled(Layout.of(program), kept, max_terms, overrides, held, factor=factor)
            terms = float(math.comb(compiled.layout.size, 2))  # all pairs of bits, which usually fit
            if terms > max_terms:
                terms = estimate_terms(program, row_lengths(compiled.layout.expansion.matrix))
            if max_terms < terms <= _MAX_COUNTED and not len(compiled.problem.unbound):
                terms = compiled.coefficients(spin=False).upper.nnz
            if terms > max_terms:
                raise too_large(terms, "the QUBO")
            return compiled.checked()

    def _title(self, slot: int) -> str:
        return self.program.labels.titles.shown(self.program.origins[self.program.slots.origin[slot]].label)

    def checked(self) -> Compiled:
        if self._given and is_clear(self.program, self._given, self.known):
            return self
        if self.is_bound and (slot := first_true(~np.isfinite(self.weights.value))) is not None:
            raise QdslError(f"the weight of {self._title(slot)!r} overflows float64: rescale the data")
        if self._swamped:
            label = self._title(self._swamped[0])
            warn(
                f"float64 cannot hold both the finest differences in H and the terms of {label!r}, "
                f"whose weight is {self.weights.value[self._swamped[0]]:.3g}: lower the weight, or use a "
                "coarser grid"
            )
        return self

    @property
    def problem(self) -> Problem:
        return self.stated.problem if isinstance(self.stated, Binding) else self.stated

    @property
    def is_bound(self) -> bool:
        """Whether every placeholder has a value."""
        return isinstance(self.stated, Binding) or not len(self.stated.unbound)

    @property
    def program(self) -> Program:
        return self.layout.program

    @property
    def written(self) -> Compiled:
        """The model from before ``tighten``, or this one."""
        return self.tightening.source if self.tightening else self

    @cached_property
    def centred(self) -> Problem:
        """The program's problem with placeholders bound, which solutions are judged by."""
        source, symbols = self.program.problem, self.problem.symbols
        if self.problem is source or not Analysis(self.problem).ill_conditioned:
            return self.problem
        bound = np.flatnonzero(source.symbols.is_open & ~symbols.is_open)
        return fix(source, bound, symbols.lower[bound], Problem.simplified).problem if len(bound) else source

    @cached_property
    def shift(self) -> Array:
        """What each of the program's symbols must have added to it, to give its declared value."""
        shift, declared = np.zeros(len(self.program.symbols)), self.written.problem.symbols
        ids = self.layout.variables
        first = self.tightening.map.offset[ids] if self.tightening else 0 * ids
        shift[ids] = declared.value_at(ids, first[:, None])[:, 0] - self.program.symbols.lower[ids]
        return shift

    @cached_property
    def weights(self) -> Weights:
        if self.quantization:
            before, value = self.unquantized.weights, self.quantization.weights
            strength = Interval.point(value * self.program.slots.factor.at(self.known))
            return replace(
                before, value=value, strength=strength, given=before.given & (value == before.value)
            )
        with term_limit(self.max_terms):
            proof = self.tightening.proof if self.tightening else None
            chosen = self.tuning.weights if self.tuning else None
            return derive_weights(self.program, self.centred, self.overrides, proof, chosen, self.factor)

    @cached_property
    def _given(self) -> Given | None:
        if self.quantization or not self.is_bound:
            return None
        return given_weights(self.program, self.overrides, self.known)

    @property
    def strength(self) -> Array:
        """Each slot's weight times its factor. If the user gave them all, nothing is proven for it."""
        return self._given.strength if self._given else self.weights.strength.upper

    @cached_property
    def _swamped(self) -> tuple[int, float] | None:
        return swamping(self.program, self.centred, self.weights)

    @cached_property
    def guarantee(self) -> Guarantee:
        if self.quantization:
            return self.quantization.guarantee
        with term_limit(self.max_terms):
            rounding = energy_rounding(self.program, self.centred, self.weights) + centre(self.problem).error
        rounding += self.tightening.error if self.tightening else 0.0
        # A reduction may have rounded the finest differences away, so the source is asked too.
        matters = rounding > 0 and rounding >= min(map(resolution, {self.problem, self.written.problem}))
        program, weights, step = self.program, self.weights, "tuned" if self.tuning else "tightened"
        promises = self.tightening.promises(program, weights, step) if self.tightening else []
        depth = undercut(program, weights) or 0.0
        return assess(program, self.centred, weights, self._swamped, rounding, matters, promises, depth)

    @property
    def scale(self) -> float:
        return self.quantization.scale if self.quantization else 1.0

    @property
    def placement(self) -> Placement | None:
        """Its chains, if it was quantised for a graph. They are the last of its labels."""
        return self.quantization.placement if self.quantization else None

    @cached_property
    def unquantized(self) -> Compiled:
        return replace(self, layout=self.layout.unchained, quantization=None) if self.quantization else self

    def quantized(self, quantization: Quantization) -> Compiled:
        layout, placement = self.layout.unchained, quantization.placement
        layout = ChainedLayout.over(layout, placement) if placement else layout
        return replace(self, layout=layout, quantization=replace(quantization, size=layout.size))

    def reweighted(self, overrides: Mapping[str, Array], factor: float = 1.0) -> Compiled:
        if self.quantization:
            raise QdslError(
                "a quantised model's weights were derived for its rounded coefficients: "
                "call reweight on the model from before quantize"
            )
        if not 0 < (total := self.factor * factor) < np.inf:
            raise QdslError(f"the factors {self.factor:g} and {factor:g} together are beyond float64")
        return replace(self, overrides={**self.overrides, **overrides}, factor=total).checked()

    @property
    def untuned(self) -> Compiled:
        """With the weights as they were derived. Multipliers stay."""
        return replace(self, factor=1.0, tuning=None) if self.tuning or self.factor != 1 else self

    @property
    def is_fitted(self) -> bool:
        """Whether ``tune`` gave up the proof for these weights, so that proven ones would undo its work."""
        return bool(self.tuning and self.tuning.chosen > 1 and not self.guarantee.proven)

    @property
    def to_quantize(self) -> Compiled:
        return self if self.is_fitted else self.untuned

    @property
    def finished_by(self) -> str:
        """The step after which H can no longer change, if there was one."""
        return "tune" if self.tuning else "tighten" if self.tightening else ""

    def with_given(self, given: Array, weight: Rows) -> Compiled:
        """The same bits, weighted as if the user had given ``weight`` to these slots and to no others."""
        program = replace(self.program, slots=replace(self.program.slots, given=given, weight=weight))
        return replace(self, layout=replace(self.layout, program=program))

    def pinned(self, chosen: Array, values: Array | float) -> Compiled:
        slots = self.program.slots
        weight = slots.weight.only(~chosen[slots.weight.row]) + np.where(chosen, values, 0.0)
        return self.with_given(slots.given | chosen, weight)

    def fixed(self, ids: Array, values: Array) -> Compiled:
        """With variables or placeholders held. The bits stay the same wherever the lowering still stands."""
        if self.quantization:
            raise QdslError(
                "fixing a value would move a quantised model's fields out of range: "
                "call fix or bind before quantize"
            )
        if step := self.finished_by:
            raise QdslError(
                f"{step} drew its conclusions for the model as it stood: call fix or bind before {step}"
            )
        if serves_any_values(self.program, self.problem, ids):
            return replace(self, stated=Binding(self.problem, ids, values)).checked()
        problem = fix(self.problem, ids, values).problem
        followed = np.flatnonzero(self.problem.symbols.is_open & ~problem.symbols.is_open)
        if still_serves(self.program, self.problem, problem, np.union1d(ids, followed)):
            return replace(self, stated=problem).checked()
        problem = tabulate(problem, self.program.problem)
        if waiting(self.problem).any():
            problem = without_needless_indicators(problem)
        held = np.union1d(self.held, ids)
        return Compiled.of(problem, self.max_terms, self.overrides, held, factor=self.factor)

    def at_typical_values(self) -> Compiled:
        """With unbound placeholders at values that cancel nothing, to count terms by."""
        symbols, ids = self.problem.symbols, self.problem.unbound
        if not len(ids):
            return self
        lower, upper = symbols.lower[ids], symbols.upper[ids]
        # It may be a weight, so it is positive where it can be.
        lower = np.maximum(lower, np.where(upper > 0, 0.0, upper - 1))
        upper = np.where(np.isfinite(upper), upper, lower + 1)
        share = 0.5 + np.random.default_rng(0).random(len(ids)) / 3
        return replace(self, stated=fix(self.problem, ids, lower + share * (upper - lower)).problem)

    def require_bound(self) -> None:
        if not self.is_bound:
            names = [each.name for each in self.problem.catalog.declarations_of(self.problem.awaited)]
            raise QdslError(f"the placeholders {names!r:.200} have no value: pass them to bind()")

    @cached_property
    def known(self) -> Array:
        """The value of each fixed variable and bound placeholder."""
        values = np.zeros(len(self.program.symbols))
        stated = self.stated
        symbols = stated.unbound.symbols if isinstance(stated, Binding) else stated.symbols
        np.copyto(values[: len(symbols)], symbols.lower, where=symbols.is_fixed)
        if isinstance(stated, Binding):
            values[stated.ids] = stated.values
        return values

    @cached_property
    def parts(self) -> Parts:
        self.require_bound()
        strength, is_open = self.strength, self.program.symbols.is_open

        def settled(block: Block) -> Block:
            rows = block.rows.folded(is_open, self.known) if np.count_nonzero(is_open) else block.rows
            return Block(rows, block.squared, block.gain * strength[block.slot], block.slot, block.origin)

        pairwise = [
            replace(each, scale=each.scale * each.factor.at(self.known)[0])
            for each in self.program.problem.pairwise
        ]
        return Parts(list(map(settled, self.program.blocks)), pairwise)

    @property
    def energy(self) -> Parts | Quantization:
        return self.quantization or self.parts

    def expansion(self, spin: bool) -> Expansion:
        return substitute_spins(self.layout.expansion) if spin else self.layout.expansion

    def coefficient_map(self, spin: bool) -> CoefficientMap | None:
        """For a model that was bound, reweighted or tuned, since it is likely one of many with these bits.

        That it does not depend on what was exported before keeps every last digit repeatable.
        """
        is_variant = self.overrides or self.tuning or self.factor != 1 or len(self.program.problem.unbound)
        if self.quantization or not is_variant:
            return None
        self.require_bound()
        return coefficient_map(self.program, self.layout.expansion, spin, bool(self.tuning), self.max_terms)

    def coefficients(self, spin: bool) -> Coefficients:
        """Fresh arrays, which the caller may keep or change."""
        if mapped := self.coefficient_map(spin):
            return mapped.coefficients(self.program, self.strength, self.known)
        with term_limit(self.max_terms):
            return self.energy.assemble(self.expansion(spin))

    def provenance(self, spin: bool) -> Provenance:
        with term_limit(self.max_terms):
            return self.energy.by_origin(self.expansion(spin), self.program.labels.of_origin)

    def energies(self, bits: Array) -> Array:
        return self.energy.energies(self.layout.expansion, bits)

    def decode(self, bits: Array) -> tuple[Array, Array]:
        """The grid index of each written variable, a column per sample, and whether its pattern is valid."""
        index, valid = self.layout.decode(bits)
        if not self.tightening:
            return index, valid
        written = self.written.layout.variables
        widened = np.ones((len(written), len(bits)), dtype=bool)
        widened[np.searchsorted(written, self.layout.variables)] = valid
        return self.tightening.back(self.layout, index), widened

    def encode(self, index: Array, nearest: bool = False) -> Array:
        """The other way. An assignment that ``tighten`` removed is an error, or goes to the ``nearest``."""
        if not self.tightening:
            return self.complete(index)
        if not nearest:
            self.tightening.require_kept(self.layout, index)
        return self.complete(self.tightening.forward(self.layout, index))

    def complete(self, index: Array) -> Array:
        """All the bits, a row per sample, from a row of grid indices for each of the layout's variables."""
        self.require_bound()
        return complete(self.layout, self.known, self.weights.value, index)

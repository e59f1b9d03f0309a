"""A lowered program with its placeholders and weights settled: everything behind a ``Model``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qdsl.errors import QdslError, term_limit, too_large, warn
from qdsl.ir.arrays import Array, is_whole
from qdsl.ir.curves import Square
from qdsl.ir.problem import Problem
from qdsl.ir.program import Block, Program
from qdsl.ir.symbols import Role
from qdsl.passes.binary_expansion import Expansion
from qdsl.passes.centring import added_up, centre, is_bracket, is_delicate, with_fractions
from qdsl.passes.pipeline import lower
from qdsl.passes.screening import screen
from qdsl.passes.spin_substitution import substitute_spins
from qdsl.passes.tabulate import tabulate
from qdsl.qubo.assembly import Coefficients, Parts, Provenance, estimate_terms
from qdsl.qubo.completion import complete
from qdsl.qubo.layout import Layout
from qdsl.weights.derive import Weights, derive_weights
from qdsl.weights.guarantee import Guarantee, assess
from qdsl.weights.rounding import energy_rounding, resolution
from qdsl.weights.swamping import swamping

_MAX_COUNTED = 5_000_000  # an estimate over max_terms but under this is checked by counting


@dataclass(frozen=True, eq=False)
class Compiled:
    """``overrides`` are flat weights by label.

    ``problem`` is over the variables as they were declared, with placeholders bound. The program's own
    differs from it if it is delicate.
    """

    layout: Layout
    problem: Problem
    max_terms: int
    overrides: Mapping[str, Array]
    held: Array  # the variables that the user fixed

    @staticmethod
    def of(problem: Problem, max_terms: int, overrides: Mapping[str, Array], held: Array) -> Compiled:
        with term_limit(max_terms):
            program = lower(problem)
            kept = problem if is_delicate(problem) else program.problem
            compiled = Compiled(Layout(program), kept, max_terms, overrides, held)
            terms = estimate_terms(program, np.diff(compiled.layout.expansion.matrix.indptr))
            if max_terms < terms <= _MAX_COUNTED and not len(compiled.problem.unbound):
                terms = compiled.coefficients(spin=False).upper.nnz
            if terms > max_terms:
                raise too_large(terms, "the QUBO")
            return compiled.checked()

    def checked(self) -> Compiled:
        if not len(self.problem.unbound):
            for slot in np.flatnonzero(~np.isfinite(self.weights.value))[:1]:
                label = self.program.origins[self.program.slots.origin[slot]].label
                raise QdslError(f"the weight of {label!r} overflows float64: rescale the data")
        if self._swamped:
            label = self.program.origins[self.program.slots.origin[self._swamped[0]]].label
            warn(
                f"float64 cannot hold both the finest differences in H and the terms of {label!r}, "
                f"whose weight is {self.weights.value[self._swamped[0]]:.3g}: lower the weight, or use a "
                "coarser grid"
            )
        return self

    @property
    def program(self) -> Program:
        return self.layout.program

    @cached_property
    def centred(self) -> Problem:
        """The program's problem with placeholders bound, which solutions are judged by."""
        source, symbols = self.program.problem, self.problem.symbols
        if self.problem is source or not is_delicate(self.problem):
            return self.problem
        bound = np.flatnonzero(source.symbols.is_open & ~symbols.is_open)
        return source.fixed(bound, symbols.lower[bound]) if len(bound) else source

    @cached_property
    def shift(self) -> Array:
        """What each of the program's symbols must have added to it, to give its declared value."""
        shift, declared = np.zeros(len(self.program.symbols)), self.problem.symbols
        ids = np.flatnonzero(declared.is_number)
        shift[ids] = declared.lower[ids] - self.program.symbols.lower[ids]
        return shift

    @cached_property
    def weights(self) -> Weights:
        with term_limit(self.max_terms):
            return derive_weights(self.program, self.centred, self.overrides)

    @cached_property
    def _swamped(self) -> tuple[int, float] | None:
        return swamping(self.program, self.centred, self.weights)

    @cached_property
    def guarantee(self) -> Guarantee:
        with term_limit(self.max_terms):
            rounding = energy_rounding(self.program, self.centred, self.weights) + centre(self.problem).doubt
        matters = rounding > 0 and rounding >= resolution(self.problem)
        return assess(self.program, self.centred, self.weights, self._swamped, rounding, matters)

    def reweighted(self, overrides: Mapping[str, Array]) -> Compiled:
        return replace(self, overrides={**self.overrides, **overrides}).checked()

    def fixed(self, ids: Array, values: Array) -> Compiled:
        """With variables or placeholders held. The bits stay the same wherever the lowering still stands."""
        problem = self._holding(ids, values)
        if self._stands(problem, ids, values):
            return replace(self, problem=problem).checked()
        problem = tabulate(problem, self.program.problem)
        return Compiled.of(problem, self.max_terms, self.overrides, np.union1d(self.held, ids))

    def _holding(self, ids: Array, values: Array) -> Problem:
        held = self.problem.held(ids, values)
        if is_delicate(held):
            return held.covering(held.conditions.rows)
        held = with_fractions(held)
        return added_up(held).covering(held.conditions.rows)

    def _stands(self, problem: Problem, ids: Array, values: Array) -> bool:
        """Whether this lowering also serves ``problem``, which is this one with ``ids`` held at values."""
        source = self.program.problem
        if (source.symbols.role[ids] != Role.PLACEHOLDER).any():
            return False
        if is_delicate(self.problem) and not is_delicate(problem):
            return False
        # A large value must cancel against the variables' offsets before anything is multiplied by it.
        brackets = [node.args[0] for node in self.problem.nodes if is_bracket(node)]
        if brackets and self.problem.beneath(*brackets)[ids].any():
            return False
        args = [arg for node in source.nodes if not isinstance(node.curve, Square) for arg in node.args]
        inside = source.beneath(source.conditions.rows, *args)[ids]
        if not inside.any():
            return True
        # Grids were found on the assumption that a placeholder inside an atom or a condition is whole.
        if self.program.provisional or not is_whole(values[inside]).all():
            return False
        centred = centre(problem)
        screen(centred.problem, centred.blurred)
        # A huge value widens a condition's tolerance, perhaps past a step of its grid.
        tolerance, least = centred.problem.conditions.tolerance, self.program.enforcement.least
        widened = (tolerance > source.conditions.tolerance) & (least > 0) & (4 * tolerance**2 >= least)
        return not (widened | centred.blurred).any()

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
        return replace(self, problem=self._holding(ids, lower + share * (upper - lower)))

    def require_bound(self) -> None:
        if len(self.problem.unbound):
            catalog = self.problem.catalog
            names = [
                catalog.declarations[owner].name for owner in np.unique(catalog.owner(self.problem.unbound))
            ]
            raise QdslError(f"the placeholders {names!r:.200} have no value: pass them to bind()")

    @cached_property
    def known(self) -> Array:
        """The value of each fixed variable and bound placeholder."""
        values = np.zeros(len(self.program.symbols))
        symbols = self.problem.symbols
        values[: len(symbols)] = np.where(symbols.is_fixed, symbols.lower, 0.0)
        return values

    @cached_property
    def parts(self) -> Parts:
        self.require_bound()
        strength, is_open = self.weights.strength.upper, self.program.symbols.is_open
        known = self.known[:, None]

        def settled(block: Block) -> Block:
            rows = block.rows.folded(is_open, self.known) if is_open.any() else block.rows
            return replace(block, rows=rows, gain=block.gain * strength[block.slot])

        pairwise = [
            replace(each, scale=each.scale * each.factor.evaluate(known)[0, 0])
            for each in self.program.problem.pairwise
        ]
        return Parts(list(map(settled, self.program.blocks)), pairwise)

    def expansion(self, spin: bool) -> Expansion:
        return substitute_spins(self.layout.expansion) if spin else self.layout.expansion

    def coefficients(self, spin: bool) -> Coefficients:
        """Fresh arrays, which the caller may keep or change."""
        with term_limit(self.max_terms):
            return self.parts.assemble(self.expansion(spin))

    def provenance(self, spin: bool) -> Provenance:
        with term_limit(self.max_terms):
            return self.parts.by_origin(self.expansion(spin), self.program.labels.of_origin)

    def energies(self, bits: Array) -> Array:
        expansion = self.layout.expansion
        return self.parts.energies(expansion.matrix @ bits.T.astype(float) + expansion.constant[:, None])

    def complete(self, index: Array) -> Array:
        """All the bits, a row per sample, from a row of grid indices per variable."""
        self.require_bound()
        return complete(self.layout, self.known, self.weights.value, index)

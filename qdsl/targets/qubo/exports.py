"""The coefficients as a dimod model, as dictionaries, or as Pauli terms."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import dimod
import numpy as np

from qdsl.ir.arrays import Array, row_of
from qdsl.targets.base import Target
from qdsl.targets.qubo.bqm import as_bqm
from qdsl.targets.qubo.coefficient_map import CoefficientMap
from qdsl.targets.qubo.coefficients import lookup
from qdsl.targets.qubo.compiled import Compiled
from qdsl.typing import Ising

_MIN_REUSED, _MAX_CHANGING = 100_000, 0.05  # terms that stay, and the share that a new weight changes


@dataclass(frozen=True)
class Bqm(Target[dimod.BQM]):
    spin: bool = False
    index_label: bool = False

    def _write(self, compiled: Compiled) -> dimod.BQM:
        labels = None if self.index_label else compiled.layout.labels
        mapped = compiled.coefficient_map(self.spin)
        if not mapped or mapped.steady.upper.nnz < max(_MIN_REUSED, mapped.pattern.nnz / _MAX_CHANGING):
            return as_bqm(compiled.coefficients(self.spin), self.spin, labels)
        if self.index_label not in (templates := _TEMPLATES.setdefault(mapped, {})):
            templates[self.index_label] = None  # a template pays only if there is a second export
            return as_bqm(compiled.coefficients(self.spin), self.spin, labels)
        template = templates[self.index_label] = templates[self.index_label] or _Template(
            mapped, self.spin, labels
        )
        return template.filled(*mapped.changing(compiled.program, compiled.strength, compiled.known))


@dataclass(frozen=True)
class Dicts(Target[Ising]):
    """Linear terms, couplings and the offset."""

    spin: bool = False
    index_label: bool = False

    def _write(self, compiled: Compiled) -> Ising:
        linear, upper, offset = compiled.coefficients(self.spin)
        labels = list(range(len(linear))) if self.index_label else compiled.layout.labels
        rows, columns = (map(labels.__getitem__, axis.tolist()) for axis in (row_of(upper), upper.indices))
        couplings = dict(zip(zip(rows, columns, strict=True), upper.data.tolist(), strict=True))
        return dict(zip(labels, linear.tolist(), strict=True)), couplings, offset


class Pauli(Target[list[tuple[str, list[int], float]]]):
    """Z is +1 on a bit that is 0, so it is minus the spin."""

    def _write(self, compiled: Compiled) -> list[tuple[str, list[int], float]]:
        fields, couplings, offset = Dicts(spin=True, index_label=True).write(compiled)
        terms: list[tuple[str, list[Any], float]] = [("", [], offset)]
        terms += [("Z", [qubit], -field) for qubit, field in fields.items()]
        terms += [("ZZ", list(pair), coupling) for pair, coupling in couplings.items()]
        return [term for term in terms if term[2]]


class _Template:
    """The steady terms of a map, with room for the others. Copying a BQM is far quicker than building one."""

    def __init__(self, mapped: CoefficientMap, spin: bool, labels: Sequence[Hashable] | None) -> None:
        pairs = row_of(mapped.pattern), mapped.pattern.indices
        self.ends = [[end if labels is None else labels[end] for end in side.tolist()] for side in pairs]
        self.steady = lookup(mapped.steady.upper, *pairs)
        built = as_bqm(mapped.steady, spin, labels)
        built.add_quadratic_from(zip(*self.ends, [0.0] * len(self.steady), strict=True))
        # Later copies then reuse the original's memory. Fresh pages would take longer than the copying.
        self.bqm = built.copy()

    def filled(self, linear: Array, couplings: Array, offset: float) -> dimod.BQM:
        bqm, (u, v) = self.bqm.copy(), self.ends
        bqm.add_quadratic_from(zip(u, v, couplings.tolist(), strict=True))
        bqm.remove_interactions_from((u[at], v[at]) for at in np.flatnonzero(self.steady + couplings == 0))
        bqm.add_linear_from(zip(bqm.variables, linear.tolist(), strict=True))
        bqm.offset += offset
        return bqm


_TEMPLATES: WeakKeyDictionary[CoefficientMap, dict[bool, _Template | None]] = WeakKeyDictionary()

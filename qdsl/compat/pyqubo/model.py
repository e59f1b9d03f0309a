"""A compiled model, with PyQUBO's methods and return types."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import dimod
import numpy as np

from qdsl.compat.pyqubo.decoding import DecodedSample, Samples, fed_value, spin_named
from qdsl.compat.pyqubo.errors import WrongType
from qdsl.compat.pyqubo.notes import Part
from qdsl.compat.pyqubo.products import with_product_labels, with_strength
from qdsl.errors import QdslError
from qdsl.ir.arrays import Array
from qdsl.ir.declaration import Declaration
from qdsl.language.expression import Expr
from qdsl.language.values import evaluate
from qdsl.results.samples import placeholder_values
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.exports import Bqm, Dicts
from qdsl.typing import Feed, Ising, Qubo, Vartype


class Model:
    """What ``compile()`` gives. ``feed_dict`` holds the placeholders' values, and dictionaries omit zeros.

    >>> from qdsl.compat.pyqubo import Binary
    >>> model = (Binary("a") * Binary("b") - Binary("a")).compile()
    >>> model.to_qubo(index_label=True), model.variables
    (({(0, 0): -1.0, (0, 1): 1.0}, 0.0), ['a', 'b'])
    """

    def __init__(self, hamiltonian: Expr, parts: list[Part], strength: Expr | None) -> None:
        self._compiled = with_product_labels(hamiltonian.compile()._compiled)
        self._parts, self._strength = parts, strength
        self._last: tuple[dict[str, Any], Compiled] | None = None

    @property
    def variables(self) -> list[Hashable]:
        """The bits' labels, in the order that ``index_label`` counts them."""
        return list(self._compiled.layout.labels)

    def _bound(self, feed_dict: Feed) -> Compiled:
        if feed_dict is not None and not hasattr(feed_dict, "items"):
            raise WrongType(f"feed_dict is a dict from labels to numbers, not {feed_dict!r:.80}")
        feed = {name: np.asarray(value).tolist() for name, value in (feed_dict or {}).items()}
        if self._last is not None and self._last[0] == feed:
            return self._last[1]
        compiled = self._compiled
        wanted = compiled.problem.catalog.declarations_of(compiled.problem.unbound)
        if wanted:
            values = {each.name: fed_value(feed, each).reshape(each.shape) for each in wanted}
            compiled = compiled.fixed(*placeholder_values(compiled.problem, values))
            if compiled.layout is not self._compiled.layout:
                compiled = with_product_labels(compiled)
        if self._strength is not None:
            known = evaluate(self._strength, lambda each: _in_strength(feed, each), lambda const: 1.0)
            compiled = with_strength(compiled, float(known[self._strength]))
        self._last = feed, compiled
        return compiled

    def to_qubo(self, index_label: bool = False, feed_dict: Feed = None) -> Qubo:
        """``(Q, offset)``."""
        linear, couplings, offset = Dicts(spin=False, index_label=index_label).write(self._bound(feed_dict))
        return {(label, label): bias for label, bias in linear.items() if bias} | couplings, offset

    def to_ising(self, index_label: bool = False, feed_dict: Feed = None) -> Ising:
        """``(h, J, offset)``."""
        linear, couplings, offset = Dicts(spin=True, index_label=index_label).write(self._bound(feed_dict))
        return {label: bias for label, bias in linear.items() if bias}, couplings, offset

    def to_bqm(self, index_label: bool = False, feed_dict: Feed = None) -> dimod.BQM:
        """A dimod model, which is always binary."""
        return Bqm(spin=False, index_label=index_label).write(self._bound(feed_dict))

    def energy(self, sample: Iterable[object], vartype: Vartype, feed_dict: Feed = None) -> float:
        """The QUBO's energy of one sample."""
        return self.decode_sample(sample, vartype, feed_dict).energy

    def decode_sample(
        self, sample: Iterable[object], vartype: Vartype, feed_dict: Feed = None
    ) -> DecodedSample:
        """From a dict by label or by index, or a list in the order of ``variables``."""
        given = sample if isinstance(sample, Mapping) else dict(enumerate(sample))
        return self._decoded(list(given), np.array([list(given.values())]), vartype, feed_dict)[0]

    def decode_sampleset(self, sampleset: dimod.SampleSet, feed_dict: Feed = None) -> list[DecodedSample]:
        """Every row, in order of the energies that the set records."""
        if not isinstance(sampleset, dimod.SampleSet):
            raise TypeError(
                f"expected a SampleSet, not {type(sampleset).__name__}: decode_sample takes one sample"
            )
        rows = sampleset.record.sample[np.argsort(sampleset.record.energy, kind="stable")]
        return self._decoded(list(sampleset.variables), rows, sampleset.vartype, feed_dict)

    def _decoded(self, labels: list[Any], rows: Array, vartype: Vartype, feed: Feed) -> list[DecodedSample]:
        feed = dict(feed or {})
        samples = Samples(self._bound(feed), self._parts, feed, labels, rows, spin_named(vartype))
        return [DecodedSample(samples, row) for row in range(len(rows))]


def _in_strength(feed: Mapping[str, Any], declaration: Declaration) -> Array:
    if declaration.kind != "Placeholder":
        raise QdslError(f"strength is a number or a placeholder, and {declaration.name!r} is a variable")
    return fed_value(feed, declaration)

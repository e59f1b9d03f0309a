"""Conditions that fail, under their labels: which elements, and how often over some samples."""

from __future__ import annotations

from typing import Any

import numpy as np

from qdsl.ir.arrays import Array
from qdsl.ir.axes import key_at
from qdsl.ir.origins import Labels
from qdsl.ir.problem import Conditions
from qdsl.lowerings.validity import encoding_label
from qdsl.results.decoded import chunks
from qdsl.targets.qubo.compiled import Compiled


def elements_by_label(labels: Labels, conditions: Conditions) -> dict[str, list[Any]]:
    """Each once, though an element of logic may have several rows."""
    owners = labels.of_origin[conditions.origin].tolist()
    elements = labels.element(conditions.origin, conditions.element).tolist()
    found: dict[str, list[Any]] = {}
    for label, element in dict.fromkeys(zip(owners, elements, strict=True)):
        found.setdefault(labels.names[label], []).append(key_at(element, labels.shapes[label]))
    return found


class Violations:
    """A tally against the model as it was written."""

    def __init__(self, written: Compiled) -> None:
        self.written, self.samples = written, 0
        self.counts = np.zeros(len(written.program.labels.names))

    def add(self, index: Array, occurrences: Array, valid: Array | None = None) -> None:
        """``index`` and ``valid`` have a row for each variable and a column for each sample."""
        problem, labels = self.written.centred, self.written.program.labels
        ids, catalog = self.written.layout.variables, problem.catalog
        self.samples += int(occurrences.sum())
        for part in chunks(len(occurrences), len(problem.symbols)):
            broken = np.zeros((len(self.counts), len(occurrences[part])), dtype=bool)
            condition, sample = np.nonzero(problem.broken(problem.values_at(ids, index[:, part])))
            broken[labels.of_origin[problem.conditions.origin[condition]], sample] = True
            self.counts += broken @ occurrences[part]
        if valid is not None:
            owners = catalog.owner(ids)
            for owner in np.unique(owners[~valid.all(axis=1)]):
                label = labels.position(encoding_label(catalog.declarations[owner].name))
                self.counts[label] += occurrences[~valid[owners == owner].all(axis=0)].sum()

    @property
    def shares(self) -> dict[str, float]:
        labels, shares = self.written.program.labels, (self.counts / max(self.samples, 1)).tolist()
        rows = zip(labels.names, labels.kinds, shares, strict=True)
        return {name: share for name, kind, share in rows if share or kind in ("constraint", "encoding")}

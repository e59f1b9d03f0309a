"""``Model.precision``: what a machine would lose, and which part of H is to blame."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from qdsl.errors import silenced
from qdsl.hardware.device import Device
from qdsl.hardware.embedding import Chains
from qdsl.hardware.machines import Machine, top
from qdsl.ir.arrays import Array
from qdsl.reports.precision.advice import Adviser
from qdsl.reports.precision.ground_states import quantizing_cost
from qdsl.reports.precision.origins import OriginLoss, scale_setter, swampings, tally
from qdsl.reports.precision.plots import magnitudes
from qdsl.reports.precision.programmed import DRAWS, SIGMAS, Programmed
from qdsl.reports.precision.verdicts import TOLERANCE, Verdicts
from qdsl.tables import clipped, html_paragraph, html_table, table
from qdsl.targets.qubo.coefficients import ends
from qdsl.targets.qubo.compiled import Compiled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN = 10
_NAMED = 3
_HEADER = ("origin", "terms", "smallest", "largest", "lost", "error", "penalty")
_NUMBERS = (1, 2, 3, 4, 5)
_VERDICTS = {True: "holds", False: "breaks", None: "unproven"}


class PrecisionReport:
    """What a machine does to a model. ``model.precision(...)`` makes one.

    >>> from qdsl import Spin
    >>> a, b = Spin("a"), Spin("b")
    >>> report = (a + 0.01 * b).compile().precision(bits=5)
    >>> report.ok, report.lost, report.lost_terms(), report.bits_needed, report.dynamic_range
    (False, 1, [('b', 'b', 0.01)], 7, 100.0)
    """

    def __init__(self, compiled: Compiled, device: Device) -> None:
        compiled.require_bound()
        self._compiled, self._names = compiled, compiled.program.labels.names
        self._titled = compiled.program.labels.titles.shown
        self._actual = Programmed.of(compiled, device)
        self._verdicts = Verdicts(compiled, self._actual)

    @property
    def machine(self) -> Machine:
        """The machine that was named or described, or that was read from the sampler."""
        return self._actual.machine

    @property
    def lost(self) -> int:
        """The non-zero coefficients that become 0, or that are smaller than an analog machine's noise."""
        return self._actual.lost

    @property
    def swamped(self) -> int:
        """The terms that are as small as that, but share their coefficient with another part's larger one."""
        return self._actual.losses - self._actual.lost

    @property
    def bits_needed(self) -> int:
        """The least width, sign included, at which nothing is lost or swamped."""
        return self._actual.bits_needed

    @property
    def dynamic_range(self) -> float:
        """The largest magnitude over the smallest that is not zero."""
        smallest, biggest = self._actual.extremes
        return biggest / smallest if biggest else 1.0

    @property
    def scale(self) -> float:
        """What the machine multiplies each coefficient by."""
        return self._actual.scale

    @property
    def error(self) -> float:
        """The most that rounding moves any energy, in the model's units; for noise, three deviations."""
        return self._actual.error

    @property
    def excess(self) -> float:
        """The objective at the best state under the machine's coefficients, less that under the model's own.

        The worst of tied states counts. It is inf if only the machine's is infeasible, and NaN if the model
        is too large to search or no feasible state was found.

        >>> from qdsl import Spin
        >>> report = (Spin("a") + 0.25 * Spin("b")).compile().precision(bits=2)
        >>> report.excess
        0.5
        """
        return self._verdicts.excess

    @cached_property
    def chains(self) -> Chains | None:
        """``.embedding``, ``.qubits``, ``.longest``, ``.strength``, ``.safe_strength`` and ``.hold``."""
        found, placement = self._actual.chains, self._verdicts.ground.placement
        if placement and not (found and found.longest > 1):
            return Chains.of(placement, self._compiled.layout.unchained.labels)
        return found

    @property
    def constraints_hold(self) -> bool:
        """Whether every ground state on the machine is shown to be feasible."""
        return self._verdicts.feasible

    @property
    def penalties_hold(self) -> bool:
        """Whether each ReLU-like atom keeps its value, to within half a step of its slacks."""
        return all(self._verdicts.slacks.values())

    @property
    def ok(self) -> bool:
        """Whether the model can be trusted on the machine, which is when ``problems`` is empty."""
        return not (self._actual.misfit or self._actual.losses or self.problems)

    @cached_property
    def problems(self) -> list[str]:
        """Why ``ok`` is false."""
        verdicts = self._verdicts
        if self._actual.misfit:
            return list(map(self._titled, [self._actual.misfit, *self._losses()]))
        found = [*self._losses(), *self._witness()]
        for verdict, text in ((False, "a ground state breaks"), (None, "ground states may break")):
            if names := [name for name, each in verdicts.constraints.items() if each is verdict]:
                found.append(f"{text} {_listed(names)}")
        if names := [name for name, each in verdicts.slacks.items() if not each]:
            found.append(f"the penalty of {_listed(names)} may not hold its slacks to half a step")
        if self._breaking:
            found.append(f"chains may break at a strength of {self._breaking:.4g} or less")
        # A search can miss a loss, so it excuses no large error.
        if not found and self.error > TOLERANCE * verdicts.objective_range and not verdicts.exhaustive:
            found.append(f"the energy error is more than {TOLERANCE:.1%} of the objective's range")
        return list(map(self._titled, found))

    @property
    def _breaking(self) -> float:
        """The safe strength of any chains that are not shown to hold, or 0."""
        made, placement = self._actual.chains, self._compiled.placement
        if made and not made.hold:
            return made.safe_strength
        # Those from quantize are among the bits, but a search seldom finds the runs of nodes that turn.
        if placement and not placement.hold and not self._verdicts.exhaustive:
            return float(placement.safe.max())
        return 0.0

    def _witness(self) -> Iterator[str]:
        verdicts = self._verdicts
        cause = "noise" if self.machine.analog else "rounding" if self.error else "a broken chain"
        moves = f"{cause} moves the {'ground state' if verdicts.ground.enumerated else 'best state found'}"
        if 0 < self.excess < np.inf:
            yield f"{moves} to one whose objective is worse by {self.excess:,.6g}"
        elif self.excess == np.inf and not verdicts.ground.enumerated:
            yield f"{moves} to one that breaks {_listed(verdicts.broken())}"

    def _grounds(self) -> str:
        """Whether what is said of the ground states is a proof or evidence."""
        ground, size = self._verdicts.ground, self._compiled.layout.size
        chains = self._actual.chains
        assumes = not chains.hold if chains else self._without_chains
        proof = "Proof, if no chain breaks" if assumes else "Proof"
        if ground.unchanged:
            whose = "the quantised model's" if self._compiled.quantization else "the model's own"
            return f"{proof}: the machine has {whose} ground states."
        if np.isnan(self.excess):
            why = (
                "the search found no feasible state"
                if ground.is_known
                else "the model is too large to search"
            )
            return f"No evidence on the excess: {why}."
        how = f"all {2**size:,} states were compared" if ground.enumerated else "a seeded search was made"
        grade = "Evidence, not proof"
        if self.machine.analog:
            how += f" under {DRAWS} draws of the noise"
        elif self._verdicts.exhaustive:
            grade = proof
        elif ground.enumerated:
            how = "a sample of the many tied ground states was judged"
        return f"{grade}: {how}, and the excess is {self.excess:,.6g}."

    def _losses(self) -> Iterator[str]:
        actual, names = self._actual, self._names
        if self.lost:
            fate = "drown in the noise" if self.machine.analog else "round to 0"
            examples = _examples(self.lost_terms(_NAMED), self.lost)
            yield f"{self.lost:,} of {actual.count:,} coefficients {fate}: {examples}"
        for label, count, rival in swampings(actual, len(names), _NAMED):
            first = [each.take(_first(each.label == label, _NAMED)) for each in actual.swamped]
            terms = self._labelled([each.position for each in first], [each.value for each in first])
            yield (
                f"{count:,} of {self._origins[names[label]].terms:,} terms of {names[label]!r} vanish "
                f"under those of {names[rival]!r}: {_examples(terms, count)}"
            )

    def lost_terms(self, limit: int | None = 100) -> list[tuple[Any, Any, float]]:
        """The first lost coefficients, as ``(u, v, value)``. A field has ``v == u``."""
        at = [_first(mask, limit) for mask in self._actual.vanished]
        values = [each[where] for each, where in zip(self._actual.values, at, strict=True)]
        return self._labelled(at, values)[:limit]

    def _labelled(self, positions: list[Array], values: list[Array]) -> list[tuple[Any, Any, float]]:
        """Some fields, and then some couplings."""
        labels, (single, pairs) = self._compiled.layout.labels, positions
        bits = (np.append(single, end) for end in ends(self._actual.form.upper, pairs))
        terms = zip(*bits, np.concatenate(values), strict=True)
        return [(labels[u], labels[v], float(value)) for u, v, value in terms]

    @cached_property
    def _scale_setter(self) -> tuple[str | None, list[str]]:
        """The label that sets the scale, if one does, and the line that says what does."""
        actual = self._actual
        if not any(actual.divisors.values()):
            return None, []
        kind, u, v = actual.limiting()
        if kind == "chain" or (kind == "sum" and actual.embedded):
            what = "The chain strength" if kind == "chain" else "The sum of a qubit's couplings"
            return None, [f"{what} sets the scale."]
        name, labels = self._names[scale_setter(actual.parts, kind, u, v)], self._compiled.layout.labels
        what = {
            "field": f"the {'field' if actual.device.spin else 'linear term'} of {labels[u]}",
            "coupling": f"the coupling of {labels[u]} and {labels[v]}",
            "sum": f"the sum of the couplings of {labels[u]}",
        }[kind]
        return name, [f"{name!r} sets the scale, through {what}."]

    @cached_property
    def _origins(self) -> dict[str, OriginLoss]:
        holds, setter = self._verdicts.slacks | self._verdicts.constraints, self._scale_setter[0]
        columns = (each.tolist() for each in tally(self._actual, len(self._names)))
        return {
            name: OriginLoss(terms, least, most, round(lost), error, name == setter, holds.get(name))
            for name, terms, least, most, lost, error in zip(self._names, *columns, strict=True)
            if terms
        }

    @property
    def by_origin(self) -> dict[str, OriginLoss]:
        """By label: ``.terms .smallest .largest .lost .error .sets_scale .holds``."""
        return dict(self._origins)

    @cached_property
    def _clustering(self) -> tuple[str, int, int] | None:
        """The label, N and K of the first one-hot ``Distance`` with more than two clusters."""
        for origin in self._compiled.program.origins:
            shape = (origin.detail or {}).get("shape", ())
            if len(shape) == 2 and shape[0] > shape[1] > 2:
                return origin.label, shape[0], shape[1]
        return None

    @property
    def distance_bound(self) -> float | None:
        """Kumar et al.'s limit on max d, in the machine's steps: (2^(n−1) − 1) / (2(N − K)(K − 2)).

        It is None unless the model has a one-hot ``Distance`` with K > 2 and the machine takes integers.
        """
        if self._clustering is None or self.machine.bits is None:
            return None
        _, points, clusters = self._clustering
        return top(self.machine.field_bits or self.machine.bits) / (2 * (points - clusters) * (clusters - 2))

    @cached_property
    def advice(self) -> list[str]:
        """Remedies, each with what it gave when it was tried on this model. Empty where ``ok``."""
        if self.ok:
            return []
        with silenced():  # about models that the user has not asked for
            return list(
                map(self._titled, Adviser(self._verdicts, lambda *case: PrecisionReport(*case).ok).remedies())
            )

    def plot(self, ax: Axes | None = None) -> Figure:
        """The sizes of each part's terms against the machine's resolution, as a matplotlib figure."""
        labels = self._compiled.program.labels
        shown = {labels.position(name): self._titled(name) for name, _ in self._shown()}
        figure: Figure = magnitudes(self._actual, shown, ax)
        return figure

    def _shown(self) -> list[tuple[str, OriginLoss]]:
        origins = list(self._origins.items())
        if len(origins) > _SHOWN:
            origins.sort(key=lambda pair: (not pair[1].sets_scale, -pair[1].lost, -pair[1].error))
        return origins[:_SHOWN]

    def _summary(self) -> list[str]:
        machine, actual = self.machine, self._actual
        if machine.analog:
            moves = f"Noise moves an energy by up to {self.error:.3g} ({SIGMAS} deviations)."
        elif self.error:
            moves = f"Rounding moves an energy by at most {self.error:.3g}."
        else:
            moves = "Every coefficient is held exactly."
        lines = [] if actual.misfit else [self._grounds()]
        errs_anyway = not (actual.misfit or actual.losses) and self.excess > 0
        keeps = "keep every term, though not exactly" if errs_anyway else "lose nothing"
        lines += [f"Dynamic range {self.dynamic_range:.4g}; {self.bits_needed} bits {keeps}. {moves}"]
        lines += self._scale_setter[1]
        if self.chains:
            scaled = f"; auto_scale divides by {1 / actual.scale:.4g}" * machine.analog
            lines.append(f"Embedding: {self.chains}{scaled}.")
        if self._without_chains:
            why = f", since {actual.unchecked}" * bool(actual.unchecked)
            lines.append(f"Chains on its graph will cost more, and are not counted{why}.")
        if self._compiled.quantization:
            moved = self._compiled.guarantee.error
            cost = self._quantizing_cost
            found = "" if np.isnan(cost) else f", at an excess of {cost:,.6g} over the model from before"
            lines.append(f"Quantising has already moved energies by up to {moved:.3g}, unscaled{found}.")
        elif self._clustering and self.distance_bound is not None:
            name, points, clusters = self._clustering
            lines.append(
                f"The paper's bound for {name!r} (N={points:,}, K={clusters}): at its weight, "
                f"max d is at most {self.distance_bound:.3g} steps, and under 0.5 rounds to 0."
            )
        if machine.source:
            unchecked = f" Second-hand: {', '.join(machine.second_hand)}." if machine.second_hand else ""
            lines.append(f"Figures: {machine.source}.{unchecked}")
        return list(map(self._titled, lines))

    @cached_property
    def _quantizing_cost(self) -> float:
        return quantizing_cost(self._compiled)

    def _rows(self) -> list[tuple[str, ...]]:
        checked, rows = self._verdicts.slacks | self._verdicts.constraints, []
        for name, each in self._shown():
            sizes = f"{each.terms:,}", f"{each.smallest:.4g}", f"{each.largest:.4g}"
            verdict = _VERDICTS[each.holds] if name in checked else ""
            rows.append((self._titled(name), *sizes, f"{each.lost:,}", f"{each.error:.3g}", verdict))
        more = len(self._origins) - _SHOWN
        return [*rows, *[(f"... and {more:,} more", *[""] * 6)] * (more > 0)]

    @property
    def _without_chains(self) -> bool:
        return bool(self.machine.topology or self._actual.unchecked) and not (
            self._actual.chains or self._actual.misfit
        )

    def _headline(self) -> str:
        aside = ", with its chains left out" * bool(self._without_chains and self._actual.unchecked)
        return f"Precision on {self.machine.name}: {'ok' if self.ok else 'not ok'}{aside}"

    def __repr__(self) -> str:
        def lines(title: list[str], items: list[str], indent: str) -> str:
            return "\n".join(title + [indent + clipped(item, 240) for item in items])

        sections = [
            lines([self._headline()], self.problems, "  "),
            table(_HEADER, self._rows(), right=_NUMBERS),
            lines([], self._summary(), ""),
        ]
        return "\n\n".join(sections + [lines(["Advice:"], self.advice, "  ")] * bool(self.advice))

    def _repr_html_(self) -> str:
        before, after = [self._headline(), *self.problems], self._summary()
        after += [f"Advice: {line}" for line in self.advice]
        middle = html_table(_HEADER, self._rows(), right=_NUMBERS)
        return "".join([*map(html_paragraph, before), middle, *map(html_paragraph, after)])


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(repr, names[:_NAMED])) + more


def _examples(terms: list[tuple[Any, Any, float]], count: int) -> str:
    named = [f"{u if u == v else f'{u}*{v}'} ({value:.3g})" for u, v, value in terms[:_NAMED]]
    return ", ".join(named + ["..."] * (count > _NAMED))


def _first(mask: Array, limit: int | None) -> Array:
    """The first true positions, without listing millions where the start has enough."""
    early = np.flatnonzero(mask[:100_000])
    return (early if limit is not None and len(early) >= limit else np.flatnonzero(mask))[:limit]

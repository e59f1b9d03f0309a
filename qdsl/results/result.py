"""What ``solve`` and ``decode`` return."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

import dimod
import numpy as np

from qdsl.errors import QdslError, QdslIndexError, QdslTypeError, SizeError, require, warn
from qdsl.ir.arrays import Array
from qdsl.ir.axes import PLAIN, holding, is_declared, labelled, labels_in
from qdsl.ir.symbols import Role
from qdsl.language.conditions import Condition
from qdsl.language.expression import Constant, Expr, as_expr
from qdsl.results.bounds import lower_bound
from qdsl.results.decoded import Decoded
from qdsl.results.history import WHOLE, History
from qdsl.results.origins import energy_by_label
from qdsl.results.reader import Reader
from qdsl.results.solution import SHOWN, Solution
from qdsl.results.success import Success, Trials, checked_target, reaching
from qdsl.results.values import Values, as_key
from qdsl.results.violations import Violations
from qdsl.tables import counted, html_paragraph, html_table, table
from qdsl.targets.labels import unused
from qdsl.targets.qubo.compiled import Compiled
from qdsl.typing import Samples, Vartype

if TYPE_CHECKING:
    from pandas import DataFrame

    from qdsl.typing import Value

_MAX_CELLS = 1 << 28  # of a table of reads


class Result(Sequence[Solution]):
    """Solutions, feasible ones first and then by objective.

    ``info`` holds what the sampler reported, and under ``"unmet"`` why any argument fell short.

    >>> from qdsl import Binary, Const
    >>> a, b = Binary("a"), Binary("b")
    >>> result = (-a - 2 * b + Const(a + b == 1, "one")).compile().decode([[1, 1], [1, 0], [0, 1]])
    >>> [(solution.objective, solution.feasible) for solution in result]
    [(-2.0, True), (-1.0, True), (-3.0, False)]
    """

    def __init__(
        self,
        compiled: Compiled,
        bits: Array,
        occurrences: Array | None = None,
        info: dict[str, Any] | None = None,
        raw: Result | None = None,
        *,
        refined: Array | None = None,
        history: History | None = None,
        violations: dict[str, float] | None = None,
        trials: Trials | None = None,
    ) -> None:
        self._decoded = Decoded(compiled, bits, refined)
        self._history, self._violations = history or History(), violations
        self._compiled, self._raw, self.info = compiled, raw, info or {}
        self._occurrences = np.ones(len(bits), dtype=np.int64) if occurrences is None else occurrences
        self._trials = trials or Trials()
        self._proven = -np.inf  # the solver's own bound
        self._vectors: dict[str, Array] = {}  # the sampler's own fields

    @staticmethod
    def of_samples(compiled: Compiled, samples: Samples, vartype: Vartype | None = None) -> Result:
        """What ``Model.decode`` returns."""
        compiled.require_bound()
        bits, vectors = Reader(compiled, vartype).read(samples)
        info = dict(samples.info) if isinstance(samples, dimod.SampleSet) else None
        result = Result(compiled, bits, vectors.pop("num_occurrences", None), info)
        result._vectors = vectors
        return result

    def _settle(self, bound: float, reached: bool) -> Result:
        """With a solver's proof. One that has ``reached`` its bound may have added it up in another order."""
        if not self._compiled.written.problem.caveats:
            self._proven = self._decoded.least if reached else min(bound, self._decoded.least)
        return self

    def __len__(self) -> int:
        return len(self._decoded.bits)

    @overload
    def __getitem__(self, position: Expr | Condition | str) -> Value: ...
    @overload
    def __getitem__(self, position: SupportsIndex) -> Solution: ...
    @overload
    def __getitem__(self, position: slice) -> list[Solution]: ...
    def __getitem__(
        self, position: SupportsIndex | slice | Expr | Condition | str
    ) -> Value | Solution | list[Solution]:
        """The solution at a rank, or a list of them; or the values of an expression in every solution.

        Given a variable, its name, an expression or a condition, row i is ``result[i][key]``. With one
        axis of labels it is a DataFrame.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> result = x.sum().compile().decode([[1, 1], [0, 1]])
        >>> result[x].tolist(), result[x[0] < x[1]].tolist()
        ([[0, 1], [1, 1]], [True, False])
        """
        if isinstance(position, slice):
            return [Solution(self, row) for row in self._decoded.order[position].tolist()]
        if isinstance(position, Expr | Condition | str) or hasattr(position, "_unwrapped"):
            return self._across(as_key(self._compiled, position))
        if isinstance(position, list | tuple | np.ndarray) and np.iterable(position):
            if not isinstance(key := as_expr(position), Constant):
                return self._across(key)
            raise QdslTypeError("a result takes one rank or a slice: write [result[i] for i in ranks]")
        if not len(self):
            raise QdslIndexError(self._why_empty())
        return Solution(self, int(self._decoded.order[position]))

    def _across(self, key: Expr | Condition) -> Value:
        values = Values(self._decoded, self._decoded.order).of(key)
        axes = PLAIN, *labels_in(key.shape)
        return holding(values, labelled(values.shape, axes, is_declared(key.shape)))  # type: ignore[no-any-return]

    def __iter__(self) -> Iterator[Solution]:
        return (Solution(self, row) for row in self._decoded.order.tolist())

    @property
    def raw(self) -> Result:
        """The result before polishing, or this one where nothing was polished.

        >>> import dimod
        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> result = x.sum().compile().solve(dimod.ExactSolver())
        >>> result.raw is result
        True
        """
        return self if self._raw is None else self._raw

    @property
    def history(self) -> History:
        """A row for each QUBO that a sampler was sent, and none if no sampler was called.

        >>> import dimod
        >>> from qdsl import Binary
        >>> model = (-Binary("x", shape=6).sum()).compile()
        >>> [call.bits for call in model.solve(dimod.ExactSolver(), calls=2, max_bits=4).history]
        [4, 4]
        """
        return self.raw._history

    @property
    def violations(self) -> dict[str, float]:
        """For each label, the share of the sampler's reads that break it: of all calls, before any polish.

        >>> from qdsl import Binary, Const
        >>> a, b = Binary("a"), Binary("b")
        >>> model = (Const(a + b == 1, "one") + Const(a <= b, "order")).compile()
        >>> model.decode([{"a": 0, "b": 1}, {"a": 1, "b": 1}]).violations
        {'one': 0.5, 'order': 0.0}
        """
        raw = self.raw
        if raw._violations is None:
            tally = Violations(raw._compiled.written)
            tally.add(raw._decoded.index, raw._occurrences, raw._decoded.valid)
            raw._violations = tally.shares
            if (placement := raw._compiled.placement) and len(raw):
                broken = np.average(~placement.are_whole(raw._decoded.bits), weights=raw._occurrences)
                raw._violations[raw._compiled.program.labels.names[-1]] = float(broken)
        return dict(raw._violations)

    @property
    def best(self) -> Solution:
        """The first solution. It warns if even that one is infeasible.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> x.sum().compile().decode([[1, 1], [0, 1]]).best[x]
        array([0, 1])
        """
        if not len(self):
            raise QdslError(self._why_empty())
        if not self[0].feasible:
            guarantee = self._compiled.guarantee
            if self._proven == np.inf:
                cause = "No assignment is feasible"
            elif any(call.qubo != WHOLE for call in self.history):
                cause = "More calls may find one, unless no assignment is feasible"
            elif guarantee.proven:
                cause = "The weights are proven, so the search failed or no assignment is feasible"
            else:
                cause = f"The weights are unproven: {guarantee.reasons[0]}"
            warn(
                f"no sample is feasible; the best breaks {self[0]._titles()[:SHOWN]}. {cause}. "
                "model.conflict() names conditions that cannot hold together, if there are any"
            )
        return self[0]

    def _why_empty(self) -> str:
        return "; ".join(["the result holds no samples", *self.info.get("unmet", {}).values()])

    @property
    def bound(self) -> float:
        """No feasible assignment on the declared grids has a lower objective, excluded ones apart.

        Unless the solver proved its answer, the linear relaxation is solved when this is first read. It is
        −inf where nothing is known, and +inf where nothing is feasible.

        >>> from qdsl import Binary, Const
        >>> x = Binary("x", shape=3)
        >>> model = (x @ [3, 1, 2] + Const(x.sum() >= 2)).compile()
        >>> model.decode({x: [1, 1, 0]}).bound
        3.0
        """
        proven = self._proven
        return float(proven if proven >= self._decoded.least else max(proven, self._relaxed))

    @cached_property
    def _relaxed(self) -> float:
        return -np.inf if self._decoded.is_refined else lower_bound(self._compiled, self._decoded.least)

    @property
    def optimal(self) -> bool:
        """Whether the best solution is proven optimal: it is feasible, and reaches ``bound``.

        >>> from qdsl import Integer
        >>> model = Integer("n", 0, 9).compile()
        >>> model.solve().optimal, model.decode({"n": 0}).optimal, model.decode({"n": 1}).optimal
        (True, True, False)
        """
        return bool(self._decoded.feasible.any() and self._decoded.least <= self.bound)

    def success(self, target: float | None = None) -> Success:
        """How often a read is feasible and reaches ``target``, which is by default the best objective seen.

        It is an error where the solutions are not independent reads, as after enumeration, HiGHS or a loop.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> result = x.sum().compile().decode([[1, 1], [0, 1], [1, 0], [0, 0]])
        >>> result.success().probability, result.success(1).probability
        (0.25, 0.75)
        """
        decoded, trials, reads = self._decoded, self._trials, int(self._occurrences.sum())
        target = decoded.least if target is None else checked_target(target)
        if trials.obstacle:
            raise QdslError(f"success counts independent reads, and {trials.obstacle}")
        if not reads:
            raise QdslError(self._why_empty())
        if trials.suspicion:
            warn(trials.suspicion)
        hits = decoded.feasible & reaching(decoded.written.centred, decoded.objectives, target)
        return Success(int(self._occurrences[hits].sum()), reads, target, trials.seconds / reads)

    @property
    def sampleset(self) -> dimod.SampleSet:
        """The bits, in the order of the solutions, with ``objective`` and ``feasible`` beside the energy.

        A sampler's own fields, such as ``chain_break_fraction``, are kept.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> x.sum().compile().decode([[1, 1], [0, 1]]).sampleset.record.objective
        array([1., 2.])
        """
        order = self._decoded.order
        return dimod.SampleSet.from_samples(
            (self._decoded.bits[order], self._compiled.layout.labels),
            "BINARY",
            info=self.info,
            sort_labels=False,
            **{name: each[order] for name, each in (self._vectors | self._fields()).items()},
        )

    def _fields(self) -> dict[str, Array]:
        return {
            "objective": self._decoded.objectives,
            "energy": self._decoded.energies,
            "feasible": self._decoded.feasible,
            "num_occurrences": self._occurrences,
        }

    def to_pandas(self, *, reads: bool = False) -> DataFrame:
        """A row per solution: its objective, energy and feasibility, and a column for each variable.

        With ``reads`` it has a row per read, in the order made, with the sampler's own fields and a column
        ``energy[label]`` for each part of H. Those add up to the energy.

        A variable keeps its label, so beside one named ``energy`` the QUBO's energy is ``energy'``.

        >>> from qdsl import Binary
        >>> x = Binary("x", shape=2)
        >>> x.sum().compile().decode([[0, 1]]).to_pandas()
           objective  energy  feasible  num_occurrences  x[0]  x[1]
        0        1.0     1.0      True                1     0     1
        """
        pandas, written = require("pandas", "pandas"), self._compiled.written
        problem, variables = written.problem, written.layout.variables
        order, fields = self._reads() if reads else (self._decoded.order, self._fields())
        ids = np.flatnonzero(problem.symbols.role == Role.VARIABLE)
        labels = problem.catalog.labels()
        values = pandas.DataFrame(problem.values_at(variables, self._decoded.index)[ids][:, order].T)
        owners = problem.catalog.owner(ids)
        whole = np.array([each.kind != "Real" for each in problem.catalog.declarations], dtype=bool)[owners]
        values = pandas.concat([values.loc[:, whole].astype(np.int64), values.loc[:, ~whole]], axis=1)
        values = values.sort_index(axis=1)
        for at in np.searchsorted(ids, problem.catalog.chosen(ids)).tolist():
            values[at] = problem.catalog.choices(ids[at]).at(values[at])
        values.columns = pandas.Index([labels[each] for each in ids], tupleize_cols=False)
        taken = set(values.columns)
        judged = {unused(name, taken): each[order] for name, each in fields.items()}
        frame = pandas.concat([pandas.DataFrame(judged), values], axis=1)
        return frame.rename_axis("read") if reads else frame

    def _reads(self) -> tuple[Array, dict[str, Array]]:
        """The sample of each read, and what is known of each sample."""
        names, count = self._compiled.program.labels.names, int(self._occurrences.sum())
        if count * (columns := len(names) + len(self._decoded.index)) > _MAX_CELLS:
            raise SizeError(
                f"{count:,} reads by {columns:,} columns are too many for one table: "
                "result[expression] gives the values that you need"
            )
        fields = self._fields()
        del fields["num_occurrences"]
        energies = energy_by_label(self._decoded)
        fields |= {f"energy[{name}]": each for name, each in zip(names, energies, strict=True)}
        fields |= {
            name: each for name, each in self._vectors.items() if name not in fields and each.ndim == 1
        }
        order = self._trials.order
        return np.arange(len(self)).repeat(self._occurrences) if order is None else order, fields

    def __repr__(self) -> str:
        return "\n".join([self._headline(), *[table(*self._table())] * bool(len(self))])

    def _repr_html_(self) -> str:
        return html_paragraph(self._headline()) + html_table(*self._table())

    def _headline(self) -> str:
        counts = f"{counted(len(self), 'solution')}, {np.count_nonzero(self._decoded.feasible):,} feasible"
        reads, feasible = int(self._occurrences.sum()), int(self._occurrences[self._decoded.feasible].sum())
        if reads != len(self):
            counts += f", from {counted(reads, 'read')}, {feasible:,} feasible"
        elif reads and not self._trials.obstacle:
            counts += f", from {counted(reads, 'read')}"
        if np.isfinite(self._proven):  # printing solves no relaxation
            counts += (
                ", proven optimal"
                if self._decoded.least <= self._proven
                else f", with a lower bound of {self._proven:.8g}"
            )
        return "; ".join([f"Result: {counts}", *self.info.get("unmet", {}).values()])

    def _table(self) -> tuple[list[str], list[list[str]], list[int]]:
        rows = [
            [f"{each.objective:.8g}", f"{each.energy:.8g}", f"{each.num_occurrences:,}", each._status()]
            for each in self[:SHOWN]
        ]
        rows += [["...", "", "", ""]] * (len(self) > SHOWN)
        return ["objective", "energy", "count", "status"], rows, [0, 1, 2]

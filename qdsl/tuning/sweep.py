"""What ``Model.sweep`` does: one solve at each point of a grid, all judged by the same target."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from qdsl.errors import QdslError, SizeError, warn
from qdsl.hardware.machines import checked_bits
from qdsl.ir.arrays import Array, any_by
from qdsl.ir.problem import Problem
from qdsl.ir.program import Purpose
from qdsl.language.expression import Expr
from qdsl.results.result import Result
from qdsl.results.samples import checked_mapping, placeholder_values, weight_values
from qdsl.results.success import checked_target
from qdsl.results.sweep import Point, Sweep
from qdsl.solve.budget import Ledger
from qdsl.solve.driver import solve
from qdsl.solve.options import LOOP
from qdsl.solve.parameters import Parameters
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.reweighting import keys_by_label
from qdsl.weights.guarantee import slots_by_label
from qdsl.weights.keys import inner_keys, own_key

_READS = 100
_MAX_POINTS = 10_000
_NAMED = ("seed", "num_reads", "time_limit", "initial", "polish", "executor")
_OURS = (*_NAMED, *LOOP)  # for which None means the default


class _Step(NamedTuple):
    setting: dict[str, Any]
    model: Compiled
    problem: tuple[int, ...]  # the same wherever the objective and the conditions are
    width: int | None = None


def sweep(model: Compiled, sampler: Any, grid: Any, target: Any, arguments: dict[str, Any]) -> Sweep:
    if model.quantization:
        raise QdslError("a quantised model's weights are final: sweep the one before it, with precision=")
    takes = None if sampler is None or isinstance(sampler, str) else Parameters(sampler, polynomials=True)
    extra = {name: value for name, value in arguments.items() if value is not None or name not in _OURS}
    if sampler is None or "num_reads" in (takes or ()):
        extra.setdefault("num_reads", _READS)
    sends_own = takes is not None and takes.gets_whole(extra | {"precision": None}, model.layout.size)
    precision = extra.pop("precision", None) if sends_own and "precision" not in (takes or ()) else None
    if np.iterable(extra.get("precision")) and "precision" not in (takes or ()):
        raise QdslError("a list for precision= needs a dimod sampler that gets the model's own QUBO")
    laid = _Grid(model, grid, precision)
    # Every model is made first, so that a bad value costs no call.
    targets, steps = _targets(target, laid.size), laid.steps()
    if not sends_own and (idle := [key for key in laid.axes if key not in laid.in_problem]):
        warn(f"{idle[0]!r} sets only a weight, which plays no part unless a sampler gets the model's QUBO")
    elif idle := [key for key in laid.labels if key not in laid.derived]:
        warn(f"{idle[0]!r} has no weight in this model, so its values all give the same QUBO")
    results = _solved(steps, sampler, extra)
    best: dict[tuple[int, ...], float] = {}
    for step, result in zip(steps, results, strict=False):
        best[step.problem] = min(best.get(step.problem, math.inf), result._decoded.least)
    points = (
        Point._of(step.setting, result, best[step.problem] if given is None else given)
        for step, result, given in zip(steps, results, targets, strict=False)
    )
    return Sweep(steps[0].setting, points, laid.derived)


def _solved(steps: list[_Step], sampler: Any, extra: dict[str, Any]) -> list[Result]:
    """As many as are finished when one fails, or Ctrl-C comes."""
    named, results = {name: extra.pop(name, None) for name in _NAMED}, list[Result]()
    with Ledger("sweep", len(steps)) as ledger:
        for step in steps:
            with ledger.attempt():
                results.append(solve(step.model, sampler, **named, extra=dict(extra), width=step.width))
            ledger.count_answer(results[-1]._decoded.least)
            if results[-1].info.get("interrupted"):
                raise KeyboardInterrupt
    if not all(each._trials.suspicion for each in results):  # reads that differ anywhere clear the sampler
        for each in results:
            each._trials = each._trials._replace(suspicion="")
    return results


class _Grid:
    """A key is a placeholder if one of that name is open, and otherwise a label."""

    def __init__(self, model: Compiled, grid: Any, precision: Any) -> None:
        given = checked_mapping(grid, "labels and placeholders' names")
        if unnamed := [key for key in given if isinstance(key, Expr)]:
            raise QdslError(f"the grid's keys are names, so write {str(unnamed[0])!r:.80} in quotes")
        self.model, self.axes = model, {key: _listed(key, values) for key, values in given.items()}
        self.sweeps_width = np.iterable(precision) and not isinstance(precision, str)
        self.widths = [
            each if each is None else checked_bits(each, "precision")
            for each in (_listed("precision", precision) if self.sweeps_width else [precision])
        ]
        if not self.axes and not self.sweeps_width:
            raise QdslError('sweep needs something to vary, such as {"capacity": [1, 2, 4]}')
        if self.sweeps_width and "precision" in self.axes:
            raise QdslError("the grid has a key 'precision' too, so give precision= one width at a time")
        self.size = math.prod(map(len, [*self.axes.values(), self.widths]))
        if self.size > _MAX_POINTS:
            raise SizeError(f"the grid has {self.size:,} points, and sweep stops at {_MAX_POINTS:,}")
        problem = model.written.problem
        owned, matters = _open_placeholders(problem), _in_problem(problem)
        self.placeholders = [key for key in self.axes if key in owned]
        self.in_problem = [key for key in self.placeholders if matters[owned[key]].any()]
        self.labels = [key for key in self.axes if key not in owned]
        self.derived: dict[str, float] = {}

    def steps(self) -> list[_Step]:
        steps, bound = [], dict[tuple[int, ...], Compiled]()
        for places in itertools.product(*(range(len(values)) for values in self.axes.values())):
            at = dict(zip(self.axes, places, strict=True))
            setting = {key: self.axes[key][place] for key, place in at.items()}
            if (values := tuple(map(at.__getitem__, self.placeholders))) not in bound:
                bound[values] = self._bound({key: setting[key] for key in self.placeholders})
            model = bound[values]
            if weights := {key: setting[key] for key in self.labels}:
                model = model.reweighted(weight_values(model.program, weights))
            problem = tuple(map(at.__getitem__, self.in_problem))
            for width in self.widths:
                shown = setting | {"precision": width} if self.sweeps_width else setting
                steps.append(_Step(shown, model, problem, width))
        return steps

    def _bound(self, values: dict[str, Any]) -> Compiled:
        """It notes the weights that would be derived there."""
        model = self.model.fixed(*placeholder_values(self.model.problem, values)) if values else self.model
        keys = keys_by_label(model.program, self.labels)
        if idle := [key for key in self.labels if key not in {used for used, _ in keys.values()}]:
            raise QdslError(f"{idle[0]!r} would change nothing: the grid's other keys set all its weights")
        model.require_bound()
        derived = _derived(model) if keys else {}
        for name, (key, _) in keys.items():
            if name in derived:
                self.derived[key] = max(self.derived.get(key, 0.0), derived[name])
        return model


def _derived(model: Compiled) -> dict[str, float]:
    """The largest weight under each name, had the user given none."""
    program, slots = model.program, model.program.slots
    unweighted = model.untuned.with_given(slots.purpose == Purpose.FACTOR, slots.weight)
    values = replace(unweighted, overrides={}).weights.value
    keys = [own_key(program, position, own) for position, own in enumerate(slots_by_label(program))]
    keys += inner_keys(program).values()
    has_terms = any_by(np.concatenate([[0], *(block.slot for block in program.blocks)]), len(slots))
    return {key.name(program): float(values[key.slots].max()) for key in keys if has_terms[key.slots].any()}


def _open_placeholders(problem: Problem) -> dict[Hashable, Array]:
    """Their symbols, by name and by each element's label."""
    ids, catalog = np.flatnonzero(problem.symbols.is_open[: problem.catalog.starts[-1]]), problem.catalog
    found: dict[Hashable, Array] = {catalog.label(each): np.array([each]) for each in ids.tolist()}
    return found | {each.name: catalog.locate(each) for each in catalog.declarations_of(ids)}


def _in_problem(problem: Problem) -> Array:
    """The symbols that the objective or a condition depends on, and not only a weight."""
    factors = (block.factor for block in problem.pairwise)
    reached = problem.beneath(problem.objective, problem.conditions.rows, *factors)
    for each in reversed(problem.derived):
        reached[each.rows.ids[:, reached[each.ids][each.rows.row]]] = True
    return reached


def _listed(key: Any, values: Any) -> list[Any]:
    if not np.iterable(values) or isinstance(values, str | bytes | Mapping):
        raise QdslError(f"{key!r} needs a list of values to try, not {values!r:.80}")
    if not (found := list(itertools.islice(values, _MAX_POINTS + 1))):
        raise QdslError(f"{key!r} has no values to try")
    return found


def _targets(target: Any, count: int) -> list[float | None]:
    if not np.iterable(target) or isinstance(target, str):
        return [None if target is None else checked_target(target)] * count
    if len(given := _listed("target", target)) != count:
        raise QdslError(f"target is one number, or one for each of the {count:,} points, not {len(given):,}")
    return list(map(checked_target, given))

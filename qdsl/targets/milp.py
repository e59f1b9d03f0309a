"""A problem as a mixed-integer linear program, and the call that hands one to HiGHS."""

from __future__ import annotations

import time
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from qdsl.errors import QdslError
from qdsl.ir.arrays import Array, Sparse, any_by, max_by, min_by, row_of
from qdsl.ir.origins import Labels
from qdsl.ir.problem import Problem
from qdsl.ir.rows import Rows
from qdsl.targets.envelopes import Envelopes
from qdsl.targets.linearisation import HELPER
from qdsl.targets.waiting import ends_within, in_thread

_SPAN = 2.0**24  # the largest coefficient that a row is scaled up to


@dataclass(frozen=True, eq=False)
class Milp:
    """Minimise ``cost @ x + offset``, with ``matrix @ x`` and ``x`` between their bounds.

    Column j counts the steps of the symbol ``numbers[j]``, and helpers follow. Every column is bounded.

    Row i states the condition ``condition[i]``, or is a ``HELPER``. A condition has one row, unless it is
    ``!=``, and its residual is ``matrix[i] @ x - row_upper[i]``, with no tolerance. A strict one has its
    limit moved in to the next point of its grid.

    To within rounding, every feasible point has helpers that meet the rows and give its objective. No helpers
    do better, or admit another point, except with a table that is inexact or a strict condition on no grid.
    """

    cost: Array
    offset: float
    matrix: Sparse
    row_lower: Array
    row_upper: Array
    lower: Array
    upper: Array
    integer: Array
    numbers: Array
    condition: Array
    column_names: tuple[str, ...] = ()
    row_names: tuple[str, ...] = ()

    @staticmethod
    def of(problem: Problem, labels: Labels | None = None) -> Milp:
        """The problem is centred, and its placeholders are bound. Names come only with ``labels``."""
        numbers, size = np.flatnonzero(problem.symbols.is_number), len(problem.symbols)
        form = Envelopes(problem, numbers, np.zeros(size), labels)
        objective, symbols, stated = form.finish(), form.symbols, form.constraints
        columns = np.append(numbers, np.arange(size, len(symbols)))

        rows, counts = Rows.stack([each.rows for each in stated]), [each.rows.count for each in stated]
        relation = np.repeat(np.array([each.relation for each in stated], dtype=str), counts)
        condition = np.concatenate([np.zeros(0, dtype=np.int64), *(each.condition for each in stated)])
        floored, capped, bounds = relation != "<=", relation != ">=", rows.bounds(symbols.box)
        binding = (floored & (bounds.lower < 0)) | (capped & (bounds.upper > 0))
        kept, limit = np.flatnonzero(binding | (condition != HELPER)), 0.0 - rows.constants()
        names = [name for each in stated for name in each.names]
        return Milp(
            objective.matrix(len(symbols)).toarray()[0, columns],
            float(objective.constants()[0]),
            rows.matrix(len(symbols))[kept][:, columns],
            np.where(floored, limit, -np.inf)[kept],
            np.where(capped, limit, np.inf)[kept],
            symbols.lower[columns],
            symbols.upper[columns],
            any_by(np.concatenate([numbers, *form.declared_whole]), len(symbols))[columns],
            numbers,
            condition[kept],
            tuple(str(form.names[symbol]) for symbol in columns.tolist()) if labels else (),
            tuple(names[row] for row in kept.tolist()) if labels else (),
        )

    def priced(self, duals: Array) -> tuple[Array, Array]:
        """Duals that give a bound, and the limit that each is on: the upper one, if it is positive."""
        limit = np.where(duals > 0, self.row_upper, self.row_lower)
        is_valid = np.isfinite(limit) & np.isfinite(duals)
        return np.where(is_valid, duals, 0.0), np.where(is_valid, limit, 0.0)


class Status(Enum):
    OPTIMAL = "HiGHS found an optimum"
    INFEASIBLE = "HiGHS found that nothing is feasible"
    STOPPED = "HiGHS stopped without a proof"  # at a limit, or in numerical trouble
    INTERRUPTED = "HiGHS was interrupted"


class Answer(NamedTuple):
    """What HiGHS says, in the program's own units. It holds only within HiGHS's tolerances.

    ``x`` is None if it found no point. Only a relaxation has ``duals``: the reduced costs are
    ``cost - duals @ matrix``, so a dual is negative on a row at its upper limit.
    """

    status: Status
    x: Array | None
    duals: Array | None
    bound: float


def optimise(
    milp: Milp,
    *,
    relaxed: bool = False,
    time_limit: float | None = None,
    unit: float | None = None,
    start: Array | None = None,
    **options: Any,
) -> Answer:
    """HiGHS's tolerances are absolute, so it gets rows and costs scaled: costs by ``unit``, if given.

    ``start`` has values for the first columns, and ``options`` are HiGHS's own.
    """
    import highspy

    started = time.monotonic()
    matrix, whole = sparse.csr_array(milp.matrix), milp.integer & (not relaxed)
    (height, size), row = matrix.shape, row_of(matrix)
    costs = milp.cost if unit is None else np.array([unit])
    scale, (gain,) = scales(row, matrix.data, height), scales(np.zeros(len(costs), dtype=np.intp), costs, 1)
    if not size:
        if (milp.row_lower > 0).any() or (milp.row_upper < 0).any():
            return Answer(Status.INFEASIBLE, None, None, np.inf)
        return Answer(Status.OPTIMAL, np.zeros(0), np.zeros(height), milp.offset)

    highs = highspy.Highs()
    for name, value in {"output_flag": False, **options}.items():
        if highs.setOptionValue(name, value) == highspy.HighsStatus.kError:
            raise QdslError(f"HiGHS does not take {name}={value!r}")
    by_row, minimise = int(highspy.MatrixFormat.kRowwise), int(highspy.ObjSense.kMinimize)
    limits = milp.lower, milp.upper, milp.row_lower * scale, milp.row_upper * scale
    entries = matrix.indptr, matrix.indices, matrix.data * scale[row]
    shape = size, height, matrix.nnz, by_row, minimise
    passed = highs.passModel(*shape, 0.0, milp.cost * gain, *limits, *entries, whole.astype(np.int32))
    if passed == highspy.HighsStatus.kError:
        return Answer(Status.STOPPED, None, None, -np.inf)
    if start is not None:
        highs.setSolution(len(start), np.arange(len(start), dtype=np.int32), start.astype(float))
    limit = np.inf if time_limit is None else max(started + float(time_limit) - time.monotonic(), 0.0)
    highs.setOptionValue("time_limit", limit)
    status = Status.STOPPED
    if relaxed:
        highs.run()
    else:
        status = (run := _Run(highs, limit)).status
        if not run.has_ended:
            return Answer(status, run.latest, None, -np.inf)

    ended, info, found = highs.getModelStatus(), highs.getInfo(), highs.getSolution()
    if ended in (highspy.HighsModelStatus.kInfeasible, highspy.HighsModelStatus.kUnboundedOrInfeasible):
        return Answer(Status.INFEASIBLE, None, None, np.inf)
    optimal = ended == highspy.HighsModelStatus.kOptimal
    if whole.any():
        cut_short = ended.name in ("kTimeLimit", "kInterrupt", "kSolutionLimit")
        bound = info.mip_dual_bound if optimal or cut_short else -np.inf
    else:
        bound = info.objective_function_value if optimal else -np.inf
    return Answer(
        Status.OPTIMAL if optimal else status,
        np.array(found.col_value) if found.value_valid else None,
        np.array(found.row_dual) * scale / gain if found.dual_valid else None,
        float(bound / gain + milp.offset),
    )


class _Run:
    """HiGHS in a thread, so that this one hears Ctrl-C. highspy's own way prints, and has one lock.

    Its presolve and its first cuts can run for seconds without a look at the clock. It is then left to stop
    by itself, and ``latest`` is its best point by then.
    """

    def __init__(self, highs: Any, seconds: float) -> None:
        self.latest: Array | None = None
        self.status, self.has_ended = Status.STOPPED, False
        highs.HandleUserInterrupt = True
        highs.setOptionValue("threads", 1)  # a thread that ends must leave no workers
        highs.cbMipImprovingSolution.subscribe(self._hear)
        running = None
        try:
            self.has_ended = ends_within(running := in_thread(highs.run), seconds)
        except KeyboardInterrupt:
            highs.cancelSolve()
            self.status, self.has_ended = Status.INTERRUPTED, bool(running and ends_within(running, 1.0))
        finally:
            if not self.has_ended:
                highs.cancelSolve()
        if running and self.has_ended:
            running.result()

    def _hear(self, event: Any) -> None:
        self.latest = np.array(event.data_out.mip_solution)


def scales(row: Array, values: Array, count: int) -> Array:
    """Powers of two that take each row's smallest value to 1 or so, as far as its largest allows."""
    row, size = row[values != 0], np.abs(values[values != 0])
    unit = np.maximum(min_by(row, size, count), max_by(row, size, count) / _SPAN)
    return np.asarray(np.ldexp(2.0, -np.frexp(np.where(np.isfinite(unit), unit, 1.0))[1]))

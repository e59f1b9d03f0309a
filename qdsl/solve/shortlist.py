"""The best distinct feasible points that a solver has found, and the search for the next best beside them."""

from __future__ import annotations

import time
from collections import Counter

import numpy as np
from scipy import sparse

from qdsl.ir.arrays import Array, Sparse
from qdsl.results.result import Result
from qdsl.results.success import Trials
from qdsl.solve.sites import Sites
from qdsl.solve.wanted import Wanted
from qdsl.targets.qubo.compiled import Compiled

_MAX_WORK, _WORK_PER_POINT = 4e8, 1e7  # in values and factors of monomials
_MAX_PAIRED = 400  # moves from one point
_MAX_AVOIDED, _MAX_AVOIDED_TERMS = 100, 200_000  # each slows every move of a search
_OVERHEAD = 500_000  # the work of looking round a point, whatever its size
_PER_PAIR = 50
_CHUNK = 1 << 20


class Shortlist:
    """An index has a grid index for each variable of the model as it was written."""

    def __init__(self, written: Compiled, wanted: Wanted) -> None:
        self.problem = problem = written.centred
        self.ids, self.wanted, self.sites = written.layout.variables, wanted, Sites.of(problem)
        parts = [problem.objective, problem.conditions.rows, *(arg for n in problem.nodes for arg in n.args)]
        self._width = 3 * len(problem.symbols) + sum(rows.ids.size for rows in parts)
        self._width += sum(block.terms // 10 for block in problem.pairwise)
        self.best: dict[bytes, float] = {}  # in order
        self._excluded = self._feasible(wanted.excluded)
        self.interrupted = False
        self._visited: set[bytes] = set()

    @property
    def index(self) -> Array:
        return self._rows(list(self.best))

    @property
    def excluded(self) -> Array:
        """The feasible ones."""
        return self._rows(list(self._excluded))

    @property
    def avoided(self) -> Array:
        """The known points that a search is likeliest to end at."""
        known = self._excluded | self.best
        room = int(np.clip(_MAX_AVOIDED_TERMS // max(len(self.ids), 1), 1, _MAX_AVOIDED))
        return self._rows(sorted(known, key=known.__getitem__)[:room])

    def add(self, index: Array) -> bool:
        """Whether any of these rows gets onto the list."""
        return self._take(index, *self._judged(index))

    def explore(self, deadline: float) -> None:
        """Look round each listed point, and each excluded one that would be listed, the best first."""
        try:
            self._explore(deadline)
        except KeyboardInterrupt:
            self.interrupted = True

    def _explore(self, deadline: float) -> None:
        spent = 0.0
        while spent < _MAX_WORK and (not spent or time.time() < deadline):
            known = {key: cost for key, cost in self._excluded.items() if cost <= self.bar} | self.best
            if not (waiting := [key for key in known if key not in self._visited]):
                return
            self._visited.add(key := min(waiting, key=known.__getitem__))
            work = self._visit(self._rows([key])[0], known[key], self._rows(list(known)), min(known.values()))
            spent += _OVERHEAD + work

    def result(self, found: Result, raw: Result | None) -> Result:
        """The list, for ``distinct``. Otherwise the allowed samples, and the best point if they lack it."""
        compiled, decoded, wanted = found._compiled, found._decoded, self.wanted
        index, counts = decoded.index.T.astype(np.int64), Counter[bytes]()
        for row, reads in zip(index[decoded.feasible], found._occurrences[decoded.feasible], strict=True):
            counts[row.tobytes()] += reads
        rows, added = decoded.order[wanted.allows(index[decoded.order])], self.index
        if wanted.distinct:
            rows = rows[:0]
        elif len(added) and added[0].tobytes() in counts:
            added = added[:0]
        elif raw is None and len(added):
            rows = rows[: len(found) - 1]  # so that num_reads holds
        bits = np.vstack([decoded.bits[rows], compiled.encode(added.T, nearest=True)])
        occurrences = np.append(found._occurrences[rows], [counts[row.tobytes()] or 1 for row in added])
        info = found.info | ({"interrupted": True} if self.interrupted else {})
        trials = Trials(
            obstacle="distinct and exclude choose among them" + ", which .raw holds" * (raw is not None)
        )
        result = Result(compiled, bits, occurrences.astype(np.int64), info, raw, trials=trials)
        return wanted.reported(result, complete=False)

    @property
    def bar(self) -> float:
        """What a point must beat."""
        return next(reversed(self.best.values())) if len(self.best) == self.wanted.count else np.inf

    def _visit(self, index: Array, objective: float, known: Array, least: float) -> int:
        """Try each move, and up to four whose gains together would land on the list. Returns the work."""
        point = np.zeros(len(self.problem.symbols), dtype=np.int64)
        room = int(_WORK_PER_POINT // self._width) + 1
        point[self.ids] = index
        moves = self.sites.moves(point)[:, self.ids]
        if moves.shape[0] > 10 * room:
            moves = moves[np.random.default_rng(len(self._visited)).permutation(moves.shape[0])[: 10 * room]]
        # What leads from one good point to another often leads on from a third.
        moves = sparse.vstack([moves, sparse.csr_array(known[:room] - known[0])], format="csr")
        gains = self._try(index, moves) - objective
        singles = len(gains)
        paired = np.argsort(np.abs(gains), kind="stable")[:_MAX_PAIRED]
        first, second = (paired[each] for each in np.triu_indices(len(paired), 1))
        pairs, sums = moves[first] + moves[second], gains[first] + gains[second]
        # One that would be far below the best is most likely infeasible.
        likely = np.flatnonzero(objective + sums < self.bar)
        likely = likely[np.argsort(np.abs(objective + sums[likely] - least), kind="stable")[:room]]
        self._try(index, pairs[likely])
        moves, gains = sparse.vstack([moves, pairs], format="csr"), np.append(gains, sums)
        lowest = least - (self.bar - least)  # the list may yet lack better points than its best
        first, second = _sums_within(gains, lowest - objective, self.bar - objective, room)
        self._try(index, moves[first] + moves[second])
        return _PER_PAIR * len(gains) + self._width * (singles + len(likely) + len(first))

    def _try(self, index: Array, moves: Sparse) -> Array:
        """The objective after each move, feasible or not."""
        steps, chunk, found = self.problem.symbols.steps[self.ids], _CHUNK // self._width + 16, [np.zeros(0)]
        for at in range(0, moves.shape[0], chunk):
            moved = np.clip(index + moves[at : at + chunk].toarray(), 0, steps)
            objectives, feasible = self._judged(moved)
            self._take(moved, objectives, feasible)
            found.append(objectives)
        return np.concatenate(found)

    def _take(self, index: Array, objectives: Array, feasible: Array) -> bool:
        rows, new = np.flatnonzero(feasible & (objectives < self.bar)), dict[bytes, float]()
        for row in rows[np.argsort(objectives[rows], kind="stable")]:
            key = index[row].astype(np.int64).tobytes()
            if len(new) < self.wanted.count and key not in self.best and key not in self._excluded:
                new[key] = float(objectives[row])
        if new:
            self.best = dict(sorted((self.best | new).items(), key=lambda each: each[1])[: self.wanted.count])
        return bool(new)

    def _judged(self, index: Array) -> tuple[Array, Array]:
        objectives, feasible = np.zeros(len(index)), np.zeros(len(index), dtype=bool)
        chunk = _CHUNK // len(self.problem.symbols) + 1
        for at in range(0, len(index), chunk):
            values = self.problem.values_at(self.ids, np.ascontiguousarray(index[at : at + chunk].T))
            objectives[at : at + chunk] = self.problem.evaluate_objective(values)
            feasible[at : at + chunk] = ~self.problem.broken(values).any(axis=0)
        return objectives, feasible

    def _feasible(self, index: Array) -> dict[bytes, float]:
        objectives, feasible = self._judged(index)
        return dict(
            zip((row.tobytes() for row in index[feasible]), objectives[feasible].tolist(), strict=True)
        )

    def _rows(self, keys: list[bytes]) -> Array:
        return np.frombuffer(b"".join(keys), dtype=np.int64).reshape(len(keys), len(self.ids))


def _sums_within(values: Array, low: float, high: float, most: int) -> tuple[Array, Array]:
    """Up to ``most`` pairs of positions whose values add up to ``low`` or more, and less than ``high``."""
    order = np.argsort(values, kind="stable")
    start, stop = (np.searchsorted(values[order], end - values[order]) for end in (low, high))
    start = np.maximum(start, np.arange(len(order)) + 1)
    ends = np.cumsum(lengths := np.maximum(stop - start, 0))
    total = int(lengths.sum())
    chosen = np.linspace(0, total, min(total, most), endpoint=False).astype(np.int64)
    first = np.searchsorted(ends, chosen, side="right")
    return order[first], order[stop[first] - (ends[first] - chosen)]

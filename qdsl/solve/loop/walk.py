"""From centre to centre: what to ask the sampler next, and what to make of its answer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from qdsl.ir.arrays import Array, Sparse, row_of, sum_by
from qdsl.ir.problem import Sense
from qdsl.solve.loop.choice import promising, related
from qdsl.solve.loop.delivery import Limits
from qdsl.solve.loop.moves import Moves, offer
from qdsl.solve.loop.prices import Prices
from qdsl.solve.loop.qubo import Qubo, assemble, first_order
from qdsl.solve.loop.space import Found, Space

_MAX_COUPLINGS = 30_000  # a QUBO grows no further than about this
_MAX_PAIRS = 500_000  # of moves that share a short row, counted once for each row
_LEAST_BITS = 4
_PATIENCE = 3  # calls
_RELATED = 0.3  # share of the calls whose moves are chosen for being near each other
_MAX_KICK = 3  # moves
_TEACHERS = 10  # prices learn from the samples of least energy
_FINEST = 1e-12  # share of its range by which a refined real moves


class Question(NamedTuple):
    moves: Moves
    qubo: Qubo
    couplings: Sparse  # the objective's own
    moved: Array  # which terms the moves change
    share: float  # of the moves on offer


class Walk:
    """Moves to the sample that costs least at today's prices, and is kicked once none beats the centre."""

    def __init__(self, space: Space, pairwise: bool, point: Array, limits: Limits, rng: Generator) -> None:
        self.space, self.limits, self.rng = space, limits, rng
        self.centre, self.prices = space.centred_on(point), Prices(space, pairwise)
        lengths = np.diff(space.terms.variables.indptr).astype(float)
        degree = (space.couplings.count + lengths @ (lengths - 1) / 2) / len(space.variables)
        self.size = min(limits.bits, max((2 * _MAX_COUPLINGS) ** 0.5, _MAX_COUPLINGS / max(degree, 0.1)))
        self.reach, self.stalled, self.fruitless = 0.5, 0.0, 0
        self.best, self.least = point, np.inf

    @property
    def name(self) -> str:
        return "moves with multipliers" if self.prices.is_held.any() else "moves"

    def ask(self, most: int) -> list[Question]:
        """One question, or more about sites of their own where the moves on offer are many."""
        space, prices, rng = self.space, self.prices, self.rng
        moves = self._kicked() if self.stalled >= 1 else self._offer()
        centre, size = self.centre, int(self.size)
        gains = space.couplings.alone(moves.delta, centre.gradient)
        changes = space.terms.changes(centre.values, moves.delta.T.tocsr())
        counts = np.maximum(np.diff(changes.indptr), 1)
        prices.measure(sum_by(row_of(changes), np.abs(changes.data), len(counts)) / counts, gains)
        parabolas = prices.parabolas(centre.rows)
        order = promising(gains + first_order(centre, prices, changes, parabolas[0]), rng)
        questions: list[Question] = []
        while not questions or (len(questions) < most and len(order) >= size):
            if len(order) > size and rng.random() < _RELATED and not space.squares:
                order = related(moves, order, size, rng)
            chosen = (order if self.limits.rivals else moves.without_rivals(order))[:size]
            chosen, some = self._affordable(chosen, changes)
            taken = moves.take(chosen)
            objective = Qubo(gains[chosen], space.couplings.together(taken.delta))
            qubo = assemble(centre, taken, prices, objective, some, *parabolas)
            moved, share = np.diff(some.indptr) > 0, len(chosen) / len(moves)
            questions.append(Question(taken, qubo, objective.upper, moved, share))
            order = order[(moves.sites @ taken.sites.sum(axis=0) == 0)[order]] if most > 1 else order
        return questions

    def _offer(self) -> Moves:
        choices = int(np.clip(self.size / max(len(self.space.numbers), 1) - 1, 2, 16))
        return offer(self.space, self.centre, self.reach, choices, self.rng)

    def _affordable(self, chosen: Array, changes: Sparse) -> tuple[Array, Sparse]:
        """As many of the first moves as can be paired quickly, and their changes."""
        while True:
            some = changes[:, np.sort(chosen)]
            lengths = np.diff(some.indptr)[~self.prices.is_long].astype(float)
            if (pairs := lengths @ (lengths - 1) / 2) <= _MAX_PAIRS:
                return np.sort(chosen), some
            chosen = chosen[: max(1, int(0.9 * len(chosen) * (_MAX_PAIRS / pairs) ** 0.5))]

    def _kicked(self) -> Moves:
        """A few blind moves from the best point. The next call may not undo them."""
        space, rng = self.space, self.rng
        self.centre = space.centred_on(self.best)
        self.reach = 0.5 * rng.uniform(0.1, 1) ** 2
        self.stalled = 0.0
        moves = self._offer()
        kick = moves.take(moves.without_rivals(rng.permutation(len(moves))[: rng.integers(1, _MAX_KICK + 1)]))
        self.centre = space.centred_on(self.best + kick.steps.sum(axis=0))
        moves = self._offer()
        free = np.flatnonzero(moves.sites @ kick.sites.sum(axis=0) == 0)
        return moves.take(free) if len(free) else moves

    def hear(self, question: Question, bits: Array) -> Found:
        space, centre, prices, moves = self.space, self.centre, self.prices, question.moves
        made = np.vstack([moves.settled(bits, self.rng), np.zeros(len(moves))])  # the centre comes last
        points = centre.point + made @ moves.steps
        values = space.values_at(points)
        rows, broken = space.terms.polynomials.at(values), space.problem.broken(values)
        faults, broken = broken.sum(axis=0), broken[space.priced]
        # Another answer may have moved the centre since the question was put.
        quadratic = Qubo(space.couplings.alone(moves.delta, centre.gradient), question.couplings).energies(
            made
        )
        objectives = centre.quadratic + quadratic + space.terms.rest.evaluate(values)[0]
        term, sample = np.nonzero(rows != centre.rows[:, None])
        costs = prices.cost(term, rows[term, sample]) - prices.cost(term, centre.rows[term])
        merits, energies = quadratic + sum_by(sample, costs, len(made)), question.qubo.energies(made[:-1])

        noise = 1e-12 * np.abs(question.qubo.linear).max()
        chosen = int(np.argmin(np.where(made.any(axis=1), merits, noise)))  # a tie moves on
        improved, lowest, feasible = merits[chosen] < -noise, energies.min(), faults == 0
        self._resize(question, improved, lowest, merits[energies.argmin()], noise)
        can_narrow = self._narrow(points[chosen] - centre.point, improved)
        if feasible.any() and objectives[feasible].min() <= self.least:
            best = np.flatnonzero(feasible)[objectives[feasible].argmin()]
            self.best, self.least = points[best], objectives[best]
        urgent = self._presses(broken[:, chosen])
        if improved or can_narrow or not feasible[chosen]:
            self.stalled = 0.0
        elif lowest <= noise or len(space.numbers):
            self.stalled += 1.0 if space.squares else max(question.share, 0.02)
        teachers = np.append(chosen, np.argsort(energies, kind="stable")[:_TEACHERS])
        pays = not feasible[chosen] and objectives[chosen] < self.least - noise
        prices.learn(rows[:, teachers], broken[:, teachers], question.moved, pays, urgent)
        if made[chosen].any():
            self.centre = space.centred_on(points[chosen])
        return Found(points[:-1], objectives[:-1], faults[:-1])

    def _presses(self, broken: Array) -> bool:
        """Whether an equation of numbers has long barred any solution, in which case the reach is drawn."""
        space = self.space
        missed = broken & (space.terms.conditions.sense == Sense.EQUAL) & space.has_numbers[: len(broken)]
        if np.isfinite(self.least) or not missed.any():
            return False
        self.fruitless += 1
        if self.fruitless > _PATIENCE:
            self.reach = min(1.0, 2 * float(space.symbols.steps[space.numbers].max()) ** -self.rng.random())
        return self.fruitless > _PATIENCE

    def _resize(self, question: Question, improved: bool, lowest: float, merit: float, noise: float) -> None:
        """Fewer bits if the sampler cannot match the centre's energy of 0, or if the QUBO misled it.

        ``merit`` is what the sample of ``lowest`` energy really costs.
        """
        size, room = self.size, (_MAX_COUPLINGS / max(question.qubo.upper.nnz, 1)) ** 0.5
        by_reach = 2 * len(self.space.numbers) > len(self.space.variables)  # shorter steps do the same
        sent, misled = min(size, len(question.moves)), lowest < -noise and not by_reach
        is_beyond_pairs = misled and merit > noise and self.space.terms.is_curved.any()
        if is_beyond_pairs or (not improved and lowest > noise):
            size = sent * 0.7
        elif misled and not improved and not self.prices.is_held.any():
            size = sent * 0.85
        elif question.share < 1 or len(self.space.numbers):
            size = min(size, 2 * len(question.moves)) * np.clip(room, 0.9, 1.5)
        self.size = min(max(size, _LEAST_BITS), self.limits.bits)

    def _narrow(self, step: Array, improved: bool) -> bool:
        """Let the numbers' reach follow the step just taken. Whether it can narrow further."""
        space, numbers = self.space, self.space.numbers
        if not len(numbers):
            return False
        steps = space.symbols.steps[numbers]
        least = np.where(space.refined[numbers], _FINEST, 1 / steps).min()
        before, used = self.reach, (np.abs(step[numbers]) / steps).max()
        self.reach = float(np.clip(np.clip(1.5 * used * improved, before / 2, 2 * before), least, 0.5))
        return bool(before > 4 * least)

    def follow(self, point: Array, objective: float) -> None:
        """Hear of a feasible point that is better than any before."""
        self.best, self.least = point, objective
        if not self.prices.is_held.any():  # multipliers find their own way
            self.centre, self.stalled = self.space.centred_on(point), 0.0

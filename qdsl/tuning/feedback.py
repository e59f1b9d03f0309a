"""The weights that feasibility rests on, and the multipliers: each follows what the samples break."""

from __future__ import annotations

import numpy as np

from qdsl.ir.arrays import Array, any_by, sum_by
from qdsl.ir.program import Program
from qdsl.targets.qubo.compiled import Compiled
from qdsl.tuning.reads import Reads, least_costs

P = dict(
    eq=0.5,
    ineq=0.2,
    hi=0.5,
    lo=0.12,
    first=1.0,
    grow=1.3,
    shrink=0.5,
    least=0.15,
    most=2.0,
    row=1.0,
    push=0.3,
    eta=1.0,
    decay=0.9,
    power=2,
    patience=6,
    rescale=1,
    wait=2,
    ret=0.5,
)
_MAX_LABELS = 8


class Feedback:
    def __init__(self, model: Compiled, slots: Array, multipliers: Array, worth: float) -> None:
        program, derived = model.program, model.weights.value
        self.rows, self.slots, self.multipliers = program.multipliers, slots, multipliers
        rows = self.rows
        terms = rows.n.only(~rows.n.is_constant)
        self.sizes = np.exp(
            sum_by(terms.row, np.log(np.abs(terms.coef)), len(rows)) / np.maximum(terms.lengths, 1)
        )
        cost = least_costs(model) / P["eq"]
        sloped = rows.may_undercut
        cost[rows.index + 1] = (rows.step * self.sizes) ** 2 / np.where(sloped, P["ineq"], P["eq"])
        self.first = np.minimum(worth / cost[slots], derived[slots]) if worth else 1 / cost[slots]
        self.ceiling = np.log2(4 * np.maximum(derived[slots], 16 * self.first) / self.first)
        self.group = groups(program, slots)
        count = self.group.max(initial=-1) + 1
        self.level, self.stride, self.heading = np.zeros(count), np.full(count, P["first"]), np.zeros(count)
        self.own = np.zeros(len(slots))
        self.size = len(derived)
        self.duals, self.waited = multipliers, np.zeros(count)
        self.sloped = any_by(self.group[np.isin(slots, rows.index[sloped] + 1)], count)

    def retreat(self, times: int) -> None:
        self.stride = np.minimum(self.stride, P["ret"] ** times)
        self.heading = 0 * self.heading

    @property
    def weights(self) -> Array:
        return self.first * 2 ** np.clip(self.level[self.group] + self.own, -12, self.ceiling)

    def update(self, reads: Reads) -> None:
        rows = self.rows
        if len(rows):
            weights = np.zeros(self.size)
            weights[self.slots] = self.weights
            n = rows.n.evaluate(reads.index.astype(float))
            p = (n > 0) @ reads.shares
            top = np.quantile(n, 1 - 0.5 / max(rows.may_undercut.sum(), 5), axis=1)
            top = np.where(p > 0, np.maximum(top, P["push"] * self.sizes * p), top)
            y = self.multipliers + P["eta"] * 2 * weights[rows.index + 1] * rows.step**2 * np.where(
                rows.equal, n @ reads.shares, top
            )
            self.multipliers = np.where(rows.equal, y, np.maximum(y, 0.0)) * ~rows.is_unwritten
        broken, count = reads.broken[self.slots], len(self.level)
        if not count:
            return
        held = np.array([~broken[self.group == each].any(axis=0) for each in range(count)]) @ reads.shares
        heading = 1.0 * (held < P["lo"] ** (1 / count)) - (held >= P["hi"] ** (1 / count) - 1e-9)
        self.waited = (self.waited + 1) * (heading > 0)
        heading = heading * ~(self.sloped & (heading > 0) & (self.waited % P["wait"] != 0))
        before = self.weights
        turn = heading * self.heading
        self.stride = np.clip(
            self.stride * np.where(turn > 0, P["grow"], np.where(turn < 0, P["shrink"], 1)),
            P["least"],
            P["most"],
        )
        self.heading = np.where(heading != 0, heading, self.heading)
        self.level = self.level + heading * self.stride
        push = (broken @ reads.shares) ** P["power"]
        push -= (sum_by(self.group, push, count) / np.bincount(self.group))[self.group]
        self.own = P["decay"] * self.own + P["row"] * push
        if P["rescale"] and len(rows):
            ratio = np.ones(self.size)
            ratio[self.slots] = self.weights / before
            if P["rescale"] == 1:
                ratio = np.minimum(ratio, 1)
            y = self.duals + (self.multipliers - self.duals) * ratio[rows.index + 1]
            self.multipliers = np.where(rows.equal, y, np.maximum(y, 0.0)) * ~rows.is_unwritten


def groups(program: Program, slots: Array) -> Array:
    label = program.labels.of_origin[program.slots.origin[slots]]
    sizes = np.bincount(label)
    largest = np.argsort(-sizes, kind="stable")[:_MAX_LABELS]
    label = np.where(any_by(largest, len(sizes))[label] & (sizes[label] > 1), label + 1, 0)
    kind, rows = program.slots.purpose.astype(np.int64), program.multipliers
    kind[rows.index + 1] = np.where(rows.may_undercut, -1, kind[rows.index + 1])
    return np.unique(np.stack([label, kind[slots]]), axis=1, return_inverse=True)[1].ravel()

"""Holds a compiled model to the truth in fractions, through qdsl's public names alone."""

import re
import warnings
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from exact_terms import grid_step, total
from scipy.sparse.csgraph import connected_components

from qdsl import QdslError, QdslWarning

OUTCOMES = ("overstated", "exact", "bounded", "unproven", "refused", "too large")
EPSILON = 2.0**-52
MAX_BITS = 20  # tried together
MAX_STEPS = 10**14  # between a row's largest terms and its step; past this, float64 has no digit to spare
NEAR_TIE = 1e-6  # of a typical term of an irrational objective


class Verdict(NamedTuple):
    outcome: str
    kind: str = ""
    detail: str = ""


class Fault(Exception):
    """Its arguments are a kind and a detail."""


class Landscape:
    """A QUBO's energies, less its offset, for each pattern of the ``own`` bits."""

    def __init__(self, matrix, own):
        self.matrix, self.own = matrix, own
        others = np.setdiff1d(np.arange(len(matrix)), own)
        count, group = connected_components(matrix[np.ix_(others, others)] != 0, directed=False)
        self.groups = [np.append(own, others[group == each]) for each in range(count)]
        self.bits = max(map(len, [own, *self.groups]))
        self.rounding = 16 * EPSILON * np.abs(matrix).sum()

    def _extended(self, energies, bits):
        for position in range(len(energies).bit_length() - 1, len(bits)):
            field = self.matrix[bits[position], bits[position : position + 1]]
            for coupling in self.matrix[bits[:position], bits[position]]:
                field = np.concatenate([field, field + coupling])
            energies = np.concatenate([energies, energies + field])
        return energies

    def least(self):
        """The least over the other bits, in floats. Groups with no coupling between them are tried apart."""
        self.tables = [
            self._extended(np.zeros(2 ** len(self.own)), bits).reshape(-1, 2 ** len(self.own))
            for bits in self.groups
        ]
        return self._extended(np.zeros(1), self.own) + sum(table.min(axis=0) for table in self.tables)

    def ground(self, least):
        """The patterns of least energy, with no rounding."""
        near = np.flatnonzero(least <= least.min() + 2 * self.rounding).tolist()
        if len(near) == 1:
            return near
        ratios = [each.as_integer_ratio() for each in self.matrix.ravel().tolist()]
        unit = max(denominator for _, denominator in ratios)
        whole = np.array([n * (unit // d) for n, d in ratios], dtype=object).reshape(self.matrix.shape)

        def energy(bits, pattern):
            on = bits[pattern >> np.arange(len(bits)) & 1 == 1]
            return whole[on[:, None], on].sum()

        def exact(pattern):
            found = base = energy(self.own, pattern)
            for bits, table in zip(self.groups, self.tables, strict=True):
                rows = np.flatnonzero(table[:, pattern] <= table[:, pattern].min() + 2 * self.rounding)
                found += min(energy(bits, pattern + (row << len(self.own))) for row in rows) - base
            return found

        energies = list(map(exact, near))
        lowest = min(energies)
        return [pattern for pattern, each in zip(near, energies, strict=True) if each == lowest]


class Decoded:
    """Every pattern of the variables' own bits: its assignment, and what qdsl says of it."""

    def __init__(self, case, model, scope):
        labels = model.variables
        owned = [
            [
                at
                for at, label in enumerate(labels)
                if re.fullmatch(re.escape(each.label) + r"(\.\w+)*", label)
            ]
            for each in case.variables
        ]
        self.own = np.array(sorted(at for columns in owned for at in columns), dtype=int)
        self.variables, count = case.variables, 2 ** len(self.own)
        bits = np.zeros((count, len(labels)), dtype=np.int8)
        bits[:, self.own] = np.arange(count)[:, None] >> np.arange(len(self.own)) & 1
        result = model.decode(bits, "BINARY")
        record = result.sampleset.record
        order = np.argsort(record.sample[:, self.own] @ 2 ** np.arange(len(self.own)))
        self.objective, self.feasible = record.objective[order], record.feasible[order]

        self.valid, self.index = np.ones(count, dtype=bool), []
        for variable, columns in zip(case.variables, owned, strict=True):
            mine, key = bits[:, columns], eval(variable.label, scope)
            _, first, inverse = np.unique(mine @ 2 ** np.arange(len(columns)), True, True)
            values = np.array(
                [result[int(order[row])][key] if columns else float(variable.default) for row in first]
            )
            self.index.append(
                np.abs(values[:, None] - np.array(variable.grid, float)).argmin(axis=1)[inverse]
            )
            if columns and variable.encoding == "one_hot":
                self.valid &= mine.sum(axis=1) == 1
            if variable.encoding == "domain_wall":
                self.valid &= (np.diff(mine, axis=1) <= 0).all(axis=1)

    def of(self, array):
        """From an entry per assignment to an entry per pattern."""
        shape = [len(each.grid) for each in self.variables]
        return np.broadcast_to(array, shape[::-1])[tuple(self.index[::-1])]

    def place(self, pattern):
        values = (each.grid[index[pattern]] for each, index in zip(self.variables, self.index, strict=True))
        text = ", ".join(
            f"{each.label}={float(v):.15g}" for each, v in zip(self.variables, values, strict=True)
        )
        return text if self.valid[pattern] else f"an invalid pattern of {text}"


def is_too_fine(row):
    return Fraction(row.residual.size.max()) > MAX_STEPS * grid_step(row.residual.value.flat) > 0


def feasibility(case, owned_up):
    """Where every condition surely holds, and where each may be said to."""
    surely = maybe = np.True_
    for row in case.rows:
        size, miss = row.residual.size, row.residual.magnitude
        doubtful = (miss == 0) & (row.slop > 2 * EPSILON * size)
        if case.irrational:
            doubtful = doubtful | (miss > 0) & (miss <= 32 * EPSILON * size + row.slop)
        elif owned_up and is_too_fine(row):
            doubtful = np.True_
        surely, maybe = surely & row.holds & ~doubtful, maybe & (row.holds | doubtful)
    return surely, maybe


def judge(case, scope, exports, warned):
    model = scope["model"]
    guarantee = model.guarantee
    for vartype, (linear, upper, offset) in exports.items():
        if not np.isfinite([*linear, *upper.data, offset]).all():
            raise Fault("not finite", f"the {vartype} export holds NaN or infinity")

    decoded, objective = Decoded(case, model, scope), total(case.parts)
    surely, maybe = feasibility(case, warned and not guarantee.proven)
    true = decoded.of(objective.value)
    rounded = true.astype(float)
    spread = sum(float(np.ptp(part.value)) for part in case.parts)
    as_written = 8 * EPSILON * decoded.of(objective.noise) + 1e-13 * spread
    distributed = as_written + 8 * EPSILON * decoded.of(objective.size)  # 0.1*(t - T) as 0.1*t - 0.1*T
    allowed = decoded.valid & decoded.of(maybe)
    feasible = decoded.valid & decoded.of(surely) | allowed & decoded.feasible

    linear, upper, offset = exports["BINARY"]
    landscape = Landscape(upper.toarray() + np.diag(linear), decoded.own)
    least = landscape.least() if landscape.bits <= MAX_BITS else None
    if least is not None and guarantee.proven and surely.any():
        # Each of two energies may be off by the error, in opposite directions.
        gap = 2 * guarantee.error + case.irrational * NEAR_TIE * spread / len(case.variables)
        values, surely = np.broadcast_arrays(objective.value, surely)
        optimum = values[surely].min()
        for at in landscape.ground(least):
            if not feasible[at]:
                raise Fault("infeasible ground state", f"at {decoded.place(at)}")
            if true[at] - optimum > gap:
                excess = f"{float(true[at] - optimum):.6g} above the optimum, with error={guarantee.error:g}"
                raise Fault("ground state is no optimum", f"{decoded.place(at)} is {excess}")
    for at in np.flatnonzero(feasible != decoded.feasible):
        raise Fault("feasible", f"{decoded.feasible[at]} at {decoded.place(at)}")
    for kind, noise in (("objective", distributed), ("objective's last digits", as_written)):
        for at in np.flatnonzero(decoded.valid & ~(np.abs(decoded.objective - rounded) <= noise)):
            raise Fault(kind, f"{decoded.objective[at]} for {rounded[at]} at {decoded.place(at)}")
    if least is None:
        return "too large"

    assignment = np.unique(np.column_stack(decoded.index), axis=0, return_inverse=True)[1].ravel()
    lowest = np.full(len(least), np.inf)
    np.minimum.at(lowest, assignment[decoded.valid], least[decoded.valid] + offset)
    bound = guarantee.error + distributed.max() + landscape.rounding + 16 * EPSILON * abs(offset)
    for at in np.flatnonzero(feasible & (np.abs(lowest[assignment] - rounded) > bound)):
        found = f"{lowest[assignment[at]]} for {rounded[at]} at {decoded.place(at)}"
        raise Fault("energy", f"{found}, with error={guarantee.error:g}")
    return "exact" if guarantee.exact else "bounded" if guarantee.proven else "unproven"


def audit(case):
    scope = {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", QdslWarning)
        try:
            exec(case.source, scope)
            exports = {vartype: scope["model"].to_arrays(vartype) for vartype in ("BINARY", "SPIN")}
        except QdslError as error:
            possible = np.any(feasibility(case, owned_up=False)[0])
            denied = possible and re.search("can never hold|no grid point", str(error))
            return Verdict("refused", "as impossible, though it is not" if denied else "", str(error))
        try:
            return Verdict(judge(case, scope, exports, any(each.category is QdslWarning for each in caught)))
        except Fault as fault:
            return Verdict("overstated", *fault.args)

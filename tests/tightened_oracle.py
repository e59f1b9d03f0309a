"""Holds a tightened model to the truth in fractions, through qdsl's public names alone."""

import random
import warnings

import numpy as np
import oracle
from exact_terms import total
from oracle import EPSILON, NEAR_TIE, Fault, Landscape, Verdict

from qdsl import QdslError, QdslWarning

MAX_BITS = 14


def audit(case):
    """With either ``keep``, and any feasible point as the incumbent: it is the optimum half of the time."""
    scope, choices = {}, random.Random(case.source)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", QdslWarning)
        try:
            exec(case.source, scope)
        except QdslError as error:
            return Verdict("refused", "", str(error))
        model, keep = scope["model"], choices.choice(["optimum", "feasible"])
        shape = [len(each.grid) for each in case.variables][::-1]
        surely, maybe = oracle.feasibility(case, owned_up=not model.guarantee.proven)
        objective = total(case.parts)
        surely, maybe, value = (
            np.broadcast_to(each, shape).ravel() for each in (surely, maybe, objective.value)
        )
        if not surely.any() or (surely != maybe).any():
            return Verdict("refused")
        feasible = np.flatnonzero(surely)
        at = feasible[value[feasible].argmin()] if choices.random() < 0.5 else choices.choice(feasible)
        index = np.unravel_index(at, shape)[::-1]
        has_bits = [any(label.startswith(each.label) for label in model.variables) for each in case.variables]
        incumbent = {
            each.label: float(each.grid[k])
            for each, k, free in zip(case.variables, index, has_bits, strict=True)
            if free
        }
        tight = model.tighten(keep, incumbent=incumbent)
        noise = 8 * EPSILON * float(np.max(objective.noise + objective.size))
        try:
            if (
                tight.guarantee.exact < model.guarantee.exact
                or tight.guarantee.proven < model.guarantee.proven
            ):
                raise Fault("weaker", f"{tight.guarantee} from {model.guarantee}")
            return Verdict(judge(case, tight, keep, surely, value, value[at], noise))
        except Fault as fault:
            return Verdict("overstated", *fault.args)


def assignments(case, model):
    """For each bit pattern: its flat position in the truth, whether it is called feasible, and its energy."""
    count = model.num_variables
    result = model.decode(np.arange(2**count)[:, None] >> np.arange(count) & 1, "BINARY")
    frame = result.to_pandas().iloc[np.argsort(result.sampleset.record.sample @ 2 ** np.arange(count))]
    values = [
        frame[each.label] if each.label in frame else [float(each.default)] * len(frame)
        for each in case.variables
    ]
    index = [
        np.abs(np.array(column, float)[:, None] - np.array(each.grid, float)).argmin(axis=1)
        for column, each in zip(values, case.variables, strict=True)
    ]
    shape = [len(each.grid) for each in case.variables]
    return np.ravel_multi_index(index[::-1], shape[::-1]), frame["feasible"].to_numpy()


def judge(case, model, keep, feasible, value, attained, noise):
    if model.num_variables > MAX_BITS:
        return "too large"
    guarantee, (linear, upper, offset) = model.guarantee, model.to_arrays()
    place, called_feasible = assignments(case, model)
    if (called_feasible & ~feasible[place]).any():
        raise Fault("feasible", "an infeasible assignment is called feasible")
    spread = sum(float(np.ptp(part.value)) for part in case.parts)
    tie, optimum = case.irrational * NEAR_TIE * spread / len(case.variables), value[feasible].min()
    kept = np.unique(place[called_feasible])
    if not len(kept) or value[kept].min() - optimum > tie + 2 * guarantee.error:
        raise Fault("removed", "no optimum remains")
    if keep == "feasible" and len(set(value[kept])) < len(set(value[feasible])):
        raise Fault("removed", "a feasible assignment is gone")
    if not guarantee.proven:
        return "unproven"

    landscape = Landscape(upper.toarray() + np.diag(linear), np.arange(len(linear)))
    energies = landscape.least()
    for at in landscape.ground(energies):
        if not called_feasible[at]:
            raise Fault("infeasible ground state", f"pattern {at}")
        if value[place[at]] - optimum > tie + 2 * guarantee.error:
            raise Fault("ground state is no optimum", f"pattern {at}")
    bound = guarantee.error + noise + 1e-13 * spread + landscape.rounding + 16 * EPSILON * abs(offset)
    floor = np.minimum(value[place], attained).astype(float)
    if (energies + offset < floor - bound)[called_feasible].any():
        raise Fault("energy", "a false slack takes it below both the objective and the incumbent's")
    return "exact" if guarantee.exact else "bounded"

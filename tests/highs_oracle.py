"""Holds what HiGHS claims of a random model to the truth in fractions."""

from fractions import Fraction

import numpy as np
from exact_terms import total
from oracle import EPSILON, NEAR_TIE, feasibility
from random_models import compile_case, run

from qdsl import InfeasibleError, QdslError
from qdsl.errors import silenced


def audit(case):
    """One of "optimal", "infeasible", "unproven" and "refused". A false claim raises."""
    scope = {}
    try:
        with silenced():
            exec(case.source, scope)
    except QdslError:
        return "refused"
    model, objective = scope["model"], total(case.parts)
    shape = [len(each.grid) for each in reversed(case.variables)]
    values, surely, maybe = (
        np.broadcast_to(each, shape)
        for each in (objective.value, *feasibility(case, not model.guarantee.proven))
    )
    try:
        result = model.solve("highs")
    except InfeasibleError:
        assert not surely.any(), "called infeasible"
        return "infeasible"
    spread = sum(float(np.ptp(part.value)) for part in case.parts)
    noise = 32 * EPSILON * float(np.max(objective.size + objective.noise))
    noise += case.irrational * NEAR_TIE * spread
    optimum = values[surely].min() if surely.any() else np.inf
    assert result.bound <= optimum + noise, f"the bound {result.bound} is above the optimum {float(optimum)}"
    for solution in result:
        known = {each.label for each in case.variables if each.label in result.to_pandas()}
        at = tuple(
            np.abs(np.array(each.grid, float) - found).argmin()
            for each in reversed(case.variables)
            for found in [solution[eval(each.label, scope)] if each.label in known else float(each.default)]
        )
        assert solution.feasible and maybe[at], "an infeasible solution"
        assert not result.optimal or values[at] <= optimum + Fraction(noise), "no optimum"
    assert result.optimal or result.info["unmet"]["optimal"]
    return "optimal" if result.optimal else "unproven"


def audit_nested(case):
    """The same for a model of ``random_models``, against every assignment."""
    try:
        with silenced():
            model = compile_case(case, run(case.source))
    except QdslError:
        return "refused"
    compiled = model._compiled
    sizes = compiled.problem.symbols.steps[compiled.layout.variables] + 1
    every = model.decode(compiled.complete(np.indices(sizes).reshape(len(sizes), sizes.prod())), "BINARY")
    try:
        result = model.solve("highs")
    except InfeasibleError:
        assert not every[0].feasible, "called infeasible"
        return "infeasible"
    assert result.bound <= every[0].objective + 1e-9 and all(each.feasible for each in result)
    return "optimal" if result.optimal else "unproven"

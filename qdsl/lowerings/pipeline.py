"""The passes, in order.

``lower_atoms`` takes each atom along a symbolic route (Legendre, inverse Legendre, Wolfe dual, penalty).
Binary expansion and spin substitution come last, when the QUBO is written out.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from qdsl.analysis.conditioning import is_bracket
from qdsl.analysis.facts import Analysis
from qdsl.ir.arrays import Array, any_by, is_whole
from qdsl.ir.problem import Problem
from qdsl.ir.program import NO_MULTIPLIERS, Multipliers, Program
from qdsl.ir.symbols import Role
from qdsl.lowerings.atoms.lower import lower_atoms
from qdsl.lowerings.conditions.lagrangian import lower_priced
from qdsl.lowerings.conditions.lower import lower_conditions
from qdsl.lowerings.conditions.tables import lower_tables
from qdsl.lowerings.degree_reduction import reduce_degree
from qdsl.lowerings.validity import penalise_invalid_patterns
from qdsl.reductions.base import Reduced
from qdsl.reductions.centring import centre
from qdsl.reductions.screening import screen

PASSES = (lower_priced, lower_tables, lower_atoms, lower_conditions, penalise_invalid_patterns, reduce_degree)


def lower(problem: Problem, multipliers: Multipliers = NO_MULTIPLIERS, rounded: bool = False) -> Program:
    """The rows of a ``rounded`` problem are no longer as written, so their tolerances outlast centring."""
    reduced = _prepared(problem, rounded)
    program = Program.start(reduced.problem, reduced.unresolved * reduced.problem.conditions.tolerance)
    if len(multipliers):
        program = replace(program, multipliers=multipliers)
    for rewrite in PASSES:
        program = rewrite(program)
    return program


def _prepared(problem: Problem, rounded: bool = False) -> Reduced:
    centred = centre(problem, rounded)
    return centred.then(partial(screen, unresolved=centred.unresolved))


def serves_any_values(program: Program, problem: Problem, ids: Array) -> bool:
    """Whether ``ids`` are all of the placeholders, and only scale terms, so that no value changes a form."""
    if problem is not program.problem or Analysis(problem).ill_conditioned:
        return False
    if problem.derived:  # which must be worked out and checked
        return False
    is_free = problem.symbols.is_open & ~problem.shaping
    return bool(is_free[ids].all() and any_by(ids, len(is_free))[problem.unbound].all())


def still_serves(program: Program, before: Problem, after: Problem, ids: Array) -> bool:
    """Whether the program for ``before`` is one for ``after`` too, which holds the symbols ``ids``."""
    source = program.problem
    if (source.symbols.role[ids] != Role.PLACEHOLDER).any():
        return False
    if Analysis(before).ill_conditioned and not Analysis(after).ill_conditioned:
        return False
    # A large value must cancel against the variables' offsets before anything is multiplied by it.
    brackets = [node.args[0] for node in before.nodes if is_bracket(node)]
    if brackets and before.beneath(*brackets)[ids].any():
        return False
    inside = ids[source.shaping[ids]]
    if not len(inside):
        return True
    # Grids were found on the assumption that a placeholder inside an atom or a condition is whole.
    if program.provisional or not is_whole(after.symbols.lower[inside]).all():
        return False
    reduced = _prepared(after)
    # A huge value widens a condition's tolerance, perhaps past half a step δ. A slack's `least` is 2δ².
    tolerance, least = reduced.problem.conditions.tolerance, program.enforcement.least
    widened = (tolerance > source.conditions.tolerance) & (least > 0) & (8 * tolerance**2 >= least)
    return not (widened | reduced.unresolved).any()

"""The passes, in order.

``lower_atoms`` takes each atom along a symbolic route (Legendre, inverse Legendre, Wolfe dual, penalty).
Binary expansion and spin substitution come last, when the QUBO is written out.
"""

from __future__ import annotations

from qdsl.ir.problem import Problem
from qdsl.ir.program import Program
from qdsl.passes.atoms import lower_atoms
from qdsl.passes.centring import centre
from qdsl.passes.conditions import lower_conditions
from qdsl.passes.degree_reduction import reduce_degree
from qdsl.passes.screening import screen
from qdsl.passes.validity import penalise_invalid_patterns

PASSES = (lower_atoms, lower_conditions, penalise_invalid_patterns, reduce_degree)


def lower(problem: Problem) -> Program:
    centred = centre(problem)
    screened = screen(centred.problem, centred.blurred)
    program = Program.start(screened, centred.blurred * screened.conditions.tolerance)
    for rewrite in PASSES:
        program = rewrite(program)
    return program

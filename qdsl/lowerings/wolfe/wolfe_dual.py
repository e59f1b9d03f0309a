"""The Wolfe dual, which turns the maximum over t into a minimum, and the ways to solve its constraint."""

from __future__ import annotations

from dataclasses import replace

from qdsl.lowerings.wolfe.form import Form, root, symbols
from qdsl.lowerings.wolfe.inverse_legendre import inverse_legendre
from qdsl.lowerings.wolfe.legendre import legendre


def wolfe_dual(form: Form) -> Form:
    assert form.slopes is not None
    t, z1, z2 = symbols("t z1 z2")
    lo, hi = form.slopes
    lagrangian = -form.value + z1 * (lo - t) + z2 * (t - hi)
    return replace(
        form,
        value=(-lagrangian).expand().collect(t),
        over=("t", "z1", "z2"),
        residual=lagrangian.diff(t),
        maximised=False,
        name="wolfe_dual",
        note="minus the Lagrangian, where its slope along t is 0",
    )


DUAL = (legendre, inverse_legendre, wolfe_dual)


def solve_for_t(form: Form) -> Form:
    """Where the conjugate is curved, the constraint fixes t and needs no penalty."""
    t = symbols("t")
    square = (-form.value.diff(t, 2) / 2, root(form.residual, t))
    note = "the constraint gives t, so there is no penalty"
    return Form(form.value.subs(t, 0), ("z1", "z2"), squares=(square,), name="solve_for_t", note=note)


def split_variable(form: Form) -> Form:
    """Where m is one variable, the constraint becomes its encoding and needs no penalty."""
    m = symbols("m")
    value = form.value.subs(m, root(form.residual, m)).expand()
    note = "the variable is encoded by z1 and z2, so the constraint holds with no penalty"
    return Form(value, ("z1", "z2"), residual=form.residual, name="split_variable", note=note)

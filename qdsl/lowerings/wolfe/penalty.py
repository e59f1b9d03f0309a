"""The penalty method, and what it makes possible: t only multiplies the residual, so it can be a constant."""

from __future__ import annotations

from dataclasses import replace

from qdsl.lowerings.wolfe.form import Form, root, symbols


def penalty(form: Form) -> Form:
    square = (symbols("M"), form.residual)
    return replace(
        form, residual=None, squares=(square,), name="penalty", note="the constraint, squared, at weight M"
    )


def drop_t(form: Form) -> Form:
    """Midway between the slopes, t costs no bit and halves the M that is needed."""
    assert form.slopes is not None
    value = form.value.subs(symbols("t"), sum(form.slopes) / 2).expand()
    return replace(form, value=value, over=("z1", "z2"), name="drop_t", note="t is held between the slopes")


def take_value(form: Form) -> Form:
    """At t = 0 what is left is f(m) itself, which other terms can use."""
    note = "t is held at 0, so the unsquared part is the atom's value"
    return replace(
        form, value=form.value.subs(symbols("t"), 0), over=("z1", "z2"), name="take_value", note=note
    )


def complementarity(form: Form) -> Form:
    """Where a larger value could pay, z1 and z2 must not both be positive."""
    weight, z1, z2 = symbols("C z1 z2")
    note = "one of z1 and z2 must be 0, at weight C"
    return replace(form, complement=weight * z1 * z2, name="complementarity", note=note)


def cap(form: Form) -> Form:
    """A curve flat beyond 1 and capped below q: slide it by z, or pay its height at q for a jump R."""
    m, q, jump, z, b = symbols("m q R z b")
    square = (form.value.diff(m, 2) / 2, m - root(form.value.diff(m), m) - z + jump * b)
    note = "z slides the parabola along the flat part, and the bit b pays the cap"
    return Form(form.value.subs(m, q) * b, ("b", "z"), squares=(square,), name="cap", note=note)

"""The inverse Legendre transform, f(m) = −min over t of f*(t) − m·t."""

from __future__ import annotations

from dataclasses import replace

from qdsl.lowerings.wolfe.form import Form, symbols


def inverse_legendre(form: Form) -> Form:
    """A maximum, so H can take it as it is only under a negative factor."""
    m, t = symbols("m t")
    value = m * t - form.conjugate
    note = "f(m) = -min(f*(t) - m*t), a maximum over t"
    return replace(form, value=value, over=("t",), maximised=True, name="inverse_legendre", note=note)

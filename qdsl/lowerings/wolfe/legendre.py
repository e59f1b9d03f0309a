"""The Legendre transform, f*(t) = sup over m of m·t − f(m)."""

from __future__ import annotations

from qdsl.lowerings.wolfe.form import Form, root, symbols


def legendre(form: Form) -> Form:
    m, t = symbols("m t")
    if form.value.is_Piecewise:
        # For t between the two slopes, m·t − f(m) rises up to the kink and falls after it.
        left, right = (piece.expr for piece in form.value.args)
        function, peak, slopes = left, root(left - right, m), (left.diff(m), right.diff(m))
    else:
        function, peak, slopes = form.value, root(form.value.diff(m) - t, m), symbols("lo hi")
    conjugate = (m * t - function).subs(m, peak).expand()
    return Form(conjugate, slopes=slopes, conjugate=conjugate, name="legendre", note="the conjugate f*(t)")

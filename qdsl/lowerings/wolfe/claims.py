"""What the last form of a kink implies: the weights, the error and the best values are all read from it.

Each function first checks, as an identity in sympy, the premise of the proof in ``weights/atoms.py``.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from qdsl.lowerings.wolfe.form import Form, require, symbols


def _equal(left: Any, right: Any) -> bool:
    return bool((left - right).expand() == 0)


def _sides() -> tuple[Any, Any]:
    """The kink as solutions are judged by it, stated apart from the definition that the passes start from."""
    m, v, lo, hi = symbols("m v lo hi")
    return lo * (m - v), hi * (m - v)


@cache
def excess_prices(form: Form) -> dict[str, list[Any]]:
    """For z1 and z2: what the value gains over f(m) per unit of excess in that slack, at each choice of t.

    With the residual r = z2 − z1 − (m − v), the value must be hi·z2 − lo·z1 plus a multiple of r.
    """
    m, t, v, z1, z2, r, weight = symbols("m t v z1 z2 r M")
    (below, above), residual = _sides(), z2 - z1 - (m - v)
    value = form.value.subs(m, v + z2 - z1 - r).expand()
    slope = value.diff(r)
    true = below.subs(m, v - z1) + above.subs(m, v + z2)
    require(form, _equal(value.subs(r, 0), true), "is not the kink where its residual is 0")
    require(form, not slope.has(r, z1, z2) and slope.diff(t, 2) == 0, "is not linear in its residual")
    require(form, not form.maximised, "is a maximum")
    if form.squares:
        squares = sum(gain * base**2 for gain, base in form.squares)
        require(form, _equal(squares, weight * residual**2), "does not penalise its residual by M·r²")
    else:
        require(form, slope == 0 and _equal(form.residual**2, residual**2), "leaves its residual free")
    slopes = [slope.subs(t, end) for end in form.slopes or ()] if "t" in form.over else [slope]
    return {
        "z1": [-(below.diff(m) + each) for each in slopes],
        "z2": [above.diff(m) + each for each in slopes],
    }


@cache
def overlap_price(form: Form) -> Any:
    """What the value gains as z1 and z2 rise together, which leaves the residual as it is."""
    weight, z1, z2 = symbols("C z1 z2")
    require(form, _equal(form.complement, weight * z1 * z2), "does not penalise an overlap by C·z1·z2")
    return form.value.diff(z1) + form.value.diff(z2)


@cache
def slope_along_t(form: Form) -> Any:
    """It is positive where t is best at its upper end."""
    t = symbols("t")
    if form.maximised:
        ends = zip(form.slopes or (), _sides(), strict=True)
        is_kink = all(_equal(form.expr.subs(t, end), side) for end, side in ends)
        require(form, is_kink and form.expr.diff(t, 2) == 0, "is not the kink at its ends")
    return form.value.diff(t) * (1 if form.maximised else -1)

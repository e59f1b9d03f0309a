"""The sequences of symbolic passes that an atom can take. Each runs once, on one scalar formula."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from itertools import accumulate
from typing import Any

from qdsl.ir.curves import Curve, Smooth
from qdsl.lowerings.wolfe.form import Form, symbols
from qdsl.lowerings.wolfe.inverse_legendre import inverse_legendre
from qdsl.lowerings.wolfe.legendre import legendre
from qdsl.lowerings.wolfe.penalty import cap, complementarity, drop_t, penalty, take_value
from qdsl.lowerings.wolfe.wolfe_dual import solve_for_t, split_variable, wolfe_dual

_DUAL = (legendre, inverse_legendre, wolfe_dual)

ROUTES: dict[str, tuple[Callable[[Form], Form], ...]] = {
    "wolfe": (*_DUAL, penalty),
    "midpoint": (*_DUAL, penalty, drop_t),
    "split": (*_DUAL, split_variable),
    "legendre": (legendre, inverse_legendre),
    "value": (*_DUAL, penalty, take_value),
    "pinned": (*_DUAL, penalty, take_value, complementarity),
    "smooth": (*_DUAL, solve_for_t),
    "capped": (cap,),
}


def kink(m: Any) -> Any:
    """Slope ``lo`` up to ``v``, and the larger ``hi`` after it. Every polyline is a signed sum of these."""
    import sympy

    lo, hi, v = symbols("lo hi v")
    return sympy.Piecewise((lo * (m - v), m <= v), (hi * (m - v), True))


def derive(route: str, curve: Curve) -> tuple[Form, ...]:
    """The definition, and the form after each pass."""
    return _run(route, curve.definition if isinstance(curve, Smooth) else kink)


@cache
def _run(route: str, definition: Callable[[Any], Any]) -> tuple[Form, ...]:
    start = Form(definition(symbols("m")))
    return tuple(accumulate(ROUTES[route], lambda form, rewrite: rewrite(form), initial=start))

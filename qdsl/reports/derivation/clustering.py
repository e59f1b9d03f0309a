"""The clustering paper's two terms in its own symbols, which is how ``Step.expr`` gives them."""

from __future__ import annotations

from typing import Any

from qdsl.lowerings.wolfe.form import symbols
from qdsl.targets.qubo.spin_substitution import as_spin


def distances(shape: tuple[int, ...], spin: bool) -> Any:
    import sympy

    i, j, a = symbols("i j a")
    d, q, s = map(sympy.IndexedBase, "dqs")
    points = (j, 0, shape[0] - 1), (i, 0, shape[0] - 1)
    if len(shape) == 1:
        return sympy.Sum(d[i, j] * s[i] * s[j], *points) / 2
    pair = (as_spin(s[i, a]) * as_spin(s[j, a])).expand() if spin else q[i, a] * q[j, a]
    # Since d is symmetric, the sum does not tell s[j] alone from s[i] alone.
    terms = (
        term.subs(j, i) if term.atoms(sympy.Indexed) == {s[j, a]} else term
        for term in sympy.Add.make_args(pair)
    )
    factor, merged = sympy.Add(*terms).as_content_primitive()
    return factor * sympy.Sum(d[i, j] * merged, (a, 0, shape[1] - 1), *points) / 2


def misses(count: int, size: int, scale: float, spin: bool) -> Any:
    import sympy

    from qdsl.reports.derivation.evaluation import number

    i, a, b, y = symbols("i a b y")
    weight, q, s = map(sympy.IndexedBase, ("lambda", "q", "s"))
    members = (a, 0, size - 1)
    if spin:
        # With y the sum of the spins, y² is their number plus twice the sum over pairs.
        pairs, linear, constant = sympy.Poly((as_spin(y + size - 1) - 1) ** 2, y).all_coeffs()
        miss = 2 * pairs * sympy.Sum(s[i, a] * s[i, b], (b, 0, a - 1), members)
        miss += linear * sympy.Sum(s[i, a], members) + constant + pairs * size
    else:
        miss = (sympy.Sum(q[i, a], members) - 1) ** 2
    return sympy.Sum(number(scale) * weight[i] * miss, (i, 0, count - 1))

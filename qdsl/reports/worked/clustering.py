"""The clustering paper's two terms, as sums over points and clusters."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qdsl.ir.arrays import Array
from qdsl.lowerings.wolfe.form import symbols
from qdsl.reports.worked.lines import EQUALS, Line, line
from qdsl.reports.worked.part import Formula, Part, Stage
from qdsl.tables import counted
from qdsl.targets.qubo.compiled import Compiled
from qdsl.targets.qubo.spin_substitution import as_spin
from qdsl.weights.guarantee import span


def _stage(total: Callable[[], Any], note: str, *more: Callable[[], Line]) -> Stage:
    return Stage(lambda: Formula(total()), lambda: (note, [line(total()), *(each() for each in more)]))


def distance(label: str, shape: tuple[int, ...]) -> Part:
    in_spins = "4H has the coupling d[i, j] within a cluster, and the field sum_{j}(d[i, j])"
    stages = {
        "objective": _stage(partial(_distances, shape, False), "each pair's distance, once"),
        "spin_substitution": _stage(
            partial(_distances, shape, True), "it is in spins already" if len(shape) == 1 else in_spins
        ),
    }
    heading = (
        f"{counted(shape[0], 'point')} i, j in {counted(shape[1], 'cluster') + ' a' if shape[1:] else 'two'}"
    )
    return Part(label, lambda: [line(heading, " clusters" * (len(shape) == 1))], stages)


def _distances(shape: tuple[int, ...], spin: bool) -> Any:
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


def one_hot(compiled: Compiled, label: str, rows: Array, size: int) -> Part:
    """``rows`` are the conditions, each of which wants one of ``size`` bits."""
    total = partial(_misses, len(rows), size, float(compiled.program.enforcement.least[rows[0]]))

    def weights() -> Line:
        pending, values = compiled.weights.pending[rows + 1], compiled.weights.value[rows + 1]
        return line(
            Line("lambda[i]", r"\lambda_i"), EQUALS, "a placeholder" if pending.any() else span(values)
        )

    note = "4H has the coupling 2*lambda[i] within a row, and the field 2*lambda[i]*(K - 2)"
    stages = {
        "penalty": _stage(partial(total, False), "each row's miss, squared", weights),
        "spin_substitution": _stage(partial(total, True), note),
    }
    return Part(label, lambda: [line(f"{counted(len(rows), 'one-hot row')} i of K = {size} bits a")], stages)


def _misses(count: int, size: int, scale: float, spin: bool) -> Any:
    import sympy

    from qdsl.reports.worked.printing import number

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

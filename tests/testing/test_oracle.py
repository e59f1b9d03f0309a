"""The oracle itself: its text means what its fractions say, and it notices a wrong model."""

import random
from fractions import Fraction

import numpy as np
import pytest
from exact_models import PREAMBLE, Case, Writer, draw
from oracle import Landscape, audit


def on_numbers(case, index, verdicts):
    """H from the case's text, by NumPy, with numbers in place of the variables."""
    values = {each.label: float(each.grid[at]) for each, at in zip(case.variables, index, strict=True)}
    *lines, last = case.source.removeprefix(PREAMBLE).splitlines()
    if ".bind(" in last:
        values |= eval(f"dict({last.split('.bind(')[1].split(')')[0]})")

    def declare(name, *bounds, shape=0, **options):
        return (
            np.array([values[f"{name}[{i}]"] for i in range(shape)])
            if shape
            else np.float64(values.get(name))
        )

    def piecewise(m, xs, ys):
        side = int(m >= xs[1])
        return ys[1] + (m - xs[1]) * np.diff(ys)[side] / np.diff(xs)[side]

    scope = dict.fromkeys(["Binary", "Spin", "Integer", "Real", "Placeholder"], declare) | {
        "np": np,
        "Max": max,
        "Min": min,
        "Abs": lambda m, method=None: abs(m),
        "ReLU": lambda m, slope=1, threshold=0, method=None: slope * max(0, m - threshold),
        "Huber": lambda m, delta: m**2 / 2 if abs(m) <= delta else delta * (abs(m) - delta / 2),
        "Piecewise": piecewise,
        "OneHot": lambda x: x.sum() == 1,
        "Const": lambda holds, label: verdicts.extend(np.ravel(holds)) or 0,
    }
    exec("\n".join(lines), scope)
    return scope["H"]


def test_the_text_means_what_the_fractions_say():
    compared = 0
    for seed in range(400):
        case, verdicts = draw(seed), []
        shape = [len(each.grid) for each in case.variables]
        index = list(map(random.Random(seed).randrange, shape))
        rounding = 1e-6 if case.family in ("float32", "cut_off") else 1e-14

        def at(array, shape=shape, index=index):
            return np.broadcast_to(array, shape[::-1])[tuple(index[::-1])]

        miss = on_numbers(case, index, verdicts) - float(sum(at(part.value) for part in case.parts))
        assert abs(miss) <= rounding * sum(at(part.size + part.noise) for part in case.parts), seed
        for row, verdict in zip(case.rows, verdicts, strict=False):  # a fixed variable adds a row
            if at(row.residual.magnitude) > rounding * at(row.residual.size):
                assert verdict == at(row.holds), seed
                compared += 1
    assert compared > 250


def test_ground_states_are_found_below_the_rounding_of_their_energies():
    matrix = np.array([[-1e17, 0, 0], [0, 1.0, -2.0], [0, 0, 0.5]])
    landscape = Landscape(matrix, np.array([0, 1]))
    assert landscape.ground(landscape.least()) == [0b11]


@pytest.mark.parametrize(
    ("H", "fault"),
    [
        ("-x @ [1, 2] + Const(x.sum() <= 1)", ""),
        ("-x @ [1, 2]", "infeasible ground state"),
        ("-x @ [2, 1] + Const(x.sum() <= 1)", "ground state is no optimum"),
        ("-x @ [1, 2] + Const(x.sum() == 1)", "feasible"),
        ("-x @ [1.0001, 2] + Const(x.sum() <= 1)", "objective"),
    ],
)
def test_a_model_of_another_problem_is_a_fault(H, fault):
    writer = Writer(random.Random(0))
    writer.bits(2)
    terms = [each.term for each in writer.vector]
    writer.parts.append(writer.dot([Fraction(-1), Fraction(-2)], terms))
    writer.compare(terms[0] + terms[1], "<=", writer.constant(1))
    source = f"{PREAMBLE}x = Binary('x', shape=2)\nmodel = ({H}).compile()"
    verdict = audit(Case("", source, writer.variables, writer.parts, writer.rows, False))
    assert verdict[:2] == ("overstated" if fault else "exact", fault)

"""A pickle names each class by the module that held it in its release, and each slot by its name there."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import qdsl

RELEASED = {
    "qdsl.atoms.relu": "ReLU",
    "qdsl.atoms.extrema": "Max",
    "qdsl.atoms.distance": "Distance",
    "qdsl.language.expression": "Condition",
}
PICKLES = Path(__file__).with_name("released_expressions.pickle")  # run this file on 0.1.0 to write it
SOURCES = [
    "2 * x[0] * x[1] * x[2] * x[3]",
    "sum(k * x[k % 4] * x[k % 3] for k in range(20)) - x[0] * x[1] * x[2] + x[3] + 1.5",
    "x @ np.arange(16).reshape(4, 4) @ x + np.concatenate([x, x + 1])[2:6].sum()",
    "(sparse.eye_array(4, k=1) @ x - 1) @ [1, 2, 3, 4]",
    "ReLU(n - x[0]) + Abs(n, label='size') - Max(x[0], n) + Min(x[1], n) + (n + x[2]) ** 2",
    "Piecewise(n, [-2, 0, 3], [1, 0, 2]) + Huber(n, 1) + QLoss(n, -1) + Function(n, np.cos, 0.1)",
    "Const(x.sum() <= 2) + 3 * Const(OneHot(x), 'one') + Const(x[0] * x[1], 'apart', 2) + Const(n != 1)",
    "Distance([[0.0], [1.0], [5.0]], Spin('s', shape=3), normalize=True)",
    "x[0] + n >= 2",
    "OneHot(x)",
]


def written(source):
    variables = {"x": qdsl.Binary("x", shape=4), "n": qdsl.Integer("n", -2, 3)}
    return eval(source, {**vars(qdsl), **variables, "np": np, "sparse": sparse})


def uses(part):
    if isinstance(part, qdsl.Condition):
        return [qdsl.Const(part), qdsl.Indicator(part).sum(), qdsl.Const(part | qdsl.Binary("other"))]
    return [part, 2 * part + qdsl.Binary("other")]


@pytest.mark.parametrize(("module", "name"), RELEASED.items())
def test_a_class_is_found_where_the_release_had_it(module, name):
    assert pickle.loads(f"c{module}\n{name}\n.".encode()) is getattr(qdsl, name)


@pytest.mark.parametrize("source", SOURCES)
def test_what_the_release_pickled_compiles_as_if_written_today(source):
    old = pickle.loads(pickle.loads(PICKLES.read_bytes())[source])
    for found, expected in zip(uses(old), uses(written(source)), strict=True):
        assert repr(found) == repr(expected)
        assert found.compile().to_bqm() == expected.compile().to_bqm()


if __name__ == "__main__":
    PICKLES.write_bytes(pickle.dumps({source: pickle.dumps(written(source)) for source in SOURCES}))

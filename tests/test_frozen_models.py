"""A compiled model depends on nothing that can change afterwards, and a copy of it is the same model."""

import copy
import os
import pickle
import subprocess
import sys
import types

import dimod
import numpy as np
import pytest
from scipy import sparse

import qdsl
from qdsl import Binary, Const, Function, Integer, Piecewise, Placeholder, QdslError, Real, ReLU

b, n, p = Binary("b"), Integer("n", 0, 7), Placeholder("p", lower=0, upper=2)
GAIN = np.ones(1)


def scaled_cosine(t):
    return GAIN[0] * np.cos(2 * np.pi * t)


class Wave:
    def __init__(self, gain):
        self.gain = gain

    def __call__(self, t):
        return self.gain[0] * np.cos(2 * np.pi * t)


READERS = {
    "closure": lambda gain: lambda t: gain[0] * np.cos(2 * np.pi * t),
    "default": lambda gain: lambda t, gain=gain: gain[0] * np.cos(2 * np.pi * t),
    "global": lambda gain: lambda t: scaled_cosine(t),
    "object": Wave,
    "method": lambda gain: Wave(gain).__call__,
}


@pytest.fixture
def gain():
    yield GAIN
    GAIN[:] = 1


@pytest.fixture(params=["saved", "pickled", "copied"])
def duplicate(request, tmp_path):
    def saved(model):
        model.save(tmp_path / "model.qdsl")
        return qdsl.load(tmp_path / "model.qdsl")

    ways = {"saved": saved, "pickled": lambda it: pickle.loads(pickle.dumps(it)), "copied": copy.deepcopy}
    return ways[request.param]


def best(model):
    (found,) = model.decode(dimod.ExactSolver().sample(model.to_bqm()).truncate(1))
    return found.energy, found.objective


def objective(model, values):
    return model.decode(model.encode(values)).best.objective


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_function_whose_data_changes(reader, gain):
    f, fine = reader(gain), Real("fine", 0, 0.25, steps=3 * 2**21)
    listed, dense = Function(n / 8, f, 1e-9).compile(), Function(fine, f, 0.1).compile()
    unbound = (Function(p * b, f, 1e-9) + b / 2).compile()
    gain[:] = 5
    assert objective(listed, {n: 4}) == pytest.approx(-1)
    assert listed.fix({n: 4}).to_qubo() == ({}, pytest.approx(-1))
    assert objective(dense, {fine: 1 / 6}) == pytest.approx(0.5, abs=1e-13)
    assert best(unbound.bind(p=0.5)) == pytest.approx((-0.5, -0.5))
    assert objective(Function(n / 8, f, 1e-9).compile(), {n: 4}) == pytest.approx(-5)


def test_a_function_that_reads_what_cannot_be_copied():
    settings = types.ModuleType("settings")
    settings.gain = 1
    model = (Function(p * b, lambda t: settings.gain * np.cos(2 * np.pi * t), 1e-9) + b / 2).compile()
    assert best(model.bind(p=0.5)) == pytest.approx((-0.5, -0.5))
    settings.gain = 5
    assert best(model.bind(p=1)) == pytest.approx((1, 1))
    with pytest.raises(QdslError, match="its function has changed"):
        model.bind(p=0.5)


def test_default_labels_do_not_follow_a_functions_data(gain):
    H = n + Const(Function(n / 8, READERS["closure"](gain), 1e-9, label="f") <= 5)
    before, model = list(H.compile().weights), H.compile()
    gain[:] = 2
    assert list(model.weights) == before


def test_a_copy_binds_a_fraction_rightly_or_refuses(duplicate):
    other = duplicate((Function(p * b, scaled_cosine, 1e-9) + b / 2).compile())
    assert best(other.bind(p=2)) == pytest.approx((1, 1))
    if duplicate is copy.deepcopy:
        assert best(other.bind(p=0.5)) == pytest.approx((-0.5, -0.5))
    else:
        with pytest.raises(QdslError, match="bind the fraction first"):
            other.bind(p=0.5)


def test_a_fraction_that_stays_in_the_table(duplicate):
    other = duplicate(Function(p * (n - 3) * 2 + b, np.cos, 1e-9).compile())
    assert objective(other.bind(p=0.5), {n: 6, b: 0}) == pytest.approx(np.cos(3))


@pytest.mark.parametrize("tolerance", [1e-9, 0.3])
def test_a_copy_is_the_same_model_after_fix(duplicate, tolerance):
    model = Function(n + 8 * b, lambda t: np.sin(t / 2), tolerance).compile()
    mine, theirs = model.fix({b: 1}), duplicate(model).fix({b: 1})
    assert mine.to_qubo() == theirs.to_qubo() and mine.num_variables < model.num_variables - 1
    assert mine.guarantee.error == theirs.guarantee.error <= tolerance
    for value in range(8):
        assert objective(theirs, {n: value}) == pytest.approx(np.sin((value + 8) / 2), abs=1e-15)


def test_a_fraction_elsewhere_is_no_obstacle(duplicate):
    t = Integer("t", 10**9, 10**9 + 3)
    model = duplicate((Function(0.1 * t - 10**8 + 0.3 * b, np.sin, 1e-3) + p * b).compile())
    assert objective(model.bind(p=0.5).fix({t: 10**9 + 1}), {b: 1}) == pytest.approx(np.sin(0.4) + 0.5)


def test_a_table_far_from_zero_keeps_every_point():
    t = Integer("t", 10**14, 10**14 + 3)
    model = Function(t, lambda value: value % 2, 1e-9).compile()
    assert [objective(model, {t: 10**14 + step}) for step in range(4)] == [0, 1, 0, 1]


def test_arrays_that_go_in_or_come_out_are_copies():
    data = [np.array([1.0, 2.0]) for _ in range(9)]
    matrix = sparse.csr_array(np.eye(2))
    x, price = Integer("x", 0, data[0], shape=2), Placeholder("price", shape=2)
    H = price @ x + ReLU(matrix @ x, data[1], data[2] - 1).sum() + Piecewise(x[0], data[3], data[4])
    H += Const(x <= data[5] - 1, "cap", weight=data[6]) + Const(x >= [0, 1], "floor")
    model = H.compile().bind(price=data[7]).reweight({"floor": data[8]})
    expected = copy.deepcopy(model).to_qubo()
    linear, upper, _ = model.to_arrays()
    for each in (*data, matrix.data, linear, upper.data, *(model.weights[key] for key in ("cap", "floor"))):
        each[:] = 77
    model.variables.clear()
    assert model.to_qubo() == expected == model.reweight({}).to_qubo()


LABELS = """
from qdsl import *
name = frozenset("abcd")
n, m = Integer(name, 0, 3), Integer(("k", name), 0, 2, encoding="one_hot")
x, y, z = Binary(frozenset("efgh")), Binary("y"), Binary("z")
model = (n - m + Const(n + m <= 3) + 3 * x * y * z - 2 * x * y * Binary("w")).compile()
print([each for each in model.variables if isinstance(each, str)], list(model.weights))
"""


def test_a_set_as_a_name_gives_the_same_labels_in_every_process():
    command = [sys.executable, "-c", LABELS]
    first, second = (
        subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    )
    assert first == second and "frozenset({'a', 'b', 'c', 'd'}).bit0" in first

"""The same scripts, run on PyQUBO and on its stand-in."""

import importlib
import inspect
import itertools
import operator
import pickle
import pkgutil
import random
import subprocess
import sys

import dimod
import numpy as np
import pytest

import qdsl
from qdsl import QdslError, QdslWarning
from qdsl.compat import pyqubo as ours

theirs = pytest.importorskip("pyqubo")

FEED = {"p": -1.5, "M": 4.0, "unused": 1.0}


def random_program(P, seed, degree):
    """An expression of at most this degree, and the labels of the bits that it may use."""
    rng, names = random.Random(seed), (f"part{i}" for i in itertools.count())
    x = P.Array.create("x", 2, "BINARY")
    kind = rng.choice(["Log", "Unary", "OneHot", "Order"])
    strength = [rng.choice([3, P.Placeholder("M")])] * kind.startswith("O")
    n = getattr(P, f"{kind}EncInteger")("n", (-1, 1), *strength)
    bits = [x[0], x[1], P.Binary("a")]

    def build(degree, depth):
        number = rng.choice([-2, -1, 0.5, 3, np.float64(0.25), np.int64(2)])
        if not depth:
            return rng.choice([*bits, P.Spin("s"), n] if degree else [P.Num(number), P.Placeholder("p")])

        def part(degree=degree):
            return build(degree, rng.randrange(depth))

        split = rng.randint(0, degree)
        forms = [
            lambda: part() + 1.0 * part(),
            lambda: part() - part(),
            lambda: sum([1.0 * part() for _ in range(3)]),
            lambda: part(split) * part(degree - split),
            lambda: part(degree // 2) * part(degree - degree // 2),
            lambda: part(degree // 2) ** 2,
            lambda: number * part() + number,
            lambda: number - part() / 4,
            lambda: P.SubH(part(), next(names)),
            lambda: P.Constraint(part(), next(names)),
            lambda: P.Constraint(part(), next(names), condition=lambda value: value > 0),
        ]
        if degree >= 2:
            gate, penalty = rng.choice(["And", "Or", "Xor"]), rng.choice(["AndConst", "OrConst"])
            forms += [
                lambda: getattr(P, gate)(P.Not(rng.choice(bits)), rng.choice(bits)),
                lambda: getattr(P, penalty)(*rng.sample(bits, 3), next(names)),
                lambda: P.WithPenalty(rng.choice(bits), bits[0] * bits[2], next(names)),
            ]
        return rng.choice(forms)()

    return build(degree, 4) + 1.0 * build(degree, 4) + 1.0 * build(degree, 3)


def unordered(terms):
    return {frozenset(pair): bias for pair, bias in terms.items()}


@pytest.mark.parametrize("seed", range(120))
def test_quadratic_programs_export_and_decode_alike(seed):
    # Every number is a small dyadic one, so both libraries compute exactly.
    mine, peer = (random_program(P, seed, 2).compile() for P in (ours, theirs))
    assert set(mine.variables) == set(peer.variables)
    (q, offset), (peer_q, peer_offset) = (model.to_qubo(feed_dict=FEED) for model in (mine, peer))
    assert (unordered(q), offset) == (unordered(peer_q), peer_offset)
    (h, j, offset), (peer_h, peer_j, peer_offset) = (m.to_ising(feed_dict=FEED) for m in (mine, peer))
    assert (h, unordered(j), offset) == (peer_h, unordered(peer_j), peer_offset)
    assert mine.to_bqm(feed_dict=FEED).is_almost_equal(without_zeros(peer.to_bqm(feed_dict=FEED)))
    rng = random.Random(seed)
    for vartype, values in (("BINARY", (0, 1)), ("SPIN", (-1, 1))):
        sample = {label: rng.choice(values) for label in mine.variables}
        a, b = (model.decode_sample(sample, vartype, FEED) for model in (mine, peer))
        assert (a.sample, a.energy, a.subh) == (b.sample, b.energy, b.subh)
        assert (a.constraints(), a.constraints(True)) == (b.constraints(), b.constraints(True))


def without_zeros(bqm):
    bqm.remove_interactions_from([pair for pair, bias in bqm.quadratic.items() if not bias])
    return bqm


def least_energies(bqm, labels):
    """For each pattern of the labelled bits, the least energy over the others."""
    samples = dimod.ExactSolver().sample(bqm)
    columns = [samples.variables.index(label) for label in labels]
    least = np.full(2 ** len(labels), np.inf)
    np.minimum.at(
        least, samples.record.sample[:, columns] @ 2 ** np.arange(len(labels)), samples.record.energy
    )
    return least


def test_higher_degrees_reduce_to_the_same_function():
    reduced = 0
    for seed in range(250):
        mine = random_program(ours, seed, 4).compile()
        peer = random_program(theirs, seed, 4).compile(strength=2.0**24)
        labels = [label for label in peer.variables if " * " not in label]
        if max(len(mine.variables), len(peer.variables)) <= 14 and labels:
            reduced += len(mine.variables) > len(labels)
            a, b = (least_energies(model.to_bqm(feed_dict=FEED), labels) for model in (mine, peer))
            np.testing.assert_allclose(a, b, atol=1e-6, err_msg=f"seed {seed}")
    assert reduced >= 20


def test_product_weights_are_derived_unless_given():
    def cubic(P):
        a, b, c = map(P.Binary, "abc")
        return 100 * a * b * c - 10 * (a + b + c)

    assert dimod.ExactSolver().sample(cubic(ours).compile().to_bqm()).first.energy == -20
    for P_strength in (lambda P: 200, lambda P: 2 * P.Placeholder("k")):
        a, b = (cubic(P).compile(P_strength(P)).to_qubo(feed_dict={"k": 75}) for P in (ours, theirs))
        assert (unordered(a[0]), a[1]) == (unordered(b[0]), b[1])
    with pytest.warns(QdslWarning, match="100 is safe"):
        assert cubic(ours).compile(strength=5).to_qubo()[0]["a", "b"] == 5


def test_every_public_name_and_method_is_here():
    modules = {"abc", "absolute_import", "add", "deprecated", "mul", "reduce", "vartype_argument"}
    for name, value in vars(theirs).items():
        if name[0] != "_" and name not in modules and not inspect.ismodule(value):
            assert name in ours.__all__
            members = [each for each in dir(value) if each[0] != "_"] if inspect.isclass(value) else []
            lacking = {each for each in members if not hasattr(getattr(ours, name), each)}
            assert lacking <= {"express", "penalty"}  # set on each instance


@pytest.mark.parametrize(
    "pair",
    [
        lambda P, a, b: (a, P.Binary("a")),
        lambda P, a, b: (a, P.Spin("a")),
        lambda P, a, b: (a + b, a + b),
        lambda P, a, b: (a + b, b + a),
        lambda P, a, b: (a * b, a + b),
        lambda P, a, b: (2 * a, a * 2),
        lambda P, a, b: (-1 * a, -2 * a),
        lambda P, a, b: (a - b, a + -1 * b),
        lambda P, a, b: (a**2, a * a),
        lambda P, a, b: (a / 2, a * 0.5),
        lambda P, a, b: (P.Num(2) * a, 2 * a),
        lambda P, a, b: (P.SubH(a, "h"), P.SubH(a, "g")),
        lambda P, a, b: (P.Constraint(a, "h"), P.Constraint(a, "h")),
        lambda P, a, b: (P.Array([a, b]), P.Array([a, b])),
        lambda P, a, b: (P.Array([a, b]), P.Array([b, a])),
    ],
)
def test_equality_compares_expressions(pair):
    (x, y), (u, v) = (pair(P, P.Binary("a"), P.Binary("b")) for P in (ours, theirs))
    assert (x == y, x != y) == (u == v, u != v)
    assert isinstance(x, ours.Array) or (hash(x) == hash(y)) == (x == y)


@pytest.mark.parametrize(
    "script",
    [
        lambda P, x, v: x.T[2] * x[:, 0] - 3,
        lambda P, x, v: 2 - x / 4 + v[0],
        lambda P, x, v: (-x).reshape((3, 2)) * np.arange(6).reshape(3, 2),
        lambda P, x, v: x.dot(v),
        lambda P, x, v: x @ x.T,
        lambda P, x, v: x.matmul(np.arange(6).reshape(3, 2)),
        lambda P, x, v: x.reshape((1, 2, 3)).dot(np.arange(12).reshape(2, 3, 2)),
        lambda P, x, v: P.Array([v.dot([1, 2, 3]), np.sum(x), sum(v), np.dot([1, 2, 4], v)]),
        lambda P, x, v: P.Array(np.ones((2, 3)) @ v).subtract(x[(0, 1), 1]).mul(2).div(8).add(1),
        lambda P, x, v: P.Array.fill(v[1], (2, 3)) * x,
        lambda P, x, v: P.Array([P.XorConst(*x[0], "k"), P.NotConst(x[0, 0], x[1][2], "j")]),
        lambda P, x, v: P.Array([P.LogEncInteger("n", (2, 2 + span)) for span in range(1, 10)]),
        lambda P, x, v: P.Array([(n := P.OrderEncInteger("n", (1, 5), 2)), n.more_than(3), n.less_than(3)]),
        lambda P, x, v: P.Array([(n := P.OneHotEncInteger("n", (1, 5), 2)), n.equal_to(4), (n - 2) ** 2]),
    ],
)
def test_arrays_gates_and_integers(script):
    mine, peer = (
        script(P, P.Array.create("x", (2, 3), "BINARY"), P.Array.create("v", 3, dimod.SPIN))
        for P in (ours, theirs)
    )
    assert isinstance(mine, ours.Array) and mine.shape == peer.shape
    for a, b in zip(*(np.array(each.bit_list, dtype=object).flat for each in (mine, peer)), strict=True):
        (q, offset), (peer_q, peer_offset) = a.compile().to_qubo(), b.compile().to_qubo()
        assert (unordered(q), offset) == (unordered(peer_q), peer_offset)


@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_a_sampleset_decodes_alike_and_is_left_alone(vartype):
    def decoded(P):
        x, n = P.Array.create("x", (1, 2), "BINARY"), P.LogEncInteger("n", (0, 3))
        model = (8 * x[0, 0] - 4 * P.Constraint(x[0, 1], "c") + n).compile()
        samples = dimod.ExactSolver().sample(model.to_bqm().change_vartype(vartype, False))
        before = samples.record.copy()
        listed = model.decode_sampleset(samples)
        assert P is theirs or (samples.record == before).all()
        return [
            (d.energy, d.sample, d.subh, d.constraints(), d.array("x", (0, 1)), d.value(2 * n))
            for d in listed
        ]

    assert decoded(ours) == decoded(theirs)


def test_index_labels_are_read_by_label_and_not_by_column():
    model = (ours.Binary("a") + 2 * ours.Binary("b")).compile()
    samples = dimod.SampleSet.from_samples(([[1, 0]], [1, 0]), "BINARY", [2], sort_labels=False)
    assert model.decode_sampleset(samples)[0].sample == {"a": 0, "b": 1}


def test_a_missing_bit_warns_only_if_it_has_terms():
    x = ours.Array.create("x", 3, "BINARY")
    model = (x[0] + x[1] + 0 * x[2]).compile()
    assert model.decode_sample({"x[0]": 1, "x[1]": 0}, "BINARY").array("x", 2) == 0
    with pytest.warns(QdslWarning, match=r"x\[1\]"):
        assert model.energy({"x[0]": 1}, "BINARY") == 1


def test_a_shared_label_hides_no_violation():
    a, b = ours.Binary("a"), ours.Binary("b")
    model = (ours.Constraint(a, "c") + ours.Constraint(2 * b, "c")).compile()
    verdicts = [model.decode_sample(bits, "BINARY").constraints()["c"] for bits in ([0, 0], [1, 0], [0, 1])]
    assert verdicts == [(True, 0), (False, 1), (False, 2)]


def test_the_value_of_an_invalid_integer_raises():
    n = ours.OneHotEncInteger("n", (1, 3), 5)
    assert n.compile().decode_sample([0, 1, 0], "BINARY").value(n) == 2
    with pytest.raises(RuntimeError, match="n_const is broken"):
        n.compile().decode_sample([1, 1, 0], "BINARY").value(n)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.decode_sample({"a": 1}, "BINARY"), "value of p is not provided"),
        (lambda m: m.decode_sample({"a": 1, "z": 1}, "BINARY", {"p": 1}), "'z'"),
        (lambda m: m.decode_sample([1, 0], "BINARY", {"p": 1}), "not one of the model's"),
        (lambda m: m.decode_sample({"a": 2}, "BINARY", {"p": 1}), "not 0 or 1"),
        (lambda m: m.decode_sample({"a": 1}, "BOOL", {"p": 1}), "vartype"),
        (lambda m: m.to_qubo(feed_dict={"p": float("nan")}), "'p'"),
        (lambda m: ours.Binary("a") ** 0, "power"),
        (lambda m: ours.Array([[1, 2], [3]]), "equal lengths"),
        (lambda m: ours.Array([1, 2]) * np.ones(3), "shapes"),
        (lambda m: ours.OrderEncInteger("n", (1, 4), 1).less_than(1), "2…4"),
        (lambda m: ours.LogEncInteger("n", (1, 1)), "range"),
        (lambda m: qdsl.ReLU(ours.OneHotEncInteger("n", (0, 2), 1)), "carries a penalty"),
    ],
)
def test_bad_input_is_an_error(call, message):
    with pytest.raises(QdslError, match=message):
        call((ours.Placeholder("p") * ours.Binary("a")).compile())


def test_a_comparison_with_a_number_is_not_quietly_false():
    with pytest.raises(TypeError, match="square"):
        ours.Constraint(ours.Binary("a") == 1, "c")


def test_a_long_sum_on_the_right_compiles_and_pickles():
    H = a = ours.Constraint(ours.Binary("a"), "c")
    for _ in range(50_000):
        H = a + H
    model = pickle.loads(pickle.dumps(H.compile()))
    assert model.to_qubo() == ({("a", "a"): 50_001}, 0)
    assert model.decode_sample([1], "BINARY").constraints() == {"c": (False, 1)}


def test_an_expression_pickles_with_its_penalties():
    H = (ours.OneHotEncInteger("n", (0, 2), 5) - 1) ** 2
    copy = pickle.loads(pickle.dumps(H))
    assert copy == H and copy.compile().to_qubo() == H.compile().to_qubo()


@pytest.mark.parametrize("source", [ours, qdsl])
@pytest.mark.parametrize("factor", [2.0, -2.0])
def test_relu_and_abs(source, factor):
    x, n = ours.Array.create("x", 2, "BINARY"), ours.LogEncInteger("n", (0, 3))
    H = source.ReLU(n - x[0] - 1) * ours.Placeholder("p") + 3 * source.Abs(x[0] + 2 * x[1] - 2) - x[1]
    model, feed, labels = H.compile(), {"p": factor}, ["x[0]", "x[1]", "n[0]", "n[1]"]
    a, b, low, high = (np.arange(16) >> bit & 1 for bit in range(4))
    wanted = factor * np.maximum(0, low + 2 * high - a - 1) + 3 * abs(a + 2 * b - 2) - b
    np.testing.assert_allclose(least_energies(model.to_bqm(feed_dict=feed), labels), wanted, atol=1e-9)
    samples = dimod.ExactSolver().sample(model.to_bqm(feed_dict=feed))
    for decoded in model.decode_sampleset(samples, feed)[:20]:
        assert decoded.subh == {"n": decoded.sample["n[0]"] + 2 * decoded.sample["n[1]"]}


@pytest.mark.parametrize("total", [lambda x: sum(ours.ReLU(x)), lambda x: qdsl.ReLU(x).sum()])
def test_atoms_of_an_array(total):
    x = ours.Array.create("x", 2, "SPIN")
    model = ours.SubH(total(x * np.array([2, -3])), "all").compile()
    decoded = model.decode_sampleset(dimod.ExactSolver().sample(model.to_bqm()))
    least = {each.subh["all"]: each.energy for each in reversed(decoded)}
    assert least == {0: 0, 2: 2, 3: 3, 5: 5}


def test_an_atom_keeps_the_penalty_of_its_argument():
    model = ours.Abs(ours.OneHotEncInteger("n", (0, 2), 9) - 1).compile()
    best = model.decode_sampleset(dimod.ExactSolver().sample(model.to_bqm()))[0]
    assert (best.energy, best.subh["n"], best.constraints()) == (0, 1, {"n_const": (True, 0)})


def test_a_native_constraint_is_enforced_and_reported():
    a, b = ours.Binary("a"), ours.Binary("b")
    model = (-3 * a - 2 * b + qdsl.Const(qdsl.Binary("a") + qdsl.Binary("b") <= 1, "cap")).compile()
    decoded = model.decode_sampleset(dimod.ExactSolver().sample(model.to_bqm()))
    assert decoded[0].sample == {"a": 1, "b": 0}
    assert [each.sample for each in decoded if each.constraints(only_broken=True)] == [{"a": 1, "b": 1}]


def test_assert_qubo_equal_finds_a_difference():
    for other in ({("b", "a"): 2}, {("b", "a"): 1, ("a", "a"): 1}):
        with pytest.raises(AssertionError):
            ours.assert_qubo_equal({("a", "b"): 1}, other)


def test_it_loads_neither_pyqubo_nor_sympy():
    script = (
        "import sys, qdsl.compat.pyqubo as P; (P.Binary('a') + 1).compile().to_qubo();"
        "assert not {'pyqubo', 'sympy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


MISTAKES = """
1 / x; x / x; x / 0; a / 0; 1 / a; a / a; a ** 0; a ** -1; a ** 1.5; a ** a; x ** 2; a < b; x + "s"; x + q
x[1.5]; x["s"]; x[a]; x[3]; x[0, 0]; q[0, 1.5]; q[0, 3]; q[0, 0, 0]; x.dot(2); x.dot(q); x @ 2; q @ q
q.reshape((2, 2)); Array(3); Array([[a], [a, b]]); Array.create("y", 1.5, "BINARY")
Array.create("y", 2, "BIT")
Binary(1); Placeholder(1); Num("s"); SubH(a, 1); Constraint(x, "c"); Constraint(a, "c", 2); a.compile("s")
LogEncInteger("n", (2, 2)); UnaryEncInteger("n", (0, 1.5)); OneHotEncInteger("n", 3, 1); n.equal_to(9)
o.more_than(9); o.less_than(0); m.to_qubo(); m.to_qubo(feed_dict=[1]); m.to_qubo(feed_dict={"p": "s"})
(a + b).compile().decode_sample([0, 1], 2); assert_qubo_equal({(0, 0): 1}, {})
"""


@pytest.mark.parametrize("mistake", MISTAKES.strip().replace("\n", "; ").split("; "))
def test_a_script_catches_the_same_exceptions(mistake):
    def run(P):
        a, b = P.Binary("a"), P.Binary("b")
        x, q = P.Array.create("x", 3, "BINARY"), P.Array.create("q", (2, 3), "SPIN")
        n, o = P.OneHotEncInteger("n", (1, 3), 2), P.OrderEncInteger("o", (1, 3), 2)
        m = (P.Placeholder("p") * a).compile()
        eval(mistake, vars(P) | {"a": a, "b": b, "x": x, "q": q, "n": n, "o": o, "m": m})

    with pytest.raises(Exception) as expected:
        run(theirs)
    with pytest.raises(expected.type):
        run(ours)


def test_assigning_to_bit_list():
    def script(P):
        q, x = P.Array.create("q", (2, 2), "BINARY"), P.Array.create("x", 2, "BINARY")
        row, rows = q[0], q.bit_list
        rows[0][1] = 1
        q.bit_list[1] = [P.Binary("z"), 0]
        later = q[1]
        q.bit_list[1][1] = x[0]
        row.bit_list[0] = x[1]
        x.bit_list = x.bit_list[::-1]
        parts = [*row, *later, *q.dot(x), *q[:, 1], *q.T[0], q[1, 1]]
        return sum((3**at * part for at, part in enumerate(parts)), P.Num(0)).compile().to_qubo()

    (mine, offset), (wanted, their_offset) = script(ours), script(theirs)
    ours.assert_qubo_equal(mine, wanted)
    assert offset == their_offset


def test_every_submodule_has_its_names():
    for found in pkgutil.walk_packages(theirs.__path__, "pyqubo."):
        if found.name != "pyqubo.package_info":
            mine = operator.attrgetter(found.name.removeprefix("pyqubo."))(ours)
            assert mine is importlib.import_module(f"qdsl.compat.{found.name}")
            for name, value in vars(importlib.import_module(found.name)).items():
                if getattr(value, "__module__", "").startswith(found.name):
                    assert getattr(mine, name) is getattr(ours, name)


def test_keys_pick_as_numpy_s_do():
    numbers = np.arange(24).reshape(2, 3, 4)
    parts = [0, -1, np.int64(1), slice(None), slice(1, None), slice(None, None, -2), slice(0), [1, 0], ...]
    for key in [*parts, *itertools.product(parts[:-1], parts), *itertools.product(parts[:5], repeat=3)]:
        assert np.array_equal(np.asarray(ours.Array(numbers)[key]), numbers[key])


def test_random_programs_come_in_with_their_qubos():
    labelled = 0
    for seed in range(60):
        H = random_program(theirs, seed, 2)
        model = qdsl.from_pyqubo(H, FEED).compile()
        difference = model.to_bqm() - H.compile().to_bqm(feed_dict=FEED)
        assert (
            np.abs([difference.offset, *difference.linear.values(), *difference.quadratic.values()]).max()
            < 1e-9
        )
        labelled += bool(model.weights)
    assert labelled > 5

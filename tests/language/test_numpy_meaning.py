"""What NumPy, SciPy or pandas does with an expression is what it does with numbers, or an error."""

import array
import collections
import operator
import warnings

import dimod
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.special
from scipy import sparse

from qdsl import Binary, Condition, Const, Expr, Indicator, Integer, OneHot, QdslError, Real, SizeError, Spin
from qdsl.language.values import evaluate

SYMBOLS = {
    "x": Integer("x", -3, 3, 3),
    "y": Real("y", -1, 2, 3, steps=6),
    "q": Integer("q", -3, 3, (3, 3)),
    "r": Integer("r", -3, 3, (2, 3)),
    "b": Integer("b", -3, 3),
}
NUMBERS = {
    "x": [2, -1, 3],
    "y": [0.5, 2, -1],
    "q": [[1, -2, 3], [0, 2, -1], [3, 1, -3]],
    "r": [[2, 0, -1], [1, 3, -2]],
    "b": 2,
}
MODULES = {"np": np, "pd": pd, "scipy": scipy, "sparse": sparse, "array": array, "collections": collections}


def run(spelling, variables):
    data = {
        "c": np.array([1.0, 4, -2]),
        "A": np.array([[1.0, 2, 0], [0, -1, 5], [2, 3, 7]]),
        "m": np.array([True, False, True]),
    }
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return eval(spelling, MODULES | data | variables)


def on_numbers(spelling):
    return value(run(spelling, {name: np.array(each, dtype=float)[()] for name, each in NUMBERS.items()}))


def value(result):
    """Numbers in place of the expressions, with NaN for what is masked."""
    if isinstance(result, Expr):
        with np.errstate(divide="ignore", invalid="ignore"):
            known = evaluate(result, lambda declared: np.ravel(NUMBERS[declared.name]), None)
        return np.broadcast_to(known[result], result.shape)
    if isinstance(result, Condition):
        return eval(f"a {result._relation} b", {"a": value(result._left), "b": value(result._right)})
    if isinstance(result, list | tuple):
        return [value(each) for each in result]
    if isinstance(result, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(result), np.nan, value(np.asarray(result.data)))
    held = result.toarray() if sparse.issparse(result) else np.asarray(result)
    if held.dtype == object and held.ndim:
        return np.array(value(held.tolist()), dtype=complex)
    return value(held[()]) if held.dtype == object and isinstance(held[()], Expr) else held.astype(complex)


def same(found, expected):
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(same, found, expected))
    return np.shape(found) == np.shape(expected) and np.allclose(found, expected, equal_nan=True)


def sweep(spellings, errors):
    """The spellings that agree with NumPy. Any other that NumPy takes must raise one of ``errors``."""
    agreed, wrong = [], []
    for spelling in spellings:
        try:
            expected = on_numbers(spelling)
        except Exception:
            continue
        try:
            result = run(spelling, SYMBOLS)
        except errors:
            continue
        (agreed if same(value(result), expected) else wrong).append(spelling)
    assert not wrong
    return agreed


def split(text):
    return [each.strip() for each in text.strip().replace("\n", ";").split(";")]


# Files, printing, uninitialised memory, and questions about how an array is stored.
UNSWEPT = ("save", "load", "empty", "array2", "array_repr", "array_str", "from", "gen", "may_share", "shares")
FUNCTIONS = [
    f"{prefix}.{name}"
    for prefix, module in (("np", np), ("np.linalg", np.linalg))
    for name in module.__all__
    if isinstance(getattr(module, name), np.ufunc | type(np.sum)) and not name.startswith(UNSWEPT)
]


def test_every_function_on_expressions():
    arguments = split("""
        r; b; r.T + 1; x, y; A, x; x, A; r, q; r, 1; 2, x; r, axis=1; r, (1, 0); r, 'F'; r.T, 'K'
        r, 0, 1; x, -1, 1; m, x, y; y, dtype=int; r, axis=1, keepdims=True
    """)
    spellings = [f"{name}({each})" for name in FUNCTIONS for each in arguments]
    # Where NumPy does not ask the expression, as for a shift or a dtype, the complaint is NumPy's own.
    unasked = [each for each in spellings if each.endswith(("(A, x)", "(2, x)", "(m, x, y)"))]
    assert len(sweep(sorted(set(spellings) - set(unasked)), QdslError)) > 200
    assert len(sweep(unasked, (TypeError, ValueError))) > 30


def test_every_function_on_lists_of_expressions():
    arguments = split("""
        [x, y]; [r[0], c]; [[x[0], b], [y[1], 2]]; [x, y], 0; [x, y], axis=1; [r, 2 * r], axis=0
        [x, y], axis=0, keepdims=True; [x, y], c; A[0, :2], [x, y]; [y, x], dtype=int
    """)
    # On objects, NumPy's logical functions are Python's `and` and `or`, which return an operand.
    names = [name for name in FUNCTIONS if "logical" not in name]
    errors = (TypeError, ValueError, AttributeError, SystemError)  # argmin goes on after a failed comparison
    assert len(sweep([f"{name}({each})" for name in names for each in arguments], errors)) > 250


def test_every_method():
    storage = (
        "_",
        "byteswap",
        "dump",
        "getfield",
        "set",
        "tobytes",
        "tofile",
        "to_device",
        "tostring",
        "view",
    )
    names = [name for name in dir(np.ndarray) if not name.startswith(storage)]
    arguments = split("; 0; 1; 'F'; axis=0; 0, 1; [1, 0]; c; float; int; 3, 2; 3, 2, order='F'; dtype=float")
    changes = ("fill", "partition", "put", "resize", "sort")
    spellings = [
        f"{subject}.{name}({each})"
        for subject in ("r", "(r.T + 1)", "y")
        for name in names
        for each in arguments
        if name not in changes
    ]
    assert len(sweep(spellings, QdslError)) > 150


def test_every_method_of_a_ufunc():
    spellings = [
        f"np.{ufunc}.{method}({each})"
        for ufunc in ("add", "subtract", "multiply", "maximum", "minimum", "less_equal")
        for method in ("reduce", "accumulate", "outer")
        for each in ("r", "r, 1", "r, axis=None", "x, c", "A, y", "b, x")
    ]
    assert len(sweep(spellings, QdslError)) > 30


DENSE = split("""
    A; A.tolist(); tuple(c); range(1, 4); m; A.astype(object); A.astype('int8'); abs(50 * c).astype('uint8')
    A.astype('float16'); A.astype('>f8'); np.asfortranarray(A); np.uint8(200); np.ma.array(A); pd.Series(c)
    array.array('d', c); collections.deque(c); np.array([x, y, x]); np.asarray(y); [x, y, c]; [[b, 1, 2]]
""")
SPARSE = [f"sparse.{form}_{kind}(A)" for form in ("csr", "coo", "lil", "dia") for kind in ("array", "matrix")]


@pytest.mark.parametrize("container", [*DENSE, *SPARSE, "sparse.diags(c)", "np.ma.array(c, mask=m)"])
def test_every_operator_with_a_container(container):
    spellings = [
        f"({left}) {sign} ({right})"
        for expr in ("x", "q", "r.T + 1")
        for sign in ("+", "-", "*", "@", "/", "//", "<=", "==")
        for left, right in ((container, expr), (expr, container))
    ]
    spellings.remove(f"({container}) / (q)")  # q holds a 0, and only SciPy takes 0 / 0 for 0
    assert len(sweep(spellings, QdslError)) >= 6


@pytest.mark.parametrize(
    "spelling",
    split("""
        np.sum([r[0], r[1]]); np.mean([x, y]); np.sum([x, y], axis=1); np.prod([x, y]); np.array([x, y]).T
        np.sum([x, y], axis=0) <= 2; np.mean((x, y), 0) >= 1; np.average([x, y], 0, [1, 3]) <= 1
        np.sum([[x, y], [y, y]], axis=0); np.sum([x, c], axis=0); np.array([x, y]) @ c
        np.c_[x, y]; np.r_[x, b]; np.asarray(x) <= y
        c.dot(x); A.dot(x); A.dot(x) <= 1; A.dot(q) == A; np.asarray(x) * c; np.asarray(r).T
        (np.ma.array(c) * x).sum(); (np.ma.array(c, mask=m) * x).sum(); np.ma.array(A) @ x
        sparse.csr_matrix(A) * x; x * sparse.csr_matrix(A); sparse.diags(c) * q; sparse.csr_array(A) * q
        sparse.csr_matrix(A) * b @ x; sparse.csr_array(A).dot(x)
        np.matrix(A) * q; q * np.matrix(A); np.matrix(A) * b; np.multiply(np.matrix(A), q)
        np.multiply(q, np.matrix(A)); np.ravel(r, 'F'); r.flatten('F'); r.reshape(3, 2, order='F')
        np.take(r, [7], mode='wrap'); np.take(r + 1, [7], mode='clip'); np.stack([x, y], dtype=float)
        np.trace(q, 1); np.size(r, 0); r.cumsum(1); r.var(0, ddof=1); r.tolist(); r.sum(dtype=float)
        np.split(q, 3); np.block([[q, r.T]]); np.convolve(x, c); np.cross(x, y); np.polyval(c, x); np.rot90(r)
        np.add.reduce(r); np.multiply.outer(c, x); scipy.linalg.toeplitz(np.asarray(x))
        pd.DataFrame({'c': c}).assign(x=x)['x']; pd.DataFrame({'c': c}).assign(x=x).x @ c; pd.Series(c) @ x
        (pd.DataFrame({'x': x}).x * c).sum(); pd.DataFrame(A).dot(x) + y
    """),
)
def test_a_spelling_that_must_work(spelling):
    assert same(value(run(spelling, SYMBOLS)), on_numbers(spelling))


@pytest.mark.parametrize(
    ("spelling", "advice"),
    [
        ("np.array([r[0], r[1]]) @ c == [1, 3]", r"np\.stack"),
        ("np.asarray(r).T <= 1", r"np\.stack"),
        ("np.asarray(x, dtype=float)", r"solution\[e\]"),
        ("np.stack([x, y], dtype=np.int8)", "leave the dtype out"),
        ("np.ravel(r.T + 1, 'K')", '"C" or "F"'),
        ("np.diff(x, -1)", "at least 0"),
        ("np.linalg.norm(x)", r"\(e\*\*2\)\.sum\(\)"),
        ("x % b", "Const"),
        ("x[:b]", "Indicator"),
        ("np.repeat(y, x)", "one-hot"),
        ("np.sum(x >= 1)", "not a number"),
        ("np.max(x >= 1)", "not a number"),
        ("(b >= 1) != 1", "not a number"),
        ("sparse.csr_array(A).multiply(q)", r"S\.toarray\(\)"),
        ("scipy.linalg.solve(A, x)", "SciPy"),
        ("scipy.special.expit(x)", "Function"),
        ("y + np.ma.array(c, mask=m) * x", "filled"),
        ("q * [np.ma.array(c, mask=m)] ", "filled"),
        ("np.where(np.ma.array(m, mask=m), x, y)", "filled"),
        ("x @ ['1', '2', '3']", "real numbers"),
        ("x * pd.Series(['1', '2', '3'])", "real numbers"),
        ("x * np.array([1, b'2', 3], dtype=object)", "real numbers"),
        ("x * [[1, 2], [3]]", "real numbers"),
    ],
)
def test_a_refusal_says_what_to_write(spelling, advice):
    with pytest.raises(QdslError, match=advice):
        run(spelling, SYMBOLS)


@pytest.mark.parametrize("held", ["np.array([x, y])", "np.dot(c, [x, y, x])", "pd.DataFrame(A) @ x"])
def test_the_advice_for_comparing_objects_works(held):
    with pytest.raises(QdslError, match=r"np\.stack") as refusal:
        run(f"({held}) <= 1", SYMBOLS)
    advice = str(refusal.value).rpartition("compare ")[2]
    assert same(value(run(f"{advice} <= 1", {"a": run(held, SYMBOLS)})), on_numbers(f"({held}) <= 1"))


def ground_states(H):
    model = H.compile()
    return model.decode(dimod.ExactSolver().sample(model.to_bqm()).lowest())


def test_lists_and_matrices_in_constraints():
    x, q, A = Binary("x", 2), Binary("q", (2, 2)), [[1, 1], [0, 1]]
    assert ground_states(-q.sum() + Const(np.sum([q[0], q[1]]) <= 1)).best.energy == -1
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PendingDeprecationWarning)
        products = [np.matrix(A) * x, sparse.csr_matrix(A) * x, sparse.diags([[1.0, 1], [1.0]], [0, 1]) * x]
    weighted = [np.array([2, 3]).dot(x), np.asarray(x) * [2, 3], np.ma.array([2, 3]) * x]
    for condition in [each <= 1 for each in products] + [each.sum() <= 3 for each in weighted]:
        assert ground_states(-x.sum() + Const(condition)).best.energy == -1
    for rows in (np.array([q[0], q[1]]), np.c_[q[:, 0], q[:, 1]], np.asarray(q.T).T):
        (found,) = ground_states(Const(np.stack(rows @ [1, 2]) == [1, 3]))
        assert found[q].tolist() == [[1, 0], [1, 1]]


def test_multiply_gives_the_default_label_that_the_operator_does():
    x = Binary("x", 2)
    for product in (np.multiply(x, [2, 3]), x * [2, 3]):
        assert list(Const(product <= 2).compile().weights) == ["[2, 3]*x <= 2"]


def test_repeated_sparse_entries_do_not_overflow():
    x, data = Binary("x", 1), np.uint8([200, 100])
    for S in (sparse.coo_array((data, ([0, 0], [0, 0]))), sparse.csr_array((data, [0, 0], [0, 2]))):
        for product in (S @ x, x @ S, S * x):
            assert product.sum().compile().to_arrays()[0].tolist() == [300]
        assert S.data.tolist() == [200, 100]


@pytest.mark.parametrize("other", [{0, 1}, None, "red", {0: 1}.keys()])
def test_unequal_to_what_is_no_number_is_no_condition(other):
    n = Integer("n", 0, 3)
    with pytest.raises(QdslError, match="is no condition"):
        Const(n != other)
    assert operator.ne(n, other) and n not in [other]


@pytest.mark.parametrize("compare", [operator.eq, operator.ne])
@pytest.mark.parametrize("other", [{0, 1}, "red", {0: 1}, {0: 1}.values(), iter([0, 1])])
def test_logic_refuses_a_comparison_with_a_collection(compare, other):
    n, a = Integer("n", 0, 3), Binary("a")
    for use in (
        lambda c: Const(c | a),
        lambda c: Const((n == 2) | c),
        Indicator,
        lambda c: np.where(c, a, 2),
    ):
        with pytest.raises(QdslError, match=r"is no condition.*np\.isin"):
            use(compare(n, other))
    assert bool(compare(n, other)) == (compare is operator.ne)


def test_conditions_can_still_be_collected():
    x = Binary("x", 2)
    first, second = x[0] == 1, x[1] == 0
    for held in (np.array([first, second]), np.hstack([first, second]), np.append([first], second)):
        assert list(held) == [first, second] and len(set(held)) == 2


def test_an_index_means_the_same_after_an_equal_one():
    x, q = Binary("x", 2), Binary("q", (2, 2))
    assert (x[1].shape, q[0, 1].shape) == ((), ())
    assert (x[True].shape, q[0, True].shape) == (np.zeros(2)[True].shape, np.zeros((2, 2))[0, True].shape)
    for variable, key in ((x, 1.0), (x, np.float64(1)), (q, (0, 1.0)), (x, "1")):
        with pytest.raises(IndexError, match="only integers"):
            variable[key]


def test_one_hot_refuses_what_is_not_a_count():
    s, x = Spin("s", 3), Binary("x", 3)
    for bits in (list(s), -s, np.append(x, s[0]), (s * 1)[::-1], Integer("n", -1, 1, 3), Real("r", 0, 1, 3)):
        with pytest.raises(QdslError, match="0/1 values"):
            OneHot(bits)
    for bits in ((s + 1) / 2, [(1 - each) / 2 for each in s], np.append(x, s)[:3], Integer("n", 0, 2, 3)):
        assert sorted(each[bits].tolist() for each in ground_states(Const(OneHot(bits))))[-1] == [1, 0, 0]


def test_large_conversions_are_refused_before_they_start():
    x = Binary("x", 100_000)
    for build in (lambda: np.asarray(x[:, None] * x), lambda: sparse.eye_array(100_000) * x):
        with pytest.raises(SizeError):
            build()

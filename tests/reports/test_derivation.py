"""The derivation is true: its last formulas are the QUBO, in sympy and as they are printed."""

import pickle
import random
import re
import shutil
import subprocess

import derived_models
import dimod
import neal
import numpy as np
import pytest
import sympy
from linear_models import draw, tightened
from logic_models import compiled, draw_logic
from printed import Reader, definitions, paragraphs
from random_models import DATA, draw_case

import qdsl
from qdsl import Abs, Binary, Const, Distance, Integer, OneHot, Piecewise, Spin
from qdsl.language.latex import as_text, portable
from qdsl.reports.derivation import _FULL
from qdsl.reports.derivation.page import Paragraph, in_text
from qdsl.reports.derivation.printing import scripted

_ALL_PATTERNS = 12  # bits


def patterns(count):
    if count > _ALL_PATTERNS:
        return np.random.default_rng(0).integers(2, size=(500, count)).astype(float)
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(float)


def energies(model, bits):
    """From the exported coefficients, with the size of the terms that were added up."""
    linear, upper, offset = model.to_arrays()
    size = abs(offset) + abs(linear).sum() + abs(upper).sum()
    return offset + bits @ linear + np.einsum("si,is->s", bits, upper @ bits.T), size


def computed(expr, values):
    if expr.is_Symbol or expr.is_number:
        return values[expr] if expr.is_Symbol else float(expr)
    args = [computed(each, values) for each in expr.args]
    return (
        sum(args)
        if expr.is_Add
        else args[0] ** args[1]
        if expr.is_Pow
        else np.prod(np.broadcast_arrays(*args), 0)
    )


def check_sympy(model):
    derivation, bits = model.derivation(), patterns(model.num_variables)
    names, (expected, size) = [sympy.Symbol(str(each)) for each in model.variables], energies(model, bits)
    for expr, values in ((derivation.hamiltonian, bits), (derivation._in_sympy(spin=True), 2 * bits - 1)):
        found = computed(expr, dict(zip(names, values.T, strict=True)))
        np.testing.assert_allclose(found + 0 * expected, expected, rtol=0, atol=1e-12 * size)


def check_text(model):
    """False if a table or a sum was too long to print. Only the names of the bits come from the code."""
    document = model.derivation()._document
    text, notation = "\n".join(in_text(document.blocks(_FULL))), document.notation
    if re.search(r"more\]| holds \d|\nquantize", text) or not model.num_variables:
        return False
    known, bits = definitions(text), patterns(model.num_variables)[[1, -1, -2]]
    weights = dict(re.findall(r"(?m)^  ([\w']+)  +([-\d.e+]+)(?: \(\w+\))?  ", text))
    families = {
        each.name.text: each for each in notation._families.values() if not (each.bits_of or each.spins_of)
    }
    ending = re.split(r"\n(?:binary_expansion|In bits)", text)[-1]
    formulas = [each[4:] for each in paragraphs(ending) if each.startswith("H = ")]
    for row, expected in zip(bits, energies(model, bits)[0], strict=True):

        def unknown(name, place, position, row=row):
            if name in weights:
                return float(weights[name])
            number = families[name].id_at(place)
            bit = row[notation.layout.column(number) + (position or 0)]
            return 2 * bit - 1 if position is None and notation.program.symbols.is_spin[number] else bit

        for formula in formulas:
            found = Reader(known, unknown).value(formula)
            assert found == pytest.approx(expected, abs=1e-4 * energies(model, bits)[1]), formula
    return len(formulas) >= 2


def drawn(seeds):
    """Nested atoms, constraints and logic, with fixed variables, bound placeholders and changed weights."""
    for seed in seeds:
        for case in (draw_case(random.Random(seed), DATA[seed % 3]), draw_logic(seed)):
            if (model := compiled(case)) is not None and model.num_variables <= 60:
                yield model


@pytest.mark.parametrize("start", [0, 10, 20])
def test_the_last_formulas_of_random_models_are_the_qubo(start):
    models = list(drawn(range(start, start + 10)))
    for model in models:
        check_sympy(model)
    assert sum(map(check_text, models)) >= 12
    assert sum(model.num_variables <= _ALL_PATTERNS for model in models) >= 8


@pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")
def test_tightened_and_quantised_models_too():
    models = [tightened(draw(seed).compile(), np.random.default_rng(seed)) for seed in (0, 1, 2, 3, 4, 5)]
    assert any("multiplier" in str(model.derivation()) for model in models)
    for model in models:
        check_sympy(model)
        check_text(model)
    check_sympy(models[0].quantize(9, seed=0))


@pytest.fixture(scope="module")
def gallery():
    return {build.__name__: build() for build in derived_models.MODELS}


def test_every_kind_of_line_is_true(gallery):
    for name, model in gallery.items():
        if name not in ("unbound", "waiting"):
            check_sympy(model)
        if name in (
            "relu",
            "clustering",
            "two_clusters",
            "regression",
            "encodings",
            "chain",
            "tightened",
            "trial",
        ):
            assert check_text(model), name


def test_irregular_arrays_are_true():
    random_, x = np.random.default_rng(1), Binary("x", shape=(4, 3))
    n, keep = Integer("n", 0, [[1, 2, 5], [3, 9, 1]], shape=(2, 3)), np.array([[1, 3, 1], [3, 1, 1]])
    flat, spins = x.reshape(-1), Spin("s", shape=40)
    for H in (
        Const(x[:2] + x[1:3] + x[2:] <= keep) + x.sum(),  # some rows always hold
        ((n - 1) ** 2 * keep).sum() + Abs(n[:, ::-1] - x[:2]).sum(),
        ((random_.normal(size=(4, 4)) @ x @ random_.normal(size=(3, 3))) * x).sum(),
        flat[::-1] @ random_.normal(size=(12, 12)) @ flat,
        Distance(random_.normal(size=(40, 2)), spins) * 1e-7 + 1e9 * spins[3],
        Piecewise(n.sum(0), range(7), [0, 3, 1, 4, 1, 5, 9]).sum(),
    ):
        check_sympy(H.compile())
        check_text(H.compile())
    check_sympy(H.compile().fix({n[0, 1]: 2}))
    for bits, couplings in ((40, 90), (22, 231)):  # one array; and too many terms to print
        bqm = dimod.generators.gnm_random_bqm(bits, couplings, "SPIN", random_state=0)
        check_sympy(qdsl.from_dimod(bqm).compile())


def test_the_relu_papers_steps_each_have_symbols_of_their_own(gallery):
    shown = str(gallery["relu"].derivation())
    assert "m' = -m, from -2 to 2" in shown and "min_{t,z1,z2}(z2 + t*(m' + z1 - z2) + M*(" in shown
    order = ["legendre", "wolfe_dual", "penalty", "binary_expansion", "spin_substitution", "Weights", "exact"]
    assert sorted(order, key=shown.index) == order
    assert (
        repr(gallery["relu"].derivation()) == shown
        and "Abridged" not in gallery["relu"].derivation().to_latex()
    )


@pytest.mark.parametrize("points", [4, 300])
def test_the_clustering_papers_formulas_are_found_at_any_size(points):
    member = Binary("member", shape=(points, 3))
    model = (Distance(derived_models.data(points, 2), member) + Const(OneHot(member), weight=99)).compile()
    shown = str(model.derivation())
    assert "0.5*sum_{i,j}(d[i,j]*sum_{k}(member[i,k]*member[j,k]))" in shown
    assert "sum_{i}(lambda*(sum_{k}(member[i,k]) - 1)**2)" in shown and len(shown.splitlines()) < 30


@pytest.mark.parametrize("by_time", [True, False])
def test_a_tour_is_a_sum_over_neighbouring_times(by_time):
    x, distances = Binary("x", shape=(5, 5)), np.random.default_rng(0).integers(1, 99, (5, 5))
    at = x if by_time else x.T
    model = qdsl.einsum("ij,ti,tj->", distances, at, at[[1, 2, 3, 4, 0]]).compile()
    assert ("x[k,i]*x[k+1,j]" if by_time else "x[i,k]*x[j,k+1]") in str(model.derivation())
    assert check_text(model)


def test_latex_gives_up_the_size_of_its_type_before_any_line(gallery):
    for name in ("encodings", "trial", "waiting"):
        derivation = gallery[name].derivation()
        shown, whole = (
            re.findall(r"\\text\{(\w+)", derivation.to_latex(full=full)) for full in (False, True)
        )
        assert "size$" in derivation.to_latex() and "Abridged" not in derivation.to_latex()
        assert shown.count("Penalty") == whole.count("Penalty") > 0
    numbers = [Integer(f"n{k}", 0, 5 + k) + qdsl.Real(f"w{k}", 0, 1, steps=k + 2) for k in range(24)]
    shown = sum(numbers).compile().derivation().to_latex()
    assert "Spin" in shown and "Guarantee" in shown


def test_hamiltonian_is_in_sympys_own_form():
    x, matrix = Binary("x", shape=12), np.random.default_rng(0).integers(-2, 3, (12, 12)) / 2
    bits = np.array(sympy.symbols([f"x[{k}]" for k in range(12)]))
    upper = np.triu(matrix, 1)
    expected = bits @ np.vectorize(sympy.Rational)(upper) @ bits
    assert (x @ upper @ x).compile().derivation().hamiltonian == expected.expand()


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        (
            "roster",
            ["in {north, south, east}", "works[north,night] = 0", "sum_{i}(works[i,k]) >= 2 for each k"],
        ),
        ("chain", ["x[k] + x[k+1] <= 1", "x[u[k]] + x[v[k]] >= 1"]),
        ("encodings", ["far = far' + 1000000", "in the one-hot encoding", "Valid patterns u.encoding"]),
        ("cubic", ["Degree reduction", "stands for x[0]*x[1]", "a false product"]),
        ("logic", ["its logic is stated in numbers", "-n + 3*on <= 0", "the remainder of m_2 by 4"]),
        (
            "tightened",
            [
                "aggregation took out 1 variable",
                "y[1] = y[0] - 3",
                "y[0] now runs from 3 to 9",
                "a multiplier",
            ],
        ),
        (
            "trial",
            [
                "t in {0, 1/3, 2/3, 1}",
                "z2 in {0, 0.5, 1}",
                "short of m by up to 1",
                "1 (given)",
                "NOT PROVEN",
            ],
        ),
        ("quantized", ["rounded to 8 bits", "derived again for the rounded"]),
        ("chained", ["4 nodes of a graph", "the chains' couplings are"]),
        ("waiting", ["its terms wait for a placeholder", "is 1 / (delta + 1), to be bound"]),
    ],
)
def test_what_ran_is_shown(gallery, name, lines):
    shown = "\n".join(paragraphs(str(gallery[name].derivation())))
    assert not [each for each in lines if each not in shown], shown


def test_a_derived_weight_whose_terms_were_rounded_is_not_called_enough():
    x = Binary("x", shape=4)
    with pytest.warns(qdsl.QdslWarning, match="cannot hold"):
        small = (x.sum() + Const(x @ [17, 29, 3, 40] == 46)).compile().quantize(4, seed=0)
    assert "NOT PROVEN, as its terms were rounded" in str(small.derivation())


@pytest.mark.parametrize(
    "atom",
    [
        lambda n: qdsl.ReLU(2 * n, threshold=3),
        lambda n: Piecewise(n, [-5, 1, 5], [2, 7, 3]),
        lambda n: Piecewise(n, [-5, -1, 0.5, 2, 5], [2, 7, 3, 3, -1]),
        lambda n: qdsl.Min(n, 1 - n),
        lambda n: qdsl.Huber(n - 1, 2),
        lambda n: qdsl.QLoss(n, -2),
        lambda n: qdsl.Indicator(n > 2),
    ],
)
def test_an_atoms_printed_definition_is_the_atom(atom):
    n = Integer("n", -5, 5)
    model = atom(n).compile()
    lines = paragraphs(str(model.derivation()))
    m, f = (next(each[4:] for each in lines if each.startswith(f"{name} = ")) for name in "mf")
    for value in range(-5, 6):
        known = {"n": value, "m": eval(m.partition(", from")[0], {"n": value})}
        expected = model.decode(model.encode({n: value}))[0].objective
        assert eval(f.replace(", else", " else"), known) == pytest.approx(expected)


def test_a_tuned_model_shows_its_own_weights():
    tuned = derived_models.knapsack().tune(
        neal.SimulatedAnnealingSampler(), calls=6, seed=0, num_reads=5, num_sweeps=20
    )
    assert "Tuned in" in str(tuned.derivation()) and "(tuned)" in str(tuned.derivation())
    check_sympy(tuned)


def test_no_two_symbols_look_alike_and_each_is_defined(gallery):
    for model in gallery.values():
        document = model.derivation()._document
        runs = [each.run for each in document.blocks(_FULL) if isinstance(each, Paragraph)]
        used = {named for run in runs for piece in run for named in piece.uses}
        assert len({scripted(each.name) for each in used}) == len(used)
        plain = [
            each for each in used if not (getattr(each, "bits_of", None) or getattr(each, "spins_of", None))
        ]
        assert len({each.name.text for each in plain}) == len(plain)
    shown = str(gallery["clashing"].derivation())
    assert "f' = max(0, m')" in shown and "lambda'*" in shown and "H' = H1' + H2' + H3'" in shown


def test_hamiltonian_says_why_it_refuses(gallery):
    with pytest.raises(qdsl.SizeError, match="up to 400 bits, and this one has 401"):
        _ = Binary("x", shape=401).sum().compile().derivation().hamiltonian
    with pytest.raises(qdsl.QdslError, match="bind"):
        _ = gallery["unbound"].derivation().hamiltonian
    with pytest.raises(qdsl.QdslError, match="both written '1'"):
        _ = (Binary(1) * Binary("1")).compile().derivation().hamiltonian


def test_one_part_is_shown_alone_and_hamiltonian_stays_whole(gallery):
    whole, part = gallery["roster"].derivation(), gallery["roster"].derivation("rest")
    assert "cover" not in str(part) and part.hamiltonian == whole.hamiltonian
    assert str(pickle.loads(pickle.dumps(part))) == str(part)


def test_a_notebook_gets_no_command_that_mathjax_refuses_in_a_long_formula(gallery):
    markup = gallery["odd_labels"].derivation()._repr_latex_()
    assert len(markup) > 5 * 1024 and "東京" in markup
    assert not {r"\ ", r"\textbf", r"\colon", r"\input"} & set(re.findall(r"\\(?:[A-Za-z]+|.)", markup))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_pdflatex_sets_every_derivation_within_the_page(gallery, tmp_path):
    derivations = [each.derivation() for each in (*gallery.values(), *drawn(range(3)))]
    pages = [f"\\[{each.to_latex()}\\]\n\n{each.to_latex(full=True)}" for each in derivations]
    pages.append("\n\n".join(f"$x{portable(as_text(chr(code)))}$" for code in range(0x400)))
    body = "\n\\newpage\n".join(pages)
    source = (
        f"\\documentclass{{article}}\\usepackage{{amsmath}}\\begin{{document}}\n{body}\n\\end{{document}}"
    )
    (tmp_path / "paper.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "-draftmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert "paper.aux" in log and not re.findall(r"(?m)^(?:!|Overfull|Missing character).*", log)

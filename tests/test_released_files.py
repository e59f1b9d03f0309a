"""The files that a release wrote open whole, and version 1's reader knows all their records."""

import numpy as np
import pytest
from released import bound, broken, fields, file, kept, origins, text, values
from released_models import CASES, MISJUDGED

import qdsl
from qdsl.formats.version1 import FIELDS

ANSWERS, EVERY = kept("answers"), CASES | MISJUDGED

# Whatever is known against a model today may be said of it.
pytestmark = pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")


def opened(name):
    return bound(qdsl.load(file(f"{name}.qdsl")), EVERY[name])


def decoded(model, row):
    return model.decode([list(map(int, row["bits"]))])[0]


def written(name):
    """The matrix and offset in a .qubo file, read without qdsl."""
    lines = file(f"{name}.qubo").read_text(encoding="utf-8").split("\n")
    rows, columns, entries = np.loadtxt(lines, comments=("c", "p"), ndmin=2).T
    matrix = np.zeros((len(ANSWERS[name]["bits"]),) * 2)
    matrix[rows.astype(int), columns.astype(int)] = entries
    return matrix, float(lines[0].removeprefix("c qdsl: offset"))


def coefficients(model):
    linear, upper, offset = model.to_arrays()
    return np.diag(linear) + upper.toarray(), offset


@pytest.mark.parametrize("name", EVERY)
def test_bits_labels_and_weights(name):
    model, answers = opened(name), ANSWERS[name]
    assert list(map(text, model.variables)) == answers["bits"]
    assert origins(model) == answers["origins"] and model.scale == answers["scale"]
    for row in answers["samples"]:
        assert values(decoded(model, row), row["values"]) == row["values"]
    if not EVERY[name].feed:  # binding derives weights afresh
        assert {label: np.asarray(each).tolist() for label, each in model.weights.items()} == answers[
            "weights"
        ]


@pytest.mark.parametrize("name", [name for name, case in EVERY.items() if not case.feed])
def test_coefficients(name):
    (matrix, offset), (found, found_offset) = written(name), coefficients(opened(name))
    rounding = 1e-14 * np.abs(matrix).max()
    np.testing.assert_allclose(found, matrix, rtol=1e-14, atol=rounding)
    assert found_offset == pytest.approx(offset, rel=1e-14, abs=rounding)


@pytest.mark.parametrize("name", CASES)
def test_decoded_samples(name):
    model, case = opened(name), CASES[name]
    for row in ANSWERS[name]["samples"]:
        solution = decoded(model, row)
        assert (broken(solution), solution.feasible) == (row["broken"], not row["broken"])
        assert solution.objective == pytest.approx(row["objective"], rel=1e-11)
        if row["encoded"] or not case.feed:
            assert solution.energy == pytest.approx(row["energy"], rel=1e-9)
            assert solution[case.H] == pytest.approx(row["H"], rel=1e-9)


@pytest.mark.parametrize("name", EVERY)
def test_qubo_files(name):
    model, (matrix, offset) = qdsl.read_qubo(file(f"{name}.qubo")).compile(), written(name)
    order = [ANSWERS[name]["bits"].index(text(label)) for label in model.variables]
    found, found_offset = coefficients(model)
    assert len(order) == len(matrix) and found_offset == offset
    np.testing.assert_array_equal(found + found.T, (matrix + matrix.T)[np.ix_(order, order)])


def test_the_reader_of_version_1_knows_every_released_record():
    found = {}
    for name in EVERY:
        found |= fields(file(f"{name}.qdsl"))
    assert found == kept("records")
    del found["header of version 1"]
    assert found == {kind: sorted(names) for kind, names in FIELDS.items()}

"""What stays when H is compiled again. Auxiliary bits and derived weights are free to improve."""

import pytest
from released import bound, broken, built, default_labels, kept, least_energy, text, values
from released_models import CASES, MISJUDGED, labelled

ANSWERS, EVERY = kept("answers"), CASES | MISJUDGED

pytestmark = pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")


@pytest.fixture(scope="module", params=EVERY)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return bound(built(EVERY[name]), EVERY[name])


def own_bits(name, row):
    return list(map(int, row["bits"][: ANSWERS[name]["own bits"]]))


def test_labels_are_still_keys(name, model):
    for label in ANSWERS[name]["origins"]:
        model.terms(origin=label)
    assert ANSWERS[name]["weights"].keys() - {"degree reduction"} <= model.weights.keys()


def test_the_users_bits_decode_alike(name, model):
    answers = ANSWERS[name]
    width = answers["own bits"]
    assert list(map(text, model.variables[:width])) == answers["bits"][:width]
    for row in answers["samples"]:
        solution = model.decode([own_bits(name, row) + [0] * (model.num_variables - width)])[0]
        assert values(solution, row["values"]) == row["values"]
        if name in CASES:
            assert broken(solution) == row["broken"]
            assert solution.objective == pytest.approx(row["objective"], rel=1e-11)
            assert row["broken"] or solution[CASES[name].H] == pytest.approx(row["H"], rel=1e-9)


@pytest.mark.parametrize("name", CASES, indirect=True)
def test_feasible_energies_stay_and_no_violation_gets_cheaper(name, model):
    answers, case = ANSWERS[name], CASES[name]
    error = max(answers["error"], model.guarantee.error * (model.scale != 1))
    size = max(abs(row["objective"]) for row in answers["samples"])
    for row in answers["samples"]:
        if case.given:
            assert least_energy(model, own_bits(name, row)) >= row["least"] - 1e-9
        if row["encoded"]:
            expected = row["least"] if case.given else row["objective"]
            found = least_energy(model, own_bits(name, row)) / model.scale
            assert found == pytest.approx(expected, abs=error + 1e-11 * size)


@pytest.mark.parametrize(("term", "labels"), list(zip(labelled(), kept("labels").values(), strict=True)))
def test_default_labels(term, labels):
    assert default_labels(term) == labels

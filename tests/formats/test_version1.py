"""A model from a version-1 file is judged by today's rules."""

import ast
import tarfile
from pathlib import Path

import numpy as np
import pytest
import released
from old_models import ARCHIVE, FAULTY, SOUND
from released_models import CASES

import qdsl
from qdsl.formats import version1
from qdsl.targets.qubo.binary_expansion import expand_in_bits

pytestmark = pytest.mark.filterwarnings("ignore::qdsl.QdslWarning")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    with tarfile.open(ARCHIVE) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return lambda name: qdsl.load(folder / name)


def assert_doubted(model, word):
    reasons = [each for each in model.guarantee.reasons if each.endswith("compile H again")]
    assert not model.guarantee.proven and any(word in each for each in reasons)
    assert not any("always holds" in each for each in model.guarantee.reasons)


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_named(old, name):
    assert_doubted(old(name), FAULTY[name][1])
    assert old(name).guarantee.reasons[0].startswith("'c': ")


@pytest.mark.parametrize("name", ["big_m", "money", "limit", "float32"])
def test_it_stays_with_every_model_made_from_that_one(old, name, tmp_path):
    model = old(name).bind(p=2.5) if name == "money" else old(name)
    for each in (model, model.fix({"a": 0}), model.reweight({"c": 1e6}), model.quantize(12, seed=0)):
        each.save(tmp_path / "again")
        assert_doubted(each, FAULTY[name][1])
        assert_doubted(qdsl.load(tmp_path / "again"), FAULTY[name][1])


def test_a_stored_verdict_is_judged_again(old):
    assert_doubted(old("big_m_quantized"), "dropped")
    assert_doubted(old("scale"), "scale")
    assert old("always_quantized").guarantee.exact


@pytest.mark.parametrize("name", SOUND)
def test_an_ordinary_model_stays_exact(old, name):
    assert old(name).guarantee.exact and old(name).fix({"a": 1}).guarantee.exact


def test_the_old_tolerance_forgives_nothing_more(old):
    model = old("off_grid")
    assert not model.decode(model.encode({"a": 1, "b": 0, "c": 1}))[0].feasible
    fixed = model.fix({"a": 1, "b": 0})
    assert fixed.guarantee.exact and fixed.solve(seed=0).best.objective == -3


def test_the_released_models_keep_their_bits_and_get_no_caveat():
    for name in CASES:
        compiled = qdsl.load(released.file(f"{name}.qdsl"))._compiled
        found, wanted = compiled.layout.expansion, expand_in_bits(compiled.program)
        assert not compiled.problem.caveats, name
        assert np.array_equal(found.matrix.toarray(), wanted.matrix.toarray()), name
        assert np.array_equal(found.constant, wanted.constant), name


def test_the_reader_imports_nothing_of_the_compiler():
    nodes = ast.walk(ast.parse(Path(version1.__file__).read_text(encoding="utf-8")))
    imports = [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert imports and not any("qdsl" in each for each in imports)

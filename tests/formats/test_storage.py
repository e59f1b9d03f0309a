"""``save`` and ``load``."""

import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import saved_models
from saved_models import bound, decodings, random_samples

import qdsl
from qdsl import Binary, Const, Function, Integer, Placeholder, QdslError, SizeError

FILES = sorted(saved_models.FOLDER.glob("v*/*.qdsl"))


@pytest.fixture(scope="module")
def models():
    return saved_models.models()


@pytest.fixture
def path(tmp_path):
    x = Binary("x", shape=3)
    (Const(x.sum() <= 1, "cap") - x @ [3, 1, 2]).compile().save(tmp_path / "model.qdsl")
    return tmp_path / "model.qdsl"


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes):
    contents = members(path) | changes
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def header(path):
    return json.loads(members(path)["model.json"])


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def assert_decodes(found, expected):
    np.testing.assert_allclose(
        [row[:2] for row in found], [row[:2] for row in expected], rtol=1e-12, atol=1e-9
    )
    assert [row[2] for row in found] == [row[2] for row in expected]


@pytest.mark.parametrize("name", ["atoms", "constraints", "placeholders", "pairwise", "quantized", "tuned"])
def test_a_loaded_model_is_the_saved_one(models, name, tmp_path):
    model = models[name]
    model.save(tmp_path / "first")
    qdsl.load(tmp_path / "first").save(tmp_path / "second")
    loaded = qdsl.load(tmp_path / "second")
    assert loaded.variables == model.variables and repr(loaded) == repr(model)
    assert bound(loaded).to_qubo() == bound(model).to_qubo()
    assert repr(bound(loaded).guarantee) == repr(bound(model).guarantee)
    assert repr(bound(loaded).terms()) == repr(bound(model).terms())
    assert_decodes(decodings(loaded, random_samples(model)), decodings(model, random_samples(model)))
    if name != "pairwise":
        assert repr(loaded.derivation()) == repr(model.derivation())


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_the_files_of_every_version_still_decode(file):
    model, expected = qdsl.load(file), json.loads(file.with_suffix(".json").read_text())
    assert saved_models.labels(model) == expected["labels"]
    assert_decodes(decodings(model, expected["samples"]), expected["decodings"])


def test_loading_runs_no_pass(tmp_path):
    script = """
import sys, qdsl
from qdsl.lowerings import pipeline
from qdsl.targets.qubo import binary_expansion
passes = {pipeline.lower.__code__, binary_expansion.expand_in_bits.__code__}
sys.setprofile(lambda frame, *_: frame.f_code in passes and print(frame.f_code.co_name))
models = list(map(qdsl.load, sys.argv[1:]))
print("sympy" in sys.modules, "pandas" in sys.modules)
qdsl.Binary("a").compile()
"""
    unlabelled = [file for file in FILES if file.stem != "labels"]
    output = subprocess.check_output([sys.executable, "-c", script, *unlabelled], text=True)
    assert output.split()[:3] == ["False", "False", "lower"] and "expand_in_bits" in output


def test_nothing_is_stored_twice(tmp_path):
    x, data = Binary("x", shape=500), np.random.default_rng(0).random(500)
    model = (x @ data + Placeholder("p") * Const(x.sum() == 3)).compile()
    for each, is_bound in ((model, False), (model.bind(p=2), True)):
        each.save(tmp_path / "m")
        arrays = list(members(tmp_path / "m").values())
        assert len(set(arrays)) == len(arrays) and sum(data.tobytes() in array for array in arrays) == 1
        assert (header(tmp_path / "m")["written"] is not None) == is_bound


def test_another_process_decodes_alike(tmp_path):
    # The text of a frozenset, and so any order that is based on it, differs between processes.
    sets = [frozenset(pair) for pair in zip("abcdefgh", "ponmlkji", strict=True)]
    sum(2**i * Binary(each) for i, each in enumerate(sets)).compile().save(tmp_path / "m")
    script = (
        "import sys, qdsl; model = qdsl.load(sys.argv[1]);"
        "sample = {label: 'c' in label for label in model.variables};"
        "print(model.decode(sample).best[qdsl.Binary(frozenset('cn'))], model.decode(sample).best.objective)"
    )
    environment = os.environ | {"PYTHONHASHSEED": "1"}
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"], env=environment)
    assert output.split() == [b"1", b"4.0"]


def test_a_loaded_model_can_be_fixed_and_solved(tmp_path):
    n, a = Integer("n", 0, 6), Binary("a")
    Function(n + a, np.cos, tolerance=1e-9).compile().save(tmp_path / "m")
    best = qdsl.load(tmp_path / "m").fix({a: 1}).solve(seed=0).best
    assert (best[n], best.objective) == (2, pytest.approx(np.cos(3)))


def test_saved_weights_outlast_a_change_in_how_they_are_derived(path):
    before = qdsl.load(path)
    rewrite(path, {"model.json": json.dumps(header(path) | {"weights": [1.0, 0.5]})})
    loaded = qdsl.load(path)
    assert loaded.to_qubo() == before.reweight({"cap": 0.5}).to_qubo() and not loaded.guarantee.proven


def test_a_label_that_cannot_be_stored_leaves_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(QdslError, match=r"range\(0, 2\) cannot be stored"):
        Binary(range(2)).compile().save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_damage_is_an_error_or_changes_nothing(path):
    data, wanted, rng = path.read_bytes(), qdsl.load(path).to_qubo(), np.random.default_rng(0)
    for length in (0, 3, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:length])
        with pytest.raises(QdslError, match="damaged"):
            qdsl.load(path)
    for position in rng.integers(len(data), size=200):
        path.write_bytes(data[:position] + bytes([data[position] ^ 0x10]) + data[position + 1 :])
        try:
            loaded = qdsl.load(path)
        except QdslError:
            continue
        assert loaded.to_qubo() == wanted


def changed(path, place, value):
    """With a value at a dotted place in the document."""
    record = stored = header(path)
    *steps, last = (int(step) if step.isdigit() else step for step in place.split("."))
    for step in steps:
        record = record[step]
    record[last] = value
    rewrite(path, {"model.json": json.dumps(stored)})
    return path


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ("version", 99, "version 99, .* upgrade"),
        ("program.applications.0.lowering", "later", "lowering 'later', .* upgrade"),
        ("problem.atoms.0.function", {"later": {}}, "function 'later', .* upgrade"),
        ("program.symbols.encoding.names.0", "later", "encoding 'later', .* upgrade"),
        ("format", "other", "another format"),
        ("program", 3, "3 is no dict"),
        ("program.later", 3, "damaged.*later"),
        ("problem.objective.count", 10**12, "do not fit"),
        ("problem.objective.symbols.0.0", 10**6, "symbol that the model lacks"),
        ("problem.objective.row.0", 0.5, "no array of integers"),
        ("program.slots.given", [True], "differ in length"),
        ("program.symbols.role.index.0", -1, "past its names"),
        ("declarations.0.shape", [10**12], "more variables"),
        ("bits.labels", ["a"], "1 labels for"),
        ("bits.width.1", 10**12, "do not own"),
        ("bits.viewed.0", 10**6, "do not own"),
        ("weights", [1.0], "weight for each slot"),
    ],
)
def test_a_document_that_is_newer_or_wrong(tmp_path, place, value, message):
    path = shutil.copy(saved_models.FOLDER / "v2" / "atoms.qdsl", tmp_path)
    with pytest.raises(QdslError, match=message):
        qdsl.load(changed(path, place, value))


@pytest.mark.parametrize(
    ("kind", "place", "value", "message"),
    [
        ("rows", "kind", "builtins.print", "unknown kind"),
        ("rows", "fields.count", 10**12, "do not fit"),
        ("declaration", "fields.shape", [10**12], "more variables"),
        ("layout", "fields.labels", {"label": ["a"]}, "more bits than labels"),
    ],
)
def test_a_wrong_record_of_version_1(tmp_path, kind, place, value, message):
    path = shutil.copy(saved_models.FOLDER / "v1" / "constraints.qdsl", tmp_path)
    first = [record["kind"] for record in header(path)["records"]].index(kind)
    with pytest.raises(QdslError, match=message):
        qdsl.load(changed(path, f"records.{first}.{place}", value))


def test_arrays_are_checked_before_they_are_read(path):
    with pytest.raises(SizeError, match="max_bytes"):
        qdsl.load(path, max_bytes=100)
    changed(path, "fixed", {"member": "0.npy"})
    huge = npy(np.zeros(2)).replace(b"(2,), }" + b" " * 11, b"(200000000000,), }")
    for data, message in (
        (npy(np.array([None])), "not numbers"),
        (huge, "does not hold the shape"),
        (npy(np.zeros(20_000, dtype=np.uint8)), "max_bytes"),  # it fits only until it is widened
    ):
        rewrite(path, {"0.npy": data})
        with pytest.raises(QdslError, match=message):
            qdsl.load(path, max_bytes=100_000)

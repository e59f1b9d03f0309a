"""``save`` and ``load``."""

import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import saved_models
from saved_models import bound, decodings, random_samples

import qdsl
from qdsl import Binary, Const, Function, Integer, QdslError, SizeError
from qdsl.formats.records import KINDS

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


@pytest.mark.parametrize("name", ["atoms", "constraints", "placeholders", "pairwise", "quantized"])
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


def test_the_kept_files_hold_every_kind_of_record():
    assert {record["kind"] for file in FILES for record in header(file)["records"]} == set(KINDS)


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
    member = f"{header(path)['weights']['array']}.npy"
    rewrite(path, {member: npy(np.array([1.0, 0.5]))})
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


def first(stored, kind):
    return next(record for record in stored["records"] if record["kind"] == kind)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda stored: stored.update(version=2), "version 2, .* upgrade"),
        (lambda stored: stored.update(format="other"), "another format"),
        (lambda stored: stored.update(model=3), "no model"),
        (lambda stored: first(stored, "rows").update(kind="builtins.print"), "unknown kind"),
        (lambda stored: first(stored, "rows")["fields"].update(count=10**12), "do not fit"),
        (lambda stored: first(stored, "declaration")["fields"].update(shape=[10**12]), "more variables"),
        (lambda stored: first(stored, "layout")["fields"].update(labels={"label": ["a"]}), "1 labels for 3"),
    ],
)
def test_a_header_that_is_newer_or_wrong(path, change, message):
    stored = header(path)
    change(stored)
    rewrite(path, {"model.json": json.dumps(stored)})
    with pytest.raises(QdslError, match=message):
        qdsl.load(path)


def test_arrays_are_checked_before_they_are_read(path):
    with pytest.raises(SizeError, match="max_bytes"):
        qdsl.load(path, max_bytes=100)
    huge = npy(np.zeros(2)).replace(b"(2,), }" + b" " * 11, b"(200000000000,), }")
    for data, message in ((npy(np.array([None])), "not numbers"), (huge, "does not hold the shape")):
        rewrite(path, {"0.npy": data})
        with pytest.raises(QdslError, match=message):
            qdsl.load(path)

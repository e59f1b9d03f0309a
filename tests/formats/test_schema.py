"""The saved format is what docs/format.md says, and changes only with its version."""

import dataclasses
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import saved_models

from qdsl import Abs, Binary, Const, Distance, Integer, OneHot, Placeholder, Real, ReLU, Spin
from qdsl.formats import archive, schema

PAGE = (Path(__file__).parents[2] / "docs" / "format.md").read_text(encoding="utf-8")
KEPT = saved_models.FOLDER / f"v{schema.VERSION}"


def test_the_manual_states_the_schema():
    stated = {}
    for record, field, kind in re.findall(r"^\| `(\w+)\.(\w+)` \| (.+?) \|", PAGE, re.MULTILINE):
        stated.setdefault(record, {})[field] = kind
    for choice, name in re.findall(r"^\| (\w+) \| `(\w+)` \|", PAGE, re.MULTILINE):
        stated.setdefault(choice, {})[name] = None
    assert stated == saved_models.schema()


def test_a_change_to_the_schema_needs_a_new_version():
    assert saved_models.schema() == json.loads((KEPT / "schema.json").read_text())


def test_enumerations_are_named_in_full_and_in_order():
    for choice in (schema.ROLE, schema.ENCODING, schema.SENSE, schema.PURPOSE):
        members = sorted(choice.parts.values())
        assert members == list(type(members[0])) == list(range(len(members)))


def records(kind, stored):
    """Each record in a document, with its type."""
    if stored is None or not isinstance(stored, dict | list) or kind.name.startswith("column"):
        return
    if "" in kind.parts:
        for each in stored if kind.name.startswith("list") else [stored]:
            yield from records(kind.parts[""], each)
    elif kind in (schema.FUNCTION, schema.AWAITED):
        yield from (found for name, each in stored.items() for found in records(kind.parts[name], each))
    elif kind.parts:
        yield kind, stored
        yield from (found for name, each in stored.items() for found in records(kind.parts[name][1], each))


def test_the_kept_files_hold_every_record_and_the_schema_every_field():
    supplied = {"catalog", "origins", "problem", "size"}  # by the model as a whole
    seen = set()
    for file in KEPT.glob("*.qdsl"):
        with file.open("rb") as stream:
            reader = archive.Reader(stream, 2**20)
            for kind, stored in records(schema.MODEL, reader.document()):
                seen.add(kind.name)
                item = kind.read(stored, reader)
                if dataclasses.is_dataclass(built := getattr(item, "func", item)) and kind.name != "table":
                    fields = {field.name for field in dataclasses.fields(built)} - supplied
                    assert fields == {attribute for attribute, _ in kind.parts.values()}, kind.name
    assert seen | {"caveat"} == {name for name, parts in saved_models.schema().items() if any(parts.values())}


class Foreign:
    """A reader that follows the manual, with nothing but zipfile, json and NumPy."""

    def __init__(self, path):
        with zipfile.ZipFile(path) as members:

            def decoded(found):
                if found.keys() == {"member"}:
                    return np.load(members.open(found["member"]))
                if found.keys() == {"names", "index"}:
                    return np.array(found["names"])[np.array(found["index"], dtype=int)]
                return found

            self.model = json.loads(members.read("model.json"), object_hook=decoded)
        self.lowered = self.model["problem"]["symbols"]
        self.written = (self.model["written"] or self.model["problem"])["symbols"]

    def symbols(self, x):
        bits, role = self.model["bits"], self.model["program"]["symbols"]["role"]
        values = np.array(bits["constant"])
        np.add.at(values, np.repeat(np.arange(len(values)), bits["width"]), bits["worth"] * x)
        values[role == "view"] = x[np.array(bits["viewed"], dtype=int)]
        placeholders = np.flatnonzero(role == "placeholder")
        values[placeholders] = np.array(self.written["lower"])[placeholders]
        return values

    def energy(self, x):
        def evaluated(polynomials):
            terms = polynomials["coefficient"] * values[np.array(polynomials["symbols"], dtype=int)].prod(0)
            return np.bincount(np.array(polynomials["row"], dtype=int), terms, polynomials["count"])

        if rounded := self.model["quantization"]:
            shares, J = rounded["shares"], rounded["shares"]["couplings"]
            s = 2 * x[shares["bit"]] - 1
            pairs = np.repeat(s, np.diff(J["indptr"])) * s[J["indices"]]
            return rounded["offset"] + s @ shares["fields"] + pairs @ J["data"]
        values, program, total = self.symbols(x), self.model["program"], 0.0
        strength = self.model["weights"] * evaluated(program["slots"]["factor"])
        for block in program["blocks"]:
            p = evaluated(block["polynomials"]) ** (2 if block["squared"] else 1)
            total += (strength[block["slot"]] * block["gain"]) @ p
        for form in self.model["problem"]["pairwise"]:
            v = values[form["symbols"]]
            total += evaluated(form["factor"])[0] * (form["scale"] @ ((v @ form["matrix"]) * v).sum(1)) / 2
        return total

    def variables(self, x):
        shift = np.subtract(self.written["lower"], self.lowered["lower"])
        values, found = np.minimum(self.symbols(x)[: len(shift)] + shift, self.written["upper"])[1:], {}
        for each in self.model["declarations"]:
            own, values = np.split(values, [np.prod(each["shape"], dtype=int)])
            if each["kind"] != "Placeholder":
                found[each["name"]] = own.reshape(each["shape"])
        return found


x, s, w = Binary("x", shape=(2, 3)), Spin("s", shape=70), Real("w", -1, 2, steps=6)
t, p = Integer("t", 1_700_000_000, 1_700_000_005), Placeholder("p", upper=3)
n = sum(Integer(code, -1, 3, encoding=code) for code in ("binary", "unary", "one_hot", "domain_wall"))
limited = 0.37 * x[0] @ [1, 2, -2] + Const(OneHot(x), "one") + Const(x[:, 0] @ [2, 3] <= 4, "cap")
MODELS = {
    "plain": lambda: (x[0] @ x[1] - 2 * x.prod() + Distance(np.arange(70) % 3, s)).compile(),
    "encoded": lambda: (Abs(w) + w * n + (n - 0.1 * (t - 1_700_000_002)) ** 2 + w**3).compile(),
    "weighted": lambda: (limited + ReLU(n - 2)).compile().reweight({"cap": 0.3}).fix({x[1, 1]: 1}),
    "bound": lambda: (p * limited + p * ReLU(n - p) + p * Distance(np.arange(70), s)).compile().bind(p=2),
    "quantised": lambda: limited.compile().quantize(7, seed=0),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_reader_that_follows_the_manual(name, tmp_path):
    model = MODELS[name]()
    model.save(tmp_path / "model")
    foreign, (linear, upper, offset) = Foreign(tmp_path / "model"), model.to_arrays()
    assert foreign.model["bits"]["labels"] == model.variables
    for bits in np.random.default_rng(0).integers(0, 2, (8, model.num_variables)):
        assert foreign.energy(bits) == pytest.approx(offset + linear @ bits + bits @ upper @ bits, rel=1e-11)
        solution, found = model.decode([bits])[0], foreign.variables(bits)
        assert found
        for variable, values in found.items():
            np.testing.assert_allclose(values, solution[variable], rtol=0, atol=1e-12)

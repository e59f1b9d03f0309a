"""What a user sees of a model, and the script that records it for a release.

With the release first on the path, ``python tests/released.py FOLDER`` writes its files and answers.
A release's folder must never be written by other code.
"""

import itertools
import json
import shutil
import sys
import tarfile
import tempfile
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
from released_models import CASES, MISJUDGED, labelled

from qdsl.language.variables import Variables

FOLDER = Path(__file__).parent / "saved" / "0.1.0"


def kept(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


@cache
def _unpacked():
    scratch = tempfile.TemporaryDirectory()
    with tarfile.open(FOLDER / "files.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path(scratch.name, member.name).write_bytes(archive.extractfile(member).read())
    return scratch


def file(name):
    return Path(_unpacked().name, name)


def text(label):
    """The same in every process, which the text of a frozenset is not."""
    return repr(sorted(label) if isinstance(label, frozenset) else label)


def built(case):
    return case.then(case.H.compile())


def bound(model, case):
    return model.bind(**case.feed) if case.feed else model


def origins(model):
    """The labels of the parts of H. That of product bits comes and goes with them."""
    found = {term.origin for term in model.terms()} | set(model.weights)
    return sorted(found - {"objective", "degree reduction"})


def values(solution, names):
    return {name: solution[name].tolist() for name in names}


def broken(solution):
    return {label: np.asarray(places).tolist() for label, places in solution.broken.items()}


def patterns(width):
    return np.array(list(itertools.product((0, 1), repeat=width)), dtype=np.int8).reshape(2**width, width)


def least_energy(model, own):
    """Over the auxiliary bits, which follow the user's."""
    linear, upper, offset = model.to_arrays()
    rest = patterns(model.num_variables - len(own))
    bits = np.hstack([np.tile(own, (len(rest), 1)), rest]).astype(float)
    return float((bits @ linear + ((bits @ upper) * bits).sum(axis=1)).min() + offset)


def fields(path):
    """Each kind of record in a saved file, with its fields."""
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("model.json"))
    found = {record["kind"]: sorted(record["fields"]) for record in header["records"]}
    return found | {f"header of version {header['version']}": sorted(header)}


def _answers(model, case, is_right):
    compiled, rng = model._compiled, np.random.default_rng(0)
    declared = [each for each in compiled.problem.catalog.declarations if each.kind != "Placeholder"]
    names = [each.name for each in declared if isinstance(each.name, str)]
    width = int(compiled.layout.widths[compiled.layout.variables].sum())
    own, spare = patterns(width), model.num_variables - width
    feasible = [each for each in model.decode(np.pad(own, ((0, 0), (0, spare)))) if each.feasible]
    chosen = [feasible[at] for at in sorted({0, len(feasible) // 2, len(feasible) - 1})]
    encoded = [model.encode({v: each[v] for v in map(Variables, declared)}) for each in chosen]
    samples = [list(each.values()) for each in encoded]
    samples += [
        [*each, *rng.integers(0, 2, spare)] for each in rng.permutation(own)[: 12 if case.given else 4]
    ]
    rows = []
    for at, bits in enumerate(samples):
        solution = model.decode([bits])[0]
        row = {"bits": "".join(map(str, bits)), "values": values(solution, names)}
        if is_right:
            row |= {"broken": broken(solution), "objective": solution.objective, "energy": solution.energy}
            row |= {"H": float(solution[case.H]), "encoded": at < len(encoded)}
            row |= {"least": least_energy(model, bits[:width])} if case.given else {}
        rows.append(row)
    return {
        "bits": list(map(text, model.variables)),
        "own bits": width,
        "origins": origins(model),
        "weights": {label: np.asarray(weight).tolist() for label, weight in model.weights.items()},
        "scale": model.scale,
        "error": model.guarantee.error,
        "samples": rows,
    }


def _dump(path, entries):
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def write(folder):
    from released_api import surface

    folder.mkdir(parents=True)
    answers, records = {}, {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in (CASES | MISJUDGED).items():
            model = built(case)
            model.save(f"{scratch}/{name}.qdsl")
            bound(model, case).write_qubo(f"{scratch}/{name}.qubo")
            answers[name] = _answers(bound(model, case), case, name in CASES)
            records |= fields(f"{scratch}/{name}.qdsl")
        shutil.make_archive(folder / "files", "xztar", scratch)
    _dump(folder / "answers.json", answers)
    _dump(folder / "records.json", dict(sorted(records.items())))
    _dump(folder / "api.json", surface())
    _dump(folder / "labels.json", {str(at): default_labels(term) for at, term in enumerate(labelled())})


def default_labels(term):
    model = term.compile()
    return origins(model.bind(p=[1, 1]) if "p[0]" in str(term) else model)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write(Path(sys.argv[1]))

"""Models that between them hold every kind of record, and the script that saves them.

``python tests/saved_models.py`` writes them to ``tests/saved/v<version>``, beside what each should decode to.
Run it when the format gets a new version. It will not write a version's files again.
"""

import json
from dataclasses import replace
from pathlib import Path

import neal
import numpy as np
import pandas as pd

from qdsl import (
    Abs,
    Binary,
    Choice,
    Const,
    Distance,
    Function,
    Huber,
    Indicator,
    Integer,
    Lookup,
    Machine,
    Max,
    Min,
    OneHot,
    Placeholder,
    QLoss,
    Real,
    ReLU,
    Spin,
)
from qdsl.formats.schema import MODEL, VERSION
from qdsl.ir.declaration import Definition
from qdsl.language.variables import Variables

FOLDER = Path(__file__).parent / "saved"
CHAINS = {0: [(0, 0), (0, 1)], 1: [(1, 0), (1, 1)], 2: [(0, 2), (1, 2)]}
FEED = {"lam": 7.5, "p": [2, 1]}


def models():
    x, s, w = Binary("x", shape=3), Spin("s", shape=4), Real("w", -1, [1, 3], steps=4)
    n = sum(Integer(code, -1, 3, encoding=code) for code in ("binary", "unary", "one_hot", "domain_wall"))
    n = n + Integer("bounded", 0, 9, encoding="bounded", max_coefficient=2)
    odd = (
        Binary((1, "a"))
        + 2 * Binary(frozenset("abc"))
        - Binary(frozenset("abd"))
        + Binary(b"\0") * Binary(2.5)
    )
    m, lam, p = x @ [1, 2, -2], Placeholder("lam"), Placeholder("p", shape=2, upper=3)
    curves = Huber(w[0] + x[0], 1) + QLoss(w[1], -1) + Function(m, lambda v: v**3, tolerance=0.01)
    kinks = Abs(w).sum() - ReLU(m - 1, label="over") + Max(m, s[0]) + Min(x[0], w[0]) + (m - s[1]) ** 2
    rules = Const(OneHot(x)) + Const(m + n <= 7, "cap") + Const(m != s[2], "apart")
    t = Spin("t", shape=64)
    plain = (m + 3 * x.prod() - x[0] * x[1] * Binary(7) + s.prod() + n + odd + rules).compile()
    k = Integer("k", 0, 9)
    cover = x @ [40, 50, 30] + k + Const(x.sum() >= 1, "cover") + Const(k >= 2, "floor")
    y, (worth, size) = Binary("y", shape=20), np.random.default_rng(0).integers(1, 500, (2, 20))
    knapsack = (Const(size @ y <= 2000, "cap") - worth @ y).compile()
    jumps = 3 * Indicator(k >= 5) + Lookup([[7, 3], [9, 1]], x[0], x[1]) + k // 3 - k % 4 + np.sign(m)
    days, arcs = pd.date_range("2024-03-30", periods=2, tz="Europe/Paris", name="day"), [("a", 1), ("b", 2.5)]
    works, paint = Binary("works", index=["north", 7], columns=days), Choice("paint", ["red", 2], index=arcs)
    width = Choice("width", [10, 22, 47.5], encoding="domain_wall")
    rota = Const(OneHot(works), "one") + Const(paint != "red", "plain") + Const(works.sum(axis=0) <= 1, "few")
    defined = replace(
        Real("rest", 0, 0, steps=1).declaration, note="a note", definition=Definition(("k",), (-0.5,), 4.5)
    )
    return {
        "defined": (k + 0 * Variables(defined)).compile(),
        "logic": (
            jumps + Const((k <= 2) | (k >= 7) & x[2], "either") + Const(y[:9] @ range(9) <= 20)
        ).compile(),
        "labels": (width + rota + ReLU(works.reshape(4) - 0.5, label="flat").sum()).compile(),
        "knobs": ReLU(m, method="wolfe", t_bits=2, z_max=2).compile(),
        # Once bound these curves need no bits, so a later release has the same ones.
        "parameters": (
            ReLU(m, weight=lam, method="wolfe") / lam
            + Huber(m, p[0] + 9)
            - QLoss(k + 1, -p[1])
            + k % (p[0] + 9)
        ).compile(),
        "atoms": (curves + kinks).compile(),
        "constraints": plain.reweight({"cap": 40}).fix({s[3]: -1}),
        "placeholders": (lam * Const(OneHot(x), "one") + p[0] * ReLU(m - p[1])).compile(),
        "pairwise": Distance(np.arange(64) % 3, t).compile(),
        "quantized": (0.37 * m + Const(x.sum() <= 1, "cap")).compile().quantize(6, seed=0),
        "chained": (0.37 * m + Const(x.sum() <= 1, "cap"))
        .compile()
        .quantize(Machine("chip", 6, topology=("king", 2, 3)), 0, embedding=CHAINS),
        "tightened": cover.compile().tighten("feasible", incumbent={x: [0, 0, 1], k: 2}),
        "tuned": knapsack.tune(neal.SimulatedAnnealingSampler(), calls=4, seed=0).reweight(factor=1.5),
    }


def bound(model):
    return model.bind(**FEED) if len(model._compiled.problem.unbound) else model


def decodings(model, samples):
    """What a user sees of each sample, as JSON holds it."""
    model = bound(model)
    names = [each.name for each in model._compiled.problem.catalog.declarations if isinstance(each.name, str)]
    seen = []
    for sample in samples:
        solution = model.decode([list(map(int, sample))])[0]
        values = {name: np.asarray(solution[name]).tolist() for name in names}
        seen.append(
            [
                solution.objective,
                solution.energy,
                json.dumps([values, solution.broken], sort_keys=True, default=str),
            ]
        )
    return seen


def labels(model):
    return [repr(sorted(each) if isinstance(each, frozenset) else each) for each in model.variables]


def random_samples(model):
    bits = np.random.default_rng(0).integers(0, 2, (4, model.num_variables))
    return ["".join(map(str, row)) for row in bits]


def schema(kind=MODEL):
    """Each record's fields with their types, and each choice's names."""
    found = {}
    for name, part in kind.parts.items():
        is_field = type(part) is tuple
        if name:
            found.setdefault(kind.name, {})[name] = part[1].name if is_field else None
        if hasattr(inner := part[1] if is_field else part, "parts"):
            found |= schema(inner)
    return found


if __name__ == "__main__":
    folder = FOLDER / f"v{VERSION}"
    folder.mkdir(parents=True)
    (folder / "schema.json").write_text(json.dumps(schema(), indent=1) + "\n")
    for name, model in models().items():
        model.save(folder / f"{name}.qdsl")
        samples = random_samples(model)
        expected = {"labels": labels(model), "samples": samples, "decodings": decodings(model, samples)}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")

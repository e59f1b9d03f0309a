"""The public names and signatures, as JSON holds them."""

import importlib
import inspect
import operator

import numpy as np

import qdsl
from qdsl.cluster import QuboClustering
from qdsl.compat import pyqubo
from qdsl.testing import check

MODULES = ["qdsl", "qdsl.cluster", "qdsl.compat.pyqubo", "qdsl.encodings", "qdsl.testing"]

OPERATORS = [name for name in operator.__all__ if hasattr(operator, f"__{name}__")] + ["and", "or"]
SPECIAL = {f"__{side}{name}__" for name in OPERATORS for side in ("", "r")}
SPECIAL |= {"__iter__", "__len__", "_repr_html_", "_repr_latex_"}
# These take the compiler's own objects: users get them back, and never build them.
NOT_BUILT = {"Model", "PrecisionReport", "Result", "Solution", "DecodedSample", "of_samples"}


def shown(default):
    return "a function" if inspect.isfunction(default) else repr(default)


def parameters(function):
    """Each as its name and kind, and then the text of its default if it has one."""
    return [
        [each.name, each.kind.name, *[shown(each.default)] * (each.default is not each.empty)]
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("self", "cls")
    ]


def members(item):
    """Of a class or an instance: the parameters of our methods, and None for any other attribute."""
    found = {}
    for name in dir(item):
        if name in NOT_BUILT or (name.startswith("_") and name not in SPECIAL):
            continue
        member = inspect.getattr_static(item, name, None)
        member = getattr(member, "__func__", member)
        is_ours = inspect.isfunction(member) and member.__module__.startswith("qdsl")
        if name not in SPECIAL:
            found[name] = parameters(member) if is_ours else None
        elif is_ours:
            found[name] = None
    return found


def returned():
    """One of each object that users get back."""
    x = qdsl.Binary("x", shape=2)
    H = x @ [1, 2] + qdsl.Const(qdsl.OneHot(x), "one")
    model = H.compile()
    result, report = model.decode([[0, 1]]), model.precision(bits=5)
    machine = qdsl.Machine("chained", h_range=(-2, 2), j_range=(-1, 1), noise=0.01, topology=("chimera", 1))
    theirs = (pyqubo.Binary("a") + 1).compile()
    clustering = QuboClustering(2, method="binary", random_state=0).fit(np.arange(4.0)[:, None])
    return {
        "model": model,
        "guarantee": model.guarantee,
        "result": result,
        "solution": result[0],
        "terms": model.terms(),
        "term": next(iter(model.terms())),
        "explanation": model.explain("x[0]"),
        "derivation": model.derivation(),
        "step": model.derivation("one").steps[0],
        "report": report,
        "origin's loss": report.by_origin["one"],
        "chains": model.precision(machine, embedding={"x[0]": [0], "x[1]": [4]}).chains,
        "machine": machine,
        "check": check(H),
        "compat model": theirs,
        "compat sample": theirs.decode_sample({"a": 1}, "BINARY"),
        "compat array": pyqubo.Array.create("y", 2, "BINARY"),
        "compat integer": pyqubo.OneHotEncInteger("n", (0, 2), 1.0),
        "clustering": clustering,
        "tree": clustering.tree_,
    }


def surface():
    """Each public name's parameters, or None where it has none to keep."""
    found = {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            item, path = getattr(module, name), f"{module.__name__}.{name}"
            is_class = inspect.isclass(item)
            called = item.__init__ if is_class else item
            found[path] = parameters(called) if inspect.isfunction(called) and name not in NOT_BUILT else None
            if is_class:
                found |= {f"{path}.{member}": each for member, each in members(item).items()}
                bases = (base for base in item.__mro__[1:-1] if is_public(base, module))
                found |= {f"{path} is a {base.__name__}": None for base in bases}
    for name, item in returned().items():
        found |= {f"{name}: {member}": each for member, each in members(item).items()}
    # Atoms pass their **options on, to a class that is private.
    found["the options of atoms"] = parameters(qdsl.PiecewiseLinear.__base__.__init__)[3:]
    return found


def is_public(kind, module):
    return kind.__module__ == "builtins" or getattr(module, kind.__name__, None) is kind

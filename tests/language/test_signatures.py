"""The public signatures say what they take and give, and each public name has a docstring."""

import inspect
import re

import pytest

import qdsl
from qdsl import Binary, cluster, testing
from qdsl.compat import pyqubo

ATOMS = ["ReLU", "Abs", "Max", "Min", "Huber", "QLoss", "Piecewise", "Function", "PiecewiseLinear"]
SPECIAL = re.compile(r"__(init|getitem|iter|r?(add|sub|mul|matmul|truediv|pow)|neg|abs|eq|ne|[lg][te])__")

# These give a scalar or an array, as the shape decides.
GIVES_ANY = {"Expr.to_sympy", "ArrayMethods.tolist", "ReLU", "Abs", "Array.__getitem__", "Array.bit_list"}
GIVES_ANY |= {"Array.dot", "Array.matmul"}


def public_functions():
    found = set()
    for module in (qdsl, cluster, testing, pyqubo):
        for item in map(vars(module).get, module.__all__):
            names = [name for name in dir(item) if name[0] != "_" or SPECIAL.fullmatch(name)]
            members = [inspect.getattr_static(item, name) for name in names] if inspect.isclass(item) else []
            for each in (item, *members):
                for wrapped in ("fget", "func", "__func__"):
                    each = getattr(each, wrapped, each)
                if inspect.isfunction(each) and each.__module__.startswith("qdsl"):
                    found.add(each)
    return found


def is_untyped(function):
    """Whether a parameter or the result is ``Any``, alone or in a union, or has no annotation."""
    signature = inspect.signature(function)
    hints = [each.annotation for name, each in signature.parameters.items() if name not in ("self", "cls")]
    outermost = (re.sub(r"\[.*\]", "", str(hint)) for hint in (*hints, signature.return_annotation))
    return any(re.search(r"\b(Any|_empty)\b", hint) for hint in outermost)


def test_no_public_signature_is_any():
    functions = [each for each in public_functions() if each.__code__.co_filename.endswith(".py")]
    assert {each.__qualname__ for each in functions if is_untyped(each)} - GIVES_ANY == set()


def test_every_public_function_has_a_docstring():
    named = (each for each in public_functions() if not each.__name__.startswith("_"))
    assert {each.__qualname__ for each in named if not each.__doc__} == set()


@pytest.mark.parametrize("atom", [*(getattr(qdsl, name) for name in ATOMS), pyqubo.ReLU, pyqubo.Abs])
def test_an_atom_shows_its_keywords(atom):
    *_, label, bits, weight, method, encoding, t_bits, z_max, _ = inspect.signature(atom).parameters.values()
    shown = {each.name: each.default for each in (label, bits, weight, method, encoding, t_bits, z_max)}
    assert shown == dict.fromkeys(["label", "bits", "weight", "encoding", "t_bits", "z_max"]) | {
        "method": "auto"
    }
    assert method.annotation == "Literal['auto', 'wolfe']"


def test_an_unknown_keyword_is_named():
    with pytest.raises(TypeError, match="unexpected keyword argument 'lable'"):
        qdsl.ReLU(Binary("a"), lable="over")


def test_const_shows_its_own_signature():
    assert list(inspect.signature(qdsl.Const).parameters) == [
        "condition",
        "label",
        "weight",
        "encoding",
        "bits",
    ]

"""A pickle names each class by the module that held it in its release."""

import pickle

import pytest

import qdsl

RELEASED = {
    "qdsl.atoms.relu": "ReLU",
    "qdsl.atoms.extrema": "Max",
    "qdsl.atoms.distance": "Distance",
    "qdsl.language.expression": "Condition",
}


@pytest.mark.parametrize(("module", "name"), RELEASED.items())
def test_a_class_is_found_where_the_release_had_it(module, name):
    assert pickle.loads(f"c{module}\n{name}\n.".encode()) is getattr(qdsl, name)

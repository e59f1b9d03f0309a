"""A pickle names each class by the module that it was in."""

import pickle

import pytest


@pytest.mark.parametrize(
    ("module", "name"),
    [
        *(("qdsl.ir.catalog", name) for name in ("Choices", "Declaration", "Definition", "_Sorted")),
        ("qdsl.results.result", "Solution"),
    ],
)
def test_an_old_pickle_finds_a_class_that_has_moved(module, name):
    assert pickle.loads(f"c{module}\n{name}\n.".encode()).__name__ == name

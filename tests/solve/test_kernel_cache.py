"""Numba's disk cache is never stale, and never needed."""

import importlib
import sys

import numba
import pytest
from numba.core import caching

KERNEL = """
from qdsl.solve.kernels.jit import kernel
from toy_helper import helper

@kernel
def answer():
    return helper()
"""
HELPER = """
from qdsl.solve.kernels.jit import inlined

@inlined
def helper():
    return {}
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports a kernel afresh, and gives its answer and whether it came from the cache."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "toy_kernel.py").write_text(KERNEL)

    def run(value):
        (tmp_path / "toy_helper.py").write_text(HELPER.format(value))
        importlib.invalidate_caches()
        answer = importlib.import_module("toy_kernel").answer
        found = answer()
        del sys.modules["toy_kernel"], sys.modules["toy_helper"]
        return found, bool(answer.stats.cache_hits)

    return run


def test_a_changed_helper_is_compiled_again(run):
    assert [run(1), run(1), run(2)] == [(1, False), (1, True), (2, False)]


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (caching._CacheLocator, "ensure_cache_path"),
        (caching.IndexDataCacheFile, "save"),
        (caching.IndexDataCacheFile, "load"),
    ],
    ids=["no folder", "full disk", "unreadable"],
)
def test_kernels_run_without_a_cache(run, monkeypatch, owner, step):
    def refuse(*args):
        raise PermissionError

    monkeypatch.setattr(owner, step, refuse)
    assert [run(1), run(1)] == [(1, False)] * 2

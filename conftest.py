import re
import signal
from importlib.util import find_spec

import matplotlib
import pytest

matplotlib.use("Agg")

collect_ignore = ["docs/site"]  # MkDocs' hooks, which need the docs extra


def pytest_collection_modifyitems(items):
    """PyQUBO has no wheel for some platforms. There, skip the doctests that import it."""
    if find_spec("pyqubo"):
        return
    for item in items:
        examples = item.dtest.examples if isinstance(item, pytest.DoctestItem) else []
        if any(re.match(r"(import|from) pyqubo\b", each.source) for each in examples):
            item.add_marker(pytest.mark.skip(reason="needs pyqubo"))


@pytest.fixture
def keyboard():
    """A shell starts a background job with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture
def no_enumeration(monkeypatch):
    """So that small models reach the annealer."""
    monkeypatch.setattr("qdsl.solve.enumeration.MAX_WORK", 0)

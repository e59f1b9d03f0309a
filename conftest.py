import random
import re
import signal
from importlib.util import find_spec

import matplotlib
import numpy as np
import pytest

matplotlib.use("Agg")

collect_ignore = ["docs/site"]  # MkDocs' hooks, which need the docs extra


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=0, help="of the randomness that a test leaves unseeded")


def pytest_collection_modifyitems(items):
    """PyQUBO has no wheel for some platforms. There, skip the doctests that import it."""
    if find_spec("pyqubo"):
        return
    for item in items:
        examples = item.dtest.examples if isinstance(item, pytest.DoctestItem) else []
        if any(re.match(r"(import|from) pyqubo\b", each.source) for each in examples):
            item.add_marker(pytest.mark.skip(reason="needs pyqubo"))


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """Calls without a seed still differ from each other, but not from one run of the suite to the next."""
    entropy = random.Random(f"{request.config.getoption('seed')} {request.node.nodeid}")
    monkeypatch.setattr("numpy.random.bit_generator.randbits", entropy.getrandbits)
    monkeypatch.setattr("secrets.randbits", entropy.getrandbits)
    random.seed(entropy.getrandbits(32))
    np.random.seed(entropy.getrandbits(32))  # noqa: NPY002, as neal and scikit-learn draw from it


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

"""Trying remedies is silent, and silences nobody else."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from qdsl import Binary, Const, QdslWarning
from qdsl.errors import warn
from qdsl.reports.precision import advice


def cramped():
    x = Binary("x", shape=12)
    return (x @ range(12) + Const(x.sum() == 2, weight=500)).compile()


def test_a_thread_that_asks_for_advice_hides_no_other_threads_warning(monkeypatch):
    inside, finished, run = Event(), Event(), advice.Adviser.remedies

    def paused(self):
        warn("about a model that was only tried")
        inside.set()
        assert finished.wait(60)
        return run(self)

    monkeypatch.setattr(advice.Adviser, "remedies", paused)
    model = cramped()
    with pytest.warns(QdslWarning) as caught, ThreadPoolExecutor(1) as pool:
        filters = list(warnings.filters)
        asked = pool.submit(lambda: model.precision(bits=3).advice)
        assert inside.wait(60)
        during = list(warnings.filters)
        model.quantize(2)
        finished.set()
        assert asked.result()
        pool.submit(model.quantize, 2).result()
    assert during == filters
    assert ["cannot hold" in str(each.message) for each in caught] == [True, True]

"""A sum shares its lists with the sums that extend it, which no thread may notice."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from qdsl import Binary
from qdsl.language import expression

x = Binary("x", shape=24)
EXTRAS = {"product": 2 * x[20], "variable": x[20], "sum": x[20] + x[21]}


def interrupted(work, interruption, step):
    """Both results, with ``interruption`` run in another thread before line number ``step`` of ``work``."""
    lines, results = [], []

    def trace(frame, event, _):
        if event == "line" and frame.f_code.co_filename == expression.__file__:
            if len(lines) == step:
                with ThreadPoolExecutor(1) as pool:
                    results.append(pool.submit(interruption).result())
            lines.append(frame.f_lineno)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        return [work(), *results]
    finally:
        sys.settrace(previous)


@pytest.mark.parametrize("extra", EXTRAS.values(), ids=EXTRAS)
def test_two_threads_get_separate_sums_wherever_they_meet(extra):
    start, added = dict.fromkeys(map(str, x[:20]), 1), extra.compile().to_bqm().linear
    for step in range(100):
        shared = sum(x[:20])
        results = interrupted(lambda H=shared: H + extra, lambda H=shared: H + 3 * x[22], step)
        if len(results) == 1:
            break
        found = [(each + 5 * x[23]).compile().to_bqm().linear for each in (*results, shared)]
        assert found == [{**start, **own, "x[23]": 5} for own in (added, {"x[22]": 3}, {})]
    assert 5 < step < 99

"""Random small models, each with every assignment judged."""

import random
from functools import cache

import numpy as np
from logic_models import compiled, draw_logic
from random_models import DATA, draw_case

from qdsl.results.result import Result


def everything(model):
    written = model._compiled.written
    sizes = written.problem.symbols.steps[written.layout.variables] + 1
    return Result(written, written.complete(np.indices(sizes).reshape(len(sizes), sizes.prod())))


@cache
def small_models(count=16, first=0):
    seeds = range(first, first + count)
    cases = [*map(draw_logic, seeds), *(draw_case(random.Random(k), DATA[k % 3]) for k in seeds)]
    return [(model, everything(model)) for model in map(compiled, cases) if model is not None]


def feasible(result):
    return [each.objective for each in result if each.feasible]


def points(result):
    return [tuple(column) for column in result._decoded.index.T[result._decoded.order].tolist()]

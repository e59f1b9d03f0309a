"""The public instances that a folder's INDEX.tsv lists, and generated ones, solved without qdsl."""

import csv
import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import models
import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, linear_sum_assignment, milp


class Instance(NamedTuple):
    name: str
    family: str
    formulate: Callable[[], models.Formulation]
    best: float  # the least objective known


def numbers(text):
    return np.array(text.split(), dtype=float)


def pieces(values, *shapes):
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    return map(np.reshape, np.split(values, ends), shapes)


def max_cut(path):
    values = numbers(path.read_text()).astype(int)
    u, v, weight = values[2:].reshape(-1, 3).T
    return models.max_cut(values[0], u - 1, v - 1, weight)


def quadratic_assignment(path):
    values = numbers(path.read_text())
    return models.quadratic_assignment(*values[1:].reshape(2, int(values[0]), -1))


def section(text, name):
    return numbers(re.search(rf"{name}_SECTION([^A-Z]*)", text)[1])


def distances(text):
    if "EUC_2D" in text:
        points = section(text, "NODE_COORD").reshape(-1, 3)[:, 1:]
        return np.floor(np.linalg.norm(points[:, None] - points, axis=2) + 0.5)
    lower = np.zeros((int(re.search(r"DIMENSION\s*:\s*(\d+)", text)[1]),) * 2)
    lower[np.tril_indices_from(lower)] = section(text, "EDGE_WEIGHT")
    return lower + lower.T


def vehicle_routing(path):
    text = path.read_text()
    capacity, trucks = int(re.search(r"CAPACITY\s*:\s*(\d+)", text)[1]), int(path.stem.rpartition("k")[2])
    return models.vehicle_routing(distances(text), section(text, "DEMAND")[1::2], capacity, trucks)


def knapsacks(path):
    values = numbers(path.read_text())
    n, m = values[1:3].astype(int)
    return models.knapsack(*pieces(values[4:], n, (m, n), m))


def set_cover(path):
    values = numbers(path.read_text()).astype(int)
    m, n = values[:2]
    covers, rest = np.zeros((m, n)), values[2 + n :]
    for row in covers:
        row[rest[1 : 1 + rest[0]] - 1], rest = 1, rest[1 + rest[0] :]
    return models.set_cover(values[2 : 2 + n], covers)


def generalised_assignment(path):
    values = numbers(path.read_text())
    m, n = values[1:3].astype(int)
    return models.generalised_assignment(*pieces(values[3:], (m, n), (m, n), m))


def facility_location(path):
    values = numbers(path.read_text())
    m, n = values[:2].astype(int)
    sites, customers = pieces(values[2:], (m, 2), (n, m + 1))
    return models.facility_location(sites[:, 1], customers[:, 1:])


def bin_packing(path):
    values = numbers(path.read_text().split(maxsplit=2)[2])
    return models.bin_packing(values[3:], values[0])


def graph(path):
    text = path.read_text()
    adjacent = np.zeros((int(re.search(r"^p \w+\s+(\d+)", text, re.M)[1]),) * 2, dtype=bool)
    adjacent[*np.array(re.findall(r"^e\s+(\d+)\s+(\d+)", text, re.M), dtype=int).T - 1] = True
    return adjacent | adjacent.T


def job_shop(path):
    values = numbers(re.sub("#.*", "", path.read_text())).astype(int)
    return models.job_shop(*np.moveaxis(values[2:].reshape(*values[:2], 2), 2, 0))


READERS = {
    "maxcut": max_cut,
    "qap": quadratic_assignment,
    "tsp": lambda path: models.tour(distances(path.read_text())),
    "mknap": knapsacks,
    "setcover": set_cover,
    "gap": generalised_assignment,
    "facility": facility_location,
    "binpack": bin_packing,
    "colouring": lambda path: models.colouring(graph(path)),
    "clique": lambda path: models.clique(graph(path)),
    "jobshop": job_shop,
    "cvrp": vehicle_routing,
    "mps": models.linear_program,
    "lp": models.linear_program,
}


def read(family, path):
    return READERS[family](path)


def public(folder):
    with open(folder / "INDEX.tsv", newline="") as index:
        for row in csv.DictReader(index, delimiter="\t"):
            path, family, sign = folder / row["file"], row["family"], -1 if row["sense"] == "max" else 1
            yield Instance(path.stem, family, partial(read, family, path), sign * float(row["best"]))


def least(cost, *constraints):
    """Over zeros and ones."""
    return milp(cost, constraints=constraints, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}).fun


def assignment(random):
    cost = random.integers(1, 100, (20, 20))
    best = cost[linear_sum_assignment(cost)].sum()
    return Instance("assignment20", "assignment", partial(models.assignment, cost), float(best))


def roster(random, staff=12, days=14):
    dislike = random.integers(1, 20, (staff, days))
    cover, most = random.integers(4, 8, days), random.integers(7, 10, staff)
    by_day, by_person = np.tile(np.eye(days), staff), np.repeat(np.eye(staff), days, axis=1)
    best = least(dislike.ravel(), LinearConstraint(by_day, lb=cover), LinearConstraint(by_person, ub=most))
    return Instance("roster", "roster", partial(models.roster, dislike, cover, most), round(best))


def knapsack(random):
    profit, use = random.integers(1, 500, (2, 100))
    capacity = use.sum() // 2
    best = least(-profit, LinearConstraint(use, ub=capacity))
    return Instance("knapsack100", "knapsack", partial(models.knapsack, profit, use, capacity), round(best))


def total_variation(random, side=16, steps=15, strength=0.1):
    """The misfit is convex, so the pixels above each level are a minimum cut of their own."""
    image = np.full((side, side), 0.2)
    image[3:10, 4:12], image[9:14, 2:7] = 0.8, 0.5
    image += random.normal(0, 0.1, image.shape)
    step, one = sparse.csr_array(np.diff(np.eye(side), axis=0)), sparse.eye_array(side)
    jump = sparse.vstack([sparse.kron(step, one), sparse.kron(one, step)])
    cut = sparse.eye_array(jump.shape[0])
    limits = LinearConstraint(sparse.block_array([[jump, cut], [-jump, cut]]), lb=0)
    misfit = (np.linspace(0, 1, steps + 1)[:, None] - image.ravel()) ** 2
    price = np.full(jump.shape[0], strength / steps)
    best = misfit[0].sum() + sum(least(np.r_[rise, price], limits) for rise in np.diff(misfit, axis=0))
    return Instance("tv16", "denoising", partial(models.total_variation, image, steps, strength), best)


def sudoku(random, givens=30):
    def shuffled():
        return np.concatenate([3 * band + random.permutation(3) for band in random.permutation(3)])

    rows, columns = shuffled()[:, None], shuffled()
    grid = random.permutation(9)[(3 * rows + rows // 3 + columns) % 9] + 1
    grid.flat[random.permutation(81)[givens:]] = 0
    return Instance("sudoku", "sudoku", partial(models.sudoku, grid), 0.0)


def instances(folder):
    generators = assignment, roster, knapsack, total_variation, sudoku
    return [*(generate(np.random.default_rng(0)) for generate in generators), *public(folder)]

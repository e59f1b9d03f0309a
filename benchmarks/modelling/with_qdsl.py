"""The models that are not in the gallery. Each returns its objective, H and its answer."""

import numpy as np

from qdsl import AllDifferent, Const, Indicator, Integer, Lookup


def facilities(cost, demand, rent, capacity):
    site = Integer("site", 0, len(rent) - 1, shape=len(demand), encoding="one_hot")
    load = np.bincount(site, weights=demand, minlength=len(rent))
    H = Lookup(cost, np.arange(len(demand)), site).sum() + rent @ Indicator(load > 0)
    H += Const(load <= capacity, "capacity")
    best = H.compile().solve(seed=0).best
    sites = best[site]
    return best.objective, H, sites


def tour(distance, n):
    city = Integer("city", 0, n - 1, shape=n, encoding="one_hot")
    H = Lookup(distance, city, np.roll(city, -1)).sum() + Const(AllDifferent(city))
    best = H.compile().solve(seed=0).best
    order = best[city]
    return best.objective, H, order


def lot_sizing(demand, capacity, setup, holding):
    make = Integer("make", 0, capacity, shape=len(demand))
    stock = np.cumsum(make - demand)
    H = setup * np.count_nonzero(make) + holding * stock.sum() + Const(stock >= 0, "demand")
    best = H.compile().solve(seed=0).best
    plan = best[make]
    return best.objective, H, plan
